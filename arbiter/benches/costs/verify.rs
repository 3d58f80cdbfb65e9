//! Ruling on whole records, with `arbiter verify` and through `Verify`, on one core and on two.

use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use arbiter_proto::event::Kind;
use arbiter_proto::{Record, Status};
use arena::Arena;
use futures::{StreamExt, TryStreamExt};

use crate::corpus::Recording;
use crate::game::bare;
use crate::meter::{children_cpu, micros_each, pin};
use crate::process::Server;

const UPLOADS: usize = 16;

fn renamed(record: &Record, battle_id: String) -> Result<Record> {
    let mut events = record.decoded()?.collect::<Result<Vec<_>, _>>()?;
    if let Some(Kind::Setup(setup)) = &mut events[0].kind {
        setup.battle_id = battle_id;
    }
    Ok(events.iter().collect())
}

/// CPU time and elapsed time.
fn command(dir: &Path, cores: usize) -> Result<(Duration, Duration)> {
    let (all, before, started) =
        (std::thread::available_parallelism()?.get(), children_cpu()?, Instant::now());
    pin(None, 0..cores)?;
    let status =
        Command::new(env!("CARGO_BIN_EXE_arbiter")).arg("verify").arg(dir).stdout(Stdio::null()).status();
    pin(None, 0..all)?;
    ensure!(status?.success(), "verify failed");
    Ok((children_cpu()? - before, started.elapsed()))
}

async fn call(records: &[Record], cores: usize) -> Result<(Duration, Duration)> {
    let server = Server::start(&[&format!("--workers={cores}")])?;
    server.pin(0..cores)?;
    let (calls, before, started) = (server.address.connect().await?, server.cpu()?, Instant::now());
    let upload = async |record| arbiter_sdk::verify(&mut calls.clone(), record).await;
    let verdicts: Vec<_> = futures::stream::iter(records).map(upload).buffered(UPLOADS).try_collect().await?;
    ensure!(verdicts.iter().all(|verdict| verdict.status() == Status::Settled), "one did not settle");
    Ok((server.cpu()? - before, started.elapsed()))
}

pub async fn run(corpus: &[Recording], quick: bool) -> Result<()> {
    let (dir, copies, mut records) = (tempfile::tempdir()?, if quick { 1 } else { 4 }, Vec::new());
    for (number, recording) in corpus.iter().cycle().take(copies * corpus.len()).enumerate() {
        records.push(renamed(&recording.record, format!("upload-{number}"))?);
        records[number].write(&dir.path().join(format!("{number}.arb")))?;
    }
    let frames = copies as u64 * corpus.iter().map(|recording| u64::from(recording.frames)).sum::<u64>();
    let bare = bare::<Arena>(corpus);
    println!("\n{} whole records", records.len());
    for (name, one, two) in [
        ("arbiter verify", command(dir.path(), 1)?, command(dir.path(), 2)?),
        ("Verify", call(&records, 1).await?, call(&records, 2).await?),
    ] {
        let (each, gain) = (micros_each(one.0, frames), one.1.div_duration_f64(two.1));
        println!("{name:<26} {each:.2} µs a frame ({:.2}×); two cores are {gain:.2}× one", each / bare);
    }
    Ok(())
}
