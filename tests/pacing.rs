//! Battles sent as they are played, an event to a batch. Most frames then wait in their stream.

use std::collections::BTreeSet;

use arbiter::bots::Scenario;
use arbiter_proto::*;
use arena::Mode;
use futures::StreamExt;

use crate::harness::*;

fn send_singly(stream: &Stream, events: &[Event], part: std::ops::Range<usize>) {
    part.for_each(|event| stream.send(events, event..event + 1));
}

#[tokio::test]
async fn the_assessment_is_the_files_whatever_the_report_interval() {
    let server = Server::start(&[]);
    let mut stream = server.stream().await;
    for interval in [0, 1, 7, 30, 45, 200] {
        let events = battle(Scenario::GodMode, Mode::Team, format_args!("singly-{interval}")).events;
        let events = with_setup(&events, |setup| setup.report_interval = Some(interval));
        send_singly(&stream, &events, 0..events.len());
        assert_eq!(stream.verdict().await.assessment, Some(assess(&events)));
    }
}

#[tokio::test]
async fn frames_that_wait_are_stepped_in_a_pause() {
    let (server, events) = (Server::start(&[]), frames_alone(&honest_duel("paused")));
    let decided = assess(&events).frames;
    assert_ne!(decided % 30, 0);
    let mut stream = server.stream().await;
    send_singly(&stream, &events, 0..decided as usize + 1);
    assert_eq!(stream.decided().await, decided);
}

#[tokio::test]
async fn frames_that_wait_outlive_their_stream() {
    let (server, events) =
        (Server::start(&["--reconnect-grace", "100ms"]), frames_alone(&honest_duel("dropped")));
    let mut stream = server.stream().await;
    send_singly(&stream, &events, 0..45);
    drop(stream.requests);
    assert_eq!(stream.responses.message().await.unwrap(), None);
    let verdict = server.watch(0).await.next().await.unwrap();
    assert_eq!((verdict.reason(), verdict.assessment.unwrap().frames), (Reason::Abandoned, 44));
}

#[tokio::test]
async fn a_gap_after_frames_that_wait_is_refused_with_the_right_numbers() {
    let (server, events) = (Server::start(&[]), frames_alone(&honest_duel("gap")));
    let mut stream = server.stream().await;
    send_singly(&stream, &events, 0..10);
    stream.send(&events, 11..12);
    let refusal = stream.refusal().await;
    assert_eq!((refusal.code(), refusal.events), (RefusalCode::EventGap, 10));
    stream.send(&[&events[..10], &events[11..]].concat(), 10..11);
    assert_says(&stream.refusal().await.message, &["expected frame 10", "got frame 11"]);
    send_singly(&stream, &events, 5..events.len());
    assert_eq!(stream.verdict().await.status(), Status::Settled);
}

#[tokio::test]
async fn two_streams_that_take_turns_at_one_battle_repeat_no_frame() {
    let (server, events) = (Server::start(&[]), frames_alone(&honest_duel("turns")));
    let (mut old, mut new) = (server.stream().await, server.stream().await);
    send_singly(&old, &events, 0..20);
    // Another battle's answer shows that those have been read, without stirring this one.
    old.resume(&frames_alone(&honest_duel("another"))).await;
    let held = new.resume(&events).await;
    send_singly(&new, &events, held..25);
    assert_eq!(new.resume(&events).await, 25);
    send_singly(&old, &events, 20..events.len());
    for stream in [&mut old, &mut new] {
        assert_eq!(stream.verdict().await.assessment, Some(assess(&events)));
    }
}

#[tokio::test]
async fn a_battle_that_catches_up_does_not_lower_the_live_workers_priority() {
    let server = Server::start(&[]);
    let frames = Frames { first: 1, frames: vec![Vec::new(); 1100] };
    let mut stream = server.stream().await;
    stream.send_all(&[honest_duel("behind").remove(0), frames.into(), End::default().into()]);
    stream.verdict().await;
    let tasks = std::fs::read_dir(format!("/proc/{}/task", server.process.id())).unwrap();
    let stats = tasks.flat_map(|task| std::fs::read_to_string(task.unwrap().path().join("stat")));
    let live = stats.filter_map(|stat| Some(stat.split_once("shadow) ")?.1.split(' ').nth(16)?.to_owned()));
    let own = rustix::process::getpriority_process(None).unwrap().to_string();
    assert_eq!(BTreeSet::from_iter(live), [own].into());
}
