//! `arbiter stats`. The Python examples' tests read its CSV with pandas.

use arbiter::store::Store;
use arbiter_proto::*;
use futures::future::join_all;
use serde_json::{Value, json};
use sim_core::telemetry::{Count, Label, Series, Statistics, Summary};
use tonic::Code;

use crate::harness::*;
use crate::hours::{made_up, put, seat};

/// A seat with so many pings, all alike, that lost `lost` of its 100 packets.
fn measured(device: &str, ping_ms: u64, pings: u64, lost: u64) -> Statistics {
    let mut statistics = Statistics { labels: [(Label::Device, device.into())].into(), ..Default::default() };
    statistics.counts.extend([(Count::DownLost, lost), (Count::DownReceived, 100 - lost), (Count::Drops, 0)]);
    statistics.observe(Series::Ping, ping_ms * 1000);
    let one = statistics.series.get_mut(&Series::Ping).unwrap();
    let reached = one.reached.map(|reached| reached * pings);
    *one = Summary { count: pings, capped_sum: one.capped_sum * pings, reached, ..*one };
    statistics
}

/// Three duels. The last has no telemetry, and one seat of it is unverified.
async fn three_battles() -> (Server, Store) {
    let server = Server::start(&[]);
    let store = store_in(server.data.path()).await;
    let mut dropped = measured("华为", 300, 10, 20);
    dropped.counts.extend([(Count::Drops, 2), (Count::LagComplaints, 1)]);
    for (id, build, ruling, statistics) in [
        ("a", "1.0", Ruling::Desynced, Some(vec![measured("pixel", 10, 10, 0), dropped])),
        ("b", "1.0", Ruling::Cheated, Some(vec![measured("pixel", 30, 90, 2), measured("pixel", 20, 5, 1)])),
        ("c", "1.1", Ruling::Unverified, None),
    ] {
        let seats = vec![seat(0, "pc", Ruling::Clean), seat(1, "phone", ruling)];
        put(&store, made_up(id, build, seats), statistics).await.unwrap();
        tokio::time::sleep(std::time::Duration::from_millis(2)).await;
    }
    (server, store)
}

fn stats(server: &Server, flags: &str) -> Vec<Value> {
    server.json(&Vec::from_iter(["stats"].into_iter().chain(flags.split_whitespace())))
}

#[tokio::test]
async fn groups_have_the_right_figures() {
    let (server, _store) = three_battles().await;
    let [all] = &stats(&server, "")[..] else { panic!() };
    assert_eq!(all["battles"], json!({"total": 3, "checked": 3, "desynced": 1, "rate": 1.0 / 3.0}));
    assert_eq!(all["seats"], json!({"total": 6, "checked": 5, "desynced": 1, "rate": 0.2}));
    let grades = json!({"mean": "normal", "seats": {"excellent": 2, "good": 1, "very_poor": 1}});
    let ping = json!({"seats": 4, "mean": 90_000.0, "min": 10_000, "max": 300_000, "threshold": 400_000,
        "reached_50": 0.25, "reached_70": 0.25, "reached_100": 0.0, "grades": grades});
    assert_eq!(all["series"], json!({"ping_us": ping}));
    let loss =
        json!({"seats": 4, "mean": 0.0575, "grades": {"mean": "fair", "seats": {"good": 3, "poor": 1}}});
    assert_eq!(all["shares"]["down_loss"], loss);
    assert_eq!([&all["shares"]["dropped"]["mean"], &all["shares"]["lag_complained"]["mean"]], [0.25, 0.25]);
    assert!(all["shares"]["up_loss"].is_null());

    let groups = stats(&server, "--by build,Device");
    let brief = |group: &Value| json!([group["key"], group["battles"]["total"], group["seats"]["total"]]);
    let expected = json!([
        [{"build": "1.0", "device": "pixel"}, 2, 3],
        [{"build": "1.0", "device": "华为"}, 1, 1],
        [{"build": "1.1", "device": ""}, 1, 2],
    ]);
    assert_eq!(Value::from_iter(groups.iter().map(brief)), expected);
    assert_eq!(stats(&server, "--by build,device --limit 2"), [groups[0].clone(), groups[2].clone()]);

    let table = server.run(&["stats", "--by", "device"]).ok();
    assert_says(&table, &["Seats", "20.0 ms excellent", "华为", "20.00% poor", "(all)", "1 (20.000%)"]);
    assert_says(&server.run(&["stats"]).ok(), &["Battles", "1 (33.333%)", "90.0 ms normal"]);
    let full = server.run(&["stats", "--full", "--by", "build"]).ok();
    assert_says(&full, &["build 1.1", "Seats: 6; checked: 5", "400.0 ms", "1 very poor", "lag complained"]);
}

#[tokio::test]
async fn filters_and_times_choose_the_same_seats_for_groups_and_for_csv() {
    let (server, store) = three_battles().await;
    let time = jiff::Timestamp::from_millisecond(store.verdict("b", 0).await.unwrap().unwrap().ruled_at_ms);
    let time = time.unwrap();
    let in_china = time.display_with_offset(jiff::tz::offset(8));
    let hour = stats(&server, &format!("--by hour --since {time}"))[0]["key"]["hour"].clone();
    assert_eq!(hour, format!("{}:00Z", &time.to_string()[..13]));
    for (flags, expected) in [
        ("--since 10000y".into(), "a0 a1 b0 b1 c0 c1"),
        (format!("--since {time}"), "b0 b1 c0 c1"),
        (format!("--until {in_china}"), "a0 a1"),
        ("--since 2001-01-01 --until 2001-01-02T10:00".into(), ""),
        ("--until 1h".into(), ""),
        ("--game g --build 1.0 --without-dropped".into(), "a0 b0 b1"),
        ("--platform phone --where device=pixel".into(), "b1"),
        ("--where device=".into(), "c0 c1"),
        ("--mode duel".into(), ""),
    ] {
        let csv = server.run(&Vec::from_iter(["stats", "--csv"].into_iter().chain(flags.split(' ')))).ok();
        let rows: Vec<_> = csv::Reader::from_reader(csv.as_bytes()).records().map(Result::unwrap).collect();
        let seats: Vec<_> = rows.iter().map(|row| format!("{}{}", &row[0], &row[1])).collect();
        assert_eq!(seats.join(" "), expected, "{flags}");
        assert_eq!(stats(&server, &flags)[0]["seats"]["total"], seats.len(), "{flags}");
    }
    assert_says(&server.run(&["stats", "--game", "G"]).ok(), &["No battle matches"]);
}

#[tokio::test]
async fn a_liar_weighs_as_much_as_any_other_seat() {
    let server = Server::start(&[]);
    let mut seats = vec![measured("pixel", 20, 100, 0); 99];
    seats.push(measured("pixel", 4_000_000, 4_000_000_000, 100));
    let verdict = made_up("a", "1", (0..100).map(|number| seat(number, "pc", Ruling::Clean)).collect());
    put(&store_in(server.data.path()).await, verdict, Some(seats)).await.unwrap();
    let all = &stats(&server, "")[0];
    let (ping, loss) = (&all["series"]["ping_us"], &all["shares"]["down_loss"]);
    assert_eq!([&ping["mean"], &ping["reached_100"], &loss["mean"]], [23_800.0, 0.01, 0.01]);
}

#[tokio::test]
async fn junk_names_cannot_crowd_out_a_real_group_or_skew_its_count() {
    let server = Server::start(&[]);
    let store = store_in(server.data.path()).await;
    // One `early` seat is shed with the junk before the rest come; `late` begins once the table is full.
    let device = |battle, number| match (battle, number) {
        (0, 0) | (50.., 0) => "early".into(),
        (50.., 1) => "late".into(),
        _ => format!("junk {battle} {number}"),
    };
    let writes = (0..90).map(|battle| {
        let seats = (0..250).map(|number| seat(number, "pc", Ruling::Clean)).collect();
        let statistics = (0..250).map(|number| measured(&device(battle, number), 20, 1, 0)).collect();
        put(&store, made_up(format!("{battle:02}"), "1", seats), Some(statistics))
    });
    join_all(writes).await;
    let groups = stats(&server, "--by device");
    let seats = |group: &Value| group["seats"]["total"].as_i64().unwrap();
    assert_eq!((groups.len(), groups.iter().map(seats).sum()), (10_001, 22_500));
    assert_eq!(groups[10_000]["others"], true);
    let named = |name: &str| groups.iter().find(|group| group["key"]["device"] == name).map(seats);
    assert_eq!([named("early"), named("late")], [Some(41), Some(40)]);
    let table = server.run(&["stats", "--by", "device"]);
    assert_says(&table.err, &["largest 50 of 10001"]);
    assert_says(&table.ok(), &["early", "late", "(others)"]);
    assert_eq!(server.run(&["stats", "--csv"]).ok().lines().count(), 22_501);
}

#[tokio::test]
async fn stalled_readers_are_few_and_hold_up_no_verdict() {
    let server = Server::start(&[]);
    let store = store_in(server.data.path()).await;
    let name = "x".repeat(200);
    for id in 0..40 {
        let seats = (0..250).map(|number| seat(number, &name, Ruling::Clean)).collect();
        put(&store, made_up(id, &name, seats), None).await.unwrap();
    }
    let endpoint = tonic::transport::Endpoint::try_from(format!("http://{}", server.address)).unwrap();
    let (endpoint, mut stalled) = (endpoint.initial_stream_window_size(1 << 16), Vec::new());
    for _ in 0..8 {
        let mut calls = arbiter_service_client::ArbiterServiceClient::new(endpoint.connect().await.unwrap());
        stalled.push(calls.export_seats(ExportSeatsRequest::default()).await.unwrap().into_inner());
    }
    server.run(&["stats"]).fails_with(&["8 requests"]);
    assert!(server.verify(&honest_duel("meanwhile")).await.unwrap().made_final);
    let (mut resumed, mut lines) = (stalled.pop().unwrap(), 0);
    while let Some(part) = resumed.message().await.unwrap() {
        lines += part.data.iter().filter(|&&byte| byte == b'\n').count();
    }
    assert_eq!(lines, 10_001);
    assert_eq!(stats(&server, "")[0]["battles"]["total"], 41);
}

#[tokio::test]
async fn a_bad_request_says_what_is_wrong() {
    let server = Server::start(&[]);
    for (flags, hint) in [
        ("--by colour", "carrier"),
        ("--by os,os", "os is named twice"),
        ("--since yesterday", "2026-03-01"),
        ("--since 2026-02-30", "2026-03-01"),
        ("--since 1h --until 2h", "no time"),
        ("--since 9999-01-01", "no time"),
        ("--where device", "NAME=VALUE"),
        ("--game a --where game=b", "game is named twice"),
        ("--csv --by os", "--by"),
    ] {
        server.run(&Vec::from_iter(["stats"].into_iter().chain(flags.split(' ')))).fails_with(&[hint]);
    }
    let backward = Selection { since_ms: i64::MAX, until_ms: Some(i64::MIN), ..Selection::default() };
    for (selection, by) in [(None, vec![99]), (None, vec![0]), (Some(backward), vec![])] {
        let refusal = server.calls().await.get_stats(GetStatsRequest { selection, by }).await.unwrap_err();
        assert_eq!(refusal.code(), Code::InvalidArgument);
    }
}
