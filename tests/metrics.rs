//! What the metrics page and the log say of battles.

use arbiter::bots::Scenario;
use arbiter_proto::{Summary, Telemetry};
use arena::Mode;
use serde_json::Value;
use tempfile::TempDir;

use crate::harness::*;

#[tokio::test]
async fn a_battle_counts_once_however_many_revisions_it_has() {
    let server = Server::start(&[]);
    assert_eq!(server.metric(r#"arbiter_battles_total{game="arena",build="1.1",sync="desynced"}"#), 0.0);
    let events = battle(Scenario::WrongShadow, Mode::Duel, "counted").events;
    let id = server.verify(&events).await.unwrap().battle_id;
    server.until("arbiter_held_battles", 1.0).await;
    server.verify(&events).await.unwrap();
    server.run(&["rerule", &id, "--with-build", "1.1"]).ok();
    server.until("arbiter_held_battles", 0.0).await;
    for (series, value) in [
        ("arbiter_verdicts_total", 2),
        ("arbiter_battles_total", 1),
        (r#"arbiter_battles_total{build="1.0",mode="duel",sync="desynced"}"#, 1),
        (r#"arbiter_holds_total{build="1.0",reason="shadow_disputed"}"#, 1),
        ("arbiter_seats_total", 2),
        ("arbiter_rulings_total", 2),
        ("arbiter_player_ping_seconds_count", 2),
    ] {
        assert_eq!(server.metric(series), f64::from(value), "{series}");
    }
}

#[tokio::test]
async fn a_live_battle_has_its_series_before_its_verdict_and_its_finding_is_timed() {
    let (server, events) = (Server::start(&[]), battle(Scenario::ExtraRandom, Mode::Duel, "timed").events);
    let (mut stream, series) =
        (server.stream().await, r#"arbiter_battles_total{mode="duel",sync="desynced"}"#);
    stream.send(&events, 0..events.len() - 1);
    stream.alert().await;
    assert_eq!(server.metric(series), 0.0);
    stream.send(&events, events.len() - 1..events.len());
    stream.verdict().await;
    assert_eq!(server.metric(series), 1.0);
    assert_eq!(server.metric("arbiter_check_seconds_count"), server.metric("arbiter_alerts_total"));
    for spent in ["check_seconds_sum", "worker_busy_seconds_total", "store_commit_seconds_sum"] {
        assert!(server.metric(&format!("arbiter_{spent}")) > 0.0, "{spent}");
    }
}

#[tokio::test]
async fn a_liar_is_clamped_and_its_names_stay_text() {
    let (server, most) = (Server::start(&[]), u32::MAX);
    let ping = Summary { count: 1, min: most, max: most, capped_sum: 400_000, ..Summary::default() };
    let lie = Telemetry {
        counts: ["lag_complaints", "up_resent", "stalls"].map(|name| (name.into(), most)).into(),
        series: [("ping_us".into(), ping)].into(),
        labels: [("device".into(), "invented".into())].into(),
        ..Telemetry::default()
    };
    let sent = Telemetry { counts: [("up_sent".into(), 1)].into(), ..Telemetry::default() };
    let quiet = edit(&honest_duel("liar"), |kind| !matches!(kind, arbiter_proto::event::Kind::Telemetry(_)));
    let events = with_setup(&adding(&quiet, [lie.clone(), lie, sent]), |setup| {
        setup.seats[0].platform = r#"手机\"} 9"#.into();
    });
    server.verify(&events).await.unwrap();
    let unknown =
        with_setup(&quiet, |setup| (setup.battle_id, setup.build) = ("2".into(), "invented".into()));
    server.verify(&unknown).await.unwrap();

    let page = server.get("/metrics");
    assert!(!page.contains("invented") && page.contains(r#"platform="手机\\\"} 9""#), "{page}");
    assert_eq!(server.metric(r#"arbiter_holds_total{build="other",reason="unknown_build"}"#), 1.0);
    for (series, value) in [
        ("seats_total", 1.0),
        ("lag_complaints_total", 1.0),
        ("ping_seconds_sum", 0.4),
        ("resend_ratio_sum", 1.0),
        ("stall_ratio_sum", 1.0),
    ] {
        assert_eq!(server.metric(&format!("arbiter_player_{series}")), value, "{series}");
    }
}

#[tokio::test]
async fn the_json_log_names_each_battle_that_matters_and_no_other() {
    let data = TempDir::new().unwrap();
    let (log, config) = (data.path().join("log"), data.path().join("arbiter.toml"));
    std::fs::write(&config, "log_format = 'json'").unwrap();
    let mut serve = serve();
    serve.args(["--data", text(data.path()), "--config", text(&config)]);
    let server = Server::spawn(serve.stderr(std::fs::File::create(&log).unwrap()), data.into());
    use Scenario::*;
    for scenario in [Honest, ExtraRandom, ForgedResult, GodMode, WrongShadow] {
        server.verify(&battle(scenario, Mode::Duel, "log").events).await.unwrap();
    }
    server.run(&["resolve", "wrong-shadow-duel-log", "--void", "--reason", "withdrawn"]).ok();
    server.verify(&with_setup(&honest_duel("log"), |setup| setup.seed += 1)).await.unwrap_err();

    let brief = |line: &str| {
        let line: Value = serde_json::from_str(line).unwrap();
        let fields =
            ["level", "battle", "ruling", "reason", "status", "code"].map(|name| line[name].as_str());
        fields.into_iter().flatten().collect::<Vec<_>>().join(" ")
    };
    let expected = [
        "INFO forged-result-duel-log cheated",
        "INFO god-mode-duel-log suspect",
        "WARN wrong-shadow-duel-log shadow_disputed",
        "INFO wrong-shadow-duel-log void",
        "WARN honest-duel-log conflict",
    ];
    assert_eq!(std::fs::read_to_string(log).unwrap().lines().map(brief).collect::<Vec<_>>(), expected);
}
