//! Battles come and go for a long time, and the server's memory stays flat.

use std::time::{Duration, Instant};

use arbiter_proto::Status;
use arbiter_sdk::Client;
use tokio::task::JoinSet;

use crate::harness::*;
use crate::load::{Playing, TICK, corpus};
use crate::postgres::{Postgres, replica};

const LIVE: usize = 150;
/// About the pace of real play.
const EVENTS_PER_TICK: usize = 4;
/// The run is cut into this many spans, of which the first warms up.
const SPANS: u32 = 10;

/// A battle server that dies in mid-battle, and never comes back.
async fn vanish(server: &Server, events: &[arbiter_proto::Event], number: u64) {
    let events = named(events, format!("lost-{number}"));
    let mut stream = server.stream().await;
    stream.send(&events, 0..events.len() / 2);
    stream.resume(&events).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL, and 30 minutes"]
async fn memory_stays_flat() {
    let span = Duration::from_secs(crate::setting("ARBITER_TEST_SECONDS").unwrap_or(1800)) / SPANS;
    let postgres = Postgres::new();
    let server = replica(&postgres.url(), &["--reconnect-grace=5s", "--record-ttl=1m"]);
    let (client, corpus) = (Client::new([&server.address]).unwrap(), corpus(1, 15));
    let (mut playing, mut ending, mut opened) = (Vec::new(), JoinSet::new(), 0);
    let (mut clock, mut medians) = (tokio::time::interval(TICK), Vec::new());
    clock.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
    for number in 1..=SPANS {
        let (started, mut samples) = (Instant::now(), Vec::new());
        while started.elapsed() < span {
            for _ in 0..20 {
                clock.tick().await;
                for _ in playing.len()..LIVE.min(playing.len() + 2) {
                    opened += 1;
                    let events = &corpus[opened as usize % corpus.len()];
                    let length = if opened % 21 == 0 { events.len() / 2 } else { events.len() };
                    playing.push(Playing::open(&client, opened, &events[..length]));
                }
                for over in playing.extract_if(.., |battle| battle.advance(EVENTS_PER_TICK)) {
                    // The others are dropped, which abandons them.
                    if over.number % 21 != 0 {
                        ending.spawn(over.battle.end(PATIENCE));
                    }
                }
            }
            while let Some(verdict) = ending.try_join_next() {
                assert_eq!(verdict.unwrap().unwrap().status(), Status::Settled);
            }
            vanish(&server, &corpus[samples.len() % corpus.len()], opened).await;
            samples.push(server.metric("arbiter_memory_bytes") / 1e6);
        }
        samples.sort_by(f64::total_cmp);
        let (median, most) = (samples[samples.len() / 2], samples[samples.len() - 1]);
        println!("{:>5.0?}  {opened:>6} battles  median {median:.1} MB  most {most:.1} MB", span * number);
        medians.push(median);
    }
    drop(playing);
    server.until("arbiter_live_battles", 0.0).await;
    let (warm, last) = (medians[1], medians[medians.len() - 1]);
    assert!(last < warm * 1.1, "memory grew from {warm:.1} MB to {last:.1} MB");
}
