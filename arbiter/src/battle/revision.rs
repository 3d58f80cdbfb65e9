//! How one verdict on a battle may follow another.

use arbiter_proto::{Outcome, Reason, Standing, Status, Verdict};

use super::Extent;

/// What to store when a battle that has a verdict is sent again; `None` leaves the verdict alone.
/// The status only ever moves toward final, so racing writers end alike in any order.
pub fn after_resend(
    stored: &Verdict,
    stored_extent: Extent,
    fresh: Verdict,
    extent: Extent,
) -> Option<Verdict> {
    if extent < stored_extent {
        return None;
    }
    if extent == stored_extent {
        // Another try may find the build or miss the fault, but luck must not lift a doubt.
        let in_doubt = matches!(stored.reason(), Reason::Nondeterministic | Reason::ShadowDisputed);
        return (fresh.status() > stored.status() && !in_doubt).then_some(fresh);
    }
    match stored.status() {
        // What came after a missing end, such as evidence, may change the rulings.
        status if status.is_final() => after_rerule(stored, fresh).filter(|_| !stored_extent.ended),
        status if fresh.status() >= status => Some(fresh),
        _ => Some(Verdict { assessment: fresh.assessment, ..stored.clone() }),
    }
}

/// What a fresh ruling makes of a stored verdict; `None` if it has nothing to add to a final one.
pub fn after_rerule(stored: &Verdict, fresh: Verdict) -> Option<Verdict> {
    if !stored.status().is_final() {
        return Some(fresh);
    }
    let Verdict { seats, assessment, cohorts, .. } = fresh.clone();
    let has_shadow = !matches!(fresh.reason(), Reason::UnknownBuild | Reason::SimFault);
    has_shadow.then(|| Verdict { seats, assessment, cohorts, ..stored.clone() })
}

/// Whether two revisions say the same.
pub fn is_same(a: &Verdict, b: &Verdict) -> bool {
    let Verdict { revision, made_final, ruled_at_ms, cursor, .. } = *a;
    *a == Verdict { revision, made_final, ruled_at_ms, cursor, ..b.clone() }
}

/// An operator's decision, or why it cannot be carried out.
pub fn resolved(
    stored: &Verdict,
    status: Status,
    named: Option<Outcome>,
    reason: &str,
) -> Result<Verdict, String> {
    if stored.status().is_final() {
        return Err(format!("it is already {}, which is final", stored.status()));
    }
    let whose = if named.is_some() { "an outcome that they named" } else { "the shadow's outcome" };
    let (outcome, summary) = match (status, named.or(stored.outcome.clone())) {
        (Status::Void, _) => (None, format!("Voided by an operator: {reason}")),
        (_, None) => return Err("the shadow has no outcome to settle on, so name one".into()),
        (_, Some(outcome)) => {
            let seats = stored.seats.len();
            if outcome.seats.len() != seats
                || outcome.seats.iter().any(|seat| seat.result() == Standing::Unspecified)
            {
                return Err(format!("the outcome must give a result for each of its {seats} seats"));
            }
            (Some(outcome), format!("Settled by an operator, on {whose}: {reason}"))
        }
    };
    Ok(Verdict {
        status: status.into(),
        reason: 0,
        outcome,
        summary,
        resolution: reason.into(),
        ..stored.clone()
    })
}
