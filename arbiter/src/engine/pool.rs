//! Worker threads. A pool grows while its workers are stuck in slow jobs, such as a game that spins.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};
use tokio::sync::oneshot;

/// A queue that has not moved for this long gets another worker.
pub const STALL: Duration = Duration::from_millis(20);
/// Jobs wait this long behind quick ones before another worker is woken. A processor that has slept
/// is slow at first, so one worker takes less time over a tick's runs than two do together.
const PATIENCE: Duration = Duration::from_millis(4);
/// The most workers that stalls can add.
const EXTRA_WORKERS: usize = 128;
/// A worker with nothing to do ends after this long.
const LINGER: Duration = Duration::from_secs(10);
/// Games recurse as deeply here as on a client's main thread.
const STACK_BYTES: usize = 16 << 20;

pub struct Job {
    pub work: Box<dyn FnOnce() + Send>,
    /// Whether it is expected to be over before another worker could be of use.
    pub is_quick: bool,
}

impl Job {
    pub fn new(work: impl FnOnce() + Send + 'static) -> Self {
        Self { work: Box::new(work), is_quick: false }
    }
}

#[derive(Default)]
struct Queue {
    jobs: VecDeque<(Instant, Job)>,
    workers: usize,
    idle: usize,
    /// How many workers are in quick jobs.
    quick: usize,
    /// Whether a job has been taken since the last look.
    moved: bool,
}

pub struct Pool {
    name: &'static str,
    size: usize,
    /// Whether its workers give way to other threads.
    humble: bool,
    queue: Mutex<Queue>,
    ready: Condvar,
}

impl Pool {
    pub fn new(name: &'static str, size: usize, humble: bool) -> Arc<Self> {
        Arc::new(Self { name, size, humble, queue: Mutex::default(), ready: Condvar::new() })
    }

    pub fn submit(self: &Arc<Self>, jobs: impl IntoIterator<Item = Job>) {
        let (now, mut queue) = (Instant::now(), self.queue.lock());
        queue.jobs.extend(jobs.into_iter().map(|job| (now, job)));
        self.recruit(&mut queue);
    }

    /// Runs `work`; `None` if it panicked.
    pub async fn run<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Option<T> {
        let (reply, answer) = oneshot::channel();
        self.submit([Job::new(|| _ = reply.send(work()))]);
        answer.await.ok()
    }

    /// Call this every [`STALL`]. Returns how long the oldest job has waited.
    pub fn relieve(self: &Arc<Self>) -> Duration {
        let mut queue = self.queue.lock();
        let waited = queue.jobs.front().map_or(Duration::ZERO, |(since, _)| since.elapsed());
        let moved = std::mem::take(&mut queue.moved);
        if waited > STALL && !moved && queue.idle == 0 && queue.workers < self.size + EXTRA_WORKERS {
            self.spawn(&mut queue);
        } else {
            self.recruit(&mut queue);
        }
        waited
    }

    fn recruit(self: &Arc<Self>, queue: &mut Queue) {
        if queue.jobs.front().is_none_or(|(since, _)| queue.quick > 0 && since.elapsed() < PATIENCE) {
        } else if queue.idle > 0 {
            self.ready.notify_one();
        } else if queue.workers < self.size {
            self.spawn(queue);
        }
    }

    fn spawn(self: &Arc<Self>, queue: &mut Queue) {
        let pool = self.clone();
        match std::thread::Builder::new()
            .name(self.name.into())
            .stack_size(STACK_BYTES)
            .spawn(move || pool.work())
        {
            Ok(_) => queue.workers += 1,
            Err(error) => tracing::error!(%error, "cannot start a worker"),
        }
    }

    fn work(self: Arc<Self>) {
        // Only on Linux is niceness a thread's own.
        #[cfg(target_os = "linux")]
        if self.humble {
            _ = rustix::process::nice(10);
        }
        let mut queue = self.queue.lock();
        loop {
            if let Some((queued_at, job)) = queue.jobs.pop_front() {
                queue.moved = true;
                queue.quick += usize::from(job.is_quick);
                self.recruit(&mut queue);
                parking_lot::MutexGuard::unlocked(&mut queue, || {
                    let _busy = crate::metrics::job_began(self.humble, queued_at);
                    _ = catch_unwind(AssertUnwindSafe(job.work));
                });
                queue.quick -= usize::from(job.is_quick);
                continue;
            }
            if queue.workers > self.size && queue.idle >= self.size {
                break;
            }
            queue.idle += 1;
            let timed_out = self.ready.wait_for(&mut queue, LINGER).timed_out();
            queue.idle -= 1;
            if timed_out && queue.jobs.is_empty() {
                break;
            }
        }
        queue.workers -= 1;
    }
}
