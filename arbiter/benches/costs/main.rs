//! What the arbiter costs, in CPU time, beside the bare simulation.
//!
//! `cargo bench` runs every part. Name parts to run only those, as in `cargo bench -- game server`,
//! and add `--quick` for a smaller run. It reads `/proc`, so it needs Linux.

mod corpus;
mod game;
mod hosts;
mod meter;
mod relay;
mod server;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> anyhow::Result<()> {
    if let Ok(task) = std::env::var(hosts::CHILD) {
        return hosts::measure(&task);
    }
    let (flags, parts): (Vec<String>, Vec<String>) =
        std::env::args().skip(1).partition(|arg| arg.starts_with('-'));
    let quick = flags.iter().any(|flag| flag == "--quick");
    let wants = |part: &str| parts.is_empty() || parts.iter().any(|wanted| wanted == part);
    let corpus = corpus::dungeons(300)?;
    if wants("game") {
        game::run(&corpus)?;
    }
    if wants("hosts") {
        hosts::run(&corpus, quick)?;
    }
    if wants("server") {
        server::run(&corpus, quick)?;
    }
    Ok(())
}
