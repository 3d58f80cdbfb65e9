//! The game, as a library for its clients and as a WebAssembly guest for the arbiter.

mod brawl;

pub use brawl::{Brawl, Fighter};

sim_core::export_wasm!(Brawl);
