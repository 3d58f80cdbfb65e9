//! All that one seat has said, and how it compares with the shadow.

use std::collections::{BTreeMap, BTreeSet};

use arbiter_proto::{Claim, Tally};
use sim_core::{Digest, Frame, Violation};

use super::checkpoints::{Check, Mark};
use super::evidence::Exhibit;

/// A report's content. They sort by frame.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Said {
    pub frame: Frame,
    pub digest: Digest,
    pub facts: Vec<i64>,
    pub crc: Option<u32>,
}

impl Said {
    /// Sorts before every report of this frame.
    pub fn from(frame: Frame) -> Self {
        Self { frame, ..Self::default() }
    }
}

/// A set of frames, a bit each.
#[derive(Clone, Debug, Default)]
pub struct FrameSet(Vec<u64>);

impl FrameSet {
    pub fn insert(&mut self, frame: Frame) {
        let word = frame as usize / 64;
        self.0.resize(self.0.len().max(word + 1), 0);
        self.0[word] |= 1 << (frame % 64);
    }

    /// The latest frame in the set that is before this one.
    pub fn before(&self, frame: Frame) -> Option<Frame> {
        let edge = frame as usize / 64;
        self.0.iter().enumerate().take(edge + 1).rev().find_map(|(index, &word)| {
            let word = if index == edge { word & ((1 << (frame % 64)) - 1) } else { word };
            Some(index as Frame * 64 + word.checked_ilog2()?)
        })
    }

    pub fn last(&self) -> Option<Frame> {
        self.before(Frame::MAX)
    }
}

// What a matching report touches comes first, in one cache line.
#[derive(Clone, Debug, Default)]
#[repr(C, align(64))]
pub struct Testimony {
    /// The frames at which a report matched in full.
    pub matched: FrameSet,
    /// The latest frame at which a report vouched for the shadow's state.
    pub confirmed: Option<Frame>,
    /// Reports that differ.
    pub wrong: BTreeMap<Said, Check>,
    /// Reports that are ahead of the shadow, or between its checkpoints.
    pub unchecked: BTreeSet<Said>,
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
    pub fn check(&mut self, said: Said, mark: Mark, declared_facts: usize) -> bool {
        let check = mark.check(&said, declared_facts);
        if said.facts.len() != declared_facts {
            self.odd_facts = self.odd_facts.max(said.facts.len());
        }
        if check.confirms() {
            self.confirmed = self.confirmed.max(Some(said.frame));
        }
        if check.is_wrong() {
            self.wrong.insert(said, check);
        } else if check.confirms() {
            self.matched.insert(said.frame);
        }
        check.is_wrong()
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
