//! How long the console's pages take with a million verdicts stored. It prints, and judges no time.

use std::io::{BufRead, BufReader, Read};
use std::time::Instant;

use arbiter::bots::{Plan, Scenario, play};
use arbiter::store::Store;
use arena::Mode;
use sqlx::{AnyConnection, AssertSqlSafe, Connection, Executor};

use crate::filler::fill;
use crate::harness::*;
use crate::postgres::{Postgres, replica};

/// Players with more battles than a page looks at: a game's own bot, and one who left long ago.
const PLAYERS: [(&str, &str); 2] = [("bot", "seq % 2 = 0"), ("retired", "seq < 30000")];

/// Each with words that it must hold.
const PAGES: [(&str, &str); 22] = [
    ("/", "1,001,00"),
    ("/?span=7d", "1,001,00"),
    ("/battles", "Older"),
    ("/battles?before=1000", "Older"),
    ("/battles?status=held", "Older"),
    ("/battles?finding=1", "real-990"),
    ("/battles?game=arena&build=v3", "Older"),
    ("/battles?status=void", "No battle matches"),
    ("/battles?status=settled&build=v3&game=typo", "No battle matches"),
    ("/battles?status=settled&build=v3&game=arena&finding=1", "No battle matches"),
    ("/battles?player=p77", "10 battles"),
    ("/battles?player=regular", "10,000 battles"),
    ("/battles?player=retired", "None so far"),
    ("/battles?player=retired&status=settled&game=arena", "None so far"),
    ("/battles?player=bot", "a sample"),
    ("/battles?player=bot&build=v2&before=900000", "Older"),
    ("/battles?player=bot&build=v2&before=299000&status=void", "No older"),
    ("/search?q=bot", "303"),
    ("/search?q=nobody", "Nothing found"),
    ("/battle?id=b1000500000", "Loss down"),
    ("/battle?id=real-990", "differs at"),
    ("/battle?id=honest-team-long", "Checkpoints"),
];

/// Milliseconds until the ruling, which is the whole of other pages, and until the end.
fn time(server: &Server, path: &str, words: &str) -> (f64, f64) {
    let (started, mut page) = (Instant::now(), String::new());
    let (mut reader, mut from) = (BufReader::new(request(&server.admin, path, "")), 0);
    while reader.read_line(&mut page).unwrap() > 0 && !page[from..].contains("Replaying the battle") {
        from = page.len();
    }
    let ruling = started.elapsed();
    reader.read_to_string(&mut page).unwrap();
    let whole = started.elapsed();
    assert!(page.contains(words), "{path} lacks {words:?}");
    (ruling.as_secs_f64() * 1e3, whole.as_secs_f64() * 1e3)
}

async fn time_all(server: Server, store: Store, url: &str) {
    fill(&store, url).await;
    let mut connection = AnyConnection::connect(url).await.unwrap();
    for (player, battles) in PLAYERS {
        let insert = format!(
            "INSERT INTO seats (player_id, battle_id, seat, ruling, diverged, faulted)
             SELECT '{player}', battle_id, 2, 1, 0, 0 FROM battles WHERE {battles} ORDER BY battle_id"
        );
        connection.execute(AssertSqlSafe(insert)).await.unwrap();
    }
    connection
        .execute(if url.starts_with("postgres") { "ANALYZE" } else { "PRAGMA wal_checkpoint" })
        .await
        .unwrap();
    let long =
        Plan { seconds: 3 * 3600, telemetry: false, ..Plan::new(Scenario::Honest, Mode::Team, "long") };
    let verdict = server.verify(&play(&long).unwrap().events).await.unwrap();
    println!("The long battle has {} frames.", verdict.assessment.unwrap().frames);
    for (path, words) in PAGES {
        let mut times: Vec<_> = (0..9).map(|_| time(&server, path, words)).collect();
        times.sort_by(|a, b| a.1.total_cmp(&b.1));
        let ((ruling, median), (_, worst)) = (times[4], times[8]);
        println!("{path:<58} ruling {ruling:>6.1}, whole {median:>6.1}, worst {worst:>6.1} ms");
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL, 3 GB of disk and a quiet machine"]
async fn on_postgresql() {
    let postgres = Postgres::new();
    let url = postgres.url();
    time_all(replica(&url, &[]), Store::connect(&url).await.unwrap(), &url).await;
}

#[tokio::test]
#[ignore = "needs 3 GB of disk and a quiet machine"]
async fn on_sqlite() {
    let server = Server::start(&[]);
    let data = server.data.clone();
    let url = format!("sqlite://{}/arbiter.db", text(data.path()));
    time_all(server, Store::open(data.path()).await.unwrap(), &url).await;
}
