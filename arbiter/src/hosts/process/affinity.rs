//! Keeping a caller and its process on one core.
//!
//! They take turns, so they never want two. Left alone, the scheduler wakes each on whichever core
//! is idle, which costs several times as much as the exchange itself.

use rustix::process::Pid;
use rustix::thread::{CpuSet, sched_getaffinity, sched_getcpu, sched_setaffinity};

/// Holds this thread to its core until dropped. Every failure here costs only speed.
pub struct Together(CpuSet);

impl Together {
    /// `core` is where the process was last put.
    pub fn with(process: Pid, core: &mut Option<usize>) -> Option<Self> {
        let (allowed, here, mut only) = (sched_getaffinity(None).ok()?, sched_getcpu(), CpuSet::new());
        (here < CpuSet::MAX_CPU).then(|| only.set(here))?;
        if core.replace(here) != Some(here) {
            sched_setaffinity(Some(process), &only).ok()?;
        }
        sched_setaffinity(None, &only).ok().map(|()| Self(allowed))
    }

    /// Lets both go, for a call that turns out to be long.
    pub fn part(self, process: Pid, core: &mut Option<usize>) {
        *core = None;
        _ = sched_setaffinity(Some(process), &self.0);
    }
}

impl Drop for Together {
    fn drop(&mut self) {
        _ = sched_setaffinity(None, &self.0);
    }
}
