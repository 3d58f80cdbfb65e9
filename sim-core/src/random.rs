//! The two random streams. They are different types so that one cannot stand in for the other.

use crate::Trace;

pub(crate) const GOLDEN: u64 = 0x9e37_79b9_7f4a_7c15;

/// SplitMix64's output function.
pub(crate) const fn mix(mut z: u64) -> u64 {
    z = (z ^ (z >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    z = (z ^ (z >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    z ^ (z >> 31)
}

#[inline]
fn next(state: &mut u64) -> u64 {
    *state = state.wrapping_add(GOLDEN);
    mix(*state)
}

#[inline]
fn scale(bits: u64, low: i32, high: i32) -> i32 {
    let span = (i64::from(high) - i64::from(low) + 1).max(1) as u64;
    low.wrapping_add((((bits >> 32) * span) >> 32) as i32)
}

/// The battle's stream (SplitMix64). It is part of the state: digest it, and draw only in a step.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BattleRng(u64);

impl BattleRng {
    /// Starts from the setup's seed, or resumes from a saved [`state`](Self::state).
    pub const fn new(seed: u64) -> Self {
        Self(seed)
    }

    /// The whole state.
    pub const fn state(&self) -> u64 {
        self.0
    }

    /// Draws from `low` to `high` inclusive, and traces the draw under the name of its `site`.
    #[inline]
    pub fn range(&mut self, low: i32, high: i32, site: &str, trace: &mut Trace) -> i32 {
        let value = scale(next(&mut self.0), low, high);
        trace.draw(site, low, high, value);
        value
    }

    /// True `percent` times in a hundred.
    #[inline]
    pub fn chance(&mut self, percent: i32, site: &str, trace: &mut Trace) -> bool {
        self.range(0, 99, site, trace) < percent
    }
}

/// A stream for whatever is not the battle: sparks, sounds, idle animations.
#[derive(Clone, Debug)]
pub struct CosmeticRng(u64);

impl CosmeticRng {
    /// A stream unrelated to a [`BattleRng`] with the same seed.
    pub const fn new(seed: u64) -> Self {
        Self(mix(!seed))
    }

    /// 64 random bits.
    pub fn bits(&mut self) -> u64 {
        next(&mut self.0)
    }

    /// Draws from `low` to `high` inclusive.
    pub fn range(&mut self, low: i32, high: i32) -> i32 {
        scale(self.bits(), low, high)
    }

    /// True `percent` times in a hundred.
    pub fn chance(&mut self, percent: i32) -> bool {
        self.range(0, 99) < percent
    }
}
