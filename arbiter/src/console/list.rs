//! The list of battles, a player's history, and the search that leads to either.

use arbiter_proto::{GetPlayerResponse, ListVerdictsRequest, Ruling, SeatVerdict, Status, Verdict, Worded};
use askama::Template;
use axum::extract::State;
use axum::response::{IntoResponse, Redirect};
use url::form_urlencoded::byte_serialize;

use super::request::{Query, wrong};
use super::{Console, Page, Problem, show, words};
use crate::engine::Engine;
use crate::store::{Browsed, StoreError, WINDOW};

const ROWS: u32 = 50;
/// The most players named in a row.
const NAMED: usize = 4;

#[derive(Template)]
#[template(path = "list.html")]
struct ListPage {
    query: Query,
    status: Status,
    found: Browsed,
    player: Option<GetPlayerResponse>,
}

/// A text that is the id of both a battle and a player.
#[derive(Template)]
#[template(path = "choice.html")]
struct Choice<'a> {
    id: &'a str,
}

/// The seats that a row names, with this player's first, and how many it leaves out.
fn cast<'a>(verdict: &'a Verdict, player: &str) -> (Vec<&'a SeatVerdict>, usize) {
    let mut seats = words::by_concern(verdict);
    seats.sort_by_key(|seat| seat.player_id != player);
    seats.truncate(NAMED);
    (seats, verdict.seats.len().saturating_sub(NAMED))
}

fn ruled(player: &GetPlayerResponse, ruling: &str) -> String {
    words::number(player.rulings.get(ruling).unwrap_or(&0))
}

impl ListPage {
    fn is_filtered(&self) -> bool {
        ["status", "game", "build", "finding"].iter().any(|key| !self.query.text(key).is_empty())
    }
}

/// A player's counts, beside the cohorts of their newest battle on the page.
async fn history(
    engine: &Engine,
    id: &str,
    newest: Option<&Verdict>,
) -> Result<GetPlayerResponse, StoreError> {
    let mut player = engine.store.player_sample(id, WINDOW).await?;
    if let Some(verdict) = newest
        && let Some(seat) = verdict.seats.iter().find(|seat| seat.player_id == id)
    {
        player.cohorts = engine.cohorts_of(verdict, seat).await?;
    }
    Ok(player)
}

pub async fn page(State(Console { engine, .. }): State<Console>, query: Query) -> Page {
    let status = match query.text("status") {
        "" => Status::Unspecified,
        word => Status::from_word(word).map_err(|why| wrong(format!("The status {why}.")))?,
    };
    let filter = ListVerdictsRequest {
        status: status.into(),
        game: query.text("game").into(),
        build: query.text("build").into(),
        player_id: query.text("player").into(),
        before_cursor: query.number("before")?.unwrap_or(0),
        limit: ROWS,
        ..ListVerdictsRequest::default()
    };
    let found = engine.store.browse(&filter, !query.text("finding").is_empty()).await?;
    let player = match &*filter.player_id {
        "" => None,
        id => Some(history(&engine, id, found.verdicts.first()).await?),
    };
    if player.as_ref().is_some_and(|player| player.battles == 0) {
        return Err(Problem::not_found(
            "No such player",
            format!("No verdict has the player “{}”.", filter.player_id),
        ));
    }
    show(ListPage { query, status, found, player })
}

pub async fn search(State(Console { engine, .. }): State<Console>, query: Query) -> Page {
    let go = |page: &str, id: &str| {
        Ok(Redirect::to(&format!("{page}{}", String::from_iter(byte_serialize(id.as_bytes()))))
            .into_response())
    };
    let sought = query.text("q");
    // An id may end in a space, but a pasted one more often does so by accident.
    for id in [sought, sought.trim()] {
        let is_player = engine.store.player_sample(id, 1).await?.battles > 0;
        match (engine.store.battle(id).await?, is_player) {
            (Some(_), true) => return show(Choice { id }),
            (Some(_), false) => return go("battle?id=", id),
            (None, true) => return go("battles?player=", id),
            (None, false) if id.is_empty() => return go("battles", ""),
            (None, false) => {}
        }
    }
    let detail = format!(
        "No battle or player has the id “{sought}”. Give a whole id, in its own letter case. A battle that is \
         still being played has no page yet."
    );
    Err(Problem::not_found("Nothing found", detail))
}
