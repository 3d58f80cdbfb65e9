//! The service and the battle server's client, when input is bad or something dies.

use std::time::Duration;

use arbiter::bots::Scenario;
use arbiter_proto::event::Kind;
use arbiter_proto::*;
use arbiter_sdk::{Client, News};
use arena::Mode;
use futures::StreamExt;
use futures::stream::FuturesUnordered;
use rustix::process::Signal;

use crate::harness::*;

#[tokio::test]
async fn bad_input_is_refused_by_name_and_the_stream_goes_on() {
    let server = Server::start(&[]);
    let (good, mut stream) = (honest_duel("good"), server.stream().await);
    let named = |id: &'static str| named(&good, id);
    let bad_setup =
        |id, change: fn(&mut Setup)| with_setup(&[named(id)[0].clone(), End::default().into()], change);
    let mut gap = named("gap");
    gap.remove(index_of_frame(&good, 40));
    let huge = adding(
        &[named("huge")[0].clone(), End::default().into()],
        [Frames { first: 1, frames: vec![vec![0; 70_000]] }],
    );
    stream.send(&good, 0..100);
    for (events, code, cause) in [
        (gap, RefusalCode::FrameGap, "expected frame 40, but got frame 41"),
        (huge, RefusalCode::TooLarge, "frame 1 is 70000 bytes"),
        (bad_setup("empty", |setup| setup.seats.clear()), RefusalCode::BadSetup, "0 seats"),
        (
            bad_setup("escape", |setup| setup.mode = "\x1b[2J".into()),
            RefusalCode::BadSetup,
            "control character",
        ),
        (bad_setup("mode", |setup| setup.mode = "golf".into()), RefusalCode::BadSetup, "golf"),
    ] {
        stream.send_all(&events);
        let refusal = stream.refusal().await;
        assert_eq!(refusal.code(), code);
        assert_says(&refusal.message, &[&setup_of(&events).battle_id, cause]);
        assert_says(server.verify(&events).await.unwrap_err().message(), &[cause]);
    }
    stream.send(&good, 150..160);
    let refusal = stream.refusal().await;
    assert_eq!((refusal.code(), refusal.events), (RefusalCode::EventGap, 100));
    stream.send(&good, 100..good.len());
    assert_eq!(stream.verdict().await.status(), Status::Settled);

    // Nothing before the gap was lost.
    stream.send(&named("gap"), index_of_frame(&good, 40)..good.len());
    assert_eq!(stream.verdict().await.status(), Status::Settled);
}

#[tokio::test]
async fn an_upload_that_stops_short_stores_nothing() {
    let server = Server::start(&[]);
    let events = honest_duel("cut");
    let part = VerifyRequest::from_iter(events[..events.len() - 1].iter().map(prost::Message::encode_to_vec));
    assert_says(
        server.calls().await.verify(futures::stream::iter([part])).await.unwrap_err().message(),
        &["cut"],
    );
    assert_eq!(server.json(&["verdicts", "list"]).len(), 0);
}

#[tokio::test]
async fn a_stalled_or_lost_stream_is_abandoned_after_a_bounded_wait() {
    let server = Server::start(&["--idle-timeout", "1s"]);
    let (events, mut stream) = (honest_duel("stall"), server.stream().await);
    stream.send(&events, 0..100);
    let ruled = stream.ruled().await;
    assert_eq!((ruled.verdict.unwrap().reason(), ruled.end_received), (Reason::Abandoned, false));

    let server = Server::start(&["--reconnect-grace", "100ms"]);
    let mut stream = server.stream().await;
    stream.send(&events, 0..100);
    stream.resume(&events).await;
    drop(stream);

    assert_eq!(server.watch(0).await.next().await.unwrap().reason(), Reason::Abandoned);
}

#[tokio::test]
async fn a_decided_battle_settles_without_its_end_and_the_client_still_delivers_the_rest() {
    let server = Server::start(&["--end-grace", "100ms"]);
    let events = battle(Scenario::ForgedResult, Mode::Duel, "endless").events;
    let battle = open(&Client::new([&server.address]).unwrap(), &events, "endless");
    relay(&battle, &edit(&events, |kind| !matches!(kind, Kind::Claim(_))));

    let first = server.watch(0).await.next().await.unwrap();
    assert!(first.made_final && first.status() == Status::Settled);

    relay(&battle, &edit(&events, |kind| matches!(kind, Kind::Claim(_))));
    let second = battle.end(PATIENCE).await.unwrap();
    assert_eq!((second.revision, second.made_final, &second.outcome), (2, false, &first.outcome));
    assert!(rulings(&second.seats).contains(&Ruling::Cheated));
}

#[tokio::test(flavor = "multi_thread")]
async fn after_kill_9_every_announced_verdict_is_there_and_the_rest_settle() {
    let mut server = Server::start(&[]);
    let (client, events) = (Client::new([&server.address]).unwrap(), honest_duel("crash"));
    let mut announced = Vec::new();
    for round in 0..3 {
        let battles: Vec<_> =
            (0..40).map(|number| open(&client, &events, format!("{round}-{number}"))).collect();
        battles.iter().for_each(|battle| relay(battle, &events));
        let mut verdicts: FuturesUnordered<_> =
            battles.into_iter().map(|battle| battle.end(PATIENCE)).collect();
        announced.extend((&mut verdicts).take(5).map(Result::unwrap).collect::<Vec<_>>().await);
        server = server.crash_and_restart(&[]);
        announced.extend(verdicts.map(Result::unwrap).collect::<Vec<_>>().await);
    }
    let server = server.crash_and_restart(&[]);
    let stored = server.json(&["verdicts", "list"]);
    assert_eq!(stored.len(), 120);
    for verdict in announced {
        assert!(
            verdict.revision == 1 && stored.contains(&serde_json::to_value(&verdict).unwrap()),
            "{verdict:?}"
        );
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn battles_move_from_an_arbiter_that_drains_or_is_full() {
    let (mut leaving, full, staying) =
        (Server::start(&[]), Server::start(&["--max-battles", "1"]), Server::start(&[]));
    let (client, events) =
        (Client::new([&leaving.address, &full.address, &staying.address]).unwrap(), honest_duel("move"));
    let mut battles = Vec::new();
    eventually(|| {
        battles.push(open(&client, &events, battles.len()));
        relay(battles.last().unwrap(), &events[..100]);
        (leaving.metric("arbiter_live_battles") > 1.0
            && full.metric("arbiter_refusals_total{code=\"unavailable\"}") > 0.0)
            .then_some(())
    });
    leaving.signal(Signal::TERM);
    assert!(leaving.process.wait().unwrap().success());
    for battle in battles {
        relay(&battle, &events[100..]);
        assert_eq!(battle.end(PATIENCE).await.unwrap().status(), Status::Settled);
    }
}

#[tokio::test]
async fn with_no_arbiter_the_client_hands_the_record_back() {
    let server = Server::start(&[]);
    server.signal(Signal::STOP);
    let events = honest_duel("alone");
    let battle = open(&Client::new([&server.address]).unwrap(), &events, "alone");
    relay(&battle, &events);
    battle.report(Report { seat: 1, digest: vec![0; 1 << 25], ..Report::default() });
    let unsettled = battle.end(Duration::from_millis(200)).await.unwrap_err();
    assert_eq!(unsettled.refusal, None);
    server.signal(Signal::CONT);
    let verdict = arbiter_sdk::verify(&mut server.calls().await, &unsettled.record).await.unwrap();
    assert_eq!((verdict.status(), verdict.seats[1].dropped["report"]), (Status::Settled, 1));
}

#[tokio::test]
async fn the_client_reports_a_refusal_and_keeps_the_record() {
    let server = Server::start(&[]);
    let events = with_setup(&honest_duel("golf"), |setup| setup.mode = "golf".into());
    let mut battle = open(&Client::new([&server.address]).unwrap(), &events, "golf");
    assert!(matches!(battle.news().await, News::Refused(refusal) if refusal.code() == RefusalCode::BadSetup));
    relay(&battle, &events);
    assert_eq!(battle.end(PATIENCE).await.unwrap_err().record.decoded().unwrap().count(), events.len());
}

#[tokio::test(flavor = "multi_thread")]
async fn a_stream_that_never_reads_holds_up_no_other() {
    let server = Server::start(&[]);
    let mut deaf = server.stream().await;
    // Each of these is answered with an error: 20 MB in all, which is more than the windows hold.
    let stray = Batch { battle_id: "x".repeat(200), first_event: 1, ..Batch::default() };
    (0..400).for_each(|_| deaf.requests.send(vec![stray.clone(); 100].into_iter().collect()).unwrap());
    eventually(|| (server.metric("arbiter_refusals_total{code=\"event_gap\"}") > 15_000.0).then_some(()));
    let mut other = server.stream().await;
    other.send_all(&honest_duel("heard"));
    assert_eq!(other.verdict().await.status(), Status::Settled);

    let mut errors = 0;
    while errors < 40_000 {
        errors += deaf.responses.message().await.unwrap().unwrap().notices.len();
    }
    assert_eq!(errors, 40_000);
}

#[test]
fn every_battle_can_desync_at_once() {
    let server = Server::start(&[]);
    let lines = server.json(&["bots", "--scenario", "extra-random", "--battles", "40", "--seconds", "15"]);
    let named = lines.iter().filter(|line| {
        line["verdict"]["status"] == "settled" && line["verdict"].to_string().contains("fx/spark")
    });
    assert_eq!(named.count(), 40);
}
