//! Frames that are held back from their battle until it has a use for them.
//!
//! Most batches are one frame that completes no run. With thousands of battles, locking each and
//! fetching it into the cache for that would cost a fifth as much as simulating the frame.

use arbiter_proto::limits::FrameCount;
use sim_core::{Frame, Frames, push_frame};

use super::Battle;

/// One stream's next events of one battle, each a single frame. Holding them changes only when the
/// battle sees them: whatever would be refused or make a run due is not held.
#[derive(Debug, Default)]
pub struct Spool {
    run: Vec<u8>,
    /// As the battle's will be, once it has these.
    count: FrameCount,
    next_event: u64,
    held: u32,
    due_at: Frame,
}

impl Spool {
    /// Whether this event, which is this frame, comes next and completes no run.
    #[inline]
    pub fn fits(&self, event: u64, number: Frame) -> bool {
        event == self.next_event && number == self.count.frames + 1 && number < self.due_at
    }

    /// Holds a frame if it fits, and passes no limit.
    #[inline]
    pub fn hold(&mut self, event: u64, number: Frame, frame: &[u8]) -> bool {
        let is_held = self.fits(event, number) && self.count.add(frame.len()).is_ok();
        if is_held {
            push_frame(&mut self.run, frame);
            (self.next_event, self.held) = (self.next_event + 1, self.held + 1);
        }
        is_held
    }

    /// The frames that it holds.
    pub fn run(&self) -> &[u8] {
        &self.run
    }
}

impl Battle {
    /// Accepts what the spool holds, less whatever another stream has delivered meanwhile. If that
    /// one sent other events under the same numbers, this one's next batch will meet a gap.
    pub fn unspool(&mut self, spool: &mut Spool) {
        let (held, new) = (std::mem::take(&mut spool.held), spool.count.frames.saturating_sub(self.frames()));
        if (1..=held).contains(&new) && self.events + u64::from(new) == spool.next_event && !self.sealed {
            let mut frames = Frames(&spool.run);
            frames.by_ref().take((held - new) as usize).for_each(drop);
            self.tape.push_run(frames.0, spool.count);
            self.events = spool.next_event;
        }
        spool.run.clear();
    }

    /// Lets an empty spool hold what comes next.
    pub fn thread(&self, spool: &mut Spool) {
        (spool.count, spool.next_event) = (self.tape.count(), self.events);
        spool.due_at = if self.sealed { 0 } else { self.tape.next_due() };
    }
}
