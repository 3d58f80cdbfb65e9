//! The battle page, and the record's download.

use std::convert::Infallible;

use arbiter_proto::{Finding, Reason, Ruling, SeatVerdict, Status, Verdict};
use askama::Template;
use axum::body::Body;
use axum::extract::State;
use axum::http::header;
use axum::response::{Html, IntoResponse};
use futures::{StreamExt, stream};

use super::network::Network;
use super::request::Query;
use super::words::{self, Piece};
use super::{Console, Page, Problem, replay};
use crate::tools::file_name;

/// The most revisions listed.
const REVISIONS: i64 = 50;
/// The most seats whose findings are shown in full. Any other's are a click away.
const CASES: usize = 4;
/// Past this many seats, the charted one and those of most concern come first.
const FEW_SEATS: usize = 8;
/// Where the template leaves room for the replay. Escaped text cannot hold this.
const REPLAY_SLOT: &str = "<!--replay-->";

#[derive(Template)]
#[template(path = "battle.html")]
struct BattlePage<'a> {
    query: &'a Query,
    verdict: &'a Verdict,
    /// Newest first.
    revisions: &'a [Verdict],
    seats: Vec<&'a SeatVerdict>,
    /// The seat whose charts are shown.
    focus: u32,
    network: Network<'a>,
    has_record: bool,
}

/// A line of a trace difference.
struct Line<'a> {
    side: &'static str,
    /// Each word, and whether the other side has another there.
    words: Vec<(&'a str, bool)>,
}

impl<'a> Line<'a> {
    fn new(side: &'static str, text: &'a str, other: &str) -> Self {
        let [ours, theirs] = [text, other].map(|text| Vec::from_iter(text.split(' ')));
        // Of two unlike entries, only the opening words are worth comparing.
        let compared = if ours.first() == theirs.first() { ours.len() } else { 2 };
        let word = |(at, word)| (word, at < compared && theirs.get(at) != Some(&word));
        Self { side, words: text.split(' ').enumerate().map(word).collect() }
    }
}

/// A finding's context is the entries that both sides have, then the client's, then the shadow's.
fn difference(finding: &Finding) -> Vec<Line<'_>> {
    let texts: Vec<_> =
        finding.context.iter().map(|line| line.split_once(": ").map_or("", |it| it.1)).collect();
    let [ref shared @ .., client, shadow] = texts[..] else { return Vec::new() };
    let shared = shared.iter().map(|text| Line::new("both", text, text));
    shared.chain([Line::new("client", client, shadow), Line::new("shadow", shadow, client)]).collect()
}

impl BattlePage<'_> {
    /// The seats that have something to explain.
    fn cases(&self) -> Vec<&SeatVerdict> {
        let mut seats = words::by_concern(self.verdict);
        seats.retain(|seat| !seat.findings.is_empty() || !seat.dropped.is_empty());
        seats.sort_by_key(|seat| seat.seat != self.focus);
        seats.truncate(CASES);
        seats
    }

    fn count(&self, ruling: Ruling) -> usize {
        self.seats.iter().filter(|seat| seat.ruling() == ruling).count()
    }

    fn is_superseded(&self) -> bool {
        self.verdict.revision < self.revisions[0].revision
    }

    fn is_for_an_operator(&self) -> bool {
        self.verdict.status() == Status::Held && self.verdict.reason() != Reason::UnknownBuild
    }
}

fn no_battle(id: &str) -> Problem {
    let detail = format!("No verdict has the id “{id}”. A battle that is still being played has none yet.");
    Problem::not_found("No such battle", detail)
}

/// The ruling is sent at once, and the replay's part of the page when it is ready.
pub async fn page(State(console): State<Console>, query: Query) -> Page {
    let (store, id) = (&console.engine.store, query.text("id"));
    let revisions = store.revisions(id, REVISIONS).await?;
    let latest = revisions.first().ok_or_else(|| no_battle(id))?;
    let verdict = match query.number("revision")? {
        Some(number) => store.verdict(id, number).await?.ok_or_else(|| {
            Problem::not_found(
                "No such revision",
                format!("The latest revision of “{id}” is {}.", latest.revision),
            )
        })?,
        None => latest.clone(),
    };
    let mut seats = words::by_concern(&verdict);
    let focus = query.number("seat")?.or(seats.first().map(|seat| seat.seat)).unwrap_or(0);
    if focus as usize >= seats.len() {
        return Err(Problem::not_found(
            "No such seat",
            format!("“{id}” has {} seats, counted from 0.", seats.len()),
        ));
    }
    if seats.len() <= FEW_SEATS {
        seats.sort_by_key(|seat| seat.seat);
    } else {
        seats.sort_by_key(|seat| seat.seat != focus);
    }
    let (statistics, has_record) = (store.statistics(id).await?, store.has_record(id).await?);
    let (network, order) =
        (Network::new(&seats, &statistics, focus), seats.iter().map(|seat| seat.seat).collect());
    let page = BattlePage {
        query: &query,
        verdict: &verdict,
        revisions: &revisions,
        seats,
        focus,
        network,
        has_record,
    };
    let page = page.to_string();
    let (head, tail) = page.split_once(REPLAY_SLOT).expect("the template has the slot");
    let [head, tail] = [head, tail].map(|part| stream::iter([part.to_owned()]));
    let replayed =
        stream::once(replay::section(console.clone(), replay::Wanted { query, verdict, order, focus }));
    Ok(Html(Body::from_stream(head.chain(replayed).chain(tail).map(Ok::<_, Infallible>))).into_response())
}

pub async fn record(State(console): State<Console>, query: Query) -> Page {
    let (store, id) = (&console.engine.store, query.text("id"));
    let Some(record) = store.record(id).await? else {
        store.battle(id).await?.ok_or_else(|| no_battle(id))?;
        return Err(Problem::not_found("No record", replay::EXPIRED));
    };
    let disposition = format!("attachment; filename=\"{}\"", file_name(id));
    Ok(([(header::CONTENT_DISPOSITION, disposition)], record.0).into_response())
}
