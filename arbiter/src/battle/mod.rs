//! The assessment: a battle's events and its shadow's samples go in, news and a ruling come out.
//!
//! There is no I/O, clock or async here, and no knowledge of any game. The result must not depend
//! on how events were batched or on when reports arrived, so what seats say is kept in sets.

mod checkpoints;
mod claims;
mod dispute;
mod divergence;
pub mod evidence;
mod expected;
mod frame_set;
pub mod guard;
mod intake;
mod live;
mod peers;
mod review;
pub mod revision;
mod ruling;
mod said;
mod spool;
mod tape;
mod testimony;

use std::sync::Arc;

use arbiter_proto::{Budgets, End, Journal, Outcome, Reason, Record, Refusal, RefusalCode, Setup, notice};
use sim_core::telemetry::Statistics;
use sim_core::{Digest, Frame, Frames, Spec};

use checkpoints::Checkpoints;
pub use checkpoints::matches;
use expected::Expected;
pub use review::Review;
pub use spool::Spool;
use tape::SPARE_BYTES;
pub use tape::{Extent, Run, Tape};
use testimony::Testimony;

/// So many bytes of events are written up without waiting for the next run of frames.
const OVERDUE_BYTES: usize = 64 << 10;
/// With more seats than this, most would be fetched for nothing.
const PREFETCHED_SEATS: usize = 8;

/// How the shadow's run ended.
#[derive(Clone, Debug, PartialEq)]
struct Decision {
    frame: Frame,
    final_digest: Digest,
    outcome: Outcome,
}

/// One battle, from its setup to its assessment.
pub struct Battle {
    events: u64,
    sealed: bool,
    abandoned: bool,
    given_up: bool,
    news: Vec<notice::Kind>,
    tape: Tape,
    /// `None` when the record exists already.
    journal: Option<Journal>,
    /// Events that the journal will get with the next run, when a worker has it in the cache.
    unwritten: Vec<u8>,
    budgets: Budgets,
    seats: Vec<Testimony>,
    /// Encoded reports of frames that have arrived but not been stepped, to be heard after the next run.
    early: Vec<u8>,
    checkpoints: Checkpoints,
    expected: Expected,
    /// Empty until the shadow has started.
    spec: Arc<Spec>,
    /// The shadow's latest frame; `None` until it has started.
    stepped: Option<Frame>,
    decision: Option<Decision>,
    /// Why there is no shadow to trust, and the details.
    failure: Option<(Reason, String)>,
    watch: live::Watch,
    presences: usize,
    setup: Arc<Setup>,
}

impl Battle {
    /// A battle that holds its first event. If `recording`, it writes a record of what it accepts.
    pub fn new(setup: Setup, recording: bool) -> Result<Self, Refusal> {
        setup.check()?;
        let mut journal = recording.then(Journal::default);
        journal.iter_mut().for_each(|journal| journal.push(&setup.clone().into()));
        Ok(Self {
            tape: Tape::new(setup.interval()),
            events: 1,
            sealed: false,
            abandoned: false,
            given_up: false,
            news: Vec::new(),
            journal,
            unwritten: Vec::new(),
            budgets: Budgets::new(&setup),
            early: Vec::new(),
            seats: vec![Testimony::default(); setup.seats.len()],
            checkpoints: Checkpoints::new(setup.interval(), setup.seats.len()),
            expected: Expected::new(setup.seats.len()),
            spec: Arc::default(),
            stepped: None,
            decision: None,
            failure: None,
            watch: live::Watch::default(),
            presences: 0,
            setup: Arc::new(setup),
        })
    }

    /// Its first event.
    pub fn setup(&self) -> &Arc<Setup> {
        &self.setup
    }

    /// How many events it has accepted, the setup and those it dropped included.
    pub fn events(&self) -> u64 {
        self.events
    }

    /// How many frames it has received.
    pub fn frames(&self) -> Frame {
        self.tape.received()
    }

    /// How many of them have not been taken for the shadow yet.
    pub fn backlog(&self) -> u32 {
        self.tape.backlog()
    }

    /// The size of those frames, if they are due.
    pub fn due_bytes(&self) -> usize {
        if self.is_due() { self.tape.backlog_bytes() } else { 0 }
    }

    /// The size of its record and its waiting frames.
    pub fn held_bytes(&self) -> usize {
        self.tape.backlog_bytes() + self.unwritten.len() + self.journal.as_ref().map_or(0, Journal::bytes)
    }

    /// Where in memory the next frames will go, for a caller that prefetches.
    #[inline]
    pub fn frames_address(&self) -> usize {
        self.tape.next_address()
    }

    /// Names the cache lines that the next reports will touch, for the same purpose.
    #[inline]
    pub fn report_addresses(&self, mut name: impl FnMut(usize)) {
        let (unwritten, early) = (self.unwritten.as_ptr_range().end.addr(), self.early.as_ptr().addr());
        [unwritten, early, self.budgets.address()].into_iter().for_each(&mut name);
        self.seats.iter().take(PREFETCHED_SEATS).for_each(|seat| name(std::ptr::from_ref(seat).addr()));
    }

    /// Where the next run will go in the record, and its checkpoint.
    #[inline]
    pub fn run_addresses(&self) -> [usize; 3] {
        let record = self.journal.as_ref().map_or(0, Journal::next_address);
        [record, self.checkpoints.next_address(), self.expected.address()]
    }

    /// Whether it has an end.
    pub fn is_sealed(&self) -> bool {
        self.sealed
    }

    /// Whether [`take_run`](Self::take_run) has something to do.
    #[inline]
    pub fn is_due(&self) -> bool {
        self.tape.is_due()
    }

    /// Makes the frames that have arrived due, however few they are.
    pub fn hurry(&mut self) {
        self.tape.hurry();
    }

    /// Seals a record whose end never came.
    pub fn give_up(&mut self) {
        if !self.sealed {
            self.given_up = true;
            self.seal(true);
        }
    }

    /// Whether it was sealed by [`give_up`](Self::give_up), rather than by an event.
    pub fn was_given_up(&self) -> bool {
        self.given_up
    }

    fn seal(&mut self, abandoned: bool) {
        (self.sealed, self.abandoned) = (true, abandoned);
        self.hurry();
    }

    /// Moves the next run of frames into `run`. Returns whether there was one.
    pub fn take_run(&mut self, run: &mut Run) -> bool {
        self.tape.take(run)
    }

    /// Adds to the record the run that was taken, if one was, and the events that have come since.
    pub fn write_up(&mut self, run: Option<&Run>) {
        if let Some(journal) = &mut self.journal {
            run.inspect(|run| journal.push_frames(run.first, run.frames()));
            Frames(&self.unwritten).for_each(|event| journal.push_encoded(event));
            journal.compact();
            self.unwritten.clear();
            self.unwritten.shrink_to(SPARE_BYTES);
        }
    }

    /// Whether it has news.
    #[inline]
    pub fn has_news(&self) -> bool {
        !self.news.is_empty()
    }

    /// The findings and the decision that have come up since this was last called.
    pub fn take_news(&mut self) -> Vec<notice::Kind> {
        std::mem::take(&mut self.news)
    }

    /// How much of the battle the record holds. Every run must have been taken.
    pub fn extent(&self) -> Extent {
        self.tape.extent(self.sealed && !self.abandoned)
    }

    /// The record as it was last [written up](Self::write_up), closed with an end; `None` unless it is recording.
    pub fn record(&self) -> Option<Record> {
        let end = End { abandoned: self.abandoned || !self.sealed, dropped: self.budgets.dropped() };
        Some(self.journal.as_ref()?.record_with(&end.into()))
    }

    /// Each seat's telemetry so far, which it then forgets.
    pub fn take_statistics(&mut self) -> Arc<[Statistics]> {
        self.seats.iter_mut().map(|seat| std::mem::take(&mut seat.tally).total()).collect()
    }

    /// An error about this battle.
    pub fn refusal(&self, code: RefusalCode, cause: impl std::fmt::Display) -> Refusal {
        Refusal { events: self.events, ..Refusal::new(code, &self.setup.battle_id, cause) }
    }
}
