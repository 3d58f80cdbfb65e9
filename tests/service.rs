//! The gRPC service and the battle server's client, when things go well.

use std::time::Duration;

use arbiter::bots::Scenario;
use arbiter_proto::Ruling::Clean;
use arbiter_proto::event::Kind;
use arbiter_proto::*;
use arbiter_sdk::{Client, News};
use arena::Mode;
use futures::StreamExt;
use tonic::Code;

use crate::harness::*;

#[tokio::test]
async fn a_finding_comes_while_the_battle_runs_and_its_evidence_names_the_cause() {
    let server = Server::start(&[]);
    let played = battle(Scenario::ExtraRandom, Mode::Duel, "live");
    let mut battle = Client::new([&server.address]).unwrap().open(setup_of(&played.events).clone()).unwrap();
    for kind in played.events.into_iter().filter_map(|event| event.kind) {
        match kind {
            Kind::Frames(run) => battle.frame(&run.frames[0]),
            Kind::Report(report) => battle.report(report),
            Kind::Claim(claim) => battle.claim(claim),
            Kind::Evidence(evidence) => {
                let News::Alert(alert) = battle.news().await else { panic!("not an alert") };
                let diverged_at = played.truth.seats[alert.seat as usize].diverged_at.unwrap();
                assert!((alert.evidence_first..=alert.evidence_last).contains(&diverged_at));
                battle.evidence(evidence);
            }
            _ => {}
        }
    }
    assert_eq!(battle.news().await, News::Decided(played.assessed.assessment.frames));
    let verdict = battle.end(PATIENCE).await.unwrap();
    assert_eq!((verdict.revision, verdict.made_final), (1, true));
    assert_says(&verdict.seats[played.truth.bugged[0] as usize].summary, &["fx/spark"]);
}

#[tokio::test]
async fn a_short_last_run_is_stepped_without_a_claim() {
    let server = Server::start(&[]);
    let events = edit(&battle(Scenario::Quitter, Mode::Duel, "short run").events, |kind| {
        !matches!(kind, Kind::Claim(_))
    });
    let last = assess(&events).frames;
    assert_ne!(last % 30, 0);
    let mut stream = server.stream().await;
    stream.send(&events, 0..index_of_frame(&events, last) + 1);
    assert_eq!(stream.decided().await, last);
}

#[tokio::test]
async fn a_battle_resumes_on_a_new_stream_and_hears_what_it_missed() {
    let server = Server::start(&[]);
    let played = battle(Scenario::GodMode, Mode::Duel, "resume");
    let events = played.events;
    let held = events.iter().position(|event| matches!(event.kind, Some(Kind::Evidence(_)))).unwrap();
    let mut first = server.stream().await;
    assert_eq!(first.resume(&events).await, 0);
    first.send(&events, 0..held);
    let alert = first.alert().await;
    drop(first);

    let mut second = server.stream().await;
    assert_eq!(second.resume(&events).await, held);
    assert_eq!(second.alert().await, alert);
    second.send(&events, held..events.len());
    assert_eq!(second.verdict().await.assessment, Some(played.assessed.assessment));
}

#[tokio::test]
async fn a_battle_sent_to_two_replicas_at_once_becomes_final_once() {
    let one = Server::start(&[]);
    let two = Server::on(one.data.clone(), "127.0.0.1:0", &[]);
    let mut streams = [one.stream().await, one.stream().await, two.stream().await];
    for number in 0..5 {
        let events = honest_duel(number);
        streams.iter().for_each(|stream| stream.send_all(&events));
        let first = streams[0].verdict().await;
        assert_eq!([streams[1].verdict().await, streams[2].verdict().await], [first.clone(), first.clone()]);
        assert_eq!((one.verify(&events).await.unwrap(), first.revision), (first, 1));
    }
}

#[tokio::test]
async fn a_fuller_record_supersedes_an_abandoned_one_in_either_order() {
    let server = Server::start(&[]);
    for part_first in [true, false] {
        let whole = honest_duel(part_first);
        let part = abandoned(&whole[..100]);
        if part_first {
            assert_eq!(server.verify(&part).await.unwrap().reason(), Reason::Abandoned);
        }
        let settled = server.verify(&whole).await.unwrap();
        assert_eq!(
            (settled.status(), settled.made_final, settled.revision),
            (Status::Settled, true, 1 + u32::from(part_first))
        );
        assert_eq!(server.verify(&part).await.unwrap(), settled);
    }
}

#[tokio::test]
async fn a_used_id_with_a_different_battle_is_refused() {
    let server = Server::start(&[]);
    let events = honest_duel("used");
    let other_seed = with_setup(&events, |setup| setup.seed += 1);
    let mut stream = server.stream().await;
    stream.send(&events, 0..50);
    stream.send_all(&other_seed);
    assert_eq!(stream.refusal().await.code(), RefusalCode::Conflict);
    stream.send(&events, 50..events.len());
    let stored = stream.verdict().await;

    let mut other_frames = events.clone();
    other_frames[index_of_frame(&events, 20)] = Frames { first: 20, frames: vec![vec![0, 1, 3]] }.into();
    let shorter = [&other_frames[..200], &[End::default().into()]].concat();
    for different in [other_seed, other_frames, shorter] {
        let status = server.verify(&different).await.unwrap_err();
        assert_eq!(status.code(), Code::AlreadyExists);
        assert_says(status.message(), &[&stored.battle_id, "different battle"]);
    }
    assert_eq!(server.verify(&events).await.unwrap(), stored);
}

#[tokio::test]
async fn a_watcher_sees_every_revision_once_from_its_cursor() {
    let server = Server::start(&[]);
    let first = server.verify(&honest_duel(0)).await.unwrap();
    let second = server.verify(&honest_duel(1)).await.unwrap();
    let mut feed = server.watch(first.cursor).await;
    assert_eq!(feed.next().await, Some(second));
    let third = server.verify(&honest_duel(2)).await.unwrap();
    assert_eq!(feed.next().await, Some(third));
}

#[tokio::test]
async fn it_answers_probes_health_checks_and_reflection() {
    use tonic_health::pb::{
        HealthCheckRequest, health_check_response::ServingStatus, health_client::HealthClient,
    };
    use tonic_reflection::pb::v1::server_reflection_client::ServerReflectionClient;
    use tonic_reflection::pb::v1::{ServerReflectionRequest, server_reflection_request::MessageRequest};

    let server = Server::start(&[]);
    assert!(
        ["/live", "/ready"].iter().all(|path| server.get(path).contains("200 OK"))
            && server.get("/other").contains("404")
    );
    assert_eq!(server.metric("arbiter_verdicts_total{status=\"settled\"}"), 0.0);
    server.verify(&honest_duel("metrics")).await.unwrap();
    server.until("arbiter_verdicts_total{status=\"settled\"}", 1.0).await;
    assert_eq!(server.metric("arbiter_rulings_total{ruling=\"clean\"}"), 2.0);

    let channel = tonic::transport::Endpoint::new(format!("http://{}", server.address))
        .unwrap()
        .connect()
        .await
        .unwrap();
    let health = HealthClient::new(channel.clone()).check(HealthCheckRequest::default()).await.unwrap();
    assert_eq!(health.get_ref().status(), ServingStatus::Serving);
    let list = ServerReflectionRequest {
        host: String::new(),
        message_request: Some(MessageRequest::ListServices(String::new())),
    };
    let mut answers = ServerReflectionClient::new(channel)
        .server_reflection_info(futures::stream::iter([list]))
        .await
        .unwrap()
        .into_inner();
    assert_says(&format!("{:?}", answers.next().await), &["arbiter.v1.ArbiterService"]);
}

#[tokio::test]
async fn three_hours_of_a_hundred_seats_fit() {
    const FRAMES: u32 = 3 * 3600 * 30;
    let (server, dir) = (Server::start(&[]), tempfile::tempdir().unwrap());
    let seats = (0..100).map(|seat| Seat { player_id: format!("p{seat}"), ..Seat::default() }).collect();
    let setup = Setup {
        battle_id: "long".into(),
        game: "other".into(),
        build: "1".into(),
        frame_us: 33_333,
        seats,
        ..Setup::default()
    };
    let battle = Client::new([&server.address]).unwrap().open(setup).unwrap();
    for frame in 0..FRAMES {
        battle.frame(&frame.to_le_bytes().repeat(50));
    }
    assert_eq!(battle.end(PATIENCE).await.unwrap().assessment.unwrap().frames, FRAMES);
    let file = dir.path().join("long.arb");
    server.run(&["record", "get", "long", "--out", text(&file)]).ok();
    assert_eq!(server.json(&["verify", text(&file)])[0]["assessment"]["frames"], FRAMES);
}

#[tokio::test]
async fn a_pause_is_no_offence() {
    let server = Server::start(&["--reconnect-grace", "100ms", "--end-grace", "100ms"]);
    let (events, mut stream) = (honest_duel("pause"), server.stream().await);
    stream.send(&events, 0..100);
    // Longer than every limit but the one on silence, whose default is 30 minutes.
    tokio::time::sleep(Duration::from_secs(2)).await;
    stream.send(&events, 100..events.len());
    let verdict = stream.verdict().await;
    assert_eq!(
        (verdict.revision, verdict.status(), rulings(&verdict.seats)),
        (1, Status::Settled, vec![Clean, Clean])
    );
}
