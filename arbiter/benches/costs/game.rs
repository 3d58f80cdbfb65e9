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

/// Microseconds a frame, in one pass over the corpus.
fn pass(corpus: &[Recording], play: impl Fn(&Recording)) -> f64 {
    let cpu = cpu_of(|| corpus.iter().for_each(play));
    micros_each(cpu, corpus.iter().map(|recording| u64::from(recording.frames)).sum())
}

/// The best of three.
fn time(corpus: &[Recording], play: impl Fn(&Recording)) -> f64 {
    (0..3).map(|_| pass(corpus, &play)).fold(f64::INFINITY, f64::min)
}

fn start<S: Simulation>(recording: &Recording) -> S {
    S::start(&recording.setup.for_game(None)).expect("it was played")
}

fn play<S: Simulation>(recording: &Recording) {
    let (mut game, mut trace) = (start::<S>(recording), Trace::default());
    for (number, frame) in (1..).zip(Frames(&recording.run)) {
        game.step(frame, &mut trace);
        if number % RUN == 0 {
            black_box(game.digest());
        }
    }
    assert!(game.outcome().is_some());
}

/// The limit: the simulation in a hot loop, with a digest every 30 frames.
pub fn bare<S: Simulation>(corpus: &[Recording]) -> f64 {
    time(corpus, play::<S>)
}

/// Arena's limit, taken in turns with what it is compared with. On a shared machine its passes differ
/// by a fifth, so their mean is what compares like with like, and the best is the stricter figure.
#[derive(Default)]
pub struct Limit(Vec<f64>);

impl Limit {
    pub fn take_turn(&mut self, corpus: &[Recording]) {
        self.0.push(pass(corpus, play::<Arena>));
    }

    pub fn mean(&self) -> f64 {
        self.0.iter().sum::<f64>() / self.0.len() as f64
    }

    pub fn best(&self) -> f64 {
        self.0.iter().copied().fold(f64::INFINITY, f64::min)
    }

    /// A cost beside it, in words.
    pub fn compare(&self, micros: f64) -> String {
        let (to_mean, more, to_best) = (micros / self.mean(), micros - self.mean(), micros / self.best());
        format!("{micros:.2} µs a frame ({to_mean:.2}×, {more:+.2} µs; {to_best:.2}× the best pass)")
    }

    pub fn print(&self) {
        let (mean, best, passes) = (self.mean(), self.best(), self.0.len());
        println!(
            "bare simulation            {mean:.2} µs a frame ({best:.2} in the best of {passes} passes)"
        );
    }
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
