//! Queries with a million verdicts stored.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use arbiter::store::{Store, now_ms};
use arbiter_proto::{CohortKind, ListVerdictsRequest, Status};

use crate::filler::{BATTLES, fill};
use crate::harness::*;
use crate::postgres::Postgres;

/// Reading every row takes several times as long.
const FAST: Duration = Duration::from_millis(100);

/// The median time of a query that must find so many rows.
async fn time(name: &str, rows: usize, query: impl AsyncFn() -> usize) -> Duration {
    let mut times = Vec::new();
    for _ in 0..9 {
        let started = Instant::now();
        assert_eq!(query().await, rows, "{name}");
        times.push(started.elapsed());
    }
    times.sort();
    println!("{name:<28} {:>8.1} ms", times[4].as_secs_f64() * 1e3);
    times[4]
}

async fn stays_fast(store: Store, url: &str) {
    fill(&store, url).await;
    let (all, held) = (ListVerdictsRequest::default, Status::Held as i32);
    let mut times = Vec::new();
    for (name, rows, filter) in [
        ("newest", 100, all()),
        ("a deep page", 100, ListVerdictsRequest { before_cursor: 1000, ..all() }),
        ("held", 100, ListVerdictsRequest { status: held, ..all() }),
        ("void, of which there is none", 0, ListVerdictsRequest { status: Status::Void as i32, ..all() }),
        ("an old game", 100, ListVerdictsRequest { game: "old".into(), ..all() }),
        ("an old build", 100, ListVerdictsRequest { build: "v0".into(), ..all() }),
        ("deep in a game", 100, ListVerdictsRequest { game: "arena".into(), before_cursor: 1000, ..all() }),
        ("held, in a game", 100, ListVerdictsRequest { status: held, game: "arena".into(), ..all() }),
        ("held, on a build", 10, ListVerdictsRequest { status: held, build: "v3".into(), ..all() }),
        ("with a record", 100, ListVerdictsRequest { with_record: true, ..all() }),
        (
            "past the last record",
            1,
            ListVerdictsRequest { with_record: true, before_cursor: 900_000, ..all() },
        ),
        ("a player", 10, ListVerdictsRequest { player_id: "p77".into(), ..all() }),
        (
            "a player, in a game",
            9,
            ListVerdictsRequest { player_id: "p77".into(), game: "arena".into(), ..all() },
        ),
        ("a player of 10,000 battles", 100, ListVerdictsRequest { player_id: "regular".into(), ..all() }),
    ] {
        times.push(time(name, rows, async || store.list(&filter).await.unwrap().len()).await);
    }
    let history = async || store.player("regular").await.unwrap().battles as usize;
    times.push(time("that player's history", 10_000, history).await);
    let cohort = async || {
        store
            .cohort("arena", CohortKind::Platform, "phone", Duration::from_secs(86_400))
            .await
            .unwrap()
            .players
    };
    times.push(time("a cohort of 200,000", 1000, async || cohort().await as usize).await);
    let overview =
        async || store.overview(0..now_ms()).await.unwrap().hours.values().map(|c| c.total).sum::<i64>();
    times.push(time("the overview", BATTLES as usize, async || overview().await as usize).await);
    let telemetry = async || store.statistics("b1000500000").await.unwrap().len();
    times.push(time("a battle's telemetry", 2, telemetry).await);
    assert!(times.iter().all(|&time| time < FAST));
}

#[tokio::test]
#[ignore = "needs PostgreSQL, 3 GB of disk and a quiet machine"]
async fn postgresql_at_a_million_verdicts() {
    let postgres = Postgres::new();
    let url = postgres.url();
    stays_fast(Store::connect(&url).await.unwrap(), &url).await;
}

/// `ARBITER_TEST_DATA` names a folder to fill once and keep, for `arbiter serve --data`.
#[tokio::test]
#[ignore = "needs 3 GB of disk and a quiet machine"]
async fn sqlite_at_a_million_verdicts() {
    let temporary = tempfile::tempdir().unwrap();
    let data = std::env::var_os("ARBITER_TEST_DATA").map_or(temporary.path().into(), PathBuf::from);
    let url = format!("sqlite://{}/arbiter.db", text(&data));
    stays_fast(Store::open(&data).await.unwrap(), &url).await;
}
