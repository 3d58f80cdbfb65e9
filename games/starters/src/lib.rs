//! Brawl, a small game to start from. It is written in four languages, which agree bit for bit.

#[path = "../rust/src/brawl.rs"]
mod brawl;

pub use brawl::{Brawl, Fighter};
