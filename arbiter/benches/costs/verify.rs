//! Ruling on whole records, with `arbiter verify` and through `Verify`, on one core and on two.

use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use arbiter_proto::event::Kind;
use arbiter_proto::{Record, Status};
use futures::{StreamExt, TryStreamExt};

use crate::corpus::Recording;
use crate::game::Limit;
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
        (std::thread::available_parallelism()?.get(), children_cpu(std::process::id())?, Instant::now());
    pin(None, 0..cores)?;
    let status =
        Command::new(env!("CARGO_BIN_EXE_arbiter")).arg("verify").arg(dir).stdout(Stdio::null()).status();
    pin(None, 0..all)?;
    ensure!(status?.success(), "verify failed");
    Ok((children_cpu(std::process::id())? - before, started.elapsed()))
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
    let (mut limit, mut totals) = (Limit::default(), [[Duration::ZERO; 3]; 2]);
    let rounds = if quick { 1 } else { 3 };
    for is_call in [false, true].repeat(rounds) {
        let measure = async |cores| match is_call {
            true => call(&records, cores).await,
            false => command(dir.path(), cores),
        };
        limit.take_turn(corpus);
        let (cpu, one) = measure(1).await?;
        limit.take_turn(corpus);
        let (_, two) = measure(2).await?;
        totals[usize::from(is_call)].iter_mut().zip([cpu, one, two]).for_each(|(sum, more)| *sum += more);
    }
    println!("\n{} whole records", records.len());
    limit.print();
    for (name, [cpu, one, two]) in ["arbiter verify", "Verify"].into_iter().zip(totals) {
        let cost = limit.compare(micros_each(cpu, frames * rounds as u64));
        println!("{name:<26} {cost}; two cores are {:.2}× one", one.div_duration_f64(two));
    }
    Ok(())
}
