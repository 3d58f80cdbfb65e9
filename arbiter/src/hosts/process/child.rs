//! Child processes that end when the arbiter does, however it ends.

use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::process::{self, Command, ExitStatus, Stdio};
use std::sync::{LazyLock, mpsc};

use parking_lot::Mutex;
use rustix::io::Errno;
use rustix::process::{
    Pid, Resource, Rlimit, Signal, WaitId, WaitIdOptions, getpid, getppid, getrlimit, kill_process_group,
    set_parent_process_death_signal, setrlimit, waitid,
};

type Order = (Command, mpsc::Sender<io::Result<process::Child>>);

/// The kernel signals a child when the *thread* that spawned it ends, so one lasting thread does it.
static SPAWNER: LazyLock<mpsc::Sender<Order>> = LazyLock::new(|| {
    let (sender, orders) = mpsc::channel::<Order>();
    let serve = move || orders.into_iter().for_each(|(mut command, reply)| drop(reply.send(command.spawn())));
    // Without the thread the channel is closed, which each order then reports.
    let _ = std::thread::Builder::new().name("spawner".into()).spawn(serve);
    sender
});

/// The kernel's signal misses a game's own children, such as one that a script started. So a shell
/// keeps the list of process groups, and kills them when the arbiter's end of its input closes.
static SWEEPER: LazyLock<Option<Mutex<process::Child>>> = LazyLock::new(|| {
    const SCRIPT: &str = r#"live=' '
        while read -r change group; do
            case $change$live in
                +*) live="$live$group " ;;
                *" $group "*) live="${live%% $group *} ${live#* $group }" ;;
            esac
        done
        for group in $live; do kill -s KILL -- "-$group"; done"#;
    let mut shell = Command::new("/bin/sh");
    shell.args(["-c", SCRIPT]).current_dir("/").process_group(0);
    let spawned = shell.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn();
    let warn =
        |error: &io::Error| tracing::warn!(%error, "without /bin/sh, a game's children may outlive a crash");
    spawned.inspect_err(warn).ok().map(Mutex::new)
});

/// Starts the thread that spawns every game's process. They all inherit the caller's priority, so
/// call this before any thread of a lower one can open a game.
pub fn prepare() {
    LazyLock::force(&SPAWNER);
    // Each process takes three descriptors, and the usual soft limit is 1,024.
    let limit = getrlimit(Resource::Nofile);
    let _ = setrlimit(Resource::Nofile, Rlimit { current: limit.maximum, ..limit });
}

fn tell_sweeper(change: char, group: Pid) {
    if let Some(sweeper) = &*SWEEPER
        && let Some(input) = &mut sweeper.lock().stdin
    {
        let _ = input.write_all(format!("{change} {}\n", group.as_raw_nonzero()).as_bytes());
    }
}

/// The leader of a process group, all of which is killed when this is dropped.
pub struct Child {
    process: process::Child,
    reaped: bool,
}

impl Child {
    pub fn spawn(mut command: Command) -> io::Result<Self> {
        let arbiter = getpid();
        let tie = move || {
            set_parent_process_death_signal(Some(Signal::KILL))?;
            if getppid() == Some(arbiter) { Ok(()) } else { Err(Errno::SRCH.into()) }
        };
        #[allow(unsafe_code)]
        // SAFETY: between fork and exec, `tie` makes two system calls and neither allocates nor locks.
        unsafe {
            command.process_group(0).pre_exec(tie);
        }
        let (reply, spawned) = mpsc::channel();
        let _ = SPAWNER.send((command, reply));
        let process = spawned.recv().map_err(|_| io::Error::other("there is no thread to spawn from"))??;
        let child = Self { process, reaped: false };
        tell_sweeper('+', child.pid());
        Ok(child)
    }

    pub fn pid(&self) -> Pid {
        Pid::from_child(&self.process)
    }

    /// It is left unreaped, so that its number cannot pass to another group before [`end`](Self::end).
    pub fn has_exited(&self) -> bool {
        let options = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
        !matches!(waitid(WaitId::Pid(self.pid()), options), Ok(None))
    }

    /// Kills the group, and says how its leader ended.
    pub fn end(&mut self) -> io::Result<ExitStatus> {
        if !std::mem::replace(&mut self.reaped, true) {
            let _ = kill_process_group(self.pid(), Signal::KILL);
            let _ = self.process.kill();
            tell_sweeper('-', self.pid());
        }
        self.process.wait()
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        let _ = self.end();
    }
}
