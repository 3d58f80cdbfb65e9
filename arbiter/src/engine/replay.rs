//! Reading a record's frames as runs, and stepping a game whose answers are checked.

use arbiter_proto::wire::EventView;
use arbiter_proto::{Events, Record, RecordError};
use sim_core::{Ask, Frame, Level, Sample, Setup};

use crate::battle::{Extent, Run, Tape};
use crate::hosts::{Fault, Game, Instance};

/// A record's frames, cut as a live battle's would be.
pub struct Replay {
    events: Events,
    tape: Tape,
    ended: bool,
}

impl Replay {
    /// Starts from frame 1. Runs stop at each multiple of `interval`, unless it is 0.
    pub fn new(record: &Record, interval: u32) -> Result<Self, RecordError> {
        Ok(Self { events: record.events()?, tape: Tape::new(interval), ended: false })
    }

    /// Fills `run` with the next frames, up to frame `last` at most. Returns whether there were any.
    pub fn next_until(&mut self, last: Frame, run: &mut Run) -> Result<bool, RecordError> {
        loop {
            if self.ended {
                self.tape.hurry();
            }
            if self.tape.take_until(last, run) {
                return Ok(true);
            }
            if self.ended || self.tape.received() >= last {
                return Ok(false);
            }
            match self.events.read()?.map(EventView::parse) {
                Some(Ok(EventView::Frames(frames))) => {
                    self.tape.push(frames).map_err(|(_, why)| RecordError::Corrupt(why))?
                }
                None | Some(Ok(EventView::End(_))) => self.ended = true,
                Some(_) => {}
            }
        }
    }

    /// The extent of a record's frames up to `last`.
    pub fn extent_until(record: &Record, last: Frame) -> Result<Extent, RecordError> {
        let (mut replay, mut run) = (Self::new(record, 0)?, Run::default());
        while replay.next_until(last, &mut run)? {}
        Ok(replay.tape.extent(false))
    }
}

/// A running game. What it answers is known to have the right shape.
pub struct Shadow {
    instance: Box<dyn Instance>,
    seats: usize,
    facts: usize,
}

impl Run {
    /// A request to step this run.
    pub fn ask(&self, level: Level) -> Ask<'_> {
        Ask { first: self.first, frames: self.frames(), level, final_digest: false }
    }
}

impl Shadow {
    /// As [`Game::start`].
    pub fn start(game: &dyn Game, setup: &Setup, saved: Option<&[u8]>, alone: bool) -> Result<Self, Fault> {
        Ok(Self {
            instance: game.start(setup, saved, alone)?,
            seats: setup.seats.len(),
            facts: game.spec().facts.len(),
        })
    }

    /// Steps the `count` frames of `ask`.
    pub fn step(&mut self, ask: Ask<'_>, count: u32, sample: &mut Sample) -> Result<(), Fault> {
        self.instance.step(ask, sample)?;
        let (seats, facts) = (self.seats, self.facts);
        let wrong = match &sample.outcome {
            _ if sample.facts.len() != seats * facts => {
                format!("gave {} facts for {seats} seats, but declares {facts} for each", sample.facts.len())
            }
            Some(outcome) if outcome.len() != seats => {
                format!("gave an outcome for {} seats of {seats}", outcome.len())
            }
            outcome if sample.stepped > count || sample.stepped < count && outcome.is_none() => {
                format!("stepped {} of {count} frames", sample.stepped)
            }
            _ => return Ok(()),
        };
        Err(Fault::Game(format!("the game {wrong}")))
    }

    /// As [`Instance::save`].
    pub fn save(&mut self) -> Result<Option<Vec<u8>>, Fault> {
        self.instance.save()
    }
}
