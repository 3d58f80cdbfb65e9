//! One battle server's stream: batches in, notices out.

use std::sync::Arc;

use arbiter_proto::wire::{BatchView, Malformed};
use arbiter_proto::{Notice, Progress, Refusal, RefusalCode, ShadowRequest, notice};
use foldhash::HashMap;
use tokio::sync::mpsc;

use super::Engine;
use super::live::{Due, Live, Outbox};
use super::overload::Backlog;
use super::prefetch::{Hints, LEAD};
use crate::battle::Battle;
use crate::metrics::{self, SERVER};

/// The arbiter's side of a stream. Dropping it leaves its battles waiting to be resumed.
pub struct Session {
    engine: Arc<Engine>,
    battles: HashMap<Box<[u8]>, Arc<Live>>,
    backlog: Backlog,
    hints: Hints,
    outbox: Outbox,
    notices: mpsc::UnboundedReceiver<Notice>,
}

impl Session {
    /// The most notices in one message.
    const NOTICES: usize = 16;

    /// A stream with no battles yet.
    pub fn new(engine: Arc<Engine>) -> Self {
        let (outbox, notices) = mpsc::unbounded_channel();
        Self {
            engine,
            battles: HashMap::default(),
            backlog: Backlog::default(),
            hints: Hints::default(),
            outbox,
            notices,
        }
    }

    /// Takes a message in. Only a batch that cannot be read at all is an error for the whole stream.
    pub fn receive(&mut self, request: &ShadowRequest) -> Result<(), Malformed> {
        metrics::work_arrived(std::time::Instant::now());
        let (mut due, mut frames) = (Due::default(), 0);
        self.backlog.add(request.batches.iter().map(|batch| batch.len()).sum());
        self.hints.fit(self.battles.len());
        // Each batch is parsed, then fetched for, then received, with others' work in between.
        let (count, mut ring) = (request.batches.len(), [(BatchView::default(), 0); 2 * LEAD]);
        let received = (0..count + 2 * LEAD).try_for_each(|turn| {
            if turn >= 2 * LEAD {
                let (batch, place) = ring[turn % (2 * LEAD)];
                match self.receive_batch(batch, place, &mut due) {
                    Ok(count) => frames += u64::from(count),
                    Err(refusal) => self.refuse(batch, refusal),
                }
            }
            if (LEAD..count + LEAD).contains(&turn) {
                let (batch, place) = ring[(turn - LEAD) % (2 * LEAD)];
                self.hints.fetch(place, batch.fields.len());
            }
            if let Some(encoded) = request.batches.get(turn) {
                let batch = BatchView::parse(encoded)?;
                ring[turn % (2 * LEAD)] = (batch, self.hints.place(batch.battle_id));
            }
            Ok(())
        });
        for id in &request.snapshots {
            if !self.battles.get(id.as_bytes()).is_some_and(|live| live.ask_snapshot(&self.engine, &mut due))
            {
                _ = self
                    .outbox
                    .send(Notice { battle_id: id.clone(), kind: Some(super::snapshot::not_live()) });
            }
        }
        due.submit(&self.engine);
        SERVER.frames.inc_by(frames);
        received
    }

    #[cold]
    fn refuse(&self, batch: BatchView<'_>, refusal: Refusal) {
        let refusal = super::noted(&String::from_utf8_lossy(batch.battle_id), refusal);
        self.reply(batch, notice::Kind::Refusal(refusal));
    }

    fn reply(&self, batch: BatchView<'_>, kind: notice::Kind) {
        let battle_id = String::from_utf8_lossy(batch.battle_id).into();
        _ = self.outbox.send(Notice { battle_id, kind: Some(kind) });
    }

    /// Returns how many frames it added.
    #[inline]
    fn receive_batch(&mut self, batch: BatchView<'_>, place: usize, due: &mut Due) -> Result<u32, Refusal> {
        if batch.first_event == 0 && !self.begin(batch)? {
            return Ok(0);
        }
        let Some((key, live)) = self.battles.get_key_value(batch.battle_id) else {
            return Err(gap(batch, 0));
        };
        let mut battle = live.battle.lock();
        let (held, frames) = (battle.events(), battle.frames());
        if batch.first_event > held && !battle.is_sealed() {
            return Err(gap(batch, held));
        }
        let mut fresh = batch.events().skip(held.saturating_sub(batch.first_event) as usize);
        let accepted = fresh.try_for_each(|event| battle.accept(event));
        if battle.has_news() {
            live.post(battle.take_news());
        }
        // A new battle starts its shadow at once, but only now is it known whether it is catching up.
        if battle.is_due() || batch.first_event == 0 {
            due.add(&self.engine, live, battle.backlog());
        }
        let hint = self.hints.at(place);
        (hint.entry, hint.key) = (std::ptr::from_ref(key).addr(), key.as_ptr().addr());
        (hint.battle, hint.buffer) = (Arc::as_ptr(live).addr(), battle.next_address());
        if battle.events() - held > u64::from(battle.frames() - frames) {
            hint.reports = battle.report_addresses();
        }
        accepted.map(|()| battle.frames() - frames)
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
        let own = self.battles.get(batch.battle_id).filter(|own| !own.is_gone()).cloned();
        if batch.resume {
            let fullest =
                own.or_else(|| attempts.into_iter().max_by_key(|attempt| attempt.battle.lock().events()));
            let events = fullest.filter(|live| self.attach(batch, live)).map_or(0, |live| {
                let mut battle = live.battle.lock();
                battle.repeat_news();
                battle.events()
            });
            self.reply(batch, notice::Kind::Progress(Progress { events }));
            self.battles.get(batch.battle_id).inspect(|live| live.post(live.battle.lock().take_news()));
        } else if own.is_none_or(|own| own.battle.lock().is_sealed()) {
            let live = self.engine.open(setup)?;
            self.attach(batch, &live);
        }
        Ok(!batch.resume)
    }

    fn attach(&mut self, batch: BatchView<'_>, live: &Arc<Live>) -> bool {
        let is_live = live.listen(&self.outbox);
        if is_live {
            self.battles.insert(batch.battle_id.into(), live.clone());
        }
        is_live
    }

    /// Waits for notices. It is safe to cancel.
    pub async fn notices(&mut self) -> Vec<Notice> {
        let mut notices = Vec::new();
        self.notices.recv_many(&mut notices, Self::NOTICES).await;
        for notice in &notices {
            let is_last = matches!(notice.kind, Some(notice::Kind::Ruled(_) | notice::Kind::Refusal(_)));
            if is_last && self.battles.get(notice.battle_id.as_bytes()).is_some_and(|live| live.is_gone()) {
                self.battles.remove(notice.battle_id.as_bytes());
            }
        }
        notices
    }

    /// No more will be received. The battles that have no end are left to be resumed elsewhere.
    pub fn stop_receiving(&mut self) {
        for (_, live) in self.battles.extract_if(|_, live| !live.is_gone() && !live.battle.lock().is_sealed())
        {
            live.ignore(&self.outbox);
        }
    }

    /// Whether it is so far ahead of the workers that nothing more should be received for now.
    pub fn is_congested(&mut self) -> bool {
        self.backlog.is_full(&self.engine, self.battles.values())
    }

    /// Whether it has no battles, and nothing left to say.
    pub fn is_idle(&self) -> bool {
        self.battles.is_empty() && self.notices.is_empty()
    }
}

#[cold]
fn gap(batch: BatchView<'_>, events: u64) -> Refusal {
    let cause = format_args!("expected event {events}, but got event {}", batch.first_event);
    Refusal {
        events,
        ..Refusal::new(RefusalCode::EventGap, &String::from_utf8_lossy(batch.battle_id), cause)
    }
}
