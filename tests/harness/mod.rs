//! Servers, commands and battles for the tests.

mod battles;
mod commands;
mod server;
mod stream;

use std::path::Path;
use std::time::{Duration, Instant};

pub use battles::*;
pub use commands::*;
pub use server::*;
pub use stream::*;

/// Far longer than anything here takes.
pub const PATIENCE: Duration = Duration::from_secs(90);

#[track_caller]
pub fn assert_says(text: &str, words: &[&str]) {
    assert!(words.iter().all(|word| text.contains(word)), "{words:?} are not all in: {text}");
}

pub fn text(path: &Path) -> &str {
    path.to_str().unwrap()
}

/// Polls until `probe` gives something.
#[track_caller]
pub fn eventually<T>(mut probe: impl FnMut() -> Option<T>) -> T {
    let started = Instant::now();
    loop {
        if let Some(found) = probe() {
            return found;
        }
        assert!(started.elapsed() < PATIENCE, "it never happened");
        std::thread::sleep(Duration::from_millis(50));
    }
}
