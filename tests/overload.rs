//! A replica that is short of memory, behind, stopping or frozen.

use arbiter_proto::*;
use arbiter_sdk::Client;
use rustix::process::Signal;

use crate::harness::*;

/// A battle on a build that nobody has, so that any bytes will do as frames.
fn bulky(id: &str) -> Vec<Event> {
    with_setup(&honest_duel("bulky")[..1], |setup| {
        (setup.battle_id, setup.build) = (id.into(), "none".into())
    })
}

/// Its event of this number, which holds a mebibyte that does not compress.
fn noise(id: &str, number: u32) -> Batch {
    let mut bytes = vec![0; 1 << 20];
    blake3::Hasher::new().update(&number.to_le_bytes()).finalize_xof().fill(&mut bytes);
    let frames = Frames { first: 32 * number - 31, frames: bytes.chunks(32 << 10).map(Vec::from).collect() };
    Batch { battle_id: id.into(), first_event: number.into(), events: vec![frames.into()], resume: false }
}

#[tokio::test]
async fn short_of_memory_it_refuses_new_battles_and_finishes_those_it_has() {
    let server = Server::start(&["--max-memory", "1MB"]);
    assert_eq!(server.metric("arbiter_memory_limit_bytes"), 1e6);
    let (first, second, mut stream) = (honest_duel("first"), honest_duel("second"), server.stream().await);
    stream.send(&first, 0..100);
    stream.send(&second, 0..1);
    let refusal = stream.refusal().await;
    assert!(refusal.code().is_retryable());
    assert_says(&refusal.message, &["second", "memory"]);
    assert_eq!(server.verify(&second).await.unwrap_err().code(), tonic::Code::Unavailable);

    stream.send(&first, 100..first.len());
    assert_eq!(stream.verdict().await.status(), Status::Settled);
    stream.send_all(&second);
    assert_eq!(stream.verdict().await.status(), Status::Settled);
}

#[tokio::test]
async fn a_battle_that_outgrows_the_memory_is_handed_back_and_an_ordinary_one_is_not() {
    let server = Server::start(&["--max-memory", "160MB"]);
    let (ordinary, mut stream) = (honest_duel("ordinary"), server.stream().await);
    stream.send(&ordinary, 0..100);
    let ids = ["huge-1", "huge-2"];
    ids.iter().for_each(|id| stream.send_all(&bulky(id)));
    (1..=80).for_each(|number| ids.iter().for_each(|id| stream.send_batch(noise(id, number))));
    let refusal = stream.refusal().await;
    assert_eq!((refusal.code(), refusal.events), (RefusalCode::Unavailable, 0));
    assert_says(&refusal.message, &["huge", "short of memory"]);
    stream.send(&ordinary, 100..ordinary.len());
    assert_eq!(stream.verdict().await.status(), Status::Settled);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_stopping_replica_fails_readiness_and_takes_no_stream() {
    let mut server = Server::start(&[]);
    let mut calls = server.calls().await;
    // A call that stays open keeps it draining until its deadline.
    let (mut uploader, first) = (calls.clone(), prost::Message::encode_to_vec(&bulky("open")[0]));
    let parts = futures::stream::iter([VerifyRequest::from_iter([first])]);
    tokio::spawn(async move {
        uploader.verify(futures::StreamExt::chain(parts, futures::stream::pending())).await
    });
    server.until("arbiter_live_battles", 1.0).await;
    server.signal(Signal::TERM);
    eventually(|| server.get("/ready").contains("503").then_some(()));
    let opening = tokio::time::timeout(PATIENCE, calls.shadow(futures::stream::pending()));
    assert!(opening.await.unwrap().is_err());
    assert!(server.exit().success());
}

#[tokio::test(flavor = "multi_thread")]
async fn battles_move_from_a_frozen_replica() {
    let (frozen, other) = (Server::start(&[]), Server::start(&[]));
    let (client, events) = (Client::new([&frozen.address, &other.address]).unwrap(), honest_duel("thaw"));
    let mut battles = Vec::new();
    eventually(|| {
        battles.push(open(&client, &events, battles.len()));
        relay(battles.last().unwrap(), &events[..100]);
        (frozen.metric("arbiter_live_battles") > 0.0).then_some(())
    });
    frozen.signal(Signal::STOP);
    for battle in battles {
        relay(&battle, &events[100..]);
        assert_eq!(battle.end(PATIENCE).await.unwrap().status(), Status::Settled);
    }
}
