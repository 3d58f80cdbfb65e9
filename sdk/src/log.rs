//! A battle's events, kept in the form in which they are sent.

use arbiter_proto::limits::FrameCount;
use arbiter_proto::wire::{self, BatchView};
use arbiter_proto::{Budgets, End, Event, Journal, Record, Setup, Source};
use prost::Message;

/// A battle that is catching up sends this much at a turn, so that live ones keep theirs.
const BATCH_BYTES: usize = 64 << 10;

pub(crate) struct Log {
    pub battle_id: String,
    fields: Vec<u8>,
    /// Where each event ends in `fields`.
    ends: Vec<usize>,
    frames: u32,
    count: FrameCount,
    budgets: Budgets,
}

impl Log {
    pub fn new(setup: Setup) -> Self {
        let (battle_id, budgets) = (setup.battle_id.clone(), Budgets::new(&setup));
        let (fields, ends, count) = Default::default();
        let mut log = Self { battle_id, fields, ends, frames: 0, count, budgets };
        log.push(&setup.into());
        log
    }

    pub fn events(&self) -> usize {
        self.ends.len()
    }

    pub fn push(&mut self, event: &Event) {
        let out = wire::push_event(&mut self.fields);
        event.encode_length_delimited(out).expect("a Vec grows to fit");
        self.ends.push(self.fields.len());
    }

    /// Keeps the frame even if it passes a limit, so that the record handed back is whole.
    pub fn push_frame(&mut self, frame: &[u8]) -> Result<(), String> {
        self.frames += 1;
        wire::push_frames(self.frames, [frame].into_iter(), wire::push_event(&mut self.fields));
        self.ends.push(self.fields.len());
        self.count.add(frame.len())
    }

    pub fn push_from_client(&mut self, seat: u32, source: Source, event: &Event) {
        if self.budgets.charge(seat, source, event.encoded_len()) {
            self.push(event);
        } else {
            self.budgets.count_dropped(seat, source, 1);
        }
    }

    pub fn push_end(&mut self, abandoned: bool) {
        self.push(&End { abandoned, dropped: self.budgets.dropped() }.into());
    }

    /// The batch that asks where to go on from.
    pub fn resumption(&self) -> BatchView<'_> {
        BatchView { resume: true, ..self.view(0, 1) }
    }

    /// The batch that starts at event `first`, and the number of the event after it.
    pub fn batch(&self, first: usize) -> (BatchView<'_>, usize) {
        let limit = self.start_of(first) + BATCH_BYTES;
        let next = first + self.ends[first..].partition_point(|&end| end <= limit).max(1);
        (self.view(first, next), next)
    }

    fn start_of(&self, event: usize) -> usize {
        event.checked_sub(1).map_or(0, |previous| self.ends[previous])
    }

    fn view(&self, first: usize, next: usize) -> BatchView<'_> {
        let fields = &self.fields[self.start_of(first)..self.start_of(next)];
        BatchView { battle_id: self.battle_id.as_bytes(), first_event: first as u64, resume: false, fields }
    }

    pub fn record(&self) -> Record {
        let mut journal = Journal::default();
        for event in self.view(0, self.events()).events() {
            journal.push_encoded(event);
            journal.compact();
        }
        journal.record()
    }
}
