//! The frames at which a seat matched.

use sim_core::Frame;

/// A set of frames. An honest seat's are evenly spaced and come in order, and take no memory.
#[derive(Clone, Debug, Default)]
#[repr(C)]
pub struct FrameSet {
    /// The latest to be added: so many of them, from the first, a step apart.
    first: Frame,
    step: Frame,
    count: u32,
    /// The others, a bit each.
    bits: Vec<u64>,
}

impl FrameSet {
    #[inline]
    pub fn insert(&mut self, frame: Frame) {
        if self.count == 1 && frame > self.first {
            self.step = frame - self.first;
        }
        if self.count == 0 || u64::from(frame) != u64::from(self.first) + u64::from(self.step * self.count) {
            self.spill();
            (self.first, self.step) = (frame, 1);
        }
        self.count += 1;
    }

    fn spill(&mut self) {
        for frame in (0..std::mem::take(&mut self.count)).map(|index| self.first + index * self.step) {
            let word = frame as usize / 64;
            self.bits.resize(self.bits.len().max(word + 1), 0);
            self.bits[word] |= 1 << (frame % 64);
        }
    }

    /// The latest frame in the set that is before this one.
    pub fn before(&self, frame: Frame) -> Option<Frame> {
        let edge = frame as usize / 64;
        let spilled = self.bits.iter().enumerate().take(edge + 1).rev().find_map(|(index, &word)| {
            let word = if index == edge { word & ((1 << (frame % 64)) - 1) } else { word };
            Some(index as Frame * 64 + word.checked_ilog2()?)
        });
        let latest = (self.count > 0 && frame > self.first)
            .then(|| self.first + ((frame - 1 - self.first) / self.step).min(self.count - 1) * self.step);
        spilled.max(latest)
    }

    pub fn last(&self) -> Option<Frame> {
        self.before(Frame::MAX)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn it_agrees_with_a_plain_set(runs in vec((0..200u32, 0..40u32, 1..6u32), 0..6)) {
            let (mut set, mut plain) = (super::FrameSet::default(), BTreeSet::new());
            for frame in runs.into_iter().flat_map(|(first, step, count)| (0..count).map(move |i| first + i * step)) {
                set.insert(frame);
                plain.insert(frame);
            }
            prop_assert_eq!(set.last(), plain.last().copied());
            for frame in 0..410 {
                prop_assert_eq!(set.before(frame), plain.range(..frame).last().copied());
            }
        }
    }
}
