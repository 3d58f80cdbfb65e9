//! The WebAssembly and process hosts, and the kits that games use to reach them.

mod agreement;
mod build;
#[path = "../common/mod.rs"]
mod common;
mod faults;
mod processes;
#[cfg(feature = "wasm")]
mod sandbox;

use std::time::Duration;

use arbiter::hosts::{Fault, Instance, Limits};
use sim_core::{Level, Player, Sample, Setup};

const LIMITS: Limits =
    Limits { memory_bytes: 128 << 20, start: Duration::from_secs(10), run: Duration::from_millis(600) };

fn setup(mode: &str, seats: u32, seed: u64) -> Setup {
    let seats = (0..seats).map(|seat| Player { id: format!("player-{seat}"), team: seat % 2 }).collect();
    Setup { build: "1.0".into(), mode: mode.into(), seed, frame_us: 33_333, seats, ..Setup::default() }
}

/// Steps these frames, numbered from 1, with the trace on.
fn step(battle: &mut Box<dyn Instance>, frames: &[&[u8]]) -> Result<Sample, Fault> {
    common::step(&mut **battle, 1, frames, Level::Sync)
}

/// Checks that the game was blamed, in a text of bounded size that has all these parts.
#[track_caller]
fn assert_blamed<T>(result: Result<T, Fault>, parts: &[&str]) {
    let text = common::assert_fault(result, parts);
    assert!(text.len() < 4300, "the text has {} bytes", text.len());
}
