//! What runs alike in a lockstep game's clients and in the arbiter's shadow.
//!
//! A game implements [`Simulation`] with [`Fx`] maths and a [`BattleRng`]. Each client steps it
//! through a [`Reporter`], which produces the reports, the claim and the evidence that the battle
//! server passes on to the arbiter.

#![deny(clippy::float_arithmetic)]

mod digest;
mod frames;
pub mod guest;
mod logged;
mod math;
mod random;
mod reporter;
mod sample;
mod simulation;
mod spec;
pub mod trace;

pub use digest::{Digest, Hasher};
pub use frames::{Frames, push_frame};
pub use logged::Logged;
pub use math::{Angle, Fx, Vec2};
pub use random::{BattleRng, CosmeticRng};
pub use reporter::{Claim, Evidence, Report, Reporter};
pub use sample::{Ask, Sample, Violation};
pub use simulation::{Frame, Outcome, Player, Seat, SeatOutcome, Setup, Simulation, Standing};
pub use spec::{Favours, Measure, Spec};
pub use trace::{Level, Trace};

/// This crate's source files, by path, for a starter game to carry a copy of.
#[doc(hidden)]
#[cfg(feature = "sources")]
pub const SOURCES: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/sources.rs"));
