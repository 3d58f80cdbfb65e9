//! A battle's frames, waiting to be cut into runs that end at checkpoints.

use arbiter_proto::RefusalCode;
use arbiter_proto::limits::FrameCount;
use arbiter_proto::wire::FramesView;
use crc32fast::Hasher;
use sim_core::{Frame, Frames, push_frame};

/// The usual length of a run. Stepping one battle for this long hides the cost of fetching its
/// state into the cache.
const RUN_FRAMES: u32 = 30;
/// A buffer that grew while catching up is given back, down to this or a few runs.
pub(super) const SPARE_BYTES: usize = 1 << 10;

/// Consecutive frames, to be stepped together.
#[derive(Clone, Debug, Default)]
pub struct Run {
    /// The number of the first.
    pub first: Frame,
    /// How many there are.
    pub count: u32,
    bytes: Vec<u8>,
    /// The frames' CRC-32 from the last checkpoint to just before this run.
    crc_before: Hasher,
}

impl Run {
    /// The frames.
    pub fn frames(&self) -> Frames<'_> {
        Frames(&self.bytes)
    }

    /// What a report's CRC should be once `stepped` of these frames are consumed.
    pub(super) fn crc_after(&self, stepped: u32) -> u32 {
        let mut rest = Frames(if stepped == self.count { &[] } else { &self.bytes });
        rest.by_ref().take(stepped as usize).for_each(drop);
        let mut crc = self.crc_before.clone();
        crc.update(&self.bytes[..self.bytes.len() - rest.0.len()]);
        crc.finalize()
    }
}

/// How much of a battle a record holds. Of two records of one battle, the greater is the fuller.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Extent {
    /// The number of its last frame.
    pub frames: Frame,
    /// Whether its end is the battle server's own.
    pub ended: bool,
    /// The CRC-32 of all its frames.
    pub crc: u32,
}

/// Frames in, runs out.
#[derive(Clone, Debug)]
pub struct Tape {
    pending: Vec<u8>,
    count: FrameCount,
    /// The frame whose arrival makes a run due.
    due_at: Frame,
    hurried: bool,
    /// Where the frames that have not been taken begin in `pending`.
    start: usize,
    taken: Frame,
    interval: u32,
    since_checkpoint: Hasher,
    whole: Hasher,
}

impl Tape {
    /// A tape whose runs stop at each multiple of `interval`.
    pub fn new(interval: u32) -> Self {
        let (pending, count, since_checkpoint, whole) = Default::default();
        let mut tape = Self {
            pending,
            count,
            due_at: 0,
            hurried: false,
            start: 0,
            taken: 0,
            interval,
            since_checkpoint,
            whole,
        };
        tape.due_at = tape.run_end(0);
        tape
    }

    /// The number of the last frame that has arrived.
    pub fn received(&self) -> Frame {
        self.count.frames
    }

    pub(super) fn next_address(&self) -> usize {
        self.pending.as_ptr_range().end.addr()
    }

    /// How many frames are waiting.
    pub fn backlog(&self) -> u32 {
        self.received() - self.taken
    }

    /// The size of the frames that are waiting.
    pub fn backlog_bytes(&self) -> usize {
        self.pending.len() - self.start
    }

    /// Appends all of an event's frames, or none of them and says why.
    #[inline]
    pub fn push(&mut self, frames: FramesView<'_>) -> Result<(), (RefusalCode, String)> {
        let (expected, first) = (self.received() + 1, frames.first);
        if first != expected {
            return Err((RefusalCode::FrameGap, format!("expected frame {expected}, but got frame {first}")));
        }
        let (count, length) = (self.count, self.pending.len());
        for frame in frames.frames() {
            if let Err(excess) = self.count.add(frame.len()) {
                self.count = count;
                self.pending.truncate(length);
                return Err((RefusalCode::TooLarge, excess));
            }
            push_frame(&mut self.pending, frame);
        }
        Ok(())
    }

    /// Appends frames that have been counted already.
    pub(super) fn push_run(&mut self, run: &[u8], count: FrameCount) {
        self.pending.extend_from_slice(run);
        self.count = count;
    }

    pub(super) fn count(&self) -> FrameCount {
        self.count
    }

    /// The next frame whose arrival will make a run due.
    pub(super) fn next_due(&self) -> Frame {
        if self.is_due() { self.run_end(self.received()) } else { self.due_at }
    }

    /// Whether to call [`take`](Self::take).
    #[inline]
    pub fn is_due(&self) -> bool {
        self.hurried || self.received() >= self.due_at
    }

    /// Makes even a short run due.
    pub fn hurry(&mut self) {
        self.hurried = true;
    }

    fn run_end(&self, taken: Frame) -> Frame {
        let checkpoint = (taken + 1).checked_next_multiple_of(self.interval);
        checkpoint.filter(|&frame| frame - taken < 2 * RUN_FRAMES).unwrap_or(taken + RUN_FRAMES)
    }

    /// Fills `run` with the frames that are due, if any are.
    pub fn take(&mut self, run: &mut Run) -> bool {
        self.take_until(Frame::MAX, run)
    }

    /// As [`take`](Self::take), stopping at frame `last` if that comes sooner.
    pub fn take_until(&mut self, last: Frame, run: &mut Run) -> bool {
        let due_at = self.due_at.min(last);
        let end = due_at.min(self.received());
        let ready = end > self.taken && (end == due_at || self.hurried);
        self.hurried &= end < self.received();
        if !ready {
            return false;
        }
        let waiting = &self.pending[self.start..];
        let mut rest = Frames(if end == self.received() { &[] } else { waiting });
        rest.nth((end - self.taken - 1) as usize);
        (run.first, run.count) = (self.taken + 1, end - self.taken);
        run.bytes.clear();
        run.bytes.extend_from_slice(&waiting[..waiting.len() - rest.0.len()]);
        run.crc_before = std::mem::take(&mut self.since_checkpoint);
        if !end.is_multiple_of(self.interval) {
            self.since_checkpoint = run.crc_before.clone();
            self.since_checkpoint.update(&run.bytes);
        }
        self.whole.update(&run.bytes);

        self.taken = end;
        self.due_at = self.run_end(end);
        self.start += run.bytes.len();
        if 2 * self.start >= self.pending.len() {
            self.pending.drain(..std::mem::take(&mut self.start));
            self.pending.shrink_to(SPARE_BYTES.max(4 * run.bytes.len()).max(2 * self.pending.len()));
        }
        true
    }

    /// The extent of the frames that have been taken.
    pub fn extent(&self, ended: bool) -> Extent {
        Extent { frames: self.taken, ended, crc: self.whole.clone().finalize() }
    }
}
