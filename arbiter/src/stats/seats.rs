//! The seats that a request selects.

use std::borrow::Cow;

use arbiter_proto::{Dimension, Selection};
use jiff::Timestamp;
use sim_core::telemetry::{Count, Label, Statistics};

use crate::store::{Scan, Scanned, SeatRuling, Store, StoreError, now_ms};

/// A step ends once it has passed so many seats, selected or not.
const STEP: usize = 2000;

/// One player in one battle.
pub struct Seat<'a> {
    pub battle: &'a Scanned,
    pub number: usize,
    pub ruling: &'a SeatRuling,
    pub statistics: &'a Statistics,
}

impl Seat<'_> {
    /// Empty if it has none.
    pub fn value(&self, dimension: Dimension) -> Cow<'_, str> {
        let label = |label| self.statistics.labels.get(&label).map_or("", String::as_str);
        Cow::Borrowed(match dimension {
            Dimension::Platform => &self.ruling.platform,
            Dimension::ClientBuild => &self.ruling.client_build,
            Dimension::Device => label(Label::Device),
            Dimension::Os => label(Label::Os),
            Dimension::Location => label(Label::Location),
            Dimension::Carrier => label(Label::Carrier),
            Dimension::ServerLocation => label(Label::ServerLocation),
            _ => return battle_value(self.battle, dimension).unwrap_or_default(),
        })
    }
}

/// `None` if each seat has its own.
fn battle_value(battle: &Scanned, dimension: Dimension) -> Option<Cow<'_, str>> {
    let time =
        |form| Some(Timestamp::from_millisecond(battle.ruled_at_ms).ok()?.strftime(form).to_string().into());
    match dimension {
        Dimension::Game => Some(battle.rulings.game.as_str().into()),
        Dimension::Build => Some(battle.rulings.build.as_str().into()),
        Dimension::Mode => Some(battle.rulings.mode.as_str().into()),
        Dimension::Hour => time("%FT%H:00Z"),
        Dimension::Day => time("%F"),
        _ => None,
    }
}

/// Checks that each is known, and named once.
pub fn dimensions(numbers: impl IntoIterator<Item = i32>) -> Result<Vec<Dimension>, String> {
    let mut dimensions = Vec::new();
    for number in numbers {
        match Dimension::try_from(number).unwrap_or_default() {
            Dimension::Unspecified => return Err(format!("{number} is not a dimension")),
            dimension if dimensions.contains(&dimension) => {
                return Err(format!("{dimension} is named twice"));
            }
            dimension => dimensions.push(dimension),
        }
    }
    Ok(dimensions)
}

/// A walk through the selected seats.
#[derive(Clone)]
pub struct Seats {
    scan: Scan,
    conditions: Vec<(Dimension, String)>,
    without_dropped: bool,
}

impl Seats {
    pub fn new(store: &Store, selection: Option<Selection>) -> Result<Self, String> {
        let Selection { since_ms, until_ms, conditions, without_dropped } = selection.unwrap_or_default();
        if until_ms.is_some_and(|until_ms| until_ms <= since_ms) {
            return Err("the range of time must end after it begins".into());
        }
        let named = dimensions(conditions.iter().map(|condition| condition.dimension))?;
        let conditions = named.into_iter().zip(conditions.into_iter().map(|condition| condition.value));
        // The future is left out, or a slow reader could chase new battles for ever.
        let scan = store.scan(since_ms..until_ms.unwrap_or(i64::MAX).min(now_ms() + 1));
        Ok(Self { scan, conditions: conditions.collect(), without_dropped })
    }

    /// Gives `take` the selected seats of each of the next battles. Returns whether there may be more.
    pub async fn step(&mut self, mut take: impl FnMut(&[Seat])) -> Result<bool, StoreError> {
        let mut passed = 0;
        while passed < STEP {
            let Some(battle) = &self.scan.next().await? else { return Ok(false) };
            passed += battle.rulings.seats.len().max(1);
            let differs =
                |(by, wanted): &(_, String)| battle_value(battle, *by).is_some_and(|has| has != *wanted);
            if self.conditions.iter().any(differs) {
                continue;
            }
            let statistics = battle.statistics()?;
            let seats = battle.rulings.seats.iter().zip(&statistics).enumerate();
            let seats =
                seats.map(|(number, (ruling, statistics))| Seat { battle, number, ruling, statistics });
            take(&seats.filter(|seat| self.selects(seat)).collect::<Vec<_>>());
        }
        Ok(true)
    }

    fn selects(&self, seat: &Seat) -> bool {
        let dropped = || seat.statistics.counts.get(&Count::Drops).is_some_and(|&drops| drops > 0);
        !(self.without_dropped && dropped())
            && self.conditions.iter().all(|(dimension, wanted)| seat.value(*dimension) == *wanted)
    }
}
