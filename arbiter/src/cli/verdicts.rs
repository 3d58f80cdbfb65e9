//! `arbiter verdicts` and `arbiter players`.

use anyhow::{Context, Result};
use arbiter_proto::{
    Cohort, GetPlayerRequest, GetVerdictRequest, Ruling, SeatVerdict, Verdict, WatchVerdictsRequest, Worded,
};
use clap::Subcommand;

use super::Exit;
use super::output::{self, Format, line};
use super::remote::{Filter, Server};

#[derive(Subcommand)]
pub enum Verdicts {
    /// List battles' latest verdicts, newest first
    List {
        #[command(flatten)]
        filter: Filter,
        /// The most to list [default: 50 in a table, and all with --json]
        #[arg(long, value_name = "N")]
        limit: Option<usize>,
        #[command(flatten)]
        server: Server,
        #[command(flatten)]
        format: Format,
    },
    /// Show a verdict with its findings
    Show {
        /// The battle's id
        battle: String,
        /// An earlier revision
        #[arg(long, value_name = "N")]
        revision: Option<u32>,
        #[command(flatten)]
        server: Server,
        #[command(flatten)]
        format: Format,
    },
    /// Print every revision in order, and wait for more
    Watch {
        /// Begin after the revision with this cursor
        #[arg(long, value_name = "CURSOR", default_value_t = 0)]
        after: i64,
        #[command(flatten)]
        server: Server,
        #[command(flatten)]
        format: Format,
    },
}

const TABLE_ROWS: usize = 50;

impl Verdicts {
    pub async fn run(self) -> Result<Exit> {
        match self {
            Self::List { filter, limit, server, format } => {
                let most = limit.unwrap_or(if format.json { usize::MAX } else { TABLE_ROWS });
                let verdicts =
                    filter.fetch(&mut server.connect().await?, false, most, |verdict| verdict).await?;
                format.verdicts(&verdicts)?;
                if limit.is_none() && verdicts.len() == most {
                    eprintln!("These are the latest {most}; --limit shows more.");
                }
            }
            Self::Show { battle, revision, server, format } => {
                let request = GetVerdictRequest { battle_id: battle, revision: revision.unwrap_or(0) };
                let verdict = server
                    .connect()
                    .await?
                    .get_verdict(request)
                    .await?
                    .into_inner()
                    .verdict
                    .unwrap_or_default();
                if format.json { output::json(&verdict)? } else { show(&verdict)? }
            }
            Self::Watch { after, server, format } => watch(&server, after, format).await?,
        }
        Ok(Exit::Done)
    }
}

async fn watch(server: &Server, mut cursor: i64, format: Format) -> Result<()> {
    let request = WatchVerdictsRequest { after_cursor: cursor };
    let mut feed = server.connect().await?.watch_verdicts(request).await?.into_inner();
    while let Some(response) =
        feed.message().await.with_context(|| format!("the feed broke off; go on with --after {cursor}"))?
    {
        let verdict = response.verdict.unwrap_or_default();
        cursor = verdict.cursor;
        if format.json {
            output::json(&verdict)?;
        } else {
            let [battle, status, seats, _] = output::verdict_row(&verdict);
            line(format!(
                "{cursor:>6}  {battle}  revision {}  {status}  {}",
                verdict.revision,
                seats.replace('\n', "; ")
            ))?;
        }
    }
    Ok(())
}

fn show(verdict: &Verdict) -> Result<()> {
    let Verdict { battle_id, game, build, mode, revision, summary, .. } = verdict;
    line(format!(
        "{battle_id}: {game} {build}, {mode}; revision {revision}, {}",
        output::time(verdict.ruled_at_ms)
    ))?;
    if let Some(assessment) =
        verdict.assessment.as_ref().filter(|assessment| !assessment.build_identity.is_empty())
    {
        line(format!("The shadow ran build {} ({}).", assessment.build, assessment.build_identity))?;
    }
    line(summary)?;
    let row = |seat: &SeatVerdict| {
        let outcome = verdict.outcome_of(seat);
        let values = outcome
            .into_iter()
            .flat_map(|outcome| &outcome.values)
            .map(|(name, value)| format!("\n{name} {value}"));
        let result = output::result(verdict, seat) + &values.collect::<String>();
        [
            seat.seat.to_string(),
            format!("{}\n{}", seat.player_id, seat.platform),
            result,
            seat.ruling().to_string(),
            seat.summary.clone(),
        ]
    };
    output::table(["Seat", "Player", "Result", "Ruling", "Why"], verdict.seats.iter().map(row))?;
    for seat in &verdict.seats {
        for finding in &seat.findings {
            line(format!("\nSeat {}, {}: {}", seat.seat, finding.cause(), finding.detail))?;
            if let Some(mismatch) = finding.first_mismatch {
                let last_match = finding.last_match.map_or("none".into(), |frame| frame.to_string());
                let healed = if finding.healed { "healed" } else { "not healed" };
                line(format!("  last match {last_match}, first mismatch {mismatch}, {healed}"))?;
            }
            finding.context.iter().try_for_each(|entry| line(format!("  {entry}")))?;
        }
        for (kind, count) in &seat.dropped {
            line(format!(
                "\nSeat {}: {count} {kind} events were malformed or over budget, and were dropped.",
                seat.seat
            ))?;
        }
    }
    if verdict.cohorts.is_empty() { Ok(()) } else { cohorts(&verdict.cohorts) }
}

fn cohorts(cohorts: &[Cohort]) -> Result<()> {
    let row = |cohort: &Cohort| {
        let guard = if cohort.tripped { "tripped" } else { "clear" };
        [
            format!("{} {}", cohort.kind(), cohort.label()),
            cohort.players.to_string(),
            share(cohort.diverged, cohort.players),
            guard.into(),
        ]
    };
    line("")?;
    output::table(["Cohort", "Recent players", "Diverged", "Guard"], cohorts.iter().map(row))
}

fn share(part: u32, whole: u32) -> String {
    format!("{part} ({:.1}%)", 100.0 * f64::from(part) / f64::from(whole.max(1)))
}

#[derive(Subcommand)]
pub enum Players {
    /// Show a player's rulings and faulted battles, beside their cohorts' rates
    Show {
        /// The player's id
        player: String,
        #[command(flatten)]
        server: Server,
        #[command(flatten)]
        format: Format,
    },
}

const RECENT_BATTLES: usize = 10;

impl Players {
    pub async fn run(self) -> Result<Exit> {
        let Self::Show { player: player_id, server, format } = self;
        let mut calls = server.connect().await?;
        let player = calls.get_player(GetPlayerRequest { player_id: player_id.clone() }).await?.into_inner();
        if format.json {
            return output::json(&player).map(|()| Exit::Done);
        }
        let count = |word: &&str| format!("{} {word}", player.rulings.get(*word).unwrap_or(&0));
        line(format!(
            "{player_id}: {} battles; {}",
            player.battles,
            Ruling::WORDS.iter().map(count).collect::<Vec<_>>().join(", ")
        ))?;
        let (diverged, faulted) =
            (share(player.diverged, player.battles), share(player.faulted, player.battles));
        line(format!("Diverged in {diverged}. The game faulted in {faulted}."))?;
        cohorts(&player.cohorts)?;
        let filter = Filter { player: Some(player_id), ..Filter::default() };
        format.verdicts(&filter.fetch(&mut calls, false, RECENT_BATTLES, |verdict| verdict).await?)?;
        Ok(Exit::Done)
    }
}
