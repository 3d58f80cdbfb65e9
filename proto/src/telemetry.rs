//! Between sim-core's statistics and telemetry events.

use sim_core::telemetry::{self, Count, Label, Series, Side, Statistics};

use crate::{Summary, Telemetry, limits};

/// The running sum of one seat's events. It leaves out unknown names, whatever is not the sender's
/// to say, labels that are not fit to be names, and summaries that no values could give.
#[derive(Clone, Debug, Default)]
pub struct Tally {
    client: Statistics,
    server: Statistics,
}

impl Tally {
    /// Counts an event in.
    pub fn add(&mut self, event: &Telemetry) {
        if event.from_server { &mut self.server } else { &mut self.client }.merge(&event.statistics());
    }

    /// Both sides' figures together. Where both gave a label, the battle server's stands.
    pub fn total(mut self) -> Statistics {
        self.client.merge(&self.server);
        self.client
    }
}

impl Telemetry {
    /// What one side has measured of a seat since it last said.
    pub fn of(seat: u32, side: Side, statistics: Statistics) -> Self {
        let Statistics { labels, started_at_ms, counts, series } = statistics;
        Self {
            seat,
            from_server: side == Side::Server,
            started_at_ms,
            labels: labels.into_iter().map(|(label, text)| (label.name().into(), text)).collect(),
            counts: counts.into_iter().map(|(count, total)| (count.name().into(), narrow(total))).collect(),
            series: series
                .into_iter()
                .map(|(series, summary)| (series.name().into(), summary.into()))
                .collect(),
        }
    }

    /// The [`Tally`] of one seat's events.
    pub fn total<'a>(events: impl IntoIterator<Item = &'a Self>) -> Statistics {
        let mut tally = Tally::default();
        events.into_iter().for_each(|event| tally.add(event));
        tally.total()
    }

    fn statistics(&self) -> Statistics {
        let may_say = |side| self.from_server || side == Side::Client;
        let labels = Label::ALL.iter().filter(|label| may_say(label.side())).filter_map(|&label| {
            let text =
                self.labels.get(label.name()).filter(|text| limits::check_name("", text, true).is_ok())?;
            Some((label, text.clone()))
        });
        let counts = Count::ALL.iter().filter(|count| may_say(count.side()));
        let counts = counts.filter_map(|&count| Some((count, (*self.counts.get(count.name())?).into())));
        let series = Series::ALL.iter().filter_map(|&series| {
            Some((series, self.series.get(series.name())?.checked(series.threshold())?))
        });
        Statistics {
            labels: labels.collect(),
            started_at_ms: self.started_at_ms.filter(|_| self.from_server),
            counts: counts.collect(),
            series: series.collect(),
        }
    }
}

fn narrow(number: u64) -> u32 {
    number.try_into().unwrap_or(u32::MAX)
}

impl From<telemetry::Summary> for Summary {
    fn from(telemetry::Summary { count, min, max, capped_sum, reached }: telemetry::Summary) -> Self {
        let [count, min, max] = [count, min, max].map(narrow);
        let [reached_50, reached_70, reached_100] = reached.map(narrow);
        Self { count, min, max, capped_sum, reached_50, reached_70, reached_100 }
    }
}

impl Summary {
    fn checked(&self, threshold: u64) -> Option<telemetry::Summary> {
        let [count, min, max] = [self.count, self.min, self.max].map(u64::from);
        let reached = [self.reached_50, self.reached_70, self.reached_100].map(u64::from);
        let is_possible = count > 0
            && min <= max
            && [reached[2], reached[1], reached[0], count].is_sorted()
            && (min.min(threshold) * count..=max.min(threshold) * count).contains(&self.capped_sum);
        is_possible.then_some(telemetry::Summary { count, min, max, capped_sum: self.capped_sum, reached })
    }
}
