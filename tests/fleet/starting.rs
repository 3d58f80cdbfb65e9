//! Replicas that share one database.

use arbiter_sdk::Client;
use futures::future::join_all;
use rustix::process::Signal;
use sqlx::{Connection, Executor};

use crate::checks;
use crate::harness::*;
use crate::postgres::{PASSWORD, Postgres, replica};

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL"]
async fn replicas_migrate_at_once_and_a_watcher_misses_none_of_their_writes() {
    let postgres = Postgres::new();
    let url = postgres.url();
    let replicas = std::thread::scope(|scope| {
        [(); 4].map(|()| scope.spawn(|| replica(&url, &[]))).map(|t| t.join().unwrap())
    });
    let watcher = checks::watcher(vec![replicas[0].address.parse().unwrap()]);
    let clients = replicas.each_ref().map(|replica| Client::new([&replica.address]).unwrap());
    let events = honest_duel("shared");
    let verdicts = (0..200).map(|number| {
        let battle = open(&clients[number % clients.len()], &events, number);
        relay(&battle, &events);
        battle.end(PATIENCE)
    });
    let announced: Vec<_> = join_all(verdicts).await.into_iter().map(Result::unwrap).collect();
    let stored = checks::table(&url).await;
    checks::each_became_final_once(&stored, 200);
    checks::none_announced_is_lost(&stored, &announced);
    checks::the_watcher_saw_all(&stored, watcher).await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL"]
async fn a_replica_that_freezes_in_mid_write_does_not_stop_the_others() {
    let postgres = Postgres::new();
    let [frozen, other] = [(); 2].map(|()| replica(&postgres.url(), &[]));
    // Holding a table that is written late stops the replica after it has taken the feed's lock.
    let mut gate = sqlx::PgConnection::connect(&postgres.url()).await.unwrap();
    gate.execute("BEGIN; LOCK TABLE seats").await.unwrap();
    let (stream, events) = (frozen.stream().await, honest_duel("stuck"));
    stream.send_all(&events);
    let blocked = "SELECT 1 FROM pg_locks WHERE relation = 'seats'::regclass AND NOT granted";
    let waiting = async {
        while gate.fetch_optional(blocked).await.unwrap().is_none() {
            tokio::time::sleep(crate::load::TICK).await;
        }
    };
    tokio::time::timeout(PATIENCE, waiting).await.unwrap();
    frozen.signal(Signal::STOP);
    gate.execute("COMMIT").await.unwrap();

    let mut stream = other.stream().await;
    stream.send_all(&events);
    assert!(stream.verdict().await.made_final);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn the_password_is_in_no_log_and_no_error() {
    let postgres = Postgres::new();
    let dir = tempfile::tempdir().unwrap();
    let serve = |url: &str| {
        let mut serve = serve();
        serve.arg("--log=trace").env("ARBITER_DATABASE", url);
        serve
    };
    let refused = finish(&mut serve(&postgres.url().replace(PASSWORD, "sesame-wrong")));
    assert!(!refused.err.contains("sesame"), "{}", refused.err);
    refused.fails_with(&["127.0.0.1", "password authentication failed"]);

    let path = dir.path().join("log");
    let server =
        Server::spawn(serve(&postgres.url()).stderr(std::fs::File::create(&path).unwrap()), dir.into());
    server.run(&["verdicts", "list"]).ok();
    let log = std::fs::read_to_string(path).unwrap();
    assert!(log.contains("sqlx") && !log.contains("sesame"), "{log}");
}
