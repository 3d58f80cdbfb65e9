//! Input past a limit. Each is refused before it has cost much time or memory.

use std::time::Duration;

use arbiter_proto::*;
use prost::Message;
use prost::encoding::{WireType, encode_key, encode_varint};
use tonic::Code;

use crate::harness::*;

/// A server that has refused all that is sent here stays under this.
const MEMORY_MIB: u64 = 256;
/// In CPU time, for a debug build, so that a busy machine changes nothing.
const TIME: Duration = Duration::from_secs(20);

/// An event of this kind whose field `part` is there, empty, as often as fits in `bytes`.
fn stuffed(kind: u32, part: u8, bytes: usize) -> Vec<u8> {
    let (body, mut event) = ([part << 3 | 2, 0].repeat(bytes / 2 - 50), Vec::new());
    encode_key(kind, WireType::LengthDelimited, &mut event);
    encode_varint(body.len() as u64, &mut event);
    [event, body].concat()
}

/// A file of `first`, and then `repeated` until it would unpack to 64 GiB.
fn bomb(first: &[u8], repeated: &[u8]) -> Vec<u8> {
    let file = |event: &[u8], times| {
        let mut journal = Journal::default();
        (0..times).for_each(|_| journal.push_encoded(event));
        journal.record().0
    };
    let times = (8 << 20) / (repeated.len() + 1) + 1;
    let header = b"ARBITER\x01".len();
    [&file(first, 1)[..], &file(repeated, times)[header..].repeat(8 << 10)].concat()
}

#[test]
fn a_file_that_unpacks_to_far_more_than_its_size_is_refused() {
    let dir = tempfile::tempdir().unwrap();
    let setup = honest_duel("bomb")[0].encode_to_vec();
    let frame = Event::from(Frames { first: 1, frames: vec![vec![0; 1 << 20]] }).encode_to_vec();
    let seats =
        format!("{{\"arbiter_record\":1}}\n{{\"setup\":{{\"seats\":[{}{{}}]}}}}", "{},".repeat(5 << 20));
    // A zstd frame that asks for a window of 1 GiB.
    let window = b"ARBITER\x01\x28\xb5\x2f\xfd\x00\xa0\x09\x00\x00\x00";
    for (name, bytes, cause) in [
        ("zeros.arb", bomb(&setup, &[]), "event 1 is empty"),
        ("event.arb", bomb(&setup, &vec![0; 9 << 20]), "the limit is 8388608"),
        ("frame.arb", bomb(&setup, &frame), "the limit is 65536"),
        ("total.arb", bomb(&setup, &oversized_telemetry()), "4294967296 bytes"),
        ("seats.arb", bomb(&stuffed(1, 9, 8 << 20), &[]), "too many seats"),
        ("window.arb", window.into(), "too much memory"),
        ("seats.jsonl", seats.into(), "objects and lists"),
        ("line.jsonl", vec![b' '; 33 << 20], "longer than"),
    ] {
        let path = dir.path().join(name);
        std::fs::write(&path, bytes).unwrap();
        // The kernel enforces both bounds: passing either kills the process.
        let limited =
            format!("ulimit -d {} && ulimit -t {} && exec \"$@\"", MEMORY_MIB << 10, TIME.as_secs());
        let mut verify = std::process::Command::new("sh");
        verify.args(["-c", &limited, "sh", env!("CARGO_BIN_EXE_arbiter"), "verify", text(&path)]);
        // By default the allocator reserves a gibibyte at a time, which the limit would count.
        finish(verify.env("MIMALLOC_ARENA_RESERVE", "0").env("RAYON_NUM_THREADS", "1")).fails_with(&[cause]);
    }
}

/// Over its seat's budget, so it is dropped and the reading goes on.
fn oversized_telemetry() -> Vec<u8> {
    Event::from(Telemetry { labels: [("a".into(), "a".repeat(4 << 20))].into(), ..Telemetry::default() })
        .encode_to_vec()
}

#[tokio::test]
async fn a_message_that_decodes_to_far_more_than_its_size_is_refused() {
    let server = Server::start(&[]);
    let (events, size) = (honest_duel("excess"), limits::MESSAGE_BYTES);
    let upload = async |events: Vec<Vec<u8>>| {
        server
            .calls()
            .await
            .verify(futures::stream::iter([VerifyRequest::from_iter(events)]))
            .await
            .unwrap_err()
    };
    let (setup, empties) = (events[0].encode_to_vec(), vec![Vec::new(); 4 << 20]);
    assert_eq!(upload(vec![vec![0; size]]).await.code(), Code::OutOfRange);
    assert_says(upload(empties.clone()).await.message(), &["more than 1048576 events"]);
    assert_says(upload(vec![stuffed(1, 9, size)]).await.message(), &["too many seats"]);
    assert_says(upload(vec![setup, stuffed(8, 2, size - 1000)]).await.message(), &["event 1"]);

    let mut stream = server.stream().await;
    stream.requests.send(empties.iter().map(|_| Batch::default()).collect::<ShadowRequest>()).unwrap();
    assert_says(stream.responses.message().await.unwrap_err().message(), &["more than 131072 batches"]);
    assert_eq!(server.verify(&events).await.unwrap().status(), Status::Settled);

    let (peak_mib, time) = spent(&server);
    assert!(peak_mib < MEMORY_MIB && time < TIME);
}

#[tokio::test]
async fn a_client_that_floods_holds_little_more_memory_than_its_budget() {
    let events = honest_duel("flood");
    let budget_mib = Source::Report.budget_bytes(setup_of(&events)) as u64 >> 20;
    for facts in [0, 250] {
        let server = Server::start(&[]);
        server.verify(&honest_duel("warm")).await.unwrap();
        let report =
            |n: u32| Report { seat: 1, frame: 10_000 + n, facts: vec![1; facts], ..Report::default() };
        let (before_mib, flood) = (spent(&server).0, adding(&events, (0..70_000).map(report)));
        let verdict = server.verify(&flood).await.unwrap();
        assert!(verdict.seats[1].dropped["report"] > 0 && verdict.seats[0].ruling() == Ruling::Clean);
        // Up to one window of the flood waits in the connection.
        assert!(spent(&server).0 - before_mib < 3 * budget_mib + u64::from(limits::WINDOW_BYTES >> 20));
    }
}

/// Its peak memory in MiB, and its CPU time.
fn spent(server: &Server) -> (u64, Duration) {
    let read = |file| std::fs::read_to_string(format!("/proc/{}/{file}", server.process.id())).unwrap();
    let status = read("status");
    let peak_kib: u64 =
        status.split("VmHWM:").nth(1).unwrap().split_whitespace().next().unwrap().parse().unwrap();
    let ticks: u64 =
        read("stat").split(' ').skip(13).take(2).map(|field| field.parse::<u64>().unwrap()).sum();
    let time = Duration::from_millis(1000 * ticks / rustix::param::clock_ticks_per_second());
    println!("peak {} MiB, {time:?} of CPU time", peak_kib >> 10);
    (peak_kib >> 10, time)
}

#[tokio::test]
async fn a_claim_that_hides_its_seat_behind_a_group_is_dropped() {
    let (server, events) = (Server::start(&[]), honest_duel("group"));
    let claim = Claim { seat: 99, final_digest: vec![1; 8], ..Claim::default() };
    let body = [&[15 << 3 | 3, 15 << 3 | 4], &claim.encode_to_vec()[..]].concat();
    let (mut fields, mut request, length) = (Vec::new(), ShadowRequest::default(), body.len() as u8);
    wire::push_event(&mut fields).extend([length + 2, 6 << 3 | 2, length].iter().chain(&body));
    let battle_id = setup_of(&events).battle_id.as_bytes();
    request.push_batch(wire::BatchView { battle_id, first_event: 1, resume: false, fields: &fields });
    let mut stream = server.stream().await;
    stream.send(&events, 0..1);
    stream.requests.send(request).unwrap();
    stream.send(&[&events[..1], &events].concat(), 2..events.len() + 1);
    assert_eq!(stream.verdict().await.seats[0].dropped["claim"], 1);
}
