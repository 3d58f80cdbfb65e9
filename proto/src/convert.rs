//! Between sim-core's types, which clients and games use, and the wire's.

use crate::{
    Claim, End, Event, Evidence, Frames, Outcome, Presence, Report, SeatOutcome, Setup, Standing, Telemetry,
    event,
};

macro_rules! events {
    ($($kind:ident)*) => {$(
        impl From<$kind> for Event {
            fn from(event: $kind) -> Self {
                Self { kind: Some(event::Kind::$kind(event)) }
            }
        }
    )*};
}

events!(Setup Frames Presence Report Evidence Claim Telemetry End);

impl Setup {
    /// What the game starts from, for the client in the `viewpoint` seat or for a shadow.
    pub fn for_game(&self, viewpoint: Option<u32>) -> sim_core::Setup {
        let player = |seat: &crate::Seat| sim_core::Player { id: seat.player_id.clone(), team: seat.team };
        sim_core::Setup {
            build: self.build.clone(),
            mode: self.mode.clone(),
            seed: self.seed,
            frame_us: self.frame_us,
            config: self.config.clone(),
            seats: self.seats.iter().map(player).collect(),
            viewpoint,
        }
    }
}

impl Report {
    /// A client's report, under the seat that the battle server knows it by.
    pub fn of(seat: u32, report: sim_core::Report) -> Self {
        let sim_core::Report { frame, digest, facts, frames_crc } = report;
        Self { seat, frame, digest: digest.to_vec(), facts, frames_crc }
    }
}

impl Claim {
    /// A client's claim, under the seat that the battle server knows it by.
    pub fn of(seat: u32, claim: sim_core::Claim) -> Self {
        let sim_core::Claim { frame, final_digest, outcome } = claim;
        Self { seat, frame, final_digest: final_digest.to_vec(), outcome: Some(outcome.into()) }
    }
}

impl Evidence {
    /// A client's evidence, under the seat that the battle server knows it by.
    pub fn of(seat: u32, evidence: sim_core::Evidence) -> Self {
        Self { seat, trace: evidence.trace, cut: evidence.cut }
    }
}

impl From<sim_core::Outcome> for Outcome {
    fn from(outcome: sim_core::Outcome) -> Self {
        let seat = |sim_core::SeatOutcome { result, rank, values }| {
            let result = match result {
                sim_core::Standing::Loss => Standing::Loss,
                sim_core::Standing::Draw => Standing::Draw,
                sim_core::Standing::Win => Standing::Win,
            };
            SeatOutcome { result: result.into(), rank, values }
        };
        Self { seats: outcome.into_iter().map(seat).collect() }
    }
}
