//! The battle server and its bots, from the command line.

use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use arbiter_sdk::proto::{Status, Verdict};
use arbiter_sdk::{Client, Unsettled};
use battle_server::bot::Bot;
use battle_server::net::Transport;
use battle_server::net::impair::Impairment;
use battle_server::{Server, Settings};
use clap::{Args, Parser};
use sim_core::playout::{Options, Policy, Release, Upload};
use sim_core::telemetry::Label;

const ADDRESS: &str = "127.0.0.1:7800";

/// A lockstep battle server for arena, and bots to play on it
#[derive(Parser)]
enum Command {
    /// Run rooms
    Serve(Serve),
    /// Play one battle
    Bot(Play),
}

#[derive(Args)]
struct Serve {
    /// For both TCP and KCP
    #[arg(long, default_value = ADDRESS)]
    listen: SocketAddr,
    /// The arbiter's HOST:PORT
    #[arg(long, default_value = "127.0.0.1:7700")]
    arbiter: String,
    /// duel, team or dungeon
    #[arg(long, default_value = "duel")]
    mode: arena::Mode,
    /// A battle's time limit
    #[arg(long, default_value_t = 30)]
    seconds: u16,
    /// Where this server is, for telemetry
    #[arg(long, default_value = "local")]
    location: String,
    /// Where to keep the records that got no verdict
    #[arg(long, default_value = "unsettled")]
    unsettled: PathBuf,
}

#[derive(Args)]
struct Play {
    /// The player's id
    player: String,
    /// The battle server
    #[arg(long, default_value = ADDRESS)]
    server: SocketAddr,
    /// The room to join or open
    #[arg(long, default_value = "lobby")]
    room: String,
    /// How to reach the battle server
    #[arg(long, default_value = "tcp")]
    transport: Transport,
    /// How many frames a release runs
    #[arg(long, default_value = "adaptive")]
    policy: Policy,
    /// logic, draw or top-up
    #[arg(long, default_value = "logic")]
    release: Release,
    /// before-logic, after-logic or before-draw
    #[arg(long, default_value = "before-draw")]
    upload: Upload,
    /// Drop at this frame, and rejoin two seconds later
    #[arg(long, value_name = "FRAME")]
    drop_at: Option<u32>,
    /// Rejoin from a snapshot, not from frame 0
    #[arg(long)]
    snapshot: bool,
    #[command(flatten)]
    impairment: Impairment,
}

/// Nothing is paid on a client's word, or on any verdict but a settled one.
fn settle(fate: Result<Verdict, Unsettled>, folder: &Path) -> Result<()> {
    match fate {
        Ok(verdict) => {
            println!("battle {}: {}", verdict.battle_id, verdict.summary);
            let outcome = verdict.outcome.as_ref().filter(|_| verdict.status() == Status::Settled);
            for (seat, won) in verdict.seats.iter().zip(outcome.iter().flat_map(|outcome| &outcome.seats)) {
                let gold = won.values.get("loot").unwrap_or(&0);
                println!("  pay {} {gold} gold ({}, {})", seat.player_id, won.result(), seat.ruling());
            }
        }
        Err(unsettled) => {
            std::fs::create_dir_all(folder)?;
            let path = folder.join(format!("{:016x}.arb", getrandom::u64().map_err(anyhow::Error::msg)?));
            unsettled.record.write(&path)?;
            println!("nothing paid: {unsettled}. Submit {} with `arbiter verify --server`.", path.display());
        }
    }
    Ok(())
}

async fn serve(args: Serve) -> Result<()> {
    let settings = Settings {
        mode: args.mode,
        config: arena::Config { time_limit_frames: u32::from(args.seconds) * 30, ..arena::Config::default() },
        location: args.location,
        rejoin_frames: 30 * 20,
        patience: Duration::from_secs(60),
    };
    let (server, arbiter) = (Server::bind(args.listen).await?, Client::new([args.arbiter])?);
    let [tcp, kcp] = server.addresses()?;
    println!("listening for TCP on {tcp}, and for KCP on {kcp}");
    let complain = |error| tracing::error!(%error, "cannot keep an unsettled record");
    server.run(arbiter, settings, |fate| settle(fate, &args.unsettled).unwrap_or_else(complain)).await;
    Ok(())
}

async fn play(args: Play) -> Result<()> {
    let Play { player, server, room, transport, policy, release, upload, drop_at, snapshot, impairment } =
        args;
    let bot = Bot {
        server,
        transport,
        impairment,
        room,
        player: player.clone(),
        options: Options { policy, release, upload, ..Options::default() },
        labels: [(Label::Device, "bot".into()), (Label::Os, std::env::consts::OS.into())].into(),
        crash: drop_at.map(|frame| (frame, Duration::from_secs(2))),
        wants_snapshot: snapshot,
        tamper: |_| {},
    };
    let diary = bot.play().await?;
    diary.restored.iter().for_each(|frame| println!("{player} went on from frame {frame}"));
    diary.claim.inspect(|claim| println!("{player} saw the battle end at frame {}", claim.frame));
    Ok(())
}

#[tokio::main]
async fn main() -> Result<()> {
    tracing_subscriber::fmt().with_writer(std::io::stderr).init();
    match Command::parse() {
        Command::Serve(args) => serve(args).await,
        Command::Bot(args) => play(args).await,
    }
}
