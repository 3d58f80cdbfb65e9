//! Interrupts threads whose call into Lua is taking long, so that they can look at their CPU clock.
//!
//! Lua's hook may be set from a signal handler but not from another thread, which would walk a call
//! stack that is being freed. Hence a signal. A call that ends within a tick never sees one, and
//! costs no system call.

#![allow(unsafe_code, reason = "the standard library has no signals")]

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use parking_lot::Mutex;

const TICK: Duration = Duration::from_millis(20);
/// It is ignored by default, and otherwise means only a socket's out-of-band data.
const SIGNAL: libc::c_int = libc::SIGURG;

struct Watched {
    thread: Pthread,
    /// Counts each call's start and its end, so it is odd within a call.
    edges: Arc<AtomicU64>,
    /// The count at the last tick.
    seen: u64,
}

struct Pthread(libc::pthread_t);

// SAFETY: some C libraries make the id a pointer, but it is only ever handed to `pthread_kill`.
unsafe impl Send for Pthread {}

/// `None` while no watchdog runs.
static WATCHED: Mutex<Option<Vec<Watched>>> = Mutex::new(None);

/// The current thread's place on the watchdog's list. It belongs in a thread-local.
pub struct Watch(Arc<AtomicU64>);

impl Watch {
    /// `handler` will run on this thread at each tick of a long call. It must be async-signal-safe.
    pub fn new(handler: extern "C" fn(libc::c_int)) -> io::Result<Self> {
        // SAFETY: zeroes are a valid `sigaction` and `sigset_t`, and each pointer is to a local.
        let thread = unsafe {
            let mut action: libc::sigaction = std::mem::zeroed();
            action.sa_sigaction = handler as libc::sighandler_t;
            action.sa_flags = libc::SA_RESTART;
            libc::sigemptyset(&mut action.sa_mask);
            libc::sigaddset(&mut action.sa_mask, SIGNAL);
            if libc::sigaction(SIGNAL, &action, std::ptr::null_mut()) != 0 {
                return Err(io::Error::last_os_error());
            }
            // Whoever started the process may have blocked it.
            libc::pthread_sigmask(libc::SIG_UNBLOCK, &action.sa_mask, std::ptr::null_mut());
            Pthread(libc::pthread_self())
        };
        let mut watched = WATCHED.lock();
        if watched.is_none() {
            std::thread::Builder::new().name("lua-watchdog".into()).spawn(patrol)?;
        }
        let edges = Arc::default();
        watched.get_or_insert_default().push(Watched { thread, edges: Arc::clone(&edges), seen: 0 });
        Ok(Self(edges))
    }

    /// Marks a call's start or its end.
    pub fn edge(&self) {
        self.0.store(self.0.load(Relaxed) + 1, Relaxed);
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        if let Some(watched) = &mut *WATCHED.lock() {
            watched.retain(|other| !Arc::ptr_eq(&other.edges, &self.0));
        }
    }
}

fn patrol() {
    loop {
        std::thread::sleep(TICK);
        let mut watched = WATCHED.lock();
        watched.take_if(|threads| threads.is_empty());
        let Some(threads) = &mut *watched else { return };
        for Watched { thread, edges, seen } in threads {
            let now = edges.load(Relaxed);
            if std::mem::replace(seen, now) == now && now % 2 == 1 {
                // SAFETY: the thread is alive, since it needs the lock to leave the list as it ends.
                unsafe { libc::pthread_kill(thread.0, SIGNAL) };
            }
        }
    }
}
