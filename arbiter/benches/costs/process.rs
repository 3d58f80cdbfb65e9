//! The real server in its own process, set up as in production: TLS, tokens and the default log.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result};
use arbiter_sdk::Address;
use arbiter_sdk::security::Credentials;
use rustix::process::{Pid, Signal, kill_process};

use crate::meter::{children_cpu, pin, process_cpu, resident, total};
use crate::synthetic;

const TOKEN: &str = "a-token-for-the-benchmark-alone";

pub struct Server {
    process: Child,
    pub address: Address,
    admin: String,
    /// Its resident memory before it had any battles.
    pub empty_bytes: u64,
    _data: tempfile::TempDir,
}

/// Where the certificate that every server of this run shares is kept.
fn keys() -> Result<std::path::PathBuf> {
    static MADE: std::sync::Once = std::sync::Once::new();
    let (dir, mut made) = (std::path::Path::new(env!("CARGO_TARGET_TMPDIR")).join("bench-keys"), Ok(()));
    let make = || {
        let pair = rcgen::generate_simple_self_signed(["127.0.0.1".into()])?;
        std::fs::create_dir_all(&dir)?;
        std::fs::write(dir.join("cert"), pair.cert.pem())?;
        std::fs::write(dir.join("key"), pair.signing_key.serialize_pem())?;
        anyhow::Ok(std::fs::write(dir.join("tokens"), format!("battle-server {TOKEN}\nreader {TOKEN}"))?)
    };
    MADE.call_once(|| made = make());
    made.map(|()| dir)
}

impl Server {
    /// The `arbiter` binary.
    pub fn start(args: &[&str]) -> Result<Self> {
        Self::spawn(&mut Command::new(env!("CARGO_BIN_EXE_arbiter")), args)
    }

    /// The same command with the synthetic game compiled in too.
    pub fn with_synthetic_game(args: &[&str]) -> Result<Self> {
        Self::spawn(Command::new(std::env::current_exe()?).env(synthetic::SERVE, "1"), args)
    }

    fn spawn(command: &mut Command, args: &[&str]) -> Result<Self> {
        // Not the system's temporary folder, which may be in memory and make a sync free.
        let (data, keys) = (tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR"))?, keys()?);
        command.current_dir(&keys).args(["serve", "--listen=127.0.0.1:0", "--admin=127.0.0.1:0"]).args(args);
        command.args(["--tls-cert=cert", "--tls-key=key", "--tokens=tokens", "--data"]).arg(data.path());
        let log = std::fs::File::create(data.path().join("log"))?;
        let mut process = command.stdout(Stdio::piped()).stderr(log).spawn()?;
        let output = BufReader::new(process.stdout.as_mut().context("no output")?);
        let line = output.lines().next().context("it did not start")??;
        let addresses = line.strip_prefix("listening on ").and_then(|rest| rest.split_once(", admin on "));
        let (address, admin) = addresses.context("no addresses")?;
        let credentials = Credentials {
            token: Some(TOKEN.parse()?),
            ca: Some(keys.join("cert")),
            ..Credentials::default()
        };
        let (address, empty_bytes) = (address.parse::<Address>()?.with(credentials), resident(process.id())?);
        Ok(Self { process, address, admin: admin.into(), empty_bytes, _data: data })
    }

    pub fn id(&self) -> u32 {
        self.process.id()
    }

    pub fn signal(&self, signal: Signal) -> Result<()> {
        Ok(kill_process(Pid::from_child(&self.process), signal)?)
    }

    /// Keeps all its threads to these cores.
    pub fn pin(&self, cores: std::ops::Range<usize>) -> Result<()> {
        for thread in std::fs::read_dir(format!("/proc/{}/task", self.id()))? {
            // A thread may have ended since it was listed.
            _ = pin(Pid::from_raw(thread?.file_name().to_string_lossy().parse()?), cores.clone());
        }
        Ok(())
    }

    /// Fetches its metrics, from any thread.
    pub fn scraper(&self) -> impl Fn() -> std::io::Result<String> + use<> {
        let admin = self.admin.clone();
        move || {
            let mut socket = std::net::TcpStream::connect(&admin)?;
            socket.write_all(b"GET /metrics HTTP/1.0\r\n\r\n")?;
            std::io::read_to_string(socket)
        }
    }

    pub fn live_battles(&self) -> Result<usize> {
        let page = self.scraper()()?;
        let gauge = page.lines().find_map(|line| line.strip_prefix("arbiter_live_battles "));
        Ok(gauge.context("no gauge")?.parse()?)
    }

    /// With that of its games' processes, running or ended.
    pub fn cpu(&self) -> Result<Duration> {
        Ok(total(self.id(), process_cpu) + children_cpu(self.id())?)
    }

    pub async fn until_idle(&self) -> Result<()> {
        loop {
            let before = self.cpu()?;
            tokio::time::sleep(Duration::from_millis(40)).await;
            if self.cpu()? == before {
                return Ok(());
            }
        }
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        _ = self.process.kill();
        _ = self.process.wait();
    }
}
