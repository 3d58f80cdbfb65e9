//! What the fuzz targets and their seeds agree on.

// Every binary here has coverage counters, which call into libFuzzer.
use libfuzzer_sys as _;

use std::sync::{Arc, LazyLock};

use arbiter::Builds;
use sim_core::{Ask, Frames, Level};

/// The reference game.
pub static BUILDS: LazyLock<Arc<Builds>> = LazyLock::new(|| arbiter::reference_builds().into());

/// An input to `record` that begins with this byte is a binary file.
pub const BINARY: u8 = b'b';
/// One that begins with this is a JSON Lines file. Any other holds [`parts`], which are events:
/// compression and checksums would stop nearly every mutation short of the assessment.
pub const JSON_LINES: u8 = b'j';

/// Stands for a battle id that no earlier input to `stream` has used.
pub const FRESH_ID: &str = "@@@@@@@@";

/// The seats of the battle that `guest` asks about.
pub const SEATS: u32 = 2;
/// What it asks: three empty frames.
pub const ASK: Ask<'static> =
    Ask { first: 1, frames: Frames(&[0; 12]), level: Level::Sync, final_digest: true };

/// Separates an input's parts. Unlike a length, it lets a mutation resize one and spare the rest.
const SEPARATOR: &[u8] = b"\xf5|\xf5";

/// An input made of these parts.
pub fn join(parts: impl IntoIterator<Item = Vec<u8>>) -> Vec<u8> {
    parts.into_iter().collect::<Vec<_>>().join(SEPARATOR)
}

/// An input's parts.
pub fn parts(input: &[u8]) -> Vec<&[u8]> {
    split(input, SEPARATOR)
}

/// What lies between the occurrences of `mark`.
pub fn split<'a>(mut input: &'a [u8], mark: &[u8]) -> Vec<&'a [u8]> {
    let mut parts = Vec::new();
    while let Some(at) = input.windows(mark.len()).position(|window| window == mark) {
        parts.push(&input[..at]);
        input = &input[at + mark.len()..];
    }
    parts.push(input);
    parts
}
