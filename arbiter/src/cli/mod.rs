//! The command line.

mod access;
mod bots;
mod config;
mod debug;
mod demo;
mod games;
mod operate;
mod output;
mod records;
mod remote;
mod serve;
mod starter;
mod stats;
mod traffic;
mod trial;
mod verdicts;
mod verify;

use std::process::ExitCode;

use anyhow::Result;
use clap::{Parser, Subcommand};

use crate::hosts::Builds;

/// A referee for lockstep games: it shadows each battle, checks the clients and rules on the result.
#[derive(Parser)]
#[command(name = "arbiter", version, max_term_width = 110)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run the service
    Serve(serve::Serve),
    /// Play honest, cheating and buggy battles against a temporary server
    Demo(demo::Demo),
    /// Rule on record files
    Verify(verify::Verify),
    /// List, show or watch verdicts
    #[command(subcommand)]
    Verdicts(verdicts::Verdicts),
    /// List, download or convert records
    #[command(subcommand)]
    Record(records::Records),
    /// Show a player's history
    #[command(subcommand)]
    Players(verdicts::Players),
    /// Show the desync rate and network figures in groups, or export each seat's as CSV
    Stats(Box<stats::Stats>),
    /// Rule on stored battles again
    Rerule(operate::Rerule),
    /// Settle or void held battles
    Resolve(operate::Resolve),
    /// List builds, or start a new game
    #[command(subcommand)]
    Games(games::Games),
    /// Print a battle's sync log
    Trace(debug::Trace),
    /// Find the first difference between two traces, or between evidence and the shadow
    Diff(debug::Diff),
    /// Prove that a game plays records the same way every time
    Check(debug::Check),
    /// Play battles of the reference game
    Bots(bots::Bots),
    /// Measure the arbiter's rulings against the truth, over every scenario
    Trial(trial::Trial),
}

/// How a command went, if it did not fail outright.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Exit {
    Done = 0,
    /// It found what it checks for: a difference, or a broken promise.
    Found = 1,
    /// Some of its work could not be done.
    Failed = 2,
}

/// Runs the command line, with these games compiled in.
pub fn main(builds: Builds) -> ExitCode {
    let exit = run(builds).unwrap_or_else(|error| {
        let is_pipe = error
            .downcast_ref::<std::io::Error>()
            .is_some_and(|e| e.kind() == std::io::ErrorKind::BrokenPipe);
        if is_pipe { Exit::Done } else { output::complain(&error) }
    });
    ExitCode::from(exit as u8)
}

const STRAGGLERS: std::time::Duration = std::time::Duration::from_secs(2);

fn run(builds: Builds) -> Result<Exit> {
    let Cli { command } = config::parse()?;
    // The server's network work is light, and one thread does it without waking another.
    let runtime = match &command {
        Command::Serve(serve) if serve.network_threads() > 1 => tokio::runtime::Builder::new_multi_thread()
            .worker_threads(serve.network_threads())
            .enable_all()
            .build()?,
        _ => tokio::runtime::Builder::new_current_thread().enable_all().build()?,
    };
    let exit = runtime.block_on(async {
        match command {
            Command::Serve(command) => command.run(builds).await,
            Command::Demo(command) => command.run().await,
            Command::Verify(command) => command.run(builds).await,
            Command::Verdicts(command) => command.run().await,
            Command::Record(command) => command.run().await,
            Command::Players(command) => command.run().await,
            Command::Stats(command) => command.run().await,
            Command::Rerule(command) => command.run().await,
            Command::Resolve(command) => command.run().await,
            Command::Games(command) => command.run(builds).await,
            Command::Trace(command) => command.run(builds),
            Command::Diff(command) => command.run(builds),
            Command::Check(command) => command.run(builds),
            Command::Bots(command) => command.run().await,
            Command::Trial(command) => command.run(),
        }
    });
    // A write to a disk that has hung must not keep the process alive.
    runtime.shutdown_timeout(STRAGGLERS);
    exit
}
