//! Games in other languages, through the real server: one suite for every host, then builds.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use arbiter_proto::Ruling::{Cheated, Clean, Desynced, Suspect};
use arbiter_proto::*;
use arbiter_starters::Brawl;
use futures::FutureExt;
use serde_json::Value;
use sim_core::{Reporter, Simulation};
use tempfile::{TempDir, tempdir};

use crate::harness::*;

const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/..");

/// `games new`, for a game named `name`. Returns its folder.
pub fn starter(games: &Path, language: &str, name: &str) -> PathBuf {
    let path = [std::env::var("WASM_RUST_BIN"), std::env::var("PATH")]
        .into_iter()
        .flatten()
        .collect::<Vec<_>>()
        .join(":");
    let mut new = command(&["games", "new", "--lang", language, text(games), "--game", name]);
    finish(new.env("PATH", path).env_remove("CARGO_TARGET_DIR")).ok();
    games.join(name)
}

fn shell(folder: &Path, script: &str) {
    finish(Command::new("sh").args(["-ec", script]).current_dir(folder).env("ROOT", ROOT)).ok();
}

pub fn rewrite(file: &Path, from: &str, to: &str) {
    let before = fs::read_to_string(file).unwrap();
    assert!(before.contains(from), "{before}");
    fs::write(file, before.replace(from, to)).unwrap();
}

/// A brawl between native clients, of which seat 1's is handed to `tamper` before each frame.
pub fn brawl(
    game: &str,
    id: &str,
    frame: impl Fn(u32) -> Vec<u8>,
    tamper: impl Fn(u32, &mut Brawl),
) -> Vec<Event> {
    let seats = ["a", "b"].map(|id| Seat { player_id: id.into(), ..Seat::default() }).into();
    let setup = Setup {
        battle_id: id.into(),
        game: game.into(),
        build: "1".into(),
        seed: u64::MAX - 2,
        frame_us: 1,
        seats,
        ..Setup::default()
    };
    let mut clients =
        [0, 1].map(|seat| (Brawl::start(&setup.for_game(Some(seat))).unwrap(), Reporter::new(seat, 30)));
    let mut events: Vec<Event> = vec![setup.into()];
    for number in 1.. {
        events.push(Frames { first: number, frames: vec![frame(number)] }.into());
        tamper(number, &mut clients[1].0);
        for (seat, (game, reporter)) in (0..).zip(&mut clients) {
            events.extend(reporter.step(game, &frame(number)).map(|report| Report::of(seat, report).into()));
            events.extend((number == 120).then(|| Evidence::of(seat, reporter.evidence(91, 120)).into()));
        }
        if clients[0].0.outcome().is_some() {
            break;
        }
    }
    events.extend(
        (0..)
            .zip(&clients)
            .filter_map(|(seat, (game, reporter))| Some(Claim::of(seat, reporter.claim(game)?).into())),
    );
    events.push(End::default().into());
    events
}

fn strikes(_: u32) -> Vec<u8> {
    vec![1, 1]
}

fn honest(game: &str, id: &str) -> Vec<Event> {
    brawl(game, id, strikes, |_, _| ())
}

async fn live(server: &Server, events: &[Event]) -> Verdict {
    let mut stream = server.stream().await;
    stream.send_all(events);
    stream.verdict().await
}

/// The build named `game` must be brawl.
async fn rules_as_the_rust_game_does(games: &Path) {
    let server = Server::start(&["--games", text(games)]);
    let edit = |frame, game: &mut Brawl| game.fighters[1].hp += if frame == 100 { 40 } else { 0 };
    let bug = |frame, game: &mut Brawl| game.fighters[0].score += i64::from(frame == 100);
    for (events, ruling, words) in [
        (honest("game", "honest"), Clean, "matches"),
        (brawl("game", "edit", strikes, edit), Suspect, "frame 100: hp is"),
        (brawl("game", "bug", strikes, bug), Desynced, "frame 100: seat 0's score"),
        (
            brawl("game", "illegal", |frame| vec![1, if frame == 70 { 9 } else { 1 }], |_, _| ()),
            Cheated,
            "an unknown action",
        ),
    ] {
        let (verdict, native) = (
            live(&server, &events).await,
            assess_on(arbiter::Builds::default().with::<Brawl>("game", "1", ""), &events),
        );
        assert_eq!((verdict.status(), rulings(&verdict.seats)), (Status::Settled, vec![Clean, ruling]));
        assert_eq!((&verdict.outcome, &verdict.seats), (&native.outcome, &native.seats));
        assert_says(&verdict.seats[1].summary, &[words]);
        assert_eq!(verdict.assessment.unwrap().build_identity.len(), 32);
    }
    let sample = games.join("game/samples/first.jsonl");
    let tool = |args: &[&str]| run(&[args, &[text(&sample), "--games", text(games)]].concat()).ok();
    assert_says(&tool(&["check", "--runs", "5"]), &["agree, with save and load"]);
    assert_says(&tool(&["trace", "--frames", "2"]), &["L1 fighter seat=1 hp="]);
    assert_says(&tool(&["verify"]), &["settled", "win, clean"]);
}

/// In the build named `game`, each of these frames must fault, with these words.
async fn holds_only_the_faulty_battle(games: &Path, memory_mb: u32, faults: &[(&[u8], &[&str])]) {
    let manifest = games.join("game/build.toml");
    fs::write(
        &manifest,
        fs::read_to_string(&manifest).unwrap() + &format!("run_time = \"2s\"\nmemory_mb = {memory_mb}\n"),
    )
    .unwrap();
    let server = Server::start(&["--games", text(games), "--workers", "1"]);
    for (number, (trigger, words)) in faults.iter().enumerate() {
        let (mut bystanders, mut stream) = (server.stream().await, server.stream().await);
        let others: Vec<_> = (0..4).map(|other| honest("game", &format!("{number}-{other}"))).collect();
        others.iter().for_each(|events| bystanders.send(events, 0..80));
        bystanders.resume(&others[3]).await;
        let frame = |frame| if frame == 50 { trigger.to_vec() } else { strikes(frame) };
        stream.send_all(&brawl("game", &format!("{number}"), frame, |_, _| ()));
        let held = stream.verdict().await;
        assert_eq!((held.status(), held.reason()), (Status::Held, Reason::SimFault), "{held:?}");
        assert_says(&held.summary, words);
        for events in &others {
            bystanders.send(events, 80..events.len());
            let verdict = bystanders.verdict().await;
            assert_eq!(
                (verdict.status(), rulings(&verdict.seats)),
                (Status::Settled, vec![Clean, Clean]),
                "{verdict:?}"
            );
        }
    }
}

const NATIVE_FAULTS: &[(&[u8], &[&str])] = &[
    (b"!trap", &["about to"]),
    (b"!exit", &["about to", "exit"]),
    (b"!loop", &["about to", "CPU"]),
    (b"!hog", &["about to", "memory"]),
];

/// Makes the Lua starter misbehave on a frame that begins with `!`.
pub fn add_lua_faults(folder: &Path) {
    fs::rename(folder.join("game.lua"), folder.join("brawl.lua")).unwrap();
    fs::copy(Path::new(ROOT).join("tests/lua/faulty_brawl.lua"), folder.join("game.lua")).unwrap();
}

#[tokio::test]
async fn lua() {
    let games = tempdir().unwrap();
    let folder = starter(games.path(), "lua", "game");
    rules_as_the_rust_game_does(games.path()).await;
    add_lua_faults(&folder);
    let faults: &[(&[u8], &[&str])] =
        &[(b"!trap", &["about to", "game.lua:"]), (b"!loop", &["about to", "CPU"]), (b"!hog", &["memory"])];
    holds_only_the_faulty_battle(games.path(), 32, faults).await;
}

#[tokio::test]
#[ignore = "needs clang and wasi-libc"]
async fn c_as_webassembly() {
    let games = tempdir().unwrap();
    let folder = starter(games.path(), "c", "game");
    rules_as_the_rust_game_does(games.path()).await;
    shell(
        &folder,
        "mkdir starter; mv brawl.c starter; cp $ROOT/tests/guests/faulty.c .; CPATH=.:starter sh build.sh",
    );
    holds_only_the_faulty_battle(games.path(), 32, NATIVE_FAULTS).await;
}

#[tokio::test]
async fn c_as_a_process() {
    let games = tempdir().unwrap();
    // The Lua starter gives the sample, and needs no compiler.
    let folder = starter(games.path(), "lua", "game");
    shell(
        &folder,
        "rm *.lua; cp $ROOT/sdk/c/* $ROOT/games/starters/c/brawl.c .; cc -O1 -rdynamic -o game *.c",
    );
    rewrite(
        &folder.join("build.toml"),
        "\"lua\"\nmain = \"game.lua\"",
        "\"process\"\ncommand = [\"./game\"]\nbattles_per_process = 100",
    );
    rules_as_the_rust_game_does(games.path()).await;
    shell(
        &folder,
        "cc -I. -o .client $ROOT/games/starters/c/client/client.c brawl.c arbiter.c arbiter_guest.c",
    );
    shell(
        &folder,
        "./.client game 1 > ../own.jsonl; sed '/claim/s/\"score\":/&9/' ../own.jsonl > ../forged.jsonl",
    );
    let verdicts = run(&["verify", text(games.path()), "--games", text(games.path()), "--json"]).json();
    assert_eq!([0, 1].map(|file| &verdicts[file]["seats"][0]["ruling"]), ["cheated", "clean"]);
    shell(&folder, "cc -O1 -rdynamic -I. -o game arbiter*.c $ROOT/tests/guests/faulty.c");
    holds_only_the_faulty_battle(games.path(), 32, NATIVE_FAULTS).await;
}

#[tokio::test]
#[ignore = "needs mono"]
async fn csharp() {
    let games = tempdir().unwrap();
    let folder = starter(games.path(), "csharp", "game");
    rules_as_the_rust_game_does(games.path()).await;
    shell(&folder, "cp $ROOT/tests/guests/Faulty.cs Program.cs; sh build.sh");
    holds_only_the_faulty_battle(games.path(), 128, NATIVE_FAULTS).await;
}

#[tokio::test]
#[ignore = "needs Rust's wasm32-unknown-unknown target"]
async fn rust_as_webassembly() {
    let games = tempdir().unwrap();
    starter(games.path(), "rust", "game");
    rules_as_the_rust_game_does(games.path()).await;
}

#[tokio::test]
async fn while_games_spin_other_battles_go_on() {
    let games = tempdir().unwrap();
    let folder = starter(games.path(), "lua", "game");
    add_lua_faults(&folder);
    rewrite(&folder.join("build.toml"), "host", "run_time = \"10m\"\nhost");
    let server = Server::start(&["--games", text(games.path()), "--workers", "1"]);
    let mut spinners = server.stream().await;
    for number in 0..2 {
        let events = brawl(
            "game",
            &format!("spin-{number}"),
            |frame| if frame == 5 { b"!loop".into() } else { strikes(frame) },
            |_, _| (),
        );
        spinners.send(&events, 0..40);
        spinners.resume(&events).await;
    }
    let (events, mut stream) = (
        brawl("game", "other", strikes, |frame, game| game.fighters[1].hp += i64::from(frame == 100)),
        server.stream().await,
    );
    stream.send(&events, 0..200);
    assert_eq!(stream.alert().await.seat, 1);
    stream.send(&events, 200..events.len());
    assert_eq!(stream.verdict().await.status(), Status::Settled);
    assert!(spinners.verdict().now_or_never().is_none());
}

#[test]
fn check_catches_a_lua_game_that_depends_on_pairs_order() {
    let games = tempdir().unwrap();
    add_lua_faults(&starter(games.path(), "lua", "game"));
    let file = save(
        &games,
        "pairs.arb",
        &brawl(
            "game",
            "pairs",
            |frame| if frame == 50 { b"!pairs".into() } else { strikes(frame) },
            |_, _| (),
        ),
    );
    let ran = run(&["check", text(&file), "--games", text(games.path()), "--runs", "10"]);
    assert_eq!(ran.code, 1, "{}", ran.err);
    assert_says(&ran.out, &["frame 50", "a second run"]);
}

fn listed(server: &Server, folder: &str) -> Option<Value> {
    server.json(&["games", "list"]).into_iter().find(|build| build["folder"] == folder)
}

#[tokio::test]
async fn a_new_build_is_picked_up_and_the_battles_that_waited_for_it_are_ruled() {
    let games = tempdir().unwrap();
    starter(games.path(), "lua", "old");
    let server = Server::start(&["--games", text(games.path())]);
    let (old, waiting, straddling) =
        (honest("old", "old"), honest("new", "waiting"), honest("new", "straddling"));
    assert_eq!(live(&server, &waiting).await.reason(), Reason::UnknownBuild);
    let mut stream = server.stream().await;
    [&old, &straddling].iter().for_each(|events| stream.send(events, 0..50));
    stream.resume(&straddling).await;

    starter(games.path(), "lua", "new");
    let settled = |id| {
        eventually(|| {
            server.json(&["verdicts", "show", id]).pop().filter(|verdict| verdict["status"] == "settled")
        })
    };
    assert_eq!(settled("waiting")["revision"], 2);
    for events in [&old, &straddling] {
        stream.send(events, 50..events.len());
        stream.verdict().await;
    }
    assert_eq!([&settled("old")["revision"], &settled("straddling")["revision"]], [1, 2]);
}

#[tokio::test]
async fn changed_content_under_a_used_name_is_refused_and_live_battles_keep_the_old() {
    let games = tempdir().unwrap();
    let script = starter(games.path(), "lua", "game").join("game.lua");
    let (args, original) = (["--games", text(games.path())], fs::read_to_string(&script).unwrap());
    let server = Server::start(&args);
    let first = listed(&server, "game").unwrap();
    fs::write(&script, format!("-- not used yet\n{original}")).unwrap();
    eventually(|| {
        listed(&server, "game")
            .filter(|build| build["refused"] == "" && build["identity"] != first["identity"])
    });

    let (events, mut stream) = (honest("game", "live"), server.stream().await);
    live(&server, &honest("game", "first")).await;
    stream.send(&events, 0..50);
    stream.resume(&events).await;
    fs::write(&script, &original).unwrap();
    let refused = |server: &Server| {
        listed(server, "game").filter(|build| build["refused"].to_string().contains("other content"))
    };
    eventually(|| refused(&server));
    stream.send(&events, 50..events.len());
    assert_eq!(stream.verdict().await.status(), Status::Settled);

    let server = server.crash_and_restart(&args);
    assert!(refused(&server).is_some());
    assert_says(&live(&server, &honest("game", "later")).await.summary, &["Held", "other content"]);
}

#[test]
fn a_broken_build_is_refused_with_the_reason() {
    let games = tempdir().unwrap();
    let manifest = |folder: &Path, from: &str, to: &str| rewrite(&folder.join("build.toml"), from, to);
    let halve = |file: PathBuf| fs::write(&file, &fs::read(&file).unwrap()[..1000]).unwrap();
    type Damage<'a> = &'a dyn Fn(&Path);
    let cases: [(&str, Damage<'_>, &str); 10] = [
        (
            "windows",
            &|f| {
                fs::write(
                    f.join("build.toml"),
                    "\u{feff}game = \"windows\"\r\n\r\nbuild = \"1\"\r\nhost = \"Lua\"\r\n",
                )
                .unwrap()
            },
            "",
        ),
        (
            "balance",
            &|f| rewrite(&f.join("game.lua"), "= 100", "= 90"),
            "samples/first.jsonl: the build does not match seat 0",
        ),
        ("half-script", &|f| halve(f.join("arbiter.lua")), "arbiter.lua"),
        ("half-sample", &|f| halve(f.join("samples/first.jsonl")), "cut"),
        ("no-script", &|f| fs::remove_file(f.join("game.lua")).unwrap(), "game.lua is missing"),
        ("no-manifest", &|f| fs::remove_file(f.join("build.toml")).unwrap(), "build.toml"),
        ("typo", &|f| manifest(f, "main", "mian"), "mian"),
        ("number", &|f| manifest(f, "\"1\"", "1.10"), "in quotes"),
        ("escape", &|f| manifest(f, "game.lua", "../typo/game.lua"), "outside"),
        ("hash", &|f| manifest(f, "host", "content_hash = \"00\"\nhost"), "incomplete or altered"),
    ];
    let scratch = TempDir::new().unwrap();
    cases.iter().for_each(|(name, damage, _)| damage(&starter(games.path(), "lua", name)));
    let list = finish(
        command(&["games", "list", "--json", "--games", text(games.path())]).env("TMPDIR", scratch.path()),
    )
    .json();
    for (name, _, reason) in cases {
        let refused = list.iter().find(|build| build["folder"] == name).unwrap()["refused"].as_str().unwrap();
        assert!(refused.contains(reason) && refused.is_empty() == reason.is_empty(), "{name}: {refused}");
    }
    assert_eq!(fs::read_dir(&scratch).unwrap().count(), 0);
}
