//! Assessing a battle on the caller's own thread, as its events are read.

use std::sync::Arc;

use arbiter_proto::{Record, RecordError, Refusal, RefusalCode, Setup, notice};
use parking_lot::Mutex;

use super::driver::{Assessed, Driver};
use crate::battle::Battle;
use crate::hosts::Builds;

/// Why a record could not be ruled on.
#[derive(Debug, thiserror::Error)]
pub enum AssessError {
    /// Its bytes are damaged.
    #[error(transparent)]
    Record(#[from] RecordError),
    /// Its events are wrong.
    #[error(transparent)]
    Refused(#[from] Refusal),
}

/// A battle and its driver.
pub struct Inline {
    battle: Mutex<Battle>,
    driver: Driver,
}

impl Inline {
    /// Begins a battle that writes its own record.
    pub fn new(builds: Arc<Builds>, setup: Setup) -> Result<Self, Refusal> {
        Self::start(Driver::new(builds, &setup, &setup.build, None), Battle::new(setup, true)?)
    }

    fn start(mut driver: Driver, battle: Battle) -> Result<Self, Refusal> {
        let battle = Mutex::new(battle);
        driver.advance(&battle, 0)?;
        Ok(Self { battle, driver })
    }

    /// Takes the next encoded event, and steps whatever that makes due.
    #[inline]
    pub fn accept(&mut self, event: &[u8]) -> Result<(), Refusal> {
        self.battle.get_mut().accept(event)?;
        if self.battle.get_mut().is_due() { self.driver.advance(&self.battle, usize::MAX) } else { Ok(()) }
    }

    /// What a battle server would have been told since this was last called.
    pub fn take_news(&mut self) -> Vec<notice::Kind> {
        self.battle.get_mut().take_news()
    }

    /// The assessment. A record without its end may be only a part of one, and is refused.
    pub fn finish(mut self) -> Result<Assessed, Refusal> {
        let battle = self.battle.get_mut();
        if !battle.is_sealed() {
            return Err(battle.refusal(RefusalCode::BadEvent, "the record is cut: it has no end event"));
        }
        let review = battle.review();
        Ok(self.driver.conclude(&self.battle, review))
    }
}

/// Assesses a whole record, on the build that it names unless another is given.
pub fn assess(builds: &Arc<Builds>, record: &Record, build: Option<&str>) -> Result<Assessed, AssessError> {
    let mut events = record.events()?;
    let setup = Battle::read_setup(events.read()?.unwrap_or_default())
        .map_err(|why| RecordError::Corrupt(why.into()))?;
    let driver = Driver::new(builds.clone(), &setup, build.unwrap_or(&setup.build), Some(record.clone()));
    let mut inline = Inline::start(driver, Battle::new(setup, false)?)?;
    while let Some(event) = events.read()? {
        inline.accept(event)?;
    }
    Ok(inline.finish()?)
}
