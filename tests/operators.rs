//! The cohort guard, held battles and retention, through the commands that an operator uses.

use arbiter::bots::{Plan, Scenario, play};
use arbiter_proto::{Event, Reason, Ruling, Status};
use arena::Mode;
use serde_json::{Value, json};

use crate::harness::*;

const PLATFORMS_TRIPPED: &str = "arbiter_cohorts_tripped{kind=\"platform\"}";

fn bots(server: &Server, scenario: &str, battles: usize, seed: usize) -> Vec<Value> {
    let (battles, seed) = (battles.to_string(), seed.to_string());
    let lines = server.json(&[
        "bots",
        "--scenario",
        scenario,
        "--mode",
        "team",
        "--seconds",
        "10",
        "--battles",
        &battles,
        "--seed",
        &seed,
    ]);
    lines.into_iter().map(|line| line["verdict"].clone()).collect()
}

fn count(verdicts: &[Value], ruling: &str) -> usize {
    verdicts
        .iter()
        .flat_map(|verdict| verdict["seats"].as_array().unwrap())
        .filter(|seat| seat["ruling"] == ruling)
        .count()
}

fn id(verdict: &Value) -> &str {
    verdict["battle_id"].as_str().unwrap()
}

/// A copy of the battle, played by other people on this platform.
fn recast(events: &[Event], number: usize, platform: &'static str) -> Vec<Event> {
    with_setup(events, |setup| {
        setup.battle_id += &format!("-{number}");
        for seat in &mut setup.seats {
            (seat.player_id, seat.platform) = (format!("{}-{number}", seat.player_id), platform.into());
        }
    })
}

#[tokio::test]
async fn a_platform_bug_looks_like_an_edit_until_the_guard_trips_and_it_clears_by_itself() {
    let server = Server::start(&[]);
    let replica = Server::on(server.data.clone(), "127.0.0.1:0", &[]);
    assert_eq!(count(&bots(&server, "platform-bug", 9, 1), "suspect"), 9);
    bots(&server, "platform-bug", 1, 2);
    eventually(|| {
        [&server, &replica].iter().all(|server| server.metric(PLATFORMS_TRIPPED) == 1.0).then_some(())
    });

    let later = bots(&replica, "platform-bug", 3, 3);
    assert_eq!((count(&later, "suspect"), count(&later, "desynced")), (0, 3));
    assert!(
        later[0]["cohorts"].to_string().contains("handheld")
            && later[0]["assessment"].to_string().contains("suspect")
    );
    assert_eq!(count(&bots(&server, "god-mode", 2, 1), "suspect"), 2, "other platforms are not excused");
    assert_eq!(count(&server.json(&["rerule", "--build", "1.0"]), "suspect"), 2);

    // 13 of 333 is under the rate that trips the guard, and over the one that clears it.
    let honest = battle(Scenario::Quitter, Mode::Team, "fixed").events;
    let clean = rulings(&assess(&honest).seats).iter().filter(|&&ruling| ruling == Ruling::Clean).count();
    for number in 0..320 / clean {
        server.verify(&recast(&honest, number, "handheld")).await.unwrap();
    }
    let server = server.crash_and_restart(&[]);
    assert_eq!(server.metric(PLATFORMS_TRIPPED), 1.0);
    for number in 1000..1000 + 240 / clean {
        server.verify(&recast(&honest, number, "handheld")).await.unwrap();
    }
    eventually(|| (server.metric(PLATFORMS_TRIPPED) == 0.0).then_some(()));
    assert_eq!(
        count(&server.json(&["rerule", id(&later[0])]), "suspect"),
        0,
        "an excused seat stays excused"
    );
}

#[test]
fn a_few_accounts_cannot_trip_the_guard() {
    let server = Server::start(&[]);
    bots(&server, "god-mode", 40, 1);
    let server = server.crash_and_restart(&[]);
    assert_eq!(count(&bots(&server, "god-mode", 3, 2), "suspect"), 3);

    let player = &server.json(&["players", "show", "cheater-0"])[0];
    assert!(player["battles"].as_u64() > Some(3) && player["rulings"]["suspect"] == player["battles"]);
    assert!(
        player["cohorts"]
            .as_array()
            .unwrap()
            .iter()
            .all(|c| c["tripped"] == false && c["players"].as_u64() > c["diverged"].as_u64())
    );
    assert_says(&server.run(&["players", "show", "cheater-0"]).ok(), &["suspect", "platform", "Diverged"]);
    server.run(&["players", "show", "nobody"]).fails_with(&["nobody"]);
}

#[tokio::test]
async fn when_most_players_disagree_with_the_shadow_solo_battles_are_held() {
    let server = Server::start(&[]);
    let solo = |build: &'static str| {
        let plan = Plan { seats: Some(1), seconds: 10, ..Plan::new(Scenario::Honest, Mode::Dungeon, build) };
        with_setup(&play(&plan).unwrap().events, |setup| setup.build = build.into())
    };
    let wrong = solo("1.1");
    for number in 0..10 {
        assert_ne!(server.verify(&recast(&wrong, number, "ios")).await.unwrap().status(), Status::Held);
    }
    eventually(|| (server.metric("arbiter_cohorts_tripped{kind=\"mode\"}") == 1.0).then_some(()));
    let held = server.verify(&wrong).await.unwrap();
    assert_eq!((held.status(), held.reason()), (Status::Held, Reason::ShadowDisputed));
    assert_eq!(server.verify(&solo("1.0")).await.unwrap().status(), Status::Settled);
    assert_eq!(server.json(&["rerule", &held.battle_id, "--with-build", "1.0"])[0]["status"], "settled");
}

#[test]
fn a_wrong_shadow_is_ruled_again_with_a_corrected_build() {
    let server = Server::start(&[]);
    let played = server.json(&[
        "bots",
        "--scenario",
        "wrong-shadow",
        "--mode",
        "dungeon",
        "--seconds",
        "10",
        "--battles",
        "3",
    ]);
    let rerule = ["rerule", "--status", "held", "--with-build", "1.1"];
    assert_says(&server.run(&[&rerule[..], &["--dry-run"]].concat()).ok(), &["3 of 3 verdicts would change"]);
    assert_eq!(server.json(&["verdicts", "list", "--status", "held"]).len(), 3);
    server.run(&["rerule", id(&played[0]["verdict"]), "--with-build", "7"]).fails_with(&["no build \"7\""]);

    let settled = server.json(&rerule);
    for line in &played {
        let verdict = settled.iter().find(|verdict| id(verdict) == id(&line["verdict"])).unwrap();
        assert_eq!(
            [&verdict["status"], &verdict["revision"], &verdict["made_final"]],
            [&json!("settled"), &json!(2), &json!(true)]
        );
        assert_eq!(verdict["outcome"], line["truth"]["outcome"]);
        assert_eq!(count(std::slice::from_ref(verdict), "clean"), verdict["seats"].as_array().unwrap().len());
    }
    assert_says(&server.run(&["rerule", "--status", "settled"]).ok(), &["0 of 3"]);
    let again = &server.json(&["rerule", id(&settled[0]), "--with-build", "1.0"])[0];
    assert_eq!(
        [&again["status"], &again["outcome"], &again["made_final"]],
        [&json!("settled"), &settled[0]["outcome"], &json!(false)]
    );
    assert_eq!(server.json(&["verdicts", "show", id(again), "--revision", "1"])[0]["status"], "held");
}

#[test]
fn an_operator_settles_or_voids_held_battles_once() {
    let server = Server::start(&[]);
    let held = bots(&server, "wrong-shadow", 2, 1);
    let resolve = |verdict: &Value, how: &[&str]| {
        server.run(&[&["resolve", id(verdict), "--reason", "ticket 12", "--json"], how].concat())
    };
    resolve(&held[0], &["--settle", "--outcome", "win,loss"]).fails_with(&["each of its 4 seats"]);
    let named = &resolve(&held[0], &["--settle", "--outcome", "Draw, draw,draw,draw"]).json()[0];
    assert_eq!(
        [&named["status"], &named["outcome"]["seats"][3]["result"], &named["resolution"]],
        ["settled", "draw", "ticket 12"]
    );
    resolve(&held[0], &["--void"]).fails_with(&["already settled"]);
    let void = &resolve(&held[1], &["--void"]).json()[0];
    assert_eq!(
        [&void["status"], &void["outcome"], &void["made_final"]],
        [&json!("void"), &Value::Null, &json!(true)]
    );

    assert_eq!(bots(&server, "wrong-shadow", 2, 1), [named.clone(), void.clone()], "sent again, they stand");
    assert_eq!(server.json(&["rerule", id(void), "--with-build", "1.1"])[0]["status"], "void");

    let own = bots(&server, "wrong-shadow", 8, 2)
        .into_iter()
        .find(|verdict| !verdict["outcome"].is_null())
        .unwrap();
    assert_eq!(resolve(&own, &["--settle"]).json()[0]["outcome"], own["outcome"]);

    let mut watcher = command(&["verdicts", "watch", "--json", "--server", &server.address])
        .stdout(std::process::Stdio::piped())
        .spawn()
        .unwrap();
    let feed = serde_json::Deserializer::from_reader(watcher.stdout.take().unwrap()).into_iter::<Value>();
    assert_eq!(feed.skip(2).take(2).map(Result::unwrap).collect::<Vec<_>>(), [named.clone(), void.clone()]);
    _ = watcher.kill();
    watcher.wait().unwrap();
}

#[test]
fn only_the_records_of_clean_settled_battles_expire() {
    let (server, dir) = (Server::start(&["--record-ttl", "1s"]), tempfile::tempdir().unwrap());
    let [.., clean] =
        ["god-mode", "wrong-shadow", "honest"].map(|scenario| bots(&server, scenario, 1, 1).remove(0));
    eventually(|| (server.json(&["record", "list"]).len() == 2).then_some(()));
    server.run(&["record", "get", id(&clean), "--out", text(dir.path())]).fails_with(&["expired"]);
    assert_eq!(bots(&server, "honest", 1, 1), [clean]);

    assert_eq!(server.json(&["record", "list", "--build", "1.1"]).len(), 0);
    assert_eq!(server.json(&["record", "get", "--build", "1.0", "--out", text(dir.path())]).len(), 2);
    assert_eq!(run(&["verify", text(dir.path()), "--json"]).json().len(), 2);
}
