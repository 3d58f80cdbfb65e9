//! A game with no server around it, and a client's trace ring.

use std::hint::black_box;
use std::time::Instant;

use arena::Arena;
use sim_core::{Frames, Level, Reporter, Simulation, Trace};

use crate::corpus::Recording;
use crate::load::RELAYS;
use crate::meter::{cpu_of, micros_each};
use crate::relay::TICK;

const RUN: usize = 30;

/// Microseconds a frame, at the best of three passes over the corpus.
fn time(corpus: &[Recording], play: impl Fn(&Recording)) -> f64 {
    let best = (0..3).map(|_| cpu_of(|| corpus.iter().for_each(&play))).min().unwrap_or_default();
    micros_each(best, corpus.iter().map(|recording| u64::from(recording.frames)).sum())
}

fn start<S: Simulation>(recording: &Recording) -> S {
    S::start(&recording.setup.for_game(None)).expect("it was played")
}

/// The limit: the simulation in a hot loop, with a digest every 30 frames.
pub fn bare<S: Simulation>(corpus: &[Recording]) -> f64 {
    time(corpus, |recording| {
        let (mut game, mut trace) = (start::<S>(recording), Trace::default());
        for (number, frame) in (1..).zip(Frames(&recording.run)) {
            game.step(frame, &mut trace);
            if number % RUN == 0 {
                black_box(game.digest());
            }
        }
        assert!(game.outcome().is_some());
    })
}

/// Battles of evenly spread ages, each with at least so many frames to come.
pub fn aged(corpus: &[Recording], battles: usize, ahead: usize) -> Vec<(Arena, Frames<'_>)> {
    let (each, mut aged) = (battles.div_ceil(corpus.len()), Vec::new());
    for (number, recording) in corpus.iter().enumerate() {
        let (mut arena, mut frames) = (start::<Arena>(recording), Frames(&recording.run));
        let gap = (recording.frames as usize).saturating_sub(ahead) / each;
        for turn in 0..each {
            let steps = if turn == 0 { gap * number / corpus.len() } else { gap };
            frames.by_ref().take(steps).for_each(|frame| arena.step(frame, &mut Trace::default()));
            aged.push((turn, (arena.clone(), frames.clone())));
        }
    }
    aged.sort_by_key(|(turn, _)| *turn);
    aged.into_iter().take(battles).map(|(_, battle)| battle).collect()
}

/// The game alone as a server must step it: a run of each of so many battles at each relay's tick,
/// and sleep between.
pub fn paced(corpus: &[Recording], due: usize, seconds: u32) -> f64 {
    let mut battles = aged(corpus, due * RELAYS * RUN, RUN * seconds as usize);
    let (mut next, mut trace) = (Instant::now(), Trace::default());
    let cpu = cpu_of(|| {
        for _ in 0..seconds {
            for group in battles.chunks_mut(due) {
                next += TICK / RELAYS as u32;
                std::thread::sleep(next.saturating_duration_since(Instant::now()));
                for (arena, frames) in group {
                    frames.take(RUN).for_each(|frame| arena.step(frame, &mut trace));
                    black_box(arena.digest());
                }
            }
        }
    });
    micros_each(cpu, (battles.len() * RUN) as u64 * u64::from(seconds))
}

pub fn run(corpus: &[Recording]) {
    let bare = bare::<Arena>(corpus);
    println!("\nbare simulation            {bare:.2} µs a frame");
    for (level, name) in [(Level::Off, "off"), (Level::Sync, "on ")] {
        let client = time(corpus, |recording| {
            let (mut arena, mut reporter) = (start::<Arena>(recording), Reporter::new(0, 30).tracing(level));
            Frames(&recording.run).for_each(|frame| drop(black_box(reporter.step(&mut arena, frame))));
        });
        println!("client, trace ring {name}     {client:.2} µs a frame ({:+.2})", client - bare);
    }
}
