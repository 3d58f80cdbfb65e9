//! `arbiter record`.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use arbiter_proto::{GetRecordRequest, Record, Verdict};
use arbiter_sdk::Calls;
use clap::Subcommand;
use futures::TryStreamExt;
use serde_json::json;

use super::Exit;
use super::output::{self, Format};
use super::remote::{Filter, Server};
use crate::tools::file_name;

#[derive(Subcommand)]
pub enum Records {
    /// List the battles whose records are stored, newest first
    List {
        #[command(flatten)]
        filter: Filter,
        /// The most to list
        #[arg(long, value_name = "N")]
        limit: Option<usize>,
        #[command(flatten)]
        server: Server,
        #[command(flatten)]
        format: Format,
    },
    /// Download records, chosen by id or by filter
    Get {
        /// Battles' ids
        battles: Vec<String>,
        #[command(flatten)]
        filter: Filter,
        /// A folder or, for one battle, a file with an extension: .jsonl, or any other for binary
        #[arg(long, short, value_name = "PATH", default_value = ".")]
        out: PathBuf,
        #[command(flatten)]
        server: Server,
        #[command(flatten)]
        format: Format,
    },
    /// Convert a record. A file named .jsonl is JSON Lines; any other is binary
    Convert {
        #[arg(value_name = "IN")]
        input: PathBuf,
        #[arg(value_name = "OUT")]
        output: PathBuf,
    },
}

pub fn read(path: &Path) -> Result<Record> {
    Record::read(path).with_context(|| path.display().to_string())
}

/// The files named, with each folder replaced by the records in it.
pub fn expand(paths: Vec<PathBuf>) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for path in paths {
        if path.is_dir() {
            let inside = Record::files_in(&path).with_context(|| path.display().to_string())?;
            anyhow::ensure!(!inside.is_empty(), "{}: the folder has no .arb or .jsonl files", path.display());
            files.extend(inside);
        } else {
            files.push(path);
        }
    }
    Ok(files)
}

async fn download(calls: &mut Calls, battle_id: &str, path: &Path) -> Result<()> {
    let parts = calls.get_record(GetRecordRequest { battle_id: battle_id.into() }).await?.into_inner();
    let bytes: Vec<u8> = parts.map_ok(|part| part.data).try_concat().await?;
    Record(bytes.into()).write(path).with_context(|| path.display().to_string())
}

impl Records {
    pub async fn run(self) -> Result<Exit> {
        match self {
            Self::List { filter, limit, server, format } => {
                let describe = |verdict: Verdict| {
                    let findings: usize = verdict.seats.iter().map(|seat| seat.findings.len()).sum();
                    let (status, frames) =
                        (verdict.status().to_string(), verdict.assessment.map_or(0, |a| a.frames));
                    let Verdict { battle_id, game, build, mode, .. } = verdict;
                    json!({ "battle_id": battle_id, "game": game, "build": build, "mode": mode, "status": status, "frames": frames, "findings": findings })
                };
                let rows = filter
                    .fetch(&mut server.connect().await?, true, limit.unwrap_or(usize::MAX), describe)
                    .await?;
                let keys = ["battle_id", "game", "build", "mode", "status", "frames", "findings"];
                let cell = |value: &serde_json::Value| {
                    value.as_str().map_or_else(|| value.to_string(), String::from)
                };
                let header = ["Battle", "Game", "Build", "Mode", "Status", "Frames", "Findings"];
                format.list(&rows, header, |row| keys.map(|key| cell(&row[key])))?;
            }
            Self::Get { battles, filter, out, server, format } => {
                // With a filter, `replays-1.0` is a folder however many battles match.
                let is_file = !out.is_dir()
                    && (Record::is_file_name(&out) || battles.len() == 1 && out.extension().is_some());
                let mut calls = server.connect().await?;
                let battles = filter.choose(&mut calls, battles, true).await?;
                anyhow::ensure!(
                    !is_file || battles.len() == 1,
                    "{} is a file for one battle, and {} are chosen; give --out a folder",
                    out.display(),
                    battles.len()
                );
                return get(battles, calls, &out, is_file, format).await;
            }
            Self::Convert { input, output } => {
                let record = read(&input)?;
                record.check().with_context(|| input.display().to_string())?;
                record.write(&output).with_context(|| output.display().to_string())?;
            }
        }
        Ok(Exit::Done)
    }
}

async fn get(
    battles: Vec<String>,
    mut calls: Calls,
    out: &Path,
    is_file: bool,
    format: Format,
) -> Result<Exit> {
    if !is_file {
        std::fs::create_dir_all(out).with_context(|| out.display().to_string())?;
    }
    let (bar, mut exit) = (output::progress(battles.len()), Exit::Done);
    for battle_id in bar.wrap_iter(battles.iter()) {
        let path = if is_file { out.into() } else { out.join(file_name(battle_id)) };
        match download(&mut calls, battle_id, &path).await {
            Ok(()) if format.json => {
                output::json(&json!({ "battle_id": battle_id, "file": path.to_string_lossy() }))?
            }
            Ok(()) => bar.suspend(|| output::line(path.to_string_lossy()))?,
            Err(error) => exit = bar.suspend(|| output::complain(&error)),
        }
    }
    Ok(exit)
}
