//! A stream's battles, by id, laid out so that holding a frame touches little memory.

use std::hash::BuildHasher;
use std::sync::Arc;

use arbiter_proto::wire::BatchView;
use foldhash::fast::RandomState;
use hashbrown::HashTable;
use sim_core::Frame;
use smallvec::SmallVec;

use super::live::Live;
use super::prefetch::{LINE_BYTES, fetch, fetch_all};
use crate::battle::{Battle, Spool};
use crate::metrics::SERVER;

/// One battle on one stream. All but its frames are in its first two cache lines.
#[repr(C, align(64))]
pub struct Lane {
    /// A UUID fits in place.
    id: SmallVec<[u8; 48]>,
    pub live: Arc<Live>,
    /// Whether the battle had frames waiting when it was last visited.
    has_backlog: bool,
    /// For how many ticks frames have waited since a run was last due.
    waited: u8,
    spool: Spool,
}

impl Lane {
    /// Does something to the battle, once it has all the frames that this stream has sent.
    #[inline]
    pub fn visit<T>(&mut self, work: impl FnOnce(&mut Battle, &Arc<Live>) -> T) -> T {
        let mut battle = self.live.battle.lock();
        let before = battle.frames();
        battle.unspool(&mut self.spool);
        let done = work(&mut battle, &self.live);
        battle.thread(&mut self.spool);
        self.has_backlog = battle.backlog() > 0;
        self.waited *= u8::from(!battle.is_due());
        SERVER.frames.inc_by((battle.frames() - before).into());
        done
    }

    /// Counts a tick, and says whether frames have now waited for so many.
    pub fn has_waited(&mut self, ticks: u8) -> bool {
        let is_waiting = self.has_backlog || !self.spool.run().is_empty();
        self.waited = (self.waited + u8::from(is_waiting)) % ticks;
        is_waiting && self.waited == 0
    }
}

/// A batch, and what has been worked out about it.
#[derive(Clone, Copy, Default)]
pub struct Addressed<'a> {
    pub batch: BatchView<'a>,
    hash: u64,
    /// Its number and bytes, if the batch is one frame.
    frame: Option<(Frame, &'a [u8])>,
}

#[derive(Default)]
pub struct Lanes {
    table: HashTable<Lane>,
    hasher: RandomState,
}

impl Lanes {
    /// Begins to fetch the batch's lane.
    #[inline]
    pub fn address<'a>(&self, batch: BatchView<'a>) -> Addressed<'a> {
        let hash = self.hasher.hash_one(batch.battle_id);
        self.guess(hash).into_iter().for_each(|lane| fetch(std::ptr::from_ref(lane).addr(), 2));
        Addressed { batch, hash, frame: batch.lone_frame() }
    }

    /// Nearly always the right lane, found without reading any.
    #[inline]
    fn guess(&self, hash: u64) -> Option<&Lane> {
        self.table.find(hash, |_| true)
    }

    /// Fetches what these batches will touch beyond their lanes.
    #[inline]
    pub fn prepare(&self, batches: &[Addressed<'_>]) {
        let mut visits = SmallVec::<[_; 32]>::new();
        for &Addressed { batch, hash, frame } in batches {
            let Some(lane) = self.guess(hash) else { continue };
            let run = lane.spool.run();
            fetch(run.as_ptr_range().end.addr(), 1);
            if frame.is_none_or(|(number, frame)| !lane.spool.fits(batch.first_event, number, frame)) {
                fetch_all(run);
                fetch_all(&lane.live.battle);
                visits.push((&lane.live, run.len(), frame.is_none()));
            }
        }
        for (live, run_bytes, has_more) in visits {
            let Some(battle) = live.battle.try_lock() else { continue };
            fetch(battle.frames_address(), 1 + run_bytes / LINE_BYTES);
            if has_more {
                battle.report_addresses(|address| fetch(address, 1));
            }
        }
    }

    /// Holds a batch back from its battle, if it can wait.
    #[inline]
    pub fn hold(&mut self, &Addressed { batch, hash, frame }: &Addressed<'_>) -> bool {
        let lane = self.table.find_mut(hash, |lane| *lane.id == *batch.battle_id);
        lane.zip(frame)
            .is_some_and(|(lane, (number, frame))| lane.spool.hold(batch.first_event, number, frame))
    }

    pub fn get(&mut self, id: &[u8]) -> Option<&mut Lane> {
        self.table.find_mut(self.hasher.hash_one(id), |lane| *lane.id == *id)
    }

    pub fn insert(&mut self, id: &[u8], live: Arc<Live>) {
        let lane = Lane { id: id.into(), spool: Spool::default(), live, has_backlog: false, waited: 0 };
        let hash = |id: &[u8]| self.hasher.hash_one(id);
        self.table.entry(hash(id), |lane| *lane.id == *id, |lane| hash(&lane.id)).insert(lane);
    }

    pub fn remove_if_gone(&mut self, id: &[u8]) {
        let found = self.table.find_entry(self.hasher.hash_one(id), |lane| *lane.id == *id);
        found.ok().filter(|entry| entry.get().live.is_gone()).map(|entry| entry.remove());
    }

    pub fn retain(&mut self, keep: impl FnMut(&mut Lane) -> bool) {
        self.table.retain(keep);
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = &mut Lane> {
        self.table.iter_mut()
    }

    pub fn is_empty(&self) -> bool {
        self.table.is_empty()
    }
}
