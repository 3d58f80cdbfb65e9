//! A store with a million battles, all ruled on in the last day.
//!
//! The newest thousand are real, and are named `real-N`. The others are `b1000000002` onward: rows
//! that share the verdict of the battle `model`, and take the real battles' statistics in turn.

use arbiter::battle::guard;
use arbiter::bots::Scenario;
use arbiter::engine::Assessed;
use arbiter::store::{HOUR_MS, Identity, Revision, Store, hour_of, now_ms};
use arbiter_proto::{CohortKind, Event, Status, Verdict};
use arena::Mode;
use sim_core::telemetry::Label;
use sqlx::{AnyConnection, AssertSqlSafe, Connection, Executor};

use crate::harness::*;

/// The last of the copies' numbers, which are also their cursors.
const LAST: i64 = 1_000_000;
const REAL: i64 = 1000;
/// The copies are spread evenly over so many hours, up to the start of this one.
const HOURS: i64 = 20;
/// How many battles the statistics count.
pub const BATTLES: i64 = LAST + REAL;

/// Does nothing to a store that it has already filled.
pub async fn fill(store: &Store, url: &str) {
    if store.battle("model").await.unwrap().is_some() {
        return;
    }
    let mut connection = AnyConnection::connect(url).await.unwrap();
    settle(store, &named(&honest_duel("model"), "model"), 0).await;
    let clear = format!("UPDATE feed SET last_seq = {LAST}; DELETE FROM hours; DELETE FROM statistics");
    connection.execute(AssertSqlSafe(clear)).await.unwrap();
    settle_real_battles(store).await;
    connection.execute(AssertSqlSafe(copies())).await.unwrap();
    // Autovacuum would have done this long before the tables grew so large.
    let tidy = if url.starts_with("postgres") { "ANALYZE" } else { "PRAGMA wal_checkpoint(TRUNCATE)" };
    connection.execute(tidy).await.unwrap();
}

/// Stores a battle, with a device for each seat out of 500.
async fn settle(store: &Store, events: &[Event], number: i64) {
    let Assessed { setup, assessment, record, extent, statistics, .. } =
        arbiter::engine::assess(&arbiter::reference_builds().into(), &events.iter().collect(), None).unwrap();
    let mut statistics = statistics.to_vec();
    for (seat, statistics) in (0..).zip(&mut statistics) {
        statistics.labels.insert(Label::Device, format!("Phone {}", (2 * number + seat) % 500));
    }
    let verdict = Verdict { revision: 1, made_final: true, ..guard::verdict(&setup, assessment, &[]) };
    assert_eq!(verdict.status(), Status::Settled);
    let (identity, statistics) = (Identity::new(&setup, extent), Some(statistics.into()));
    store.write(Revision { verdict, identity, record: Some(record), statistics }).await.unwrap().unwrap();
}

/// Duels, of which one in a hundred has a cheat and one in 250 a desync.
async fn settle_real_battles(store: &Store) {
    let honest: Vec<_> = (0..20).map(honest_duel).collect();
    let [cheat, bug] =
        [Scenario::GodMode, Scenario::ExtraRandom].map(|flaw| battle(flaw, Mode::Duel, 0).events);
    for number in 0..REAL {
        let events = match (number % 100, number % 250) {
            (90, _) => &cheat,
            (_, 245) => &bug,
            _ => &honest[number as usize % honest.len()],
        };
        settle(store, &named(events, format!("real-{number}")), number).await;
    }
}

/// Battle `n` has two of 200,000 players, and one regular plays in every hundredth. One in 10,000 is
/// held; the oldest are of another game and build, and only the newest tenth claim to have records.
fn copies() -> String {
    let (settled, held, now) = (Status::Settled as i32, Status::Held as i32, now_ms());
    let (platform, first) = (CohortKind::Platform as i32, 1_000_000_000);
    let (start, each_hour) = (hour_of(now) - HOURS * HOUR_MS, LAST / HOURS / REAL);
    let (id, time) =
        (format!("'b' || ({first} + n)"), format!("{start} + (n - 1) * {}", HOURS * HOUR_MS / LAST));
    format!(
        "CREATE TEMPORARY TABLE numbers AS WITH RECURSIVE up(n) AS
             (SELECT 2 UNION ALL SELECT n + 1 FROM up WHERE n < {LAST}) SELECT n FROM up;
         CREATE TEMPORARY TABLE originals (place BIGINT PRIMARY KEY, rulings BYTEA, telemetry BYTEA);
         INSERT INTO originals SELECT seq % {REAL}, rulings, telemetry
             FROM statistics JOIN battles USING (battle_id);
         INSERT INTO statistics (first_ruled_at, battle_id, rulings, telemetry)
             SELECT {time}, {id}, rulings, telemetry FROM (SELECT 1 AS n UNION ALL SELECT n FROM numbers) AS every
             CROSS JOIN originals WHERE place = n % {REAL};
         INSERT INTO hours (kind, hour, name, total, checked, desynced)
             SELECT kind, {start} + (n - 2) * {HOUR_MS}, name,
                 SUM(total) * {each_hour}, SUM(checked) * {each_hour}, SUM(desynced) * {each_hour}
             FROM hours, numbers WHERE n < {HOURS} + 2 GROUP BY kind, n, name;
         INSERT INTO verdicts (seq, battle_id, revision, body)
             SELECT n, {id}, 1, (SELECT body FROM verdicts WHERE seq = 1) FROM numbers;
         INSERT INTO battles (battle_id, revision, seq, status, game, build, first_ruled_at, setup_hash,
                 frames, frames_crc, ended, had_finding, has_record, aging_since, reason)
             SELECT {id}, 1, n, CASE WHEN n % 10000 = 0 THEN {held} ELSE {settled} END,
                 CASE WHEN n < 500 THEN 'old' ELSE 'arena' END, 'v' || (n / 100000), {time},
                 (SELECT setup_hash FROM battles WHERE seq = 1), 450, 0, 1, 0, n / 900000, 0, 0 FROM numbers;
         INSERT INTO seats (player_id, battle_id, seat, ruling, diverged, faulted)
             SELECT * FROM (
                 SELECT 'p' || (n % 100000) AS player, {id} AS battle, 0 AS seat FROM numbers
                 UNION ALL SELECT CASE WHEN n % 100 = 0 THEN 'regular' ELSE 'q' || (n % 100000) END, {id}, 1
                 FROM numbers
             ) AS taken, (SELECT 1 AS ruling, 0 AS diverged, 0 AS faulted) AS clean ORDER BY 1, 2;
         INSERT INTO cohort_players (game, kind, name, player_id, seen_at, diverged)
             SELECT 'arena', {platform}, 'phone', 'p' || ({first} + n), {now} - {LAST} + n, 0
             FROM numbers WHERE n < 200002"
    )
}
