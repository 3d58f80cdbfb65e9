//! The protocol between the arbiter and a game that runs as WebAssembly or as a process.
//!
//! `docs/games/process.md` gives the bytes. A Rust game needs only
//! [`export_wasm!`](crate::export_wasm).

mod answer;
mod bytes;
mod export;
mod request;

pub use answer::{Failure, read_sample, read_saved, read_spec, read_started};
pub use export::Exported;
pub use request::Request;

/// The protocol's version. Both sides state it in their first message.
pub const VERSION: u32 = 1;

/// What precedes each answer of a process, to tell it from whatever the game prints.
pub const MARKER: [u8; 8] = *b"\0\xffANSWER";

/// The most trace in one answer. The frame that passes it, and those after, are left out.
pub const TRACE_BYTES: usize = 8 << 20;

/// The most of an answer that is read. A trace comes last, so it alone can lose its end unharmed.
pub const ANSWER_BYTES: usize = 64 << 20;
