//! One player's place in a room, which outlasts its connections.

use arbiter_sdk::proto::{Frames, Snapshot};
use sim_core::telemetry::{Count, Statistics};
use sim_core::{Frame, Micros};

use crate::net::Connection;
use crate::wire::{Down, Inputs, Restore, Stamp, Up};

/// The most that one seat adds to a frame. No client can then push a battle past the arbiter's limits.
const INPUT_BYTES: usize = 256;
/// The most uploads that are echoed with one frame.
const STAMPS: usize = 16;
/// How many missed frames go in a message.
const PAGE_FRAMES: usize = 1_000;

pub struct Seat {
    pub number: u32,
    /// The secret with which its player rejoins.
    pub ticket: u64,
    pub connection: Option<Connection<Up>>,
    /// The last frame at which it was heard from or lost.
    pub seen: Frame,
    pub has_claimed: bool,
    /// Whether a frame has said that it is gone for good.
    pub has_left: bool,
    /// Since when it has waited for a snapshot.
    pub waiting_since: Option<Frame>,
    /// The latest frame when it was last restored.
    pub restored_at: Option<Frame>,
    /// Its part of the next frame.
    pub inputs: Vec<u8>,
    pub stamps: Vec<Stamp>,
    pub statistics: Statistics,
}

impl Seat {
    pub fn new(number: u32, ticket: u64, connection: Connection<Up>) -> Self {
        let (seen, has_claimed, has_left, waiting_since, restored_at, inputs, stamps) = Default::default();
        let statistics = Statistics { counts: [(Count::Drops, 0)].into(), ..Statistics::default() };
        let connection = Some(connection);
        Self {
            number,
            ticket,
            connection,
            seen,
            has_claimed,
            has_left,
            waiting_since,
            restored_at,
            inputs,
            stamps,
            statistics,
        }
    }

    /// Returns false if the player is connected but cannot be reached.
    pub fn send(&self, message: &Down) -> bool {
        self.connection.as_ref().is_none_or(|connection| connection.send(message))
    }

    /// The server writes the seat and the length, so no client can speak for another.
    pub fn upload(&mut self, now: Micros, Inputs { inputs, stamp }: Inputs) {
        for input in inputs {
            if self.inputs.len() + 2 + input.len() <= INPUT_BYTES {
                self.inputs.extend([self.number as u8, input.len() as u8]);
                self.inputs.extend(input);
            }
        }
        if self.stamps.len() < STAMPS {
            self.stamps.push(Stamp { reached: now, ..stamp });
        }
    }

    /// Sends the player back to a snapshot or to frame 0, with every frame since.
    pub fn restore(&mut self, snapshot: Option<Snapshot>, frames: &[Vec<u8>]) {
        let (from, live) = (snapshot.as_ref().map_or(0, |snapshot| snapshot.frame), frames.len() as Frame);
        (self.waiting_since, self.restored_at, self.has_claimed) = (None, Some(live), false);
        self.send(&Down::Restore(Restore { snapshot, live }));
        let pages = frames.get(from as usize..).unwrap_or_default().chunks(PAGE_FRAMES);
        for (first, page) in (from + 1..).step_by(PAGE_FRAMES).zip(pages) {
            self.send(&Down::Missed(Frames { first, frames: page.into() }));
        }
    }

    /// Closes its connection, and says whether it had one.
    pub fn hang_up(&mut self) -> bool {
        (self.waiting_since, self.stamps) = Default::default();
        let connection = self.connection.take();
        connection
            .inspect(|closed| closed.take_counts(&mut self.statistics, Count::DOWN, Count::UP))
            .is_some()
    }
}
