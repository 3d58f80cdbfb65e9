//! Whether the clients, taken together, put the shadow itself in doubt.

use std::collections::BTreeMap;

use prost::Message;
use sim_core::{Frame, Seat};

use super::Battle;
use super::checkpoints::Check;
use super::claims::Weight;
use super::said::Said;

/// When something was said. A claim comes after a report of the same frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Moment {
    pub frame: Frame,
    is_claim: bool,
}

impl Moment {
    pub fn report(frame: Frame) -> Self {
        Self { frame, is_claim: false }
    }

    pub fn claim(frame: Frame) -> Self {
        Self { frame, is_claim: true }
    }
}

/// Something that two seats can say alike.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Statement<'a> {
    Digest(Frame, &'a [u8]),
    FinalDigest(&'a [u8]),
    Outcome(Vec<u8>),
}

impl Battle {
    /// Whether some seat has vouched for the shadow since the last report that differs from it. Until
    /// then no client may be given its state: each would come to agree with it, even if it is wrong,
    /// and there would be no dispute to hold the battle. A lone seat cannot raise one.
    pub fn is_confirmed(&self) -> bool {
        let differs = self.seats.iter().filter_map(|seat| Some(seat.wrong.last_key_value()?.0.frame)).max();
        self.seats.len() == 1 || self.seats.iter().any(|seat| seat.confirmed >= differs)
    }

    /// A seat's reports from after the shadow's outcome, compared with its last state. A client that
    /// has stopped stepping, as it should, repeats that state.
    pub(super) fn late_reports(&self, seat: Seat) -> impl Iterator<Item = (&Said<'static>, Check)> {
        let end = self.decision.as_ref().and_then(|d| Some((d.frame, self.checkpoints.mark(d.frame, seat)?)));
        end.into_iter().flat_map(move |(frame, mark)| {
            let late = self.seats[seat as usize].unchecked.range(Said::from(frame + 1)..);
            late.map(move |said| (said, Check { frames: None, ..mark.check(said, self.spec.facts.len()) }))
        })
    }

    /// The latest moment at which two players agree with each other against the shadow, if no seat
    /// confirms the shadow then or afterwards. Two seats of one account count as one player.
    pub(super) fn dispute(&self, claims: &[Vec<Weight<'_>>]) -> Option<Moment> {
        let end = Moment::claim(self.decision.as_ref().map_or(0, |decision| decision.frame));
        let (mut confirmed, mut disputed) = (None, None);
        let mut speakers: BTreeMap<Statement<'_>, (&str, Moment)> = BTreeMap::new();
        for (seat, (testimony, claims)) in self.seats.iter().zip(claims).enumerate() {
            let player = self.setup.seats[seat].player_id.as_str();
            let mut dissent = |statement, moment: Moment| {
                let (first, earlier) = *speakers.entry(statement).or_insert((player, moment));
                if first != player {
                    disputed = disputed.max(Some(moment.min(earlier)));
                }
            };
            confirmed = confirmed.max(testimony.confirmed.map(Moment::report));
            for (said, _) in testimony.wrong.iter().filter(|(_, check)| check.digest == Some(false)) {
                dissent(Statement::Digest(said.frame, &said.digest), Moment::report(said.frame));
            }
            for (said, check) in self.late_reports(seat as Seat) {
                if check.confirms() {
                    confirmed = Some(end);
                } else if check.digest.is_some() {
                    dissent(Statement::Digest(said.frame, &said.digest), end);
                }
            }
            for weight in claims {
                let moment = Moment::claim(weight.frame);
                if weight.confirms() {
                    confirmed = confirmed.max(Some(moment));
                } else if weight.digest == Some(false) {
                    dissent(Statement::FinalDigest(&weight.claim.final_digest), moment);
                } else if let Some(outcome) = weight.claim.outcome.as_ref().filter(|_| weight.is_wrong()) {
                    dissent(Statement::Outcome(outcome.encode_to_vec()), moment);
                }
            }
        }
        disputed.filter(|&moment| Some(moment) > confirmed)
    }
}
