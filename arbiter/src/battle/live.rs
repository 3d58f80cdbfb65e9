//! Following the shadow as it runs, and raising findings while they can still fetch evidence.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use arbiter_proto::wire::ReportView;
use arbiter_proto::{Alert, Cause, Claim, Decided, Finding, Reason, notice};
use prost::Message;
use sim_core::{Digest, Frame, Frames, Sample, Seat, Spec};

use super::dispute::Moment;
use super::said::Said;
use super::tape::SPARE_BYTES;
use super::{Battle, Decision, Run, ruling};

/// The most divergences announced for a seat. Each asks for evidence, which must fit its budget.
const ALERTS: u8 = 6;

/// What is needed only to announce things.
#[derive(Default)]
pub struct Watch {
    /// Claims that the shadow has not reached, by their key in the seat's testimony.
    claims: BTreeSet<((Frame, Vec<u8>), Seat)>,
    /// With no shadow, the first digest heard for each frame.
    digests: BTreeMap<Frame, (Seat, Digest)>,
    /// The decision is kept back until some seat confirms the shadow at this moment or later. If
    /// the shadow is wrong, the battle server must not end the battle on its word.
    disputed_at: Option<Moment>,
    announced: bool,
    /// The divergences that have been announced.
    alerts: Vec<Alert>,
}

impl Battle {
    /// Whether the battle server has been told that the battle is decided.
    pub fn is_announced(&self) -> bool {
        self.watch.announced
    }

    /// Says again what a battle server may have missed while it had no stream: the decision, and the
    /// alerts that are still unanswered.
    pub fn repeat_news(&mut self) {
        let unanswered = |alert: &&Alert| {
            self.seats[alert.seat as usize].exhibits.iter().all(|e| e.last < alert.evidence_first)
        };
        self.news.extend(self.watch.alerts.iter().filter(unanswered).cloned().map(notice::Kind::Alert));
        if let Some(decision) = self.decision.as_ref().filter(|_| self.watch.announced) {
            self.news.push(notice::Kind::Decided(Decided { frame: decision.frame }));
        }
    }

    /// Whether the shadow wants more frames.
    pub fn is_playing(&self) -> bool {
        self.decision.is_none() && self.failure.is_none()
    }

    /// The shadow has started, and this is its state at frame 0.
    pub fn begin(&mut self, spec: Arc<Spec>, sample: &mut Sample) {
        self.spec = spec;
        self.absorb(&Run::default(), sample);
    }

    /// There will be no shadow, or no more of it.
    pub fn fail(&mut self, reason: Reason, detail: String) {
        self.failure = Some((reason, detail));
        for seat in 0..self.seats.len() {
            let heard: Vec<_> =
                self.seats[seat].unchecked.iter().map(|said| (said.frame, said.digest)).collect();
            heard.into_iter().for_each(|(frame, digest)| self.compare_peers(seat as Seat, frame, digest));
        }
        self.hear_early_reports();
    }

    /// The shadow has stepped `run`.
    pub fn absorb(&mut self, run: &Run, sample: &mut Sample) {
        let frame = self.stepped.unwrap_or(0) + sample.stepped;
        self.stepped = Some(frame);
        for violation in sample.violations.drain(..) {
            if let Some(testimony) =
                self.seats.get_mut(violation.seat as usize).filter(|t| t.violation.is_none())
            {
                let finding = Some(ruling::violation_finding(&violation));
                self.news.push(notice::Kind::Alert(Alert {
                    seat: violation.seat,
                    finding,
                    ..Alert::default()
                }));
                testimony.violation = Some(violation);
            }
        }
        if self.checkpoints.offer(frame, sample, || run.crc_after(sample.stepped)) {
            match sample.outcome {
                None => self.expected.publish(&self.checkpoints, frame, self.spec.facts.len()),
                // From now on no report can wait: the decision may be waiting for it, or the end may not come.
                Some(_) => self.expected.withdraw(),
            }
            self.check_filed_reports(frame);
        }
        self.hear_early_reports();
        if let Some(outcome) = sample.outcome.take() {
            self.decision =
                Some(Decision { frame, final_digest: sample.final_digest, outcome: outcome.into() });
            self.watch.disputed_at = self.dispute(&self.weigh_claims(None));
        }
        self.watch_claims();
        self.announce(None);
    }

    fn hear_early_reports(&mut self) {
        let mut early = std::mem::take(&mut self.early);
        for report in Frames(&early).flat_map(ReportView::parse) {
            let seat = report.seat;
            Said::read(report).into_iter().for_each(|said| self.hear_report(seat, said));
        }
        early.clear();
        early.shrink_to(SPARE_BYTES);
        self.early = early;
    }

    fn check_filed_reports(&mut self, frame: Frame) {
        for seat in 0..self.seats.len() {
            let unchecked = &mut self.seats[seat].unchecked;
            if !unchecked.is_empty() {
                let ready: Vec<_> =
                    unchecked.extract_if(Said::from(frame)..Said::from(frame + 1), |_| true).collect();
                ready.into_iter().for_each(|said| self.hear_report(seat as Seat, said));
            }
        }
    }

    pub(super) fn hear_report(&mut self, seat: Seat, said: Said<'_>) {
        let (frame, digest, testimony) = (said.frame, said.digest, &mut self.seats[seat as usize]);
        let Some(mark) = self.checkpoints.mark(frame, seat) else {
            testimony.unchecked.insert(said.into_owned());
            return self.compare_peers(seat, frame, digest);
        };
        let wrong = testimony.check(said, mark, self.spec.facts.len());
        let confirmed = testimony.confirmed.map(Moment::report);
        if wrong {
            self.alert(seat, frame, Cause::State, "its report differs from the shadow");
        }
        self.announce(confirmed);
    }

    /// Hears a report that is known to match in full.
    pub(super) fn hear_match(&mut self, seat: Seat, frame: Frame) {
        self.seats[seat as usize].note_match(frame);
        self.announce(self.seats[seat as usize].confirmed.map(Moment::report));
    }

    pub(super) fn hear_claim(&mut self, claim: Claim) {
        let (key, seat) = ((claim.frame, claim.encode_to_vec()), claim.seat);
        if self.seats[seat as usize].claims.insert(key.clone(), claim).is_none() {
            self.watch.claims.insert((key, seat));
            self.hurry();
            self.watch_claims();
        }
    }

    fn watch_claims(&mut self) {
        let reached = if self.decision.is_some() { Some(Frame::MAX) } else { self.stepped };
        // A claim with no frame is about the end.
        let is_ready = |frame: Frame| Some(frame.wrapping_sub(1)) < reached || reached == Some(Frame::MAX);
        if !self
            .watch
            .claims
            .iter()
            .find(|((frame, _), _)| *frame > 0 || is_ready(0))
            .is_some_and(|(key, _)| is_ready(key.0))
        {
            return;
        }
        let ready: Vec<_> = self.watch.claims.extract_if(.., |(key, _)| is_ready(key.0)).collect();
        for (key, seat) in ready {
            let Some(weight) = self.weigh(&self.seats[seat as usize].claims[&key], None) else { continue };
            let (frame, wrong, confirms) = (weight.frame, weight.is_wrong(), weight.confirms());
            if wrong {
                self.alert(seat, frame, Cause::Claim, "its claim differs from the shadow");
            }
            self.announce(confirms.then_some(Moment::claim(frame)));
        }
    }

    fn announce(&mut self, confirmed: Option<Moment>) {
        if let Some(decision) = &self.decision
            && !self.watch.announced
            && confirmed >= self.watch.disputed_at
        {
            self.watch.announced = true;
            self.news.push(notice::Kind::Decided(Decided { frame: decision.frame }));
        }
    }

    fn compare_peers(&mut self, seat: Seat, frame: Frame, digest: Digest) {
        if digest.is_empty() || !matches!(self.failure, Some((Reason::UnknownBuild, _))) {
            return;
        }
        let (other, theirs) = *self.watch.digests.entry(frame).or_insert((seat, digest));
        if other != seat && theirs != digest {
            for seat in [other, seat] {
                self.alert(seat, frame, Cause::Peers, "its digest differs from another seat's");
            }
        } else if other != seat {
            // Only the evidence window reads these: with no shadow, the ruling does not.
            for seat in [other, seat].into_iter().filter(|_| frame <= self.tape.received()) {
                self.seats[seat as usize].matched.insert(frame);
            }
        }
    }

    /// Announces a mismatch, unless it belongs to a divergence that has been announced.
    fn alert(&mut self, seat: Seat, frame: Frame, cause: Cause, detail: &str) {
        let testimony = &mut self.seats[seat as usize];
        let (count, latest) = testimony.alerts;
        if count == ALERTS {
            return;
        }
        let last_match = testimony.matched.before(frame);
        if count > 0 && frame >= latest && last_match < Some(latest) {
            return;
        }
        testimony.alerts = (count + 1, frame);
        let detail = format!("frame {frame}: {detail}");
        let finding = Finding {
            cause: cause.into(),
            detail,
            last_match,
            first_mismatch: Some(frame),
            ..Finding::default()
        };
        let evidence_first = (last_match.unwrap_or(0) + 1).min(frame);
        let alert = Alert { seat, finding: Some(finding), evidence_first, evidence_last: frame };
        self.watch.alerts.push(alert.clone());
        self.news.push(notice::Kind::Alert(alert));
    }
}
