//! How unevenly frames arrive, as the number of frames of buffer that would hide it.

use std::collections::VecDeque;

use crate::{Frame, Micros};

/// Lateness is compared within spells this short, so that drift between clocks is not jitter.
const SPELL_FRAMES: u32 = 30;
/// How many spells are remembered.
const SPELLS: usize = 30;
/// The worst one in this many is ignored, and at least one: a rare hiccup is not worth lasting delay.
const OUTLIER_ONE_IN: usize = 5;
/// Past this, delay is worse than a stall.
const MAX_FRAMES: u32 = 4;

#[derive(Debug)]
pub(super) struct Jitter {
    frame_us: u32,
    /// In this spell: the least and the greatest lateness, and the frames seen.
    spell: (i128, i128, u32),
    /// For each earlier spell, the frames that it needed.
    needs: VecDeque<u32>,
    frames: u32,
}

impl Jitter {
    const NO_SPELL: (i128, i128, u32) = (i128::MAX, i128::MIN, 0);

    pub fn new(frame_us: u32) -> Self {
        Self { frame_us: frame_us.max(1), spell: Self::NO_SPELL, needs: VecDeque::new(), frames: 1 }
    }

    pub fn frames(&self) -> u32 {
        self.frames
    }

    pub fn observe(&mut self, now: Micros, frame: Frame) {
        let lateness = i128::from(now) - i128::from(frame) * i128::from(self.frame_us);
        let (least, most, seen) = self.spell;
        self.spell = (least.min(lateness), most.max(lateness), seen + 1);
        if seen + 1 < SPELL_FRAMES {
            return;
        }
        let (least, most, _) = std::mem::replace(&mut self.spell, Self::NO_SPELL);
        let need = most.abs_diff(least).div_ceil(self.frame_us.into()).min(MAX_FRAMES.into());
        self.needs.truncate(SPELLS - 1);
        self.needs.push_front(need as u32);
        let outliers = (self.needs.len() / OUTLIER_ONE_IN).max(1);
        if self.needs.len() > outliers {
            let is_needed = |&n: &u32| self.needs.iter().filter(|&&need| need >= n).count() > outliers;
            self.frames = (1..=MAX_FRAMES).rfind(is_needed).unwrap_or(0);
        }
    }
}
