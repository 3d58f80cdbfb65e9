//! `arbiter demo`.

use std::sync::Arc;

use anyhow::Result;
use arbiter_sdk::security::Gate;
use arena::Mode::{self, Duel, Dungeon, Team};
use clap::{Args, Parser, ValueEnum};
use futures::future::try_join;
use futures::{TryFutureExt, TryStreamExt};
use tokio::net::TcpListener;

use super::access::bind;
use super::bots::{Ruled, stream_to};
use super::output::{self, Format};
use super::{Exit, serve, traffic};
use crate::bots::{Plan, Scenario};
use crate::engine::Engine;
use crate::rpc;
use crate::store::Store;

const PROGRAMME: [(Scenario, Mode); 10] = [
    (Scenario::Honest, Team),
    (Scenario::Quitter, Duel),
    (Scenario::GodMode, Duel),
    (Scenario::NoCooldown, Dungeon),
    (Scenario::ForgedResult, Duel),
    (Scenario::IllegalInput, Duel),
    (Scenario::RageDesync, Duel),
    (Scenario::ExtraRandom, Duel),
    (Scenario::FloatDrift, Dungeon),
    (Scenario::WrongShadow, Duel),
];

/// How long a demo that is kept holds the record of a battle with no finding.
const RECORD_TTL: &str = "30m";

#[derive(Args)]
pub struct Demo {
    /// Leave the server and its console up, with battles arriving, until interrupted
    #[arg(long, conflicts_with = "json")]
    keep: bool,
    /// Where to serve the console, on loopback [default: any free port]
    #[arg(long, value_name = "ADDR", requires = "keep")]
    admin: Option<String>,
    #[command(flatten)]
    format: Format,
}

fn plan((scenario, mode): (Scenario, Mode)) -> Plan {
    Plan { seats: (mode == Dungeon).then_some(2), ..Plan::new(scenario, mode, "demo") }
}

impl Demo {
    pub async fn run(self) -> Result<Exit> {
        let data = tempfile::tempdir()?;
        let settings = serve::Tuning::try_parse_from(["demo", "--record-ttl", RECORD_TTL])?.settings();
        let store = Store::open(data.path()).await?;
        let engine = Engine::start(settings, crate::reference_builds().into(), store.clone()).await;
        let played = tokio::select! {
            biased;
            _ = serve::stop_signal() => if self.keep { Ok(()) } else { Err(anyhow::anyhow!("interrupted")) },
            played = self.play(&engine) => played,
        };
        engine.draining.cancel();
        store.close().await;
        data.close()?;
        played.map(|()| Exit::Done)
    }

    async fn play(&self, engine: &Arc<Engine>) -> Result<()> {
        let (gate, any_port) = (Gate::default(), "127.0.0.1:0");
        let admin = bind(&gate, "admin", self.admin.as_deref().unwrap_or(any_port)).await?;
        let listener = TcpListener::bind(any_port).await?;
        let address = listener.local_addr()?.to_string().parse()?;
        tokio::spawn(rpc::serve(engine.clone(), listener));
        let plans = PROGRAMME.into_iter().map(plan);
        self.print(&stream_to(&address, plans).await?.try_collect::<Vec<_>>().await?)?;
        if self.keep {
            output::line(format!(
                "\nBattles keep arriving at {address}. Ctrl-C stops the server and deletes its data."
            ))?;
            output::line(format!("The console is at http://{}/", admin.local_addr()?))?;
            let console = rpc::serve_admin(&gate, engine.clone(), admin).err_into();
            try_join(console, traffic::send(&address)).await?;
        }
        Ok(())
    }

    fn print(&self, ruled: &[Ruled]) -> Result<()> {
        if self.format.json {
            return ruled.iter().try_for_each(output::json);
        }
        let row = |((scenario, mode), ruled): (&(Scenario, Mode), &Ruled)| {
            let story =
                scenario.to_possible_value().and_then(|value| value.get_help().map(ToString::to_string));
            let [_, status, seats, why] = output::verdict_row(&ruled.verdict);
            [
                format!("{scenario}, {}\n{}", mode.name(), story.unwrap_or_default()),
                format!("{status}\n{seats}"),
                why,
            ]
        };
        output::line(
            "Bots played these battles through gRPC. The arbiter saw only their frames and reports.",
        )?;
        output::table(["What the bots did", "Verdict", "Why"], PROGRAMME.iter().zip(ruled).map(row))
    }
}
