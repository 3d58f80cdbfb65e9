//! One exchange with a process, which never blocks on it for longer than a tick.

use std::io::{self, PipeReader, PipeWriter, Write};
use std::mem::MaybeUninit;
use std::process::Command;
use std::time::Instant;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::{Errno, ioctl_fionbio};

use super::affinity::Together;
use super::child::Child;
use super::inbox::Inbox;
use super::watch::{TICK, Watch};
use crate::hosts::guest::Output;

/// As much as a pipe holds.
const READ_BYTES: usize = 64 << 10;

/// A process and its three standard streams. A stream that it has closed is `None`.
pub struct Pipes {
    child: Child,
    stdin: Option<PipeWriter>,
    stdout: Option<PipeReader>,
    stderr: Option<PipeReader>,
    inbox: Inbox,
    output: Output,
    /// When its memory was last measured.
    weighed: Instant,
    /// The core that it is held to.
    core: Option<usize>,
}

/// Reads what is there, if anything.
fn read(pipe: &mut Option<PipeReader>, take: impl FnOnce(&[u8])) {
    let Some(open) = &*pipe else { return };
    match rustix::io::read(open, &mut [MaybeUninit::uninit(); READ_BYTES]) {
        Err(Errno::AGAIN | Errno::INTR) => {}
        Ok(([], _)) | Err(_) => *pipe = None,
        Ok((bytes, _)) => take(bytes),
    }
}

impl Pipes {
    pub fn spawn(mut command: Command) -> io::Result<Self> {
        let ((its_stdin, stdin), (stdout, its_stdout), (stderr, its_stderr)) =
            (io::pipe()?, io::pipe()?, io::pipe()?);
        ioctl_fionbio(&stdin, true).and(ioctl_fionbio(&stdout, true)).and(ioctl_fionbio(&stderr, true))?;
        command.stdin(its_stdin).stdout(its_stdout).stderr(its_stderr);
        Ok(Self {
            child: Child::spawn(command)?,
            stdin: Some(stdin),
            stdout: Some(stdout),
            stderr: Some(stderr),
            inbox: Inbox::default(),
            output: Output::default(),
            weighed: Instant::now(),
            core: None,
        })
    }

    /// The answer to `message`, or why the process must be given up.
    pub fn call(&mut self, mut message: &[u8], mut watch: Watch<'_>) -> Result<&[u8], String> {
        self.inbox.clear();
        // A runtime that is starting up sizes its thread pools by the cores that it can use.
        let is_brief = !watch.is_startup();
        let mut together = is_brief.then(|| Together::with(self.child.pid(), &mut self.core)).flatten();
        loop {
            self.send(&mut message);
            self.receive(!message.is_empty());
            if self.inbox.is_whole() {
                break;
            }
            if watch.is_due() {
                if let Some(together) = together.take() {
                    together.part(self.child.pid(), &mut self.core);
                }
                if self.child.has_exited() {
                    return Err(match self.child.end() {
                        Ok(status) => format!("its process ended with {status}"),
                        Err(error) => format!("its process is gone: {error}"),
                    });
                }
                watch.check(self.child.pid())?;
            }
        }
        // Quick calls see no tick, but can leak all the same.
        if watch.is_startup() || self.weighed.elapsed() > 5 * TICK {
            self.weighed = Instant::now();
            watch.check_memory(self.child.pid())?;
        }
        Ok(self.inbox.answer())
    }

    fn send(&mut self, message: &mut &[u8]) {
        let Some(stdin) = self.stdin.as_mut().filter(|_| !message.is_empty()) else { return };
        match stdin.write(message) {
            Ok(written) => *message = &message[written..],
            Err(error) if matches!(error.kind(), io::ErrorKind::WouldBlock | io::ErrorKind::Interrupted) => {}
            Err(_) => self.stdin = None,
        }
    }

    /// Waits a tick at most, for output or else for room to send more.
    fn receive(&mut self, sending: bool) {
        let readers = [&self.stdout, &self.stderr].into_iter().flatten();
        let mut fds: Vec<_> = readers.map(|pipe| PollFd::new(pipe, PollFlags::IN)).collect();
        fds.extend(self.stdin.iter().filter(|_| sending).map(|pipe| PollFd::new(pipe, PollFlags::OUT)));
        // An interrupted wait is only a short tick.
        let _ = poll(&mut fds, Timespec::try_from(TICK).ok().as_ref());
        let mut ready = fds.iter().map(|fd| !fd.revents().is_empty());
        let [stdout, stderr] =
            [&self.stdout, &self.stderr].map(|pipe| pipe.is_some() && ready.next() == Some(true));
        self.drain(stdout, stderr);
    }

    fn drain(&mut self, stdout: bool, stderr: bool) {
        if stdout {
            read(&mut self.stdout, |bytes| self.inbox.push(bytes, &mut self.output));
        }
        if stderr {
            read(&mut self.stderr, |bytes| self.output.push(bytes));
        }
    }

    /// What it has printed, up to now.
    pub fn output(&mut self) -> &mut Output {
        self.drain(true, true);
        &mut self.output
    }

    /// Kills the process at once, although its battles may not learn of it for a while.
    pub fn close(&mut self) {
        let _ = self.child.end();
    }
}
