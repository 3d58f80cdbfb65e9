//! A live battle: stepped by workers, watched by a timer, and settled when it is sealed.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use arbiter_proto::{Notice, Refusal, RefusalCode, Ruled, Setup, notice};
use parking_lot::Mutex;
use tokio::sync::mpsc;

use super::driver::{Assessed, Driver};
use super::pool::{Duty, Job, Task};
use super::{Engine, Session, Slot};
use crate::battle::Battle;
use crate::metrics::{self, SERVER};

/// A battle this many frames behind is catching up, and gives way to those that are not.
const CATCH_UP_FRAMES: u32 = 300;
/// The most runs that a battle steps before it goes to the back of the queue.
const RUNS_PER_TURN: usize = 32;
/// A battle whose turn took longer than this takes its next among the slow ones.
const QUICK_TURN: Duration = Duration::from_millis(2);

/// Where a stream's notices wait to be sent.
pub type Outbox = mpsc::UnboundedSender<Notice>;

/// When the timer first saw each state of affairs.
struct Timers {
    events: (u64, Instant),
    detached: Option<Instant>,
    announced: Option<Instant>,
}

// What a stream touches comes first, so that it can be fetched without the rest.
#[repr(C, align(64))]
pub struct Live {
    /// Whether a worker has it or will. It stays set once the battle is being settled.
    queued: AtomicBool,
    gone: AtomicBool,
    /// Whether its latest turn was quick.
    quick: AtomicBool,
    pub snapshot_wanted: AtomicBool,
    pub battle: Mutex<Battle>,
    pub setup: Arc<Setup>,
    engine: Arc<Engine>,
    driver: Mutex<Option<Driver>>,
    listeners: Mutex<Vec<Outbox>>,
    timers: Mutex<Timers>,
    slot: Mutex<Option<Slot>>,
}

impl Live {
    pub fn new(engine: &Arc<Engine>, battle: Battle, slot: Slot) -> Arc<Self> {
        let setup = battle.setup().clone();
        let timers = Timers { events: (0, Instant::now()), detached: None, announced: None };
        Arc::new(Self {
            queued: false.into(),
            gone: false.into(),
            quick: false.into(),
            snapshot_wanted: false.into(),
            battle: battle.into(),
            driver: Some(Driver::new(engine.builds.clone(), &setup, &setup.build, None)).into(),
            setup,
            engine: engine.clone(),
            listeners: Mutex::default(),
            timers: timers.into(),
            slot: Some(slot).into(),
        })
    }

    /// Whether it has had its last notice.
    pub fn is_gone(&self) -> bool {
        self.gone.load(Ordering::Acquire)
    }

    /// Sends its notices to this stream too. Returns false if there will be no more.
    pub fn listen(&self, outbox: &Outbox) -> bool {
        let mut listeners = self.listeners.lock();
        listeners.retain(|known| !known.is_closed() && !known.same_channel(outbox));
        listeners.push(outbox.clone());
        !self.is_gone()
    }

    pub fn ignore(&self, outbox: &Outbox) {
        self.listeners.lock().retain(|known| !known.same_channel(outbox));
    }

    fn is_detached(&self) -> bool {
        self.listeners.lock().iter().all(Outbox::is_closed)
    }

    pub fn post(&self, news: impl IntoIterator<Item = notice::Kind>) {
        for kind in news {
            if let notice::Kind::Alert(_) = kind {
                metrics::finding_sent();
            }
            let notice = Notice { battle_id: self.setup.battle_id.clone(), kind: Some(kind) };
            self.listeners.lock().iter().for_each(|outbox| _ = outbox.send(notice.clone()));
        }
    }
}

impl Task for Live {
    fn run(self: Arc<Self>) {
        self.engine.contain(&self, |engine| engine.turn(&self));
    }
}

/// Battles that have become due, by [`Duty`], to be handed to the workers together.
#[derive(Default)]
pub struct Due([Vec<Job>; 3]);

impl Due {
    pub fn add(&mut self, live: &Arc<Live>, backlog: u32) {
        if !live.queued.swap(true, Ordering::AcqRel) {
            let duty = match live.quick.load(Ordering::Relaxed) {
                _ if backlog > CATCH_UP_FRAMES => Duty::Bulk,
                true => Duty::Quick,
                false => Duty::Slow,
            };
            self.0[duty as usize].push(live.clone());
        }
    }

    pub fn submit(self, engine: &Engine) {
        for (pool, jobs) in [&engine.quick_pool, &engine.slow_pool, &engine.bulk_pool].into_iter().zip(self.0)
        {
            if !jobs.is_empty() {
                pool.submit(jobs);
            }
        }
    }
}

impl Engine {
    /// A bug of the arbiter's own costs one battle its progress, and its battle server sends it again.
    fn contain(self: &Arc<Self>, live: &Arc<Live>, work: impl FnOnce(&Arc<Self>)) {
        if catch_unwind(AssertUnwindSafe(|| work(self))).is_err() {
            self.retire(live, Some(Err(super::internal_error(&live.setup.battle_id))));
        }
    }

    fn turn(self: &Arc<Self>, live: &Arc<Live>) {
        let began = Instant::now();
        let advanced = live.driver.lock().as_mut().map(|driver| {
            driver.advance(&live.battle, RUNS_PER_TURN)?;
            if live.snapshot_wanted.load(Ordering::Relaxed) {
                live.answer_snapshot(driver);
            }
            Ok(())
        });
        live.quick.store(began.elapsed() <= QUICK_TURN, Ordering::Relaxed);
        if let Some(Err(refusal)) = advanced {
            return self.retire(live, Some(Err(refusal)));
        }
        let mut battle = live.battle.lock();
        if battle.has_news() {
            live.post(battle.take_news());
        }
        if battle.is_sealed() && battle.backlog() == 0 {
            drop(battle);
            return self.conclude(live);
        }
        // This is done under the lock, so that whoever makes the battle due next sees it.
        live.queued.store(false, Ordering::Release);
        if battle.is_due() {
            let mut due = Due::default();
            due.add(live, battle.backlog());
            due.submit(self);
        }
    }

    fn conclude(self: &Arc<Self>, live: &Arc<Live>) {
        let Some(driver) = live.driver.lock().take() else { return };
        let (since, review) = (Instant::now(), live.battle.lock().review());
        let (engine, live, is_slow) = (self.clone(), live.clone(), review.is_some());
        let finish = move || {
            engine.contain(&live, |engine| {
                let assessed = driver.conclude(&live.battle, review);
                engine.runtime.spawn(engine.clone().announce(live.clone(), assessed, since));
            });
        };
        if is_slow { self.bulk_pool.start(finish) } else { finish() }
    }

    async fn announce(self: Arc<Self>, live: Arc<Live>, assessed: Assessed, since: Instant) {
        let end_received = !live.battle.lock().was_given_up();
        let settled = self.settle_patiently(assessed).await;
        SERVER.settlement.observe(since.elapsed().as_secs_f64());
        self.retire(&live, Some(settled.map(|verdict| Ruled { verdict: Some(verdict), end_received })));
    }

    /// Forgets a battle, and gives it its last notice.
    pub(super) fn retire(&self, live: &Arc<Live>, last: Option<Result<Ruled, Refusal>>) {
        self.battles.remove_if_mut(&live.setup.battle_id, |_, attempts| {
            attempts.retain(|attempt| !Arc::ptr_eq(attempt, live));
            attempts.is_empty()
        });
        live.slot.lock().take();
        live.gone.store(true, Ordering::Release);
        live.post(last.map(|last| match last {
            Ok(ruled) => notice::Kind::Ruled(ruled.into()),
            Err(refusal) => {
                notice::Kind::Refusal(super::noted(&live.setup.battle_id, Refusal { events: 0, ..refusal }))
            }
        }));
    }

    /// Seals the battles whose end is not coming.
    pub(super) fn sweep(self: &Arc<Self>) {
        let (now, mut due, mut replaced) = (Instant::now(), Due::default(), Vec::new());
        for attempts in &self.battles {
            for live in attempts.value() {
                // A battle that is locked is at work, and can be looked at next time.
                let Some(mut battle) = live.battle.try_lock().filter(|battle| !battle.is_sealed()) else {
                    continue;
                };
                if !self.is_lost(live, &battle, now) {
                } else if live.is_detached() && attempts.iter().any(|other| !other.is_detached()) {
                    replaced.push(live.clone());
                } else {
                    battle.give_up();
                    due.add(live, battle.backlog());
                }
            }
        }
        replaced.iter().for_each(|live| self.retire(live, None));
        due.submit(self);
    }

    fn is_lost(&self, live: &Live, battle: &Battle, now: Instant) -> bool {
        let (settings, timers) = (&self.settings, &mut *live.timers.lock());
        if timers.events.0 != battle.events() {
            timers.events = (battle.events(), now);
            timers.detached = None;
        } else {
            timers.detached = live.is_detached().then(|| timers.detached.unwrap_or(now));
        }
        timers.announced = battle.is_announced().then(|| timers.announced.unwrap_or(now));

        let passed =
            |since: Option<Instant>, limit: Duration| since.is_some_and(|since| now - since >= limit);
        passed(Some(timers.events.1), settings.idle_timeout.saturating_add(Session::HOLD))
            || passed(timers.detached, settings.reconnect_grace)
            || passed(timers.announced, settings.end_grace)
    }

    /// Admits a battle, unless its id is that of a different live one.
    pub(super) fn open(self: &Arc<Self>, setup: Setup) -> Result<Arc<Live>, Refusal> {
        let battle = Battle::new(setup, true)?;
        self.attempts(battle.setup())?;
        let slot = self.reserve(&battle.setup().battle_id)?;
        metrics::battle_opened(battle.setup());
        let live = Live::new(self, battle, slot);
        self.battles.entry(live.setup.battle_id.clone()).or_default().push(live.clone());
        Ok(live)
    }

    /// The live copies of this battle. Each sender that begins from event 0 has its own.
    pub(super) fn attempts(&self, setup: &Setup) -> Result<Vec<Arc<Live>>, Refusal> {
        let attempts =
            self.battles.get(&setup.battle_id).map(|attempts| attempts.clone()).unwrap_or_default();
        if attempts.iter().any(|attempt| attempt.setup.explicit() != setup.explicit()) {
            let cause = "a live battle with a different setup has this id";
            return Err(Refusal::new(RefusalCode::Conflict, &setup.battle_id, cause));
        }
        Ok(attempts)
    }
}
