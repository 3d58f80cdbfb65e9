//! The console, over plain HTTP. `browser.rs` looks at it in Chromium.

use std::io::{BufRead, BufReader, Read};
use std::process::Stdio;
use std::sync::OnceLock;

use arbiter::bots::Scenario;
use arbiter::store::WINDOW;
use arbiter_proto::event::Kind;
use arbiter_proto::*;
use arbiter_sdk::security::Gate;
use arena::Mode;
use base64::prelude::{BASE64_STANDARD, Engine as _};
use sim_core::{Digest, Simulation, Trace};
use sqlx::{AnyConnection, AssertSqlSafe, Connection, Executor};
use tempfile::TempDir;

use crate::harness::*;
use crate::keys::*;

pub const HOSTILE_IDS: [&str; 6] = [
    "..",
    "../a/b?c=d&e#f%2F%",
    "<script>alert(1)</script>\"'><img src=x onerror=alert(2)>",
    "<!--replay--> {{ 7*7 }} &amp; ",
    "王者之战 第3场",
    "\u{202e}gnp.exe+a b",
];

pub fn link(page: &str, id: &str) -> String {
    format!("/{page}={}", String::from_iter(url::form_urlencoded::byte_serialize(id.as_bytes())))
}

/// What stands between each `before` and the next `after`.
fn between<'a>(page: &'a str, before: &str, after: char) -> Vec<&'a str> {
    page.split(before).skip(1).map(|rest| rest.split(after).next().unwrap()).collect()
}

#[tokio::test]
async fn the_timeline_differs_from_the_shadow_exactly_where_the_ruling_does() {
    use Scenario::*;
    let server = Server::start(&[]);
    for scenario in [Honest, Flaky, Silent, Quitter, GodMode, ExtraRandom, SeedRounding, LostFrame] {
        let verdict = server.verify(&battle(scenario, Mode::Team, "page").events).await.unwrap();
        let page = server.get(&link("battle?id", &verdict.battle_id));
        assert_says(&page, &["200 OK", "default-src 'none'", "Download the record", "Loss down", "</html>"]);
        let lanes = between(&page, "class=\"t-mismatch\" d=\"", '"');
        assert_eq!(lanes.len(), 1 + 4, "the key, and then the seats");
        for (seat, ticks) in verdict.seats.iter().zip(&lanes[1..]) {
            let first = seat.divergence().and_then(|finding| finding.first_mismatch);
            let frames = f64::from(verdict.assessment.as_ref().unwrap().frames);
            let place = first.map(|frame| format!("{:.1}", 100.0 * f64::from(frame) / frames));
            assert_eq!(between(ticks, "M", ' ').first().copied(), place.as_deref(), "{scenario}: {seat:?}");
        }
    }
    assert_says(&server.get("/battle?id=extra-random-team-page"), &["<mark>fx/spark</mark>"]);
}

#[tokio::test]
async fn a_chart_gives_both_values_of_a_report_that_is_off_the_interval_or_late() {
    let server = Server::start(&[]);
    let odd = Report { seat: 1, frame: 7, facts: vec![i64::MIN; 14], ..Report::default() };
    server.verify(&adding(&named(&honest_duel(1), "odd"), [odd])).await.unwrap();
    let both = "frame 7 (0:00): reported -9223372036854775808, shadow 1000";
    assert_says(&server.get("/battle?id=odd"), &[both]);
    assert!(!server.get("/battle?id=odd&seat=0").contains(both));
}

#[tokio::test]
async fn any_id_can_be_found_opened_and_downloaded() {
    let (server, events) = (Server::start(&[]), honest_duel(1));
    for id in HOSTILE_IDS {
        let player = format!("{id}!");
        server
            .verify(&with_setup(&named(&events, id), |it| it.seats[0].player_id = player.clone()))
            .await
            .unwrap();
        for (sought, page) in [(id, "battle?id"), (&player, "battles?player")] {
            let path = link(page, sought);
            assert_says(&server.get(&link("search?q", sought)), &[&format!("location: {}\r", &path[1..])]);
            let page = server.get(&path);
            assert!(page.contains("200 OK") && !page.contains("<script") && !page.contains("<img src=x"));
        }
        let mut response = Vec::new();
        request(&server.admin, &link("record?id", id), "").read_to_end(&mut response).unwrap();
        let body = response.split_off(response.windows(4).position(|it| it == b"\r\n\r\n").unwrap() + 4);
        assert_eq!(Record(body.into()).setup().unwrap().battle_id, id);
        let name = between(str::from_utf8(&response).unwrap(), "filename=\"", '\r')[0];
        assert!(
            name.strip_suffix(".arb\"")
                .unwrap()
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || "._-".contains(c))
        );
    }
    server.verify(&named(&events, "..!")).await.unwrap();
    assert_says(&server.get("/search?q=+..!+"), &["Two things have this id"]);
}

#[tokio::test]
async fn a_page_says_what_is_missing_and_why() {
    let (server, events) = (Server::start(&["--record-ttl", "1ms"]), honest_duel(1));
    assert_says(&server.get("/"), &["Nothing is held", "No battle was ruled on"]);
    assert_says(&server.get("/battles"), &["No battles yet"]);
    server.verify(&named(&events, "old")).await.unwrap();
    let lost = edit(&named(&events, "lost"), |kind| !matches!(kind, Kind::Telemetry(_)));
    server.verify(&with_setup(&lost, |setup| setup.build = "9".into())).await.unwrap();
    eventually(|| server.get("/battle?id=old").contains("record has expired").then_some(()));
    assert_says(&server.get("/"), &["unknown build", "id=\"ruled\">2<"]);
    server.run(&["resolve", "lost", "--void", "--reason", "withdrawn"]).ok();
    for (path, words) in [
        ("/battle?id=old", &["200 OK", " beat ", "Loss down"][..]),
        (
            "/battle?id=lost",
            &["does not count", "withdrawn", "cannot be checked", "Neither the battle server"],
        ),
        ("/battle?id=lost&revision=1", &["superseded", "on hold", "lacks this build"]),
        ("/record?id=old", &["404", "record has expired"]),
        ("/record?id=%00", &["404", "No such battle"]),
        ("/battle?id=old&revision=7", &["404", "is 1"]),
        ("/battle?id=old&seat=2", &["404", "has 2 seats"]),
        ("/battle?id=old&seat=-1", &["400", "“seat”"]),
        ("/battles?status=won", &["400", "not one of incomplete"]),
        ("/battles?status=held", &["200 OK", "No battle matches"]),
        ("/battles?player=nobody", &["404", "No such player"]),
        ("/search?q=%ff", &["404", "Nothing found"]),
        ("/?span=1y", &["400", "24h"]),
        (&link("search?q", &"x".repeat(201)), &["400", "201 bytes"]),
        (&format!("/battle?id=old&{}=1", "x".repeat(5000)), &["400", "limit is 4096"]),
    ] {
        assert_says(&server.get(path), words);
    }
}

/// Counts frames for ever, and panics at the 100th. After its first run, it waits at the 50th.
struct Sluggish(i64, bool);
static RULED: OnceLock<()> = OnceLock::new();
static RELEASED: OnceLock<()> = OnceLock::new();

impl Simulation for Sluggish {
    fn start(_: &sim_core::Setup) -> Result<Self, String> {
        Ok(Self(0, RULED.get().is_some()))
    }

    fn step(&mut self, _: &[u8], _: &mut Trace) {
        self.0 += 1;
        (self.0 == 50 && self.1).then(|| RELEASED.wait());
        assert!(self.0 < 100, "out of mana");
    }

    fn digest(&self) -> Digest {
        Digest::new(&self.0.to_le_bytes()).unwrap()
    }

    fn outcome(&self) -> Option<sim_core::Outcome> {
        None
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn the_ruling_does_not_wait_for_the_replay_which_shows_what_came_before_a_fault() {
    let (data, builds) =
        (TempDir::new().unwrap(), arbiter::Builds::default().with::<Sluggish>("arena", "1.0", "x"));
    let (grpc_at, engine) = serve_here(builds, data.path(), u64::MAX).await;
    let (admin, admin_at) = listener().await;
    tokio::spawn(async move { arbiter::rpc::serve_admin(&Gate::default(), engine, admin).await });
    let events = frames_alone(&named(&honest_duel(1), "slow"));
    let report =
        |frame: u32| Report { frame, digest: i64::from(frame).to_le_bytes().into(), ..Report::default() };
    let record = adding(&events, [30, 60, 120].map(report)).iter().collect();
    let mut calls = grpc_at.parse::<arbiter_sdk::Address>().unwrap().connect().await.unwrap();
    assert_eq!(arbiter_sdk::verify(&mut calls, &record).await.unwrap().reason(), Reason::SimFault);
    RULED.set(()).unwrap();

    let mut lines = BufReader::new(request(&admin_at, "/battle?id=slow", "")).lines().map(Result::unwrap);
    let early: String = lines.by_ref().take_while(|line| !line.contains("Replaying the battle")).collect();
    assert_says(&early, &["on hold", "out of mana", "Revision 1"]);
    assert_says(&get(&admin_at, "/battles", ""), &["sim fault"]);
    RELEASED.set(()).unwrap();
    assert_says(&String::from_iter(lines), &["The replay ends early", "2 of 3 match", "declares no facts"]);
}

#[tokio::test]
async fn paging_finds_each_battle_once_however_far_apart_they_are() {
    let server = Server::start(&[]);
    let events = with_setup(&honest_duel(1), |setup| {
        (setup.build, setup.seats[0].player_id) = ("x".into(), "bot".into())
    });
    let mut wanted = Vec::new();
    let url = database_for(server.data.path())
        .unwrap_or(format!("sqlite://{}/arbiter.db", text(server.data.path())));
    sqlx::any::install_default_drivers();
    let mut database = AnyConnection::connect(&url).await.unwrap();
    for number in 0..60 {
        wanted.insert(0, server.verify(&named(&events, format!("real{number}"))).await.unwrap().battle_id);
        if number == 3 {
            // Each filter has more than a window of battles that match it and not the others.
            let script = format!(
                "UPDATE feed SET last_seq = 9 + 3 * {WINDOW};
                 INSERT INTO battles (battle_id, revision, seq, status, reason, game, build, first_ruled_at, setup_hash,
                     frames, frames_crc, ended, had_finding, has_record, aging_since)
                 WITH RECURSIVE up(n) AS (SELECT 5 UNION ALL SELECT n + 1 FROM up WHERE n < 9 + 3 * {WINDOW})
                 SELECT 'b' || n, 1, n, 2 + n % 2, 0, 'arena', CASE WHEN n % 2 = 0 THEN 'y' ELSE 'x' END, 0,
                     (SELECT setup_hash FROM battles WHERE seq = 1), 0, 0, 1, 0, 0, 0 FROM up;
                 INSERT INTO seats (player_id, battle_id, seat, ruling, diverged, faulted)
                 SELECT 'bot', battle_id, 0, 1, 0, 0 FROM battles WHERE build = 'y'"
            );
            database.execute(AssertSqlSafe(script)).await.unwrap();
        }
    }
    let rival = &setup_of(&events).seats[1].player_id;
    for filter in ["status=held&build=x", "player=bot&build=x", &format!("player={rival}")] {
        let (mut path, mut found) = (Some(format!("battles?{filter}")), Vec::new());
        while let Some(page) = path.map(|path| server.get(&format!("/{path}"))) {
            found.extend(
                between(&page.replace('&', "\""), "href=\"battle?id=", '"').into_iter().map(String::from),
            );
            path = between(&page, "rel=\"next\" href=\"", '"').pop().map(|path| path.replace("&#38;", "&"));
        }
        assert_eq!(found, wanted, "{filter}");
    }
    assert_says(&server.get("/battles?player=bot"), &["may be a sample"]);
    assert_says(&server.get("/battles?status=settled&build=y"), &["None so far"]);
    assert_says(&server.get("/battles?status=settled&build=x&game=typo"), &["No battle matches"]);
}

#[test]
fn a_browser_gives_a_readers_token_as_its_password() {
    let keys = Keys::new();
    let basic =
        |name| format!("Authorization: Basic {}\r\n", BASE64_STANDARD.encode(format!("me:{}", token(name))));
    let tls = "--tls-cert server.pem --tls-key server.key";
    for more in ["", tls, &format!("{tls} --tls-client-ca ca.pem")] {
        let server = keys.serve(&format!("--tokens tokens --log trace {more}"));
        for path in ["/", "/battles", "/battle?id=a", "/record?id=a", "/search?q=a"] {
            for headers in ["", "Authorization: Basic !\r\n", &basic("stranger"), &basic("battle-server")] {
                assert_says(&get(&server.admin, path, headers), &["401 Unauthorized", "Basic realm"]);
            }
        }
        assert_says(&get(&server.admin, "/", &(basic("reader") + "Host: arbiter.example\r\n")), &["200 OK"]);
        assert!(!keys.log().contains(&token("reader")));
    }
    let server = keys.serve(&format!("{tls} --tls-client-ca ca.pem"));
    assert_says(&get(&server.admin, "/", &basic("reader")), &["401 Unauthorized", "needs --tokens"]);
}

#[test]
fn without_tokens_the_console_answers_only_to_names_that_no_stranger_controls() {
    let server = Server::start(&[]);
    let as_host = |host| get(&server.admin, "/", &format!("Host: {host}\r\n"));
    ["LocalHost:9", "127.0.0.1", "[::1]:7701"]
        .into_iter()
        .for_each(|host| assert_says(&as_host(host), &["200 OK"]));
    for host in ["evil.example:7701", "localhost.evil.example", "127.0.0.1.evil.example", "a b"] {
        assert_says(&as_host(host), &["403 Forbidden", "--tokens"]);
    }
    run(&["verdicts", "list", "--server", &server.admin]).fails_with(&["admin port", "--listen"]);
}

#[test]
fn a_kept_demo_has_live_battles_and_leaves_nothing_behind() {
    let dir = TempDir::new().unwrap();
    let mut process =
        command(&["demo", "--keep"]).env("TMPDIR", dir.path()).stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(process.stdout.take().unwrap()).lines().map(Result::unwrap);
    let admin =
        lines.find_map(|line| Some(between(&line, "console is at http://", '/').pop()?.to_owned())).unwrap();
    let mut demo = Server { process, address: String::new(), admin, data: dir.into() };
    eventually(|| {
        let page = demo.get("/");
        let count = |id| between(&page, id, '<')[0].parse::<u32>().unwrap();
        (count("id=\"ruled\">") >= 50 && count("id=\"live\">") > 0).then_some(())
    });
    assert_says(&demo.get("/"), &["<bdi>1.0</bdi>", "<bdi>1.1</bdi>", "android", "ios"]);
    assert_says(&demo.get("/battles?build=1.1&status=held"), &["No battle matches"]);
    demo.signal(rustix::process::Signal::TERM);
    assert!(demo.process.wait().unwrap().success());
    assert_eq!(std::fs::read_dir(demo.data.path()).unwrap().count(), 0);
    run(&["demo", "--keep", "--admin", "0.0.0.0:0"]).fails_with(&["beyond loopback"]);
}
