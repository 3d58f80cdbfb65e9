//! `arbiter games`.

use anyhow::Result;
use arbiter_proto::{Build, ListBuildsRequest};
use arbiter_sdk::Address;
use clap::{Args, Subcommand};

use super::Exit;
use super::access::Caller;
use super::output::Format;
use crate::hosts::Builds;

#[derive(Args)]
pub struct GamesDir {}

impl GamesDir {
    pub fn load(&self, builds: Builds) -> Result<Builds> {
        Ok(builds)
    }

    pub fn load_unproven(&self, builds: Builds) -> Result<Builds> {
        Ok(builds)
    }

    pub fn watch(&self, builds: Builds) -> Result<Builds> {
        Ok(builds)
    }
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
}

impl Games {
    pub async fn run(self, builds: Builds) -> Result<Exit> {
        let Self::List { server, caller, games, format } = self;
        let list = match server {
            Some(server) => {
                caller
                    .at(&server)?
                    .connect()
                    .await?
                    .list_builds(ListBuildsRequest {})
                    .await?
                    .into_inner()
                    .builds
            }
            None => games.load(builds)?.list(),
        };
        let row = |build: &Build| {
            let state =
                if build.refused.is_empty() { "ready".into() } else { format!("refused: {}", build.refused) };
            [
                build.game.clone(),
                build.build.clone(),
                build.host.clone(),
                build.identity.chars().take(32).collect(),
                state,
            ]
        };
        format.list(&list, ["Game", "Build", "Host", "Identity", "State"], row)?;
        Ok(Exit::Done)
    }
}
