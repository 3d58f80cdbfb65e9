//! While verdicts cannot be stored none is announced, battles are still shadowed, and all settle later.

use std::process::Command;
use std::time::Duration;

use arbiter_proto::Status;
use arbiter_sdk::Client;
use rustix::process::Signal;
use tempfile::TempDir;
use tokio::task::JoinSet;

use crate::harness::*;
use crate::postgres::{Postgres, replica};

/// There is room for five verdicts to wait.
const FLAGS: [&str; 1] = ["--max-battles=20"];
const ENDED: usize = 12;

/// Takes a server whose store has just been broken.
async fn outlives(server: &Server, mend: impl FnOnce()) {
    let (client, events) = (Client::new([&server.address]).unwrap(), honest_duel("outage"));
    let (started, mut ending) = (std::time::Instant::now(), JoinSet::new());
    for number in 0..ENDED {
        let battle = open(&client, &events, number);
        relay(&battle, &events);
        ending.spawn(battle.end(3 * PATIENCE));
    }
    server.until("arbiter_store_up", 0.0).await;
    server.until("arbiter_verdicts_waiting", 5.0).await;

    let mut live = open(&client, &events, "live");
    relay(&live, &events);
    is_decided(&mut live).await;
    ending.spawn(live.end(3 * PATIENCE));
    tokio::time::sleep(Duration::from_secs(8)).await;
    assert!(ending.try_join_next().is_none(), "a verdict was announced");
    // Those with no room to wait are sent again, but each wait is twice the last.
    let refusals = server.metric("arbiter_refusals_total{code=\"unavailable\"}");
    let most = 10.0 * (started.elapsed().as_secs_f64().log2() + 2.0);
    assert!(refusals <= most, "{refusals} refusals in {:?}", started.elapsed());

    mend();
    for verdict in ending.join_all().await.into_iter().map(Result::unwrap) {
        assert_eq!((verdict.status(), verdict.revision), (Status::Settled, 1));
    }
    assert_eq!(server.json(&["verdicts", "list"]).len(), ENDED + 1);
    server.until("arbiter_store_up", 1.0).await;
    server.until("arbiter_verdicts_waiting", 0.0).await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL"]
async fn the_database_crashes() {
    let mut postgres = Postgres::new();
    let server = replica(&postgres.url(), &FLAGS);
    postgres.crash();
    outlives(&server, || postgres.start()).await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL"]
async fn the_database_freezes() {
    let mut postgres = Postgres::new();
    let [server, mut idle] = [(); 2].map(|()| replica(&postgres.url(), &FLAGS));
    postgres.signal(Signal::STOP);
    // A replica with nothing to write notices too, and can still stop.
    idle.until("arbiter_store_up", 0.0).await;
    idle.signal(Signal::TERM);
    assert!(idle.exit().success());
    outlives(&server, || postgres.signal(Signal::CONT)).await;
}

/// A small file system of its own.
struct Disk(TempDir);

impl Disk {
    fn new() -> Self {
        let dir = TempDir::new().unwrap();
        finish(Command::new("mount").args(["-t", "tmpfs", "-o", "size=96m", "tmpfs", text(dir.path())])).ok();
        Self(dir)
    }

    /// Takes all the space, until the file is dropped.
    fn fill(&self) -> std::fs::File {
        let mut ballast = tempfile::tempfile_in(&self.0).unwrap();
        let full = std::io::copy(&mut std::io::repeat(1), &mut ballast).unwrap_err();
        assert_eq!(full.kind(), std::io::ErrorKind::StorageFull);
        ballast
    }
}

impl Drop for Disk {
    fn drop(&mut self) {
        finish(Command::new("umount").args(["--lazy", text(self.0.path())]));
    }
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL, and the right to mount"]
async fn the_disk_fills_under_postgresql() {
    let disk = Disk::new();
    let postgres = Postgres::inside(disk.0.path());
    let (server, ballast) = (replica(&postgres.url(), &FLAGS), disk.fill());
    outlives(&server, || drop(ballast)).await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs the right to mount"]
async fn the_disk_fills_under_sqlite() {
    let disk = Disk::new();
    let data = TempDir::new_in(&disk.0).unwrap();
    let server =
        Server::spawn(serve().args(FLAGS).args(["--log=off", "--data", text(data.path())]), data.into());
    let ballast = disk.fill();
    outlives(&server, || drop(ballast)).await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL"]
async fn memory_does_not_grow_with_the_battles_that_end_in_an_outage() {
    let mut postgres = Postgres::new();
    let server = replica(&postgres.url(), &["--max-battles=200"]);
    postgres.crash();
    let (client, events) = (Client::new([&server.address]).unwrap(), honest_duel("pile"));
    let (each, mut ending) = (crate::setting("ARBITER_TEST_BATTLES").unwrap_or(900) / 3, JoinSet::new());
    let mut megabytes = Vec::new();
    for round in 0..3 {
        for number in round * each..(round + 1) * each {
            let battle = open(&client, &events, number);
            relay(&battle, &events);
            ending.spawn(battle.end(3 * PATIENCE));
        }
        server.until("arbiter_verdicts_waiting", 50.0).await;
        tokio::time::sleep(Duration::from_secs(4)).await;
        megabytes.push(server.metric("arbiter_memory_bytes") / 1e6);
    }
    println!("after each {each} battles: {megabytes:.1?} MB");
    assert!(megabytes[2] < 1.25 * megabytes[0], "{megabytes:?}");
    postgres.start();
    assert!(ending.join_all().await.into_iter().all(|verdict| verdict.unwrap().status() == Status::Settled));
}
