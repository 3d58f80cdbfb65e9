//! Comparing a claim with the shadow's outcome.

use arbiter_proto::{Cause, Claim, Finding, Outcome, SeatOutcome, Standing};
use sim_core::{Frame, Spec};

use super::{Battle, Review};

/// A shorter final digest could match by chance.
const PROOF_BYTES: usize = 8;

/// How a claim compares.
pub struct Weight<'a> {
    pub claim: &'a Claim,
    /// The shadow's frame that it is about.
    pub frame: Frame,
    /// Whether its final digest matches, if that is known.
    pub digest: Option<bool>,
    /// Whether its outcome was compared with the shadow's.
    compared: bool,
    /// Where its outcome differs. A difference in its favour is preferred.
    pub difference: Option<Finding>,
    pub gain: bool,
    /// Whether its digest proves that the client had the shadow's outcome.
    pub proven: bool,
}

impl Weight<'_> {
    pub fn is_wrong(&self) -> bool {
        self.digest == Some(false) || self.difference.is_some()
    }

    pub fn is_forged(&self) -> bool {
        self.gain && self.proven
    }

    pub fn matches(&self) -> bool {
        !self.is_wrong() && (self.digest.is_some() || self.compared)
    }

    /// Whether the seat vouches for the shadow, if only by its digest.
    pub fn confirms(&self) -> bool {
        self.matches() || self.proven
    }
}

impl Battle {
    /// Every seat's claims that can be compared.
    pub(super) fn weigh_claims(&self, review: Option<&Review>) -> Vec<Vec<Weight<'_>>> {
        self.seats
            .iter()
            .map(|seat| seat.claims.values().filter_map(|claim| self.weigh(claim, review)).collect())
            .collect()
    }

    /// Whether a claim is about the shadow's last state, whatever frame number it bears.
    pub(super) fn is_about_the_end(&self, claim: &Claim) -> bool {
        self.decision.as_ref().is_some_and(|decision| {
            let same_digest = !claim.final_digest.is_empty() && *claim.final_digest == *decision.final_digest;
            claim.frame == 0 || claim.frame >= decision.frame || same_digest
        })
    }

    /// `None` if the claim is about a frame that the record lacks.
    pub(super) fn weigh<'a>(&self, claim: &'a Claim, review: Option<&Review>) -> Option<Weight<'a>> {
        let decision = self.decision.as_ref();
        let at_end = decision.filter(|_| self.is_about_the_end(claim));
        let (frame, truth) = match at_end {
            Some(decision) => (decision.frame, Some(decision.final_digest)),
            None if claim.frame == 0 || Some(claim.frame) > self.stepped => return None,
            None => {
                let glimpse = review.and_then(|review| review.glimpse(claim.frame, claim.seat));
                (claim.frame, glimpse.map(|glimpse| glimpse.final_digest))
            }
        };
        let digest = truth.filter(|truth| !truth.is_empty() && !claim.final_digest.is_empty());
        let digest = digest.map(|truth| *truth == *claim.final_digest);
        let proven =
            digest == Some(true) && self.spec.covers_outcome && claim.final_digest.len() >= PROOF_BYTES;

        let seat = claim.seat as usize;
        // A player who quits sees a defeat before the battle has an outcome.
        let concedes = |outcome: &Outcome| at_end.is_none() && outcome.seats[seat].result() == Standing::Loss;
        let claimed = claim.outcome.as_ref().filter(|outcome| !concedes(outcome) && says_something(outcome));
        let difference = claimed.and_then(|claimed| match decision {
            Some(decision) => compare(claimed, &decision.outcome, seat, &self.spec),
            None => Some(premature(claimed.seats[seat].result(), frame)),
        });
        let gain = difference.as_ref().is_some_and(|(_, gain)| *gain);
        let difference = difference.map(|(finding, _)| finding);
        Some(Weight { claim, frame, digest, compared: claimed.is_some(), difference, gain, proven })
    }
}

fn says_something(outcome: &Outcome) -> bool {
    outcome.seats.iter().any(|seat| *seat != SeatOutcome::default())
}

fn finding(name: &str, detail: String, values: Option<(i64, i64)>) -> Finding {
    let (reported, expected) = values.unzip();
    Finding {
        cause: Cause::Claim.into(),
        name: name.into(),
        detail,
        reported,
        expected,
        ..Finding::default()
    }
}

fn premature(result: Standing, frame: Frame) -> (Finding, bool) {
    let claimed = if result == Standing::Unspecified { "an outcome".into() } else { format!("a {result}") };
    let detail = format!("it claims {claimed} at frame {frame}, when the shadow was still playing");
    (finding("result", detail, None), result == Standing::Win)
}

/// The difference that matters most, and whether it favours the claimant.
fn compare(claimed: &Outcome, truth: &Outcome, own: usize, spec: &Spec) -> Option<(Finding, bool)> {
    let mut differences = differences(&claimed.seats[own], &truth.seats[own], spec, "");
    let gain = differences.iter().position(|(_, gain)| *gain);
    if !differences.is_empty() {
        return Some(differences.swap_remove(gain.unwrap_or(0)));
    }
    claimed.seats.iter().zip(&truth.seats).enumerate().filter(|(_, (a, b))| a != b).find_map(
        |(seat, (claimed, truth))| {
            let (finding, _) =
                self::differences(claimed, truth, spec, &format!(" for seat {seat}")).into_iter().next()?;
            Some((finding, false))
        },
    )
}

fn differences(claimed: &SeatOutcome, truth: &SeatOutcome, spec: &Spec, whose: &str) -> Vec<(Finding, bool)> {
    let mut found = Vec::new();
    let (result, true_result) = (claimed.result(), truth.result());
    if result != Standing::Unspecified && result != true_result {
        let detail = format!("it claims a {result}{whose}; the shadow has a {true_result}");
        found.push((finding("result", detail, None), result > true_result));
    }
    let mut number = |name: &str, reported: i64, expected: i64, gain: bool| {
        if reported != expected {
            let detail = format!("it claims {name} {reported}{whose}; the shadow has {expected}");
            found.push((finding(name, detail, Some((reported, expected))), gain));
        }
    };
    if claimed.rank != 0 && truth.rank != 0 {
        number("rank", claimed.rank.into(), truth.rank.into(), claimed.rank < truth.rank);
    }
    for (name, &expected) in &truth.values {
        if let Some(&reported) = claimed.values.get(name) {
            let gain =
                spec.values.iter().any(|value| value.name == *name && value.is_gain(reported, expected));
            number(name, reported, expected, gain);
        }
    }
    found
}
