//! Tokens, TLS, and text from outside.

use arbiter_proto::*;
use arbiter_sdk::security::Credentials;
use arbiter_sdk::{Calls, Client};
use futures::stream::{empty, pending};
use tokio::time::timeout;
use tonic::Code;
use tonic_health::pb::{HealthCheckRequest, health_client::HealthClient};
use tonic_reflection::pb::v1::server_reflection_client::ServerReflectionClient;

use crate::harness::*;
use crate::keys::*;

const TLS: &str = "--tls-cert server.pem --tls-key server.key";

/// Makes every call, and names those that do not fail with `refusal`.
async fn allowed(mut calls: Calls, refusal: Code) -> String {
    let errors = [
        ("shadow", calls.shadow(empty()).await.err()),
        ("verify", calls.verify(empty()).await.err()),
        ("get", calls.get_verdict(GetVerdictRequest::default()).await.err()),
        ("list", calls.list_verdicts(ListVerdictsRequest::default()).await.err()),
        ("watch", calls.watch_verdicts(WatchVerdictsRequest::default()).await.err()),
        ("record", calls.get_record(GetRecordRequest::default()).await.err()),
        ("player", calls.get_player(GetPlayerRequest::default()).await.err()),
        ("builds", calls.list_builds(ListBuildsRequest {}).await.err()),
        ("stats", calls.get_stats(GetStatsRequest::default()).await.err()),
        ("seats", calls.export_seats(ExportSeatsRequest::default()).await.err()),
        ("rerule", calls.rerule(ReruleRequest::default()).await.err()),
        ("resolve", calls.resolve(ResolveRequest::default()).await.err()),
    ];
    assert!(!format!("{errors:?}").contains(SECRET));
    let passed = errors.iter().filter(|(_, error)| error.as_ref().is_none_or(|e| e.code() != refusal));
    passed.map(|(name, _)| *name).collect::<Vec<_>>().join(" ")
}

async fn is_healthy_but_not_reflective(address: &str, credentials: Credentials) {
    let address = address.parse::<arbiter_sdk::Address>().unwrap().with(credentials);
    let transport = address.transport("it").await.unwrap();
    HealthClient::new(transport.clone()).check(HealthCheckRequest::default()).await.unwrap();
    let reflected = ServerReflectionClient::new(transport).server_reflection_info(empty()).await;
    assert_eq!(reflected.unwrap_err().code(), Code::Unauthenticated);
}

#[tokio::test]
async fn each_role_makes_only_its_own_calls_and_no_token_is_logged() {
    let keys = Keys::new();
    let server = keys.serve("--tokens tokens --log trace");
    let every = "shadow verify get list watch record player builds stats seats rerule resolve";
    for (credentials, refusal, expected) in [
        (holding("battle-server"), Code::PermissionDenied, "shadow verify builds"),
        (holding("reader"), Code::PermissionDenied, "get list watch record player builds stats seats"),
        (holding("operator"), Code::PermissionDenied, every),
        (holding("subscriber"), Code::PermissionDenied, ""),
        (holding("stranger"), Code::Unauthenticated, ""),
        (Credentials::default(), Code::Unauthenticated, ""),
    ] {
        let calls = connect(&server.address, credentials.clone()).await.unwrap();
        assert!(!format!("{credentials:?} {calls:?}").contains(SECRET));
        assert_eq!(allowed(calls, refusal).await, expected);
    }
    is_healthy_but_not_reflective(&server.address, Credentials::default()).await;
    assert!(keys.log().contains("refused a call") && !keys.log().contains(SECRET));
}

#[test]
fn the_admin_port_gives_a_stranger_only_probes_and_metrics() {
    let keys = Keys::new();
    let server = keys.serve("--tokens tokens");
    ["/live", "/ready", "/metrics"].iter().for_each(|path| assert_says(&server.get(path), &["200 OK"]));
    ["/", "/other", "/live/../other"]
        .iter()
        .for_each(|path| assert_says(&server.get(path), &["401 Unauthorized"]));
    for (name, status) in [("reader", "404 Not Found"), ("battle-server", "401"), ("stranger", "401")] {
        let response = get(&server.admin, "/other", &format!("Authorization: Bearer {}\r\n", token(name)));
        assert_says(response.lines().next().unwrap(), &[status]);
    }
}

#[tokio::test]
async fn revoking_a_token_ends_its_open_calls_and_no_others() {
    let keys = Keys::new();
    let server = keys.serve("--tokens tokens");
    let calls = async |name| connect(&server.address, holding(name)).await.unwrap();
    let watch = async |name| calls(name).await.watch_verdicts(WatchVerdictsRequest::default()).await;
    let (mut revoked, mut kept) = (watch("reader").await.unwrap(), watch("operator").await.unwrap());
    let mut sender = calls("battle-server").await;
    let mut shadow = sender.shadow(pending()).await.unwrap();
    let upload = tokio::spawn(async move { sender.verify(pending()).await });

    keys.grant(&[("operator", "operator"), ("battle-server", "reader")]);
    let ends = async {
        let streams = (revoked.get_mut().message().await, shadow.get_mut().message().await);
        [streams.0.unwrap_err(), streams.1.unwrap_err(), upload.await.unwrap().unwrap_err()]
    };
    assert_eq!(timeout(PATIENCE, ends).await.unwrap().map(|end| end.code()), [Code::Unauthenticated; 3]);
    let record = honest_duel("after").iter().collect();
    let verdict = arbiter_sdk::verify(&mut calls("reader").await, &record).await.unwrap();
    assert_eq!(kept.get_mut().message().await.unwrap().unwrap().verdict, Some(verdict));
}

#[tokio::test]
async fn a_broken_rewrite_keeps_the_old_tokens() {
    let keys = Keys::new();
    let server = keys.serve("--tokens tokens");
    let mut calls = connect(&server.address, holding("reader")).await.unwrap();
    for (text, complaint) in [(format!("{} reader", token("new")), "line 1"), (String::new(), "no tokens")] {
        keys.write("tokens", &text);
        keys.logged(complaint).await;
        calls.list_builds(ListBuildsRequest {}).await.unwrap();
    }
    std::fs::remove_file(keys.path("tokens")).unwrap();
    keys.logged("No such file").await;
    calls.list_builds(ListBuildsRequest {}).await.unwrap();

    keys.grant(&[("reader", "new")]);
    keys.logged("the tokens have changed").await;
    assert_eq!(calls.list_builds(ListBuildsRequest {}).await.unwrap_err().code(), Code::Unauthenticated);
    assert!(!keys.log().contains(SECRET));
}

#[tokio::test]
async fn a_live_battle_outlasts_the_rotation_of_its_token() {
    let keys = Keys::new();
    let server = keys.serve(&format!("--tokens tokens {TLS}"));
    keys.write("mine", &token("battle-server"));
    let credentials = Credentials { token_file: Some(keys.path("mine")), ..keys.trusting() };
    let mut battle = played(&Client::with_credentials([&server.address], &credentials).unwrap(), "turn");
    is_decided(&mut battle).await;
    keys.grant(&[("battle-server", "new")]);
    keys.logged("the tokens have changed").await;
    keys.write("mine", &format!("\u{feff}{}\r\n", token("new")));
    assert_eq!(battle.end(PATIENCE).await.unwrap().status(), Status::Settled);
}

#[tokio::test]
async fn mutual_tls_admits_only_those_who_trust_and_are_trusted() {
    let (keys, other) = (Keys::new(), Keys::new());
    let server = keys.serve(&format!("{TLS} --tls-client-ca ca.pem"));
    let good = Credentials { identity: Some(keys.pair("client")), ..keys.trusting() };
    let call = async |credentials| {
        connect(&server.address, credentials).await?.list_builds(ListBuildsRequest {}).await
    };
    for bad in [
        Credentials::default(),
        Credentials { identity: Some(other.pair("client")), ..good.clone() },
        Credentials { ca: Some(other.path("ca.pem")), ..good.clone() },
        Credentials { server_name: None, ..good.clone() },
    ] {
        assert!(call(bad.clone()).await.is_err(), "{bad:?}");
    }
    assert_says(call(keys.trusting()).await.unwrap_err().message(), &["client certificate"]);
    call(good).await.unwrap();
    is_healthy_but_not_reflective(&server.address, keys.trusting()).await;
    assert_says(&server.get("/other"), &["401 Unauthorized"]);
}

#[test]
fn every_command_presents_its_token_and_certificate() {
    let keys = Keys::new();
    let server = keys.serve(&format!("--tokens tokens {TLS} --tls-client-ca ca.pem"));
    let address = server.address.replace("127.0.0.1", "localhost");
    let flags =
        format!("--server {address} --tls-ca ca.pem --client-cert client.pem --client-key client.key");
    let events = with_setup(&honest_duel(1), |setup| {
        (setup.battle_id, setup.build, setup.seats[0].player_id) = ("b".into(), "none".into(), "p".into());
    });
    events.iter().collect::<Record>().write(&keys.path("in.arb")).unwrap();
    for line in [
        "bots --seconds 5",
        "verify in.arb",
        "verdicts list",
        "record get b",
        "players show p",
        "games list",
        "rerule b --with-build 1.0 --dry-run",
        "resolve b --void --reason why",
    ] {
        let mut command = keys.command(&format!("{line} {flags}"));
        finish(&mut command).fails_with(&["needs a token", "ARBITER_TOKEN"]);
        finish(command.env("ARBITER_TOKEN", token("operator"))).ok();
    }
    server.run(&["verdicts", "list"]).fails_with(&["--tls-ca"]);
    keys.write("mine", &token("reader"));
    finish(&mut keys.command(&format!("bots --token-file mine {flags}")))
        .fails_with(&["battle-server", "reader"]);
    for line in ["verdicts list --help", &format!("verdicts list {flags}")] {
        let ran = finish(keys.command(line).env("ARBITER_TOKEN", format!("{SECRET} and more")));
        let said = ran.out + &ran.err;
        assert!(said.contains("ARBITER_TOKEN") && !said.contains(SECRET), "{said}");
    }
}

#[test]
fn it_refuses_to_start_unsafely_and_says_what_to_do() {
    let keys = Keys::new();
    keys.write("bare", &token("bare"));
    let how = ["beyond loopback", "--tokens tokens", "--tls-client-ca", "docs/security.md"];
    for (args, words) in [
        ("--listen 0.0.0.0:0", &how[..]),
        (&format!("--listen [::]:0 {TLS}"), &how),
        ("--listen 127.0.0.1:0 --admin 0.0.0.0:0", &["--admin", "beyond loopback"]),
        ("--tokens bare", &["bare: line 1"]),
        ("--tls-cert server.pem", &["--tls-key"]),
        ("--tls-client-ca ca.pem", &["--tls-cert"]),
        ("--tls-cert tokens --tls-key server.key", &["tokens", "no CERTIFICATE"]),
        ("--tls-cert server.pem --tls-key client.key", &["TLS cannot be set up"]),
        ("--subscribe-cert client.pem --subscribe-key client.key", &["cannot subscribe", "authority"]),
    ] {
        let ran = finish(&mut keys.command(&format!("serve {args}")));
        assert!(!ran.err.contains(SECRET));
        ran.fails_with(words);
    }
}

#[tokio::test]
async fn names_from_outside_become_no_path_query_or_escape() {
    let keys = Keys::new();
    let server = keys.serve("");
    let (events, odd) = (honest_duel("odd"), "../x'; DROP TABLE battles; --%");
    let named = |id: &str| {
        with_setup(&events, |setup| (setup.battle_id, setup.seats[0].player_id) = (id.into(), id.into()))
    };
    server.verify(&named(odd)).await.unwrap();
    let found = [odd, "%", "' OR ''='"].map(|id| server.json(&["verdicts", "list", "--player", id]).len());
    assert_eq!(found, [1, 0, 0]);
    let saved = server.json(&["record", "get", odd, "--out", &keys.file("out")]);
    let file = std::path::Path::new(saved[0]["file"].as_str().unwrap());
    assert!(file.is_file() && file.parent() == Some(&keys.path("out")));

    let escapes = "\u{1b}[2J\u{9b}2J";
    assert_eq!(server.verify(&named(escapes)).await.unwrap_err().code(), Code::InvalidArgument);
    server.verify(&with_setup(&named("held"), |setup| setup.build = "none".into())).await.unwrap();
    let shown = [
        server.run(&["resolve", "held", "--void", "--json", "--reason", escapes]).ok(),
        server.run(&["verdicts", "list"]).ok(),
        keys.log(),
    ];
    for text in shown {
        assert!(text.contains("2J") && !text.contains(['\u{1b}', '\u{9b}']), "{text:?}");
    }
}
