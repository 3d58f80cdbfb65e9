//! Numbers, times and verdicts, in the words that the pages use.

use std::time::{Duration, UNIX_EPOCH};

use arbiter_proto::{Reason, Ruling, SeatOutcome, SeatVerdict, Standing, Status, Verdict};

use crate::store::now_ms;

/// The most players that a sentence names on one side.
const NAMED: usize = 2;

/// With its thousands set apart.
pub fn number(value: impl ToString) -> String {
    let mut text = value.to_string();
    let sign = usize::from(text.starts_with('-'));
    (sign + 1..text.len().saturating_sub(2)).rev().step_by(3).for_each(|at| text.insert(at, ','));
    text
}

/// A share from 0 to 1. A small one keeps two figures, so that it never reads as none.
pub fn percent(share: f64) -> String {
    let decimals = if share > 0.0 { (-share.log10() - 1.0).ceil().clamp(0.0, 6.0) } else { 0.0 };
    format!("{:.*}%", decimals as usize, 100.0 * share)
}

pub fn share(part: u32, whole: u32) -> String {
    percent(f64::from(part) / f64::from(whole.max(1)))
}

/// As `2027-01-02 10:30:00 UTC`.
pub fn time(ms: i64) -> String {
    let time = UNIX_EPOCH + Duration::from_millis(ms.max(0) as u64);
    humantime::format_rfc3339_seconds(time).to_string().replace('T', " ").replace('Z', " UTC")
}

pub fn ago(ms: i64) -> String {
    match (now_ms() - ms).max(0) / 1000 {
        seconds @ ..60 => format!("{seconds} s ago"),
        seconds @ ..3600 => format!("{} min ago", seconds / 60),
        seconds @ ..172_800 => format!("{} h ago", seconds / 3600),
        seconds => format!("{} days ago", seconds / 86_400),
    }
}

/// A frame's time on the battle's own clock.
pub fn clock(frame: u32, frame_us: u32) -> String {
    match (u64::from(frame) * u64::from(frame_us) + 500_000) / 1_000_000 {
        seconds @ ..3600 => format!("{}:{:02}", seconds / 60, seconds % 60),
        seconds => format!("{}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60),
    }
}

/// One of the protocol's words, as prose.
pub fn plain(word: impl ToString) -> String {
    word.to_string().replace('_', " ")
}

pub fn result(verdict: &Verdict, seat: &SeatVerdict) -> Standing {
    verdict.outcome_of(seat).map_or(Standing::Unspecified, SeatOutcome::result)
}

/// The seats with the gravest rulings first, and among equals the losers, who are the ones to ask.
pub fn by_concern(verdict: &Verdict) -> Vec<&SeatVerdict> {
    let mut seats: Vec<_> = verdict.seats.iter().collect();
    seats.sort_by_key(|seat| (-seat.ruling, seat.findings.is_empty(), result(verdict, seat)));
    seats
}

/// The sentence that best says why a battle is worth a look; empty if it is not.
pub fn gist(verdict: &Verdict) -> &str {
    let gravest = verdict.seats.iter().max_by_key(|seat| seat.ruling);
    match gravest.filter(|seat| seat.ruling() > Ruling::Unverified) {
        _ if verdict.status() != Status::Settled || !verdict.resolution.is_empty() => &verdict.summary,
        Some(seat) => &seat.summary,
        None => "",
    }
}

/// A piece of a sentence. Names are kept apart, so that one cannot reorder or pass for the rest.
pub enum Piece<'a> {
    Name(&'a str),
    Text(String),
}

fn names<'a>(verdict: &'a Verdict, standing: Standing) -> Vec<Piece<'a>> {
    let seats: Vec<_> = verdict.seats.iter().filter(|seat| result(verdict, seat) == standing).collect();
    let mut pieces = Vec::new();
    for (index, seat) in seats.iter().take(if seats.len() > NAMED { 1 } else { NAMED }).enumerate() {
        pieces.extend((index > 0).then(|| Piece::Text(" and ".into())));
        pieces.push(Piece::Name(&seat.player_id));
    }
    pieces.extend((seats.len() > NAMED).then(|| Piece::Text(format!(" and {} others", seats.len() - 1))));
    pieces
}

/// Who won, or why nobody has.
pub fn headline(verdict: &Verdict) -> Vec<Piece<'_>> {
    let text = |text: &str| vec![Piece::Text(text.into())];
    let [won, drew, lost] = [Standing::Win, Standing::Draw, Standing::Loss].map(|it| names(verdict, it));
    let parts = match verdict.status() {
        Status::Void => vec![text("This battle does not count")],
        Status::Held => vec![text("This battle is on hold")],
        Status::Incomplete | Status::Unspecified => vec![text("This battle never finished")],
        Status::Settled if !won.is_empty() && !lost.is_empty() => vec![won, text(" beat "), lost],
        Status::Settled if !won.is_empty() => vec![won, text(" won")],
        Status::Settled if !drew.is_empty() => vec![drew, text(" drew")],
        Status::Settled => vec![lost, text(" lost")],
    };
    parts.into_iter().flatten().collect()
}

/// What the status means for the players.
pub fn meaning(verdict: &Verdict) -> &'static str {
    match (verdict.status(), verdict.reason()) {
        (Status::Void, _) => "An operator annulled it. That is final, and nothing is paid out.",
        (Status::Settled, _) if !verdict.resolution.is_empty() => {
            "An operator decided this result, and it is final."
        }
        (Status::Settled, _) => {
            "The arbiter played everyone’s inputs on its own copy of the game, the shadow, and got this \
             result. It is final, and nothing that a player’s device reported could change it."
        }
        (Status::Held, Reason::UnknownBuild) => {
            "The arbiter lacks this build of the game, so it has no result yet. It will rule when the build is added."
        }
        (Status::Held, Reason::SimFault) => {
            "The arbiter’s own copy of the game, the shadow, failed. No player is blamed for that."
        }
        (Status::Held, _) => {
            "The arbiter’s own copy of the game, the shadow, may be wrong. No result is final, and no player \
             is blamed."
        }
        _ => {
            "The inputs stop before the game reached a result, so nobody won or lost. A fuller record can still settle it."
        }
    }
}

/// What a ruling means for its player.
pub fn gloss(ruling: Ruling) -> &'static str {
    match ruling {
        Ruling::Cheated => "No bug in the game can produce this.",
        Ruling::Suspect => {
            "A cheat would look like this, but so can a bug. It is not proof: check the player’s history."
        }
        Ruling::Desynced => {
            "From then on the player’s screen may have shown another battle than the one that counted. \
             This is no offence."
        }
        _ => "Nothing is held against the player.",
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn figures_read_well_at_their_edges() {
        assert_eq!([0, 999, -999, 1000, -1_234_567].map(number), ["0", "999", "-999", "1,000", "-1,234,567"]);
        assert_eq!(
            [0.0, 0.000_012, 0.004, 0.025, 0.5, 1.0].map(percent),
            ["0%", "0.0012%", "0.40%", "2.5%", "50%", "100%"]
        );
        assert_eq!([0, 1800, 324_000].map(|frame| clock(frame, 33_333)), ["0:00", "1:00", "3:00:00"]);
    }
}
