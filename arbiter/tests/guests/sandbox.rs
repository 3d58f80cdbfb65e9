//! What a WebAssembly guest can see and do.

use std::sync::Arc;

use arbiter::hosts::{Game, wasm};

use crate::build::Folder;
use crate::{LIMITS, assert_blamed, setup, step};

fn open(text: &str) -> Result<Arc<dyn Game>, String> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, wat::parse_str(text).unwrap()).unwrap();
    wasm::open(file.path(), None, LIMITS)
}

/// A game whose step is `code`. Its digest is the 4 bytes at 45, in the answer at 32.
fn stepping(code: &str) -> Arc<dyn Game> {
    let text = format!(
        r#"(module
        (import "wasi_snapshot_preview1" "sock_accept" (func $accept (param i32 i32 i32) (result i32)))
        (import "wasi_snapshot_preview1" "fd_write" (func $write (param i32 i32 i32 i32) (result i32)))
        (import "env" "play_sound" (func $play))
        (memory (export "memory") 1)
        (data (i32.const 0) "\09\00\00\00" "\00" "\01\00\00\00" "\00\00\00\00")
        (data (i32.const 32) "\1a\00\00\00" "\00" "\00\00\00\00" "\04\00\00\00")
        (func (export "_initialize") (i32.store (i32.const 45) (i32.const 7)))
        (func (export "arbiter_request") (param i32) (result i32) (i32.const 1024))
        (func $step {code})
        (func (export "arbiter_answer") (result i32)
            (if (i32.ne (i32.load8_u (i32.const 1032)) (i32.const 3)) (then (return (i32.const 0))))
            (call $step)
            (i32.const 32)))"#
    );
    open(&text).unwrap()
}

fn run(code: &str) -> Result<u32, arbiter::hosts::Fault> {
    let sample = step(&mut stepping(code).start(&setup("", 2, 1), None, false)?, &[])?;
    Ok(u32::from_le_bytes(sample.digest[..].try_into().unwrap()))
}

fn value_of(expression: &str) -> u32 {
    run(&format!("(i32.store (i32.const 45) {expression})")).unwrap()
}

#[test]
fn each_fault_has_its_cause_and_backtrace() {
    assert_blamed(run("unreachable"), &["unreachable", "backtrace:\n  step"]);
    assert_blamed(run("(loop (br 0))"), &["time limit", "  step"]);
    assert_blamed(run("(call $step)"), &["call stack exhausted"]);
    assert_blamed(run("(drop (memory.grow (i32.const 2048)))"), &["memory limit of 128 MiB"]);
    assert_blamed(run("(call $play)"), &["env.play_sound"]);
}

#[test]
fn a_senseless_answer_is_a_fault() {
    assert_blamed(run("(i32.store (i32.const 32) (i32.const -1))"), &["outside its memory"]);
    assert_blamed(run("(i32.store (i32.const 37) (i32.const 5))"), &["stepped 5 of 0 frames"]);
    assert_blamed(run("(i32.store (i32.const 53) (i32.const -1))"), &["out of range"]);
}

#[test]
fn calls_that_cannot_be_served_give_errors() {
    assert_eq!(value_of("(call $accept (i32.const 3) (i32.const 0) (i32.const 0))"), 52);
    assert_eq!(value_of("(call $write (i32.const 1) (i32.const -8) (i32.const 2) (i32.const 0))"), 21);
}

#[test]
fn nan_has_one_form() {
    assert_eq!(
        value_of("(i32.reinterpret_f32 (f32.div (f32.load (i32.const 99)) (f32.const 0)))"),
        0x7fc0_0000
    );
}

#[test]
fn a_module_that_is_no_game_is_refused_with_the_reason() {
    let reason = |text| open(text).err().unwrap();
    assert!(reason(r#"(module (memory (export "memory") 1))"#).contains("does not export arbiter_request"));
    assert!(reason(r#"(module (import "env" "memory" (memory 1)))"#).contains("cannot be linked"));
    let command = r#"(module (memory (export "memory") 1) (func (export "_start"))
        (func (export "arbiter_request") (param i32) (result i32) unreachable)
        (func (export "arbiter_answer") (result i32) unreachable))"#;
    assert!(reason(command).contains("-mexec-model=reactor"));
    assert!(reason("(module (memory 4096))").contains("memory limit"));
}

fn assert_twenty_thousand_fit(game: &dyn Game) {
    let mut battles: Vec<_> =
        (0..20_000).map(|_| game.start(&setup("", 2, 1), None, false).unwrap()).collect();
    let mut digests = battles.iter_mut().map(|battle| step(battle, &[]).unwrap().digest);
    let first = digests.next().unwrap();
    assert!(!first.is_empty() && digests.all(|digest| digest == first));
}

/// Two such crowds at once would pass the host's limit.
static CROWD: parking_lot::Mutex<()> = parking_lot::Mutex::new(());

#[test]
fn twenty_thousand_battles_have_a_state_each() {
    let _alone = CROWD.lock();
    assert_eq!(run(""), Ok(7));
    let counter = "(i32.store (i32.const 45) (i32.add (i32.load (i32.const 45)) (i32.const 1)))";
    assert_twenty_thousand_fit(&*stepping(counter));
}

#[test]
#[ignore = "needs clang and wasi-libc"]
fn twenty_thousand_battles_of_the_c_starter_fit() {
    let _alone = CROWD.lock();
    assert_twenty_thousand_fit(&*Folder::starter("c").wasm("sh build.sh"));
}

#[test]
#[ignore = "needs clang, wasi-libc and libc++ for wasm32"]
fn old_cpp_code_finds_its_globals_and_files() {
    let game = Folder::starter("c").wasm(
        "clang++ --target=wasm32-wasi -mexec-model=reactor -fno-exceptions -O1 -I. -Wl,--strip-debug \
            -x c++ arbiter*.c $ROOT/tests/guests/legacy.cpp -o game.wasm",
    );
    let [one, other] = [1, 2].map(|seed| {
        let mut battle = game.start(&setup("sandbox", 2, seed), None, false).unwrap();
        assert_eq!(battle.save(), Ok(None));
        step(&mut battle, &[b"", b""]).unwrap().digest
    });
    assert_eq!((one[0], one), (102, other));
    assert_ne!(one[1..], [0; 8]);
}
