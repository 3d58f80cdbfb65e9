//! When a client runs the frames that it receives, and when it uploads its inputs.
//!
//! [`Playout`] is the frame buffer. [`Pacer`] ties one to a game's ticks and measures it.

mod jitter;
mod pacer;
mod policy;

use std::collections::BTreeMap;

pub use pacer::{Delivery, Echo, Options, Pacer, Parcel, Release, Stamp, Tick, Upload};
pub use policy::{CatchUp, Policy};

use crate::{Frame, Micros};
use jitter::Jitter;
use policy::Memory;

/// Frames that have arrived and not yet run. They may come in any order, and leave in order.
#[derive(Debug)]
pub struct Playout<T> {
    policy: Policy,
    memory: Memory,
    jitter: Jitter,
    held: BTreeMap<Frame, T>,
    /// The last frame that was released.
    released: Frame,
    /// The last frame up to which none is missing.
    complete: Frame,
    /// While fast-forwarding: the frame to reach at least, and the most to run at a time.
    chase: Option<(Frame, u32)>,
}

impl<T> Playout<T> {
    /// The most frames held: over two hours at 30 a second.
    pub const MAX_HELD: usize = 1 << 18;

    /// An empty buffer at frame 0.
    pub fn new(policy: Policy, frame_us: u32) -> Self {
        let (memory, held) = Default::default();
        Self { policy, memory, jitter: Jitter::new(frame_us), held, released: 0, complete: 0, chase: None }
    }

    /// Takes a frame as it was broadcast. Returns false if it is a repeat, or there is no room.
    pub fn push_live(&mut self, now: Micros, frame: Frame, item: T) -> bool {
        let is_new = self.push_missed(frame, item);
        if is_new {
            self.jitter.observe(now, frame);
        }
        is_new
    }

    /// As [`push_live`](Self::push_live), for a fetched frame: its timing says nothing of the link.
    pub fn push_missed(&mut self, frame: Frame, item: T) -> bool {
        // The frame that everything else is waiting for always has room.
        let is_full = self.held.len() >= Self::MAX_HELD && frame > self.released + 1;
        if frame <= self.released || is_full || self.held.contains_key(&frame) {
            return false;
        }
        self.held.insert(frame, item);
        self.close_gaps();
        true
    }

    fn close_gaps(&mut self) {
        while self.complete.checked_add(1).is_some_and(|next| self.held.contains_key(&next)) {
            self.complete += 1;
        }
    }

    /// Goes on from a state at frame `from`, which may be behind or ahead of the last release. It
    /// then runs up to `most` frames a release, until it has passed `live` and none is left waiting.
    pub fn rejoin(&mut self, from: Frame, live: Frame, most: u32) {
        self.held.retain(|&frame, _| frame > from);
        (self.released, self.complete, self.memory) = (from, from, Memory::default());
        self.chase = Some((live, most.max(2)));
        self.close_gaps();
    }

    /// Whether it is still fast-forwarding after a [`rejoin`](Self::rejoin).
    pub fn is_catching_up(&self) -> bool {
        self.chase.is_some()
    }

    /// The last frame that was released.
    pub fn frame(&self) -> Frame {
        self.released
    }

    /// How many frames could run now.
    pub fn waiting(&self) -> u32 {
        self.complete - self.released
    }

    /// The n that [`Policy::Adaptive`] has arrived at.
    pub fn depth(&self) -> u32 {
        self.jitter.frames()
    }

    /// Hands the frames that are to run now to `run`, in order, and returns how many there were.
    pub fn release(&mut self, mut run: impl FnMut(Frame, T)) -> u32 {
        let count = match self.chase {
            Some((_, most)) => most.min(self.waiting()),
            None => self.policy.count(self.waiting(), self.depth(), &mut self.memory),
        };
        for (frame, item) in std::iter::from_fn(|| self.held.pop_first()).take(count as usize) {
            run(frame, item);
        }
        self.released += count;
        self.chase.take_if(|&mut (live, _)| self.released >= live && self.held.is_empty());
        count
    }
}
