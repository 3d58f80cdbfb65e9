//! A real Prometheus scrapes a real arbiter, with the shipped rules. `.ci/monitoring` runs this.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::path::Path;
use std::process::{Child, Command};

use arbiter::bots::Scenario;
use arbiter_proto::Event;
use arena::Mode;
use serde_json::Value;
use tempfile::TempDir;

use crate::harness::*;

fn shipped(file: &str) -> String {
    std::fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join("../deploy").join(file)).unwrap()
}

struct Prometheus {
    process: Child,
    address: String,
    _dir: TempDir,
}

impl Prometheus {
    /// Only the target, the intervals and the rules' `for` differ from what is shipped.
    fn scraping(server: &Server) -> Self {
        let dir = TempDir::new().unwrap();
        let config = shipped("prometheus/prometheus.yml").replace("arbiter:7701", &server.admin);
        std::fs::write(dir.path().join("prometheus.yml"), config.replace("15s", "1s")).unwrap();
        let rules = shipped("prometheus/rules.yml");
        let rules: Vec<_> = rules.lines().filter(|line| !line.trim_start().starts_with("for:")).collect();
        std::fs::write(dir.path().join("rules.yml"), rules.join("\n")).unwrap();
        let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().to_string();
        let mut command = Command::new("prometheus");
        command.args(["--config.file=prometheus.yml", "--storage.tsdb.path=data", "--log.level=error"]);
        let process = command.args(["--web.listen-address", &address]).current_dir(&dir).spawn().unwrap();
        let prometheus = Self { process, address, _dir: dir };
        eventually(|| {
            prometheus.call("query?query=up").filter(|up| up["data"]["result"][0]["value"][1] == "1")
        });
        prometheus
    }

    /// `None` until it is ready.
    fn call(&self, path: &str) -> Option<Value> {
        let (mut socket, mut response) = (TcpStream::connect(&self.address).ok()?, String::new());
        socket.write_all(format!("GET /api/v1/{path} HTTP/1.0\r\n\r\n").as_bytes()).ok()?;
        socket.read_to_string(&mut response).ok()?;
        serde_json::from_str(response.split_once("\r\n\r\n")?.1).ok()
    }

    fn query(&self, query: &str) -> Vec<Value> {
        let encoded: String = url::form_urlencoded::byte_serialize(query.as_bytes()).collect();
        let answer = self.call(&format!("query?query={encoded}")).unwrap();
        assert_eq!(answer["status"], "success", "{query}: {answer}");
        list(&answer["data"]["result"]).to_vec()
    }

    fn until(&self, query: &str) {
        println!("waiting for {query}");
        eventually(|| self.query(query).pop());
    }

    fn rules(&self) -> Vec<Value> {
        let answer = self.call("rules").unwrap();
        list(&answer["data"]["groups"]).iter().flat_map(|group| list(&group["rules"])).cloned().collect()
    }

    /// The alerts about battles, once every rule has run on what has been scraped. Those about the
    /// server's speed depend on the machine.
    fn alerts(&self) -> Vec<String> {
        for _ in 0..2 {
            let before = self.rules();
            let is_new = |(old, new): (&Value, Value)| old["lastEvaluation"] != new["lastEvaluation"];
            eventually(|| before.iter().zip(self.rules()).all(is_new).then_some(()));
        }
        let firing = self.query(r#"ALERTS{alertname!~".*(ShadowLag|SlowSettlement|WorkersBusy)"}"#);
        let describe = |alert: &Value| {
            let labels = ["alertname", "build"].map(|label| alert["metric"][label].as_str());
            labels.into_iter().flatten().collect::<Vec<_>>().join(" ")
        };
        firing.iter().map(describe).collect()
    }
}

impl Drop for Prometheus {
    fn drop(&mut self) {
        _ = self.process.kill();
        _ = self.process.wait();
    }
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// A query's series selectors, and the labels that it groups or matches by.
fn names_in(query: &str) -> (Vec<&str>, Vec<&str>) {
    let (mut selectors, mut labels, mut rest) = (Vec::new(), Vec::new(), query);
    while !rest.is_empty() {
        let end = rest.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(rest.len()).max(1);
        let ((word, after), mut taken) = (rest.split_at(end), end);
        if ["by", "without", "on", "ignoring"].contains(&word) {
            taken = rest.find(')').unwrap();
            labels.extend(rest[end..taken].split(['(', ',', ' ']).filter(|label| !label.is_empty()));
        } else if after.starts_with('{') {
            taken = rest.find('}').unwrap() + 1;
            selectors.push(&rest[..taken]);
        } else if word.starts_with(char::is_alphabetic)
            && !after.starts_with('(')
            && !["sum", "max", "and", "or", "unless", "offset", "group_left"].contains(&word)
        {
            selectors.push(word);
        }
        rest = &rest[taken..];
    }
    (selectors, labels)
}

/// A misspelt name is no error to Prometheus, so each is looked for on its own.
fn unknown_names(prometheus: &Prometheus, query: &str) -> Vec<String> {
    let (mut selectors, mut labels) = names_in(query);
    assert!(!selectors.is_empty(), "{query}");
    selectors.retain(|selector| {
        let series = prometheus.query(selector);
        labels.retain(|&label| series.iter().all(|one| one["metric"][label].is_null()));
        series.is_empty()
    });
    selectors.into_iter().chain(labels).map(String::from).collect()
}

fn check_queries(prometheus: &Prometheus) {
    let misspelt = r#"sum by (bild) (rate(arbitr_frames_total[1m])) / arbiter_seats_total{sync="no"}"#;
    assert_eq!(unknown_names(prometheus, misspelt).len(), 3);
    let rules = prometheus.rules();
    assert_eq!(rules.len(), shipped("prometheus/rules.yml").matches("- alert:").count());
    for rule in rules {
        assert_eq!(rule["health"], "ok", "{rule}");
        assert_eq!(unknown_names(prometheus, rule["query"].as_str().unwrap()), [""; 0], "{rule}");
    }

    let mut dashboard = shipped("grafana/dashboard.json").replace("$game", "arena").replace("$build", ".*");
    for duration in ["$__rate_interval", "$__range", "$window"] {
        dashboard = dashboard.replace(duration, "5m");
    }
    let parsed: Value = serde_json::from_str(&dashboard).unwrap();
    let targets = list(&parsed["panels"]).iter().flat_map(|panel| list(&panel["targets"]));
    let mut queries: Vec<String> = targets.map(|target| target["expr"].as_str().unwrap().into()).collect();
    assert_eq!(queries.len(), dashboard.matches("\"expr\"").count());
    for variable in list(&parsed["templating"]["list"]).iter().filter(|variable| variable["type"] == "query")
    {
        let arguments = variable["query"].as_str().unwrap().strip_prefix("label_values(").unwrap();
        let (selector, label) = arguments.trim_end_matches(')').rsplit_once(", ").unwrap();
        queries.push(format!("sum by ({label}) ({selector})"));
    }
    for query in queries {
        assert_eq!(unknown_names(prometheus, &query), [""; 0], "{query}");
        assert!(prometheus.query(&query).iter().any(|one| one["value"][1] != "NaN"), "no data: {query}");
    }
}

fn check_conventions(server: &Server) {
    let page = server.get("/metrics");
    let path = server.data.path().join("page");
    std::fs::write(&path, page.split_once("\r\n\r\n").unwrap().1).unwrap();
    finish(Command::new("promtool").args(["check", "metrics"]).stdin(std::fs::File::open(path).unwrap()))
        .ok();
}

/// Streams `count` copies of a battle as battles of `build`.
async fn play(server: &Server, events: &[Event], build: &str, count: usize) {
    let mut stream = server.stream().await;
    for number in 0..count {
        stream.send_all(&with_setup(events, |setup| {
            setup.battle_id = format!("{}-{build}-{number}", setup.battle_id);
            setup.build = build.into();
        }));
        stream.verdict().await;
    }
}

#[tokio::test]
#[ignore = "needs prometheus and promtool"]
async fn the_desync_alert_fires_for_a_bugged_build_alone_and_every_query_finds_its_series() {
    let server = Server::start(&[]);
    let prometheus = Prometheus::scraping(&server);

    server.run(&["bots", "--battles", "60", "--seconds", "5"]).ok();
    server.run(&["bots", "--scenario", "god-mode", "--battles", "6", "--seconds", "15"]).ok();
    prometheus.until("sum(arbiter_battles_total) == 66");
    assert_eq!(prometheus.alerts(), [""; 0]);

    // The arbiter's 1.1 is not the code that these clients ran, and nothing follows the burst.
    play(&server, &honest_duel("release"), "1.1", 50).await;
    prometheus.until(r#"sum(arbiter_battles_total{build="1.1", sync="desynced"}) == 50"#);
    prometheus.until("arbiter_held_battles == 50");
    let desyncs = |alerts: Vec<String>| alerts.into_iter().filter(|alert| alert.starts_with("ArbiterDesync"));
    assert_eq!(desyncs(prometheus.alerts()).collect::<Vec<_>>(), ["ArbiterDesyncRate 1.1"]);

    play(&server, &battle(Scenario::ExtraRandom, Mode::Duel, "client-bug").events, "1.0", 5).await;
    play(&server, &honest_duel("stranger"), "9.9", 1).await;
    for alert in ["DesyncRate\", build=\"1.0", "HeldBattles", "UnknownBuild"] {
        prometheus.until(&format!(r#"ALERTS{{alertname="Arbiter{alert}", alertstate="firing"}}"#));
    }
    check_queries(&prometheus);
    check_conventions(&server);

    drop(server);
    prometheus.until(r#"ALERTS{alertname="ArbiterDown"}"#);
}
