//! A lockstep battle server for arena, and bots to play on it.
//!
//! Read `room.rs` first: it is where the arbiter comes in.

pub mod bot;
mod lobby;
pub mod net;
mod room;
mod seat;
mod wire;

pub use lobby::{Server, Settings};

use sim_core::Micros;
use tokio::time::Instant;

fn micros_since(start: Instant) -> Micros {
    start.elapsed().as_micros() as Micros
}
