//! The one request that a host makes of a running game: step these frames, then describe yourself.

use crate::{Digest, Frame, Frames, Level, Outcome, Seat, Simulation, Trace};

/// A run of frames to step, possibly empty.
#[derive(Clone, Debug, Default)]
pub struct Ask<'a> {
    /// The number of the run's first frame.
    pub first: Frame,
    /// The frames.
    pub frames: Frames<'a>,
    /// How much to trace.
    pub level: Level,
    /// Whether the final digest is wanted although there is no outcome yet.
    pub final_digest: bool,
}

/// An input that the real client cannot produce.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Violation {
    /// The frame that held it.
    pub frame: Frame,
    /// Who sent it.
    pub seat: Seat,
    /// The game's words for what is wrong with it.
    pub rule: String,
}

/// What happened in a run, and the state after it.
#[derive(Clone, Debug, Default)]
pub struct Sample {
    /// How many frames were stepped: all of them, unless an outcome came first.
    pub stepped: u32,
    /// The state's digest.
    pub digest: Digest,
    /// Empty unless it was asked for or there is an outcome.
    pub final_digest: Digest,
    /// Every seat's facts, one seat after another.
    pub facts: Vec<i64>,
    /// The outcome, if there is one.
    pub outcome: Option<Outcome>,
    /// Each seat's first violation in the run.
    pub violations: Vec<Violation>,
    /// The run's trace.
    pub trace: Trace,
}

impl Sample {
    /// Empties the sample and keeps its buffers.
    pub fn clear(&mut self) {
        self.stepped = 0;
        self.final_digest = Digest::default();
        self.outcome = None;
        self.facts.clear();
        self.violations.clear();
        self.trace.bytes.clear();
    }

    /// Notes a violation, unless the seat has one in this run already.
    pub fn violate(&mut self, frame: Frame, seat: Seat, rule: &str) {
        if self.violations.iter().all(|known| known.seat != seat) {
            self.violations.push(Violation { frame, seat, rule: rule.into() });
        }
    }

    /// Answers `ask` for a Rust game with this many seats.
    pub fn take<S: Simulation>(&mut self, game: &mut S, seats: u32, ask: Ask<'_>) {
        self.clear();
        self.trace.level = ask.level;
        self.outcome = game.outcome();
        let frames = if self.outcome.is_none() { ask.frames } else { Frames::default() };
        for (number, frame) in (ask.first..).zip(frames) {
            game.violations(frame, &mut |seat, rule| self.violate(number, seat, rule));
            self.trace.frame(number, frame);
            game.step(frame, &mut self.trace);
            self.stepped += 1;
            if let Some(outcome) = game.outcome() {
                self.outcome = Some(outcome);
                break;
            }
        }
        self.digest = game.digest();
        if ask.final_digest || self.outcome.is_some() {
            self.final_digest = game.final_digest();
        }
        (0..seats).for_each(|seat| game.facts(seat, &mut self.facts));
    }

    /// One seat's share of [`facts`](Self::facts), where each seat has `count`.
    pub fn facts_of(&self, seat: Seat, count: usize) -> &[i64] {
        &self.facts[seat as usize * count..][..count]
    }
}
