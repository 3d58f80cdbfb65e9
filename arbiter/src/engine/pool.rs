//! Worker threads. A pool grows while its workers are stuck in slow jobs, such as a game that spins.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};
use tokio::runtime::Handle;
use tokio::sync::oneshot;

use super::prefetch::fetch_all;

/// A queue that has not moved for this long gets another worker.
pub const STALL: Duration = Duration::from_millis(50);
/// Quick jobs wait this long for a busy worker before another is woken. A processor that has slept
/// is slow at first, so one worker takes less time over a tick's runs than two do together.
const PATIENCE: Duration = Duration::from_millis(4);
/// The most workers that stalls can add.
const EXTRA_WORKERS: usize = 128;
/// A worker with nothing to do ends after this long.
const LINGER: Duration = Duration::from_secs(10);
/// Games recurse as deeply here as on a client's main thread.
const STACK_BYTES: usize = 16 << 20;

/// Something to do. It is shared rather than boxed, so that queueing a battle allocates nothing.
pub trait Task: Send + Sync {
    fn run(self: Arc<Self>);
}

impl<F: FnOnce() + Send> Task for Mutex<Option<F>> {
    fn run(self: Arc<Self>) {
        self.lock().take().into_iter().for_each(|work| work());
    }
}

pub type Job = Arc<dyn Task>;

/// What a pool is for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Duty {
    /// Live battles whose turns are short.
    Quick,
    /// The other live battles. They have threads of their own, so that nothing quick waits for them.
    Slow,
    /// Catch-up, uploads and reviews. Its workers give way to other threads.
    Bulk,
}

#[derive(Default)]
struct Queue {
    jobs: VecDeque<(Instant, Job)>,
    workers: usize,
    /// How to wake each idle worker. The last to have worked is woken first, while its caches are warm.
    idle: Vec<Arc<Condvar>>,
    /// Whether a job has been taken since the last look.
    moved: bool,
}

pub struct Pool {
    duty: Duty,
    size: usize,
    queue: Mutex<Queue>,
    runtime: Handle,
}

impl Pool {
    pub fn new(duty: Duty, size: usize) -> Arc<Self> {
        Arc::new(Self { duty, size, queue: Mutex::default(), runtime: Handle::current() })
    }

    pub fn submit(self: &Arc<Self>, jobs: impl IntoIterator<Item = Job>) {
        let (now, mut queue) = (Instant::now(), self.queue.lock());
        queue.jobs.extend(jobs.into_iter().map(|job| (now, job)));
        self.recruit(&mut queue);
    }

    /// Has `work` done, and does not wait for it.
    pub fn start(self: &Arc<Self>, work: impl FnOnce() + Send + 'static) {
        self.submit([Arc::new(Mutex::new(Some(work))) as Job]);
    }

    /// Runs `work`; `None` if it panicked.
    pub async fn run<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Option<T> {
        let (reply, answer) = oneshot::channel();
        self.start(|| _ = reply.send(work()));
        answer.await.ok()
    }

    /// Call this every [`STALL`]. Returns how long the oldest job has waited.
    pub fn relieve(self: &Arc<Self>) -> Duration {
        let mut queue = self.queue.lock();
        let waited = queue.jobs.front().map_or(Duration::ZERO, |(since, _)| since.elapsed());
        let moved = std::mem::take(&mut queue.moved);
        if waited > STALL && !moved && queue.idle.is_empty() && queue.workers < self.size + EXTRA_WORKERS {
            self.hire(&mut queue);
        } else {
            self.recruit(&mut queue);
        }
        waited
    }

    fn recruit(self: &Arc<Self>, queue: &mut Queue) {
        let is_served = self.duty == Duty::Quick && queue.idle.len() < queue.workers;
        if queue.jobs.front().is_none_or(|(since, _)| is_served && since.elapsed() < PATIENCE) {
        } else if let Some(worker) = queue.idle.pop() {
            worker.notify_one();
        } else if queue.workers < self.size {
            self.hire(queue);
        }
    }

    /// A thread inherits the priority of the one that starts it, so that is always the runtime's.
    fn hire(self: &Arc<Self>, queue: &mut Queue) {
        queue.workers += 1;
        let (pool, name) = (self.clone(), ["shadow", "slow-shadow", "bulk"][self.duty as usize]);
        self.runtime.spawn(async move {
            let (thread, worker) = (std::thread::Builder::new().name(name.into()), pool.clone());
            if let Err(error) = thread.stack_size(STACK_BYTES).spawn(move || worker.work()) {
                pool.queue.lock().workers -= 1;
                tracing::error!(%error, "cannot start a worker");
            }
        });
    }

    fn work(self: Arc<Self>) {
        let is_bulk = self.duty == Duty::Bulk;
        // On Linux, niceness is a thread's own.
        if is_bulk {
            _ = rustix::process::nice(10);
        }
        let (wake, mut queue) = (Arc::new(Condvar::new()), self.queue.lock());
        loop {
            if let Some((queued_at, job)) = queue.jobs.pop_front() {
                queue.moved = true;
                queue.jobs.front().into_iter().for_each(|(_, next)| fetch_all(&**next));
                self.recruit(&mut queue);
                parking_lot::MutexGuard::unlocked(&mut queue, || {
                    let _busy = crate::metrics::job_began(is_bulk, queued_at);
                    _ = catch_unwind(AssertUnwindSafe(|| job.run()));
                });
                continue;
            }
            if queue.workers > self.size && queue.idle.len() >= self.size {
                break;
            }
            queue.idle.push(wake.clone());
            let timed_out = wake.wait_for(&mut queue, LINGER).timed_out();
            queue.idle.retain(|idle| !Arc::ptr_eq(idle, &wake));
            if timed_out && queue.jobs.is_empty() {
                break;
            }
        }
        queue.workers -= 1;
    }
}
