//! Playing battles, altering their records, and giving them to a client.

use std::path::PathBuf;

use arbiter::bots::{Plan, Played, Scenario, play};
use arbiter_proto::event::Kind;
use arbiter_proto::*;
use arbiter_sdk::News;
use arena::Mode;
use tempfile::TempDir;

use super::PATIENCE;

pub fn battle(scenario: Scenario, mode: Mode, name: impl std::fmt::Display) -> Played {
    play(&Plan { seconds: 15, ..Plan::new(scenario, mode, name) }).unwrap()
}

/// Passes recorded events to the client, as their battle server did.
pub fn relay(battle: &arbiter_sdk::Battle, events: &[Event]) {
    events.iter().for_each(|event| arbiter::bots::pass_on(battle, event));
}

/// Opens a recorded battle under another id.
pub fn open(client: &arbiter_sdk::Client, events: &[Event], id: impl ToString) -> arbiter_sdk::Battle {
    client.open(Setup { battle_id: id.to_string(), ..setup_of(events).clone() }).unwrap()
}

/// Waits for a battle's next news, which must be that it is decided.
pub async fn is_decided(battle: &mut arbiter_sdk::Battle) {
    let news = tokio::time::timeout(PATIENCE, battle.news()).await.unwrap();
    assert!(matches!(news, News::Decided(_)), "{news:?}");
}

pub fn honest_duel(name: impl std::fmt::Display) -> Vec<Event> {
    battle(Scenario::Honest, Mode::Duel, name).events
}

pub fn setup_of(events: &[Event]) -> &Setup {
    let Some(Kind::Setup(setup)) = &events[0].kind else { panic!("no setup") };
    setup
}

/// The events for which `keep` holds, with its changes.
pub fn edit(events: &[Event], mut keep: impl FnMut(&mut Kind) -> bool) -> Vec<Event> {
    let mut events = events.to_vec();
    events.retain_mut(|event| keep(event.kind.as_mut().unwrap()));
    events
}

pub fn with_setup(events: &[Event], change: impl Fn(&mut Setup)) -> Vec<Event> {
    let mut setup = setup_of(events).clone();
    change(&mut setup);
    [&[setup.into()], &events[1..]].concat()
}

pub fn named(events: &[Event], id: impl ToString) -> Vec<Event> {
    with_setup(events, |setup| setup.battle_id = id.to_string())
}

/// The start of a battle, sealed as if its battle server had died there.
pub fn abandoned(events: &[Event]) -> Vec<Event> {
    [events, &[End { abandoned: true, ..End::default() }.into()]].concat()
}

/// Without anything about a seat.
pub fn frames_alone(events: &[Event]) -> Vec<Event> {
    edit(events, |kind| matches!(kind, Kind::Setup(_) | Kind::Frames(_) | Kind::End(_)))
}

pub fn frames_of(events: &[Event]) -> impl Iterator<Item = &Vec<u8>> {
    events.iter().flat_map(|event| match &event.kind {
        Some(Kind::Frames(run)) => &run.frames[..],
        _ => &[],
    })
}

/// The events with more put in ahead of the end.
pub fn adding<E: Into<Event>>(events: &[Event], more: impl IntoIterator<Item = E>) -> Vec<Event> {
    let (end, rest) = events.split_last().unwrap();
    rest.iter().cloned().chain(more.into_iter().map(Into::into)).chain([end.clone()]).collect()
}

/// The index of the event that holds this frame.
pub fn index_of_frame(events: &[Event], frame: u32) -> usize {
    events
        .iter()
        .position(|event| matches!(&event.kind, Some(Kind::Frames(run)) if run.first == frame))
        .unwrap()
}

pub fn assess_on(builds: arbiter::Builds, events: &[Event]) -> Assessment {
    arbiter::engine::assess(&builds.into(), &events.iter().collect(), None).unwrap().assessment
}

pub fn assess(events: &[Event]) -> Assessment {
    assess_on(arbiter::reference_builds(), events)
}

pub fn rulings(seats: &[SeatVerdict]) -> Vec<Ruling> {
    seats.iter().map(SeatVerdict::ruling).collect()
}

pub fn save(dir: &TempDir, name: &str, events: &[Event]) -> PathBuf {
    let path = dir.path().join(name);
    events.iter().collect::<Record>().write(&path).unwrap();
    path
}
