//! Telemetry, from the bots' simulated networks to a reader of the record.

use arbiter::bots::{Plan, Scenario, play};
use arbiter_proto::event::Kind;
use arbiter_proto::{Event, Summary, Telemetry};
use arena::Mode;
use sim_core::telemetry::{Count, Label, Series, Side, Statistics};

use crate::harness::*;

pub fn statistics(events: &[Event], seat: u32) -> Statistics {
    Telemetry::total(events.iter().filter_map(|event| match &event.kind {
        Some(Kind::Telemetry(telemetry)) if telemetry.seat == seat => Some(telemetry),
        _ => None,
    }))
}

#[test]
fn bots_measure_everything_and_play_the_same_battle_without() {
    let plan = Plan { seconds: 15, ..Plan::new(Scenario::GodMode, Mode::Team, "measured") };
    let (with, without) = (play(&plan).unwrap(), play(&Plan { telemetry: false, ..plan.clone() }).unwrap());
    assert_eq!(with.events, play(&plan).unwrap().events);
    assert_eq!(edit(&with.events, |kind| !matches!(kind, Kind::Telemetry(_))), without.events);
    assert_eq!(with.assessed.assessment, without.assessed.assessment);
    for seat in 0..4 {
        let Statistics { labels, started_at_ms, counts, series } = statistics(&with.events, seat);
        assert!(labels.keys().eq(Label::ALL) && series.keys().eq(Series::ALL) && started_at_ms.is_some());
        assert!(Count::UP.iter().chain(&Count::DOWN).all(|count| counts.contains_key(count)));
        assert!(counts[&Count::NormalReleases] > 100 && counts[&Count::Drops] == 0);
    }
}

#[test]
fn a_quitter_counts_as_dropped() {
    let events = battle(Scenario::Quitter, Mode::Duel, "dropped").events;
    let drops: u64 = (0..2).map(|seat| statistics(&events, seat).counts[&Count::Drops]).sum();
    assert_eq!(drops, 1);
}

#[test]
fn a_client_cannot_speak_for_the_server_invent_names_or_give_impossible_figures() {
    let truth = Statistics {
        labels: [(Label::Location, "Beijing".into())].into(),
        counts: [(Count::Drops, 1)].into(),
        ..Statistics::default()
    };
    let labels = [("location", "Mars"), ("server_location", "Moon"), ("os", "a\nb"), ("mood", "fine")];
    let ping = Summary { count: 2, min: 5, max: 9, capped_sum: 19, ..Summary::default() };
    let lies = Telemetry {
        labels: labels.map(|(name, text)| (name.into(), text.into())).into(),
        counts: [("drops".into(), 7), ("up_lost".into(), 7), ("wins".into(), 7)].into(),
        series: [("ping_us".into(), ping)].into(),
        started_at_ms: Some(1),
        ..Telemetry::default()
    };
    assert_eq!(Telemetry::total([&Telemetry::of(0, Side::Server, truth.clone()), &lies]), truth);
}
