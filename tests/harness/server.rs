//! Servers and their databases.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;
use std::path::Path;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::Arc;
use std::time::{Duration, Instant};

use arbiter::battle::guard::Thresholds;
use arbiter::engine::{Engine, Settings};
use arbiter::store::Store;
use arbiter_proto::*;
use arbiter_sdk::{Address, Calls};
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};
use serde_json::Value;
use tempfile::TempDir;
use tokio::net::TcpListener;

use super::{PATIENCE, Ran, Stream, command, eventually, finish, text};

/// If `ARBITER_TEST_POSTGRES` is a server's URL, the database there that stands for this folder.
pub fn database_for(data: &Path) -> Option<String> {
    let server = std::env::var("ARBITER_TEST_POSTGRES").ok()?;
    let name = format!("test_{}", &blake3::hash(text(data).as_bytes()).to_hex()[..16]);
    if std::fs::File::create_new(data.join(&name)).is_ok() {
        finish(Command::new("psql").args([&server, "-c", &format!("CREATE DATABASE {name}")])).ok();
    }
    let mut url = url::Url::parse(&server).unwrap();
    url.set_path(&name);
    Some(url.into())
}

/// The store that a [`Server`] on this folder uses.
pub async fn store_in(data: &Path) -> Store {
    match database_for(data) {
        Some(url) => Store::connect(&url).await.unwrap(),
        None => Store::open(data).await.unwrap(),
    }
}

/// A free port of loopback, and its address.
pub async fn listener() -> (TcpListener, String) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap().to_string();
    (listener, address)
}

/// Serves gRPC from this process, for games that the binary lacks. Returns the address and the engine.
pub async fn serve_here(builds: arbiter::Builds, data: &Path, max_memory: u64) -> (String, Arc<Engine>) {
    let long = Duration::from_secs(600);
    let settings = Settings {
        workers: 1,
        max_battles: 10,
        max_memory,
        reconnect_grace: long,
        idle_timeout: long,
        end_grace: long,
        record_ttl: long,
        guard: Thresholds { players: 10, rate: 0.05 },
        guard_window: long,
    };
    let engine = Engine::start(settings, builds.into(), store_in(data).await).await;
    let (listener, address) = listener().await;
    tokio::spawn(arbiter::rpc::serve(engine.clone(), listener));
    (address, engine)
}

/// `arbiter serve` on any free ports of loopback, to be given more arguments.
pub fn serve() -> Command {
    command(&["serve", "--listen=127.0.0.1:0", "--admin=127.0.0.1:0"])
}

/// Sends an HTTP request. Each of the `headers` must end its line.
pub fn request(address: &str, path: &str, headers: &str) -> TcpStream {
    let mut socket = TcpStream::connect(address).unwrap();
    socket.set_read_timeout(Some(PATIENCE)).unwrap();
    socket.write_all(format!("GET {path} HTTP/1.0\r\n{headers}\r\n").as_bytes()).unwrap();
    socket
}

/// The whole response to that.
pub fn get(address: &str, path: &str, headers: &str) -> String {
    std::io::read_to_string(request(address, path, headers)).unwrap()
}

pub async fn download(mut calls: Calls, battle_id: &str) -> Record {
    let parts = calls.get_record(GetRecordRequest { battle_id: battle_id.into() }).await.unwrap();
    let bytes: Vec<u8> = parts.into_inner().map_ok(|part| part.data).try_concat().await.unwrap();
    Record(bytes.into())
}

/// `arbiter serve`, on loopback. It is killed when dropped.
pub struct Server {
    pub process: Child,
    pub address: String,
    pub admin: String,
    pub data: Arc<TempDir>,
}

impl Server {
    pub fn start(args: &[&str]) -> Self {
        Self::on(TempDir::new().unwrap().into(), "127.0.0.1:0", args)
    }

    pub fn on(data: Arc<TempDir>, listen: &str, args: &[&str]) -> Self {
        let mut serve = command(&["serve", "--listen", listen, "--admin", "127.0.0.1:0", "--log", "error"]);
        serve.envs(database_for(data.path()).map(|url| ("ARBITER_DATABASE", url)));
        Self::spawn(serve.args(["--data", text(data.path())]).args(args), data.clone())
    }

    pub fn spawn(serve: &mut Command, data: Arc<TempDir>) -> Self {
        let mut process = serve.stdout(Stdio::piped()).spawn().unwrap();
        let line =
            BufReader::new(process.stdout.take().unwrap()).lines().next().expect("it did not start").unwrap();
        let (address, admin) = line.strip_prefix("listening on ").unwrap().split_once(", admin on ").unwrap();
        Self { process, address: address.into(), admin: admin.into(), data }
    }

    /// `kill -9`, then the same address and data again.
    pub fn crash_and_restart(self, args: &[&str]) -> Self {
        let (data, address) = (self.data.clone(), self.address.clone());
        drop(self);
        Self::on(data, &address, args)
    }

    pub fn signal(&self, signal: rustix::process::Signal) {
        rustix::process::kill_process(rustix::process::Pid::from_child(&self.process), signal).unwrap();
    }

    /// Waits for it to end.
    pub fn exit(&mut self) -> ExitStatus {
        eventually(|| self.process.try_wait().unwrap())
    }

    pub fn run(&self, args: &[&str]) -> Ran {
        finish(command(args).args(["--server", &self.address]))
    }

    pub fn json(&self, args: &[&str]) -> Vec<Value> {
        self.run(&[args, &["--json"]].concat()).json()
    }

    pub async fn calls(&self) -> Calls {
        self.address.parse::<Address>().unwrap().connect().await.unwrap()
    }

    pub async fn verify(&self, events: &[Event]) -> Result<Verdict, tonic::Status> {
        arbiter_sdk::verify(&mut self.calls().await, &events.iter().collect()).await
    }

    pub async fn stream(&self) -> Stream {
        Stream::open(self.calls().await).await
    }

    /// The revisions after a cursor.
    pub async fn watch(&self, after_cursor: i64) -> BoxStream<'static, Verdict> {
        let feed = self.calls().await.watch_verdicts(WatchVerdictsRequest { after_cursor }).await;
        feed.unwrap().into_inner().map(|response| response.unwrap().verdict.unwrap()).boxed()
    }

    /// The whole HTTP response from the admin port.
    pub fn get(&self, path: &str) -> String {
        get(&self.admin, path, "")
    }

    /// The sum of the series that have this name and, among others, these labels.
    pub fn metric(&self, selector: &str) -> f64 {
        let (name, labels) = selector.trim_end_matches('}').split_once('{').unwrap_or((selector, ""));
        let page = self.get("/metrics");
        let values = page.lines().filter_map(|line| {
            let rest = line.strip_prefix(name).filter(|rest| rest.starts_with([' ', '{']))?;
            labels.split(',').all(|label| rest.contains(label)).then(|| rest.rsplit(' ').next())?
        });
        values.map(|value| value.parse::<f64>().unwrap()).reduce(|a, b| a + b).expect(selector)
    }

    /// Waits for a series to have this value, letting the test's other tasks run.
    pub async fn until(&self, series: &str, value: f64) {
        let started = Instant::now();
        while self.metric(series) != value {
            assert!(started.elapsed() < PATIENCE, "{series} is {}, not {value}", self.metric(series));
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        _ = self.process.kill();
        _ = self.process.wait();
    }
}
