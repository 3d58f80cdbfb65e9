//! Which builds there are.

use std::collections::BTreeMap;
use std::sync::Arc;

use sim_core::Simulation;

use super::Game;
use super::native::Native;

/// A build that is ready to run.
#[derive(Clone)]
pub struct Opened {
    /// Its content hash, or the identity that it declares.
    pub identity: Arc<str>,
    /// Its code.
    pub game: Arc<dyn Game>,
}

/// The builds that an arbiter can run, by game and build name.
#[derive(Default)]
pub struct Builds {
    compiled: BTreeMap<(String, String), Opened>,
}

impl Builds {
    /// Adds a Rust game. Verdicts carry `identity`, so make it name the exact code and data: a
    /// commit hash will do.
    pub fn with<S: Simulation + Send + 'static>(mut self, game: &str, build: &str, identity: &str) -> Self {
        let opened = Opened { identity: identity.into(), game: Arc::new(Native::<S>::default()) };
        self.compiled.insert((game.into(), build.into()), opened);
        self
    }

    /// The build, or why it cannot be run.
    pub fn open(&self, game: &str, build: &str) -> Result<Opened, String> {
        let found = self.compiled.get(&(game.into(), build.into())).cloned();
        found.ok_or_else(|| format!("this arbiter has no build {build:?} of the game {game:?}"))
    }

    /// Every build.
    pub fn list(&self) -> Vec<arbiter_proto::Build> {
        let describe = |((game, build), opened): (&(String, String), &Opened)| arbiter_proto::Build {
            game: game.clone(),
            build: build.clone(),
            host: "rust".into(),
            identity: opened.identity.to_string(),
            refused: String::new(),
        };
        self.compiled.iter().map(describe).collect()
    }
}
