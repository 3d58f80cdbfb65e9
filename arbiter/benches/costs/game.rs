//! The reference game alone, a client's trace ring, and ruling on files.

use std::hint::black_box;
use std::sync::Arc;

use anyhow::Result;
use arena::Arena;
use sim_core::{Frames, Level, Reporter, Simulation, Trace};

use crate::corpus::Recording;
use crate::meter::{cpu_of, micros_each};

/// Microseconds a frame, at the best of three passes over the corpus.
fn time(corpus: &[Recording], play: impl Fn(&Recording)) -> f64 {
    let best = (0..3).map(|_| cpu_of(|| corpus.iter().for_each(&play))).min().unwrap_or_default();
    micros_each(best, corpus.iter().map(|recording| u64::from(recording.frames)).sum())
}

fn start(recording: &Recording) -> Arena {
    Arena::start(&recording.setup.for_game(None)).expect("it was played")
}

/// The limit: the simulation in a hot loop, with a digest every 30 frames.
pub fn bare(corpus: &[Recording]) -> f64 {
    time(corpus, |recording| {
        let (mut arena, mut trace) = (start(recording), Trace::default());
        for (number, frame) in (1..).zip(Frames(&recording.run)) {
            arena.step(frame, &mut trace);
            if number % 30 == 0 {
                black_box(arena.digest());
            }
        }
        assert!(arena.outcome().is_some());
    })
}

pub fn run(corpus: &[Recording]) -> Result<()> {
    let bare = bare(corpus);
    println!("bare simulation            {bare:.2} µs a frame");
    for (level, name) in [(Level::Off, "off"), (Level::Sync, "on ")] {
        let client = time(corpus, |recording| {
            let (mut arena, mut reporter) = (start(recording), Reporter::new(0, 30).tracing(level));
            Frames(&recording.run).for_each(|frame| drop(black_box(reporter.step(&mut arena, frame))));
        });
        println!("client, trace ring {name}     {client:.2} µs a frame ({:+.2})", client - bare);
    }
    let builds = Arc::new(arbiter::reference_builds());
    let files = time(corpus, |recording| {
        drop(arbiter::engine::assess(&builds, &recording.record, None).expect("it is whole"))
    });
    println!("ruling on a record         {files:.2} µs a frame ({:.2}×)", files / bare);
    Ok(())
}
