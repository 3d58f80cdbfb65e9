//! With no shadow, comparing the clients' digests with each other.

use std::collections::{BTreeMap, BTreeSet};

use arbiter_proto::{Cause, Finding, Ruling};
use sim_core::Frame;

use super::Battle;
use super::dispute::Moment;

impl Battle {
    /// By seat, its first disagreement. A seat is `desynced` only if more players side against it
    /// than with it: otherwise one player could mark another.
    pub(super) fn peer_findings(&self) -> Vec<Option<(Ruling, Finding)>> {
        let mut polls: BTreeMap<Moment, BTreeMap<&[u8], BTreeSet<usize>>> = BTreeMap::new();
        for (seat, testimony) in self.seats.iter().enumerate() {
            let reports = testimony.unchecked.iter().map(|said| (Moment::report(said.frame), &*said.digest));
            let claims = testimony.claims.values().filter(|claim| claim.frame > 0);
            let claims = claims.map(|claim| (Moment::claim(claim.frame), &*claim.final_digest));
            for (moment, digest) in reports.chain(claims).filter(|(_, digest)| !digest.is_empty()) {
                polls.entry(moment).or_default().entry(digest).or_default().insert(seat);
            }
        }
        let mut found: Vec<Option<(Ruling, Finding)>> = vec![None; self.seats.len()];
        let mut agreed: Vec<Option<Frame>> = vec![None; self.seats.len()];
        for (moment, poll) in polls {
            // A seat that has diverged has no more say.
            let camps = poll
                .into_values()
                .map(|camp| camp.into_iter().filter(|&seat| found[seat].is_none()).collect::<Vec<_>>());
            let mut camps: Vec<_> =
                camps.filter(|camp| !camp.is_empty()).map(|camp| (self.players(&camp), camp)).collect();
            camps.sort_by_key(|&(players, _)| std::cmp::Reverse(players));
            let Some((most, largest)) = camps.first() else { continue };
            let has_majority = *most > 1 && camps.get(1).is_none_or(|(next, _)| next < most);
            if has_majority {
                largest.iter().for_each(|&seat| agreed[seat] = Some(moment.frame));
            }
            for (index, (_, camp)) in camps.iter().enumerate().skip(has_majority.into()) {
                let Some((_, others)) = camps.get(usize::from(index == 0)) else { continue };
                for &seat in camp.iter().filter(|seat| !others.contains(seat)) {
                    let (ruling, against) = match has_majority {
                        true => (Ruling::Desynced, format!("that of {most} other players")),
                        false => (
                            Ruling::Unverified,
                            format!("seat {}'s, and with no shadow nothing tells which is right", others[0]),
                        ),
                    };
                    let detail = format!("at frame {} its digest differs from {against}", moment.frame);
                    let (cause, last_match, first_mismatch) =
                        (Cause::Peers.into(), agreed[seat], Some(moment.frame));
                    found[seat] = Some((
                        ruling,
                        Finding { cause, detail, last_match, first_mismatch, ..Finding::default() },
                    ));
                }
            }
        }
        found
    }

    fn players(&self, seats: &[usize]) -> usize {
        seats.iter().map(|&seat| &self.setup.seats[seat].player_id).collect::<BTreeSet<_>>().len()
    }
}
