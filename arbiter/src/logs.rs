//! The server's log. A line about a battle has its id in the field `battle`.

use std::io::IsTerminal;

use arbiter_proto::{Refusal, RefusalCode, Ruling, Verdict, limits};
use tracing_subscriber::EnvFilter;

/// How lines are written.
#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Format {
    Text,
    /// An object on each line
    Json,
}

/// Sends the process's log to standard error.
pub fn install(filter: EnvFilter, format: Format) {
    let log = tracing_subscriber::fmt().with_env_filter(filter).with_writer(std::io::stderr);
    match format {
        Format::Text => log.with_ansi(std::io::stderr().is_terminal()).init(),
        Format::Json => {
            log.json().flatten_event(true).init();
            // A compiled-in game's panic is survived, and must not break the format.
            std::panic::set_hook(Box::new(|panic| tracing::error!(%panic, "a thread panicked")));
        }
    }
}

pub fn refusal(battle: &str, refusal: &Refusal) {
    if refusal.code() != RefusalCode::EventGap {
        // The id of a batch that was refused has not been checked.
        let battle = &battle[..battle.floor_char_boundary(limits::NAME_BYTES)];
        tracing::warn!(battle, code = %refusal.code(), cause = refusal.message, "refused a battle");
    }
}

/// Says what is new in a stored revision, if an operator would want to know.
pub fn revision(before: Option<&Verdict>, verdict: &Verdict) {
    let Verdict { battle_id: battle, game, build, mode, revision, summary, .. } = verdict;
    let status = verdict.status();
    if verdict.is_newly_held(before) {
        tracing::warn!(battle, game, build, mode, reason = %verdict.reason(), summary, "held a battle");
    } else if verdict.made_final && !verdict.resolution.is_empty() {
        tracing::info!(battle, %status, resolution = verdict.resolution, "an operator resolved a battle");
    } else {
        tracing::debug!(battle, revision, %status, "stored a verdict");
    }
    for (index, seat) in verdict.seats.iter().enumerate() {
        let (ruling, was) =
            (seat.ruling(), before.and_then(|before| Some(before.seats.get(index)?.ruling())));
        if matches!(ruling, Ruling::Suspect | Ruling::Cheated) && was != Some(ruling) {
            let (player, summary) = (&seat.player_id, &seat.summary);
            tracing::info!(battle, game, build, seat = seat.seat, player, %ruling, summary, "ruled against a seat");
        }
    }
}
