//! `arbiter rerule` and `arbiter resolve`.

use anyhow::{Context, Result};
use arbiter_proto::{
    Outcome, ReruleRequest, ReruleResponse, ResolveRequest, SeatOutcome, Standing, Status, Verdict, Worded,
};
use clap::{ArgGroup, Args};
use futures::StreamExt;

use super::Exit;
use super::output::{self, Format};
use super::remote::{Filter, Server};

/// How many requests are under way at once.
const REQUESTS: usize = 8;

#[derive(Args)]
pub struct Rerule {
    /// Battles' ids
    battles: Vec<String>,
    #[command(flatten)]
    filter: Filter,
    /// Run this build instead of the one that last ruled on each battle
    #[arg(long, value_name = "BUILD")]
    with_build: Option<String>,
    /// Show what would change, and store nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    server: Server,
    #[command(flatten)]
    format: Format,
}

/// Makes a call for each battle, and goes on past those that fail.
async fn each<T, F>(battles: Vec<String>, call: impl Fn(String) -> F) -> (Vec<T>, Exit)
where
    F: Future<Output = Result<tonic::Response<T>, tonic::Status>>,
{
    let (bar, mut done, mut exit) = (output::progress(battles.len()), Vec::new(), Exit::Done);
    let mut calls = futures::stream::iter(battles).map(call).buffered(REQUESTS);
    while let Some(result) = calls.next().await {
        bar.inc(1);
        match result {
            Ok(response) => done.push(response.into_inner()),
            Err(status) => exit = bar.suspend(|| output::complain(&status.into())),
        }
    }
    (done, exit)
}

impl Rerule {
    pub async fn run(self) -> Result<Exit> {
        let mut calls = self.server.connect().await?;
        let battles = self.filter.choose(&mut calls, self.battles, true).await?;
        let (done, exit) = each(battles, |battle_id| {
            let with_build = self.with_build.clone().unwrap_or_default();
            let (mut calls, request) =
                (calls.clone(), ReruleRequest { battle_id, with_build, dry_run: self.dry_run });
            async move { calls.rerule(request).await }
        })
        .await;
        if self.format.json {
            return done.iter().try_for_each(|response| output::json(&response.verdict)).map(|()| exit);
        }
        if done.is_empty() {
            return Ok(exit);
        }
        let changes: Vec<_> = done.iter().filter(|response| response.changed).map(change_row).collect();
        let tally = format!(
            "{} of {} verdicts {}.",
            changes.len(),
            done.len(),
            if self.dry_run { "would change" } else { "changed" }
        );
        if !changes.is_empty() {
            output::table(["Battle", "Before", "After", "Why"], changes)?;
        }
        output::line(tally).map(|()| exit)
    }
}

fn change_row(response: &ReruleResponse) -> [String; 4] {
    let row = |verdict: &Option<Verdict>| verdict.as_ref().map(output::verdict_row).unwrap_or_default();
    let ([_, old_status, old_seats, _], [battle, status, seats, why]) =
        (row(&response.before), row(&response.verdict));
    [battle, format!("{old_status}\n{old_seats}"), format!("{status}\n{seats}"), why]
}

#[derive(Args)]
#[command(group(ArgGroup::new("decision").required(true)))]
pub struct Resolve {
    /// Battles' ids
    battles: Vec<String>,
    #[command(flatten)]
    filter: Filter,
    /// Settle them, on the shadow's outcome unless --outcome names another
    #[arg(long, group = "decision")]
    settle: bool,
    /// Void them
    #[arg(long, group = "decision")]
    void: bool,
    /// Each seat's result, as in `win,loss`, or a whole outcome as a verdict's JSON has it
    #[arg(long, conflicts_with = "void", value_parser = outcome)]
    outcome: Option<Outcome>,
    /// Why. It is stored in the verdict
    #[arg(long)]
    reason: String,
    #[command(flatten)]
    server: Server,
    #[command(flatten)]
    format: Format,
}

fn outcome(text: &str) -> Result<Outcome> {
    if text.trim_start().starts_with('{') {
        return serde_json::from_str(text).context("it is not an outcome");
    }
    let seat = |word: &str| {
        Standing::from_word(word.trim())
            .map(|result| SeatOutcome { result: result.into(), ..Default::default() })
    };
    Ok(Outcome { seats: text.split(',').map(seat).collect::<Result<_, _>>().map_err(anyhow::Error::msg)? })
}

impl Resolve {
    pub async fn run(mut self) -> Result<Exit> {
        if self.filter != Filter::default() {
            self.filter.status.get_or_insert(Status::Held);
        }
        let mut calls = self.server.connect().await?;
        let battles = self.filter.choose(&mut calls, self.battles, false).await?;
        let status = if self.settle { Status::Settled } else { Status::Void }.into();
        let (done, exit) = each(battles, |battle_id| {
            let request = ResolveRequest {
                battle_id,
                status,
                outcome: self.outcome.clone(),
                reason: self.reason.clone(),
            };
            let mut calls = calls.clone();
            async move { calls.resolve(request).await }
        })
        .await;
        let verdicts: Vec<_> = done.into_iter().filter_map(|response| response.verdict).collect();
        if !verdicts.is_empty() || exit == Exit::Done {
            self.format.verdicts(&verdicts)?;
        }
        Ok(exit)
    }
}
