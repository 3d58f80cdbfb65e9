//! The series about the arbiter itself. No label takes its value from outside.

use std::cell::Cell;
use std::sync::LazyLock;
use std::time::Instant;

use arbiter_proto::{Cohort, CohortKind, RefusalCode, Worded};
use prometheus::{
    Counter, CounterVec, Histogram, IntCounter, IntCounterVec, IntGauge, IntGaugeVec, histogram_opts, opts,
};

use super::register;

const SECONDS: [f64; 15] =
    [0.00025, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 30.0, 120.0];

pub static SERVER: LazyLock<Server> = LazyLock::new(Server::new);

thread_local! {
    /// When what this thread is working on arrived. Timing each report would cost more than checking it.
    static ARRIVED: Cell<Option<Instant>> = const { Cell::new(None) };
}

pub struct Server {
    pub live_battles: IntGauge,
    pub battle_limit: IntGauge,
    pub held_battles: IntGauge,
    pub workers: IntGauge,
    pub memory: IntGauge,
    pub memory_limit: IntGauge,
    pub store_up: IntGauge,
    pub verdicts_waiting: IntGauge,
    pub frames: IntCounter,
    pub store_errors: IntCounter,
    pub dropped_events: IntCounter,
    pub shadow_lag: Histogram,
    pub settlement: Histogram,
    pub store_commit: Histogram,
    check: Histogram,
    alerts: IntCounter,
    refusals: IntCounterVec,
    cohorts_tripped: IntGaugeVec,
    /// By the live pool, and by the bulk pool.
    busy: [Counter; 2],
}

impl Server {
    fn new() -> Self {
        let gauge = |name: &str, help: &str| register(IntGauge::new(name, help));
        let counter = |name: &str, help: &str| register(IntCounter::new(name, help));
        let histogram = |name: &str, help: &str| {
            register(Histogram::with_opts(histogram_opts!(name, help, SECONDS.into())))
        };
        let refusals = opts!("arbiter_refusals_total", "Errors that concerned one battle.");
        let tripped = opts!("arbiter_cohorts_tripped", "Cohorts that the guard is acting on.");
        let busy = opts!("arbiter_worker_busy_seconds_total", "Time that workers have spent on jobs.");
        let busy = register(CounterVec::new(busy, &["pool"]));
        let server = Self {
            live_battles: gauge("arbiter_live_battles", "Battles being shadowed or verified."),
            battle_limit: gauge(
                "arbiter_live_battles_limit",
                "The live battles past which more are refused.",
            ),
            held_battles: gauge("arbiter_held_battles", "Held battles in the database that replicas share."),
            workers: gauge("arbiter_workers", "The threads that each pool is set to have."),
            memory: gauge("arbiter_memory_bytes", "The process's resident memory."),
            memory_limit: gauge("arbiter_memory_limit_bytes", "The memory past which battles are refused."),
            store_up: gauge("arbiter_store_up", "Whether the latest write to the database succeeded."),
            verdicts_waiting: gauge("arbiter_verdicts_waiting", "Verdicts that wait for the database."),
            frames: counter("arbiter_frames_total", "Frames received."),
            store_errors: counter("arbiter_store_errors_total", "Failed database operations."),
            dropped_events: counter("arbiter_dropped_events_total", "Malformed or excess client events."),
            shadow_lag: histogram("arbiter_shadow_lag_seconds", "The longest wait of a due run, sampled."),
            settlement: histogram("arbiter_settlement_seconds", "From a last run to its stored verdict."),
            store_commit: histogram("arbiter_store_commit_seconds", "A transaction that writes verdicts."),
            check: histogram("arbiter_check_seconds", "From a report's arrival to its finding being sent."),
            alerts: counter("arbiter_alerts_total", "Findings sent while their battle ran."),
            refusals: register(IntCounterVec::new(refusals, &["code"])),
            cohorts_tripped: register(IntGaugeVec::new(tripped, &["kind"])),
            busy: ["live", "bulk"].map(|pool| busy.with_label_values(&[pool])),
        };
        RefusalCode::WORDS.iter().for_each(|code| _ = server.refusals.with_label_values(&[code]));
        server.set_tripped(&[]);
        server
    }

    pub fn refused(&self, code: RefusalCode) {
        self.refusals.with_label_values(&[code.word()]).inc();
    }

    pub fn set_tripped(&self, tripped: &[Cohort]) {
        for &kind in CohortKind::WORDS {
            let count = tripped.iter().filter(|cohort| cohort.kind().word() == kind).count();
            self.cohorts_tripped.with_label_values(&[kind]).set(count as i64);
        }
    }
}

/// This thread's findings are from now on timed from `at`.
pub fn work_arrived(at: Instant) {
    ARRIVED.set(Some(at));
}

pub fn finding_sent() {
    SERVER.alerts.inc();
    if let Some(arrived) = ARRIVED.get() {
        SERVER.check.observe(arrived.elapsed().as_secs_f64());
    }
}

/// A worker's job. It counts as load until it is dropped.
pub struct Job {
    is_bulk: bool,
    began: Instant,
}

pub fn job_began(is_bulk: bool, queued_at: Instant) -> Job {
    work_arrived(queued_at);
    Job { is_bulk, began: Instant::now() }
}

impl Drop for Job {
    fn drop(&mut self) {
        SERVER.busy[usize::from(self.is_bulk)].inc_by(self.began.elapsed().as_secs_f64());
    }
}
