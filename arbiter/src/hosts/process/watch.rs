//! Holds a process, with any that it has started, to its limits.

use std::fs::read_to_string;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use rustix::param::{clock_ticks_per_second, page_size};
use rustix::process::Pid;
use sim_core::guest::Request;

use crate::hosts::Limits;
use crate::hosts::guest::{is_startup, out_of_memory, out_of_time, time_limit};

/// How often a slow call is looked at.
pub const TICK: Duration = Duration::from_millis(10);
/// How long one battle may keep the others in its process waiting, as it steps and as it starts.
const STEP_PATIENCE: Duration = Duration::from_millis(250);
const START_PATIENCE: Duration = Duration::from_secs(2);
/// A call may sleep or block for this many times its CPU limit.
const IDLE_FACTOR: u32 = 5;
/// The most processes that are measured for one game process.
const MAX_FAMILY: usize = 64;

/// What can be known of a process without waiting for its turn.
#[derive(Default)]
pub struct Health {
    dead: AtomicBool,
    stalled: AtomicBool,
    /// It has used half its memory. The rest is for its battles to grow into.
    crowded: AtomicBool,
}

impl Health {
    pub fn set_dead(&self) {
        self.dead.store(true, Relaxed);
    }

    pub fn is_dead(&self) -> bool {
        self.dead.load(Relaxed)
    }

    pub fn is_stalled(&self) -> bool {
        self.stalled.load(Relaxed)
    }

    pub fn has_room(&self) -> bool {
        !self.is_stalled() && !self.crowded.load(Relaxed)
    }
}

#[derive(Default)]
struct Usage {
    cpu: Duration,
    /// Resident, since runtimes reserve far more address space than they use.
    memory_bytes: u64,
    /// Running, or waiting for a core.
    runnable: bool,
}

impl Usage {
    fn of(leader: Pid) -> Self {
        let (mut usage, mut family) = (Self::default(), vec![leader.as_raw_nonzero().to_string()]);
        for _ in 0..MAX_FAMILY {
            let Some(pid) = family.pop() else { break };
            usage.add(&read_to_string(format!("/proc/{pid}/stat")).unwrap_or_default());
            let children = read_to_string(format!("/proc/{pid}/task/{pid}/children")).unwrap_or_default();
            family.extend(children.split_whitespace().map(String::from));
        }
        usage
    }

    fn add(&mut self, stat: &str) {
        // The name, in brackets, may hold anything. Field 3 of proc_pid_stat(5) comes after it.
        let fields: Vec<_> = stat.rsplit(')').next().unwrap_or_default().split_whitespace().collect();
        let field =
            |number: usize| fields.get(number - 3).and_then(|text| text.parse().ok()).unwrap_or(0_u64);
        self.cpu +=
            Duration::from_millis((14..=17).map(field).sum::<u64>() * 1000 / clock_ticks_per_second());
        self.memory_bytes += field(24) * page_size() as u64;
        self.runnable |= fields.first() == Some(&"R");
    }
}

/// The account of one call. A call that ends within a tick costs no system call here.
pub struct Watch<'a> {
    health: &'a Health,
    memory_bytes: u64,
    time: Duration,
    startup: bool,
    checked: Instant,
    last_cpu: Option<Duration>,
    busy: Duration,
    /// Time in which it neither used a core nor wanted one, so a busy machine adds nothing to it.
    idle: Duration,
}

impl<'a> Watch<'a> {
    pub fn new(health: &'a Health, limits: &Limits, request: &Request<'_>) -> Self {
        Self {
            health,
            memory_bytes: limits.memory_bytes,
            time: time_limit(limits, request),
            startup: is_startup(request),
            checked: Instant::now(),
            last_cpu: None,
            busy: Duration::ZERO,
            idle: Duration::ZERO,
        }
    }

    pub fn is_startup(&self) -> bool {
        self.startup
    }

    pub fn is_due(&self) -> bool {
        self.checked.elapsed() >= TICK
    }

    /// Says which limit has been passed, if any.
    pub fn check(&mut self, pid: Pid) -> Result<(), String> {
        let usage = self.measure(pid)?;
        let used = usage.cpu.saturating_sub(self.last_cpu.replace(usage.cpu).unwrap_or(usage.cpu));
        self.busy += used;
        if used.is_zero() && !usage.runnable {
            // Capped, in case it was the arbiter that stood still.
            self.idle += self.checked.elapsed().min(5 * TICK);
        }
        self.checked = Instant::now();
        let patience = if self.startup { START_PATIENCE } else { STEP_PATIENCE };
        self.health.stalled.store(self.busy + self.idle > patience, Relaxed);
        let idle_limit = self.time.saturating_mul(IDLE_FACTOR);
        if self.busy > self.time {
            Err(out_of_time(self.time))
        } else if self.idle > idle_limit {
            Err(format!("it passed its time limit: it slept or was blocked for {idle_limit:?}"))
        } else {
            Ok(())
        }
    }

    pub fn check_memory(&self, pid: Pid) -> Result<(), String> {
        self.measure(pid).map(drop)
    }

    fn measure(&self, pid: Pid) -> Result<Usage, String> {
        let usage = Usage::of(pid);
        self.health.crowded.store(usage.memory_bytes > self.memory_bytes / 2, Relaxed);
        if usage.memory_bytes > self.memory_bytes { Err(out_of_memory(self.memory_bytes)) } else { Ok(usage) }
    }
}

impl Drop for Watch<'_> {
    fn drop(&mut self) {
        self.health.stalled.store(false, Relaxed);
    }
}
