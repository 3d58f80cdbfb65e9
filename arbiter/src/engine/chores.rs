//! What the engine does by the clock.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::time::{sleep, timeout};

use super::pool::STALL;
use super::{Engine, Settings};
use crate::hosts::Shelf;
use crate::metrics::{self, SERVER};

/// Every battle's timers are read ten times in the shortest of their limits, but no more often than this.
const SWEEP: Duration = Duration::from_millis(500);
/// Cohorts are rated again after a divergence, but no more often than the first of these, and in any
/// case as often as the second.
const RATING: (Duration, Duration) = (Duration::from_millis(500), Duration::from_secs(5));
/// The games folder is scanned this often, unless it is so large that scanning would take more than
/// a hundredth of the time.
const SCAN: Duration = Duration::from_secs(1);
/// How often to try again the battles that could not be ruled on when their build came.
const SECOND_CHANCE: Duration = Duration::from_secs(600);
/// The longest wait between looks for expired records.
const EXPIRY: Duration = Duration::from_secs(60);
/// How often the held battles are counted.
const CENSUS: Duration = Duration::from_secs(5);

impl Engine {
    pub(super) async fn start_chores(self: &Arc<Self>) {
        self.rate_cohorts().await;
        self.start_gauges().await;
        self.watch_memory();
        self.repeat(STALL, |engine| async move {
            let lag = engine.quick_pool.relieve().max(engine.slow_pool.relieve());
            SERVER.shadow_lag.observe(lag.as_secs_f64());
            engine.bulk_pool.relieve();
            engine.watch_memory();
        });
        let Settings { reconnect_grace, idle_timeout, end_grace, .. } = self.settings;
        let shortest = reconnect_grace.min(idle_timeout).min(end_grace);
        self.repeat(SWEEP.max(shortest / 10), |engine| async move { engine.sweep() });
        self.repeat(RATING.0, |engine| async move {
            _ = timeout(RATING.1, engine.divergences.notified()).await;
            engine.rate_cohorts().await;
        });
        self.repeat(SCAN, |engine| async move {
            let scan = move || engine.builds.shelf.as_ref().map_or(Ok(Duration::ZERO), Shelf::scan);
            match tokio::task::spawn_blocking(scan).await {
                Ok(Ok(took)) => sleep((100 * took).saturating_sub(SCAN)).await,
                failure => tracing::error!(?failure, "cannot scan the games folder"),
            }
        });
        self.repeat(Duration::ZERO, |engine| async move {
            let (started, mut tried) = (Instant::now(), HashMap::new());
            while started.elapsed() < SECOND_CHANCE {
                sleep(SCAN).await;
                if let Err(error) = engine.rule_on_waiting(&mut tried).await {
                    tracing::debug!(%error, "cannot look for battles that wait for a build");
                }
            }
        });
        self.repeat(self.settings.record_ttl.clamp(SWEEP, EXPIRY), |engine| async move {
            if let Err(error) = engine.store.expire_records(engine.settings.record_ttl).await {
                tracing::error!(%error, "cannot expire records");
            }
        });
    }

    async fn start_gauges(self: &Arc<Self>) {
        SERVER.workers.set(self.settings.workers as i64);
        SERVER.battle_limit.set(self.settings.max_battles as i64);
        metrics::know_builds(&self.builds.list());
        self.count_held().await;
        self.repeat(CENSUS, |engine| async move { engine.count_held().await });
    }

    async fn count_held(&self) {
        match self.store.held_backlog().await {
            Ok(held) => SERVER.held_battles.set(held),
            Err(error) => tracing::debug!(%error, "cannot count the held battles"),
        }
    }

    /// Does a chore after each `pause`, until the engine drains.
    fn repeat<F: Future<Output = ()> + Send>(
        self: &Arc<Self>,
        pause: Duration,
        chore: impl Fn(Arc<Self>) -> F + Send + 'static,
    ) {
        let engine = self.clone();
        tokio::spawn(self.draining.clone().run_until_cancelled_owned(async move {
            loop {
                sleep(pause).await;
                chore(engine.clone()).await;
            }
        }));
    }

    async fn rate_cohorts(&self) {
        match self.store.rate_cohorts(self.settings.guard, self.settings.guard_window).await {
            Ok(tripped) => {
                SERVER.set_tripped(&tripped);
                *self.tripped.lock() = tripped;
            }
            Err(error) => tracing::error!(%error, "cannot rate the cohorts"),
        }
    }
}
