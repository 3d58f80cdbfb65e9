//! Sorting seats into a bounded number of groups.
//!
//! Clients name their own devices, so there may be as many keys as seats. When the table fills, it
//! sheds its lighter half, as the Misra-Gries summary does. That keeps every large group, wherever
//! in the range it begins. A second walk counts those exactly, and any others that fit.

use arbiter_proto::{Dimension, GetStatsRequest, GetStatsResponse, Group};
use foldhash::HashMap;
use futures::{StreamExt, stream};

use super::Steps;
use super::figures::Totals;
use super::seats::{Seat, Seats, dimensions};
use crate::store::{Counts, Store};

/// The most groups. Any that has more than 2 in this many of the seats is among them.
const GROUPS: usize = 10_000;
/// So many groups with the longest names fit in the smallest message that gRPC clients accept.
const MESSAGE_GROUPS: usize = 500;
/// Ends each value in a key. No name holds a control character, so keys sort by their values.
const END: char = '\n';

/// The answer to a request, or what is wrong with it.
pub fn groups(store: &Store, request: GetStatsRequest) -> Result<Steps<GetStatsResponse>, String> {
    let start = Seats::new(store, request.selection)?;
    let table = Table { by: dimensions(request.by)?, ..Table::default() };
    let steps = stream::try_unfold(Some((start.clone(), start, table)), async |state| {
        let Some((start, mut seats, mut table)) = state else { return Ok(None) };
        Ok(Some(match seats.step(|seats| table.add(seats)).await? {
            true => (Vec::new(), Some((start, seats, table))),
            false if table.has_shed => (Vec::new(), Some((start.clone(), start, table.for_second_walk()))),
            false => (table.messages(), None),
        }))
    });
    Ok(steps.boxed())
}

#[derive(Default)]
struct Tally {
    totals: Totals,
    /// The number of the last battle that it had a seat in.
    last_battle: u64,
    /// Its seats, less what each shedding took.
    weight: u64,
}

impl Tally {
    fn add(&mut self, battle: u64, seat: &Seat) {
        if std::mem::replace(&mut self.last_battle, battle) != battle {
            self.totals.battles += Counts::of(seat.battle.rulings.desynced, 1);
        }
        self.totals.seats += Counts::of(seat.ruling.desynced, 1);
        self.totals.add(seat.statistics);
        self.weight += 1;
    }
}

#[derive(Default)]
struct Table {
    by: Vec<Dimension>,
    groups: HashMap<String, Box<Tally>>,
    /// On the second walk, the seats that find no room.
    others: Option<Tally>,
    total: Tally,
    battles: u64,
    has_shed: bool,
}

impl Table {
    /// Counts in the seats of one battle.
    fn add(&mut self, seats: &[Seat]) {
        self.battles += 1;
        let mut key = String::new();
        for seat in seats {
            self.total.add(self.battles, seat);
            if self.by.is_empty() {
                continue;
            }
            key.clear();
            for &dimension in &self.by {
                key += &seat.value(dimension);
                key.push(END);
            }
            let others = self.others.as_mut().filter(|_| self.groups.len() == GROUPS);
            if let Some(tally) = self.groups.get_mut(&key).map(Box::as_mut).or(others) {
                tally.add(self.battles, seat);
            } else {
                self.make_room();
                self.groups.entry(key.clone()).or_default().add(self.battles, seat);
            }
        }
    }

    fn make_room(&mut self) {
        if self.groups.len() == GROUPS {
            let mut weights: Vec<_> = self.groups.values().map(|tally| tally.weight).collect();
            let median = *weights.select_nth_unstable(GROUPS / 2).1;
            self.groups.retain(|_, tally| {
                tally.weight = tally.weight.saturating_sub(median);
                tally.weight > 0
            });
            self.has_shed = true;
        }
    }

    /// An empty table that sheds nothing, and has places reserved for this one's keys.
    fn for_second_walk(self) -> Self {
        let groups = self.groups.into_keys().map(|key| (key, Box::default())).collect();
        Self { by: self.by, groups, others: Some(Tally::default()), ..Self::default() }
    }

    fn messages(self) -> Vec<GetStatsResponse> {
        let mut tallies = Vec::from_iter(self.groups);
        tallies.sort_unstable_by(|a, b| a.0.cmp(&b.0));
        let groups = tallies.into_iter().map(|(key, tally)| {
            let key = self.by.iter().map(Dimension::to_string).zip(key.split(END).map(String::from));
            Group { key: key.collect(), ..tally.totals.group() }
        });
        let mut groups =
            groups.chain(self.others.map(|tally| Group { others: true, ..tally.totals.group() }));
        let batches = std::iter::repeat_with(|| groups.by_ref().take(MESSAGE_GROUPS).collect::<Vec<_>>());
        let batches = batches.take_while(|groups| !groups.is_empty());
        let last = GetStatsResponse { groups: Vec::new(), total: Some(self.total.totals.group()) };
        batches.map(|groups| GetStatsResponse { groups, total: None }).chain([last]).collect()
    }
}
