//! Keeping memory bounded: new battles are refused, huge ones handed back and hasty streams slowed.

use std::sync::Arc;

use arbiter_proto::{Refusal, RefusalCode};

use super::live::Live;
use super::{Engine, memory};
use crate::metrics::SERVER;

/// A battle that holds this much is handed back when memory is short. Ordinary ones never are.
const HUGE_BYTES: usize = 4 << 20;
/// A stream is not read while the frames that it has waiting take one part in this many of the
/// memory. That holds up its live battles too, so there is room for a whole replica's to move in.
const BACKLOG_SHARE: u64 = 16;
/// The most that the share can be.
const BACKLOG_BYTES: u64 = 256 << 20;
/// The same, when memory is short.
const SHORT_BACKLOG_BYTES: usize = 1 << 20;

/// Memory is past its limit.
#[derive(Clone, Copy, Debug)]
pub(super) struct Shortage {
    /// The most that has been resident since then.
    peak_bytes: u64,
    /// How many battles there is room for: half of those that made the peak. An allocator keeps
    /// what is freed for a while, so waiting for the figure to fall could refuse work for nothing.
    room: usize,
}

impl Engine {
    /// How many battles and uploads it holds.
    pub(crate) fn live_battles(&self) -> usize {
        self.settings.max_battles - self.slots.available_permits()
    }

    /// Whether it holds more battles than it has memory for.
    pub(super) fn is_out_of_memory(&self) -> bool {
        self.shortage.lock().is_some_and(|shortage| self.live_battles() > shortage.room)
    }

    pub(super) fn watch_memory(&self) {
        let (resident, limit) = (memory::resident(), self.settings.max_memory);
        SERVER.live_battles.set(self.live_battles() as i64);
        SERVER.memory.set(resident as i64);
        SERVER.memory_limit.set(limit.try_into().unwrap_or(i64::MAX));
        let mut shortage = self.shortage.lock();
        if resident <= limit {
            *shortage = None;
        } else if shortage.is_none_or(|known| resident > known.peak_bytes + limit / 100) {
            *shortage = Some(Shortage { peak_bytes: resident, room: (self.live_battles() / 2).max(1) });
            drop(shortage);
            self.shed(resident - limit);
        }
    }

    /// Hands back huge battles until `excess` is covered. The largest stays, so that it can finish.
    fn shed(&self, mut excess: u64) {
        let all: Vec<Arc<Live>> = self.battles.iter().flat_map(|attempts| attempts.clone()).collect();
        let held = |live: Arc<Live>| {
            let bytes = live.battle.lock().held_bytes();
            (bytes >= HUGE_BYTES).then_some((bytes, live))
        };
        let mut huge: Vec<_> = all.into_iter().filter_map(held).collect();
        huge.sort_by_key(|(bytes, _)| std::cmp::Reverse(*bytes));
        for (bytes, live) in huge.into_iter().skip(1) {
            if excess > 0 && !live.battle.lock().is_sealed() {
                excess = excess.saturating_sub(bytes as u64);
                let cause = format!("this arbiter is short of memory, and the battle holds {bytes} bytes");
                let refusal = Refusal::new(RefusalCode::Unavailable, &live.setup.battle_id, cause);
                self.retire(&live, Some(Err(refusal)));
            }
        }
    }
}

/// An upper bound on the bytes of one stream's frames that wait to be stepped.
#[derive(Default)]
pub(super) struct Backlog(usize);

impl Backlog {
    pub fn add(&mut self, bytes: usize) {
        self.0 += bytes;
    }

    /// Counting takes every battle's lock, so it is done only when the bound passes the limit.
    pub fn is_full<'a>(&mut self, engine: &Engine, battles: impl Iterator<Item = &'a Arc<Live>>) -> bool {
        let share = (engine.settings.max_memory / BACKLOG_SHARE).min(BACKLOG_BYTES) as usize;
        let limit = if engine.shortage.lock().is_some() { SHORT_BACKLOG_BYTES } else { share };
        if self.0 > limit {
            self.0 = battles.filter(|live| !live.is_gone()).map(|live| live.battle.lock().due_bytes()).sum();
        }
        self.0 > limit
    }
}
