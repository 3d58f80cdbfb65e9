//! Three replicas and their database, through a seeded run of faults. The seed fixes the battles
//! and the faults; how they interleave is up to the operating system.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use arbiter_proto::{Event, Verdict};
use arbiter_sdk::Client;
use rustix::process::Signal;
use sim_core::CosmeticRng;
use tokio::task::JoinSet;

use crate::checks;
use crate::harness::*;
use crate::load::{Playing, TICK, corpus};
use crate::postgres::{Postgres, replica, url_at};
use crate::proxy::Proxy;

/// Graces so short that a battle's stale copy is ruled on while another replica has the rest.
const FLAGS: [&str; 2] = ["--reconnect-grace=1s", "--end-grace=2s"];
/// Every kind of fault happens once for this many battles.
const BATTLES_PER_ROUND: u64 = 3500;
/// One battle in this many is sent by a second battle server as well.
const DOUBLED: u64 = 10;

#[derive(Clone, Copy, Debug)]
enum Fault {
    Kill,
    Freeze,
    CutStreams,
    CutDatabase,
    CrashDatabase,
    FreezeDatabase,
    RollingRestart,
}

struct Fleet {
    replicas: Vec<Server>,
    fronts: Vec<Proxy>,
    database: Proxy,
    postgres: Postgres,
}

impl Fleet {
    async fn start() -> Self {
        let postgres = Postgres::new();
        let database = Proxy::to(&format!("127.0.0.1:{}", postgres.port)).await;
        let mut fleet = Self { replicas: Vec::new(), fronts: Vec::new(), database, postgres };
        for _ in 0..3 {
            let replica = fleet.fresh_replica();
            fleet.fronts.push(Proxy::to(&replica.address).await);
            fleet.replicas.push(replica);
        }
        fleet
    }

    fn fresh_replica(&self) -> Server {
        replica(&url_at(self.database.address.port()), &FLAGS)
    }

    /// Signals a replica, waits for it to exit, and starts another in its place.
    fn replace(&mut self, which: usize, signal: Signal) {
        let old = &mut self.replicas[which];
        old.signal(signal);
        let exit = old.exit();
        assert_eq!(exit.success(), signal == Signal::TERM, "{exit}");
        // Its port is free now, and may become another test's.
        self.fronts[which].point_at("");
        self.replicas[which] = self.fresh_replica();
        self.fronts[which].point_at(&self.replicas[which].address);
    }

    fn suffer(&mut self, fault: Fault, dice: &mut CosmeticRng) {
        let (which, pause) = (dice.range(0, 2) as usize, Duration::from_millis(dice.range(500, 9000) as u64));
        println!("{fault:?} (replica {which}, {pause:?})");
        match fault {
            Fault::Kill => self.replace(which, Signal::KILL),
            Fault::Freeze => {
                self.replicas[which].signal(Signal::STOP);
                std::thread::sleep(pause);
                self.replicas[which].signal(Signal::CONT);
            }
            Fault::CutStreams => self.fronts[which..].iter().for_each(Proxy::cut),
            Fault::CutDatabase => self.database.cut(),
            Fault::CrashDatabase => {
                self.postgres.crash();
                std::thread::sleep(pause / 4);
                self.postgres.start();
            }
            Fault::FreezeDatabase => {
                self.postgres.signal(Signal::STOP);
                std::thread::sleep(pause / 2);
                self.postgres.signal(Signal::CONT);
            }
            Fault::RollingRestart => (0..3).for_each(|which| self.replace(which, Signal::TERM)),
        }
    }

    /// Lets a share of the battles begin just before each fault, so that every fault meets some.
    fn torment(&mut self, seed: u64, battles: u64, allowed: &AtomicU64) {
        use Fault::*;
        let (mut dice, mut faults) = (CosmeticRng::new(seed), Vec::new());
        for _ in 0..battles.div_ceil(BATTLES_PER_ROUND) {
            let mut round = vec![
                Kill,
                Kill,
                Freeze,
                CutStreams,
                CutDatabase,
                CrashDatabase,
                FreezeDatabase,
                RollingRestart,
            ];
            while !round.is_empty() {
                faults.push(round.swap_remove(dice.range(0, round.len() as i32 - 1) as usize));
            }
        }
        for (number, &fault) in (1..).zip(&faults) {
            allowed.store(battles * number / faults.len() as u64, Ordering::Relaxed);
            std::thread::sleep(Duration::from_millis(dice.range(700, 1800) as u64));
            self.suffer(fault, &mut dice);
        }
    }
}

/// Plays battles as they are allowed, each at its own pace, and returns the verdicts announced.
async fn play(
    clients: [Client; 2],
    corpus: Vec<Vec<Event>>,
    battles: u64,
    allowed: Arc<AtomicU64>,
) -> Vec<Verdict> {
    let (mut playing, mut ending, mut opened) = (Vec::new(), JoinSet::new(), 0);
    while opened < battles || !playing.is_empty() {
        tokio::time::sleep(TICK).await;
        let allowed = allowed.load(Ordering::Relaxed);
        for _ in 0..(allowed - opened).div_ceil(8) {
            opened += 1;
            let senders = &clients[..if opened % DOUBLED == 0 { 2 } else { 1 }];
            let events = &corpus[opened as usize % corpus.len()];
            playing.extend(senders.iter().map(|client| Playing::open(client, opened, events)));
        }
        for over in playing.extract_if(.., |battle| battle.advance(2 + battle.number as usize % 29)) {
            ending.spawn(over.battle.end(3 * PATIENCE));
        }
    }
    ending.join_all().await.into_iter().map(Result::unwrap).collect()
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL"]
async fn every_battle_settles_once_whatever_fails() {
    let seed = crate::setting("ARBITER_TEST_SEED").unwrap_or(arbiter::store::now_ms() as u64);
    let (battles, started) = (crate::setting("ARBITER_TEST_BATTLES").unwrap_or(400), Instant::now());
    println!("ARBITER_TEST_SEED={seed} ARBITER_TEST_BATTLES={battles}");
    let (mut fleet, allowed) = (Fleet::start().await, Arc::new(AtomicU64::new(0)));
    let addresses: Vec<String> = fleet.fronts.iter().map(|front| front.address.to_string()).collect();
    let watcher = checks::watcher(addresses.iter().map(|address| address.parse().unwrap()).collect());
    let clients = [(); 2].map(|()| Client::new(&addresses).unwrap());
    let playing = tokio::spawn(play(clients, corpus(seed, 5), battles, allowed.clone()));
    // This blocks only the test's own thread: the tasks above run on the runtime's.
    fleet.torment(seed, battles, &allowed);
    let announced = playing.await.unwrap();
    for replica in &fleet.replicas {
        replica.until("arbiter_live_battles", 0.0).await;
    }

    let stored = checks::table(&fleet.postgres.url()).await;
    checks::each_became_final_once(&stored, battles as usize);
    checks::none_announced_is_lost(&stored, &announced);
    checks::the_watcher_saw_all(&stored, watcher).await;
    checks::assessments_are_reproduced(&stored, &fleet.replicas[0]).await;
    let (revisions, announced, took) = (stored.len(), announced.len(), started.elapsed());
    println!("{battles} battles, {revisions} revisions, {announced} announcements, {took:.0?}");
}
