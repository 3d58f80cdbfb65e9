//! A stream's battles, by id, laid out so that holding a frame touches little memory.

use std::hash::BuildHasher;
use std::sync::Arc;

use arbiter_proto::wire::BatchView;
use arrayvec::ArrayVec;
use foldhash::fast::RandomState;
use hashbrown::HashTable;
use sim_core::Frame;
use smallvec::SmallVec;

use super::live::Live;
use super::prefetch::{LINE_BYTES, fetch, fetch_all};
use crate::battle::{Battle, Spool};
use crate::metrics::SERVER;

/// Batches are taken in groups of up to this many, whose cache misses overlap.
pub const GROUP: usize = 128;

/// One battle on one stream. All but its events are in its first two cache lines.
#[repr(C, align(64))]
pub struct Lane {
    /// A UUID fits in place.
    id: SmallVec<[u8; 36]>,
    pub live: Arc<Live>,
    /// Whether the battle had frames waiting when it was last visited.
    has_backlog: bool,
    /// For how many ticks events have waited since a run was last due.
    waited: u8,
    spool: Spool,
}

impl Lane {
    /// Does something to the battle, once it has all that this stream has sent, and posts its news.
    #[inline]
    pub fn visit<T>(&mut self, work: impl FnOnce(&mut Battle, &Arc<Live>) -> T) -> T {
        let mut battle = self.live.battle.lock();
        let before = battle.frames();
        battle.unspool(&mut self.spool);
        let done = work(&mut battle, &self.live);
        battle.thread(&mut self.spool);
        if battle.has_news() {
            self.live.post(battle.take_news());
        }
        self.has_backlog = battle.backlog() > 0;
        self.waited *= u8::from(!battle.is_due());
        SERVER.frames.inc_by((battle.frames() - before).into());
        done
    }

    /// Counts a tick, and says whether events have now waited for so many.
    pub fn has_waited(&mut self, ticks: u8) -> bool {
        let is_waiting = self.has_backlog || !self.spool.is_empty();
        self.waited = (self.waited + u8::from(is_waiting)) % ticks;
        is_waiting && self.waited == 0
    }

    /// Begins to fetch what a visit will read.
    #[inline]
    fn fetch(&self) {
        fetch_all(&self.spool);
        fetch_all(&self.live.battle);
    }

    /// Holds the batch's events up to the first that cannot wait. Returns whether that was all of them.
    #[inline]
    fn hold(&mut self, &Addressed { batch, frame, .. }: &Addressed<'_>) -> bool {
        let (spool, first) = (&mut self.spool, batch.first_event);
        let is_held = match frame {
            Some((number, frame)) => spool.hold_frame(first, number, frame),
            None => {
                let mut events = batch.events().zip(first..=u64::MAX).peekable();
                events.peek().is_some() && events.all(|(event, number)| spool.hold(number, event))
            }
        };
        if !is_held {
            spool.stop();
        }
        is_held
    }
}

/// A batch, and what has been worked out about it.
pub struct Addressed<'a> {
    batch: BatchView<'a>,
    hash: u64,
    /// Its number and bytes, if the batch is one frame.
    frame: Option<(Frame, &'a [u8])>,
}

#[derive(Default)]
pub struct Lanes {
    /// With no gaps, they take as few pages of memory as they can.
    lanes: Vec<Lane>,
    places: HashTable<u32>,
    hasher: RandomState,
}

impl Lanes {
    #[inline]
    pub fn address<'a>(&self, batch: BatchView<'a>) -> Addressed<'a> {
        Addressed { batch, hash: self.hasher.hash_one(batch.battle_id), frame: batch.lone_frame() }
    }

    /// Holds what can wait of a group of batches. Returns the others, whose battles it has fetched.
    ///
    /// Each pass reads what the one before began to fetch.
    #[inline]
    pub fn hold<'a>(&mut self, group: &[Addressed<'a>]) -> ArrayVec<BatchView<'a>, GROUP> {
        // Nearly always the right lanes, found without reading any.
        let mut guesses = [u32::MAX; GROUP];
        for (guess, addressed) in guesses.iter_mut().zip(group) {
            *guess = self.places.find(addressed.hash, |_| true).map_or(u32::MAX, |&place| place);
        }
        let guessed = || guesses.iter().map(|&guess| self.lanes.get(guess as usize)).zip(group);
        guessed().flat_map(|(lane, _)| lane).for_each(|lane| fetch(std::ptr::from_ref(lane).addr(), 2));
        for (lane, Addressed { frame, .. }) in guessed() {
            let Some(Lane { spool, .. }) = lane else { continue };
            fetch(spool.run().as_ptr_range().end.addr(), 1);
            if frame.is_none() {
                let (room, expected) = spool.report_room();
                fetch_all(room);
                fetch(expected, 1);
            }
        }
        let (mut left, mut visits) = (ArrayVec::new(), ArrayVec::<_, GROUP>::new());
        for (&guess, addressed) in guesses.iter().zip(group) {
            let id = addressed.batch.battle_id;
            let is_right = self.lanes.get(guess as usize).is_some_and(|lane| *lane.id == *id);
            let place = if is_right { Some(guess as usize) } else { self.place(id) };
            if !place.is_some_and(|place| self.lanes[place].hold(addressed)) {
                left.push(addressed.batch);
                visits.extend(place.inspect(|&place| self.lanes[place].fetch()));
            }
        }
        for Lane { live, spool, .. } in visits.into_iter().map(|place| &self.lanes[place]) {
            let Some(battle) = live.battle.try_lock() else { continue };
            fetch(battle.frames_address(), 1 + spool.run().len() / LINE_BYTES);
            battle.report_addresses(|address| fetch(address, 1));
        }
        left
    }

    fn place(&self, id: &[u8]) -> Option<usize> {
        let found =
            self.places.find(self.hasher.hash_one(id), |&place| *self.lanes[place as usize].id == *id);
        found.map(|&place| place as usize)
    }

    pub fn get(&mut self, id: &[u8]) -> Option<&mut Lane> {
        self.place(id).map(|place| &mut self.lanes[place])
    }

    pub fn insert(&mut self, id: &[u8], live: Arc<Live>) {
        let spool = Spool::new(&live.battle.lock());
        let lane = Lane { id: id.into(), spool, live, has_backlog: false, waited: 0 };
        match self.get(id) {
            Some(old) => *old = lane,
            None => self.push(lane),
        }
    }

    fn push(&mut self, lane: Lane) {
        let place = self.lanes.len() as u32;
        self.lanes.push(lane);
        let hash = |&place: &u32| self.hasher.hash_one(&*self.lanes[place as usize].id);
        self.places.insert_unique(hash(&place), place, hash);
    }

    pub fn remove_if_gone(&mut self, id: &[u8]) {
        let Some(place) = self.place(id).filter(|&place| self.lanes[place].live.is_gone()) else { return };
        self.remove(place);
    }

    /// The last lane takes its place.
    fn remove(&mut self, place: usize) {
        let (hash, last) = (self.hasher.hash_one(&*self.lanes[place].id), self.lanes.len() - 1);
        self.places.find_entry(hash, |&known| known as usize == place).expect("it has a place").remove();
        self.lanes.swap_remove(place);
        if let Some(moved) = self.lanes.get(place) {
            let known =
                self.places.find_mut(self.hasher.hash_one(&*moved.id), |&known| known as usize == last);
            *known.expect("it had a place") = place as u32;
        }
        if self.lanes.len() < self.lanes.capacity() / 4 {
            self.lanes.shrink_to(2 * self.lanes.len());
        }
    }

    pub fn retain(&mut self, mut keep: impl FnMut(&mut Lane) -> bool) {
        for place in (0..self.lanes.len()).rev() {
            if !keep(&mut self.lanes[place]) {
                self.remove(place);
            }
        }
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = &mut Lane> {
        self.lanes.iter_mut()
    }

    pub fn is_empty(&self) -> bool {
        self.lanes.is_empty()
    }
}
