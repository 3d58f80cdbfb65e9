//! The series by game, build, mode and platform. Those names come from setups, and may be junk.
//!
//! Only a build that is here gets its own labels. Each has its own places for modes and platforms, so
//! junk on an old release takes nothing from a new one.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use arbiter_proto::{Build, Reason, Ruling, Setup, Status, Verdict, Worded};
use prometheus::proto::{Counter, LabelPair, Metric, MetricFamily, MetricType};

use super::roster::Roster;

const BUILDS: usize = 32;
const MODES: usize = 24;
/// Of a mode and a platform.
const PAIRS: usize = 64;
/// The least time between thinnings of the rosters.
const THINNING: Duration = Duration::from_secs(60);

/// A family has the first few of these, and then a label of its own.
const LABELS: [&str; 4] = ["game", "build", "mode", "platform"];
const SYNC: &[&str] = &["unverified", "in_sync", "desynced"];

#[derive(Clone, Copy)]
struct Family {
    name: &'static str,
    help: &'static str,
    /// How many of the [`LABELS`] it has.
    depth: usize,
    label: &'static str,
    words: &'static [&'static str],
}

const HOLDS: Family = Family {
    name: "arbiter_holds_total",
    help: "Times that a battle became held.",
    depth: 2,
    label: "reason",
    words: &["unknown_build", "sim_fault", "nondeterministic", "shadow_disputed"],
};
const BATTLES: Family = Family {
    name: "arbiter_battles_total",
    help: "Battles, by their first verdict.",
    depth: 3,
    label: "sync",
    words: SYNC,
};
const VERDICTS: Family = Family {
    name: "arbiter_verdicts_total",
    help: "Revisions stored.",
    depth: 3,
    label: "status",
    words: Status::WORDS,
};
const SEATS: Family = Family {
    name: "arbiter_seats_total",
    help: "Seats, by their battle's first verdict.",
    depth: 4,
    label: "sync",
    words: SYNC,
};
const RULINGS: Family = Family {
    name: "arbiter_rulings_total",
    help: "Seats' rulings, as their battles became final.",
    depth: 4,
    label: "ruling",
    words: Ruling::WORDS,
};

fn sync_word(desynced: Option<bool>) -> &'static str {
    SYNC[desynced.map_or(0, |desynced| 1 + usize::from(desynced))]
}

/// By family's name and word.
type Counts = BTreeMap<(&'static str, &'static str), u64>;

/// The counters that share some values of the [`LABELS`].
#[derive(Default)]
struct Tally {
    counts: Counts,
    scrapes: u8,
}

impl Tally {
    fn add(&mut self, family: Family, word: &'static str) {
        *self.counts.entry((family.name, word)).or_default() += 1;
    }

    /// The first reading is of zeros: `increase()` does not count what a series is born with.
    fn scrape(&mut self, labels: &[&[&str]]) -> Row {
        self.scrapes = self.scrapes.saturating_add(1);
        let counts = if self.scrapes > 1 { self.counts.clone() } else { Counts::new() };
        Row { labels: labels.concat().into_iter().map(String::from).collect(), counts }
    }

    /// Whether the reading just taken held all its counts.
    fn is_told(&self) -> bool {
        self.scrapes > 1 || self.counts.is_empty()
    }
}

/// A reading of a [`Tally`].
pub struct Row {
    labels: Vec<String>,
    counts: Counts,
}

#[derive(Default)]
struct Release {
    tally: Tally,
    modes: Roster<Tally, 1, MODES>,
    pairs: Roster<Tally, 2, PAIRS>,
}

impl Release {
    fn is_told(&self) -> bool {
        self.modes.values().chain(self.pairs.values()).chain([&self.tally]).all(Tally::is_told)
    }
}

#[derive(Default)]
pub struct Figures {
    releases: Roster<Release, 2, BUILDS>,
    known: BTreeSet<[String; 2]>,
    thinned: Option<Instant>,
}

impl Figures {
    pub fn know(&mut self, builds: &[Build]) {
        let usable = builds.iter().filter(|build| build.refused.is_empty());
        let known: BTreeSet<_> = usable.map(|build| [build.game.clone(), build.build.clone()]).collect();
        for [game, build] in known.difference(&self.known) {
            self.releases.get([game, build], 0);
        }
        self.known = known;
    }

    fn knows(&self, game: &str, build: &str) -> bool {
        self.known.contains(&[game.into(), build.into()])
    }

    pub fn prepare(&mut self, setup: &Setup) {
        if self.knows(&setup.game, &setup.build) {
            let release = self.releases.get([&setup.game, &setup.build], 1);
            release.modes.get([&setup.mode], 0);
            setup.seats.iter().for_each(|seat| _ = release.pairs.get([&setup.mode, &seat.platform], 0));
        }
    }

    pub fn count(&mut self, before: Option<&Verdict>, verdict: &Verdict) {
        let Verdict { game, build, mode, .. } = verdict;
        // A build can rule on a battle a moment before it is listed.
        let ran = before.is_none() && verdict.reason() != Reason::UnknownBuild;
        let release = match ran || self.knows(game, build) {
            true => self.releases.get([game, build], 1),
            false => &mut self.releases.other,
        };
        if verdict.is_newly_held(before) {
            release.tally.add(HOLDS, verdict.reason().word());
        }
        let tally = release.modes.get([mode], 1);
        tally.add(VERDICTS, verdict.status().word());
        if before.is_none() {
            tally.add(BATTLES, sync_word(verdict.desynced()));
        }
        for seat in &verdict.seats {
            let tally = release.pairs.get([mode, &seat.platform], 1);
            if before.is_none() {
                tally.add(SEATS, sync_word(seat.desynced()));
            }
            if verdict.made_final {
                tally.add(RULINGS, seat.ruling().word());
            }
        }
    }

    /// Reads every tally. Places are freed only now, when their last counts have just been read.
    pub fn scrape(&mut self, now: Instant) -> Vec<Row> {
        let mut rows = Vec::new();
        for (names, release) in self.releases.iter_mut() {
            rows.push(release.tally.scrape(&[&names]));
            rows.extend(release.modes.iter_mut().map(|(mode, tally)| tally.scrape(&[&names, &mode])));
            rows.extend(release.pairs.iter_mut().map(|(pair, tally)| tally.scrape(&[&names, &pair])));
        }
        if now - *self.thinned.get_or_insert(now) >= THINNING {
            self.thinned = Some(now);
            self.releases.thin(Release::is_told);
            for (_, release) in self.releases.iter_mut() {
                release.modes.thin(Tally::is_told);
                release.pairs.thin(Tally::is_told);
            }
        }
        rows
    }
}

impl Family {
    /// The library's own vectors will not do: they take the labels `1.1`, `0x` for `1.10`, `x`.
    fn series(&self, row: &Row, word: &'static str) -> Metric {
        let values = row.labels.iter().map(String::as_str);
        let labels = LABELS.into_iter().zip(values).chain([(self.label, word)]).map(|(name, value)| {
            let mut pair = LabelPair::default();
            pair.set_name(name.into());
            pair.set_value(value.into());
            pair
        });
        let (mut series, mut counter) = (Metric::from_label(labels.collect()), Counter::default());
        counter.set_value(*row.counts.get(&(self.name, word)).unwrap_or(&0) as f64);
        series.set_counter(counter);
        series
    }

    fn gather(self, rows: &[Row]) -> MetricFamily {
        let rows = rows.iter().filter(|row| row.labels.len() == self.depth);
        let series = rows.flat_map(|row| self.words.iter().map(|word| self.series(row, word)));
        let mut family = MetricFamily::default();
        family.set_name(self.name.into());
        family.set_help(self.help.into());
        family.set_field_type(MetricType::COUNTER);
        family.set_metric(series.collect());
        family
    }
}

pub fn gather(rows: &[Row]) -> [MetricFamily; 5] {
    [HOLDS, BATTLES, VERDICTS, SEATS, RULINGS].map(|family| family.gather(rows))
}

#[cfg(test)]
mod tests;
