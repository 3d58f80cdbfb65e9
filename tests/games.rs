//! Games in other languages, through the real server: one suite for every host.

use std::fs;
use std::path::Path;
use std::process::Command;

use arbiter_proto::Ruling::{Cheated, Clean, Desynced, Suspect};
use arbiter_proto::*;
use arbiter_starters::Brawl;
use futures::FutureExt;
use tempfile::tempdir;

use crate::brawl::*;
use crate::harness::*;

const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/..");

fn shell(folder: &Path, script: &str) {
    finish(Command::new("sh").args(["-ec", script]).current_dir(folder).env("ROOT", ROOT)).ok();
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
