//! What the arbiter costs, in CPU time, beside the bare simulation.
//!
//! `cargo bench` runs every part. Name parts to run only those, as in `cargo bench -- server peer`,
//! and add `--quick` for a smaller run. It reads `/proc`, so it needs Linux.

mod catch_up;
mod corpus;
mod dialled;
mod game;
mod growth;
mod guests;
mod hosts;
mod load;
mod meter;
mod peer;
mod process;
mod relay;
mod server;
mod shapes;
mod synthetic;
mod verify;

use std::cell::LazyCell;
use std::process::ExitCode;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const SHAPES: [&str; 8] =
    ["duels", "desyncs", "seats", "heavy", "streams", "subscribed", "watched", "guests"];
const PARTS: [&str; 9] =
    ["server", "peer", "game", "verify", "growth", "capacity", "shapes", "hosts", "catch-up"];

fn main() -> anyhow::Result<ExitCode> {
    if std::env::var_os(synthetic::SERVE).is_some() {
        return Ok(synthetic::serve());
    }
    match std::env::var(hosts::CHILD) {
        Ok(task) => hosts::measure(&task)?,
        Err(_) => tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(run())?,
    }
    Ok(ExitCode::SUCCESS)
}

async fn run() -> anyhow::Result<()> {
    let (flags, parts): (Vec<String>, Vec<String>) =
        std::env::args().skip(1).partition(|arg| arg.starts_with('-'));
    if let Some(part) = parts.iter().find(|part| !PARTS.iter().chain(&SHAPES).any(|known| known == part)) {
        anyhow::bail!("{part:?} is none of the parts {PARTS:?}, or the shapes {SHAPES:?}");
    }
    // The peer has two sockets for each battle.
    let files = getrlimit(Resource::Nofile);
    setrlimit(Resource::Nofile, Rlimit { current: files.maximum, ..files })?;

    let quick = flags.iter().any(|flag| flag == "--quick");
    let wants = |part: &str| parts.is_empty() || parts.iter().any(|wanted| wanted == part);
    let corpus = LazyCell::new(|| corpus::dungeons().expect("bots can play"));
    if wants("server") || wants("peer") {
        server::run(&corpus, quick, wants("peer")).await?;
    }
    if wants("game") {
        game::run(&corpus);
    }
    if wants("verify") {
        verify::run(&corpus, quick).await?;
    }
    if wants("growth") {
        growth::run(&corpus, quick).await?;
    }
    if wants("capacity") {
        growth::capacity(&corpus, quick).await?;
    }
    shapes::run(&corpus, quick, |shape| wants("shapes") || wants(shape)).await?;
    if wants("hosts") {
        hosts::run(&corpus, quick)?;
    }
    if wants("catch-up") {
        catch_up::run().await?;
    }
    Ok(())
}
