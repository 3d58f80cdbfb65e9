//! All that one seat has said, and how it compares with the shadow.

use std::collections::{BTreeMap, BTreeSet};

use arbiter_proto::{Claim, Tally};
use sim_core::{Frame, Violation};

use super::checkpoints::{Check, Mark};
use super::evidence::Exhibit;
use super::frame_set::FrameSet;
use super::said::Said;

// What a matching report touches comes first, in one cache line.
#[derive(Clone, Debug, Default)]
#[repr(C, align(64))]
pub struct Testimony {
    /// The frames at which a report matched in full.
    pub matched: FrameSet,
    /// The latest frame at which a report vouched for the shadow's state.
    pub confirmed: Option<Frame>,
    /// Reports that are ahead of the shadow, or between its checkpoints.
    pub unchecked: BTreeSet<Said<'static>>,
    /// Reports that differ.
    pub wrong: BTreeMap<Said<'static>, Check>,
    /// By frame and encoding, which sorts them and makes repeats one.
    pub claims: BTreeMap<(Frame, Vec<u8>), Claim>,
    pub exhibits: BTreeSet<Exhibit>,
    pub evidence_cut: bool,
    /// The most facts in any report that did not have as many as the game declares.
    pub odd_facts: usize,
    /// Its first.
    pub violation: Option<Violation>,
    /// Each frame at which it came or went, and whether it went.
    pub presence: Vec<(Frame, bool)>,
    /// How many divergences were announced, and the frame of the latest.
    pub alerts: (u8, Frame),
    /// Its telemetry, which no ruling reads.
    pub tally: Tally,
}

impl Testimony {
    /// Files a report as right or wrong, and says whether it was wrong.
    pub fn check(&mut self, said: Said<'_>, mark: Mark, declared_facts: usize) -> bool {
        let check = mark.check(&said, declared_facts);
        if said.fact_count() != declared_facts {
            self.odd_facts = self.odd_facts.max(said.fact_count());
        }
        if check.is_wrong() {
            self.confirmed = self.confirmed.max(check.confirms().then_some(said.frame));
            self.wrong.insert(said.into_owned(), check);
        } else if check.confirms() {
            self.note_match(said.frame);
        }
        check.is_wrong()
    }

    #[inline]
    pub fn note_match(&mut self, frame: Frame) {
        self.confirmed = self.confirmed.max(Some(frame));
        self.matched.insert(frame);
    }

    /// The last frame of its time in a battle that ran to frame `end`.
    pub fn present_until(&self, end: Frame) -> Frame {
        // Leaving and coming back within one frame counts as being back.
        let latest = self
            .presence
            .iter()
            .filter(|(frame, _)| *frame <= end)
            .max_by_key(|&&(frame, left)| (frame, !left));
        latest.filter(|(_, left)| *left).map_or(end, |&(frame, _)| frame)
    }
}
