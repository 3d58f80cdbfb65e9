//! Each way that a game can fail, in each host, with a battle that has the fault to itself.

use arbiter::hosts::Game;
use sim_core::guest::TRACE_BYTES;
use sim_core::trace::Entries;

use crate::build::{Folder, faulty_c};
use crate::{assert_blamed, setup, step};

fn assert_fault(game: &dyn Game, name: &str, parts: &[&str]) {
    let mut battle = game.start(&setup("", 2, 1), None, true).unwrap();
    let (order, said) = (format!("!{name}"), format!("about to {name}"));
    let result = step(&mut battle, &[b"", order.as_bytes()]);
    assert_blamed(result, &[parts, &["in frames 1 to 2", &said]].concat());
}

fn assert_common_faults(game: &dyn Game) {
    let mut bystander = game.start(&setup("", 2, 1), None, false).unwrap();
    assert_fault(game, "loop", &["time limit of 600ms"]);
    assert_fault(game, "hog", &["memory limit of 128 MiB"]);
    assert_fault(game, "exit", &["status", " 3"]);
    assert_blamed(game.start(&setup("!exit", 2, 1), None, true), &["as it started", "about to exit"]);

    assert_eq!(step(&mut bystander, &[b"!print", b""]).unwrap().stepped, 2);
    let flooded = step(&mut bystander, &[&b"!flood"[..]; 4]).unwrap();
    let trace = &flooded.trace.bytes;
    assert_eq!(flooded.stepped, 4);
    assert!(trace.len() <= TRACE_BYTES);
    assert_eq!(Entries(trace).filter_map(|entry| entry.opens()).collect::<Vec<_>>(), [1, 2]);
    assert_eq!(Entries(trace).last().unwrap().key(), b"fighter");

    let mut talker = game.start(&setup("", 2, 1), None, true).unwrap();
    assert_blamed(step(&mut talker, &[b"!print", b"!exit"]), &["line 9999\nabout to exit"]);
}

#[test]
fn c_as_a_process() {
    let folder = faulty_c();
    let game = folder.process(&["./game"], 100);
    assert_common_faults(&*game);
    assert_fault(&*game, "trap", &["signal", "spring_trap"]);
    assert_fault(&*game, "assert", &["SIGABRT", "turns == 42"]);
    assert_fault(&*game, "recurse", &["SIGSEGV", "(recurse+"]);
    assert_fault(&*game, "sleep", &["slept or was blocked"]);
}

#[test]
#[ignore = "needs mono"]
fn csharp() {
    let folder = Folder::starter("csharp");
    folder.run("cp $ROOT/tests/guests/Faulty.cs Program.cs; sh build.sh");
    let game = folder.process(&["mono", "game.exe"], 100);
    assert_common_faults(&*game);
    assert_fault(&*game, "sleep", &["slept or was blocked"]);

    // An exception leaves the process, and so its other battles, alive.
    let mut battles: Vec<_> =
        (0..200).map(|seed| game.start(&setup("", 2, seed), None, false).unwrap()).collect();
    assert_blamed(step(&mut battles[0], &[b"!trap"]), &["sprung", "SpringTrap", "about to trap"]);
    assert!(battles[1..].iter_mut().all(|battle| step(battle, &[b""]).is_ok()));
}

#[cfg(feature = "wasm")]
#[test]
#[ignore = "needs clang and wasi-libc"]
fn c_as_webassembly() {
    let script =
        "mkdir starter; mv brawl.c starter; cp $ROOT/tests/guests/faulty.c .; CPATH=.:starter sh build.sh";
    let game = Folder::starter("c").wasm(script);
    assert_common_faults(&*game);
    assert_fault(&*game, "trap", &["unreachable", "arbiter_step"]);
    assert_fault(&*game, "assert", &["turns == 42"]);
    assert_fault(&*game, "recurse", &["call stack exhausted", "  recurse"]);
    assert_fault(&*game, "sleep", &["time limit"]);
}

#[cfg(feature = "wasm")]
#[test]
#[ignore = "needs Rust for wasm32-unknown-unknown"]
fn a_rust_panic_gives_its_message() {
    let starter = crate::build::RUST_STARTER;
    let game =
        Folder::empty().wasm(&format!("{starter}cp $ROOT/tests/guests/panicky.rs src/lib.rs; sh build.sh"));
    let mut battle = game.start(&setup("", 2, 1), None, false).unwrap();
    assert_blamed(
        step(&mut battle, &[b"abc"]),
        &["at frame 1", "a frame of 3 bytes", "src/lib.rs", "backtrace"],
    );
}
