//! The series about players' networks and devices. A seat gives one value to each, whatever it sends.

use prometheus::{Histogram, IntCounter, histogram_opts};
use sim_core::telemetry::{Count, Series, Statistics};

use super::register;

/// The bounds of the ping grades are among these, and those of the loss grades among the shares.
const SECONDS: &[f64] = &[0.002, 0.005, 0.01, 0.02, 0.035, 0.05, 0.075, 0.1, 0.15, 0.2, 0.3, 0.4, 0.6];
const SHARES: &[f64] = &[0.0, 0.001, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1.0];
/// Close around the frames of 60, 30, 20 and 15 a second.
const INTERVALS: &[f64] = &[0.016, 0.018, 0.025, 0.032, 0.035, 0.04, 0.048, 0.052, 0.064, 0.07, 0.11, 0.2];
const RATES: &[f64] = &[10.0, 15.0, 20.0, 25.0, 30.0, 40.0, 50.0, 55.0, 60.0, 90.0, 120.0];

/// Where a histogram's value comes from.
#[derive(Clone, Copy)]
enum Figure {
    Seconds(Series),
    Mean(Series),
    Share(Count),
}

impl Figure {
    fn of(self, seat: &Statistics) -> Option<f64> {
        match self {
            Self::Seconds(series) => Some(Self::Mean(series).of(seat)? / 1e6),
            Self::Mean(series) => Some(seat.mean(series)?.min(series.threshold()) as f64),
            Self::Share(count) => Some(seat.share(count)?.ppm() as f64 / 1e6),
        }
    }
}

pub struct Players {
    histograms: Vec<(Figure, Histogram)>,
    seats: IntCounter,
    /// Each counts the seats that had any.
    flags: [(Count, IntCounter); 3],
}

fn histograms() -> Vec<(Figure, Histogram)> {
    use {Count::*, Figure::*, Series::*};
    let mut all = Vec::new();
    let mut add = |name: &str, what: &str, buckets: &[f64], label: &str, figures: &[(&str, Figure)]| {
        for &(value, figure) in figures {
            let help = format!("{what}, over each seat's battle.");
            let opts = histogram_opts!(format!("arbiter_player_{name}"), help, buckets.into());
            let opts = if label.is_empty() { opts } else { opts.const_label(label, value) };
            all.push((figure, register(Histogram::with_opts(opts))));
        }
    };
    for (name, what, buckets, figure) in [
        ("ping_seconds", "Mean ping", SECONDS, Seconds(Ping)),
        ("round_trip_seconds", "Mean time from an upload to its frame", SECONDS, Seconds(RoundTrip)),
        ("frame_interval_seconds", "Mean time between frames", INTERVALS, Seconds(FrameInterval)),
        ("frame_jitter_seconds", "Mean deviation of frames' arrivals", SECONDS, Seconds(FrameJitter)),
        ("frame_rate_hertz", "Mean pictures drawn in a second", RATES, Mean(DrawRate)),
        ("stall_ratio", "Share of ticks that ran no frame", SHARES, Share(Stalls)),
        ("fast_forward_ratio", "Share of ticks that ran several frames", SHARES, Share(FastForwards)),
        ("input_seconds", "Mean time from making an input to running it", SECONDS, Seconds(InputTotal)),
    ] {
        add(name, what, buckets, "", &[("", figure)]);
    }
    for (name, what, buckets, up, down) in [
        ("latency_seconds", "Mean one-way latency", SECONDS, Seconds(UpLatency), Seconds(DownLatency)),
        ("loss_ratio", "Share of packets lost", SHARES, Share(UpLost), Share(DownLost)),
        ("resend_ratio", "Share of packets that were resends", SHARES, Share(UpResent), Share(DownResent)),
    ] {
        add(name, what, buckets, "direction", &[("up", up), ("down", down)]);
    }
    let stages = [("upload", InputUpload), ("broadcast", InputBroadcast), ("execute", InputExecute)];
    let stages = stages.map(|(stage, series)| (stage, Seconds(series)));
    add("input_stage_seconds", "Mean time in a stage of an input's life", SECONDS, "stage", &stages);
    all
}

impl Players {
    pub fn new() -> Self {
        let counter = |name: &str, what: &str| {
            let (name, help) = (format!("arbiter_player_{name}_total"), format!("Seats {what}."));
            register(IntCounter::new(name, help))
        };
        Self {
            histograms: histograms(),
            seats: counter("seats", "with any telemetry"),
            flags: [
                (Count::Drops, counter("drops", "that lost their connection")),
                (Count::LagPrompts, counter("lag_prompts", "that stalled enough to be asked about lag")),
                (Count::LagComplaints, counter("lag_complaints", "that complained of lag")),
            ],
        }
    }

    pub fn observe(&self, seat: &Statistics) {
        self.seats.inc_by((*seat != Statistics::default()).into());
        for (figure, histogram) in &self.histograms {
            figure.of(seat).into_iter().for_each(|value| histogram.observe(value));
        }
        for (count, counter) in &self.flags {
            counter.inc_by(seat.counts.get(count).map_or(0, |&times| times.min(1)));
        }
    }
}
