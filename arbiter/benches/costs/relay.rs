//! A battle server that replays recordings, one tick of all its battles in each message.

use std::borrow::Cow;
use std::collections::HashMap;
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use arbiter_proto::notice::Kind;
use arbiter_proto::wire::{self, BatchView};
use arbiter_proto::{Event, Notice, Ruling, Setup, ShadowRequest, ShadowResponse, Status};
use arbiter_sdk::Calls;
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};
use prost::Message;
use tokio::sync::mpsc;
use tokio_stream::wrappers::ReceiverStream;

use crate::corpus::Recording;

pub const TICK: Duration = Duration::from_micros(33_333);

struct Live<'a> {
    id: String,
    corpus: &'a [Recording],
    recording: &'a Recording,
    setup: Vec<u8>,
    tick: usize,
    events: u64,
}

/// What was seen while a relay ran.
#[derive(Default)]
pub struct Seen {
    pub frames: u64,
    pub alerts: Vec<Duration>,
    pub verdicts: Vec<Duration>,
    pub disputed_verdicts: Vec<Duration>,
}

impl Seen {
    pub fn add(&mut self, more: Self) {
        self.frames += more.frames;
        self.alerts.extend(more.alerts);
        self.verdicts.extend(more.verdicts);
        self.disputed_verdicts.extend(more.disputed_verdicts);
    }
}

/// The two ends of a stream.
pub type Ends = (mpsc::Sender<ShadowRequest>, BoxStream<'static, tonic::Result<ShadowResponse>>);

pub async fn dial(mut calls: Calls) -> Result<Ends> {
    let (requests, outgoing) = mpsc::channel(4);
    Ok((requests, calls.shadow(ReceiverStream::new(outgoing)).await?.into_inner().boxed()))
}

pub struct Relay<'a> {
    number: usize,
    battles: Vec<Live<'a>>,
    opened: usize,
    requests: mpsc::Sender<ShadowRequest>,
    responses: BoxStream<'static, tonic::Result<ShadowResponse>>,
    /// By battle, when it sent what is now to be answered.
    awaited: HashMap<String, Instant>,
    pub seen: Seen,
}

impl<'a> Relay<'a> {
    pub fn new((requests, responses): Ends, number: usize) -> Self {
        Self {
            number,
            battles: Vec::new(),
            opened: 0,
            requests,
            responses,
            awaited: HashMap::new(),
            seen: Seen::default(),
        }
    }

    fn begin(&mut self, corpus: &'a [Recording]) -> Live<'a> {
        self.opened += 1;
        let (id, recording) = (
            format!("battle-{}-{:08}", self.number, self.opened),
            &corpus[(self.opened + 25 * self.number + self.number / 4) % corpus.len()],
        );
        let mut setup = Setup { battle_id: id.clone(), ..recording.setup.clone() };
        setup.seats.iter_mut().for_each(|seat| seat.player_id += &id);
        let mut fields = Vec::new();
        Event::from(setup).encode_length_delimited(wire::push_event(&mut fields)).expect("a Vec grows");
        Live { id, corpus, recording, setup: fields, tick: 0, events: 0 }
    }

    /// Adds a battle that has already run for this share of its length.
    pub async fn add(&mut self, corpus: &'a [Recording], age: f64) -> Result<()> {
        let mut live = self.begin(corpus);
        let mut request = ShadowRequest::default();
        live.send((f64::from(live.recording.frames) * age) as usize, &mut request);
        self.battles.push(live);
        Ok(self.requests.send(request).await?)
    }

    async fn tick(&mut self) -> Result<()> {
        let (mut request, mut awaited) = (ShadowRequest::default(), Vec::new());
        for index in 0..self.battles.len() {
            let live = &mut self.battles[index];
            let alerts = live.recording.ticks[live.tick].alerts;
            self.seen.frames += u64::from(live.tick > 0 && live.tick as u32 <= live.recording.frames);
            live.send(1, &mut request);
            let is_over = live.tick == live.recording.ticks.len();
            awaited.extend((alerts || is_over).then(|| live.id.clone()));
            if is_over {
                self.battles[index] = self.begin(self.battles[index].corpus);
            }
        }
        self.awaited.extend(awaited.into_iter().map(|id| (id, Instant::now())));
        Ok(self.requests.send(request).await?)
    }

    /// Ticks at the frame rate from `first`, so many times.
    pub async fn pace(&mut self, first: Instant, ticks: u32) -> Result<()> {
        let (mut clock, mut done) = (tokio::time::interval_at(first.into(), TICK), 0);
        while done < ticks {
            tokio::select! {
                _ = clock.tick() => {
                    self.tick().await?;
                    done += 1;
                }
                heard = self.listen() => heard.map(drop)?,
            }
        }
        Ok(())
    }

    /// Ticks so many times, as fast as the server steps the frames.
    pub async fn rush(&mut self, ticks: u32) -> Result<()> {
        for _ in 0..ticks {
            self.tick().await?;
            self.catch_up().await?;
        }
        Ok(())
    }

    /// Waits for the server to step what was sent. A snapshot comes after the work that is queued.
    pub async fn catch_up(&mut self) -> Result<()> {
        let Some(latest) = self.battles.last() else { return Ok(()) };
        let mut request = ShadowRequest::default();
        request.push_snapshot(&latest.id);
        self.requests.send(request).await?;
        while !self.listen().await? {}
        Ok(())
    }

    /// Takes a response, and says whether it answers a request for a snapshot. It is safe to cancel.
    async fn listen(&mut self) -> Result<bool> {
        let Some(response) = self.responses.try_next().await? else { bail!("the stream ended") };
        let is_answer =
            |notice: &Notice| matches!(notice.kind, Some(Kind::Snapshot(_) | Kind::NoSnapshot(_)));
        let has_answer = response.notices.iter().any(is_answer);
        response.notices.into_iter().try_for_each(|notice| self.hear(notice)).map(|()| has_answer)
    }

    fn hear(&mut self, notice: Notice) -> Result<()> {
        let mut waited = || self.awaited.remove(&notice.battle_id).map(|since| since.elapsed());
        match notice.kind {
            Some(Kind::Alert(_)) => self.seen.alerts.extend(waited()),
            Some(Kind::Ruled(ruled)) => {
                let verdict = ruled.verdict.unwrap_or_default();
                ensure!(verdict.status() == Status::Settled, "{verdict:?}");
                let is_clean = verdict.seats.iter().all(|seat| seat.ruling() == Ruling::Clean);
                if is_clean { &mut self.seen.verdicts } else { &mut self.seen.disputed_verdicts }
                    .extend(waited());
            }
            Some(Kind::Refusal(refusal)) => bail!(refusal),
            _ => {}
        }
        Ok(())
    }
}

impl Live<'_> {
    /// Encodes a batch of its next ticks.
    fn send(&mut self, ticks: usize, out: &mut ShadowRequest) {
        let (first_event, ticks) = (self.events, &self.recording.ticks[self.tick..][..ticks]);
        let fields: Cow<'_, [u8]> = match ticks {
            [tick] if first_event > 0 => tick.fields[..].into(),
            _ => std::mem::take(&mut self.setup)
                .into_iter()
                .chain(ticks.iter().flat_map(|tick| tick.fields.clone()))
                .collect(),
        };
        out.push_batch(BatchView {
            battle_id: self.id.as_bytes(),
            first_event,
            resume: false,
            fields: &fields,
        });
        self.events += u64::from(first_event == 0) + ticks.iter().map(|tick| tick.events).sum::<u64>();
        self.tick += ticks.len();
    }
}
