//! Tools for a game's developers: they run a record's frames and look at the game, not at the players.

mod baseline;
pub mod check;
mod playback;
pub mod traces;

pub use playback::{Playback, Subject};

/// The longest part of a file's name that comes from an id.
const STEM_CHARS: usize = 100;

/// A file name for a battle. An id is not a path: one that is not plain is tidied, and told apart
/// from others by its hash.
pub fn file_name(battle_id: &str) -> String {
    let is_plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || matches!(c, '-' | '_');
    let stem: String = battle_id
        .to_lowercase()
        .chars()
        .take(STEM_CHARS)
        .map(|c| if is_plain(c) { c } else { '_' })
        .collect();
    let stem = stem.trim_start_matches('-');
    if stem == battle_id {
        format!("{stem}.arb")
    } else {
        format!("{stem}.{}.arb", &blake3::hash(battle_id.as_bytes()).to_hex()[..12])
    }
}
