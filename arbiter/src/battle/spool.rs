//! Events that are held back from their battle until it has a use for them.
//!
//! Most are a frame that completes no run, or a report that matches. With thousands of battles, locking
//! each and fetching it into the cache for those would cost a fifth as much as simulating it.

use arbiter_proto::Source;
use arbiter_proto::limits::FrameCount;
use arbiter_proto::wire::{EventView, ReportView};
use arrayvec::ArrayVec;
use sim_core::{Frame, Frames, Seat, length_prefix};

use super::Battle;
use super::expected::Expected;

/// A run of small frames. Larger ones reach their battle a few at a time.
const FRAME_BYTES: usize = 508;
/// A few seats' reports.
const REPORTS: usize = 5;
const REPORT_BYTES: usize = 272;

/// One stream's next events of one battle. Holding them changes only when the battle sees them:
/// whatever would be refused, raise a finding or make a run due is not held.
#[derive(Debug)]
#[repr(C)]
pub struct Spool {
    /// As the battle's will be, once it has these.
    count: FrameCount,
    next_event: u64,
    /// A bit for each event that it holds, with the latest lowest, set for a report.
    kinds: u64,
    held: u32,
    /// 0 while it takes nothing.
    due_at: Frame,
    expected: Expected,
    /// In place, since thousands of separate buffers would miss in the address translation cache.
    frames: ArrayVec<u8, FRAME_BYTES>,
    reports: Reports,
}

#[derive(Debug, Default)]
#[repr(C)]
struct Reports {
    subjects: ArrayVec<(Seat, Frame), REPORTS>,
    events: ArrayVec<u8, REPORT_BYTES>,
}

#[inline]
fn has_room<const BYTES: usize>(list: &ArrayVec<u8, BYTES>, item: &[u8]) -> bool {
    4 + item.len() <= list.remaining_capacity()
}

#[inline]
fn push<const BYTES: usize>(list: &mut ArrayVec<u8, BYTES>, item: &[u8]) {
    for part in [&length_prefix(item), item] {
        list.try_extend_from_slice(part).expect("there is room");
    }
}

impl Spool {
    /// For this battle. It holds nothing until it is [threaded](Battle::thread).
    pub fn new(battle: &Battle) -> Self {
        let (count, next_event, kinds, held, due_at, frames, reports) = Default::default();
        let expected = battle.expected.clone();
        Self { count, next_event, kinds, held, due_at, expected, frames, reports }
    }

    #[inline]
    fn awaits(&self, event: u64) -> bool {
        event == self.next_event && self.due_at > 0 && self.held < u64::BITS - 1
    }

    #[inline]
    fn note(&mut self, is_report: bool) {
        self.kinds = self.kinds << 1 | u64::from(is_report);
        (self.next_event, self.held) = (self.next_event + 1, self.held + 1);
    }

    /// Holds the event of this number, which is this frame, if it can wait.
    #[inline]
    pub fn hold_frame(&mut self, event: u64, number: Frame, frame: &[u8]) -> bool {
        let is_next = self.awaits(event) && number == self.count.frames + 1 && number < self.due_at;
        let is_held = is_next && has_room(&self.frames, frame) && self.count.add(frame.len()).is_ok();
        if is_held {
            push(&mut self.frames, frame);
            self.note(false);
        }
        is_held
    }

    /// Holds any event of this number that can wait.
    pub fn hold(&mut self, number: u64, event: &[u8]) -> bool {
        match EventView::parse(event) {
            Ok(EventView::Frames(view)) => {
                let mut frames = view.frames();
                let lone = frames.next().filter(|_| frames.next().is_none());
                lone.is_some_and(|frame| self.hold_frame(number, view.first, frame))
            }
            Ok(EventView::Client(Source::Report, body)) if self.awaits(number) => {
                ReportView::parse(body).is_ok_and(|report| self.hold_report(report, event))
            }
            _ => false,
        }
    }

    fn hold_report(&mut self, report: ReportView<'_>, event: &[u8]) -> bool {
        let (Reports { subjects, events }, subject) = (&mut self.reports, (report.seat, report.frame));
        let is_held = !subjects.is_full() && has_room(events, event) && self.expected.matches(report);
        if is_held {
            subjects.push(subject);
            push(events, event);
            self.note(true);
        }
        is_held
    }

    /// Holds nothing more until its battle has been brought up to date.
    pub fn stop(&mut self) {
        self.due_at = 0;
    }

    /// Whether it holds nothing.
    pub fn is_empty(&self) -> bool {
        self.held == 0
    }

    /// The frames that it holds, for a caller that prefetches.
    #[inline]
    pub fn run(&self) -> &[u8] {
        &self.frames
    }

    /// Where it keeps reports, and what it compares them with, for the same purpose.
    #[inline]
    pub fn report_room(&self) -> (&impl Sized, usize) {
        (&self.reports, self.expected.address())
    }
}

impl Battle {
    /// Accepts what the spool holds, less whatever another stream has delivered meanwhile. If that
    /// one sent other events under the same numbers, this one's next batch will meet a gap.
    pub fn unspool(&mut self, spool: &mut Spool) {
        let (held, kinds) = (std::mem::take(&mut spool.held), std::mem::take(&mut spool.kinds));
        if held == 0 {
            return;
        }
        let new = spool.next_event.saturating_sub(self.events).min(held.into()) as u32;
        let old_reports = (kinds >> new).count_ones();
        let new_frames = new - (kinds.count_ones() - old_reports);
        let follows = self.events + u64::from(new) == spool.next_event;
        if follows && self.frames() + new_frames == spool.count.frames && !self.sealed {
            let mut frames = Frames(&spool.frames);
            frames.by_ref().take((held - new - old_reports) as usize).for_each(drop);
            self.tape.push_run(frames.0, spool.count);
            self.events += u64::from(new_frames);
            let reports = spool.reports.subjects.iter().zip(Frames(&spool.reports.events));
            for (&(seat, frame), event) in reports.skip(old_reports as usize) {
                self.accept_match(seat, frame, event);
            }
        }
        spool.frames.clear();
        spool.reports.subjects.clear();
        spool.reports.events.clear();
    }

    /// Lets an empty spool hold what comes next.
    pub fn thread(&self, spool: &mut Spool) {
        (spool.count, spool.next_event) = (self.tape.count(), self.events);
        spool.due_at = if self.sealed { 0 } else { self.tape.next_due() };
    }
}
