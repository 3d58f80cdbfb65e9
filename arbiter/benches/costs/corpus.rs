//! Battles played beforehand, so that making load costs little.

use anyhow::Result;
use arbiter::bots::{Plan, Scenario, play};
use arbiter_proto::event::Kind;
use arbiter_proto::{Record, Setup, wire};
use arena::Mode;
use prost::Message;
use rayon::prelude::*;

/// One in this many is disputed.
const BATTLES: usize = 100;

/// What a battle server sends in one tick: a frame, and whatever came from clients after it.
#[derive(Default)]
pub struct Tick {
    pub fields: Vec<u8>,
    pub events: u64,
    /// Whether it holds the report that starts a divergence.
    pub alerts: bool,
}

pub struct Recording {
    pub setup: Setup,
    pub ticks: Vec<Tick>,
    /// The frames up to the outcome, as one run.
    pub run: Vec<u8>,
    pub frames: u32,
    pub disputed: bool,
    pub record: Record,
}

/// Four-player dungeon battles of about this length.
pub fn dungeons(seconds: u32) -> Result<Vec<Recording>> {
    let record = |number| {
        let scenario = if number == 0 { Scenario::ExtraRandom } else { Scenario::Honest };
        let played = play(&Plan { seats: Some(4), seconds, ..Plan::new(scenario, Mode::Dungeon, number) })?;
        let assessment = &played.assessed.assessment;
        let mismatch =
            assessment.seats.iter().find_map(|seat| Some((seat.seat, seat.divergence()?.first_mismatch?)));
        let (mut ticks, mut run) = (vec![Tick::default()], Vec::new());
        for event in &played.events[1..] {
            if let Some(Kind::Frames(frames)) = &event.kind {
                ticks.push(Tick::default());
                if frames.first <= assessment.frames {
                    sim_core::push_frame(&mut run, &frames.frames[0]);
                }
            }
            let tick = ticks.last_mut().expect("there is one from the start");
            event.encode_length_delimited(wire::push_event(&mut tick.fields))?;
            tick.events += 1;
            tick.alerts |=
                matches!(&event.kind, Some(Kind::Report(r)) if Some((r.seat, r.frame)) == mismatch);
        }
        let (setup, record) = ((*played.assessed.setup).clone(), played.assessed.record);
        Ok(Recording { setup, ticks, run, frames: assessment.frames, disputed: mismatch.is_some(), record })
    };
    (0..BATTLES).into_par_iter().map(record).collect()
}
