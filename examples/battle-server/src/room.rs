//! One battle: inputs in, frames out, and the arbiter told of all of it. No game runs here.

use std::sync::Arc;
use std::task::Poll;
use std::time::{Duration, SystemTime};

use arbiter_sdk::proto::{
    Alert, Cause, Claim, Evidence, NoSnapshotCode, Presence, Report, Setup, Snapshot, Telemetry, Verdict,
};
use arbiter_sdk::{Battle, News, Unsettled};
use arena::input::Input;
use futures::StreamExt;
use sim_core::Frame;
use sim_core::telemetry::{Count, Label, Side};
use tokio::sync::mpsc;
use tokio::time::Instant;

use crate::lobby::{Arrival, Settings};
use crate::micros_since;
use crate::seat::Seat;
use crate::wire::{self, Down, Up, Welcome, Window};

pub const FRAME: Duration = Duration::from_micros(33_333);
/// The wait for claims and evidence, once the arbiter has decided the battle.
const CLAIM_FRAMES: Frame = 150;
/// The wait for evidence, once every seat has claimed or left.
const EVIDENCE_FRAMES: Frame = 30;
/// Clients upload several times a second, so one that is silent for this long is lost.
const SILENCE_FRAMES: Frame = 300;
/// How often a snapshot is asked for again, and how long before frames are sent instead.
const SNAPSHOT_RETRY_FRAMES: Frame = 8;
const SNAPSHOT_FRAMES: Frame = 120;

pub struct Room {
    battle: Battle,
    setup: Setup,
    settings: Arc<Settings>,
    seats: Vec<Seat>,
    /// Every frame so far, for players who rejoin.
    frames: Vec<Vec<u8>>,
    started: Instant,
    ends_at: Frame,
    /// The seat that was heard last. The next is listened to first, so a flood starves nobody.
    turn: usize,
}

impl Room {
    pub fn new(battle: Battle, setup: Setup, seats: Vec<Seat>, settings: Arc<Settings>) -> Self {
        // Even with no arbiter, a client that never claims cannot keep the room past the game's own limit.
        let ends_at = settings.config.time_limit_frames.saturating_add(CLAIM_FRAMES);
        Self { battle, setup, settings, seats, frames: Vec::new(), started: Instant::now(), ends_at, turn: 0 }
    }

    fn frame(&self) -> Frame {
        self.frames.len() as Frame
    }

    /// Nothing here polls or waits for the arbiter: each event is handled as it comes.
    pub async fn run(mut self, mut arrivals: mpsc::Receiver<Arrival>) -> Result<Verdict, Unsettled> {
        (0..self.seats.len()).for_each(|seat| self.welcome(seat));
        // A late tick is made up for, so the rate holds.
        let mut ticks = tokio::time::interval_at(self.started + FRAME, FRAME);
        while self.frame() < self.ends_at {
            tokio::select! {
                biased;
                _ = ticks.tick() => self.tick(),
                news = self.battle.news() => self.hear_arbiter(news),
                Some(arrival) = arrivals.recv() => self.rejoin(arrival),
                (seat, message) = next_message(&mut self.seats, &mut self.turn) => match message {
                    Some(message) => self.hear_client(seat, message),
                    None => self.lose(seat),
                },
            }
        }
        drop(arrivals);
        self.end().await
    }

    fn welcome(&self, seat: usize) {
        let seat = &self.seats[seat];
        seat.send(&Down::Welcome(Welcome {
            setup: self.setup.clone(),
            seat: seat.number,
            ticket: seat.ticket,
        }));
    }

    fn tick(&mut self) {
        let (number, mut bytes) = (self.frame() + 1, Vec::new());
        for seat in &mut self.seats {
            bytes.append(&mut seat.inputs);
            if seat.connection.is_none() && !seat.has_left && number - seat.seen > self.settings.rejoin_frames
            {
                Input::Leave.push(seat.number as u8, &mut bytes);
                seat.has_left = true;
            }
        }
        self.battle.frame(&bytes);
        self.frames.push(bytes.clone());
        let broadcast = micros_since(self.started);
        for index in 0..self.seats.len() {
            let seat = &mut self.seats[index];
            let frame = wire::Frame {
                number,
                bytes: bytes.clone(),
                broadcast,
                stamps: std::mem::take(&mut seat.stamps),
            };
            if !seat.send(&Down::Frame(frame)) || number - seat.seen > SILENCE_FRAMES {
                self.lose(index);
            }
            match self.seats[index].waiting_since.map(|since| number - since) {
                Some(SNAPSHOT_FRAMES..) => self.seats[index].restore(None, &self.frames),
                Some(waited) if waited % SNAPSHOT_RETRY_FRAMES == 0 => self.battle.ask_snapshot(),
                _ => {}
            }
        }
        if self.seats.iter().all(|seat| seat.has_claimed || seat.has_left) {
            self.ends_at = self.ends_at.min(number + EVIDENCE_FRAMES);
        }
    }

    /// Only inputs reach other players. The rest goes to the arbiter, under the connection's seat.
    fn hear_client(&mut self, index: usize, message: Up) {
        self.seats[index].seen = self.frame();
        let seat = self.seats[index].number;
        match message {
            Up::Inputs(inputs) => self.seats[index].upload(micros_since(self.started), inputs),
            Up::Report(report) => self.battle.report(Report { seat, ..report }),
            Up::Evidence(evidence) => self.battle.evidence(Evidence { seat, ..evidence }),
            Up::Telemetry(telemetry) => {
                self.battle.telemetry(Telemetry { seat, from_server: false, ..telemetry })
            }
            Up::Claim(claim) => {
                self.seats[index].has_claimed = true;
                self.battle.claim(Claim { seat, ..claim });
            }
            Up::Join(_) => self.lose(index),
        }
    }

    fn hear_arbiter(&mut self, news: News) {
        match news {
            News::Alert(alert) => self.heal(*alert),
            News::Decided(_) => self.ends_at = self.ends_at.min(self.frame() + CLAIM_FRAMES),
            News::Snapshot(Ok(snapshot)) => self.restore_waiting(Some(snapshot)),
            // Another seat's report is most likely on its way, and a later tick asks again.
            News::Snapshot(Err(why)) if why.code() == NoSnapshotCode::Unconfirmed => {}
            News::Snapshot(Err(_)) => self.restore_waiting(None),
            News::Refused(refusal) => tracing::error!(%refusal, "the battle goes on, and its record is kept"),
        }
    }

    /// The evidence is asked for first, since a client that is restored forgets its trace.
    fn heal(&mut self, Alert { seat, finding, evidence_first: first, evidence_last: last }: Alert) {
        let Some(alerted) = self.seats.get(seat as usize) else { return };
        if last > 0 {
            alerted.send(&Down::AskEvidence(Window { first, last }));
        }
        // An illegal input or a false claim leaves no state to mend, and an alert can be repeated.
        let mismatch =
            finding.filter(|finding| finding.cause() == Cause::State).and_then(|f| f.first_mismatch);
        if mismatch > alerted.restored_at && alerted.connection.is_some() {
            self.fetch_snapshot(seat as usize);
        }
    }

    fn fetch_snapshot(&mut self, index: usize) {
        let now = self.frame();
        self.seats[index].waiting_since.get_or_insert(now);
        self.battle.ask_snapshot();
    }

    fn restore_waiting(&mut self, snapshot: Option<Snapshot>) {
        for seat in self.seats.iter_mut().filter(|seat| seat.waiting_since.is_some()) {
            seat.restore(snapshot.clone(), &self.frames);
        }
    }

    /// The hero stands still, and the seat is kept for a while.
    fn lose(&mut self, index: usize) {
        let (frame, seat) = (self.frame(), &mut self.seats[index]);
        if seat.hang_up() {
            seat.seen = frame;
            seat.inputs.clear();
            Input::Stick(0, 0).push(seat.number as u8, &mut seat.inputs);
            seat.statistics.count(Count::Drops, (!seat.has_claimed).into());
            self.battle.presence(Presence { seat: seat.number, frame, left: true });
        }
    }

    /// Live frames flow at once. The client queues them until it has what came before.
    fn rejoin(&mut self, (join, connection): Arrival) {
        let Some(index) =
            self.seats.iter().position(|seat| Some(seat.ticket) == join.ticket && !seat.has_left)
        else {
            connection.send(&Down::Refused("the battle has begun, and no seat is kept for you".into()));
            return;
        };
        // The player may have noticed the loss of its old connection before the server did.
        self.lose(index);
        let (frame, seat) = (self.frame(), &mut self.seats[index]);
        (seat.connection, seat.seen) = (Some(connection), frame);
        self.battle.presence(Presence { seat: seat.number, frame, left: false });
        self.welcome(index);
        match join.wants_snapshot {
            true => self.fetch_snapshot(index),
            false => self.seats[index].restore(None, &self.frames),
        }
    }

    async fn end(mut self) -> Result<Verdict, Unsettled> {
        let since_1970 = (SystemTime::now() - self.started.elapsed()).duration_since(SystemTime::UNIX_EPOCH);
        for mut seat in self.seats.drain(..) {
            seat.send(&Down::Over(()));
            seat.hang_up();
            seat.statistics.started_at_ms = since_1970.as_ref().ok().map(|time| time.as_millis() as i64);
            seat.statistics.labels = [
                (Label::ServerLocation, self.settings.location.clone()),
                (Label::Mode, self.setup.mode.clone()),
            ]
            .into();
            self.battle.telemetry(Telemetry::of(seat.number, Side::Server, seat.statistics));
        }
        self.battle.end(self.settings.patience).await
    }
}

/// The next message from any seat; `None` if that seat's connection has ended.
async fn next_message(seats: &mut [Seat], turn: &mut usize) -> (usize, Option<Up>) {
    std::future::poll_fn(|context| {
        for _ in 0..seats.len() {
            *turn = (*turn + 1) % seats.len();
            if let Some(connection) = &mut seats[*turn].connection
                && let Poll::Ready(message) = connection.incoming.poll_next_unpin(context)
            {
                return Poll::Ready((*turn, message));
            }
        }
        Poll::Pending
    })
    .await
}
