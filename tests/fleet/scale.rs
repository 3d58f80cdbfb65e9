//! Lists and cohort queries with a million verdicts stored.

use std::time::{Duration, Instant};

use arbiter::store::{Store, now_ms};
use arbiter_proto::{CohortKind, ListVerdictsRequest, Status};
use sqlx::{AnyConnection, AssertSqlSafe, Connection, Executor};

use crate::harness::*;
use crate::postgres::Postgres;

const VERDICTS: i64 = 1_000_000;
/// Reading every row takes several times as long.
const FAST: Duration = Duration::from_millis(100);

/// Copies the one real verdict's body. Battle `n` has two of 200,000 players, and one regular plays
/// in every hundredth. One in 10,000 is held; the oldest are of another game and build, and only the
/// newest tenth have records.
async fn fill(url: &str) {
    let (settled, held, now) = (Status::Settled as i32, Status::Held as i32, now_ms());
    let (platform, first) = (CohortKind::Platform as i32, 1_000_000_000);
    let script = format!(
        "CREATE TEMPORARY TABLE numbers AS WITH RECURSIVE up(n) AS
             (SELECT 2 UNION ALL SELECT n + 1 FROM up WHERE n < {VERDICTS}) SELECT n FROM up;
         INSERT INTO verdicts (seq, battle_id, revision, body)
             SELECT n, 'b' || ({first} + n), 1, (SELECT body FROM verdicts WHERE seq = 1) FROM numbers;
         INSERT INTO battles (battle_id, revision, seq, status, game, build, first_ruled_at, setup_hash,
                 frames, frames_crc, ended, had_finding, has_record, aging_since, reason)
             SELECT 'b' || ({first} + n), 1, n, CASE WHEN n % 10000 = 0 THEN {held} ELSE {settled} END,
                 CASE WHEN n < 500 THEN 'old' ELSE 'arena' END, 'v' || (n / 100000), {now},
                 (SELECT setup_hash FROM battles WHERE seq = 1), 450, 0, 1, 0, n / 900000, 0, 0 FROM numbers;
         INSERT INTO seats (player_id, battle_id, seat, ruling, diverged, faulted)
             SELECT * FROM (
                 SELECT 'p' || (n % 100000) AS player, 'b' || ({first} + n) AS battle, 0 AS seat FROM numbers
                 UNION ALL SELECT CASE WHEN n % 100 = 0 THEN 'regular' ELSE 'q' || (n % 100000) END,
                     'b' || ({first} + n), 1 FROM numbers
             ) AS taken, (SELECT 1 AS ruling, 0 AS diverged, 0 AS faulted) AS clean ORDER BY 1, 2;
         INSERT INTO cohort_players (game, kind, name, player_id, seen_at, diverged)
             SELECT 'arena', {platform}, 'phone', 'p' || ({first} + n), {now} - {VERDICTS} + n, 0
             FROM numbers WHERE n < 200002"
    );
    let mut connection = AnyConnection::connect(url).await.unwrap();
    connection.execute(AssertSqlSafe(script)).await.unwrap();
    if url.starts_with("postgres") {
        // Autovacuum would have done this long before the table grew so large.
        connection.execute("ANALYZE").await.unwrap();
    }
}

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

async fn stays_fast(server: Server, store: Store, url: &str) {
    server.verify(&honest_duel("model")).await.unwrap();
    drop(server);
    fill(url).await;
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
    assert!(times.iter().all(|&time| time < FAST));
}

#[tokio::test]
#[ignore = "needs PostgreSQL, 2 GB of disk and a quiet machine"]
async fn postgresql_at_a_million_verdicts() {
    let postgres = Postgres::new();
    let url = postgres.url();
    stays_fast(crate::postgres::replica(&url, &[]), Store::connect(&url).await.unwrap(), &url).await;
}

#[tokio::test]
#[ignore = "needs 2 GB of disk and a quiet machine"]
async fn sqlite_at_a_million_verdicts() {
    let server = Server::start(&[]);
    let data = server.data.clone();
    let url = format!("sqlite://{}/arbiter.db", text(data.path()));
    stays_fast(server, Store::open(data.path()).await.unwrap(), &url).await;
}
