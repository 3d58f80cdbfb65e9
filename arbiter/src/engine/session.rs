//! One battle server's stream: batches in, notices out.

use std::sync::Arc;
use std::time::{Duration, Instant};

use arbiter_proto::wire::{BatchView, Malformed, Opened};
use arbiter_proto::{Notice, Progress, Refusal, RefusalCode, notice};
use arrayvec::ArrayVec;
use tokio::sync::mpsc;

use super::Engine;
use super::lanes::{GROUP, Lane, Lanes};
use super::live::{Due, Live, Outbox};
use super::overload::Backlog;
use crate::battle::Battle;
use crate::metrics;

/// Frames that have not made a whole run are stepped at this tick: after a second, or a little more.
const PATIENCE_TICKS: u8 = 3;

/// The arbiter's side of a stream. Dropping it leaves its battles waiting to be resumed.
pub struct Session {
    engine: Arc<Engine>,
    lanes: Lanes,
    backlog: Backlog,
    outbox: Outbox,
    notices: mpsc::UnboundedReceiver<Notice>,
}

impl Session {
    /// How often to call [`tick`](Self::tick).
    pub const TICK: Duration = Duration::from_millis(500);
    /// The longest that a frame is kept from its battle.
    pub(super) const HOLD: Duration = Self::TICK.saturating_mul(PATIENCE_TICKS as u32);
    /// The most notices in one message.
    const NOTICES: usize = 16;

    /// A stream with no battles yet.
    pub fn new(engine: Arc<Engine>) -> Self {
        let (outbox, notices) = mpsc::unbounded_channel();
        Self { engine, lanes: Lanes::default(), backlog: Backlog::default(), outbox, notices }
    }

    /// Takes a message in. Only a batch that cannot be read at all is an error for the whole stream.
    pub fn receive(&mut self, request: &Opened<'_>) -> Result<(), Malformed> {
        metrics::work_arrived(Instant::now());
        let mut due = Due::default();
        self.backlog.add(request.batches.iter().map(|batch| batch.len()).sum());
        let received =
            request.batches.chunks(GROUP).try_for_each(|group| self.receive_group(group, &mut due));
        for &id in &request.snapshots {
            let ask = |battle: &mut Battle, live: &Arc<Live>| live.ask_snapshot(battle, &mut due);
            if !self.lanes.get(id).is_some_and(|lane| lane.visit(ask)) {
                self.reply(id, super::snapshot::not_live());
            }
        }
        due.submit(&self.engine);
        received
    }

    fn receive_group(&mut self, encoded: &[&[u8]], due: &mut Due) -> Result<(), Malformed> {
        let batches = encoded.iter().map_while(|batch| BatchView::parse(batch).ok());
        let mut group = ArrayVec::<_, GROUP>::new();
        batches.for_each(|batch| group.push(self.lanes.address(batch)));
        for &batch in &self.lanes.hold(&group) {
            if let Err(refusal) = self.receive_batch(batch, due) {
                self.refuse(batch, refusal);
            }
        }
        if group.len() == encoded.len() { Ok(()) } else { Err(Malformed) }
    }

    #[cold]
    fn refuse(&self, batch: BatchView<'_>, refusal: Refusal) {
        let refusal = super::noted(&String::from_utf8_lossy(batch.battle_id), refusal);
        self.reply(batch.battle_id, notice::Kind::Refusal(refusal));
    }

    fn reply(&self, battle_id: &[u8], kind: notice::Kind) {
        _ = self
            .outbox
            .send(Notice { battle_id: String::from_utf8_lossy(battle_id).into(), kind: Some(kind) });
    }

    #[inline(never)]
    fn receive_batch(&mut self, batch: BatchView<'_>, due: &mut Due) -> Result<(), Refusal> {
        if batch.first_event == 0 && !self.begin(batch)? {
            return Ok(());
        }
        self.lanes.get(batch.battle_id).ok_or_else(|| gap(batch, 0))?.visit(|battle, live| {
            let held = battle.events();
            if batch.first_event > held && !battle.is_sealed() {
                return Err(gap(batch, held));
            }
            let mut fresh = batch.events().skip(held.saturating_sub(batch.first_event) as usize);
            let accepted = fresh.try_for_each(|event| battle.accept(event));
            // A new battle starts its shadow at once, but only now is it known whether it is catching up.
            if battle.is_due() || batch.first_event == 0 {
                due.add(live, battle.backlog());
            }
            accepted
        })
    }

    /// Handles a batch that starts with a setup. Returns whether its other events should be read.
    #[cold]
    fn begin(&mut self, batch: BatchView<'_>) -> Result<bool, Refusal> {
        let id = String::from_utf8_lossy(batch.battle_id);
        let bad = |cause: &str| Refusal::new(RefusalCode::BadSetup, &id, cause);
        let setup = Battle::read_setup(batch.events().next().unwrap_or_default()).map_err(bad)?;
        if setup.battle_id != id {
            return Err(bad("its setup has another battle_id than its batch"));
        }
        let attempts = self.engine.attempts(&setup)?;
        let own = self.lanes.get(batch.battle_id).map(|lane| lane.visit(|_, live| live.clone()));
        let own = own.filter(|own| !own.is_gone());
        if batch.resume {
            let fullest =
                own.or_else(|| attempts.into_iter().max_by_key(|attempt| attempt.battle.lock().events()));
            let events = fullest.filter(|live| self.attach(batch, live)).map_or(0, |live| {
                let mut battle = live.battle.lock();
                battle.repeat_news();
                battle.events()
            });
            self.reply(batch.battle_id, notice::Kind::Progress(Progress { events }));
            self.flush(batch.battle_id);
        } else if own.is_none_or(|own| own.battle.lock().is_sealed()) {
            let live = self.engine.open(setup)?;
            self.attach(batch, &live);
        }
        Ok(!batch.resume)
    }

    /// Gives a battle what was held for it, and sends its news.
    fn flush(&mut self, battle_id: &[u8]) {
        self.lanes.get(battle_id).into_iter().for_each(|lane| lane.visit(|_, _| ()));
    }

    fn attach(&mut self, batch: BatchView<'_>, live: &Arc<Live>) -> bool {
        let is_live = live.listen(&self.outbox);
        if is_live {
            self.lanes.insert(batch.battle_id, live.clone());
        }
        is_live
    }

    /// Waits for notices. It is safe to cancel.
    pub async fn notices(&mut self) -> Vec<Notice> {
        let mut notices = Vec::new();
        self.notices.recv_many(&mut notices, Self::NOTICES).await;
        for notice in &notices {
            let id = notice.battle_id.as_bytes();
            match notice.kind {
                Some(notice::Kind::Ruled(_) | notice::Kind::Refusal(_)) => self.lanes.remove_if_gone(id),
                // The wait for its end may be shorter than a report can be held.
                Some(notice::Kind::Decided(_)) => self.flush(id),
                _ => {}
            }
        }
        notices
    }

    /// Steps the frames that have waited too long for their run to be whole.
    pub fn tick(&mut self) {
        let mut due = Due::default();
        for lane in self.lanes.iter_mut() {
            if lane.has_waited(PATIENCE_TICKS) {
                hurry(lane, &mut due);
            }
        }
        due.submit(&self.engine);
    }

    /// No more will be received. The battles that have no end are left to be resumed elsewhere.
    pub fn stop_receiving(&mut self) {
        let mut due = Due::default();
        self.lanes.retain(|lane| {
            let is_left = hurry(lane, &mut due);
            if is_left {
                lane.live.ignore(&self.outbox);
            }
            !is_left
        });
        due.submit(&self.engine);
    }

    /// Whether it is so far ahead of the workers that nothing more should be received for now.
    pub fn is_congested(&mut self) -> bool {
        self.backlog.is_full(&self.engine, self.lanes.iter_mut().map(|lane| &lane.live))
    }

    /// Whether it has no battles, and nothing left to say.
    pub fn is_idle(&self) -> bool {
        self.lanes.is_empty() && self.notices.is_empty()
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        self.stop_receiving();
    }
}

/// Has whatever frames a battle has been sent stepped. Returns whether it is still open to more.
fn hurry(lane: &mut Lane, due: &mut Due) -> bool {
    lane.visit(|battle, live| {
        let is_open = !live.is_gone() && !battle.is_sealed();
        if is_open && (battle.backlog() > 0 || battle.is_due()) {
            battle.hurry();
            due.add(live, battle.backlog());
        }
        is_open
    })
}

#[cold]
fn gap(batch: BatchView<'_>, events: u64) -> Refusal {
    let cause = format_args!("expected event {events}, but got event {}", batch.first_event);
    Refusal {
        events,
        ..Refusal::new(RefusalCode::EventGap, &String::from_utf8_lossy(batch.battle_id), cause)
    }
}
