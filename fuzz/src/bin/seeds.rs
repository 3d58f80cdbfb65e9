//! Writes each target's first inputs into the folder given, from battles that the bots play.

use std::borrow::Cow;
use std::error::Error;
use std::path::PathBuf;

use arbiter::bots::{Plan, Scenario, play};
use arbiter_fuzz::{ASK, BINARY, FRESH_ID, JSON_LINES, SEATS, join};
use arbiter_proto::{Batch, Event, Setup, ShadowRequest};
use arena::{Arena, Mode};
use clap::ValueEnum;
use prost::Message;
use sim_core::guest::{Exported, Request};
use sim_core::{Ask, Frames};

/// A battle on a stream that breaks halfway and is resumed.
fn requests(events: &[Event]) -> Vec<u8> {
    let request = |first: usize, last: usize, resume| {
        let (battle_id, events) = (FRESH_ID.into(), events[first..last].into());
        ShadowRequest::from_iter([Batch { battle_id, first_event: first as u64, events, resume }])
            .encode_to_vec()
    };
    let (half, all) = (events.len() / 2, events.len());
    join([request(0, half, false), Vec::new(), request(0, 1, true), request(half, all, false)])
}

/// What a guest answers over a whole battle, three frames at a time.
fn answers(setup: &Setup, events: &[Event]) -> Vec<Vec<u8>> {
    let mut guest = Exported::<Arena>::default();
    let mut ask = |request: Request<'_>| {
        let mut bytes = Vec::new();
        request.write(0, &mut bytes);
        guest.request(bytes.len()).copy_from_slice(&bytes);
        guest.answer()[4..].to_vec()
    };
    let start = Request::Start(Cow::Owned(setup.for_game(None)), None);
    let mut answers = Vec::from([Request::Spec, Request::Save, start, Request::Save].map(&mut ask));
    let frames = events.iter().flat_map(|event| match &event.kind {
        Some(arbiter_proto::event::Kind::Frames(run)) => &run.frames[..],
        _ => &[],
    });
    for three in frames.collect::<Vec<_>>().chunks(3) {
        let mut run = Vec::new();
        three.iter().for_each(|frame| sim_core::push_frame(&mut run, frame));
        answers.push(ask(Request::Step(Ask { frames: Frames(&run), ..ASK })));
    }
    answers
}

fn main() -> Result<(), Box<dyn Error>> {
    let corpus = PathBuf::from(std::env::args_os().nth(1).ok_or("name a folder")?);
    let write = |target: &str, name: String, bytes: &[u8]| {
        std::fs::create_dir_all(corpus.join(target))?;
        std::fs::write(corpus.join(target).join(name), bytes)
    };
    let json = tempfile::Builder::new().suffix(".jsonl").tempfile()?;
    for &scenario in Scenario::value_variants() {
        for mode in [Mode::Duel, Mode::Team, Mode::Dungeon] {
            let plan = Plan { battle_id: FRESH_ID.into(), seconds: 5, ..Plan::new(scenario, mode, "seed") };
            if plan.seat_range().is_err() {
                continue;
            }
            let (played, name) = (play(&plan)?, format!("{scenario}-{}", mode.name()));
            let (setup, record) = (&played.assessed.setup, &played.assessed.record);
            let events: Vec<Event> = record.decoded()?.collect::<Result<_, _>>()?;
            let plain = join(events.iter().map(Message::encode_to_vec));
            write("record", name.clone(), &[b"e", &plain[..]].concat())?;
            write("stream", name.clone(), &requests(&events))?;
            if mode == Mode::Duel && setup.seats.len() == SEATS as usize {
                record.write(json.path())?;
                write("record", format!("{name}.arb"), &[&[BINARY], &record.0[..]].concat())?;
                write(
                    "record",
                    format!("{name}.jsonl"),
                    &[vec![JSON_LINES], std::fs::read(&json)?].concat(),
                )?;
                for (number, answer) in answers(setup, &events).iter().enumerate() {
                    write("guest", format!("{name}-{number}"), answer)?;
                }
            }
        }
    }
    Ok(())
}
