//! Every host and kit gives what the same game gives when it is compiled in.

use arbiter::hosts::native::Native;
use arbiter::hosts::{Fault, Game};
use arbiter_starters::Brawl;
use sim_core::{Ask, CosmeticRng, Frames, Level, Reporter, Sample, Setup, Simulation, push_frame};

use crate::build::Folder;
use crate::setup;

/// Plays seeded runs on both to the outcome, moving the guest through a saved state now and then.
fn assert_same_battle(
    native: &dyn Game,
    guest: &dyn Game,
    setup: &Setup,
    frame: impl Fn(&mut CosmeticRng) -> Vec<u8>,
) {
    let [mut ours, mut theirs] = [native, guest].map(|game| game.start(setup, None, false).unwrap());
    let (mut expected, mut got) = (Sample::default(), Sample::default());
    let (mut rng, mut first) = (CosmeticRng::new(setup.seed), 1);
    let mut runs_after_outcome = 0;
    while runs_after_outcome < 2 {
        let mut run = Vec::new();
        (0..rng.range(0, 40)).for_each(|_| push_frame(&mut run, &frame(&mut rng)));
        let level = Level::from_number(rng.range(0, 3) as u8);
        let ask = Ask { first, frames: Frames(&run), level, final_digest: rng.chance(20) };
        ours.step(ask.clone(), &mut expected).unwrap();
        theirs.step(ask, &mut got).unwrap();
        assert!(got.trace.bytes == expected.trace.bytes, "traces differ: seed {}, frame {first}", setup.seed);
        got.trace.bytes.clear();
        expected.trace.bytes.clear();
        assert_eq!(format!("{got:?}"), format!("{expected:?}"), "seed {}, frame {first}", setup.seed);
        first += expected.stepped;
        runs_after_outcome += u32::from(expected.outcome.is_some());
        if rng.chance(5) {
            let saved = theirs.save().unwrap();
            assert_eq!(saved, ours.save().unwrap(), "seed {}, frame {first}", setup.seed);
            theirs = guest.start(setup, Some(&saved.unwrap()), false).unwrap();
        }
    }
}

fn assert_is_brawl(guest: &dyn Game) {
    let native = Native::<Brawl>::default();
    assert_eq!(guest.spec(), native.spec());
    let refusal = |setup, saved| guest.start(&setup, saved, false).err();
    assert_eq!(refusal(setup("", 1, 0), None), Some(Fault::Refused("brawl needs at least 2 seats".into())));
    assert_eq!(
        refusal(setup("", 2, 0), Some(b"")),
        Some(Fault::Refused("the saved state is cut short".into()))
    );
    for n in 0..8 {
        let mut setup = setup("", 2 + n % 4, u64::MAX - u64::from(n));
        // More than a pipe holds.
        setup.config = vec![7; n as usize * 30_000];
        let input = |rng: &mut CosmeticRng| match rng.range(0, 2999) {
            0 => 3,
            1..30 => 200,
            other => other as u8 % 3,
        };
        assert_same_battle(&native, guest, &setup, |rng| (0..rng.range(0, 6)).map(|_| input(rng)).collect());
    }
    assert_same_battle(&native, guest, &setup("", 3, 9), |_| Vec::new());
}

#[test]
fn the_c_starter_as_a_process() {
    let folder = Folder::starter("c");
    folder.run("cc -std=c99 -pedantic -Wall -Wextra -Werror -O1 -o game *.c");
    assert_is_brawl(&*folder.process(&["./game"], 100));
    assert_is_brawl(&*folder.process(&["game"], 1));
}

#[test]
#[ignore = "needs mono"]
fn the_csharp_starter() {
    let folder = Folder::starter("csharp");
    folder.run("sh build.sh");
    assert_is_brawl(&*folder.process(&["mono", "game.exe"], 100));
}

#[cfg(feature = "wasm")]
#[test]
#[ignore = "needs clang and wasi-libc"]
fn the_c_starter_as_webassembly() {
    assert_is_brawl(&*Folder::starter("c").wasm("sh build.sh"));
}

#[cfg(feature = "wasm")]
#[test]
#[ignore = "needs Rust for wasm32-unknown-unknown"]
fn the_rust_starter() {
    assert_is_brawl(&*Folder::empty().wasm(&format!("{}sh build.sh", crate::build::RUST_STARTER)));
}

#[cfg(feature = "wasm")]
#[test]
#[ignore = "needs Rust for wasm32-unknown-unknown"]
fn arena_as_webassembly() {
    use arena::input::Input;
    use arena::{Arena, Config, Skill};

    let guest = Folder::empty().wasm(
        "cargo build --manifest-path $ROOT/Cargo.toml --target-dir . --locked --release \
            -p arena --example arena_wasm --target wasm32-unknown-unknown
        cp wasm32-unknown-unknown/release/examples/arena_wasm.wasm game.wasm",
    );
    let native = Native::<Arena>::default();
    assert_eq!(guest.spec(), native.spec());
    for (seed, (mode, seats)) in (0..9).zip([("duel", 2), ("team", 4), ("dungeon", 3)].into_iter().cycle()) {
        let config = Config { time_limit_frames: 3000, ..Config::default() }.encode();
        assert_same_battle(&native, &*guest, &Setup { config, ..setup(mode, seats, seed) }, |rng| {
            let mut frame = Vec::new();
            for seat in 0..seats as u8 {
                match rng.range(0, 9) as usize {
                    skill @ 0..4 => Input::Cast(Skill::ALL[skill]).push(seat, &mut frame),
                    4 => Input::Stick(rng.bits() as i8, rng.bits() as i8).push(seat, &mut frame),
                    5 => Input::Revive.push(seat, &mut frame),
                    _ => {}
                }
            }
            frame
        });
    }
}

/// What the client fixtures print, made with sim-core's own reporter.
fn client_transcript() -> String {
    let mut game = Brawl::start(&setup("", 2, u64::MAX)).unwrap();
    let mut reporter = Reporter::new(1, 30);
    let reports =
        (1..=400).filter_map(|n: u32| reporter.step(&mut game, &[(n % 3) as u8, (n % 2 + 1) as u8]));
    let mut lines: Vec<_> =
        reports.map(|r| format!("{} {} {:?}\n", r.frame, r.frames_crc.unwrap(), r.digest)).collect();
    for first in [100, 200, 300, 400] {
        let evidence = reporter.evidence(first, first + 2);
        lines.push(format!("{} {}\n", u8::from(evidence.cut), hex::encode(evidence.trace)));
    }
    lines.concat()
}

#[test]
fn a_c_client_reports_as_a_rust_one_does() {
    let script =
        "cc -I. arbiter.c arbiter_guest.c brawl.c $ROOT/tests/guests/client.c -o reporter; ./reporter";
    assert_eq!(Folder::starter("c").run(script), client_transcript());
}

#[test]
#[ignore = "needs mono"]
fn a_csharp_client_reports_as_a_rust_one_does() {
    let script =
        "mcs -checked+ -out:client.exe Arbiter.cs Brawl.cs $ROOT/tests/guests/Client.cs; mono client.exe";
    assert_eq!(Folder::starter("csharp").run(script), client_transcript());
}
