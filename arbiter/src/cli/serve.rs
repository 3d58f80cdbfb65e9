//! `arbiter serve`.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result};
use bytesize::ByteSize;
use clap::{Args, Parser};
use futures::FutureExt;
use futures::future::try_join;
use humantime::Duration;
use tracing_subscriber::EnvFilter;
use tracing_subscriber::filter::LevelFilter;

use super::Exit;
use super::access::{Access, Subscriptions, bind};
use super::games::GamesDir;
use crate::battle::guard::Thresholds;
use crate::engine::{Engine, Settings, default_max_memory};
use crate::hosts::Builds;
use crate::store::Store;
use crate::{logs, rpc};

/// How many workers one network thread can keep busy.
const WORKERS_PER_NETWORK_THREAD: usize = 4;

#[derive(Args)]
pub struct Serve {
    /// A TOML file of settings. Its keys are these flags' names
    #[arg(long, env = "ARBITER_CONFIG", value_name = "FILE")]
    config: Option<PathBuf>,
    /// Where to serve gRPC
    #[arg(long, env = "ARBITER_LISTEN", value_name = "ADDR", default_value = super::remote::DEFAULT)]
    listen: String,
    /// Where to serve the console, /metrics, /live and /ready
    #[arg(long, env = "ARBITER_ADMIN", value_name = "ADDR", default_value = "127.0.0.1:7701")]
    admin: String,
    /// The folder for the SQLite database
    #[arg(long, env = "ARBITER_DATA", value_name = "DIR", default_value = "arbiter-data")]
    data: PathBuf,
    /// Use PostgreSQL instead: postgres://USER:PASSWORD@HOST:PORT/NAME
    // It is plain text here because clap quotes a value that it cannot parse.
    #[arg(long, env = "ARBITER_DATABASE", value_name = "URL", hide_env_values = true)]
    database: Option<String>,
    #[command(flatten)]
    games: GamesDir,
    /// What to log: a level, or a list of filters such as `info,arbiter=debug`
    #[arg(long, env = "ARBITER_LOG", value_name = "FILTER", default_value = "info", value_parser = log_filter)]
    log: String,
    /// How to write the log
    #[arg(long, env = "ARBITER_LOG_FORMAT", value_name = "FORMAT", default_value = "text")]
    log_format: logs::Format,
    #[command(flatten)]
    tuning: Tuning,
    #[command(flatten)]
    access: Access,
    #[command(flatten)]
    subscriptions: Subscriptions,
}

#[derive(Parser)]
pub struct Tuning {
    /// Threads that step live battles [default: one for each core]
    #[arg(long, env = "ARBITER_WORKERS", value_name = "N")]
    workers: Option<NonZeroUsize>,
    /// The most live battles; more are refused, to be sent again
    #[arg(long, env = "ARBITER_MAX_BATTLES", value_name = "N", default_value_t = 100_000, value_parser = clap::value_parser!(u32).range(1..))]
    max_battles: u32,
    /// The memory past which battles are refused, such as 2GiB [default: 70% of the cgroup's or the machine's]
    #[arg(long, env = "ARBITER_MAX_MEMORY", value_name = "SIZE")]
    max_memory: Option<ByteSize>,
    /// How long a battle that lost its stream waits for another
    #[arg(long, env = "ARBITER_RECONNECT_GRACE", value_name = "TIME", default_value = "2m")]
    reconnect_grace: Duration,
    /// How long a battle can be silent. Keep it above the game's longest pause
    #[arg(long, env = "ARBITER_IDLE_TIMEOUT", value_name = "TIME", default_value = "30m")]
    idle_timeout: Duration,
    /// How long a decided battle waits for its end
    #[arg(long, env = "ARBITER_END_GRACE", value_name = "TIME", default_value = "30s")]
    end_grace: Duration,
    /// How long to keep the record of a battle that settled with no finding
    #[arg(long, env = "ARBITER_RECORD_TTL", value_name = "TIME", default_value = "7days")]
    record_ttl: Duration,
    /// The fewest distinct diverging players who can trip the cohort guard
    #[arg(long, env = "ARBITER_GUARD_PLAYERS", value_name = "N", default_value_t = 10, value_parser = clap::value_parser!(u32).range(1..))]
    guard_players: u32,
    /// The share of a platform's or client build's players who must diverge to trip it
    #[arg(long, env = "ARBITER_GUARD_RATE", value_name = "SHARE", default_value = "0.05", value_parser = share)]
    guard_rate: f64,
    /// How far back the cohort guard looks
    #[arg(long, env = "ARBITER_GUARD_WINDOW", value_name = "TIME", default_value = "24h")]
    guard_window: Duration,
}

/// The library would take a mistyped level for a module's name, and log nothing.
fn log_filter(text: &str) -> Result<String, String> {
    let level = |filter: &str| filter.rsplit('=').next().unwrap_or_default().trim().parse::<LevelFilter>();
    match text.split(',').find(|filter| level(filter).is_err()) {
        Some(wrong) => Err(format!("{wrong:?} does not end in off, error, warn, info, debug or trace")),
        None => Ok(text.into()),
    }
}

fn share(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|share| (0.0..=1.0).contains(share)).ok_or("write a number from 0 to 1")
}

impl Tuning {
    pub fn settings(&self) -> Settings {
        Settings {
            workers: self.workers.map_or_else(super::output::cores, usize::from),
            max_battles: self.max_battles as usize,
            max_memory: self.max_memory.map_or_else(default_max_memory, |size| size.as_u64()),
            reconnect_grace: self.reconnect_grace.into(),
            idle_timeout: self.idle_timeout.into(),
            end_grace: self.end_grace.into(),
            record_ttl: self.record_ttl.into(),
            guard: Thresholds { players: self.guard_players, rate: self.guard_rate },
            guard_window: self.guard_window.into(),
        }
    }
}

pub async fn stop_signal() -> std::io::Result<()> {
    let mut terminate = tokio::signal::unix::signal(tokio::signal::unix::SignalKind::terminate())?;
    tokio::select! {
        interrupted = tokio::signal::ctrl_c() => interrupted,
        _ = terminate.recv() => Ok(()),
    }
}

impl Serve {
    pub fn network_threads(&self) -> usize {
        self.tuning.settings().workers.div_ceil(WORKERS_PER_NETWORK_THREAD)
    }

    pub async fn run(self, builds: Builds) -> Result<Exit> {
        logs::install(EnvFilter::try_new(&self.log).context("--log")?, self.log_format);
        // With huge pages, memory that is freed is seldom given back, and it creeps up. They gain nothing here.
        _ = rustix::thread::disable_transparent_huge_pages(true);
        let (gate, relays) = (self.access.gate()?, self.subscriptions.relays()?);
        let listener = bind(&gate, "listen", &self.listen).await?;
        let admin = bind(&gate, "admin", &self.admin).await?;
        self.access.warn_of_plain_text(&listener);
        let store = match &self.database {
            Some(url) => Store::connect(url).await?,
            None => Store::open(&self.data)
                .await
                .with_context(|| format!("cannot open the database in {}", self.data.display()))?,
        };
        let builds = self.games.admit(builds, &self.data, &store).await?;
        let engine = Engine::start(self.tuning.settings(), Arc::new(builds), store.clone()).await;
        println!("listening on {}, admin on {}", listener.local_addr()?, admin.local_addr()?);
        // A script may read the first line and then close the pipe.
        _ = super::output::line(format!("the console is at http://{}/", admin.local_addr()?));

        let drain = async {
            stop_signal().await?;
            tracing::info!("stopping");
            engine.draining.cancel();
            std::future::pending().await
        };
        let subscribed = rpc::subscribe(engine.clone(), relays).map(Ok);
        tokio::select! {
            served = try_join(rpc::serve_behind(&gate, engine.clone(), listener), subscribed) => served?.0,
            served = rpc::serve_admin(&gate, engine.clone(), admin) => served?,
            failed = drain => return failed,
        }
        store.close().await;
        Ok(Exit::Done)
    }
}
