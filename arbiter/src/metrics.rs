//! The Prometheus series. No label takes its value from outside.

use arbiter_proto::{CohortKind, RefusalCode, Ruling, Status, Verdict, Worded};
use metrics::{counter, describe_counter, describe_gauge, describe_histogram, gauge};
use metrics_exporter_prometheus::{PrometheusBuilder, PrometheusHandle};

pub(crate) const LIVE_BATTLES: &str = "arbiter_live_battles";
pub(crate) const FRAMES: &str = "arbiter_frames_total";
pub(crate) const ALERTS: &str = "arbiter_alerts_total";
pub(crate) const REFUSALS: &str = "arbiter_refusals_total";
pub(crate) const STORE_ERRORS: &str = "arbiter_store_errors_total";
pub(crate) const STORE_UP: &str = "arbiter_store_up";
pub(crate) const VERDICTS_WAITING: &str = "arbiter_verdicts_waiting";
pub(crate) const MEMORY: &str = "arbiter_memory_bytes";
pub(crate) const MEMORY_LIMIT: &str = "arbiter_memory_limit_bytes";
pub(crate) const COHORTS_TRIPPED: &str = "arbiter_cohorts_tripped";
pub(crate) const SHADOW_LAG: &str = "arbiter_shadow_lag_seconds";
pub(crate) const SETTLEMENT: &str = "arbiter_settlement_seconds";
const VERDICTS: &str = "arbiter_verdicts_total";
const RULINGS: &str = "arbiter_rulings_total";
const DROPPED: &str = "arbiter_dropped_events_total";

const BUCKETS: [f64; 12] = [0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1.0, 5.0, 30.0, 120.0];

/// Installs the process's recorder, with every counter and gauge at zero.
pub(crate) fn install() -> anyhow::Result<PrometheusHandle> {
    let handle = PrometheusBuilder::new().set_buckets(&BUCKETS)?.install_recorder()?;
    describe_gauge!(LIVE_BATTLES, "Battles being shadowed or verified.");
    describe_gauge!(COHORTS_TRIPPED, "Cohorts that the guard is acting on.");
    describe_gauge!(STORE_UP, "Whether the latest write to the database succeeded.");
    describe_gauge!(VERDICTS_WAITING, "Verdicts that wait for the database to come back.");
    describe_gauge!(MEMORY, "The process's resident memory.");
    describe_gauge!(MEMORY_LIMIT, "The resident memory past which battles are refused.");
    describe_counter!(FRAMES, "Frames received.");
    describe_counter!(ALERTS, "Findings sent while their battle ran.");
    describe_counter!(REFUSALS, "Errors that concerned one battle.");
    describe_counter!(STORE_ERRORS, "Failed database operations.");
    describe_counter!(VERDICTS, "Revisions stored.");
    describe_counter!(RULINGS, "Seats' rulings in the revisions that made battles final.");
    describe_counter!(DROPPED, "Clients' events that were malformed or over budget, in final battles.");
    describe_histogram!(
        SHADOW_LAG,
        "The longest that a due run of frames has waited, sampled 50 times a second."
    );
    describe_histogram!(SETTLEMENT, "From a battle's last run of frames to its stored verdict.");
    gauge!(LIVE_BATTLES).set(0);
    gauge!(VERDICTS_WAITING).set(0);
    CohortKind::WORDS.iter().for_each(|&kind| gauge!(COHORTS_TRIPPED, "kind" => kind).set(0));
    [FRAMES, ALERTS, STORE_ERRORS, DROPPED].into_iter().for_each(|name| counter!(name).increment(0));
    for (name, label, words) in [
        (REFUSALS, "code", RefusalCode::WORDS),
        (VERDICTS, "status", Status::WORDS),
        (RULINGS, "ruling", Ruling::WORDS),
    ] {
        words.iter().for_each(|&word| counter!(name, label => word).increment(0));
    }
    Ok(handle)
}

pub(crate) fn count_revision(verdict: &Verdict) {
    counter!(VERDICTS, "status" => verdict.status().word()).increment(1);
    for seat in verdict.seats.iter().filter(|_| verdict.made_final) {
        counter!(RULINGS, "ruling" => seat.ruling().word()).increment(1);
        counter!(DROPPED).increment(seat.dropped.values().map(|&count| u64::from(count)).sum());
    }
}
