//! A game with any number of seats, whose frames cost as much as its config says.

use std::hint::black_box;

use anyhow::Result;
use arbiter_proto::Setup;
use sim_core::{CosmeticRng, Digest, Favours, Hasher, Measure, Outcome, Seat, SeatOutcome};
use sim_core::{Simulation, Spec, Standing, Trace};

use crate::corpus::{self, Recording};
use crate::meter::cpu_of;

/// Tells the benchmark to be the `arbiter` command, with this game.
pub const SERVE: &str = "ARBITER_BENCH_SERVE";
const FACTS: usize = 10;

pub struct Synthetic {
    seats: Vec<[i64; FACTS]>,
    frames_left: u32,
    spins: u32,
    churn: Hasher,
}

impl Simulation for Synthetic {
    fn spec() -> Spec {
        let facts = (0..FACTS).map(|fact| Measure::new(&format!("fact{fact}"), Favours::More, 0)).collect();
        Spec { facts, ..Spec::default() }
    }

    fn start(setup: &sim_core::Setup) -> Result<Self, String> {
        let (&[frames, spins], []) = setup.config.as_chunks() else { return Err("a bad config".into()) };
        let [frames_left, spins] = [frames, spins].map(u32::from_le_bytes);
        Ok(Self { seats: vec![[0; FACTS]; setup.seats.len()], frames_left, spins, churn: Hasher::default() })
    }

    fn step(&mut self, frame: &[u8], _: &mut Trace) {
        self.seats.iter_mut().zip(frame).for_each(|(facts, &input)| facts[usize::from(input) % FACTS] += 1);
        (0..self.spins).for_each(|spin| _ = self.churn.add(&[spin.into()]));
        self.frames_left -= 1;
    }

    fn digest(&self) -> Digest {
        self.churn.clone().add(self.seats.as_flattened()).finish()
    }

    fn outcome(&self) -> Option<Outcome> {
        let draw = || SeatOutcome { result: Standing::Draw, rank: 1, values: Default::default() };
        (self.frames_left == 0).then(|| self.seats.iter().map(|_| draw()).collect())
    }

    fn facts(&self, seat: Seat, facts: &mut Vec<i64>) {
        facts.extend(self.seats[seat as usize]);
    }
}

pub fn serve() -> std::process::ExitCode {
    arbiter::main(arbiter::reference_builds().with::<Synthetic>("synthetic", "1", "the benchmark's"))
}

/// How many spins take so many microseconds on this machine.
pub fn spins_in(micros: f64) -> u32 {
    let (mut churn, spins) = (Hasher::default(), 10_000_000u32);
    let time = cpu_of(|| (0..black_box(spins)).for_each(|spin| _ = churn.add(&[spin.into()])));
    black_box(churn);
    (f64::from(spins) * micros / 1e6 / time.as_secs_f64()) as u32
}

/// An honest battle in which every seat reports every 30 frames.
pub fn recording(seats: u32, frames: u32, spins: u32) -> Result<Recording> {
    let (config, mut dice) = ([frames, spins].map(u32::to_le_bytes).concat(), CosmeticRng::new(1));
    let inputs = || (0..seats).map(|_| dice.range(0, 15) as u8).collect();
    corpus::honest::<Synthetic>(Setup { game: "synthetic".into(), config, ..Setup::default() }, seats, inputs)
}
