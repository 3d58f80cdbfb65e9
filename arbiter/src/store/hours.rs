//! Hourly counts, kept with each verdict so that an overview never reads the battles.

use std::collections::BTreeMap;
use std::ops::{AddAssign, Range};

use sqlx::query_as;

use super::packed::Rulings;
use super::writer::Value::{Number, Text};
use super::writer::{Row, Writer};
use super::{Store, StoreError, placeholders, timed};

/// An hour, in milliseconds.
pub const HOUR_MS: i64 = 3_600_000;
/// The most names of a kind in an hour. Rows are never deleted, so a later revision of a battle
/// finds its names where the first one left them.
const NAMES: i64 = 200;
/// Where later names are counted. No real name holds a control character.
const OTHERS: &str = "\t";
/// The most rows in a statement.
const CHUNK: usize = 16;

/// The kinds of row: all battles, battles by game, build and mode, and seats by platform.
const ALL: i64 = 0;
const MODE: i64 = 1;
const PLATFORM: i64 = 2;

/// Of battles, or of seats.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counts {
    /// All of them.
    pub total: i64,
    /// Those of which it is known whether they desynced.
    pub checked: i64,
    /// Those that did.
    pub desynced: i64,
}

impl Counts {
    /// So many alike.
    pub fn of(desynced: Option<bool>, total: i64) -> Self {
        let [checked, desynced] =
            [desynced.is_some(), desynced == Some(true)].map(|is| i64::from(is) * total);
        Self { total, checked, desynced }
    }

    /// The desync rate, from 0 to 1, if any were checked.
    pub fn rate(self) -> Option<f64> {
        (self.checked > 0).then(|| self.desynced as f64 / self.checked as f64)
    }
}

impl AddAssign for Counts {
    fn add_assign(&mut self, more: Self) {
        self.total += more.total;
        self.checked += more.checked;
        self.desynced += more.desynced;
    }
}

/// A mode of one build of a game, as setups name them.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Mode {
    /// The game.
    pub game: String,
    /// Its build.
    pub build: String,
    /// The mode, which may be empty.
    pub mode: String,
}

/// The battles first ruled on in some hours, each by its latest revision. A key of `None` stands
/// for the names that came after an hour's first 200.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Overview {
    /// Battles, by the start of each hour that had any.
    pub hours: BTreeMap<i64, Counts>,
    /// Battles, by game, build and mode.
    pub modes: BTreeMap<Option<Mode>, Counts>,
    /// Seats, by platform.
    pub platforms: BTreeMap<Option<String>, Counts>,
}

/// A kind, an hour and a name.
type Key = (i64, i64, String);

/// What one transaction adds to the counts.
#[derive(Default)]
pub(super) struct Changes(BTreeMap<Key, Counts>);

impl Changes {
    /// Counts a battle in or, with a `sign` of -1, out.
    pub(super) fn count(&mut self, first_ruled_at: i64, rulings: &Rulings, sign: i64) {
        let Rulings { game, build, mode, desynced, seats, .. } = rulings;
        let mut add = |kind, name, desynced| {
            *self.0.entry((kind, hour_of(first_ruled_at), name)).or_default() += Counts::of(desynced, sign);
        };
        add(ALL, String::new(), *desynced);
        add(MODE, format!("{game}\n{build}\n{mode}"), *desynced);
        seats.iter().for_each(|seat| add(PLATFORM, seat.platform.clone(), seat.desynced));
    }

    /// Usually one statement, since most rows exist. The caller holds the feed's lock.
    pub(super) async fn apply(mut self, writer: &mut Writer<'_>) -> sqlx::Result<()> {
        self.0.retain(|_, counts| *counts != Counts::default());
        let update = |values: &str| {
            format!(
                "UPDATE hours SET total = total + column4, checked = checked + column5, desynced = desynced + column6
                 FROM (VALUES {values}) AS changes WHERE kind = column1 AND hour = column2 AND name = column3
                 RETURNING kind, hour, name"
            )
        };
        for updated in self.run(writer, update).await? {
            self.0.remove(&(updated.get(0)?, updated.get(1)?, updated.get(2)?));
        }
        let insert = |values: &str| {
            format!(
                "INSERT INTO hours (kind, hour, name, total, checked, desynced) VALUES {values}
                 ON CONFLICT (kind, hour, name) DO UPDATE SET total = hours.total + excluded.total,
                     checked = hours.checked + excluded.checked, desynced = hours.desynced + excluded.desynced"
            )
        };
        self.admit(writer).await?.run(writer, insert).await.map(drop)
    }

    /// Moves the new names that their hours have no room for to [`OTHERS`].
    async fn admit(self, writer: &mut Writer<'_>) -> sqlx::Result<Self> {
        let (mut admitted, mut last, mut taken) = (Self::default(), None, 0i64);
        for ((kind, hour, name), counts) in self.0 {
            if last.replace((kind, hour)) != Some((kind, hour)) {
                let count = "SELECT COUNT(*) FROM hours WHERE kind = $1 AND hour = $2";
                taken = writer.number(count, &[Number(kind), Number(hour)]).await?.unwrap_or(0);
            }
            taken += 1;
            let name = if taken <= NAMES { name } else { OTHERS.into() };
            *admitted.0.entry((kind, hour, name)).or_default() += counts;
        }
        Ok(admitted)
    }

    async fn run(&self, writer: &mut Writer<'_>, sql: fn(&str) -> String) -> sqlx::Result<Vec<Row>> {
        let mut returned = Vec::new();
        for chunk in Vec::from_iter(&self.0).chunks(CHUNK) {
            let mut values = Vec::new();
            for ((kind, hour, name), counts) in chunk {
                values.extend([Number(*kind), Number(*hour), Text(name)]);
                values.extend([counts.total, counts.checked, counts.desynced].map(Number));
            }
            returned.extend(writer.run(&sql(&placeholders(chunk.len(), 6)), &values).await?);
        }
        Ok(returned)
    }
}

/// The start of the hour that a time is in.
pub fn hour_of(time_ms: i64) -> i64 {
    time_ms.saturating_sub(time_ms.rem_euclid(HOUR_MS))
}

impl Store {
    /// The counts of every hour that overlaps a range of times.
    pub async fn overview(&self, times: Range<i64>) -> Result<Overview, StoreError> {
        let select = query_as::<_, (i64, i64, String, i64, i64, i64)>(
            "SELECT kind, hour, name, total, checked, desynced FROM hours
                 WHERE kind = $1 AND hour >= $4 AND hour < $5
             UNION ALL SELECT kind, 0, name,
                 CAST(SUM(total) AS BIGINT), CAST(SUM(checked) AS BIGINT), CAST(SUM(desynced) AS BIGINT)
                 FROM hours WHERE kind IN ($2, $3) AND hour >= $4 AND hour < $5 GROUP BY kind, name",
        );
        let select = select.bind(ALL).bind(MODE).bind(PLATFORM).bind(hour_of(times.start)).bind(times.end);
        let rows = timed(select.fetch_all(&self.pool)).await?;
        let mut overview = Overview::default();
        for (kind, hour, name, total, checked, desynced) in rows.into_iter().filter(|row| row.3 > 0) {
            let counts = Counts { total, checked, desynced };
            match kind {
                ALL => *overview.hours.entry(hour).or_default() += counts,
                MODE => _ = overview.modes.insert(mode_named(&name), counts),
                _ => _ = overview.platforms.insert((name != OTHERS).then_some(name), counts),
            }
        }
        Ok(overview)
    }
}

fn mode_named(name: &str) -> Option<Mode> {
    let mut parts = name.split('\n').map(String::from);
    Some(Mode { game: parts.next()?, build: parts.next()?, mode: parts.next()? })
}
