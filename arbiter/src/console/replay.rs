//! The part of the battle page that needs the record replayed: the timeline and the charts.

use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use arbiter_proto::{Reason, Record, SeatVerdict, Verdict};
use askama::Template;
use sim_core::{Frame, Seat};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use super::chart::{Chart, across};
use super::plot::{Lane, Plot, Tick};
use super::request::Query;
use super::{Console, words};
use crate::hosts::Builds;
use crate::tools::Subject;

/// The most replays at once.
pub const AT_ONCE: usize = 2;
/// How long a page waits for its turn.
const QUEUE: Duration = Duration::from_secs(15);
/// How long a replay may take.
const PATIENCE: Duration = Duration::from_secs(30);
/// The most facts charted, those that differ first.
const CHARTS: usize = 24;
/// How many small charts are in view, if fewer than that differ.
const IN_VIEW: usize = 3;

pub const EXPIRED: &str = "The record has expired, as those of battles that settle with no finding do. The verdict and \
                           the network figures are kept for good.";

/// What to replay, and how to lay it out.
pub struct Wanted {
    pub query: Query,
    pub verdict: Verdict,
    /// The seats, as the rest of the page lists them.
    pub order: Vec<Seat>,
    pub focus: Seat,
}

#[derive(Template)]
#[template(path = "no_replay.html")]
struct NoReplay(String);

#[derive(Template)]
#[template(path = "replay.html")]
struct Section<'a> {
    wanted: &'a Wanted,
    plot: &'a Plot,
    frame_us: u32,
    /// Why a part is missing, or not to be trusted.
    notes: Vec<String>,
    charts: Vec<Chart<'a>>,
    /// How many facts the game declares; `None` without the game.
    declared: Option<usize>,
}

/// The section's markup. Dropping the future, as a closed connection does, stops the replay.
pub async fn section(console: Console, wanted: Wanted) -> String {
    replayed(console, wanted).await.unwrap_or_else(|why| NoReplay(format!("{why:#}")).to_string())
}

async fn replayed(Console { engine, replays }: Console, wanted: Wanted) -> Result<String> {
    let place = timeout(QUEUE, replays.acquire_owned()).await.ok();
    let place = place.context("Other battles are being replayed. Reload the page to try again.")??;
    let record = engine.store.record(&wanted.verdict.battle_id).await.context("The record cannot be read")?;
    let (record, builds, gone) = (record.context(EXPIRED)?, engine.builds.clone(), CancellationToken::new());
    let (_waiting, deadline) = (gone.clone().drop_guard(), Instant::now() + PATIENCE);
    let work = move || {
        let _place = place;
        draw(&builds, record, &wanted, || !gone.is_cancelled() && Instant::now() < deadline)
    };
    engine.run_aside(work).await.context("The replay failed. The arbiter’s log says why.")?
}

fn draw(builds: &Builds, record: Record, wanted: &Wanted, may_go_on: impl Fn() -> bool) -> Result<String> {
    let (verdict, setup) = (&wanted.verdict, record.setup()?);
    let assessment = verdict.assessment.as_ref().context("This verdict has no assessment.")?;
    let mut plot = Plot::read(&record, setup.seats.len(), assessment.frames, wanted.focus)?;
    let (subject, mut notes) =
        (Subject::new(builds, record, Some(&assessment.build)).map(Subject::alone), Vec::new());
    match &subject {
        Ok(subject) => {
            if ![subject.identity(), ""].contains(&&*assessment.build_identity) {
                notes.push(format!(
                    "This replay ran {}, and the ruling {}.",
                    subject.identity(),
                    assessment.build_identity
                ));
            }
            notes.extend(
                plot.replay(subject, may_go_on).err().map(|why| format!("The replay ends early: {why:#}")),
            );
        }
        Err(why) => notes.push(format!("The reports cannot be checked or charted: {why:#}.")),
    }
    plot.finish();
    if assessment.reason() == Reason::Nondeterministic {
        notes.push(
            "This game plays differently each time, so this replay may not be the run that was ruled on."
                .into(),
        );
    }
    notes.extend(
        plot.is_cut
            .then(|| "There are too many reports to show all. The charted seat’s are complete.".into()),
    );
    let names: Option<Vec<_>> =
        subject.as_ref().ok().map(|it| it.spec().facts.iter().map(|fact| &*fact.name).collect());
    let (charts, declared) =
        (charts(&plot, names.as_deref().unwrap_or_default(), wanted), names.as_ref().map(Vec::len));
    Ok(Section { wanted, plot: &plot, frame_us: setup.frame_us, notes, charts, declared }.render()?)
}

/// The fact that a finding names comes first, then the game's first, then those that differ.
fn charts<'a>(
    plot: &'a Plot,
    names: &[&'a str],
    Wanted { verdict, focus, .. }: &'a Wanted,
) -> Vec<Chart<'a>> {
    let others = || verdict.seats.iter().zip(&plot.rivals).filter(|(seat, _)| seat.seat != *focus);
    let chart = |(index, (&name, points)): (usize, (_, &'a Vec<_>))| {
        let rivals = others().filter(|_| index == 0).map(|(seat, points)| (&*seat.player_id, &points[..]));
        Chart::new(name, points, rivals.collect(), plot.frames)
    };
    let mut charts: Vec<_> = names.iter().zip(&plot.facts).enumerate().map(chart).collect();
    let findings = &verdict.seats[*focus as usize].findings;
    charts.retain(|chart| !chart.points.is_empty());
    charts.sort_by_cached_key(|chart| {
        let differs = chart.first_difference().is_some();
        let is_named = differs && findings.iter().any(|finding| finding.name == chart.name);
        (!is_named, chart.name != names[0], !differs, chart.is_flat())
    });
    charts.truncate(CHARTS);
    charts
}

impl Section<'_> {
    fn focus(&self) -> &SeatVerdict {
        &self.wanted.verdict.seats[self.wanted.focus as usize]
    }

    fn lanes(&self) -> impl Iterator<Item = (&SeatVerdict, &Lane)> {
        let seats = self.wanted.order.iter().map(|&seat| seat as usize);
        seats.map(|seat| (&self.wanted.verdict.seats[seat], &self.plot.lanes[seat]))
    }

    fn x(&self, frame: Frame) -> String {
        across(frame, self.plot.frames)
    }

    fn when(&self, frame: Frame) -> String {
        format!("frame {frame} ({})", words::clock(frame, self.frame_us))
    }

    /// The times at each quarter of the battle.
    fn axis(&self) -> [String; 5] {
        [0, 1, 2, 3, 4].map(|quarter| words::clock(self.plot.frames * quarter / 4, self.frame_us))
    }

    /// A path of a lane's ticks of one kind. Kinds differ in height as well as in colour.
    fn ticks(&self, lane: &Lane, kind: Tick) -> String {
        let stroke = ["50v0", "38v24", "16v68"][kind as usize];
        let ticks = lane.ticks.iter().filter(|(_, tick)| *tick == kind);
        ticks.map(|&(frame, _)| format!("M{} {stroke}", self.x(frame))).collect()
    }

    /// The frames of a seat's findings.
    fn marks(&self, seat: &SeatVerdict) -> Vec<Frame> {
        seat.findings.iter().filter_map(|finding| finding.frame.or(finding.first_mismatch)).collect()
    }

    /// The small charts that are in view, and those that are folded away.
    fn small_charts(&self) -> (&[Chart<'_>], &[Chart<'_>]) {
        let small = self.charts.get(1..).unwrap_or_default();
        let differing =
            small.iter().rposition(|chart| chart.first_difference().is_some()).map_or(1, |last| last + 1);
        small.split_at(differing.next_multiple_of(IN_VIEW).min(small.len()))
    }
}
