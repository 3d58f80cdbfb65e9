//! `arbiter bots`.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};
use arbiter_proto::Verdict;
use arbiter_sdk::{Address, Client};
use arena::Mode;
use clap::Args;
use futures::{Stream, StreamExt, TryStreamExt};
use serde::Serialize;
use serde_json::json;

use super::Exit;
use super::access::Caller;
use super::output::{self, Format};
use crate::bots::{Plan, Played, Scenario, Truth, pass_on, play};
use crate::tools::file_name;

/// How long a battle waits for its verdict.
pub const PATIENCE: Duration = Duration::from_secs(60);
/// How many battles wait for their verdicts at once.
const IN_FLIGHT: usize = 32;

#[derive(Args)]
pub struct Bots {
    /// What goes on in each battle
    #[arg(long, value_name = "NAME", default_value = "honest", ignore_case = true)]
    scenario: Scenario,
    /// duel, team or dungeon [default: duel, or team if the scenario needs four seats]
    #[arg(long)]
    mode: Option<Mode>,
    /// How many battles to play
    #[arg(long, value_name = "N", default_value_t = 1)]
    battles: usize,
    /// The same arguments and seed give the same battles
    #[arg(long, value_name = "S", default_value_t = 1)]
    seed: u64,
    /// How many play in a dungeon [default: 1 to 4]
    #[arg(long, value_name = "N")]
    seats: Option<usize>,
    /// About how long each battle lasts, in game time. A dungeon ends when its heroes fall, within minutes
    #[arg(long, value_name = "N", default_value_t = 30, value_parser = clap::value_parser!(u32).range(5..=86_400))]
    seconds: u32,
    /// Leave alerts unanswered
    #[arg(long)]
    no_evidence: bool,
    /// Stream the battles to this arbiter
    #[arg(long, value_name = "ADDR", required_unless_present = "out", conflicts_with = "out")]
    server: Option<Address>,
    #[command(flatten)]
    caller: Caller,
    /// Write the battles' records into this folder
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    #[command(flatten)]
    format: Format,
}

#[derive(Serialize)]
pub struct Ruled {
    pub verdict: Verdict,
    pub truth: Truth,
}

/// Plays on every core, and yields the battles in order.
fn play_all(plans: impl Iterator<Item = Plan>) -> impl Stream<Item = Result<Played>> {
    let playing = |plan| async move { tokio::task::spawn_blocking(move || play(&plan)).await? };
    futures::stream::iter(plans).map(playing).buffered(output::cores())
}

/// Plays the battles and streams them to an arbiter, as a battle server would.
pub async fn stream_to(
    server: &Address,
    plans: impl Iterator<Item = Plan>,
) -> Result<impl Stream<Item = Result<Ruled>>> {
    // The client would wait in silence for an arbiter that is absent or refuses it.
    server.connect().await?.shadow(futures::stream::empty()).await?;
    let client = Client::with_credentials([server.to_string()], server.credentials())?;
    Ok(play_all(plans).map_ok(move |played| send(client.clone(), played)).try_buffered(IN_FLIGHT))
}

async fn send(client: Client, played: Played) -> Result<Ruled> {
    let battle = client.open((*played.assessed.setup).clone())?;
    played.events.iter().for_each(|event| pass_on(&battle, event));
    Ok(Ruled { verdict: battle.end(PATIENCE).await?, truth: played.truth })
}

impl Bots {
    fn plan(&self, number: usize) -> Plan {
        let mode = self.mode.unwrap_or(if self.scenario.least_seats() > 2 { Mode::Team } else { Mode::Duel });
        let options = [
            self.seats.map(|seats| format!("-{seats}p")),
            (self.seconds != 30).then(|| format!("-{}s", self.seconds)),
            self.no_evidence.then(|| "-bare".into()),
        ];
        let options: String = options.into_iter().flatten().collect();
        let plan = Plan::new(
            self.scenario,
            mode,
            format_args!("s{}{options}-{number}of{}", self.seed, self.battles),
        );
        Plan { seats: self.seats, seconds: self.seconds, evidence: !self.no_evidence, ..plan }
    }

    pub async fn run(self) -> Result<Exit> {
        self.plan(1).seat_range().map_err(anyhow::Error::msg)?;
        let (plans, bar) =
            ((1..=self.battles).map(|number| self.plan(number)), output::progress(self.battles));
        if let Some(server) = &self.server {
            let server = &self.caller.at(server)?;
            let (mut ruled, mut verdicts) = (Box::pin(stream_to(server, plans).await?), Vec::new());
            while let Some(ruled) = ruled.try_next().await? {
                bar.inc(1);
                if self.format.json {
                    bar.suspend(|| output::json(&ruled))?
                } else {
                    verdicts.push(ruled.verdict)
                }
            }
            drop(bar);
            self.format.verdicts(&verdicts)?;
        } else if let Some(out) = &self.out {
            std::fs::create_dir_all(out).with_context(|| out.display().to_string())?;
            let mut played = Box::pin(play_all(plans));
            while let Some(Played { assessed, truth, .. }) = played.try_next().await? {
                let (battle_id, path) =
                    (&assessed.setup.battle_id, out.join(file_name(&assessed.setup.battle_id)));
                assessed.record.write(&path).with_context(|| path.display().to_string())?;
                let file = path.to_string_lossy();
                bar.inc(1);
                bar.suspend(|| match self.format.json {
                    true => output::json(&json!({ "battle_id": battle_id, "file": file, "truth": truth })),
                    false => output::line(file),
                })?;
            }
        }
        Ok(Exit::Done)
    }
}
