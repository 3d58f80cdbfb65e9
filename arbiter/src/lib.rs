//! A referee for lockstep games.
//!
//! To get the whole `arbiter` command with a Rust game compiled in:
//!
//! ```no_run
//! # use arbiter_starters::Brawl;
//! fn main() -> std::process::ExitCode {
//!     arbiter::main(arbiter::Builds::default().with::<Brawl>("brawl", "1.0", "git:4f2a9c1"))
//! }
//! ```

pub mod battle;
pub mod bots;
mod cli;
mod console;
pub mod engine;
pub mod hosts;
mod logs;
mod metrics;
pub mod rpc;
mod stats;
pub mod store;
mod toml_file;
pub mod tools;

pub use cli::main;
pub use hosts::Builds;

/// The builds of arena, the reference game.
pub fn reference_builds() -> Builds {
    arena::BUILDS.iter().fold(Builds::default(), |builds, (build, _)| {
        builds.with::<arena::Arena>(
            "arena",
            build,
            &format!("arena {build} in arbiter {}", env!("CARGO_PKG_VERSION")),
        )
    })
}
