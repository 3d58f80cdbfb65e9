//! What each seat may add to a record.

use std::collections::BTreeMap;

use crate::{Dropped, Setup};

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
    const fn event_bytes(self) -> usize {
        [4 << 10, 512 << 10, 256 << 10, 64 << 10][self as usize]
    }

    /// A seat's budget for a whole battle. Reports get more where they are asked for more often.
    pub fn budget_bytes(self, setup: &Setup) -> usize {
        let reports = ((64 << 20) / setup.interval().max(1) as usize).clamp(8 << 20, 32 << 20);
        let own = [reports, 2 << 20, 512 << 10, 4 << 20][self as usize];
        own.min(BATTLE_BYTES / setup.seats.len().max(1))
    }
}

/// Added to each event's size, for what it costs to hold however small it is.
const OVERHEAD_BYTES: usize = 128;
/// What all of a battle's seats together may spend on one kind of event.
const BATTLE_BYTES: usize = 512 << 20;

/// What each seat of a battle has left, and what was dropped.
#[derive(Clone, Debug)]
pub struct Budgets {
    left: Vec<[u32; 4]>,
    dropped: BTreeMap<(u32, Source), u32>,
}

impl Budgets {
    /// Full budgets.
    pub fn new(setup: &Setup) -> Self {
        let full = Source::ALL.map(|source| source.budget_bytes(setup) as u32);
        Self { left: vec![full; setup.seats.len()], dropped: BTreeMap::new() }
    }

    /// Charges for an encoded event, if the seat exists and can afford it.
    #[inline]
    pub fn charge(&mut self, seat: u32, source: Source, bytes: usize) -> bool {
        let Some(left) = self.left.get_mut(seat as usize) else { return false };
        let (left, cost) = (&mut left[source as usize], bytes + OVERHEAD_BYTES);
        let fits = bytes <= source.event_bytes() && cost <= *left as usize;
        if fits {
            *left -= cost as u32;
        }
        fits
    }

    /// Where the budgets are in memory, for a caller that prefetches.
    pub fn address(&self) -> usize {
        self.left.as_ptr().addr()
    }

    /// Counts dropped events against a seat, if it exists.
    pub fn count_dropped(&mut self, seat: u32, source: Source, events: u32) {
        if (seat as usize) < self.left.len() && events > 0 {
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
