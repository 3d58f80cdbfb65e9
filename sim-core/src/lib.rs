//! What runs alike in a lockstep game's clients and in the arbiter's shadow.
//!
//! A game implements [`Simulation`] with [`Fx`] maths and a [`BattleRng`]. Each client steps it
//! through a [`Reporter`], which produces the reports, the claim and the evidence that the battle
//! server passes on to the arbiter. [`playout`] says when to step, and [`telemetry`] how that went.

#![deny(clippy::float_arithmetic)]

mod digest;
mod frames;
pub mod guest;
mod logged;
mod math;
pub mod netsim;
pub mod playout;
mod random;
mod reporter;
mod sample;
mod simulation;
mod spec;
pub mod telemetry;
pub mod trace;

pub use digest::{Digest, Hasher};
pub use frames::{Frames, length_prefix, push_frame};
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

/// A time or a duration in microseconds. The caller reads the clock, from any starting point.
pub type Micros = u64;
