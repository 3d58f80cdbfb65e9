//! Bots that play arena, each client with its own simulation and perhaps a cheat or a bug in it.
//!
//! The arbiter sees only the record that comes of this. The [`Truth`] is for checking its verdict.

mod client;
mod flaw;
mod network;
mod pilot;
mod plan;
mod relay;
pub mod trial;

use arbiter_proto::event::Kind;
use arbiter_proto::{Event, Outcome};
use sim_core::{Frame, Seat};

pub(crate) use network::pick;
pub use plan::{Plan, Scenario};
pub use relay::play;

use crate::engine::Assessed;

/// What really happened.
#[derive(Clone, Debug, Default, serde::Serialize)]
pub struct Truth {
    /// The outcome of the battle's frames in a faultless client.
    pub outcome: Option<Outcome>,
    /// The seats that cheated.
    pub culprits: Vec<Seat>,
    /// The seats whose client had a bug.
    pub bugged: Vec<Seat>,
    /// By seat.
    #[serde(skip)]
    pub seats: Vec<SeatTruth>,
}

/// What a flaw did to a client.
#[derive(Clone, Copy, Debug, Default)]
pub struct SeatTruth {
    /// Whether it sent any report or claim that a faultless client would not have.
    pub misreported: bool,
    /// The first frame of the divergence that it first reported.
    pub diverged_at: Option<Frame>,
}

/// A battle that has been played.
#[derive(Clone, Debug)]
pub struct Played {
    /// Its events, as its battle server sent them: one for each frame.
    pub events: Vec<Event>,
    /// What the arbiter that followed it made of it.
    pub assessed: Assessed,
    /// What really happened.
    pub truth: Truth,
}

/// Gives a recorded event to the client, as its battle server did. Opening and ending are the caller's.
pub fn pass_on(battle: &arbiter_sdk::Battle, event: &Event) {
    match &event.kind {
        Some(Kind::Frames(run)) => run.frames.iter().for_each(|frame| battle.frame(frame)),
        Some(Kind::Presence(presence)) => battle.presence(*presence),
        Some(Kind::Report(report)) => battle.report(report.clone()),
        Some(Kind::Evidence(evidence)) => battle.evidence(evidence.clone()),
        Some(Kind::Claim(claim)) => battle.claim(claim.clone()),
        Some(Kind::Telemetry(telemetry)) => battle.telemetry(Clone::clone(telemetry)),
        Some(Kind::Setup(_) | Kind::End(_)) | None => {}
    }
}
