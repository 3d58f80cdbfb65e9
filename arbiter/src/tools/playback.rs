//! Running a record's frames on a game, a frame or a run at a time.

use std::sync::Arc;

use anyhow::{Context, Result};
use arbiter_proto::Record;
use arbiter_proto::wire::ReportView;
use sim_core::{Frame, Level, Sample, Seat, Spec};

use crate::battle::{self, Run};
use crate::engine::{Replay, Shadow};
use crate::hosts::{Builds, Opened};

/// A record, and the game to run it on.
#[derive(Clone)]
pub struct Subject {
    record: Record,
    build: Opened,
    pub(super) setup: sim_core::Setup,
    interval: u32,
    alone: bool,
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
            interval: setup.interval(),
            alone: false,
            setup: sim_core::Setup { build: build.into(), ..setup.for_game(None) },
        })
    }

    /// Keeps its runs apart from other battles, which a crash could otherwise take with it.
    pub fn alone(self) -> Self {
        Self { alone: true, ..self }
    }

    /// The build's content hash, or the identity that it declares.
    pub fn identity(&self) -> &str {
        &self.build.identity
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
        let (shadow, replay) = (subject.shadow(None)?, Replay::new(&self.record, self.interval)?);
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
        Ok(Shadow::start(&*self.build.game, &self.setup, saved, self.alone)?)
    }
}

/// One run of a record.
pub struct Playback {
    pub(super) subject: Subject,
    shadow: Shadow,
    replay: Replay,
    pub(super) level: Level,
    run: Run,
    /// The last frame stepped.
    pub frame: Frame,
    /// The last step's trace, and the state after it.
    pub sample: Sample,
}

impl Playback {
    /// Steps the next frame, unless the battle or the record is over.
    pub fn step(&mut self) -> Result<bool> {
        self.step_toward(self.frame + 1)
    }

    /// Steps one run of frames, which stops at `last` or sooner, unless there are none to step.
    pub fn step_toward(&mut self, last: Frame) -> Result<bool> {
        if self.sample.outcome.is_some() || !self.replay.next_until(last, &mut self.run)? {
            return Ok(false);
        }
        let (first, count) = (self.run.first, self.run.count);
        self.shadow.step(self.run.ask(self.level), count, &mut self.sample).with_context(|| match count {
            1 => format!("frame {first}"),
            _ => format!("frames {first} to {}", self.frame + count),
        })?;
        self.frame += self.sample.stepped;
        Ok(true)
    }

    /// A seat's facts in the current state.
    pub fn facts_of(&self, seat: Seat) -> &[i64] {
        self.sample.facts_of(seat, self.subject.spec().facts.len())
    }

    /// Whether a report matches the current state; `None` if it says nothing that can be checked.
    pub fn matches(&self, report: ReportView<'_>) -> Option<bool> {
        let facts = self.facts_of(report.seat);
        battle::matches(report, &self.run, &self.sample, facts)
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
