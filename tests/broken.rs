//! Rust games that are broken on purpose.

use std::cell::Cell;
use std::sync::atomic::{AtomicI64, Ordering};
use std::time::Duration;

use arbiter::Builds;
use arbiter::tools::{Subject, check::check};
use arbiter_proto::{
    Batch, End, Event, Frames, Reason, Report, Ruling, Seat, Setup, ShadowRequest, Status, notice,
};
use arbiter_sdk::{Address, Client};
use sim_core::{Digest, Hasher, Level, Outcome, SeatOutcome, Simulation, Standing, Trace};
use tokio_stream::wrappers::ReceiverStream;

use crate::harness::*;

static UNSTUCK: std::sync::OnceLock<()> = std::sync::OnceLock::new();

/// Counts to frame 100. At frame 40 it does what its mode says.
struct Counter {
    setup: sim_core::Setup,
    frame: i64,
    sum: i64,
    /// Not saved.
    bonus: i64,
}

impl Simulation for Counter {
    fn start(setup: &sim_core::Setup) -> Result<Self, String> {
        Ok(Self { setup: setup.clone(), frame: 0, sum: 0, bonus: 5 })
    }

    fn step(&mut self, _frame: &[u8], trace: &mut Trace) {
        static GLOBAL: AtomicI64 = AtomicI64::new(0);
        thread_local!(static LOCAL: Cell<i64> = const { Cell::new(0) });
        self.frame += 1;
        self.sum += match &*self.setup.mode {
            _ if self.frame != 40 => 1,
            "panic" => panic!("out of mana"),
            "stuck" => {
                UNSTUCK.wait();
                1
            }
            "global" | "untraced" => GLOBAL.fetch_add(1, Ordering::Relaxed),
            "thread" => LOCAL.replace(LOCAL.get() + 1),
            "viewpoint" => (self.setup.viewpoint == Some(1)).into(),
            "save" => self.bonus,
            "logging" => trace.wants(Level::Sync).into(),
            _ => 1,
        };
        if self.setup.mode != "untraced" {
            trace.note(Level::Sync, "sum", &[self.sum]);
        }
    }

    fn digest(&self) -> Digest {
        Hasher::default().add(&[self.frame, self.sum]).finish()
    }

    fn outcome(&self) -> Option<Outcome> {
        (self.frame == 100)
            .then(|| vec![SeatOutcome { result: Standing::Draw, rank: 1, values: Default::default() }; 2])
    }

    fn save(&self) -> Option<Vec<u8>> {
        Some(vec![self.frame as u8, self.sum as u8])
    }

    fn load(setup: &sim_core::Setup, saved: &[u8]) -> Result<Self, String> {
        Ok(Self { setup: setup.clone(), frame: saved[0].into(), sum: saved[1].into(), bonus: 0 })
    }
}

fn builds() -> Builds {
    Builds::default().with::<Counter>("counter", "1", "test")
}

fn record(mode: &str) -> Vec<Event> {
    let seats = ["a", "b"].map(|id| Seat { player_id: id.into(), ..Seat::default() }).into();
    let setup = Setup {
        battle_id: mode.into(),
        game: "counter".into(),
        build: "1".into(),
        mode: mode.into(),
        frame_us: 1,
        seats,
        ..Setup::default()
    };
    vec![setup.into(), Frames { first: 1, frames: vec![Vec::new(); 100] }.into(), End::default().into()]
}

#[test]
fn a_shadow_that_differs_on_a_second_run_is_held_and_blames_nobody() {
    let report = Report { seat: 0, frame: 60, digest: vec![1; 8], ..Report::default() };
    let assessment = assess_on(builds(), &adding(&record("global"), [report]));
    assert_eq!((assessment.status(), assessment.reason()), (Status::Held, Reason::Nondeterministic));
    assert_eq!(rulings(&assessment.seats), [Ruling::Unverified; 2]);
}

#[tokio::test]
async fn a_stream_is_not_read_faster_than_its_frames_are_stepped() {
    const MEBIBYTES: u32 = 90;
    let data = tempfile::tempdir().unwrap();
    let address: Address = serve_here(builds(), data.path(), 512 << 20).await.0.parse().unwrap();
    let (requests, outgoing) = tokio::sync::mpsc::channel::<ShadowRequest>(1);
    let mut calls = address.connect().await.unwrap();
    let mut responses = calls.shadow(ReceiverStream::new(outgoing)).await.unwrap().into_inner();
    let send = |first_event: u32, event: Event| {
        let (battle_id, first_event) = ("stuck".into(), first_event.into());
        requests.send(
            [Batch { battle_id, first_event, events: vec![event], resume: false }].into_iter().collect(),
        )
    };
    let bulk =
        |number| send(number, Frames { first: 32 * number - 31, frames: vec![vec![0; 32 << 10]; 32] }.into());

    send(0, record("stuck").remove(0)).await.unwrap();
    let mut next = 1;
    while next <= MEBIBYTES && tokio::time::timeout(Duration::from_secs(2), bulk(next)).await.is_ok() {
        next += 1;
    }
    UNSTUCK.set(()).unwrap();
    // A sixteenth of its memory, and the windows and buffers on the way to it.
    assert!(next < 56, "it took {next} MiB");
    for number in next..=MEBIBYTES {
        bulk(number).await.unwrap();
    }
    send(MEBIBYTES + 1, End::default().into()).await.unwrap();
    drop(requests);
    let mut last = None;
    while let Some(mut response) = responses.message().await.unwrap() {
        last = response.notices.pop().and_then(|notice| notice.kind);
    }
    assert!(matches!(&last, Some(notice::Kind::Ruled(ruled)) if ruled.end_received), "{last:?}");
}

#[tokio::test]
async fn a_panic_holds_that_battle_alone() {
    let data = tempfile::tempdir().unwrap();
    let (address, engine) = serve_here(builds(), data.path(), u64::MAX).await;
    let client = Client::new([address]).unwrap();

    let [broken, healthy] =
        ["panic", "healthy"].map(|mode| client.open(setup_of(&record(mode)).clone()).unwrap());
    (0..100).for_each(|_| [&broken, &healthy].iter().for_each(|battle| battle.frame(&[])));
    let held = broken.end(PATIENCE).await.unwrap();
    assert_eq!((held.status(), held.reason()), (Status::Held, Reason::SimFault));
    assert_says(&held.summary, &["frame 40", "out of mana"]);
    assert_eq!(healthy.end(PATIENCE).await.unwrap().status(), Status::Settled);
    assert_eq!(engine.store.player("a").await.unwrap().faulted, 1);
}

#[test]
fn check_names_the_first_frame_and_entry_of_each_kind_of_bug() {
    let check = |mode| {
        check(&Subject::new(&builds(), record(mode).iter().collect(), None).unwrap(), 20, || ()).unwrap()
    };
    let sound = check("sound");
    assert!(sound.difference.is_none() && sound.reloaded && sound.frames == 100);
    for (mode, words) in [
        ("global", ["`sum`", "a second run"]),
        ("thread", ["`sum`", "run"]),
        ("viewpoint", ["`sum`", "seat 1's viewpoint"]),
        ("save", ["`sum`", "saved and loaded"]),
        ("logging", ["digest", "tracing off"]),
        ("untraced", ["digest", "no trace entry"]),
    ] {
        let finding = check(mode).difference.expect(mode);
        assert_eq!(finding.frame, Some(40), "{mode}");
        assert_says(&finding.detail, &words);
    }
}
