//! Frames that are held back from their battle until it has a use for them.
//!
//! Most batches are one frame that completes no run. With thousands of battles, locking each and
//! fetching it into the cache for that would cost a fifth as much as simulating the frame.

use arbiter_proto::limits::FrameCount;
use sim_core::{Frame, Frames, length_prefix};

use super::Battle;

/// A run of small frames. Larger ones reach their battle a few at a time.
const BUFFER_BYTES: usize = 512;

/// One stream's next events of one battle, each a single frame. Holding them changes only when the
/// battle sees them: whatever would be refused or make a run due is not held.
#[derive(Debug)]
#[repr(C)]
pub struct Spool {
    /// As the battle's will be, once it has these.
    count: FrameCount,
    next_event: u64,
    held: u32,
    due_at: Frame,
    bytes: usize,
    /// In place, since thousands of separate buffers would miss in the address translation cache.
    buffer: [u8; BUFFER_BYTES],
}

impl Default for Spool {
    fn default() -> Self {
        let (count, next_event, held, due_at, bytes) = Default::default();
        Self { count, next_event, held, due_at, bytes, buffer: [0; BUFFER_BYTES] }
    }
}

impl Spool {
    /// Whether there is room for this event, which is this frame, and it comes next and completes no run.
    #[inline]
    pub fn fits(&self, event: u64, number: Frame, frame: &[u8]) -> bool {
        let is_next = event == self.next_event && number == self.count.frames + 1;
        is_next && number < self.due_at && self.bytes + 4 + frame.len() <= BUFFER_BYTES
    }

    /// Holds a frame if it fits, and passes no limit.
    #[inline]
    pub fn hold(&mut self, event: u64, number: Frame, frame: &[u8]) -> bool {
        let is_held = self.fits(event, number, frame) && self.count.add(frame.len()).is_ok();
        if is_held {
            for part in [&length_prefix(frame), frame] {
                self.buffer[self.bytes..][..part.len()].copy_from_slice(part);
                self.bytes += part.len();
            }
            (self.next_event, self.held) = (self.next_event + 1, self.held + 1);
        }
        is_held
    }

    /// The frames that it holds.
    #[inline]
    pub fn run(&self) -> &[u8] {
        &self.buffer[..self.bytes]
    }
}

impl Battle {
    /// Accepts what the spool holds, less whatever another stream has delivered meanwhile. If that
    /// one sent other events under the same numbers, this one's next batch will meet a gap.
    pub fn unspool(&mut self, spool: &mut Spool) {
        let (held, new) = (std::mem::take(&mut spool.held), spool.count.frames.saturating_sub(self.frames()));
        if (1..=held).contains(&new) && self.events + u64::from(new) == spool.next_event && !self.sealed {
            let mut frames = Frames(spool.run());
            frames.by_ref().take((held - new) as usize).for_each(drop);
            self.tape.push_run(frames.0, spool.count);
            self.events = spool.next_event;
        }
        spool.bytes = 0;
    }

    /// Lets an empty spool hold what comes next.
    pub fn thread(&self, spool: &mut Spool) {
        (spool.count, spool.next_event) = (self.tape.count(), self.events);
        spool.due_at = if self.sealed { 0 } else { self.tape.next_due() };
    }
}
