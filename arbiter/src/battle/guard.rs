//! The cohort guard. It runs after the assessment, and can only make a verdict milder.

use arbiter_proto::{Assessment, Cohort, CohortKind, Reason, Ruling, SeatVerdict, Setup, Status, Verdict};

use super::ruling::acquit;

/// The share of a mode's players that must disagree with the shadow before it is doubted.
const MOST: f64 = 0.5;

/// When a cohort trips. It clears at half of each figure.
#[derive(Clone, Copy, Debug)]
pub struct Thresholds {
    /// The fewest distinct players who must have diverged.
    pub players: u32,
    /// The share of a platform's or client build's players who must have.
    pub rate: f64,
}

impl Thresholds {
    /// Whether a cohort with these counts is tripped, given whether it was.
    pub fn trips(&self, cohort: &Cohort) -> bool {
        let rate = if cohort.kind() == CohortKind::Mode { MOST } else { self.rate };
        let diverged = f64::from(cohort.diverged) * if cohort.tripped { 2.0 } else { 1.0 };
        diverged >= f64::from(self.players) && diverged > rate * f64::from(cohort.players)
    }
}

fn mode_name(verdict: &Verdict) -> String {
    let build = verdict.assessment.as_ref().map_or(&verdict.build, |assessment| &assessment.build);
    format!("{build}/{}", verdict.mode)
}

/// The cohorts that a seat of this battle belongs to.
pub fn cohorts_of(verdict: &Verdict, seat: &SeatVerdict) -> [(CohortKind, String); 3] {
    [
        (CohortKind::Platform, seat.platform.clone()),
        (CohortKind::ClientBuild, seat.client_build.clone()),
        (CohortKind::Mode, mode_name(verdict)),
    ]
}

/// Whether an assessed seat counts as diverged in its cohorts; `None` if it says nothing either way.
pub fn observation(assessment: &Assessment, seat: &SeatVerdict) -> Option<bool> {
    let shadow_worked = assessment.status() != Status::Held || assessment.reason() == Reason::ShadowDisputed;
    let diverged = seat.divergence().is_some();
    (shadow_worked && (diverged || seat.ruling() == Ruling::Clean)).then_some(diverged)
}

/// The verdict for an assessment, given the cohorts that are tripped.
pub fn verdict(setup: &Setup, assessment: Assessment, tripped: &[Cohort]) -> Verdict {
    let mut verdict = Verdict {
        battle_id: setup.battle_id.clone(),
        game: setup.game.clone(),
        build: setup.build.clone(),
        mode: setup.mode.clone(),
        status: assessment.status,
        reason: assessment.reason,
        outcome: assessment.outcome.clone(),
        seats: assessment.seats.clone(),
        summary: assessment.summary.clone(),
        assessment: Some(assessment),
        ..Verdict::default()
    };
    for cohort in tripped.iter().filter(|cohort| cohort.game == setup.game) {
        let key = (cohort.kind(), cohort.name.clone());
        let members: Vec<bool> =
            verdict.seats.iter().map(|seat| cohorts_of(&verdict, seat).contains(&key)).collect();
        if !members.contains(&true)
            || verdict.cohorts.iter().any(|known| (known.kind, &known.name) == (cohort.kind, &cohort.name))
        {
            continue;
        }
        verdict.cohorts.push(cohort.clone());
        if cohort.kind() == CohortKind::Mode {
            hold_unconfirmed(&mut verdict, cohort);
        } else {
            let seats = verdict
                .seats
                .iter_mut()
                .zip(members)
                .filter(|(seat, member)| *member && seat.ruling() == Ruling::Suspect);
            seats.for_each(|(seat, _)| lower(seat, cohort));
        }
    }
    verdict
}

fn lower(seat: &mut SeatVerdict, cohort: &Cohort) {
    let Cohort { diverged, players, name, .. } = cohort;
    let kind = cohort.kind().to_string().replace('_', " ");
    seat.set_ruling(Ruling::Desynced);
    seat.summary = format!(
        "Out of sync, like {diverged} of {players} recent players on the {kind} {name:?}, so probably by a bug: {}.",
        seat.findings[0].detail
    );
}

fn hold_unconfirmed(verdict: &mut Verdict, cohort: &Cohort) {
    let is_over = verdict.status() == Status::Settled || verdict.reason() == Reason::Unfinished;
    if is_over && verdict.seats.iter().all(|seat| seat.ruling() != Ruling::Clean) {
        verdict.set_status(Status::Held);
        verdict.set_reason(Reason::ShadowDisputed);
        verdict.summary = format!(
            "Held: no seat confirms the shadow, and {} of {} recent players of this build and mode disagree with it.",
            cohort.diverged, cohort.players
        );
        acquit(&mut verdict.seats);
    }
}
