//! Asking for the shadow's state.

use arbiter::bots::Scenario;
use arbiter_proto::*;
use arbiter_sdk::{Client, News};
use arena::{Arena, Mode};
use sim_core::{Simulation, Trace};

use crate::brawl::{brawl, rewrite, starter};
use crate::harness::*;

async fn ask(stream: &mut Stream, events: &[Event]) -> Result<Snapshot, NoSnapshot> {
    let mut request = ShadowRequest::default();
    request.push_snapshot(&setup_of(events).battle_id);
    stream.requests.send(request).unwrap();
    let answer = |kind: &notice::Kind| match kind.clone() {
        notice::Kind::Snapshot(snapshot) => Some(Ok(snapshot)),
        notice::Kind::NoSnapshot(why) => Some(Err(why)),
        _ => None,
    };
    stream.expect(answer).await
}

#[tokio::test]
async fn a_snapshot_is_the_state_after_the_latest_frame_and_changes_no_verdict() {
    let (server, played) = (Server::start(&[]), battle(Scenario::Honest, Mode::Dungeon, "snapshot"));
    let (events, mut stream) = (&played.events, server.stream().await);
    assert_eq!(ask(&mut stream, events).await.unwrap_err().code(), NoSnapshotCode::Unavailable);

    let mut game = Arena::start(&setup_of(events).for_game(None)).unwrap();
    let mut sent = 0;
    for frame in [0, 47, 48, 200] {
        let upto = index_of_frame(events, frame + 1);
        frames_of(&events[sent..upto]).for_each(|frame| game.step(frame, &mut Trace::default()));
        stream.send(events, std::mem::replace(&mut sent, upto)..upto);
        assert_eq!(ask(&mut stream, events).await, Ok(Snapshot { frame, state: game.save().unwrap() }));
    }
    stream.send(events, sent..events.len() - 1);
    assert_eq!(ask(&mut stream, events).await.unwrap_err().code(), NoSnapshotCode::NoShadow);
    stream.send(events, events.len() - 1..events.len());
    assert_eq!(stream.verdict().await.assessment.unwrap(), played.assessed.assessment);
}

#[tokio::test]
async fn a_shadow_that_no_seat_confirms_heals_nobody() {
    let (server, events) =
        (Server::start(&[]), battle(Scenario::WrongShadow, Mode::Duel, "unconfirmed").events);
    let mut stream = server.stream().await;
    let first_mismatch = assess(&events).seats[0].divergence().unwrap().first_mismatch.unwrap();
    stream.send(&events, 0..index_of_frame(&events, first_mismatch + 10));
    assert_eq!(ask(&mut stream, &events).await.unwrap_err().code(), NoSnapshotCode::Unconfirmed);
}

#[tokio::test]
async fn a_game_that_cannot_save_says_so_and_its_battle_is_unharmed() {
    let games = tempfile::tempdir().unwrap();
    let cases = [
        ("unable", "return nil", "cannot save its state"),
        ("huge", "return ('x'):rep(1000001)", "1000001 bytes"),
        ("clumsy", "state.fighters = {} error('dropped it')", "dropped it"),
    ];
    for (name, fault, _) in cases {
        let (script, save) =
            (starter(games.path(), "lua", name).join("game.lua"), "function game.save(state)");
        rewrite(&script, save, &format!("{save} if state.frame == 47 then {fault} end"));
    }
    let server = Server::start(&["--games", text(games.path())]);
    let mut stream = server.stream().await;
    for (name, _, message) in cases {
        let events = brawl(name, name, |_| Vec::new(), |_, _| {});
        let cut = index_of_frame(&events, 48);
        stream.send(&events, 0..cut);
        let why = ask(&mut stream, &events).await.unwrap_err();
        assert!(why.code() == NoSnapshotCode::CannotSave && why.message.contains(message), "{why:?}");
        stream.send(&events, cut..events.len());
        let verdict = stream.verdict().await;
        assert_eq!((verdict.status(), rulings(&verdict.seats)), (Status::Settled, vec![Ruling::Clean; 2]));
    }
}

#[tokio::test]
async fn the_client_answers_a_request_that_its_arbiter_never_will() {
    let server = Server::start(&[]);
    let mut battle =
        Client::new([&server.address]).unwrap().open(setup_of(&honest_duel("lost")).clone()).unwrap();
    let mut answer = async |before: &mut dyn FnMut()| {
        battle.ask_snapshot();
        before();
        let News::Snapshot(answer) = tokio::time::timeout(PATIENCE, battle.news()).await.unwrap() else {
            panic!("it is no answer");
        };
        answer.map(|snapshot| snapshot.frame).map_err(|why| why.code())
    };
    // Nothing has connected yet, since this test has one thread.
    assert_eq!(answer(&mut || {}).await, Err(NoSnapshotCode::Unavailable));
    let connected = async {
        while answer(&mut || {}).await != Ok(0) {
            tokio::time::sleep(std::time::Duration::from_millis(20)).await;
        }
    };
    tokio::time::timeout(PATIENCE, connected).await.unwrap();
    let mut server = Some(server);
    assert_eq!(answer(&mut || drop(server.take())).await, Err(NoSnapshotCode::Unavailable));
}
