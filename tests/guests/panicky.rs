//! Replaces the Rust starter's `lib.rs` with a game that panics at its first step.

use sim_core::{Digest, Outcome, Setup, Simulation, Trace};

struct Panicky;

impl Simulation for Panicky {
    fn start(_: &Setup) -> Result<Self, String> {
        Ok(Self)
    }

    fn step(&mut self, frame: &[u8], _: &mut Trace) {
        panic!("a frame of {} bytes", frame.len());
    }

    fn digest(&self) -> Digest {
        Digest::default()
    }

    fn outcome(&self) -> Option<Outcome> {
        None
    }
}

sim_core::export_wasm!(Panicky);
