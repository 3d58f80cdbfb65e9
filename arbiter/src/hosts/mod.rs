//! Games and their builds. Every kind of host stands behind the same two traits.

mod builds;
mod folder;
mod guest;
#[cfg(feature = "lua")]
pub mod lua;
mod manifest;
pub mod native;
pub mod process;
mod shelf;
#[cfg(feature = "wasm")]
pub mod wasm;

use std::sync::Arc;
use std::time::Duration;

pub use builds::{Builds, Opened};
pub use shelf::{Gate, Shelf};
use sim_core::{Ask, Sample, Setup, Spec};

/// Why a game did not answer.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Fault {
    /// The game says that it cannot start from this setup.
    #[error("the game refused the setup: {0}")]
    Refused(String),
    /// The game trapped, panicked, exited or passed a limit. The text includes its last output.
    #[error("{0}")]
    Game(String),
    /// The battle's state is gone through another battle's fault. Start again and replay.
    #[error("{0}")]
    Lost(String),
    /// What it shared with other battles failed during its own call. Replay it alone to find out.
    #[error("{0}")]
    Implicated(String),
    /// The host has no room for another battle just now.
    #[error("{0}")]
    Full(String),
}

/// What an isolated game may use. Times are CPU time, so a busy machine faults nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    /// For one battle or, in the process host, for one process.
    pub memory_bytes: u64,
    /// For starting a battle.
    pub start: Duration,
    /// For one run of frames.
    pub run: Duration,
}

impl Default for Limits {
    fn default() -> Self {
        Self { memory_bytes: 256 << 20, start: Duration::from_secs(30), run: Duration::from_secs(2) }
    }
}

/// One build of a game, ready to run. Dropping it and its instances frees all that it holds.
pub trait Game: Send + Sync {
    /// What the game declares.
    fn spec(&self) -> &Arc<Spec>;

    /// A battle at frame 0, or in the state that `saved` holds. If `alone`, it must share its fate
    /// with no other.
    fn start(&self, setup: &Setup, saved: Option<&[u8]>, alone: bool) -> Result<Box<dyn Instance>, Fault>;
}

/// One battle in a game. Successive calls may come from different threads.
pub trait Instance: Send {
    /// Steps a run of frames, as [`Sample::take`] does, and fills `sample`.
    fn step(&mut self, ask: Ask<'_>, sample: &mut Sample) -> Result<(), Fault>;

    /// The whole state, if the game can save it.
    fn save(&mut self) -> Result<Option<Vec<u8>>, Fault>;
}
