//! The one fresh run that a battle gets if anything about it is in question. It checks the shadow
//! against itself, fetches the states that the ruling needs, and lays evidence beside the trace.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use arbiter_proto::{Finding, Outcome};
use sim_core::{Ask, Digest, Frame, Level, Sample, Seat, Spec};

use super::checkpoints::Checkpoints;
use super::evidence::{Exhibit, Sides, TracedFrames, first_difference};
use super::{Battle, Decision, Run};

/// So many of a seat's frames off the interval are all checked. Each one stops the run, so later
/// ones are thinned out: a client cannot make the run cost much more than a replay.
const ODD_FRAMES: usize = 1024;
/// The least distance between those later ones.
const ODD_SPACING: Frame = 10;
/// For so many of them, the neighbouring frames are fetched too.
const ODD_NEIGHBOURS: usize = 16;
/// The most pieces of a seat's evidence that are examined.
const EXHIBITS: usize = 16;

/// The shadow's state after a frame, as far as it concerns one seat.
pub struct Glimpse {
    pub digest: Digest,
    pub final_digest: Digest,
    pub facts: Vec<i64>,
    pub crc: u32,
}

/// A piece of evidence, and what came of comparing it.
pub struct Examination {
    pub seat: Seat,
    pub exhibit: Exhibit,
    /// How many of its bytes have been compared.
    read: usize,
    /// The first difference, and whether it is a gain.
    pub difference: Option<(Finding, bool)>,
}

/// What to look at in a fresh run, and then what was seen.
pub struct Review {
    spec: Arc<Spec>,
    first_run: (Checkpoints, Option<Decision>, Vec<Option<Frame>>),
    checkpoints: Checkpoints,
    violations: Vec<Option<Frame>>,
    /// The frame that the run has reached, and the one where the first run stopped.
    at: Frame,
    last: Frame,
    wanted: BTreeSet<(Frame, Seat)>,
    claimed: BTreeSet<Frame>,
    glimpses: BTreeMap<(Frame, Seat), Glimpse>,
    pub(super) examinations: Vec<Examination>,
    /// The first frame at which the two runs were seen to differ.
    pub(super) irreproducible: Option<Frame>,
}

impl Battle {
    /// The fresh run that this battle needs, if it needs one. Every run must have been absorbed.
    pub fn review(&self) -> Option<Review> {
        let last = self.stepped.filter(|_| self.failure.is_none())?;
        let claims = self.weigh_claims(None);
        let (mut wanted, mut claimed, mut examinations) = (BTreeSet::new(), BTreeSet::new(), Vec::new());
        let mut needed = self.dispute(&claims).is_some();
        for (seat, (testimony, claims)) in (0..).zip(self.seats.iter().zip(&claims)) {
            let early_claims = claims
                .iter()
                .filter(|weight| !self.is_about_the_end(weight.claim))
                .map(|weight| weight.frame);
            let odd_reports =
                testimony.unchecked.iter().map(|said| said.frame).take_while(|&frame| frame <= last);
            let odd = thin(odd_reports.chain(early_claims.clone()).collect());
            claimed.extend(early_claims.filter(|frame| odd.binary_search(frame).is_ok()));
            let first_wrong = testimony.wrong.keys().next().map(|said| said.frame);
            for &frame in odd.iter().take(ODD_NEIGHBOURS).chain(&first_wrong) {
                wanted.extend((frame.saturating_sub(1)..=frame + 1).map(|frame| (frame, seat)));
            }
            wanted.extend(odd.iter().map(|&frame| (frame, seat)));

            let wrong_claim =
                claims.iter().filter(|weight| weight.is_wrong()).map(|weight| weight.frame).min();
            let earliest = [first_wrong, wrong_claim, odd.first().copied()].into_iter().flatten().min();
            needed |= earliest.is_some() || testimony.violation.is_some();
            if let Some(earliest) = earliest {
                let since = testimony.matched.before(earliest);
                let relevant =
                    testimony.exhibits.iter().filter(|exhibit| Some(exhibit.last) > since).take(EXHIBITS);
                examinations.extend(relevant.cloned().map(|exhibit| Examination {
                    seat,
                    exhibit,
                    read: 0,
                    difference: None,
                }));
            }
        }
        needed.then(|| {
            let violations = self.seats.iter().map(|seat| seat.violation.as_ref().map(|v| v.frame)).collect();
            Review {
                spec: self.spec.clone(),
                first_run: (self.checkpoints.clone(), self.decision.clone(), violations),
                checkpoints: Checkpoints::new(self.setup.interval(), self.seats.len()),
                violations: vec![None; self.seats.len()],
                at: 0,
                last,
                wanted,
                claimed,
                glimpses: BTreeMap::new(),
                examinations,
                irreproducible: None,
            }
        })
    }
}

fn thin(frames: BTreeSet<Frame>) -> Vec<Frame> {
    let mut kept: Vec<Frame> = Vec::new();
    for &frame in &frames {
        if kept.len() < ODD_FRAMES
            || frame >= kept[kept.len() - 1] + ODD_SPACING
            || frames.last() == Some(&frame)
        {
            kept.push(frame);
        }
    }
    kept
}

impl Review {
    /// The frame that the next run must not pass; `None` once the review is over.
    pub fn next_stop(&self) -> Option<Frame> {
        let wanted = self.wanted.range((self.at + 1, 0)..).next().map_or(self.last, |&(frame, _)| frame);
        (self.at < self.last && self.irreproducible.is_none()).then_some(wanted.min(self.last))
    }

    /// What to ask of the game for this run.
    pub fn ask<'a>(&self, run: &'a Run) -> Ask<'a> {
        let last = self.at + run.count;
        let overlaps =
            |e: &Examination| e.difference.is_none() && e.exhibit.first <= last && e.exhibit.last > self.at;
        let level = if self.examinations.iter().any(overlaps) { Level::Sync } else { Level::Off };
        Ask { first: run.first, frames: run.frames(), level, final_digest: self.claimed.contains(&last) }
    }

    /// The fresh shadow has stepped `run`, which is empty for frame 0.
    pub fn absorb(&mut self, run: &Run, sample: &mut Sample) {
        self.at += sample.stepped;
        let (frame, crc) = (self.at, || run.crc_after(sample.stepped));
        for &(_, seat) in self.wanted.range((frame, 0)..(frame + 1, 0)) {
            let facts = sample.facts_of(seat, self.spec.facts.len()).to_vec();
            let glimpse =
                Glimpse { digest: sample.digest, final_digest: sample.final_digest, facts, crc: crc() };
            self.glimpses.insert((frame, seat), glimpse);
        }
        for violation in &sample.violations {
            self.violations
                .get_mut(violation.seat as usize)
                .map(|first| first.get_or_insert(violation.frame));
        }
        for (frame, trace) in TracedFrames(&sample.trace.bytes) {
            self.examinations
                .iter_mut()
                .for_each(|examination| examination.compare(frame, trace, &self.spec));
        }

        self.checkpoints.offer(frame, sample, crc);
        let (checkpoints, decision, violations) = &self.first_run;
        let outcome = sample.outcome.take().map(Outcome::from);
        let ends = outcome.is_some() || frame == self.last;
        let again = outcome.map(|outcome| Decision { frame, final_digest: sample.final_digest, outcome });
        if !self.checkpoints.agrees_with(checkpoints, frame)
            || ends && (again != *decision || self.violations != *violations)
        {
            self.irreproducible = Some(frame);
        }
    }

    pub(super) fn glimpse(&self, frame: Frame, seat: Seat) -> Option<&Glimpse> {
        self.glimpses.get(&(frame, seat))
    }
}

impl Examination {
    fn compare(&mut self, frame: Frame, shadow: &[u8], spec: &Spec) {
        if self.difference.is_some() || !(self.exhibit.first..=self.exhibit.last).contains(&frame) {
            return;
        }
        let mut frames = TracedFrames(&self.exhibit.trace[self.read..]);
        if let Some((_, client)) = frames.find(|&(number, _)| number == frame) {
            self.read = self.exhibit.trace.len() - frames.0.len();
            let sides = Sides { subject: "the client", reference: "the shadow", seat: Some(self.seat) };
            self.difference = first_difference(frame, client, shadow, sides, spec);
        }
    }
}
