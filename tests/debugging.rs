//! `trace` and `diff` on games that are broken.

use std::fs;

use arbiter_proto::event::Kind;
use arbiter_proto::{Event, Evidence};
use arbiter_starters::Brawl;
use sim_core::{Level, Simulation, Trace};
use tempfile::tempdir;

use crate::brawl::{brawl, rewrite, starter};
use crate::games::add_lua_faults;
use crate::harness::*;

const STRIKES: [u8; 2] = [1, 1];

#[test]
fn trace_and_diff_run_a_build_that_fails_its_samples() {
    let games = tempdir().unwrap();
    let folder = starter(games.path(), "lua", "game");
    let (sample, before) = (folder.join("samples/first.jsonl"), games.path().join("before.txt"));
    let on_sample = |args: &[&str]| run(&[args, &[text(&sample), "--games", text(games.path())]].concat());
    fs::write(&before, on_sample(&["trace"]).ok()).unwrap();
    rewrite(&folder.join("game.lua"), "= 100", "= 90");
    assert_says(&on_sample(&["verify"]).ok(), &["held"]);
    assert_says(&on_sample(&["trace"]).ok(), &["hp=90"]);
    let differs = on_sample(&["diff", text(&before)]);
    assert_eq!(differs.code, 1, "{}", differs.err);
    assert_says(&differs.out, &["frame 1:", "hp is 100"]);
}

#[test]
fn every_frame_before_a_fault_is_traced_and_compared() {
    let games = tempdir().unwrap();
    add_lua_faults(&starter(games.path(), "lua", "game"));
    let mut events =
        brawl("game", "trap", |frame| if frame == 50 { b"!trap".into() } else { STRIKES.into() }, |_, _| ());
    events.retain(|event| !matches!(event.kind, Some(Kind::Evidence(_))));
    let mut client = Brawl::start(&setup_of(&events).for_game(None)).unwrap();
    let traces: Vec<_> = (1..=55)
        .map(|frame| {
            let mut trace = Trace::new(Level::Sync);
            trace.frame(frame, &STRIKES);
            client.step(&STRIKES, &mut trace);
            trace.bytes
        })
        .collect();
    for (seat, frames) in [(0, 34..45), (1, 40..55)] {
        let evidence = Evidence { seat, trace: traces[frames].concat(), ..Evidence::default() };
        events.insert(events.len() - 1, Event { kind: Some(Kind::Evidence(evidence)) });
    }
    let file = save(&games, "trap.arb", &events);
    let [traced, compared] =
        ["trace", "diff"].map(|tool| run(&[tool, text(&file), "--games", text(games.path())]));
    let frames = traced
        .out
        .lines()
        .filter_map(|line| line.strip_prefix("L1 frame ")?.split(' ').next()?.parse::<u32>().ok());
    assert!(frames.eq(1..50));
    traced.fails_with(&["frame 50:"]);
    assert_eq!(
        compared.out, "seat 0: no difference in the frames that both have, 35..45\n",
        "{}",
        compared.err
    );
    compared.fails_with(&["frame 50:"]);
}

#[test]
fn a_trace_too_long_for_one_run_is_still_whole() {
    let games = tempdir().unwrap();
    let folder = starter(games.path(), "lua", "game");
    let chatter = "if state.frame < 40 then for _ = 1, 2500 do trace:note(3, ('x'):rep(255)) end end\n  state.frame = state";
    rewrite(&folder.join("game.lua"), "state.frame = state", chatter);
    let sample = folder.join("samples/first.jsonl");
    let trace = |level| {
        run(&["trace", text(&sample), "--games", text(games.path()), "--frames", "45", "--level", level]).ok()
    };
    assert_eq!(trace("3"), trace("1"));
}
