//! The limits on an instance: CPU time, memory, and how many there can be.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;
use std::{io, thread};

use rustix::time::{ClockId, clock_gettime};
use wasmtime::{Engine, ResourceLimiter, UpdateDeadline, bail, ensure};

use crate::hosts::guest::{out_of_memory, out_of_time};

const TICK: Duration = Duration::from_millis(20);
const MAX_TABLE_ELEMENTS: usize = 1 << 20;
/// Each instance takes 4 GiB of address space and two mappings. Both run out near 32,000, and then
/// the arbiter's own allocations would fail.
const MAX_LIVE: usize = 30_000;

static LIVE: AtomicUsize = AtomicUsize::new(0);

/// Makes every running guest call [`Meter::tick`] now and then.
pub fn keep_time(engine: Engine) -> io::Result<()> {
    let ticker = move || {
        loop {
            thread::sleep(TICK);
            engine.increment_epoch();
        }
    };
    thread::Builder::new().name("wasm-ticks".into()).spawn(ticker).map(drop)
}

/// What one instance may still use.
pub struct Meter {
    memory_bytes: u64,
    time: Duration,
    /// The thread's CPU clock at the call's first tick. Most calls see none, and so make no system call.
    began: Option<Duration>,
}

impl Meter {
    pub fn new(memory_bytes: u64) -> Result<Self, String> {
        let meter = Self { memory_bytes, time: Duration::ZERO, began: None };
        if LIVE.fetch_add(1, Relaxed) >= MAX_LIVE {
            return Err(format!(
                "this arbiter already runs {MAX_LIVE} WebAssembly battles, which is its limit"
            ));
        }
        Ok(meter)
    }

    /// Begins a call.
    pub fn allow(&mut self, time: Duration) {
        (self.time, self.began) = (time, None);
    }

    /// Ends the call if its time is up.
    pub fn tick(&mut self) -> wasmtime::Result<UpdateDeadline> {
        let now = Duration::try_from(clock_gettime(ClockId::ThreadCPUTime))?;
        if now.saturating_sub(*self.began.get_or_insert(now)) > self.time {
            bail!("{}", out_of_time(self.time));
        }
        Ok(UpdateDeadline::Continue(1))
    }
}

impl Drop for Meter {
    fn drop(&mut self) {
        LIVE.fetch_sub(1, Relaxed);
    }
}

/// Passing a limit traps. A game that carried on after a failed `malloc` would part from its clients.
impl ResourceLimiter for Meter {
    fn memory_growing(&mut self, _: usize, bytes: usize, _: Option<usize>) -> wasmtime::Result<bool> {
        ensure!(bytes as u64 <= self.memory_bytes, "{}", out_of_memory(self.memory_bytes));
        Ok(true)
    }

    fn table_growing(&mut self, _: usize, elements: usize, _: Option<usize>) -> wasmtime::Result<bool> {
        ensure!(elements <= MAX_TABLE_ELEMENTS, "it wants a table of {elements} elements");
        Ok(true)
    }

    fn tables(&self) -> usize {
        4
    }
}
