//! The commands that need no server, and the server's settings.

use std::fs;

use arbiter::bots::Scenario;
use arena::{Arena, Mode};
use sim_core::{Logged, Simulation};
use tempfile::tempdir;

use crate::harness::*;

#[test]
fn the_demo_shows_each_ruling_and_leaves_nothing_behind() {
    let dir = tempdir().unwrap();
    let shown = finish(command(&["demo"]).current_dir(&dir).env("TMPDIR", dir.path())).ok();
    assert_says(&shown, &["win, clean", "suspect", "cheated", "desynced", "held", "fx/spark"]);
    assert_eq!(fs::read_dir(&dir).unwrap().count(), 0);
}

#[test]
fn the_same_arguments_give_the_same_battles_and_others_give_other_ids() {
    let play = |more: &[&str]| {
        let dir = tempdir().unwrap();
        let lines = run(&[
            &["bots", "--scenario", "god-mode", "--seconds", "10", "--json", "--out", text(dir.path())],
            more,
        ]
        .concat())
        .json();
        (lines[0]["battle_id"].clone(), fs::read(lines[0]["file"].as_str().unwrap()).unwrap())
    };
    assert_eq!(play(&[]), play(&[]));
    for other in [&["--seed", "2"][..], &["--mode", "team"], &["--battles", "2"], &["--no-evidence"]] {
        assert_ne!(play(&[]).0, play(other).0);
    }
    run(&["bots", "--scenario", "outvoted", "--mode", "duel", "--out", "unused"])
        .fails_with(&["needs 4 seats"]);
}

#[test]
fn a_record_converts_both_ways_and_reads_as_editors_save_it() {
    let dir = tempdir().unwrap();
    let binary = save(&dir, "a.arb", &battle(Scenario::GodMode, Mode::Duel, "convert").events);
    let [lines, back, edited] = ["a.jsonl", "b.arb", "EDITED.JSONL"].map(|name| dir.path().join(name));
    run(&["record", "convert", text(&binary), text(&lines)]).ok();
    run(&["record", "convert", text(&lines), text(&back)]).ok();
    assert_eq!(fs::read(&binary).unwrap(), fs::read(&back).unwrap());

    let windows =
        fs::read_to_string(&lines).unwrap().replace('\n', "  \r\n\r\n").replace("\"win\"", "\"Win\"");
    fs::write(&edited, format!("\u{feff}{windows}")).unwrap();
    let verdicts = run(&["verify", "--json", text(&binary), text(&edited)]).json();
    assert_eq!((&verdicts[0], &verdicts[0]["status"]), (&verdicts[1], &"settled".into()));
}

#[test]
fn damaged_files_are_refused_by_name_and_the_rest_are_ruled_on() {
    let (dir, events) = (tempdir().unwrap(), honest_duel("damaged"));
    let good = save(&dir, "good.arb", &events);
    let (binary, lines) =
        (fs::read(&good).unwrap(), fs::read_to_string(save(&dir, "good.jsonl", &events)).unwrap());
    let seed = setup_of(&events).seed;
    for (name, bytes, cause) in [
        ("half.arb", binary[..binary.len() / 2].to_vec(), "cut"),
        ("empty.arb", Vec::new(), "cut"),
        ("later.arb", [b"ARBITER\x02", &binary[8..]].concat(), "version 2"),
        ("photo.arb", b"\x89PNG\r\n\x1a\n".to_vec(), "not a record"),
        ("whole-lines.jsonl", lines[..lines.trim_end().rfind('\n').unwrap()].into(), "no end"),
        ("mid-line.jsonl", lines[..lines.len() - 4].into(), "cut short"),
        ("no-mark.jsonl", lines.encode_utf16().flat_map(u16::to_le_bytes).collect(), "byte-order mark"),
        ("typo.jsonl", lines.replacen("\"digest\"", "\"digets\"", 1).into(), "digets"),
        ("rounded.jsonl", lines.replace(&format!("\"{seed}\""), &seed.to_string()).into(), "in quotes"),
    ] {
        let path = dir.path().join(name);
        fs::write(&path, bytes).unwrap();
        let ran = run(&["verify", "--json", text(&path), text(&good)]);
        assert_eq!(ran.out.lines().count(), 1);
        ran.fails_with(&[name, cause]);
        run(&["record", "convert", text(&path), text(&good)]).fails_with(&[name, cause]);
    }
}

#[tokio::test]
async fn an_id_is_never_a_path() {
    let (server, dir) = (Server::start(&[]), tempdir().unwrap());
    let id = "../it's 战斗; DROP TABLE battles";
    server.verify(&named(&honest_duel("id"), id)).await.unwrap();
    assert_says(&server.run(&["verdicts", "show", id]).ok(), &[id, "clean"]);
    server.run(&["record", "get", id, "--out", text(dir.path())]).ok();
    assert_eq!(run(&["verify", "--json", text(dir.path())]).json()[0]["battle_id"], id);
}

#[test]
fn flags_win_over_the_environment_and_that_over_the_file() {
    let dir = std::sync::Arc::new(tempdir().unwrap());
    let config = dir.path().join("arbiter.toml");
    fs::write(&config, "\u{feff}listen = \"127.0.0.1:0\"\r\n\r\nAdmin = \"127.0.0.1:0\"\r\ndata = \"file\"\r\nmax-battles = 5\r\n").unwrap();
    let serve = || {
        let mut serve = command(&["serve", "--config", text(&config)]);
        serve.current_dir(&*dir);
        serve
    };
    let made = |name: &str| dir.path().join(name).join("arbiter.db").exists();
    Server::spawn(serve().env("ARBITER_DATA", "env").args(["--data", "flag"]), dir.clone());
    assert_eq!(["flag", "env", "file"].map(made), [true, false, false]);
    Server::spawn(serve().env("ARBITER_DATA", "env"), dir.clone());
    assert_eq!(["env", "file"].map(made), [true, false]);
    Server::spawn(&mut serve(), dir.clone());
    assert!(made("file"));

    for (line, cause) in [
        ("lisen = \"x\"", "unknown key `lisen`"),
        ("log = \"inof\"", "does not end in"),
        ("end_grace = 5", "`end_grace` cannot be 5"),
    ] {
        fs::write(&config, line).unwrap();
        finish(&mut serve()).fails_with(&["arbiter.toml", cause]);
    }
}

#[test]
fn trace_prints_a_window_at_a_level_and_the_md5_that_a_client_computes() {
    let (dir, events) = (tempdir().unwrap(), battle(Scenario::Honest, Mode::Dungeon, "trace").events);
    let file = save(&dir, "a.arb", &events);
    let trace = |level| run(&["trace", text(&file), "--level", level, "--frames", "1..200"]).ok();
    let [one, two, three] = ["1", "2", "3"].map(trace);
    assert_says(&one, &["L1 frame 200 ", "L1 draw spawn/gate 0..3 -> ", "L1 monster id=0 x="]);
    assert!(
        !one.contains("frame 201")
            && !one.contains("L2")
            && two.contains("L2 monster/add")
            && !two.contains("L3")
    );
    assert!(
        three.lines().filter(|line| !line.starts_with("L3")).eq(two.lines()) && three.contains("L3 cast")
    );

    let mut client = Logged::<Arena>::start(&setup_of(&events).for_game(Some(0))).unwrap();
    for frame in frames_of(&events) {
        if client.outcome().is_none() {
            client.step(frame, &mut Default::default());
        }
    }
    assert_says(&three, &[&format!("md5 {:?}", client.final_digest())]);
}

#[test]
fn diff_finds_the_first_difference_in_evidence_or_between_traces() {
    let (dir, played) = (tempdir().unwrap(), battle(Scenario::ExtraRandom, Mode::Team, "diff"));
    let (file, seat) = (save(&dir, "a.arb", &played.events), played.truth.bugged[0]);
    let words =
        [&*format!("frame {}:", played.truth.seats[seat as usize].diverged_at.unwrap()), "`fx/spark`"];
    let differs = |args: &[&str], words: &[&str]| {
        let ran = run(&[&["diff"], args].concat());
        assert_eq!(ran.code, 1, "{}", ran.err);
        assert_says(&ran.out, words);
    };
    differs(&[text(&file)], &words);

    let print = |name: &str, args: &[&str]| {
        let path = dir.path().join(name);
        fs::write(&path, run(&[&["trace", text(&file)], args].concat()).ok().replace('\n', "\r\n")).unwrap();
        path
    };
    let (shadow, client) =
        (print("shadow.txt", &["--level", "3"]), print("client.txt", &["--seat", &seat.to_string()]));
    differs(&[text(&client), text(&shadow)], &words);
    differs(
        &[text(&print("patched.txt", &["--with-build", "1.1"])), text(&shadow)],
        &["frame 1:", "attack is 23"],
    );
    assert_says(&run(&["diff", text(&shadow), text(&file)]).ok(), &["no difference"]);
}

#[test]
fn arena_passes_check() {
    let dir = tempdir().unwrap();
    Mode::ALL.iter().for_each(|&mode| {
        _ = save(&dir, &format!("{}.arb", mode.name()), &battle(Scenario::Honest, mode, "check").events)
    });
    assert_eq!(
        run(&["check", text(dir.path()), "--runs", "10"]).ok().matches("agree, with save and load").count(),
        3
    );
}

#[test]
fn a_window_outside_the_battle_is_an_error_that_gives_its_frames() {
    let dir = tempdir().unwrap();
    let file = save(&dir, "a.arb", &honest_duel("window"));
    let last = run(&["verify", "--json", text(&file)]).json()[0]["assessment"]["frames"].as_u64().unwrap();
    let trace = |first: u64| run(&["trace", text(&file), "--frames", &format!("{first}..")]);
    assert_says(&trace(last).ok(), &[&format!("L1 frame {last} ")]);
    trace(last + 1).fails_with(&["--frames", &format!("1..{last}")]);
}

#[test]
fn a_games_folder_for_a_server_is_refused_unless_it_is_only_in_the_environment() {
    let (server, dir) = (Server::start(&[]), tempdir().unwrap());
    let file = save(&dir, "a.arb", &honest_duel("games"));
    for args in [["verify", text(&file)], ["games", "list"]] {
        server.run(&[&args[..], &["--games", "games"]].concat()).fails_with(&["--games", "--server"]);
        finish(command(&args).args(["--server", &server.address]).env("ARBITER_GAMES", "games")).ok();
    }
}

#[tokio::test]
async fn a_filter_fetches_into_a_record_file_only_if_one_battle_matches() {
    let (server, dir) = (Server::start(&[]), tempdir().unwrap());
    let at = |name| dir.path().join(name);
    let get = |name| server.run(&["record", "get", "--game", "arena", "--out", text(&at(name))]);
    server.verify(&honest_duel("one")).await.unwrap();
    get("one.arb").ok();
    get("replays-1.0").ok();
    assert!(at("one.arb").is_file() && at("replays-1.0").is_dir());
    server.verify(&honest_duel("two")).await.unwrap();
    get("two.arb").fails_with(&["two.arb", "2 are chosen"]);
    assert!(!at("two.arb").exists());
}

#[tokio::test]
async fn cohorts_that_setups_leave_unnamed_are_labelled() {
    let server = Server::start(&[]);
    let events = with_setup(&honest_duel("unnamed"), |setup| {
        setup.seats[0] = arbiter_proto::Seat { player_id: "ann".into(), ..Default::default() }
    });
    server.verify(&events).await.unwrap();
    let shown = server.run(&["players", "show", "ann"]).ok();
    assert_says(&shown, &["platform (not given)", "client_build (not given)", "mode 1.0/duel "]);
    assert_says(&server.get("/battles?player=ann"), &["(not given)"]);
}
