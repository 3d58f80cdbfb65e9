//! `--games`, and `arbiter games`.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use arbiter_proto::{Build, ListBuildsRequest};
use arbiter_sdk::Address;
use clap::{Args, Subcommand};

use super::Exit;
use super::access::Caller;
use super::output::Format;
use super::starter::Starter;
use crate::engine::Gatekeeper;
use crate::hosts::{Builds, Shelf, process};
use crate::store::Store;

#[derive(Args)]
pub struct GamesDir {
    /// A folder of game builds, each in a folder of its own with a build.toml
    #[arg(long, env = "ARBITER_GAMES", value_name = "DIR")]
    pub games: Option<PathBuf>,
}

impl GamesDir {
    fn shelve(&self, builds: Builds, copies: &Path, gate: Gatekeeper) -> Result<Builds> {
        let Some(dir) = &self.games else { return Ok(builds) };
        process::prepare();
        let shelf =
            Shelf::new(dir, copies, Box::new(gate)).with_context(|| format!("--games {}", dir.display()))?;
        Ok(builds.with_shelf(shelf))
    }

    pub fn load(&self, builds: Builds) -> Result<Builds> {
        self.shelve(builds, &std::env::temp_dir(), Gatekeeper::default())
    }

    /// Builds are not held to their samples.
    pub fn load_unproven(&self, builds: Builds) -> Result<Builds> {
        self.shelve(builds, &std::env::temp_dir(), Gatekeeper { trusting: true, store: None })
    }

    /// For a server: every build is tried before this returns. The copies go under `data`.
    pub async fn admit(&self, builds: Builds, data: &Path, store: &Store) -> Result<Builds> {
        if self.games.is_none() {
            return Ok(builds);
        }
        let copies = claim_copies(data)
            .with_context(|| format!("cannot keep copies of builds in {}", data.display()))?;
        let gate =
            Gatekeeper { trusting: false, store: Some((store.clone(), tokio::runtime::Handle::current())) };
        let builds = self.shelve(builds, &copies, gate)?;
        Ok(tokio::task::spawn_blocking(move || {
            builds.shelf.iter().for_each(Shelf::admit_all);
            builds
        })
        .await?)
    }
}

/// An empty folder that no other running server has. What a dead one left in it is removed.
fn claim_copies(data: &Path) -> Result<PathBuf> {
    let all = std::path::absolute(data)?.join("builds");
    fs::create_dir_all(&all)?;
    for number in 0.. {
        let (lock, copies) =
            (File::create(all.join(format!("{number}.lock")))?, all.join(number.to_string()));
        match lock.try_lock() {
            Err(fs::TryLockError::WouldBlock) => continue,
            locked => locked?,
        }
        // The lock lasts until the process ends.
        std::mem::forget(lock);
        if copies.exists() {
            fs::remove_dir_all(&copies)?;
        }
        fs::create_dir(&copies)?;
        return Ok(copies);
    }
    unreachable!("some number is free")
}

#[derive(Subcommand)]
pub enum Games {
    /// List builds, and say why any is refused
    List {
        /// List this arbiter's builds instead of those here
        #[arg(long, value_name = "ADDR")]
        server: Option<Address>,
        #[command(flatten)]
        caller: Caller,
        #[command(flatten)]
        games: GamesDir,
        #[command(flatten)]
        format: Format,
    },
    /// Write a small working game, with a sample record, into a games folder
    New(Starter),
}

fn print(list: &[Build], format: Format) -> Result<()> {
    let row = |build: &Build| {
        let state =
            if build.refused.is_empty() { "ready".into() } else { format!("refused: {}", build.refused) };
        [
            build.game.clone(),
            build.build.clone(),
            build.host.clone(),
            build.folder.clone(),
            build.identity.clone(),
            state,
        ]
    };
    format.list(list, ["Game", "Build", "Host", "Folder", "Identity", "State"], row)
}

impl Games {
    pub async fn run(self, builds: Builds) -> Result<Exit> {
        match self {
            Self::List { server: Some(server), caller, format, .. } => {
                let mut calls = caller.at(&server)?.connect().await?;
                print(&calls.list_builds(ListBuildsRequest {}).await?.into_inner().builds, format)?;
            }
            Self::List { games, format, .. } => print(&games.load(builds)?.list(), format)?,
            Self::New(starter) => starter.write()?,
        }
        Ok(Exit::Done)
    }
}
