//! What the tests of every host share.

use std::path::{Path, PathBuf};

use arbiter::hosts::{Fault, Instance};
use sim_core::{Ask, Frames, Level, Sample, push_frame};

pub fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(path)
}

pub fn run_of(frames: &[impl AsRef<[u8]>]) -> Vec<u8> {
    let mut run = Vec::new();
    frames.iter().for_each(|frame| push_frame(&mut run, frame.as_ref()));
    run
}

pub fn step(
    battle: &mut dyn Instance,
    first: u32,
    frames: &[impl AsRef<[u8]>],
    level: Level,
) -> Result<Sample, Fault> {
    let (run, mut sample) = (run_of(frames), Sample::default());
    battle.step(Ask { first, frames: Frames(&run), level, final_digest: false }, &mut sample)?;
    Ok(sample)
}

#[track_caller]
pub fn assert_fault<T>(result: Result<T, Fault>, parts: &[&str]) -> String {
    let text = match result.map(drop) {
        Err(Fault::Game(text)) => text,
        other => panic!("expected a fault with {parts:?}, not {other:?}"),
    };
    assert!(parts.iter().all(|part| text.contains(part)), "expected {parts:?} in:\n{text}");
    text
}
