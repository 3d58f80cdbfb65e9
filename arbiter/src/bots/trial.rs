//! The seeded trial: many battles of every scenario, each assessed with and without its evidence
//! and compared with the truth.

use std::sync::Arc;

use arbiter_proto::{Assessment, Record, Ruling, Status, event};
use arena::Mode;
use clap::ValueEnum;
use rayon::prelude::*;

use super::{Plan, Scenario, Truth, play};
use crate::engine::assess;
use crate::hosts::Builds;

macro_rules! tally {
    ($($(#[$doc:meta])* $field:ident,)*) => {
        /// Counts over one scenario's battles. "Flawed" seats are its culprits or its bugged.
        #[derive(Clone, Copy, Debug, Default, serde::Serialize)]
        pub struct Tally {
            $($(#[$doc])* pub $field: u64,)*
        }

        impl std::ops::Add for Tally {
            type Output = Self;
            fn add(self, other: Self) -> Self {
                Self { $($field: self.$field + other.$field,)* }
            }
        }
    };
}

tally! {
    /// Battles.
    battles,
    /// Their frames.
    frames,
    /// Settled battles.
    settled,
    /// Battles left incomplete although their frames reach an outcome.
    stranded,
    /// Held battles.
    held,
    /// Settled battles whose outcome is not the truth.
    wrong_outcomes,
    /// Seats with no flaw that were ruled worse than unverified.
    bystanders_blamed,
    /// Flawed seats.
    flawed,
    /// Flawed seats ruled clean.
    clean,
    /// Those of them that had misreported.
    missed,
    /// Flawed seats ruled unverified.
    unverified,
    /// Flawed seats ruled desynced.
    desynced,
    /// Flawed seats ruled suspect.
    suspect,
    /// Flawed seats ruled cheated.
    cheated,
    /// Flawed seats that misreported because their state had diverged.
    divergences,
    /// Those of them whose finding has the exact first frame.
    exact,
}

/// One scenario's results.
#[derive(Clone, Debug)]
pub struct Row {
    /// The scenario.
    pub scenario: Scenario,
    /// Whether the arbiter had the clients' evidence.
    pub evidence: bool,
    /// The counts.
    pub tally: Tally,
}

impl Tally {
    fn of(assessment: &Assessment, truth: &Truth) -> Self {
        let is_settled = assessment.status() == Status::Settled;
        let mut tally = Self {
            battles: 1,
            frames: assessment.frames.into(),
            settled: is_settled.into(),
            stranded: (assessment.status() == Status::Incomplete && truth.outcome.is_some()).into(),
            held: (assessment.status() == Status::Held).into(),
            wrong_outcomes: (is_settled && assessment.outcome != truth.outcome).into(),
            ..Self::default()
        };
        for (seat, real) in assessment.seats.iter().zip(&truth.seats) {
            if !truth.culprits.contains(&seat.seat) && !truth.bugged.contains(&seat.seat) {
                tally.bystanders_blamed += u64::from(seat.ruling() > Ruling::Unverified);
                continue;
            }
            tally.flawed += 1;
            tally.missed += u64::from(seat.ruling() == Ruling::Clean && real.misreported);
            *match seat.ruling() {
                Ruling::Clean => &mut tally.clean,
                Ruling::Unverified | Ruling::Unspecified => &mut tally.unverified,
                Ruling::Desynced => &mut tally.desynced,
                Ruling::Suspect => &mut tally.suspect,
                Ruling::Cheated => &mut tally.cheated,
            } += 1;
            if real.diverged_at.is_some() {
                tally.divergences += 1;
                tally.exact +=
                    u64::from(seat.divergence().is_some_and(|finding| finding.frame == real.diverged_at));
            }
        }
        tally
    }
}

impl Row {
    /// The promises that this row breaks.
    pub fn failures(&self) -> Vec<String> {
        let Self { scenario, evidence, tally } = *self;
        let is_provable = matches!(scenario, Scenario::ForgedResult | Scenario::IllegalInput);
        let expected_held = if scenario == Scenario::WrongShadow { tally.battles } else { 0 };
        let is_lone_bug = scenario.is_bug() && scenario != Scenario::PlatformBug;
        let promises = [
            (tally.wrong_outcomes == 0, "every settled outcome is the truth"),
            (tally.held == expected_held, "a battle is held if the shadow is wrong, and only then"),
            (tally.stranded == 0, "no battle that has an outcome is incomplete"),
            (tally.bystanders_blamed == 0, "no seat without a flaw is blamed"),
            (scenario.is_cheat() || tally.cheated == 0, "no honest seat is cheated"),
            (!scenario.is_cheat() || tally.missed == 0, "no cheat that changed a report is clean"),
            (
                !is_provable || tally.cheated == tally.flawed,
                "every forged result and illegal input is cheated",
            ),
            (
                !evidence || !is_lone_bug || tally.suspect * 1000 <= tally.flawed,
                "at most 0.1% of bugged seats are suspect",
            ),
            (
                !evidence || !scenario.is_memory_edit() || tally.suspect * 100 >= tally.flawed * 99,
                "99% of memory edits are suspect",
            ),
            (
                !evidence || tally.exact * 100 >= tally.divergences * 99,
                "99% of divergences are on their exact frame",
            ),
        ];
        let with = if evidence { "with" } else { "without" };
        let broken = promises.into_iter().filter(|(kept, _)| !kept);
        broken.map(|(_, promise)| format!("{scenario}, {with} evidence, breaks: {promise}")).collect()
    }
}

fn try_one(builds: &Arc<Builds>, plan: &Plan) -> anyhow::Result<[Tally; 2]> {
    let played = play(plan)?;
    let with = Tally::of(&played.assessed.assessment, &played.truth);
    let is_evidence = |event: &arbiter_proto::Event| matches!(event.kind, Some(event::Kind::Evidence(_)));
    if !played.events.iter().any(is_evidence) {
        return Ok([with, with]);
    }
    let stripped: Record = played.events.iter().filter(|event| !is_evidence(event)).collect();
    Ok([with, Tally::of(&assess(builds, &stripped, None)?.assessment, &played.truth)])
}

/// Plays at least `battles` battles on every core, shared evenly among the scenarios and, within
/// each, among the modes that it suits.
pub fn run(battles: u64, seed: u64, on_battle: impl Fn() + Sync) -> anyhow::Result<Vec<Row>> {
    let (builds, scenarios) = (Arc::new(crate::reference_builds()), Scenario::value_variants());
    let mut rows = Vec::new();
    for &scenario in scenarios {
        let modes: Vec<Mode> =
            Mode::ALL.into_iter().filter(|&mode| Plan::new(scenario, mode, 0).seat_range().is_ok()).collect();
        let plan = |number: u64| Plan {
            telemetry: false,
            ..Plan::new(scenario, modes[number as usize % modes.len()], format_args!("trial-{seed}-{number}"))
        };
        let [with, without] = (0..battles.div_ceil(scenarios.len() as u64))
            .into_par_iter()
            .map(|number| try_one(&builds, &plan(number)).inspect(|_| on_battle()))
            .try_reduce(Default::default, |a, b| Ok([a[0] + b[0], a[1] + b[1]]))?;
        rows.extend([(true, with), (false, without)].map(|(evidence, tally)| Row {
            scenario,
            evidence,
            tally,
        }));
    }
    Ok(rows)
}
