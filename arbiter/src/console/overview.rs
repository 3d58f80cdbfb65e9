//! The overview: what is live, what desyncs, and what is held.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use arbiter_proto::{Cohort, ListVerdictsRequest, Status, Verdict};
use askama::Template;
use axum::extract::State;

use super::request::{Query, wrong};
use super::{Console, Page, show, words};
use crate::store::{Counts, HELD_COUNTED, HOUR_MS, Overview, hour_of, now_ms};

/// The spans on offer: each one's name, its words, and its length in hours.
const SPANS: [(&str, &str, i64); 3] = [("6h", "6 hours", 6), ("24h", "24 hours", 24), ("7d", "7 days", 168)];
/// The desync rate that a game should stay under.
const GOAL: f64 = 0.001;
/// The most builds or platforms listed, those with most desyncs first.
const GROUPS: usize = 10;
/// How many held battles are listed, and how many with findings.
const LATEST: u32 = 5;

#[derive(Template)]
#[template(path = "overview.html")]
struct OverviewPage {
    span: &'static str,
    live: usize,
    backlog: i64,
    all: Counts,
    hours: Vec<(i64, Counts)>,
    builds: Rates,
    platforms: Rates,
    tripped: Vec<Cohort>,
    held: Vec<Verdict>,
    findings: Vec<Verdict>,
}

/// A build with its game, or a platform; `None` for the rest.
type Group = Option<(String, String)>;

struct Rates(Vec<(Group, Counts)>);

impl Rates {
    fn new(parts: impl Iterator<Item = (Group, Counts)>) -> Self {
        let mut groups = BTreeMap::<_, Counts>::new();
        parts.for_each(|(group, counts)| *groups.entry(group).or_default() += counts);
        let mut rest = groups.remove(&None).unwrap_or_default();
        let mut rows = Vec::from_iter(groups);
        rows.sort_by_key(|(_, counts)| Reverse((counts.desynced, counts.total)));
        rows.drain(rows.len().min(GROUPS)..).for_each(|(_, counts)| rest += counts);
        rows.extend((rest.total > 0).then_some((None, rest)));
        Self(rows)
    }

    /// The length of a row's bar, as a percentage.
    fn bar(&self, counts: &Counts) -> String {
        let most = self.0.iter().filter_map(|(_, counts)| counts.rate()).fold(2.0 * GOAL, f64::max);
        format!("{:.1}", 100.0 * counts.rate().unwrap_or(0.0) / most)
    }
}

fn rate(counts: &Counts) -> String {
    counts.rate().map_or("–".into(), words::percent)
}

fn is_high(counts: &Counts) -> bool {
    counts.rate() > Some(GOAL)
}

/// An hour's bar: its left edge, width and height, as percentages.
struct Bar {
    x: f64,
    width: f64,
    height: f64,
}

impl OverviewPage {
    fn bars(&self, value: fn(&Counts) -> f64) -> impl Iterator<Item = (i64, &Counts, Bar)> {
        let most = self.hours.iter().map(|(_, counts)| value(counts)).fold(f64::MIN_POSITIVE, f64::max);
        let step = 100.0 / self.hours.len() as f64;
        (0..).zip(&self.hours).map(move |(index, (hour, counts))| {
            let x = (f64::from(index) + 0.1) * step;
            (*hour, counts, Bar { x, width: 0.8 * step, height: 100.0 * value(counts) / most })
        })
    }

    fn battle_bars(&self) -> impl Iterator<Item = (i64, &Counts, Bar)> {
        self.bars(|counts| counts.total as f64)
    }

    fn peak_battles(&self) -> String {
        words::number(self.hours.iter().map(|(_, counts)| counts.total).max().unwrap_or(0))
    }

    fn peak_rate(&self) -> String {
        words::percent(self.hours.iter().filter_map(|(_, counts)| counts.rate()).fold(0.0, f64::max))
    }

    fn rate_bars(&self) -> impl Iterator<Item = (i64, &Counts, Bar)> {
        self.bars(|counts| counts.rate().unwrap_or(0.0))
    }
}

pub async fn page(State(Console { engine, .. }): State<Console>, query: Query) -> Page {
    let name = Some(query.text("span")).filter(|name| !name.is_empty()).unwrap_or("24h");
    let (span, _, length) = SPANS.into_iter().find(|span| span.0 == name).ok_or_else(|| {
        wrong(format!("The span “{name}” is none of {}.", SPANS.map(|span| span.0).join(", ")))
    })?;
    let (store, start) = (&engine.store, hour_of(now_ms()) - (length - 1) * HOUR_MS);
    let Overview { hours, modes, platforms, .. } = store.overview(start..start + length * HOUR_MS).await?;
    let mut all = Counts::default();
    hours.values().for_each(|&counts| all += counts);
    let starts = (0..length).map(|hour| start + hour * HOUR_MS);
    let latest = ListVerdictsRequest { limit: LATEST, ..ListVerdictsRequest::default() };
    show(OverviewPage {
        span,
        live: engine.live_battles(),
        backlog: store.held_backlog().await?,
        all,
        hours: starts.map(|hour| (hour, hours.get(&hour).copied().unwrap_or_default())).collect(),
        builds: Rates::new(
            modes.into_iter().map(|(mode, counts)| (mode.map(|it| (it.game, it.build)), counts)),
        ),
        platforms: Rates::new(
            platforms.into_iter().map(|(name, counts)| (name.map(|it| (String::new(), it)), counts)),
        ),
        tripped: engine.tripped(),
        findings: store.browse(&latest, true).await?.verdicts,
        held: store.list(&ListVerdictsRequest { status: Status::Held.into(), ..latest }).await?,
    })
}
