//! Tools for a game's developers: they run a record's frames and look at the game, not at the players.

pub mod check;
pub mod traces;

use std::sync::Arc;

use anyhow::{Context, Result};
use arbiter_proto::Record;
use sim_core::{Frame, Level, Sample, Seat, Spec};

use crate::battle::Run;
use crate::engine::{Replay, Shadow};
use crate::hosts::{Builds, Opened};

/// A record, and the game to run it on.
#[derive(Clone)]
pub struct Subject {
    record: Record,
    build: Opened,
    setup: sim_core::Setup,
}

impl Subject {
    /// Uses the build that the record names, unless another is given.
    pub fn new(builds: &Builds, record: Record, build: Option<&str>) -> Result<Self> {
        record.check()?;
        let setup = record.setup()?;
        setup.check()?;
        let build = build.unwrap_or(&setup.build);
        let opened = builds.open(&setup.game, build).map_err(anyhow::Error::msg)?;
        Ok(Self {
            record,
            build: opened,
            setup: sim_core::Setup { build: build.into(), ..setup.for_game(None) },
        })
    }

    /// What the game declares.
    pub fn spec(&self) -> &Arc<Spec> {
        self.build.game.spec()
    }

    /// Starts a run, and leaves it at frame 0.
    pub fn start(&self, viewpoint: Option<Seat>, level: Level) -> Result<Playback> {
        let seats = self.setup.seats.len();
        anyhow::ensure!(
            viewpoint.is_none_or(|seat| (seat as usize) < seats),
            "the battle has only {seats} seats"
        );
        let subject = Self { setup: sim_core::Setup { viewpoint, ..self.setup.clone() }, ..self.clone() };
        let (shadow, replay) = (subject.shadow(None)?, Replay::new(&self.record, 0)?);
        let mut playback = Playback {
            subject,
            shadow,
            replay,
            level,
            run: Run::default(),
            frame: 0,
            sample: Sample::default(),
        };
        playback.shadow.step(playback.run.ask(level), 0, &mut playback.sample)?;
        Ok(playback)
    }

    fn shadow(&self, saved: Option<&[u8]>) -> Result<Shadow> {
        Ok(Shadow::start(&*self.build.game, &self.setup, saved, false)?)
    }
}

/// One run of a record, a frame at a time.
pub struct Playback {
    subject: Subject,
    shadow: Shadow,
    replay: Replay,
    level: Level,
    run: Run,
    /// The last frame stepped.
    pub frame: Frame,
    /// That frame's trace, and the state after it.
    pub sample: Sample,
}

impl Playback {
    /// Steps the next frame, unless the battle or the record is over.
    pub fn step(&mut self) -> Result<bool> {
        if self.sample.outcome.is_some() || !self.replay.next_until(self.frame + 1, &mut self.run)? {
            return Ok(false);
        }
        self.frame += 1;
        self.shadow
            .step(self.run.ask(self.level), 1, &mut self.sample)
            .with_context(|| format!("frame {}", self.frame))?;
        Ok(true)
    }

    /// Saves the state and goes on in a new instance loaded from it. Returns whether the game can.
    pub fn reload(&mut self) -> Result<bool> {
        let Some(saved) = self.shadow.save()? else { return Ok(false) };
        self.shadow = self
            .subject
            .shadow(Some(&saved))
            .with_context(|| format!("loading the state of frame {}", self.frame))?;
        Ok(true)
    }
}
