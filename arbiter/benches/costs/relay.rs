//! A battle server that replays recordings, one tick of all its battles in each message.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use arbiter_proto::wire::{self, BatchView};
use arbiter_proto::{Event, Ruling, Setup, ShadowRequest, Status, notice};
use arbiter_sdk::Address;
use prost::Message;
use tokio::sync::mpsc;
use tokio_stream::wrappers::ReceiverStream;

use crate::corpus::Recording;

pub const TICK: Duration = Duration::from_micros(33_333);

struct Live<'a> {
    id: String,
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

pub struct Relay<'a> {
    number: usize,
    corpus: &'a [Recording],
    battles: Vec<Live<'a>>,
    opened: usize,
    requests: mpsc::Sender<ShadowRequest>,
    responses: tonic::Streaming<arbiter_proto::ShadowResponse>,
    /// By battle, when it sent what is now to be answered.
    awaited: HashMap<String, Instant>,
    pub seen: Seen,
}

impl<'a> Relay<'a> {
    pub async fn connect(server: &Address, number: usize, corpus: &'a [Recording]) -> Result<Self> {
        let (requests, outgoing) = mpsc::channel(4);
        let responses = server.connect().await?.shadow(ReceiverStream::new(outgoing)).await?.into_inner();
        Ok(Self {
            number,
            corpus,
            battles: Vec::new(),
            opened: 0,
            requests,
            responses,
            awaited: HashMap::new(),
            seen: Seen::default(),
        })
    }

    fn open(&mut self) -> Live<'a> {
        self.opened += 1;
        let (id, recording) = (
            format!("battle-{}-{:08}", self.number, self.opened),
            &self.corpus[(self.opened + 25 * self.number) % self.corpus.len()],
        );
        let mut setup = Setup { battle_id: id.clone(), ..recording.setup.clone() };
        setup.seats.iter_mut().for_each(|seat| seat.player_id += &id);
        let mut fields = Vec::new();
        Event::from(setup).encode_length_delimited(wire::push_event(&mut fields)).expect("a Vec grows");
        Live { id, recording, setup: fields, tick: 0, events: 0 }
    }

    /// Adds a battle that has already run for this share of its length.
    pub async fn add(&mut self, age: f64) -> Result<()> {
        let mut live = self.open();
        let mut batch = Vec::new();
        live.send(((live.recording.ticks.len() - 1) as f64 * age) as usize, &mut batch);
        self.battles.push(live);
        Ok(self.requests.send(ShadowRequest::from_iter([bytes::Bytes::from(batch)])).await?)
    }

    async fn tick(&mut self) -> Result<()> {
        let (mut buffer, mut ends, mut awaited) = (Vec::new(), vec![0], Vec::new());
        for index in 0..self.battles.len() {
            let live = &mut self.battles[index];
            let alerts = live.recording.ticks[live.tick].alerts;
            self.seen.frames += u64::from(live.tick > 0 && live.tick as u32 <= live.recording.frames);
            live.send(1, &mut buffer);
            ends.push(buffer.len());
            let is_over = live.tick == live.recording.ticks.len();
            awaited.extend((alerts || is_over).then(|| live.id.clone()));
            if is_over {
                self.battles[index] = self.open();
            }
        }
        let buffer = bytes::Bytes::from(buffer);
        let request = ShadowRequest::from_iter(ends.windows(2).map(|span| buffer.slice(span[0]..span[1])));
        self.awaited.extend(awaited.into_iter().map(|id| (id, Instant::now())));
        Ok(self.requests.send(request).await?)
    }

    /// Ticks at the frame rate from `first`, so many times.
    pub async fn run(&mut self, first: Instant, ticks: u32) -> Result<()> {
        let (mut clock, mut done) = (tokio::time::interval_at(first.into(), TICK), 0);
        while done < ticks {
            tokio::select! {
                _ = clock.tick() => {
                    self.tick().await?;
                    done += 1;
                }
                response = self.responses.message() => {
                    let Some(response) = response? else { bail!("the stream ended") };
                    response.notices.into_iter().try_for_each(|notice| self.hear(notice))?;
                }
            }
        }
        Ok(())
    }

    fn hear(&mut self, notice: arbiter_proto::Notice) -> Result<()> {
        let mut waited = || self.awaited.remove(&notice.battle_id).map(|since| since.elapsed());
        match notice.kind {
            Some(notice::Kind::Alert(_)) => self.seen.alerts.extend(waited()),
            Some(notice::Kind::Ruled(ruled)) => {
                let verdict = ruled.verdict.unwrap_or_default();
                ensure!(verdict.status() == Status::Settled, "{verdict:?}");
                let is_clean = verdict.seats.iter().all(|seat| seat.ruling() == Ruling::Clean);
                if is_clean { &mut self.seen.verdicts } else { &mut self.seen.disputed_verdicts }
                    .extend(waited());
            }
            Some(notice::Kind::Refusal(refusal)) => bail!(refusal),
            _ => {}
        }
        Ok(())
    }
}

impl Live<'_> {
    /// Encodes a batch of its next ticks.
    fn send(&mut self, ticks: usize, out: &mut Vec<u8>) {
        let is_first = self.events == 0;
        let fields = if is_first { &self.setup[..] } else { &[] };
        BatchView { battle_id: self.id.as_bytes(), first_event: self.events, resume: false, fields }
            .write(out);
        self.events += u64::from(is_first);
        for tick in &self.recording.ticks[self.tick..][..ticks] {
            out.extend_from_slice(&tick.fields);
            self.events += tick.events;
        }
        self.tick += ticks;
    }
}
