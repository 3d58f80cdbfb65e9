//! A battle's network figures.

use arbiter_proto::SeatVerdict;
use sim_core::telemetry::{Count, Label, Series, Statistics, loss_grade, ping_grade};

use super::words;

const ABSENT: &str = "–";

/// The seats that have any telemetry.
pub struct Network<'a> {
    pub rows: Vec<Row<'a>>,
    pub focus: Option<Row<'a>>,
}

#[derive(Clone, Copy)]
pub struct Row<'a> {
    pub seat: &'a SeatVerdict,
    statistics: &'a Statistics,
}

/// A figure, and its grade if it has one.
pub type Graded = (String, &'static str);

impl<'a> Network<'a> {
    pub fn new(seats: &[&'a SeatVerdict], statistics: &'a [Statistics], focus: u32) -> Self {
        let row =
            |&seat: &&'a SeatVerdict| Some(Row { seat, statistics: statistics.get(seat.seat as usize)? });
        let rows: Vec<_> =
            seats.iter().filter_map(row).filter(|row| *row.statistics != Statistics::default()).collect();
        Self { focus: rows.iter().find(|row| row.seat.seat == focus).copied(), rows }
    }
}

fn amount(series: Series, value: u64) -> String {
    match series {
        Series::DrawRate => format!("{} fps", words::number(value)),
        _ => format!("{} ms", words::number(value.saturating_add(500) / 1000)),
    }
}

fn title(series: Series) -> &'static str {
    match series {
        Series::Ping => "Ping",
        Series::RoundTrip => "Round trip",
        Series::UpLatency => "Latency up",
        Series::DownLatency => "Latency down",
        Series::FrameInterval => "Frame interval",
        Series::FrameJitter => "Frame jitter",
        Series::DrawRate => "Frame rate",
        Series::InputUpload => "Input, until uploaded",
        Series::InputBroadcast => "Input, from then until broadcast",
        Series::InputExecute => "Input, from then until run",
        Series::InputTotal => "Input, in all",
    }
}

impl Row<'_> {
    pub fn context(&self) -> String {
        let labels = [Label::Device, Label::Os, Label::Carrier, Label::Location];
        let known: Vec<_> =
            labels.iter().filter_map(|label| self.statistics.labels.get(label)).cloned().collect();
        known.join(" · ")
    }

    fn mean(&self, series: Series) -> String {
        self.statistics.mean(series).map_or(ABSENT.into(), |mean| amount(series, mean))
    }

    fn share(&self, count: Count) -> String {
        self.statistics.share(count).map_or(ABSENT.into(), |share| words::percent(share.ppm() as f64 / 1e6))
    }

    /// Ping, loss up and down, input delay, stalls, fast-forwards and frame rate.
    pub fn figures(&self) -> [Graded; 7] {
        let loss = |count| {
            (self.share(count), self.statistics.share(count).map_or("", |share| loss_grade(share.ppm())))
        };
        [
            (self.mean(Series::Ping), self.statistics.mean(Series::Ping).map_or("", ping_grade)),
            loss(Count::UpLost),
            loss(Count::DownLost),
            (self.mean(Series::InputTotal), ""),
            (self.share(Count::Stalls), ""),
            (self.share(Count::FastForwards), ""),
            (self.mean(Series::DrawRate), ""),
        ]
    }

    pub fn resends(&self) -> [String; 2] {
        [Count::UpResent, Count::DownResent].map(|count| self.share(count))
    }

    pub fn events(&self) -> Vec<&'static str> {
        let events = [
            (Count::Drops, "lost the connection"),
            (Count::LagPrompts, "was asked about lag"),
            (Count::LagComplaints, "complained of lag"),
        ];
        let happened =
            |(count, _): &(Count, _)| self.statistics.counts.get(count).is_some_and(|&times| times > 0);
        events.into_iter().filter(happened).map(|(_, words)| words).collect()
    }

    /// Each series' name, least, mean and greatest.
    pub fn series(&self) -> Vec<(&'static str, [String; 3])> {
        let measured = self.statistics.series.iter().filter(|(_, summary)| summary.count > 0);
        measured
            .map(|(&series, it)| {
                (title(series), [amount(series, it.min), self.mean(series), amount(series, it.max)])
            })
            .collect()
    }
}
