//! The hourly counts and each battle's stored telemetry.

use std::collections::BTreeMap;
use std::time::Duration;

use arbiter::battle::Extent;
use arbiter::bots::Scenario;
use arbiter::store::{Counts, HOUR_MS, Identity, Mode, Overview, Revision, Store, hour_of, now_ms};
use arbiter_proto::event::Kind;
use arbiter_proto::*;
use futures::future::join_all;
use sim_core::CosmeticRng;
use sim_core::telemetry::Statistics;

use crate::harness::*;
use crate::telemetry::statistics;

/// Stores a made-up verdict.
pub async fn put(store: &Store, verdict: Verdict, statistics: Option<Vec<Statistics>>) -> Option<Verdict> {
    let identity = Identity::new(&Setup::default(), Extent { frames: 1, ended: true, crc: 0 });
    let statistics = statistics.map(Into::into);
    store.write(Revision { verdict, identity, record: None, statistics }).await.unwrap()
}

pub fn seat(seat: u32, platform: impl ToString, ruling: Ruling) -> SeatVerdict {
    let divergence = Finding { first_mismatch: Some(30), ..Finding::default() };
    SeatVerdict {
        seat,
        player_id: format!("p{seat}"),
        platform: platform.to_string(),
        ruling: ruling.into(),
        findings: Vec::from_iter((ruling >= Ruling::Desynced).then_some(divergence)),
        ..SeatVerdict::default()
    }
}

pub fn made_up(id: impl ToString, build: impl ToString, seats: Vec<SeatVerdict>) -> Verdict {
    let (battle_id, game, build, status) =
        (id.to_string(), "g".into(), build.to_string(), Status::Settled.into());
    Verdict { battle_id, revision: 1, game, build, status, seats, ..Verdict::default() }
}

#[tokio::test]
async fn each_battle_counts_once_by_its_latest_revision() {
    let data = tempfile::tempdir().unwrap();
    let (store, mut random, mut latest) = (store_in(data.path()).await, CosmeticRng::new(7), BTreeMap::new());
    for _ in 0..30 {
        // Some of these race for one revision of one battle, and lose.
        let writes = [(); 10].map(|()| {
            let id = random.range(0, 39);
            let mut ruling = || Ruling::try_from(random.range(1, 5)).unwrap();
            let seats = vec![seat(0, ["pc", "", "手机"][id as usize % 3], ruling()), seat(1, "pc", ruling())];
            let revision = latest.get(&id.to_string()).map_or(1, |(_, v): &(i64, Verdict)| v.revision + 1);
            put(&store, Verdict { revision, status: random.range(1, 4), ..made_up(id, id % 4, seats) }, None)
        });
        for verdict in join_all(writes).await.into_iter().flatten() {
            let first = (hour_of(verdict.ruled_at_ms), Verdict::default());
            let entry = latest.entry(verdict.battle_id.clone()).or_insert(first);
            entry.1 = verdict;
        }
    }
    let mut expected = Overview::default();
    for (hour, verdict) in latest.into_values() {
        let counts = Counts::of(verdict.desynced(), 1);
        let Verdict { game, build, mode, seats, .. } = verdict;
        *expected.hours.entry(hour).or_default() += counts;
        *expected.modes.entry(Some(Mode { game, build, mode })).or_default() += counts;
        for seat in seats {
            *expected.platforms.entry(Some(seat.platform.clone())).or_default() +=
                Counts::of(seat.desynced(), 1);
        }
    }
    assert_eq!(store.overview(i64::MIN..i64::MAX).await.unwrap(), expected);
    for times in [0..now_ms() - 2 * HOUR_MS, now_ms() + HOUR_MS..i64::MAX] {
        assert_eq!(store.overview(times).await.unwrap(), Overview::default());
    }
}

#[tokio::test]
async fn junk_platforms_share_a_row_and_are_still_counted_once() {
    let data = tempfile::tempdir().unwrap();
    let store = store_in(data.path()).await;
    for (revision, ruling) in [(1, Ruling::Desynced), (2, Ruling::Clean)] {
        for id in 0..3 {
            let seats = (0..256).map(|number| seat(number, format!("junk {id} {number}"), ruling)).collect();
            put(&store, Verdict { revision, ..made_up(id, "1", seats) }, None).await.unwrap();
        }
        let Overview { platforms, hours, .. } = store.overview(0..i64::MAX).await.unwrap();
        assert!(platforms.len() <= 200 * hours.len() + 1 && platforms.contains_key(&None));
        let mut all = Counts::default();
        platforms.into_values().for_each(|counts| all += counts);
        assert_eq!(all, Counts::of(Some(revision == 1), 768));
    }
}

#[tokio::test]
async fn a_battle_keeps_its_fullest_telemetry_through_a_revision_and_its_records_expiry() {
    let server = Server::start(&[]);
    let store = store_in(server.data.path()).await;
    let events = battle(Scenario::Honest, arena::Mode::Duel, "kept").events;
    let (id, told) = (&setup_of(&events).battle_id, [0, 1].map(|seat| statistics(&events, seat)));
    let start = edit(&events[..index_of_frame(&events, 1)], |kind| !matches!(kind, Kind::Telemetry(_)));
    let start = abandoned(&start);
    assert_eq!(store.statistics(id).await.unwrap(), []);
    server.verify(&start).await.unwrap();
    assert_eq!(store.statistics(id).await.unwrap(), [Statistics::default(), Statistics::default()]);
    assert_eq!(server.verify(&events).await.unwrap().revision, 2);
    server.verify(&start).await.unwrap();
    tokio::time::sleep(Duration::from_millis(2)).await;
    store.expire_records(Duration::ZERO).await.unwrap();
    assert!(store.record(id).await.unwrap().is_none());
    let verdict = store.verdict(id, 0).await.unwrap().unwrap();
    put(&store, Verdict { revision: 3, ..verdict }, None).await.unwrap();
    assert_eq!(store.statistics(id).await.unwrap(), told);
    let hours = store.overview(0..i64::MAX).await.unwrap().hours;
    assert_eq!(Vec::from_iter(hours.into_values()), [Counts::of(Some(false), 1)]);
}
