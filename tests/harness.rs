//! Servers, commands and battles for the tests.

use std::io::{BufRead, BufReader, Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::Arc;
use std::time::{Duration, Instant};

use arbiter::bots::{Plan, Played, Scenario, play};
use arbiter::store::Store;
use arbiter_proto::event::Kind;
use arbiter_proto::*;
use arbiter_sdk::{Address, Calls};
use arena::Mode;
use serde_json::Value;
use tempfile::TempDir;
use tokio::sync::mpsc;
use tokio_stream::wrappers::UnboundedReceiverStream;

/// Far longer than anything here takes.
pub const PATIENCE: Duration = Duration::from_secs(90);

/// `ARBITER_TEST_BINARY` names another build to test, such as an optimised one.
pub fn command(args: &[&str]) -> Command {
    let binary = std::env::var("ARBITER_TEST_BINARY").unwrap_or(env!("CARGO_BIN_EXE_arbiter").into());
    let mut command = Command::new(binary);
    command.args(args).stdin(Stdio::null());
    command
}

pub struct Ran {
    pub code: i32,
    pub out: String,
    pub err: String,
}

pub fn run(args: &[&str]) -> Ran {
    finish(&mut command(args))
}

pub fn finish(command: &mut Command) -> Ran {
    let output = command.output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    Ran { code: output.status.code().unwrap(), out: text(output.stdout), err: text(output.stderr) }
}

impl Ran {
    #[track_caller]
    pub fn ok(self) -> String {
        assert_eq!(self.code, 0, "{}{}", self.out, self.err);
        self.out
    }

    #[track_caller]
    pub fn json(self) -> Vec<Value> {
        self.ok().lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    #[track_caller]
    pub fn fails_with(self, words: &[&str]) {
        assert_eq!(self.code, 2, "{}{}", self.out, self.err);
        assert_says(&self.err, words);
    }
}

#[track_caller]
pub fn assert_says(text: &str, words: &[&str]) {
    assert!(words.iter().all(|word| text.contains(word)), "{words:?} are not all in: {text}");
}

pub fn text(path: &Path) -> &str {
    path.to_str().unwrap()
}

/// Polls until `probe` gives something.
#[track_caller]
pub fn eventually<T>(mut probe: impl FnMut() -> Option<T>) -> T {
    let started = Instant::now();
    loop {
        if let Some(found) = probe() {
            return found;
        }
        assert!(started.elapsed() < PATIENCE, "it never happened");
        std::thread::sleep(Duration::from_millis(50));
    }
}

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
        let (requests, outgoing) = mpsc::unbounded_channel();
        let responses =
            self.calls().await.shadow(UnboundedReceiverStream::new(outgoing)).await.unwrap().into_inner();
        Stream { requests, responses, unread: Vec::new() }
    }

    /// The whole HTTP response from the admin port.
    pub fn get(&self, path: &str) -> String {
        let (mut socket, mut response) = (std::net::TcpStream::connect(&self.admin).unwrap(), String::new());
        write!(socket, "GET {path} HTTP/1.0\r\n\r\n").unwrap();
        socket.read_to_string(&mut response).unwrap();
        response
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

/// A `Shadow` stream, driven by hand.
pub struct Stream {
    pub requests: mpsc::UnboundedSender<ShadowRequest>,
    pub responses: tonic::Streaming<ShadowResponse>,
    unread: Vec<Notice>,
}

impl Stream {
    pub fn send_batch(&self, batch: Batch) {
        self.requests.send([batch].into_iter().collect()).unwrap();
    }

    /// Sends a part of a battle's events.
    pub fn send(&self, events: &[Event], part: std::ops::Range<usize>) {
        let battle_id = setup_of(events).battle_id.clone();
        self.send_batch(Batch {
            battle_id,
            first_event: part.start as u64,
            events: events[part].into(),
            resume: false,
        });
    }

    pub fn send_all(&self, events: &[Event]) {
        self.send(events, 0..events.len());
    }

    pub async fn resume(&mut self, events: &[Event]) -> usize {
        let battle_id = setup_of(events).battle_id.clone();
        self.send_batch(Batch { battle_id, first_event: 0, events: events[..1].into(), resume: true });
        self.expect(|kind| if let notice::Kind::Progress(p) = kind { Some(p.events as usize) } else { None })
            .await
    }

    /// The first notice that `pick` accepts. The others stay to be picked later.
    pub async fn expect<T>(&mut self, pick: impl Fn(&notice::Kind) -> Option<T>) -> T {
        loop {
            if let Some((at, found)) =
                self.unread.iter().enumerate().find_map(|(at, n)| Some((at, pick(n.kind.as_ref()?)?)))
            {
                self.unread.remove(at);
                return found;
            }
            let Ok(response) = tokio::time::timeout(PATIENCE, self.responses.message()).await else {
                panic!("it never came; there were {:?}", self.unread);
            };
            self.unread.extend(response.unwrap().expect("the stream ended").notices);
        }
    }

    pub async fn ruled(&mut self) -> Ruled {
        self.expect(|kind| if let notice::Kind::Ruled(ruled) = kind { Some((**ruled).clone()) } else { None })
            .await
    }

    pub async fn verdict(&mut self) -> Verdict {
        self.ruled().await.verdict.unwrap()
    }

    pub async fn alert(&mut self) -> Alert {
        self.expect(|kind| if let notice::Kind::Alert(alert) = kind { Some(alert.clone()) } else { None })
            .await
    }

    pub async fn refusal(&mut self) -> Refusal {
        self.expect(
            |kind| if let notice::Kind::Refusal(refusal) = kind { Some(refusal.clone()) } else { None },
        )
        .await
    }
}

pub fn battle(scenario: Scenario, mode: Mode, name: impl std::fmt::Display) -> Played {
    play(&Plan { seconds: 15, ..Plan::new(scenario, mode, name) }).unwrap()
}

/// Passes recorded events to the client, as their battle server did.
pub fn relay(battle: &arbiter_sdk::Battle, events: &[Event]) {
    events.iter().for_each(|event| arbiter::bots::pass_on(battle, event));
}

/// Opens a recorded battle under another id.
pub fn open(client: &arbiter_sdk::Client, events: &[Event], id: impl ToString) -> arbiter_sdk::Battle {
    client.open(Setup { battle_id: id.to_string(), ..setup_of(events).clone() }).unwrap()
}

pub fn honest_duel(name: impl std::fmt::Display) -> Vec<Event> {
    battle(Scenario::Honest, Mode::Duel, name).events
}

pub fn setup_of(events: &[Event]) -> &Setup {
    let Some(Kind::Setup(setup)) = &events[0].kind else { panic!("no setup") };
    setup
}

/// The events for which `keep` holds, with its changes.
pub fn edit(events: &[Event], mut keep: impl FnMut(&mut Kind) -> bool) -> Vec<Event> {
    let mut events = events.to_vec();
    events.retain_mut(|event| keep(event.kind.as_mut().unwrap()));
    events
}

pub fn with_setup(events: &[Event], change: impl Fn(&mut Setup)) -> Vec<Event> {
    let mut setup = setup_of(events).clone();
    change(&mut setup);
    [&[setup.into()], &events[1..]].concat()
}

/// The events with more put in ahead of the end.
pub fn adding<E: Into<Event>>(events: &[Event], more: impl IntoIterator<Item = E>) -> Vec<Event> {
    let (end, rest) = events.split_last().unwrap();
    rest.iter().cloned().chain(more.into_iter().map(Into::into)).chain([end.clone()]).collect()
}

/// The index of the event that holds this frame.
pub fn index_of_frame(events: &[Event], frame: u32) -> usize {
    events
        .iter()
        .position(|event| matches!(&event.kind, Some(Kind::Frames(run)) if run.first == frame))
        .unwrap()
}

pub fn assess_on(builds: arbiter::Builds, events: &[Event]) -> Assessment {
    arbiter::engine::assess(&builds.into(), &events.iter().collect(), None).unwrap().assessment
}

pub fn assess(events: &[Event]) -> Assessment {
    assess_on(arbiter::reference_builds(), events)
}

pub fn rulings(seats: &[SeatVerdict]) -> Vec<Ruling> {
    seats.iter().map(SeatVerdict::ruling).collect()
}

pub fn save(dir: &TempDir, name: &str, events: &[Event]) -> PathBuf {
    let path = dir.path().join(name);
    events.iter().collect::<Record>().write(&path).unwrap();
    path
}
