//! `arbiter verify`.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};
use arbiter_proto::{Record, Verdict};
use arbiter_sdk::{Address, Calls};
use clap::Args;
use futures::StreamExt;
use rayon::prelude::*;

use super::access::Caller;
use super::games::GamesDir;
use super::output::{self, Format};
use super::{Exit, records};
use crate::battle::guard;
use crate::engine::assess;
use crate::hosts::Builds;

/// How many uploads are under way at once.
const UPLOADS: usize = 16;

#[derive(Args)]
pub struct Verify {
    /// Record files, or folders of them
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Submit them to this arbiter, which stores the verdicts, instead of ruling here
    #[arg(long, value_name = "ADDR")]
    server: Option<Address>,
    #[command(flatten)]
    caller: Caller,
    /// Run this build instead of the one that each record names
    #[arg(long, value_name = "BUILD", conflicts_with = "server")]
    with_build: Option<String>,
    #[command(flatten)]
    games: GamesDir,
    #[command(flatten)]
    format: Format,
}

fn rule(builds: &Arc<Builds>, file: &Path, build: Option<&str>) -> Result<Verdict> {
    let assessed = assess(builds, &Record::read(file)?, build)?;
    Ok(guard::verdict(&assessed.setup, assessed.assessment, &[]))
}

async fn submit(mut calls: Calls, file: &Path) -> Result<Verdict> {
    Ok(arbiter_sdk::verify(&mut calls, &Record::read(file)?).await?)
}

impl Verify {
    pub async fn run(self, builds: Builds) -> Result<Exit> {
        let files = records::expand(self.files)?;
        let bar = output::progress(files.len());
        let results: Vec<Result<Verdict>> = if let Some(server) = self.server {
            let calls = self.caller.at(&server)?.connect().await?;
            let uploads = futures::stream::iter(&files).map(|file| submit(calls.clone(), file));
            uploads.buffered(UPLOADS).inspect(|_| bar.inc(1)).collect().await
        } else {
            let builds = Arc::new(self.games.load(builds)?);
            files
                .par_iter()
                .map(|file| rule(&builds, file, self.with_build.as_deref()))
                .inspect(|_| bar.inc(1))
                .collect()
        };
        drop(bar);

        let (mut verdicts, mut exit) = (Vec::new(), Exit::Done);
        for (file, result) in files.iter().zip(results) {
            match result.with_context(|| file.display().to_string()) {
                Ok(verdict) => verdicts.push(verdict),
                Err(error) => exit = output::complain(&error),
            }
        }
        if !verdicts.is_empty() {
            self.format.verdicts(&verdicts)?;
        }
        Ok(exit)
    }
}
