//! Fetching battles into the cache ahead of their batches.
//!
//! With thousands of battles, appending a frame is a chain of cache misses: the table's entry, its
//! key, the battle, the end of its buffer. Taken one at a time they cost as much as the frame's
//! simulation. Remembering where those were last time lets them overlap other batches' work.

use std::hash::BuildHasher;
use std::ops::Range;

use foldhash::fast::FixedState;

/// How many batches ahead a battle is fetched.
pub const LEAD: usize = 8;
/// A batch this large probably holds a report as well as a frame.
const REPORT_BYTES: usize = 72;
const LINE_BYTES: usize = 64;

/// Where a battle's memory was. A stale or mistaken address costs only a wasted fetch.
#[derive(Clone, Copy, Default)]
#[repr(align(64))]
pub struct Hint {
    pub entry: usize,
    pub key: usize,
    pub battle: usize,
    pub buffer: usize,
    pub reports: [usize; 4],
}

/// Hints, by the hash of a battle's id.
#[derive(Default)]
pub struct Hints(Vec<Hint>);

#[inline(always)]
fn fetch(address: usize) {
    #[cfg(target_arch = "x86_64")]
    #[allow(unsafe_code)]
    // SAFETY: a prefetch reads nothing and cannot fault, whatever the address.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T0>(std::ptr::without_provenance(address));
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = address;
}

impl Hints {
    /// Keeps the table sparse enough that few battles share a place.
    pub fn fit(&mut self, battles: usize) {
        if self.0.len() <= 8 * battles {
            self.0 = vec![Hint::default(); (8 * battles + 1).next_power_of_two()];
        }
    }

    /// A battle's place in the table, which begins to be fetched.
    #[inline]
    pub fn place(&self, battle_id: &[u8]) -> usize {
        let place = FixedState::default().hash_one(battle_id) as usize & (self.0.len() - 1);
        fetch(std::ptr::from_ref(&self.0[place]).addr());
        place
    }

    #[inline]
    pub fn fetch(&self, place: usize, batch_bytes: usize) {
        let Hint { entry, key, battle, buffer, reports } = self.0[place];
        let lines = |from: usize, lines: Range<usize>| lines.for_each(|line| fetch(from + line * LINE_BYTES));
        [entry, key, buffer, buffer + 16].into_iter().for_each(fetch);
        lines(battle, 0..2);
        if batch_bytes >= REPORT_BYTES {
            lines(battle, 2..7);
            reports.into_iter().for_each(|address| lines(address, 0..2));
        }
    }

    #[inline]
    pub fn at(&mut self, place: usize) -> &mut Hint {
        &mut self.0[place]
    }
}
