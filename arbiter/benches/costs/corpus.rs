//! Battles played beforehand, so that making load costs little.

use anyhow::Result;
use arbiter::bots::{Plan, Scenario, play};
use arbiter_proto::event::Kind;
use arbiter_proto::{Claim, End, Event, Frames, Record, Report, Seat, Setup, wire};
use arena::Mode;
use prost::Message;
use rayon::prelude::*;
use sim_core::{Simulation, Trace};

/// What a battle server sends in one tick: a frame, and whatever came from clients after it.
#[derive(Clone, Default)]
pub struct Tick {
    pub fields: Vec<u8>,
    pub events: u64,
    /// Whether it holds the report that starts a divergence.
    pub alerts: bool,
}

#[derive(Clone)]
pub struct Recording {
    pub setup: Setup,
    pub ticks: Vec<Tick>,
    /// The frames up to the outcome, as one run.
    pub run: Vec<u8>,
    pub frames: u32,
    pub disputed: bool,
    pub record: Record,
}

impl Recording {
    /// Of a battle that was decided at `frames`, and in which this seat's report of this frame differs.
    pub fn new(events: &[Event], frames: u32, mismatch: Option<(u32, u32)>) -> Result<Self> {
        let (mut ticks, mut run) = (vec![Tick::default()], Vec::new());
        for event in &events[1..] {
            if let Some(Kind::Frames(event)) = &event.kind {
                ticks.push(Tick::default());
                if event.first <= frames {
                    sim_core::push_frame(&mut run, &event.frames[0]);
                }
            }
            let tick = ticks.last_mut().expect("there is one from the start");
            event.encode_length_delimited(wire::push_event(&mut tick.fields))?;
            tick.events += 1;
            tick.alerts |=
                matches!(&event.kind, Some(Kind::Report(r)) if Some((r.seat, r.frame)) == mismatch);
        }
        let record: Record = events.iter().collect();
        Ok(Self { setup: record.setup()?, ticks, run, frames, disputed: mismatch.is_some(), record })
    }
}

/// A battle of build 1 of any game, in which every seat reports every 30 frames and then claims.
pub fn honest<S: Simulation>(
    setup: Setup,
    seats: u32,
    mut inputs: impl FnMut() -> Vec<u8>,
) -> Result<Recording> {
    let players = (0..seats).map(|seat| Seat { player_id: seat.to_string(), ..Seat::default() }).collect();
    let setup =
        Setup { battle_id: "honest".into(), build: "1".into(), frame_us: 33_333, seats: players, ..setup };
    let mut game = S::start(&setup.for_game(None)).map_err(anyhow::Error::msg)?;
    let (mut events, mut frame, mut run) = (vec![Event::from(setup)], 0, Vec::new());
    while game.outcome().is_none() {
        let inputs = inputs();
        game.step(&inputs, &mut Trace::default());
        sim_core::push_frame(&mut run, &inputs);
        frame += 1;
        events.push(Frames { first: frame, frames: vec![inputs] }.into());
        if frame % 30 == 0 {
            let (digest, frames_crc) = (game.digest(), Some(crc32fast::hash(&std::mem::take(&mut run))));
            for seat in 0..seats {
                let mut facts = Vec::new();
                game.facts(seat, &mut facts);
                events.push(Report { seat, frame, digest: digest.to_vec(), facts, frames_crc }.into());
            }
        }
    }
    let claim = |seat| Claim { seat, frame, final_digest: game.final_digest().to_vec(), outcome: None };
    events.extend((0..seats).map(|seat| claim(seat).into()).chain([End::default().into()]));
    Recording::new(&events, frame, None)
}

/// So many battles of about this length: duels, or others of four players.
pub fn played(
    battles: usize,
    mode: Mode,
    seconds: u32,
    scenario: impl Fn(usize) -> Scenario + Sync,
) -> Result<Vec<Recording>> {
    let record = |number| {
        let seats = (mode != Mode::Duel).then_some(4);
        let played = play(&Plan { seats, seconds, ..Plan::new(scenario(number), mode, number) })?;
        let assessment = &played.assessed.assessment;
        let mismatch =
            assessment.seats.iter().find_map(|seat| Some((seat.seat, seat.divergence()?.first_mismatch?)));
        Recording::new(&played.events, assessment.frames, mismatch)
    };
    (0..battles).into_par_iter().map(record).collect()
}

/// Five-minute dungeons, of which one in a hundred is disputed.
pub fn dungeons() -> Result<Vec<Recording>> {
    played(
        100,
        Mode::Dungeon,
        300,
        |number| if number == 0 { Scenario::ExtraRandom } else { Scenario::Honest },
    )
}
