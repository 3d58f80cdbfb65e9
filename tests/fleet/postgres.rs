//! A throw-away PostgreSQL cluster on loopback.

use std::net::TcpListener;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicU32, Ordering};

use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;

use crate::harness::{Server, eventually, finish, serve, text};

pub const PASSWORD: &str = "sesame-4f2a";

pub struct Postgres {
    process: Option<Child>,
    pub port: u16,
    dir: TempDir,
}

/// Debian keeps the server's programs off the path.
fn program(name: &str) -> PathBuf {
    let versions = Path::new("/usr/lib/postgresql").read_dir().into_iter().flatten().flatten();
    versions.map(|version| version.path().join("bin").join(name)).max().unwrap_or(name.into())
}

/// PostgreSQL refuses to run as root, so root runs it as `nobody`.
fn owner() -> Option<u32> {
    rustix::process::geteuid().is_root().then_some(65534)
}

/// A port below those that the kernel hands out, so that it is still free after a restart.
fn steady_port() -> u16 {
    static TRIED: AtomicU32 = AtomicU32::new(0);
    let next = || 20_000 + (std::process::id() * 64 + TRIED.fetch_add(1, Ordering::Relaxed)) % 10_000;
    let free = |&port: &u16| TcpListener::bind(("127.0.0.1", port)).is_ok();
    std::iter::repeat_with(next).map(|port| port as u16).find(free).unwrap()
}

pub fn url_at(port: u16) -> String {
    format!("postgres://arbiter:{PASSWORD}@127.0.0.1:{port}/postgres")
}

/// `arbiter serve` on the database at `url`.
pub fn replica(url: &str, args: &[&str]) -> Server {
    Server::spawn(
        serve().arg("--log=off").env("ARBITER_DATABASE", url).args(args),
        TempDir::new().unwrap().into(),
    )
}

impl Postgres {
    pub fn new() -> Self {
        Self::inside(&std::env::temp_dir())
    }

    pub fn inside(parent: &Path) -> Self {
        let dir = TempDir::new_in(parent).unwrap();
        std::fs::write(dir.path().join("password"), PASSWORD).unwrap();
        for path in [dir.path(), &dir.path().join("password")] {
            std::os::unix::fs::chown(path, owner(), owner()).unwrap();
        }
        let mut postgres = Self { process: None, port: steady_port(), dir };
        let options = "-D data -U arbiter -A md5 --pwfile password -E UTF8 --locale C --no-sync";
        finish(postgres.command("initdb").args(options.split(' '))).ok();
        postgres.start();
        postgres
    }

    fn command(&self, name: &str) -> Command {
        let mut command = Command::new(program(name));
        if let Some(id) = owner() {
            command.uid(id).gid(id);
        }
        command.current_dir(&self.dir).stdin(Stdio::null());
        command
    }

    pub fn url(&self) -> String {
        url_at(self.port)
    }

    /// Starts it, unless it is running, and waits until it takes connections.
    pub fn start(&mut self) {
        let port = self.port.to_string();
        eventually(|| {
            if self.process.as_mut().is_none_or(|process| process.try_wait().unwrap().is_some()) {
                let mut server = self.command("postgres");
                server.args(["-D", "data", "-h", "127.0.0.1", "-p", &port, "-k", text(self.dir.path())]);
                self.process = Some(server.stderr(Stdio::null()).spawn().unwrap());
            }
            (finish(self.command("pg_isready").args(["-h", "127.0.0.1", "-p", &port])).code == 0)
                .then_some(())
        });
    }

    /// Stops it without a checkpoint, so that it has to recover from its log.
    pub fn crash(&mut self) {
        self.signal(Signal::CONT);
        if let Some(mut process) = self.process.take() {
            if process.try_wait().unwrap().is_none() {
                kill_process(Pid::from_child(&process), Signal::QUIT).unwrap();
            }
            process.wait().unwrap();
        }
    }

    /// Signals the server and then every process that it has started.
    pub fn signal(&mut self, signal: Signal) {
        let Some(process) = &mut self.process else { return };
        if process.try_wait().unwrap().is_some() {
            return;
        }
        kill_process(Pid::from_child(process), signal).unwrap();
        let child = |entry: std::fs::DirEntry| {
            let stat = std::fs::read_to_string(entry.path().join("stat")).ok()?;
            let parent: u32 = stat.rsplit_once(')')?.1.split_whitespace().nth(1)?.parse().ok()?;
            Pid::from_raw(entry.file_name().to_str()?.parse().ok()?).filter(|_| parent == process.id())
        };
        let children = Path::new("/proc").read_dir().unwrap().flatten().filter_map(child);
        children.for_each(|pid| _ = kill_process(pid, signal));
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        self.crash();
    }
}
