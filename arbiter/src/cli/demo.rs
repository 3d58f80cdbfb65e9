//! `arbiter demo`.

use std::sync::Arc;

use anyhow::Result;
use arena::Mode::{self, Duel, Dungeon, Team};
use clap::{Args, Parser, ValueEnum};
use futures::TryStreamExt;
use tokio::net::TcpListener;

use super::bots::{Ruled, stream_to};
use super::output::{self, Format};
use super::{Exit, serve};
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

#[derive(Args)]
pub struct Demo {
    #[command(flatten)]
    format: Format,
}

async fn play(engine: &Arc<Engine>) -> Result<Vec<Ruled>> {
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let address = listener.local_addr()?.to_string().parse()?;
    tokio::spawn(rpc::serve(engine.clone(), listener));
    let plan = |(scenario, mode)| Plan {
        seats: (mode == Dungeon).then_some(2),
        ..Plan::new(scenario, mode, "demo")
    };
    stream_to(&address, PROGRAMME.into_iter().map(plan)).await?.try_collect().await
}

impl Demo {
    pub async fn run(self) -> Result<Exit> {
        let data = tempfile::tempdir()?;
        let (store, settings) =
            (Store::open(data.path()).await?, serve::Tuning::try_parse_from(["demo"])?.settings());
        let engine = Engine::start(settings, crate::reference_builds().into(), store.clone()).await;
        let ruled = tokio::select! {
            ruled = play(&engine) => ruled,
            _ = tokio::signal::ctrl_c() => Err(anyhow::anyhow!("interrupted")),
        };
        engine.draining.cancel();
        store.close().await;
        data.close()?;

        let ruled = ruled?;
        if self.format.json {
            return ruled.iter().try_for_each(output::json).map(|()| Exit::Done);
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
        output::table(["What the bots did", "Verdict", "Why"], PROGRAMME.iter().zip(&ruled).map(row))?;
        Ok(Exit::Done)
    }
}
