//! CPU time and memory.

use std::ops::Range;
use std::time::Duration;

use anyhow::{Context, Result};
use rustix::thread::{CpuSet, Pid, sched_setaffinity};
use rustix::time::{ClockId, clock_gettime};

/// The CPU time that this thread spends in `work`.
pub fn cpu_of(work: impl FnOnce()) -> Duration {
    let now = || Duration::try_from(clock_gettime(ClockId::ThreadCPUTime)).unwrap_or_default();
    let started = now();
    work();
    now() - started
}

/// A process's CPU time so far, user and system, over all its threads.
pub fn process_cpu(pid: u32) -> Result<Duration> {
    stat_times(pid, 11)
}

/// That of the processes that it has waited for.
pub fn children_cpu(pid: u32) -> Result<Duration> {
    stat_times(pid, 13)
}

/// Keeps a thread, by default this one, to these cores.
pub fn pin(thread: Option<Pid>, cores: Range<usize>) -> Result<()> {
    let mut set = CpuSet::new();
    cores.for_each(|core| set.set(core));
    sched_setaffinity(thread, &set).context("it needs the first two cores")
}

fn stat_times(pid: u32, field: usize) -> Result<Duration> {
    let stat = std::fs::read_to_string(format!("/proc/{pid}/stat"))?;
    let fields = stat.rsplit_once(')').context("no name in stat")?.1.split_whitespace();
    let ticks: u64 = fields.skip(field).take(2).map(str::parse::<u64>).sum::<Result<_, _>>()?;
    Ok(Duration::from_secs(ticks) / rustix::param::clock_ticks_per_second() as u32)
}

/// A process and all its descendants.
fn family(pid: u32) -> Vec<u32> {
    let threads = std::fs::read_dir(format!("/proc/{pid}/task")).into_iter().flatten().flatten();
    let lists: String =
        threads.flat_map(|thread| std::fs::read_to_string(thread.path().join("children"))).collect();
    lists.split_whitespace().flat_map(str::parse).flat_map(family).chain([pid]).collect()
}

/// A figure, summed over them.
pub fn total<T: std::iter::Sum>(pid: u32, read: impl Fn(u32) -> Result<T>) -> T {
    family(pid).into_iter().filter_map(|pid| read(pid).ok()).sum()
}

/// A process's resident memory, in bytes.
pub fn resident(pid: u32) -> Result<u64> {
    let statm = std::fs::read_to_string(format!("/proc/{pid}/statm"))?;
    let pages: u64 = statm.split_whitespace().nth(1).context("statm is short")?.parse()?;
    Ok(pages * rustix::param::page_size() as u64)
}

pub fn micros_each(time: Duration, count: u64) -> f64 {
    time.as_secs_f64() * 1e6 / count as f64
}

/// The median and the 99th percentile, in words.
pub fn spread(mut times: Vec<Duration>) -> String {
    times.sort();
    let at = |share: f64| {
        times.get((times.len() as f64 * share) as usize).map_or(f64::NAN, |time| time.as_secs_f64() * 1e3)
    };
    format!("median {:.1} ms, p99 {:.1} ms, of {}", at(0.5), at(0.99), times.len())
}
