//! Properties of sim-core, on seeded inputs so that every run tries the same ones.

mod math;
mod playout;
mod reporter;
mod spec;
mod streams;
mod telemetry;
mod trace;

use proptest::test_runner::{Config, RngSeed};
use sim_core::{Digest, Hasher, Level, Outcome, Seat, SeatOutcome, Setup, Simulation, Spec, Standing, Trace};

fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

/// Sums its frames. A frame's first byte says how many entries of about 1 KB to log, and the frame
/// `end` ends the game.
#[derive(Clone, Debug, Default)]
struct Tally {
    sum: i64,
    ended: bool,
}

impl Simulation for Tally {
    fn spec() -> Spec {
        Spec { covers_outcome: true, ..Spec::default() }
    }

    fn start(_: &Setup) -> Result<Self, String> {
        Ok(Self::default())
    }

    fn step(&mut self, frame: &[u8], trace: &mut Trace) {
        self.sum += frame.iter().map(|&byte| i64::from(byte)).sum::<i64>();
        self.ended = frame == b"end";
        trace.note(Level::Sync, "sum", &[self.sum]);
        trace.note(Level::Debug, "size", &[frame.len() as i64]);
        for _ in 0..frame.first().copied().unwrap_or(0) {
            trace.note(Level::Sync, "bulk", &[0; 255]);
        }
    }

    fn digest(&self) -> Digest {
        Hasher::default().add(&[self.sum]).finish()
    }

    fn outcome(&self) -> Option<Outcome> {
        self.ended.then(|| vec![SeatOutcome { result: Standing::Win, rank: 1, values: [].into() }])
    }

    fn facts(&self, seat: Seat, facts: &mut Vec<i64>) {
        facts.extend([self.sum, seat.into()]);
    }
}
