//! Explaining where and how a seat first departed from the shadow.

use arbiter_proto::{Cause, Finding};
use sim_core::{Frame, Seat};

use super::checkpoints::Mark;
use super::claims::Weight;
use super::evidence::changed_fact;
use super::said::Said;
use super::{Battle, Review};

/// A finding, and whether it shows a gain for the seat.
type Explanation = (Finding, bool);

fn innocent(cause: Cause, detail: String) -> Explanation {
    (Finding { cause: cause.into(), detail, ..Finding::default() }, false)
}

/// One seat's case, once it is known to have diverged.
struct Case<'a> {
    battle: &'a Battle,
    review: &'a Review,
    seat: Seat,
    last_match: Option<Frame>,
    first_mismatch: Frame,
}

impl Battle {
    /// A seat's first divergence, if it has one. Forged claims are not divergences.
    pub(super) fn divergence(
        &self,
        seat: Seat,
        claims: &[Weight<'_>],
        review: &Review,
    ) -> Option<Explanation> {
        let testimony = &self.seats[seat as usize];
        let wrong_claims = || claims.iter().filter(|weight| weight.is_wrong() && !weight.is_forged());
        let mismatches =
            || testimony.wrong.keys().map(|said| said.frame).chain(wrong_claims().map(|weight| weight.frame));
        let first_mismatch = mismatches().min()?;
        let last_match = testimony.matched.before(first_mismatch);
        let case = Case { battle: self, review, seat, last_match, first_mismatch };

        let claim =
            wrong_claims().filter(|weight| weight.frame == first_mismatch).min_by_key(|weight| !weight.gain);
        let (mut finding, gain) = case.explain(claim);
        (finding.last_match, finding.first_mismatch) = (last_match, Some(first_mismatch));
        // A report and a claim of the same frame do not mend each other; a second report does.
        let by_report = testimony.matched.last() >= mismatches().max()
            && wrong_claims().all(|weight| testimony.matched.last() > Some(weight.frame));
        let by_claim =
            claims.iter().any(|weight| weight.matches() && Some(weight.frame) >= mismatches().max());
        finding.healed = (by_report || by_claim) && finding.cause() != Cause::OffByOne;
        if testimony.evidence_cut && finding.frame.is_none() {
            finding.detail += " (its evidence was cut)";
        }
        Some((finding, gain))
    }
}

impl Case<'_> {
    /// Known innocent causes come first, then evidence, and only then the reports' own content.
    fn explain(&self, claim: Option<&Weight<'_>>) -> Explanation {
        if self.first_mismatch == 0 {
            return self.wrong_setup();
        }
        let evidence = self.evidence();
        let lost_frames = || match &evidence {
            Some(exact) if exact.0.cause() == Cause::FramesConsumed => Some(exact.clone()),
            _ => self.wrong_frames(),
        };
        (self.off_by_one().or_else(lost_frames))
            .or(evidence.clone())
            .or_else(|| self.wrong_facts())
            .or_else(|| {
                claim
                    .filter(|_| self.reports().next().is_none())
                    .and_then(|weight| Some((weight.difference.clone()?, weight.gain)))
            })
            .unwrap_or_else(|| innocent(Cause::State, format!("its state came to differ {}", self.window())))
    }

    /// The seat's wrong reports of its first mismatching frame.
    fn reports(&self) -> impl Iterator<Item = (&Said<'static>, Option<bool>)> {
        let wrong = self.battle.seats[self.seat as usize].wrong.iter();
        wrong
            .take_while(|(said, _)| said.frame == self.first_mismatch)
            .map(|(said, check)| (said, check.frames))
    }

    fn window(&self) -> String {
        match self.last_match {
            Some(last_match) => format!("between frames {last_match} and {}", self.first_mismatch),
            None => format!("by frame {}", self.first_mismatch),
        }
    }

    fn wrong_setup(&self) -> Explanation {
        let (finding, gain) = innocent(
            Cause::Setup,
            "it differs from frame 0, so its seed, config or build is not the shadow's".into(),
        );
        (Finding { frame: Some(0), ..finding }, gain)
    }

    fn wrong_frames(&self) -> Option<Explanation> {
        self.reports().find(|&(_, frames)| frames == Some(false))?;
        Some(innocent(
            Cause::FramesConsumed,
            format!("it consumed other frames than were relayed, {}", self.window()),
        ))
    }

    fn off_by_one(&self) -> Option<Explanation> {
        let frame = self.first_mismatch;
        let shows = |said: &Said<'_>, frame: Frame| {
            let check = self.review.glimpse(frame, self.seat).map(|glimpse| {
                Mark::new(&glimpse.digest, &glimpse.facts, 0).check(said, self.battle.spec.facts.len())
            });
            check.is_some_and(|check| check.confirms())
        };
        let is_shown = |&neighbour: &Frame| {
            self.reports().any(|(said, _)| shows(said, neighbour) && !shows(said, frame))
        };
        let neighbour = [frame - 1, frame + 1].into_iter().find(is_shown)?;
        Some(innocent(Cause::OffByOne, format!("it reports the state of frame {neighbour} as frame {frame}")))
    }

    /// The earliest difference in its evidence that is known to be the first: the trace before it
    /// matches, or it directly follows a matching report.
    fn evidence(&self) -> Option<Explanation> {
        let own = self.review.examinations.iter().filter(|examination| examination.seat == self.seat);
        let differences = own.filter_map(|examination| {
            let (difference, start) = (examination.difference.as_ref()?, examination.exhibit.first);
            let frame = difference.0.frame?;
            let is_first = frame > start || start <= self.last_match.unwrap_or(0) + 1;
            (is_first && frame <= self.first_mismatch).then_some(difference)
        });
        let (finding, gain) = differences.min_by_key(|(finding, _)| finding.frame)?.clone();
        // Facts are logged ahead of a step, so those of frame 1 are the state after setup.
        let from_setup =
            finding.frame == Some(1) && finding.cause() == Cause::Fact && self.last_match.is_none();
        Some(if from_setup { self.wrong_setup() } else { (finding, gain) })
    }

    fn wrong_facts(&self) -> Option<Explanation> {
        let truth = &self.review.glimpse(self.first_mismatch, self.seat)?.facts;
        let whole = self.reports().filter(|(said, _)| said.fact_count() == truth.len());
        let changes =
            whole.filter_map(|(said, _)| changed_fact(&said.facts(), truth, "the shadow", &self.battle.spec));
        let (mut finding, gain) = changes.min_by_key(|(_, gain)| !gain)?;
        finding.detail = format!("frame {}: {}", self.first_mismatch, finding.detail);
        Some((finding, gain))
    }
}
