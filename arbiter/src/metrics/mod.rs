//! The Prometheus series.

mod players;
mod roster;
mod server;
mod sync;

use std::sync::LazyLock;
use std::time::Instant;

use arbiter_proto::{Build, Setup, Verdict};
use parking_lot::Mutex;
use prometheus::core::Collector;
use prometheus::{Registry, TextEncoder};
use sim_core::telemetry::Statistics;

pub(crate) use server::{SERVER, finding_sent, job_began, work_arrived};

static REGISTRY: LazyLock<Registry> = LazyLock::new(Registry::new);
static PLAYERS: LazyLock<players::Players> = LazyLock::new(players::Players::new);
static SYNC: LazyLock<Mutex<sync::Figures>> = LazyLock::new(Mutex::default);

fn register<C: Collector + Clone + 'static>(made: prometheus::Result<C>) -> C {
    let collector = made.expect("its name and buckets are valid");
    REGISTRY.register(Box::new(collector.clone())).expect("its name is its own");
    collector
}

/// The page that Prometheus scrapes.
pub(crate) fn render() -> String {
    LazyLock::force(&SERVER);
    LazyLock::force(&PLAYERS);
    let rows = SYNC.lock().scrape(Instant::now());
    let mut families = REGISTRY.gather();
    families.extend(sync::gather(&rows));
    TextEncoder::new().encode_to_string(&families).expect("every family has a name and a series")
}

/// Gives the builds that have appeared since the last call their series.
pub(crate) fn know_builds(builds: &[Build]) {
    SYNC.lock().know(builds);
}

/// Gives a battle its series ahead of its verdict, so that every scraper sees them at zero.
pub(crate) fn battle_opened(setup: &Setup) {
    SYNC.lock().prepare(setup);
}

/// Counts a stored revision. A battle's sync and telemetry are counted with its first.
pub(crate) fn count_revision(before: Option<&Verdict>, verdict: &Verdict, statistics: &[Statistics]) {
    SYNC.lock().count(before, verdict);
    if before.is_none() {
        statistics.iter().for_each(|seat| PLAYERS.observe(seat));
        let dropped = verdict.seats.iter().flat_map(|seat| seat.dropped.values());
        SERVER.dropped_events.inc_by(dropped.map(|&count| u64::from(count)).sum());
    }
}
