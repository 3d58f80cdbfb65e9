//! An arbiter that dials its relays.

use std::time::Duration;

use arbiter_proto::Status;
use arbiter_sdk::security::Gate;
use arbiter_sdk::{Battle, Client};
use tokio::net::TcpListener;
use tokio::time::timeout;

use crate::harness::*;
use crate::keys::*;

async fn decided(client: &Client, name: &str) -> Battle {
    let mut battle = played(client, name);
    is_decided(&mut battle).await;
    battle
}

async fn settles(battle: Battle) {
    let verdict = battle.end(PATIENCE).await.unwrap();
    assert_eq!((verdict.status(), verdict.made_final), (Status::Settled, true));
}

#[tokio::test]
async fn it_shadows_each_relay_named_by_a_flag_or_in_the_file() {
    let keys = Keys::new();
    for from_file in [false, true] {
        let ((first, one), (second, two)) = (listener().await, listener().await);
        keys.write("a.toml", &format!("subscribe = [{one:?}, {two:?}]"));
        let flags = format!("--subscribe {one} --subscribe {two}");
        let server = keys.serve(if from_file { "--config a.toml" } else { &flags });
        for (listener, name) in [(first, "one"), (second, "two")] {
            settles(decided(&Client::listen(listener, &Gate::default()).unwrap(), name).await).await;
        }
        assert_eq!(server.json(&["verdicts", "list"]).len(), 2);
    }
}

#[tokio::test]
async fn it_redials_with_backoff_and_finds_the_relay_that_replaces_one() {
    let (listener, address) = listener().await;
    let _server = Server::start(&["--subscribe", &address]);
    drop(listener.accept().await.unwrap());
    let started = std::time::Instant::now();
    for _ in 0..8 {
        drop(timeout(PATIENCE, listener.accept()).await.unwrap().unwrap());
    }
    // An attempt connects at most twice, so that took four waits, which double from 50 ms.
    assert!(started.elapsed() > Duration::from_millis(700));

    // The port stays bound between the two relays, so no other test can take it.
    let socket = listener.into_std().unwrap();
    for name in ["first", "second"] {
        let listener = TcpListener::from_std(socket.try_clone().unwrap()).unwrap();
        settles(decided(&Client::listen(listener, &Gate::default()).unwrap(), name).await).await;
    }
}

#[tokio::test]
async fn a_battle_moves_on_when_its_subscriber_drains_or_dies() {
    let (listener, address) = listener().await;
    let client = Client::listen(listener, &Gate::default()).unwrap();
    let mut draining = Server::start(&["--subscribe", &address]);
    let mut battle = decided(&client, "moving").await;
    draining.signal(rustix::process::Signal::TERM);
    let exit = tokio::task::spawn_blocking(move || draining.exit());
    assert!(exit.await.unwrap().success());

    let dying = Server::start(&["--subscribe", &address]);
    is_decided(&mut battle).await;
    drop(dying);
    let _last = Server::start(&["--subscribe", &address]);
    settles(battle).await;
}

#[tokio::test]
async fn a_secured_relay_gives_its_battles_only_to_a_subscriber() {
    let (keys, (listener, address)) = (Keys::new(), listener().await);
    let gate = Gate::default().with_tls(&keys.pair("server"), Some(&keys.path("ca.pem"))).unwrap();
    let client = Client::listen(listener, &gate.with_tokens(&keys.path("tokens")).unwrap()).unwrap();
    let battle = played(&client, "secured");
    keys.write("mine", &token("operator"));
    let server = keys.serve(&format!(
        "--subscribe {} --subscribe-ca ca.pem --subscribe-cert client.pem --subscribe-key client.key \
         --subscribe-token-file mine",
        address.replace("127.0.0.1", "localhost")
    ));
    keys.logged("needs the role subscriber").await;
    assert_eq!(server.metric("arbiter_frames_total"), 0.0);
    keys.write("mine", &token("subscriber"));
    settles(battle).await;

    keys.grant(&[("subscriber", "another")]);
    keys.logged("does not know the token").await;
    assert!(!keys.log().contains(SECRET));
    assert!(Gate::default().may_listen(([0, 0, 0, 0], 1).into()).is_err());
}
