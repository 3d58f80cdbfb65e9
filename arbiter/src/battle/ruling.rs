//! From all that is known to a status for the battle and a ruling for each seat.

use arbiter_proto::{Assessment, Cause, Finding, Reason, Ruling, SeatVerdict, Status};
use sim_core::{Frame, Seat, Violation};

use super::checkpoints::Mark;
use super::claims::Weight;
use super::{Battle, Review};

pub(super) fn violation_finding(violation: &Violation) -> Finding {
    let rule: String = violation.rule.chars().filter(|c| !c.is_control()).take(200).collect();
    let detail =
        format!("frame {}: it sent an input that the real client cannot produce: {rule}", violation.frame);
    Finding {
        cause: Cause::Violation.into(),
        detail,
        frame: Some(violation.frame),
        name: rule,
        ..Finding::default()
    }
}

/// Withdraws whatever was held against the seats, because the referee itself is in doubt. The
/// findings stay, for whoever looks into it.
pub(super) fn acquit(seats: &mut [SeatVerdict]) {
    for seat in seats.iter_mut().filter(|seat| seat.ruling() > Ruling::Unverified) {
        seat.set_ruling(Ruling::Unverified);
        seat.summary = format!("Not ruled on, since the shadow is in doubt: {}.", seat.findings[0].detail);
    }
}

impl Battle {
    /// The assessment, given the [`review`](Self::review) if the battle needed one. The caller adds
    /// the build.
    pub fn assess(&mut self, review: Option<&Review>) -> Assessment {
        review.inspect(|review| self.check_odd_reports(review));
        let claims = self.weigh_claims(review);
        let mut seats = self.blank_seats();
        match &self.failure {
            Some((Reason::UnknownBuild, _)) => self.rule_by_peers(&mut seats),
            Some(_) => seats
                .iter_mut()
                .for_each(|seat| seat.summary = "Not checked, since the shadow failed.".into()),
            None => seats.iter_mut().zip(&claims).for_each(|(seat, claims)| self.rule(seat, claims, review)),
        }
        let doubt = self.doubt(&claims, review);
        if matches!(doubt, Some((Reason::Nondeterministic | Reason::ShadowDisputed, _))) {
            acquit(&mut seats);
        }
        let frames = self.decision.as_ref().map_or(self.frames(), |decision| decision.frame);
        let (status, reason, summary) = match (doubt, &self.decision, self.abandoned) {
            (Some((reason, why)), ..) => (Status::Held, reason, format!("Held: {why}")),
            (_, Some(_), _) => (
                Status::Settled,
                Reason::Unspecified,
                format!("Settled: the shadow reached the outcome at frame {frames}."),
            ),
            (.., true) => (
                Status::Incomplete,
                Reason::Abandoned,
                format!("Incomplete: the battle was abandoned at frame {frames}, with no outcome."),
            ),
            (.., false) => (
                Status::Incomplete,
                Reason::Unfinished,
                format!("Incomplete: the record ends at frame {frames}, while the shadow was still playing."),
            ),
        };
        let outcome = self.decision.as_ref().map(|decision| decision.outcome.clone());
        Assessment {
            status: status.into(),
            reason: reason.into(),
            outcome,
            seats,
            summary,
            frames,
            ..Assessment::default()
        }
    }

    fn check_odd_reports(&mut self, review: &Review) {
        for (seat, testimony) in (0..).zip(&mut self.seats) {
            for said in std::mem::take(&mut testimony.unchecked) {
                match review.glimpse(said.frame, seat) {
                    Some(seen) => {
                        _ = testimony.check(
                            said,
                            Mark::new(&seen.digest, &seen.facts, seen.crc),
                            seen.facts.len(),
                        )
                    }
                    None => _ = testimony.unchecked.insert(said),
                }
            }
        }
    }

    fn doubt(&self, claims: &[Vec<Weight<'_>>], review: Option<&Review>) -> Option<(Reason, String)> {
        if self.failure.is_some() {
            return self.failure.clone();
        }
        if let Some(frame) = review?.irreproducible {
            let why = format!(
                "a second run of the shadow differed from the first by frame {frame}. `arbiter check` finds the cause."
            );
            return Some((Reason::Nondeterministic, why));
        }
        let frame = self.dispute(claims)?.frame;
        let why = format!(
            "at frame {frame} players agree with each other and none with the shadow, whose build may be wrong."
        );
        Some((Reason::ShadowDisputed, why))
    }

    fn blank_seats(&self) -> Vec<SeatVerdict> {
        let blank = |(seat, sitter): (Seat, &arbiter_proto::Seat)| SeatVerdict {
            seat,
            player_id: sitter.player_id.clone(),
            platform: sitter.platform.clone(),
            client_build: sitter.client_build.clone(),
            ruling: Ruling::Unverified.into(),
            ..SeatVerdict::default()
        };
        let mut seats: Vec<_> = (0..).zip(&self.setup.seats).map(blank).collect();
        for dropped in self.budgets.dropped() {
            seats[dropped.seat as usize].dropped.insert(dropped.kind, dropped.count);
        }
        seats
    }

    fn rule_by_peers(&self, seats: &mut [SeatVerdict]) {
        for (seat, found) in seats.iter_mut().zip(self.peer_findings()) {
            seat.summary = "Not checked against a shadow, and no difference from the other seats.".into();
            if let Some((ruling, finding)) = found {
                seat.set_ruling(ruling);
                seat.summary = format!("Out of sync: {}.", finding.detail);
                seat.findings.push(finding);
            }
        }
    }

    fn rule(&self, verdict: &mut SeatVerdict, claims: &[Weight<'_>], review: Option<&Review>) {
        let violation = self.seats[verdict.seat as usize].violation.as_ref().map(violation_finding);
        let forgery = claims.iter().filter(|weight| weight.is_forged()).find_map(|weight| {
            let finding = weight.difference.clone()?;
            let detail = format!("{}, and its own final digest matches the shadow's", finding.detail);
            Some(Finding { cause: Cause::ForgedClaim.into(), detail, frame: Some(weight.frame), ..finding })
        });
        let divergence = review.and_then(|review| self.divergence(verdict.seat, claims, review));
        let (ruling, summary) = match (violation.as_ref().or(forgery.as_ref()), &divergence) {
            (Some(proof), _) => (Ruling::Cheated, format!("Cheated: {}.", proof.detail)),
            (_, Some((finding, true))) => {
                (Ruling::Suspect, format!("The first difference favours this player: {}.", finding.detail))
            }
            (_, Some((finding, false))) => {
                let state = if finding.healed { "Out of sync for a while" } else { "Out of sync" };
                (Ruling::Desynced, format!("{state}, with no sign of gain: {}.", finding.detail))
            }
            (None, None) => self.coverage(verdict.seat, claims),
        };
        verdict.set_ruling(ruling);
        verdict.summary = summary;
        verdict.findings =
            [violation, forgery, divergence.map(|(finding, _)| finding)].into_iter().flatten().collect();
    }

    /// For a seat with nothing against it: did it report enough to be called clean?
    fn coverage(&self, seat: Seat, claims: &[Weight<'_>]) -> (Ruling, String) {
        let (testimony, end) = (&self.seats[seat as usize], self.stepped.unwrap_or(0));
        let claimed = claims.iter().filter(|weight| weight.matches()).map(|weight| weight.frame).max();
        let repeated = self.late_reports(seat).any(|(_, check)| check.confirms()).then_some(end);
        let overran = self.late_reports(seat).any(|(_, check)| check.is_wrong());
        let reached: Option<Frame> = testimony.matched.last().max(claimed).max(repeated);
        let until = testimony.present_until(end);
        let last_due = until - until.checked_rem(self.setup.interval()).unwrap_or(0);

        let why = match reached {
            Some(frame) if frame >= last_due.max(until.min(1)) && (!overran || claimed == Some(end)) => {
                return (Ruling::Clean, "All that it reported matches the shadow.".into());
            }
            _ if overran => format!("it played on after the battle was decided at frame {end}"),
            Some(frame) => format!("its reports match, but stop at frame {frame} of {until}"),
            None if testimony.odd_facts > 0 => {
                format!(
                    "its reports hold {} facts, and the game declares {}",
                    testimony.odd_facts,
                    self.spec.facts.len()
                )
            }
            None => "it reported nothing that could be checked".into(),
        };
        (Ruling::Unverified, format!("Not verified, which is no offence: {why}."))
    }
}
