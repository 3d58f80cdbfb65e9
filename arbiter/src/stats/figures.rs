//! A seat's figures, and their totals over a group.
//!
//! Each is bounded, by 1 or by its threshold, and each seat counts once in a mean. So a client that
//! claims a billion bad pings weighs no more than any other.

use std::collections::BTreeMap;

use arbiter_proto::{Desyncs, Grades, Group, SeriesFigures, ShareFigures};
use sim_core::telemetry::{Count, Series, Statistics, Summary, loss_grade, ping_grade};

use crate::store::Counts;

/// The figures that run from 0 to 1, and the counts behind them.
pub const SHARES: [(&str, Count); 10] = [
    ("up_loss", Count::UpLost),
    ("down_loss", Count::DownLost),
    ("up_resend", Count::UpResent),
    ("down_resend", Count::DownResent),
    ("stall_share", Count::Stalls),
    ("normal_share", Count::NormalReleases),
    ("fast_forward_share", Count::FastForwards),
    ("dropped", Count::Drops),
    ("lag_prompted", Count::LagPrompts),
    ("lag_complained", Count::LagComplaints),
];

/// Gives a figure's grade.
pub type Grader = fn(f64) -> &'static str;

pub fn share_grader(count: Count) -> Option<Grader> {
    matches!(count, Count::UpLost | Count::DownLost).then_some(|loss| loss_grade((loss * 1e6).round() as u64))
}

pub fn series_grader(series: Series) -> Option<Grader> {
    (series == Series::Ping).then_some(|ping_us| ping_grade(ping_us as u64))
}

/// A count as a share of its whole or, if it has no whole, 1 if it ever happened.
pub fn share(statistics: &Statistics, count: Count) -> Option<f64> {
    if !count.whole().is_empty() {
        return statistics.share(count).map(|share| share.part as f64 / share.whole as f64);
    }
    // A sender that counts other things need not say that this one never happened.
    let was_counting = statistics.counts.keys().any(|other| other.side() == count.side());
    was_counting.then(|| statistics.counts.get(&count).is_some_and(|&times| times > 0).into())
}

pub fn mean(summary: &Summary) -> f64 {
    summary.capped_sum as f64 / summary.count as f64
}

/// To six places, past which a figure is noise.
pub fn rounded(figure: f64) -> f64 {
    (figure * 1e6).round() / 1e6
}

/// One figure, over the seats that have it.
#[derive(Clone, Default)]
struct Mean {
    seats: i64,
    sum: f64,
    grades: BTreeMap<&'static str, i64>,
}

impl Mean {
    fn add(&mut self, figure: f64, grader: Option<Grader>) {
        self.seats += 1;
        self.sum += figure;
        if let Some(grade) = grader {
            *self.grades.entry(grade(figure)).or_default() += 1;
        }
    }

    fn of(&self, sum: f64) -> f64 {
        rounded(sum / self.seats as f64)
    }

    fn grades(&self, grader: Option<Grader>) -> Option<Grades> {
        let seats = self.grades.iter().map(|(&grade, &seats)| (grade.into(), seats)).collect();
        Some(Grades { mean: grader?(self.of(self.sum)).into(), seats })
    }
}

#[derive(Clone, Default)]
struct Spread {
    mean: Mean,
    min: u64,
    max: u64,
    reached: [f64; 3],
}

impl Spread {
    fn add(&mut self, series: Series, summary: &Summary) {
        self.min = if self.mean.seats == 0 { summary.min } else { self.min.min(summary.min) };
        self.max = self.max.max(summary.max);
        self.mean.add(mean(summary), series_grader(series));
        for (sum, reached) in self.reached.iter_mut().zip(summary.reached) {
            *sum += reached as f64 / summary.count as f64;
        }
    }

    fn figures(&self, series: Series) -> SeriesFigures {
        let [reached_50, reached_70, reached_100] = self.reached.map(|sum| self.mean.of(sum));
        SeriesFigures {
            seats: self.mean.seats,
            mean: self.mean.of(self.mean.sum),
            min: self.min as i64,
            max: self.max as i64,
            threshold: series.threshold() as i64,
            reached_50,
            reached_70,
            reached_100,
            grades: self.mean.grades(series_grader(series)),
        }
    }
}

/// A group's running totals.
#[derive(Clone, Default)]
pub struct Totals {
    pub battles: Counts,
    pub seats: Counts,
    shares: [Mean; SHARES.len()],
    series: [Spread; Series::ALL.len()],
}

impl Totals {
    /// Counts in a seat's telemetry.
    pub fn add(&mut self, statistics: &Statistics) {
        for (mean, (_, count)) in self.shares.iter_mut().zip(SHARES) {
            if let Some(share) = share(statistics, count) {
                mean.add(share, share_grader(count));
            }
        }
        for (&series, summary) in &statistics.series {
            self.series[series as usize].add(series, summary);
        }
    }

    /// With no key.
    pub fn group(&self) -> Group {
        let desyncs = |counts @ Counts { total, checked, desynced }| {
            Some(Desyncs { total, checked, desynced, rate: counts.rate() })
        };
        let shares = self.shares.iter().zip(SHARES).filter(|(mean, _)| mean.seats > 0);
        let shares = shares.map(|(mean, (name, count))| {
            let grades = mean.grades(share_grader(count));
            (name.into(), ShareFigures { seats: mean.seats, mean: mean.of(mean.sum), grades })
        });
        let series = self.series.iter().zip(Series::ALL).filter(|(spread, _)| spread.mean.seats > 0);
        Group {
            battles: desyncs(self.battles),
            seats: desyncs(self.seats),
            series: series.map(|(spread, &series)| (series.name().into(), spread.figures(series))).collect(),
            shares: shares.collect(),
            ..Group::default()
        }
    }
}
