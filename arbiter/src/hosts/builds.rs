//! Which builds there are: those compiled in, and those in a games folder.

use std::collections::BTreeMap;
use std::sync::Arc;

use arbiter_proto::Build;
use sim_core::Simulation;
use tempfile::TempDir;

use super::native::Native;
use super::{Game, Shelf};

/// A build that is ready to run. It stays so for as long as this is held.
#[derive(Clone)]
pub struct Opened {
    /// Its content hash, or the identity that it declares.
    pub identity: Arc<str>,
    /// Its code.
    pub game: Arc<dyn Game>,
    pub(super) _files: Option<Arc<TempDir>>,
}

/// The builds that an arbiter can run, by game and build name.
#[derive(Default)]
pub struct Builds {
    compiled: BTreeMap<(String, String), Opened>,
    pub(crate) shelf: Option<Shelf>,
}

impl Builds {
    /// Adds a Rust game. Verdicts carry `identity`, so make it name the exact code and data: a
    /// commit hash will do.
    pub fn with<S: Simulation + Send + 'static>(self, game: &str, build: &str, identity: &str) -> Self {
        let opened =
            Opened { identity: identity.into(), game: Arc::new(Native::<S>::default()), _files: None };
        self.with_opened(game, build, opened)
    }

    pub(crate) fn with_opened(mut self, game: &str, build: &str, opened: Opened) -> Self {
        self.compiled.insert((game.into(), build.into()), opened);
        self
    }

    /// Adds the builds of a games folder.
    pub fn with_shelf(self, shelf: Shelf) -> Self {
        Self { shelf: Some(shelf), ..self }
    }

    /// The build, or why it cannot be run. Loading one can take a while.
    pub fn open(&self, game: &str, build: &str) -> Result<Opened, String> {
        let compiled = self.compiled.get(&(game.into(), build.into())).cloned().map(Ok);
        match compiled.or_else(|| self.shelf.as_ref()?.open(game, build)) {
            Some(found) => {
                found.map_err(|why| format!("build {build:?} of the game {game:?} is refused: {why}"))
            }
            None => {
                let hint = if self.shelf.is_none() { ", and was given no --games folder" } else { "" };
                Err(format!("this arbiter has no build {build:?} of the game {game:?}{hint}"))
            }
        }
    }

    /// Every build, refused ones included.
    pub fn list(&self) -> Vec<Build> {
        let compiled = self.compiled.iter().map(|((game, build), opened)| Build {
            game: game.clone(),
            build: build.clone(),
            host: "rust".into(),
            identity: opened.identity.to_string(),
            ..Build::default()
        });
        let shelved = self.shelf.iter().flat_map(Shelf::list).map(|mut build| {
            if self.compiled.contains_key(&(build.game.clone(), build.build.clone())) {
                build.refused = "a game compiled into this arbiter has the same name and build".into();
            }
            build
        });
        compiled.chain(shelved).collect()
    }
}
