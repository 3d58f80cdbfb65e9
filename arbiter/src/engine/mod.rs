//! Runs battles: joins each to its game on worker threads, and stores what comes of it.

mod chores;
mod driver;
mod gate;
mod inline;
mod inquiry;
mod lanes;
mod live;
mod memory;
mod outage;
mod overload;
mod pool;
mod prefetch;
mod replay;
mod session;
mod settle;
mod snapshot;
mod upload;

use std::sync::Arc;
use std::time::Duration;

use arbiter_proto::{Cohort, Refusal, RefusalCode};
use dashmap::DashMap;
use parking_lot::Mutex;
use tokio::sync::{Notify, OwnedSemaphorePermit, Semaphore};
use tokio_util::sync::CancellationToken;

pub use driver::Assessed;
pub use gate::Gatekeeper;
pub use inline::{AssessError, Inline, assess};
pub use memory::default_max_memory;
pub(crate) use pool::{Duty, Pool};
pub use replay::{Replay, Shadow};
pub use session::Session;
pub use settle::OperatorError;
pub use upload::Upload;

use crate::battle::guard::Thresholds;
use crate::hosts::Builds;
use crate::store::Store;

/// What an operator can tune.
#[derive(Clone, Debug)]
pub struct Settings {
    /// Threads that step live battles. As many again step the slow ones, and as many do bulk work.
    pub workers: usize,
    /// The most battles at once, uploads included.
    pub max_battles: usize,
    /// The resident bytes past which battles are refused.
    pub max_memory: u64,
    /// How long a battle waits for a stream after losing its own.
    pub reconnect_grace: Duration,
    /// How long a battle can be silent.
    pub idle_timeout: Duration,
    /// How long a decided battle waits for its end.
    pub end_grace: Duration,
    /// How long the record of a battle that settled with no finding is kept.
    pub record_ttl: Duration,
    /// When the cohort guard trips.
    pub guard: Thresholds,
    /// How far back the cohort guard looks.
    pub guard_window: Duration,
}

/// The running service, apart from its sockets.
pub struct Engine {
    /// What it was started with.
    pub settings: Settings,
    /// What it can run.
    pub builds: Arc<Builds>,
    /// Where verdicts go.
    pub store: Store,
    /// Cancelled when it should take no more work.
    pub draining: CancellationToken,
    battles: DashMap<String, Vec<Arc<live::Live>>>,
    slots: Arc<Semaphore>,
    shortage: Mutex<Option<overload::Shortage>>,
    /// Places for verdicts that wait for the database.
    waiting: Semaphore,
    quick_pool: Arc<Pool>,
    slow_pool: Arc<Pool>,
    bulk_pool: Arc<Pool>,
    tripped: Mutex<Vec<Cohort>>,
    /// Notified when a verdict with a divergence has been stored.
    divergences: Notify,
    runtime: tokio::runtime::Handle,
}

/// A place among the live battles.
struct Slot(#[expect(dead_code, reason = "it is held for its drop")] OwnedSemaphorePermit);

impl Engine {
    /// Starts the engine and its background tasks.
    pub async fn start(settings: Settings, builds: Arc<Builds>, store: Store) -> Arc<Self> {
        let engine = Arc::new(Self {
            builds,
            store,
            draining: CancellationToken::new(),
            battles: DashMap::new(),
            slots: Arc::new(Semaphore::new(settings.max_battles)),
            shortage: Mutex::default(),
            waiting: Semaphore::new(outage::places(settings.max_battles)),
            quick_pool: Pool::new(Duty::Quick, settings.workers),
            slow_pool: Pool::new(Duty::Slow, settings.workers),
            bulk_pool: Pool::new(Duty::Bulk, settings.workers),
            tripped: Mutex::default(),
            divergences: Notify::new(),
            runtime: tokio::runtime::Handle::current(),
            settings,
        });
        engine.start_chores().await;
        engine
    }

    /// The cohorts that the guard is acting on.
    pub fn tripped(&self) -> Vec<Cohort> {
        self.tripped.lock().clone()
    }

    fn reserve(&self, battle_id: &str) -> Result<Slot, Refusal> {
        let cause = match self.slots.clone().try_acquire_owned() {
            _ if self.draining.is_cancelled() => "this arbiter is stopping".into(),
            Ok(_) if self.is_out_of_memory() => "this arbiter is short of memory".into(),
            Ok(permit) => return Ok(Slot(permit)),
            Err(_) => format!("this arbiter is full, with {} live battles", self.settings.max_battles),
        };
        Err(Refusal::new(RefusalCode::Unavailable, battle_id, cause))
    }
}

fn internal_error(battle_id: &str) -> Refusal {
    Refusal::new(RefusalCode::Unavailable, battle_id, "the arbiter failed on this battle; see its log")
}

/// Counts and logs a refusal on its way out.
fn noted(battle_id: &str, refusal: Refusal) -> Refusal {
    crate::metrics::SERVER.refused(refusal.code());
    crate::logs::refusal(battle_id, &refusal);
    refusal
}
