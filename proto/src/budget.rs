//! What each seat may add to a record.

use std::collections::BTreeMap;

use crate::Dropped;

/// The kinds of event that begin at a client. Each has a budget of its own, so that a flood of one
/// kind leaves room for the others.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Source {
    /// A [`Report`](crate::Report).
    Report,
    /// [`Evidence`](crate::Evidence).
    Evidence,
    /// A [`Claim`](crate::Claim).
    Claim,
    /// [`Telemetry`](crate::Telemetry).
    Telemetry,
}

impl Source {
    /// Every kind.
    pub const ALL: [Self; 4] = [Self::Report, Self::Evidence, Self::Claim, Self::Telemetry];

    /// Its name in [`Dropped`].
    pub const fn name(self) -> &'static str {
        ["report", "evidence", "claim", "telemetry"][self as usize]
    }

    /// The largest single event.
    pub const fn event_bytes(self) -> usize {
        [4 << 10, 512 << 10, 256 << 10, 64 << 10][self as usize]
    }

    /// A seat's budget for a whole battle.
    pub const fn budget_bytes(self) -> usize {
        [32 << 20, 2 << 20, 512 << 10, 4 << 20][self as usize]
    }
}

/// Added to each event's size, for what it costs to hold however small it is.
const OVERHEAD_BYTES: usize = 64;

/// What each seat of a battle has spent, and what was dropped.
#[derive(Clone, Debug)]
pub struct Budgets {
    spent: Vec<[u32; 4]>,
    dropped: BTreeMap<(u32, Source), u32>,
}

impl Budgets {
    /// Full budgets.
    pub fn new(seats: usize) -> Self {
        Self { spent: vec![[0; 4]; seats], dropped: BTreeMap::new() }
    }

    /// Charges for an encoded event, if the seat exists and can afford it.
    #[inline]
    pub fn charge(&mut self, seat: u32, source: Source, bytes: usize) -> bool {
        let Some(spent) = self.spent.get_mut(seat as usize) else { return false };
        let total = spent[source as usize] as usize + bytes + OVERHEAD_BYTES;
        let fits = bytes <= source.event_bytes() && total <= source.budget_bytes();
        if fits {
            spent[source as usize] = total as u32;
        }
        fits
    }

    /// Where the budgets are in memory, for a caller that prefetches.
    pub fn address(&self) -> usize {
        self.spent.as_ptr().addr()
    }

    /// Counts dropped events against a seat, if it exists.
    pub fn count_dropped(&mut self, seat: u32, source: Source, events: u32) {
        if (seat as usize) < self.spent.len() && events > 0 {
            let count = self.dropped.entry((seat, source)).or_default();
            *count = count.saturating_add(events);
        }
    }

    /// The counts, for an [`End`](crate::End).
    pub fn dropped(&self) -> Vec<Dropped> {
        let row = |(&(seat, source), &count): (&(u32, Source), &u32)| Dropped {
            seat,
            kind: source.name().into(),
            count,
        };
        self.dropped.iter().map(row).collect()
    }
}
