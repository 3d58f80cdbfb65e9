//! The two values of a battle's row of statistics. They outlive its record, so they are kept small.

use arbiter_proto::{Ruling, Status, Verdict};
use prost::Message;
use sim_core::telemetry::{Count, Label, Series, Statistics, Summary};

/// A verdict without its words, findings and outcome.
#[derive(Clone, PartialEq, Message)]
pub struct Rulings {
    /// The setup's game.
    #[prost(string, tag = "1")]
    pub game: String,
    /// The setup's build.
    #[prost(string, tag = "2")]
    pub build: String,
    /// The setup's mode.
    #[prost(string, tag = "3")]
    pub mode: String,
    /// Where the battle stands.
    #[prost(enumeration = "Status", tag = "4")]
    pub status: i32,
    /// As [`Verdict::desynced`].
    #[prost(bool, optional, tag = "5")]
    pub desynced: Option<bool>,
    /// In order.
    #[prost(message, repeated, tag = "6")]
    pub seats: Vec<SeatRuling>,
}

/// One seat's part of [`Rulings`].
#[derive(Clone, PartialEq, Message)]
pub struct SeatRuling {
    /// Who played.
    #[prost(string, tag = "1")]
    pub player_id: String,
    /// On what.
    #[prost(string, tag = "2")]
    pub platform: String,
    /// With which client.
    #[prost(string, tag = "3")]
    pub client_build: String,
    /// What was ruled.
    #[prost(enumeration = "Ruling", tag = "4")]
    pub ruling: i32,
    /// As [`arbiter_proto::SeatVerdict::desynced`].
    #[prost(bool, optional, tag = "5")]
    pub desynced: Option<bool>,
}

impl From<&Verdict> for Rulings {
    fn from(verdict: &Verdict) -> Self {
        let seats = verdict.seats.iter().map(|seat| SeatRuling {
            player_id: seat.player_id.clone(),
            platform: seat.platform.clone(),
            client_build: seat.client_build.clone(),
            ruling: seat.ruling,
            desynced: seat.desynced(),
        });
        Self {
            game: verdict.game.clone(),
            build: verdict.build.clone(),
            mode: verdict.mode.clone(),
            status: verdict.status,
            desynced: verdict.desynced(),
            seats: seats.collect(),
        }
    }
}

/// Every seat's statistics.
#[derive(Message)]
pub(super) struct Measured {
    #[prost(message, repeated, tag = "1")]
    seats: Vec<SeatMeasured>,
}

/// A name is its place in its kind's `ALL`, so new names must go at the end of those.
#[derive(Message)]
struct SeatMeasured {
    /// Empty if absent.
    #[prost(string, repeated, tag = "1")]
    labels: Vec<String>,
    #[prost(int64, optional, tag = "2")]
    started_at_ms: Option<i64>,
    /// Pairs of a place and a count.
    #[prost(uint64, repeated, tag = "3")]
    counts: Vec<u64>,
    /// Eight numbers for each: a place, and then a summary.
    #[prost(uint64, repeated, tag = "4")]
    series: Vec<u64>,
}

impl Measured {
    pub(super) fn pack(seats: &[Statistics]) -> Self {
        Self { seats: seats.iter().map(SeatMeasured::pack).collect() }
    }

    pub(super) fn unpack(self) -> Vec<Statistics> {
        self.seats.into_iter().map(SeatMeasured::unpack).collect()
    }
}

impl SeatMeasured {
    fn pack(Statistics { labels, started_at_ms, counts, series }: &Statistics) -> Self {
        let series = series.iter().flat_map(|(&series, summary)| {
            let Summary { count, min, max, capped_sum, reached: [half, most, all] } = *summary;
            [series as u64, count, min, max, capped_sum, half, most, all]
        });
        Self {
            labels: Label::ALL.iter().map(|label| labels.get(label).cloned().unwrap_or_default()).collect(),
            started_at_ms: *started_at_ms,
            counts: counts.iter().flat_map(|(&count, &total)| [count as u64, total]).collect(),
            series: series.collect(),
        }
    }

    /// Leaves out names that only a later version knows.
    fn unpack(self) -> Statistics {
        let labels = Label::ALL.iter().copied().zip(self.labels).filter(|(_, text)| !text.is_empty());
        let counts = self.counts.as_chunks().0.iter();
        let counts = counts.filter_map(|&[place, total]| Some((*Count::ALL.get(place as usize)?, total)));
        let series = self.series.as_chunks::<8>().0.iter();
        let series = series.filter_map(|&[place, count, min, max, capped_sum, ref reached @ ..]| {
            Some((
                *Series::ALL.get(place as usize)?,
                Summary { count, min, max, capped_sum, reached: *reached },
            ))
        });
        Statistics {
            labels: labels.collect(),
            started_at_ms: self.started_at_ms,
            counts: counts.collect(),
            series: series.collect(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Stored rows would be misread if a name moved.
    #[test]
    fn names_keep_their_places() {
        let labels: Vec<_> = Label::ALL.iter().map(|label| label.name()).collect();
        assert!(labels.join(" ").starts_with("device os location carrier server_location mode"));
        let counts: Vec<_> = Count::ALL.iter().map(|count| count.name()).collect();
        assert!(counts.join(" ").starts_with(
            "up_sent up_resent up_received up_lost down_sent down_resent down_received down_lost stalls \
             normal_releases fast_forwards drops lag_prompts lag_complaints"
        ));
        let series: Vec<_> = Series::ALL.iter().map(|series| series.name()).collect();
        assert!(series.join(" ").starts_with(
            "ping_us round_trip_us up_latency_us down_latency_us frame_interval_us frame_jitter_us draw_fps \
             input_upload_us input_broadcast_us input_execute_us input_total_us"
        ));
    }
}
