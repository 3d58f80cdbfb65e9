//! However a battle is delivered, its verdict is the same.

use arbiter::bots::Scenario;
use arbiter_proto::event::Kind;
use arbiter_proto::{Event, Frames, Record};
use arena::Mode;
use clap::ValueEnum;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use sim_core::CosmeticRng;

use crate::harness::*;

fn runner(cases: u32) -> TestRunner {
    TestRunner::new(Config {
        cases,
        rng_seed: RngSeed::Fixed(2),
        failure_persistence: None,
        max_shrink_iters: 0,
        ..Config::default()
    })
}

/// The same battle, with frames regrouped and whatever came from clients moved and repeated.
fn shuffled(events: &[Event], dice: &mut CosmeticRng) -> Vec<Event> {
    let (mut own, mut clients): (Vec<Event>, Vec<&Event>) = (Vec::new(), Vec::new());
    for event in events {
        match (&event.kind, own.last_mut().and_then(|last| last.kind.as_mut())) {
            (Some(Kind::Frames(Frames { frames, .. })), Some(Kind::Frames(last))) if dice.chance(90) => {
                last.frames.extend(frames.clone())
            }
            (Some(Kind::Report(_) | Kind::Claim(_) | Kind::Evidence(_)), _) => clients.push(event),
            _ => own.push(event.clone()),
        }
    }
    for event in clients {
        for _ in 0..dice.range(1, 3) {
            own.insert(dice.range(1, own.len() as i32 - 1) as usize, event.clone());
        }
    }
    own
}

#[test]
fn the_verdict_is_the_same_live_through_verify_and_from_a_file() {
    let (server, dir) = (Server::start(&[]), tempfile::tempdir().unwrap());
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let scenarios = prop::sample::select(Scenario::value_variants());
    let property = |(scenario, dungeon, seed): (Scenario, bool, u64)| {
        let played = battle(scenario, if dungeon { Mode::Dungeon } else { Mode::Team }, seed);
        let (expected, mut dice) = (Some(played.assessed.assessment), CosmeticRng::new(seed));
        let mut copy =
            |id: &str| shuffled(&with_setup(&played.events, |setup| setup.battle_id += id), &mut dice);
        let (live, uploaded, filed) = (copy("-live"), copy("-upload"), copy("-file"));

        runtime.block_on(async {
            let (mut stream, mut sent) = (server.stream().await, 0);
            while sent < live.len() {
                let next = live.len().min(sent + dice.range(1, 60) as usize);
                stream.send(&live, sent.saturating_sub(dice.range(0, 3) as usize)..next);
                sent = next;
            }
            prop_assert_eq!(&stream.verdict().await.assessment, &expected);
            prop_assert_eq!(&server.verify(&uploaded).await.unwrap().assessment, &expected);
            Ok(())
        })?;
        let stored = dir.path().join("stored.arb");
        server.run(&["record", "get", &setup_of(&live).battle_id, "--out", text(&stored)]).ok();
        let file = save(&dir, if seed % 2 == 0 { "a.jsonl" } else { "a.arb" }, &filed);
        for verdict in run(&["verify", text(&file), text(&stored), "--json"]).json() {
            prop_assert_eq!(&verdict["assessment"], &serde_json::to_value(&expected).unwrap());
        }
        Ok(())
    };
    runner(32).run(&(scenarios, any::<bool>(), any::<u64>()), property).unwrap();
}

#[test]
fn a_cut_or_corrupted_record_is_never_ruled_on_as_another() {
    let played = battle(Scenario::GodMode, Mode::Team, "damage");
    let (whole, builds) = (played.assessed.record.0.to_vec(), arbiter::reference_builds().into());
    let assess = |bytes: Vec<u8>| {
        arbiter::engine::assess(&builds, &Record(bytes.into()), None).map(|done| done.assessment)
    };
    let property = |(at, bit): (usize, u8)| {
        prop_assert!(assess(whole[..at].into()).is_err());
        let mut flipped = whole.clone();
        flipped[at] ^= 1 << bit;
        // A few bits of a compressed file mean nothing.
        prop_assert!(assess(flipped).ok().is_none_or(|assessment| assessment == played.assessed.assessment));
        Ok(())
    };
    runner(100).run(&(0..whole.len(), 0..8u8), property).unwrap();
    assert!((1..8).all(|cut| assess(whole[..whole.len() - cut].into()).is_err()));
}

#[test]
fn nothing_that_one_seat_says_changes_the_outcome_or_touches_the_other() {
    let events = honest_duel("hostile");
    let honest = assess(&events);
    let property = |seed: u64| {
        let mut dice = CosmeticRng::new(seed);
        let silent = dice.chance(30);
        let mut frame = |true_frame: u32| {
            [true_frame, true_frame + 1, 0, u32::MAX, dice.range(0, 900) as u32][dice.range(0, 4) as usize]
        };
        let hostile = edit(&events, |kind| {
            match kind {
                Kind::Report(report) if report.seat == 1 => report.frame = frame(report.frame),
                Kind::Claim(claim) if claim.seat == 1 => {
                    claim.frame = frame(claim.frame);
                    claim.outcome.as_mut().unwrap().seats.rotate_left(seed as usize % 2);
                    claim.final_digest.truncate(seed as usize % 11);
                }
                Kind::Report(_) | Kind::Claim(_) => return !silent,
                _ => {}
            }
            true
        });
        let assessment = assess(&hostile);
        prop_assert_eq!((assessment.status, &assessment.outcome), (honest.status, &honest.outcome));
        prop_assert!(
            assessment.seats[0].findings.is_empty() && (silent || assessment.seats[0] == honest.seats[0])
        );
        Ok(())
    };
    runner(100).run(&any::<u64>(), property).unwrap();
}
