//! Brawl, a small game to start from. It is written in four languages, which agree bit for bit.

#[path = "../rust/src/brawl.rs"]
mod brawl;

pub use brawl::{Brawl, Fighter};

macro_rules! files {
    ($folder:literal: $($name:literal)*) => {
        &[$(($name, include_str!(concat!("../", $folder, "/", $name)))),*]
    };
}

/// The Lua game's files, by name.
pub const LUA: &[(&str, &str)] = files!("lua": "game.lua" "client.lua");
/// The C game's files, by name.
pub const C: &[(&str, &str)] = files!("c": "brawl.c" "build.sh" "client/client.c");
/// The C# game's files, by name.
pub const CSHARP: &[(&str, &str)] = files!("csharp": "Brawl.cs" "Program.cs" "build.sh");
/// The Rust game's files, by name. Cargo would leave a folder with a `Cargo.toml` out of this crate.
pub const RUST: &[(&str, &str)] = &[
    ("Cargo.toml", include_str!("../rust/Cargo.toml.in")),
    ("sim-core/Cargo.toml", include_str!("../rust/sim-core.toml.in")),
    ("build.sh", include_str!("../rust/build.sh")),
    ("src/lib.rs", include_str!("../rust/src/lib.rs")),
    ("src/brawl.rs", include_str!("../rust/src/brawl.rs")),
];
