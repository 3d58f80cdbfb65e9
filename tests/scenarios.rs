//! How each situation is ruled. The battles are really played; some records are then altered.

use arbiter::bots::{Plan, Scenario, play, trial};
use arbiter_proto::Ruling::{Cheated, Clean, Desynced, Suspect, Unverified};
use arbiter_proto::event::Kind;
use arbiter_proto::*;
use arena::Mode::{self, Duel, Dungeon, Team};
use arena::input::Input;
use arena::{Arena, Skill};
use sim_core::{Logged, Reporter, Simulation};

use crate::harness::*;

/// Plays the scenario in each mode. The outcome must be the truth, unflawed seats clean, and the
/// flawed ones `expected`. Returns their findings.
#[track_caller]
fn flawed_seats_are(expected: Ruling, scenario: Scenario) -> Vec<Finding> {
    let mut findings = Vec::new();
    for (mode, seats) in [(Duel, 2), (Team, 4), (Dungeon, 3)] {
        let played =
            play(&Plan { seats: Some(seats), seconds: 20, ..Plan::new(scenario, mode, "row") }).unwrap();
        let (assessment, truth) = (assess(&played.events), played.truth);
        assert_eq!((assessment.status(), &assessment.outcome), (Status::Settled, &truth.outcome));
        for seat in assessment.seats {
            let is_flawed = truth.culprits.contains(&seat.seat) || truth.bugged.contains(&seat.seat);
            assert_eq!(
                seat.ruling(),
                if is_flawed { expected } else { Clean },
                "{scenario} {mode:?} {seat:?}"
            );
            findings.extend(seat.findings);
        }
    }
    findings
}

#[track_caller]
fn assert_settled(events: &[Event], expected: &[Ruling]) -> Assessment {
    let assessment = assess(events);
    assert_eq!(
        (assessment.status(), &*rulings(&assessment.seats)),
        (Status::Settled, expected),
        "{assessment:#?}"
    );
    assessment
}

/// A faultless client of this seat, stopped after `frame`.
fn client_at<S: Simulation>(events: &[Event], seat: u32, frame: u32) -> (S, Reporter) {
    let (mut game, mut reporter) =
        (S::start(&setup_of(events).for_game(Some(seat))).unwrap(), Reporter::new(seat, 30));
    frames_of(events).take(frame as usize).for_each(|frame| _ = reporter.step(&mut game, frame));
    (game, reporter)
}

fn report_at(events: &[Event], seat: u32, frame: u32) -> Report {
    let (game, reporter) = client_at::<Arena>(events, seat, frame);
    Report { frames_crc: None, ..Report::of(seat, reporter.report(&game)) }
}

fn seat_of(kind: &Kind) -> Option<u32> {
    match kind {
        Kind::Report(Report { seat, .. })
        | Kind::Claim(Claim { seat, .. })
        | Kind::Evidence(Evidence { seat, .. }) => Some(*seat),
        _ => None,
    }
}

fn loser(events: &[Event]) -> u32 {
    assess(events).outcome.unwrap().seats.iter().position(|seat| seat.result() == Standing::Loss).unwrap()
        as u32
}

fn victory_of(winner: u32, seats: u32) -> Option<Outcome> {
    let result = |seat| if seat == winner { Standing::Win } else { Standing::Loss };
    Some(Outcome {
        seats: (0..seats)
            .map(|seat| SeatOutcome { result: result(seat).into(), ..Default::default() })
            .collect(),
    })
}

fn only(seat: u32, ruling: Ruling) -> [Ruling; 2] {
    [0, 1].map(|other| if other == seat { ruling } else { Clean })
}

#[test]
fn honest_and_flaky_clients_are_clean() {
    assert_eq!(flawed_seats_are(Clean, Scenario::Honest), []);
    assert_eq!(flawed_seats_are(Clean, Scenario::Flaky), []);
}

#[test]
fn a_silent_seat_is_unverified() {
    let mut found = rulings(&assess(&battle(Scenario::Silent, Team, 1).events).seats);
    found.sort();
    assert_eq!(found, [Clean, Clean, Clean, Unverified]);
}

#[test]
fn a_quitter_loses_and_commits_no_offence() {
    let events = battle(Scenario::Quitter, Duel, 1).events;
    let quitter =
        events.iter().find_map(|e| if let Some(Kind::Presence(p)) = e.kind { Some(p.seat) } else { None });
    assert_eq!(Some(loser(&events)), quitter);
    assert!(assess(&events).seats.iter().all(|seat| seat.ruling() <= Unverified && seat.findings.is_empty()));
}

#[test]
fn a_skill_pressed_on_cooldown_is_ignored() {
    let mut press = Vec::new();
    Input::Cast(Skill::Slash).push(0, &mut press);
    let events = honest_duel("cooldown");
    let (mut arena, mut too_soon) = (client_at::<Arena>(&events, 0, 0).0, 0);
    for frame in frames_of(&events) {
        too_soon += usize::from(arena.world.heroes[0].cooldowns[0] > 1 && frame.starts_with(&press));
        arena.step(frame, &mut Default::default());
    }
    assert!(too_soon > 0);
    assert_settled(&events, &[Clean, Clean]);
}

#[test]
fn a_final_md5_alone_is_enough() {
    let events = with_setup(&edit(&honest_duel("md5"), |kind| seat_of(kind).is_none()), |setup| {
        setup.report_interval = Some(0)
    });
    let claim = |seat| {
        let (game, reporter) = client_at::<Logged<Arena>>(&events, seat, u32::MAX);
        Claim { outcome: None, ..Claim::of(seat, reporter.claim(&game).unwrap()) }
    };
    assert_eq!(claim(0).final_digest.len(), 16);
    let logged = || arbiter::Builds::default().with::<Logged<Arena>>("arena", "1.0", "logged");
    let assessment = assess_on(logged(), &adding(&events, [claim(0), claim(1)]));
    assert_eq!((assessment.status(), rulings(&assessment.seats)), (Status::Settled, vec![Clean, Clean]));
    let wrong = Claim { final_digest: vec![7; 16], ..claim(1) };
    assert_eq!(rulings(&assess_on(logged(), &adding(&events, [claim(0), wrong])).seats), [Clean, Desynced]);
}

#[test]
fn facts_alone_are_enough() {
    let bare = |events: &[Event]| {
        edit(events, |kind| {
            if let Kind::Report(report) = kind {
                (report.digest, report.frames_crc) = Default::default();
            }
            !matches!(kind, Kind::Claim(_) | Kind::Evidence(_))
        })
    };
    assert_settled(&bare(&honest_duel("facts")), &[Clean, Clean]);
    let cheat = battle(Scenario::GodMode, Duel, "facts");
    assert_settled(&bare(&cheat.events), &only(cheat.truth.culprits[0], Suspect));
}

#[test]
fn the_win_stands_if_the_winner_leaves_or_the_battle_server_dies() {
    let events = honest_duel("victory");
    let (before, winner) = (assess(&events), 1 - loser(&events));
    let leaves = edit(&events, |kind| {
        if let Kind::Frames(run) = kind
            && run.first == before.frames + 1
        {
            Input::Leave.push(winner as u8, &mut run.frames[0]);
        }
        true
    });
    let dies = abandoned(&events[..=index_of_frame(&events, before.frames)]);
    for after in [assess(&leaves), assess(&dies)] {
        assert_eq!((after.status(), &after.outcome), (Status::Settled, &before.outcome));
    }
}

#[test]
fn a_player_who_joins_in_mid_battle_is_clean() {
    let events =
        edit(&honest_duel("late"), |kind| !matches!(kind, Kind::Report(r) if r.seat == 1 && r.frame < 200));
    assert_settled(&adding(&events, [Presence { seat: 1, frame: 200, left: false }]), &[Clean, Clean]);
}

#[test]
fn a_seat_that_rejoins_and_reports_again_is_healed() {
    let events = honest_duel("healed");
    let diverged = [90, 120].map(|frame| Report { seat: 1, frame, digest: vec![1; 8], ..Report::default() });
    let finding = &assert_settled(&adding(&events, diverged), &[Clean, Desynced]).seats[1].findings[0];
    assert_eq!((finding.last_match, finding.first_mismatch, finding.healed), (Some(60), Some(90), true));
}

#[test]
fn reports_off_the_interval_are_checked() {
    let events = honest_duel("odd");
    assert_settled(
        &adding(&events, [report_at(&events, 0, 47), report_at(&events, 1, 101)]),
        &[Clean, Clean],
    );
    let mut boosted = report_at(&events, 1, 101);
    boosted.facts[0] += 50;
    let finding = &assert_settled(&adding(&events, [boosted]), &[Clean, Suspect]).seats[1].findings[0];
    assert_eq!((&*finding.name, finding.first_mismatch), ("hp", Some(101)));
}

#[test]
fn a_difference_within_the_margin_or_against_the_seat_is_no_gain() {
    let events = honest_duel("margin");
    for (change, ruling) in [(2, Desynced), (-400, Desynced), (3, Suspect)] {
        let mut report = report_at(&events, 0, 60);
        report.facts[0] += change;
        assert_settled(&adding(&events, [report]), &[ruling, Clean]);
    }
}

#[test]
fn memory_edits_are_suspect_with_the_fact_and_both_values() {
    use Scenario::*;
    for (scenario, fact) in
        [(GodMode, "hp"), (DamageBoost, "attack"), (NoCooldown, "_cooldown"), (EndlessBuff, "fury_")]
    {
        for finding in flawed_seats_are(Suspect, scenario) {
            let values = [finding.reported, finding.expected].map(|value| value.unwrap().to_string());
            assert_says(&finding.detail, &[fact, &values[0], &values[1]]);
            assert!(finding.frame > finding.last_match && finding.frame <= finding.first_mismatch);
        }
    }
}

#[test]
fn a_forged_result_is_cheated() {
    assert!(
        flawed_seats_are(Cheated, Scenario::ForgedResult).iter().all(|f| f.cause() == Cause::ForgedClaim)
    );
}

#[test]
fn a_false_claim_without_a_digest_to_prove_it_is_only_suspect() {
    let played = battle(Scenario::ForgedResult, Duel, "unproven");
    let events = edit(&played.events, |kind| {
        if let Kind::Claim(claim) = kind {
            claim.final_digest.clear();
        }
        true
    });
    assert_settled(&events, &only(played.truth.culprits[0], Suspect));
}

#[test]
fn an_illegal_input_is_cheated_with_the_frame_and_the_rule() {
    for finding in flawed_seats_are(Cheated, Scenario::IllegalInput) {
        assert_says(&finding.detail, &[&format!("frame {}", finding.frame.unwrap()), &finding.name]);
        assert!(finding.name.len() > 10);
    }
}

#[test]
fn a_junk_digest_for_frame_0_does_not_excuse_an_illegal_input() {
    let played = battle(Scenario::IllegalInput, Duel, "excuse");
    let seat = played.truth.culprits[0];
    assert_settled(
        &adding(&played.events, [Report { seat, digest: vec![9; 8], ..Report::default() }]),
        &only(seat, Cheated),
    );
}

#[test]
fn a_rage_desync_leaves_the_loss_standing() {
    flawed_seats_are(Desynced, Scenario::RageDesync);
    let played = battle(Scenario::RageDesync, Duel, 1);
    assert_eq!(loser(&played.events), played.truth.culprits[0]);
}

#[test]
fn three_who_agree_cannot_outvote_one_who_matches_the_shadow() {
    for mode in [Team, Dungeon] {
        let played = battle(Scenario::Outvoted, mode, 1);
        let assessment = assess(&played.events);
        assert_eq!((assessment.status(), &assessment.outcome), (Status::Settled, &played.truth.outcome));
        assert!(
            assessment
                .seats
                .iter()
                .all(|seat| (seat.ruling() == Clean) != played.truth.culprits.contains(&seat.seat))
        );
    }
}

#[test]
fn a_claim_of_a_win_in_mid_battle_does_not_end_it() {
    let events = honest_duel("early");
    let seat = loser(&events);
    let claim = Claim {
        seat,
        frame: 100,
        final_digest: report_at(&events, seat, 100).digest,
        outcome: victory_of(seat, 2),
    };
    let (early, honest) =
        (assert_settled(&adding(&events, [claim.clone()]), &only(seat, Cheated)), assess(&events));
    assert_eq!((early.frames, early.outcome), (honest.frames, honest.outcome));
    // Seeing a defeat early, as a quitter does, is no offence.
    assert_settled(&adding(&events, [Claim { outcome: victory_of(1 - seat, 2), ..claim }]), &[Clean, Clean]);
}

#[test]
fn a_solo_claim_of_a_win_while_the_shadow_fights_on_is_incomplete() {
    let events =
        play(&Plan { seats: Some(1), ..Plan::new(Scenario::Honest, Dungeon, "solo") }).unwrap().events;
    let claim = Claim { seat: 0, frame: 200, final_digest: vec![3; 8], outcome: victory_of(0, 1) };
    let assessment =
        assess(&[&events[..=index_of_frame(&events, 200)], &[claim.into(), End::default().into()]].concat());
    assert_eq!(
        (assessment.status(), assessment.reason(), assessment.outcome),
        (Status::Incomplete, Reason::Unfinished, None)
    );
}

#[test]
fn huge_malformed_and_endless_reports_are_dropped_and_counted() {
    let events = honest_duel("flood");
    let report = |digest: usize, facts: usize| Report {
        seat: 1,
        frame: 30,
        digest: vec![1; digest],
        facts: vec![i64::MIN; facts],
        frames_crc: None,
    };
    let junk: [Event; 4] = [
        report(1 << 20, 0).into(),
        report(33, 0).into(),
        Evidence { seat: 1, trace: vec![0xff; 100], cut: false }.into(),
        Claim { seat: 1, outcome: victory_of(0, 9), ..Claim::default() }.into(),
    ];
    let dropped = &assert_settled(&adding(&events, junk), &[Clean, Clean]).seats[1].dropped;
    assert_eq!(*dropped, [("report".into(), 2), ("evidence".into(), 1), ("claim".into(), 1)].into());

    let flooded = assert_settled(&adding(&events, vec![report(8, 250); 14_000]), &[Clean, Desynced]);
    assert!(flooded.seats[1].dropped["report"] > 500 && flooded.seats[0].dropped.is_empty());
}

#[test]
fn an_extra_random_draw_is_named_with_its_frame_and_call_site() {
    for finding in flawed_seats_are(Desynced, Scenario::ExtraRandom) {
        let frame = finding.frame.unwrap();
        assert_eq!(
            finding.detail,
            format!(
                "frame {frame}: the client drew from the random stream at `fx/spark`; the shadow did not"
            )
        );
        assert!(finding.context.len() > 2);
    }
}

#[test]
fn float_drift_names_the_first_field() {
    assert!(
        flawed_seats_are(Desynced, Scenario::FloatDrift)
            .iter()
            .all(|f| ["hero.x", "hero.y"].contains(&&*f.name))
    );
}

#[test]
fn an_unstable_order_is_desynced() {
    assert_eq!(flawed_seats_are(Desynced, Scenario::UnstableOrder).len(), 3);
}

#[test]
fn known_causes_are_named() {
    use Scenario::*;
    for (scenario, cause) in
        [(SeedRounding, Cause::Setup), (LostFrame, Cause::FramesConsumed), (OffByOne, Cause::OffByOne)]
    {
        assert_eq!(
            flawed_seats_are(Desynced, scenario).iter().map(Finding::cause).collect::<Vec<_>>(),
            [cause; 3]
        );
    }
}

#[test]
fn without_evidence_a_divergence_is_only_a_window() {
    let played = play(&Plan { evidence: false, ..Plan::new(Scenario::FloatDrift, Duel, "bare") }).unwrap();
    let seat = played.truth.bugged[0] as usize;
    let (finding, real) =
        (&played.assessed.assessment.seats[seat].findings[0], played.truth.seats[seat].diverged_at);
    assert!(finding.frame.is_none() && finding.last_match < real && real <= finding.first_mismatch);
}

#[test]
fn a_wrong_shadow_is_held_and_blames_nobody() {
    for mode in Mode::ALL {
        let assessment = assess(&battle(Scenario::WrongShadow, mode, 1).events);
        assert_eq!((assessment.status(), assessment.reason()), (Status::Held, Reason::ShadowDisputed));
        assert!(assessment.seats.iter().all(|seat| seat.ruling() == Unverified));
    }
}

#[test]
fn one_account_in_two_seats_cannot_hold_a_battle() {
    let events = battle(Scenario::WrongShadow, Duel, "twins").events;
    let twins =
        with_setup(&events, |setup| setup.seats.iter_mut().for_each(|seat| seat.player_id = "twin".into()));
    assert_ne!(assess(&twins).status(), Status::Held);
}

#[test]
fn with_no_build_the_clients_are_compared_with_each_other() {
    let unknown = |scenario, mode| {
        let played = battle(scenario, mode, "peers");
        let assessment = assess(&with_setup(&played.events, |setup| setup.build = "9".into()));
        assert_eq!((assessment.status(), assessment.reason()), (Status::Held, Reason::UnknownBuild));
        (assessment.seats, played.truth.bugged)
    };
    assert!(unknown(Scenario::Honest, Team).0.iter().all(|seat| seat.findings.is_empty()));
    let (seats, bugged) = unknown(Scenario::ExtraRandom, Team);
    assert!(
        seats.iter().all(|seat| seat.ruling() == if bugged == [seat.seat] { Desynced } else { Unverified })
    );
    // One against one, either could be the wrong one.
    let (seats, _) = unknown(Scenario::ExtraRandom, Duel);
    assert!(seats.iter().all(|seat| seat.ruling() == Unverified && seat.findings[0].cause() == Cause::Peers));
}

#[test]
fn a_short_trial_keeps_every_promise() {
    let rows = trial::run(60, 7, || ()).unwrap();
    assert_eq!(rows.iter().flat_map(trial::Row::failures).collect::<Vec<_>>(), [""; 0]);
    assert_eq!(rows.iter().map(|row| row.tally.battles).sum::<u64>(), 120);
}
