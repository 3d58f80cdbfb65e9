//! Joins a battle to a host. Live battles, uploads and files all go through here.

use std::cell::Cell;
use std::sync::Arc;

use arbiter_proto::{
    Assessment, NoSnapshot, NoSnapshotCode, Reason, Record, RecordError, Refusal, RefusalCode, Setup,
};
use parking_lot::Mutex;
use sim_core::telemetry::Statistics;
use sim_core::{Frame, Level, Sample};

use super::prefetch::fetch;
use super::replay::{Replay, Shadow};
use crate::battle::{Battle, Extent, Review, Run};
use crate::hosts::{Builds, Fault, Opened};

/// A battle that has lost its state this often runs alone, where nothing can lose it again. Putting
/// every neighbour of one crash alone could take a thousand processes.
const SHARED_TRIES: u8 = 3;
/// About what a run and its reports add to a record.
const RECORD_LINES: usize = 8;

thread_local! {
    /// Shared by all the battles that a thread steps, so it stays in the cache.
    static SCRATCH: Cell<Option<Box<(Run, Sample)>>> = const { Cell::new(None) };
}

/// A battle that has been assessed, with what is needed to store it.
#[derive(Clone, Debug)]
pub struct Assessed {
    /// Its setup.
    pub setup: Arc<Setup>,
    /// What the record and the build say.
    pub assessment: Assessment,
    /// The record.
    pub record: Record,
    /// How much the record holds.
    pub extent: Extent,
    /// Each seat's telemetry.
    pub statistics: Arc<[Statistics]>,
}

/// A record that was just read or written cannot fail to read again.
impl From<RecordError> for Fault {
    fn from(error: RecordError) -> Self {
        Self::Game(error.to_string())
    }
}

/// One battle's shadow, from its start to its assessment. The battle is locked only between steps.
pub struct Driver {
    shadow: Option<Shadow>,
    started: bool,
    losses: u8,
    /// How the game failed to save. It is not asked again, since each failure costs a replay.
    save_fault: Option<Box<Fault>>,
    builds: Arc<Builds>,
    opened: Option<Opened>,
    game: String,
    setup: sim_core::Setup,
    interval: u32,
    /// The record, if the battle is not writing one.
    source: Option<Record>,
}

impl Driver {
    /// A driver that will run `build`, which need not be the one that the setup names.
    pub fn new(builds: Arc<Builds>, setup: &Setup, build: &str, source: Option<Record>) -> Self {
        let (game, interval) = (setup.game.clone(), setup.interval());
        let setup = sim_core::Setup { build: build.into(), ..setup.for_game(None) };
        Self {
            shadow: None,
            started: false,
            losses: 0,
            save_fault: None,
            builds,
            opened: None,
            game,
            setup,
            interval,
            source,
        }
    }

    /// Steps the runs that are due, but no more than `most`.
    pub fn advance(&mut self, battle: &Mutex<Battle>, most: usize) -> Result<(), Refusal> {
        // It is taken rather than borrowed: opening a build may run its samples on this thread.
        let mut scratch = SCRATCH.take().unwrap_or_default();
        let (run, sample) = &mut *scratch;
        if !std::mem::replace(&mut self.started, true) {
            self.start(battle, sample)?;
        }
        for _ in 0..most {
            let mut taking = battle.lock();
            if !taking.take_run(run) {
                taking.write_up(None);
                break;
            }
            // These arrive while the game runs.
            let [record, checkpoint, expected] = taking.run_addresses();
            fetch(record, RECORD_LINES);
            fetch(checkpoint, 2);
            fetch(expected, 1);
            taking.report_addresses(|address| fetch(address, 2));
            drop(taking);

            let stepped = self.shadow.is_some().then(|| self.step(battle, run, sample));
            let mut battle = battle.lock();
            battle.write_up(Some(run));
            match stepped {
                Some(Ok(())) => battle.absorb(run, sample),
                Some(Err(fault)) => battle.fail(Reason::SimFault, fault.to_string()),
                None => {}
            }
            let finished = self.shadow.take_if(|_| !battle.is_playing());
            drop((battle, finished));
        }
        SCRATCH.set(Some(scratch));
        Ok(())
    }

    fn start(&mut self, battle: &Mutex<Battle>, sample: &mut Sample) -> Result<(), Refusal> {
        let spec = match self.builds.open(&self.game, &self.setup.build) {
            Ok(opened) => self.opened.insert(opened).game.spec().clone(),
            Err(why) => {
                battle.lock().fail(Reason::UnknownBuild, why);
                return Ok(());
            }
        };
        let started = self.step(battle, &Run::default(), sample);
        let mut battle = battle.lock();
        match started {
            Ok(()) => battle.begin(spec, sample),
            Err(fault @ Fault::Refused(_)) => return Err(battle.refusal(RefusalCode::BadSetup, fault)),
            Err(fault @ Fault::Full(_)) => return Err(battle.refusal(RefusalCode::Unavailable, fault)),
            Err(fault) => battle.fail(Reason::SimFault, fault.to_string()),
        }
        let finished = self.shadow.take_if(|_| !battle.is_playing());
        drop((battle, finished));
        Ok(())
    }

    fn fresh_shadow(&self) -> Result<Shadow, Fault> {
        let opened = self.opened.as_ref().expect("nothing is stepped without a build");
        Shadow::start(&*opened.game, &self.setup, None, self.losses >= SHARED_TRIES)
    }

    /// Repeats `attempt` for as long as its failure may be another battle's fault.
    fn persist<T>(&mut self, mut attempt: impl FnMut(&mut Self) -> Result<T, Fault>) -> Result<T, Fault> {
        loop {
            self.losses = match attempt(self) {
                Err(Fault::Lost(_)) if self.losses < SHARED_TRIES => self.losses + 1,
                Err(Fault::Implicated(_)) if self.losses < SHARED_TRIES => SHARED_TRIES,
                result => return result,
            };
            self.shadow = None;
        }
    }

    fn step(&mut self, battle: &Mutex<Battle>, run: &Run, sample: &mut Sample) -> Result<(), Fault> {
        self.persist(|driver| {
            let shadow = match &mut driver.shadow {
                Some(shadow) => shadow,
                None => driver.shadow.insert(driver.shadow_before(battle, run, sample)?),
            };
            shadow.step(run.ask(Level::Off), run.count, sample)
        })
    }

    /// A new shadow, brought up to the frame before `run`.
    fn shadow_before(&self, battle: &Mutex<Battle>, run: &Run, sample: &mut Sample) -> Result<Shadow, Fault> {
        let mut shadow = self.fresh_shadow()?;
        if run.first > 1 {
            let (mut replay, mut earlier) =
                (Replay::new(&self.record(battle), self.interval)?, Run::default());
            while replay.next_until(run.first - 1, &mut earlier)? {
                shadow.step(earlier.ask(Level::Off), earlier.count, sample)?;
            }
        }
        Ok(shadow)
    }

    /// The state of the shadow, which has stepped up to `frame`.
    pub fn save(&mut self, battle: &Mutex<Battle>, frame: Frame) -> Result<Vec<u8>, NoSnapshot> {
        let cannot = |cause: &dyn std::fmt::Display| NoSnapshot::new(NoSnapshotCode::CannotSave, cause);
        let fault = match (&mut self.shadow, &self.save_fault) {
            (None, _) => return Err(NoSnapshot::new(NoSnapshotCode::NoShadow, "no shadow is running")),
            (_, Some(fault)) => return Err(cannot(fault)),
            (Some(shadow), None) => match shadow.save() {
                Ok(state) => return state.ok_or_else(|| cannot(&"this game cannot save its state")),
                Err(fault) => fault,
            },
        };
        // A request is not in the record, so it must not change the verdict: the shadow starts afresh.
        self.shadow = None;
        let mut next = Run::default();
        next.first = frame + 1;
        match self.persist(|driver| driver.shadow_before(battle, &next, &mut Sample::default())) {
            Ok(shadow) => self.shadow = Some(shadow),
            Err(fault) => battle.lock().fail(Reason::SimFault, fault.to_string()),
        }
        Err(cannot(self.save_fault.insert(fault.into())))
    }

    fn record(&self, battle: &Mutex<Battle>) -> Record {
        self.source
            .clone()
            .or_else(|| battle.lock().record())
            .expect("a battle is read from a record or writes one")
    }

    /// Assesses a sealed battle whose runs have all been stepped. `review` is the battle's own.
    pub fn conclude(mut self, battle: &Mutex<Battle>, review: Option<Review>) -> Assessed {
        self.shadow = None;
        battle.lock().write_up(None);
        let record = self.record(battle);
        let reviewed = review.map(|review| {
            let mut first = Some(review);
            self.persist(|driver| {
                let review = first.take().or_else(|| battle.lock().review()).expect("it needed one before");
                driver.run_review(&record, review)
            })
        });
        let mut battle = battle.lock();
        let review = reviewed.transpose().unwrap_or_else(|fault| {
            battle.fail(Reason::SimFault, format!("on a second run, {fault}"));
            None
        });
        let build_identity = self.opened.map(|opened| opened.identity.to_string()).unwrap_or_default();
        let assessment =
            Assessment { build: self.setup.build, build_identity, ..battle.assess(review.as_ref()) };
        let statistics = battle.take_statistics();
        Assessed { setup: battle.setup().clone(), assessment, record, extent: battle.extent(), statistics }
    }

    fn run_review(&self, record: &Record, mut review: Review) -> Result<Review, Fault> {
        let (mut shadow, mut replay) = (self.fresh_shadow()?, Replay::new(record, self.interval)?);
        let (mut run, mut sample) = (Run::default(), Sample::default());
        loop {
            shadow.step(review.ask(&run), run.count, &mut sample)?;
            review.absorb(&run, &mut sample);
            match review.next_stop() {
                Some(stop) if replay.next_until(stop, &mut run)? => {}
                _ => return Ok(review),
            }
        }
    }
}
