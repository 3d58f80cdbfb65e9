//! Games that run as child processes, and which battle goes in which process.

mod affinity;
mod child;
mod inbox;
mod pipes;
mod watch;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use parking_lot::{Mutex, MutexGuard};
use sim_core::guest::{Failure, Request};
use sim_core::{Setup, Spec};

pub use self::child::prepare;
use self::pipes::Pipes;
use self::watch::{Health, Watch};
use super::guest::{Link, broken_protocol};
use super::{Fault, Game, Instance, Limits};

/// How often a battle that waits for its turn asks whether the process is stuck.
const QUEUE_TICK: Duration = Duration::from_millis(10);

/// Runs `command` in `dir`, and asks what the game declares. With `battles_per_process` at 1, each
/// battle has a fresh process.
pub fn open(
    command: &[String],
    dir: &Path,
    battles_per_process: usize,
    limits: Limits,
) -> Result<Arc<dyn Game>, String> {
    let (name, arguments) = command.split_first().ok_or("the command is empty")?;
    let dir = dir.canonicalize().map_err(|error| format!("cannot use {}: {error}", dir.display()))?;
    // A bare name is the build's own file if it has one, and otherwise a program on the PATH.
    let program = Some(dir.join(name)).filter(|own| own.is_file()).unwrap_or_else(|| name.into());
    let launcher = Launcher { program, arguments: arguments.into(), dir, limits };
    let process = launcher.launch()?;
    let spec = Tenant::new(process.clone(), true).spec().map_err(|fault| fault.to_string())?;
    Ok(Arc::new(Pool {
        launcher,
        spec: spec.into(),
        battles_per_process,
        cores: std::thread::available_parallelism().map_or(1, usize::from),
        shared: Mutex::new(if battles_per_process > 1 { vec![process] } else { Vec::new() }),
    }))
}

struct Launcher {
    program: PathBuf,
    arguments: Vec<String>,
    dir: PathBuf,
    limits: Limits,
}

impl Launcher {
    fn launch(&self) -> Result<Arc<Process>, String> {
        let mut command = Command::new(&self.program);
        command.args(&self.arguments).current_dir(&self.dir);
        let pipes = Pipes::spawn(command)
            .map_err(|error| format!("cannot run {}: {error}", self.program.display()))?;
        Ok(Arc::new(Process {
            pipes: Mutex::new(pipes),
            ended: Mutex::default(),
            health: Health::default(),
            next_battle: AtomicU32::new(1),
            limits: self.limits,
        }))
    }
}

struct Pool {
    launcher: Launcher,
    spec: Arc<Spec>,
    battles_per_process: usize,
    cores: usize,
    shared: Mutex<Vec<Arc<Process>>>,
}

impl Pool {
    /// The emptiest process, or a new one while there are cores without one.
    fn place(&self) -> Result<Arc<Process>, String> {
        let battles = |process: &Arc<Process>| Arc::strong_count(process) - 1;
        let mut shared = self.shared.lock();
        let mut kept = 0;
        shared.retain(|process| {
            let useful = battles(process) > 0 || (kept < self.cores && process.health.has_room());
            kept += usize::from(useful);
            useful && !process.health.is_dead()
        });
        let has_room = |process: &&Arc<Process>| {
            battles(process) < self.battles_per_process && process.health.has_room()
        };
        match shared.iter().filter(has_room).min_by_key(|process| battles(process)) {
            Some(process) if battles(process) == 0 || shared.len() >= self.cores => Ok(process.clone()),
            _ => self.launcher.launch().inspect(|process| shared.push(process.clone())),
        }
    }
}

impl Game for Pool {
    fn spec(&self) -> &Arc<Spec> {
        &self.spec
    }

    fn start(&self, setup: &Setup, saved: Option<&[u8]>, alone: bool) -> Result<Box<dyn Instance>, Fault> {
        let alone = alone || self.battles_per_process <= 1;
        // The command has run before, so it fails now only for want of descriptors, memory or pids.
        let process = if alone { self.launcher.launch() } else { self.place() };
        Tenant::new(process.map_err(Fault::Full)?, alone).start(setup, saved)
    }
}

struct Process {
    pipes: Mutex<Pipes>,
    /// Drop requests. They go out with the next request, so that ending a battle never waits.
    ended: Mutex<Vec<u8>>,
    health: Health,
    next_battle: AtomicU32,
    limits: Limits,
}

impl Process {
    fn take_turn(&self) -> Result<MutexGuard<'_, Pipes>, Fault> {
        loop {
            if let Some(pipes) = self.pipes.try_lock_for(QUEUE_TICK) {
                return Ok(pipes);
            }
            if self.health.is_stalled() {
                return Err(Fault::Lost("another battle is holding up the game's process".into()));
            }
        }
    }
}

/// One battle's place in a process.
struct Tenant {
    process: Arc<Process>,
    battle: u32,
    /// Whether the process's death can only be this battle's doing.
    alone: bool,
}

impl Tenant {
    fn new(process: Arc<Process>, alone: bool) -> Self {
        Self { battle: process.next_battle.fetch_add(1, Relaxed), process, alone }
    }
}

impl Link for Tenant {
    fn exchange<T>(
        &mut self,
        request: &Request<'_>,
        read: impl FnOnce(&[u8]) -> Result<T, Failure>,
    ) -> Result<T, Fault> {
        let process = &*self.process;
        let mut pipes = process.take_turn()?;
        if process.health.is_dead() {
            return Err(Fault::Lost("the game's process has died".into()));
        }
        let mut message = std::mem::take(&mut *process.ended.lock());
        message.reserve(1024);
        request.write(self.battle, &mut message);
        let cause =
            match pipes.call(&message, Watch::new(&process.health, &process.limits, request)).map(read) {
                Ok(Ok(value)) => return Ok(value),
                Ok(Err(Failure::Malformed(detail))) => broken_protocol(&detail),
                Ok(Err(failure)) => return Err(pipes.output().fault(request, failure)),
                Err(cause) => cause,
            };
        process.health.set_dead();
        pipes.close();
        let text = pipes.output().explain(request, &cause);
        Err(if self.alone { Fault::Game(text) } else { Fault::Implicated(text) })
    }
}

impl Drop for Tenant {
    fn drop(&mut self) {
        Request::Drop.write(self.battle, &mut self.process.ended.lock());
    }
}
