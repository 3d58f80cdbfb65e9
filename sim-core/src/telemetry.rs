//! A seat's network and frame statistics, as its client and its battle server measure them.
//!
//! Each [`Statistics`] covers the time since its sender's last, so a battle's figures are the
//! [sum](Statistics::merge) of them all, however often the client restarted.

mod collector;
mod names;

use std::collections::BTreeMap;

pub use collector::{Collector, Trip};
pub use names::{Count, Label, Series, Side};

/// The percentages of its threshold that a value is counted as reaching.
pub const MARKS: [u64; 3] = [50, 70, 100];

/// The values of one [`Series`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Summary {
    /// How many there were.
    pub count: u64,
    /// The least.
    pub min: u64,
    /// The greatest.
    pub max: u64,
    /// Their sum, with each value past the threshold counted as the threshold.
    pub capped_sum: u64,
    /// How many reached each of the [`MARKS`].
    pub reached: [u64; 3],
}

impl Summary {
    fn of(value: u64, threshold: u64) -> Self {
        let capped_sum = value.min(threshold);
        let reached = MARKS.map(|percent| (capped_sum * 100 >= threshold * percent).into());
        Self { count: 1, min: value, max: value, capped_sum, reached }
    }

    /// The mean of the capped values, which one long freeze cannot swamp.
    pub fn mean(&self) -> Option<u64> {
        self.capped_sum.checked_div(self.count)
    }

    /// Adds another's values.
    pub fn merge(&mut self, other: &Self) {
        if self.count == 0 {
            *self = *other;
        } else if other.count > 0 {
            self.count = self.count.saturating_add(other.count);
            (self.min, self.max) = (self.min.min(other.min), self.max.max(other.max));
            self.capped_sum = self.capped_sum.saturating_add(other.capped_sum);
            self.reached = [0, 1, 2].map(|mark| self.reached[mark].saturating_add(other.reached[mark]));
        }
    }
}

/// A part of a whole.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Share {
    /// At most `whole`.
    pub part: u64,
    /// Never 0.
    pub whole: u64,
}

impl Share {
    /// In millionths, rounded down.
    pub fn ppm(self) -> u64 {
        (u128::from(self.part) * 1_000_000 / u128::from(self.whole)) as u64
    }
}

/// What was measured. Whatever was not is absent, which is not the same as zero.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Statistics {
    /// The context.
    pub labels: BTreeMap<Label, String>,
    /// When the battle began, in milliseconds since 1970. The battle server sets it.
    pub started_at_ms: Option<i64>,
    /// How often things happened.
    pub counts: BTreeMap<Count, u64>,
    /// Durations and rates.
    pub series: BTreeMap<Series, Summary>,
}

impl Statistics {
    /// Adds to a count.
    pub fn count(&mut self, count: Count, more: u64) {
        let total = self.counts.entry(count).or_default();
        *total = total.saturating_add(more);
    }

    /// Adds a value to a series.
    pub fn observe(&mut self, series: Series, value: u64) {
        self.series.entry(series).or_default().merge(&Summary::of(value, series.threshold()));
    }

    /// Adds later statistics. Their context replaces the earlier.
    pub fn merge(&mut self, later: &Self) {
        self.labels.extend(later.labels.clone());
        self.started_at_ms = later.started_at_ms.or(self.started_at_ms);
        later.counts.iter().for_each(|(&count, &more)| self.count(count, more));
        later.series.iter().for_each(|(&series, more)| self.series.entry(series).or_default().merge(more));
    }

    /// A count as a share of its [whole](Count::whole): a loss rate, a resend rate or a share of
    /// the releases. `None` if it has no whole, or that was not measured.
    pub fn share(&self, count: Count) -> Option<Share> {
        let get = |count: &Count| self.counts.get(count).copied().unwrap_or(0);
        let whole = count.whole().iter().map(get).fold(0, u64::saturating_add);
        (whole > 0).then(|| Share { part: get(&count).min(whole), whole })
    }

    /// A series' capped mean.
    pub fn mean(&self, series: Series) -> Option<u64> {
        self.series.get(&series)?.mean()
    }
}

/// From `excellent` to `very_poor`. The top of the scale is below the threshold of
/// [`Series::Ping`], so that a capped mean can earn any grade.
pub fn ping_grade(ping_us: u64) -> &'static str {
    match ping_us {
        ..=20_000 => "excellent",
        20_001..=50_000 => "good",
        50_001..=100_000 => "normal",
        100_001..=200_000 => "poor",
        _ => "very_poor",
    }
}

/// `good`, `fair` or `poor`, for a loss rate in millionths.
pub fn loss_grade(loss_ppm: u64) -> &'static str {
    match loss_ppm {
        ..=20_000 => "good",
        20_001..100_000 => "fair",
        _ => "poor",
    }
}
