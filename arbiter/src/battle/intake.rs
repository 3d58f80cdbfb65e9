//! Taking events in. The battle server's own must be right; a client's are dropped if they are not.

use arbiter_proto::wire::{self, EventView, ReportView};
use arbiter_proto::{Claim, End, Evidence, Presence, Refusal, RefusalCode, Setup, Source, Telemetry, limits};
use prost::Message;
use sim_core::{Digest, Frame, Seat, push_frame};

use super::evidence::Exhibit;
use super::said::Said;
use super::{Battle, OVERDUE_BYTES};

impl Battle {
    /// Reads a battle's first event.
    pub fn read_setup(event: &[u8]) -> Result<Setup, &'static str> {
        match EventView::parse(event) {
            Ok(EventView::Setup(body)) => Setup::decode(body).map_err(|_| "its setup is malformed"),
            // The tag of an event's `setup` field.
            Err(_) if event.first() == Some(&(1 << 3 | 2)) => {
                Err("its setup is malformed, or has too many seats")
            }
            _ => Err("its first event is not a setup"),
        }
    }

    /// Takes the next encoded event. A refused one changes nothing, and may be sent again corrected.
    #[inline]
    pub fn accept(&mut self, event: &[u8]) -> Result<(), Refusal> {
        if self.sealed {
            return Ok(());
        }
        match EventView::parse(event) {
            Ok(EventView::Frames(frames)) => {
                self.tape.push(frames).map_err(|(code, cause)| self.refusal(code, cause))?
            }
            Ok(EventView::Client(source, body)) => self.accept_from_client(source, body, event),
            Ok(EventView::Presence(body)) => self.accept_presence(body, event)?,
            Ok(EventView::End(body)) => self.accept_end(body)?,
            Ok(EventView::Setup(_)) => {
                return Err(self.refusal(
                    RefusalCode::BadSetup,
                    format_args!("event {} is a second setup", self.events),
                ));
            }
            Err(cause) => return Err(self.bad_event(cause)),
        }
        self.events += 1;
        Ok(())
    }

    #[cold]
    fn bad_event(&self, cause: impl std::fmt::Display) -> Refusal {
        self.refusal(RefusalCode::BadEvent, format_args!("event {}: {cause}", self.events))
    }

    fn accept_presence(&mut self, body: &[u8], event: &[u8]) -> Result<(), Refusal> {
        let Presence { seat, frame, left } = Presence::decode(body).map_err(|cause| self.bad_event(cause))?;
        if seat as usize >= self.seats.len() {
            return Err(self.bad_event(format_args!("a presence names seat {seat}, which the setup lacks")));
        }
        // A client causes these by reconnecting, so too many of them must not stop the battle.
        if self.presences < limits::PRESENCES {
            self.presences += 1;
            self.seats[seat as usize].presence.push((frame, left));
            self.keep(event);
        }
        Ok(())
    }

    fn accept_end(&mut self, body: &[u8]) -> Result<(), Refusal> {
        let end = End::decode(body).map_err(|cause| self.bad_event(cause))?;
        for dropped in end.dropped {
            if let Some(source) = Source::ALL.into_iter().find(|source| source.name() == dropped.kind) {
                self.budgets.count_dropped(dropped.seat, source, dropped.count);
            }
        }
        self.seal(end.abandoned);
        Ok(())
    }

    fn accept_from_client(&mut self, source: Source, body: &[u8], event: &[u8]) {
        let (seat, is_whole) = wire::seat_of(body);
        self.admit(seat, source, event, |battle| is_whole && battle.hear(seat, source, body).is_some());
    }

    /// Takes the next event, which is a report that is known to match in full.
    pub(super) fn accept_match(&mut self, seat: Seat, frame: Frame, event: &[u8]) {
        self.admit(seat, Source::Report, event, |battle| {
            battle.hear_match(seat, frame);
            true
        });
        self.events += 1;
    }

    /// Keeps a client's event if its seat can afford it and `hear` can read it.
    #[inline]
    fn admit(&mut self, seat: Seat, source: Source, event: &[u8], hear: impl FnOnce(&mut Self) -> bool) {
        if self.budgets.charge(seat, source, event.len()) && hear(self) {
            self.keep(event);
        } else {
            self.budgets.count_dropped(seat, source, 1);
        }
    }

    /// `None` if the event is malformed.
    fn hear(&mut self, seat: Seat, source: Source, body: &[u8]) -> Option<()> {
        match source {
            Source::Report => {
                let said = Said::read(ReportView::parse(body).ok()?)?;
                // One that is just ahead of the shadow waits as it is, which is cheaper than filing it.
                if Some(said.frame) > self.stepped && said.frame <= self.frames() && self.is_playing() {
                    push_frame(&mut self.early, body);
                } else {
                    self.hear_report(seat, said);
                }
            }
            Source::Claim => {
                let claim = Claim::decode(body).ok()?;
                Digest::new(&claim.final_digest)?;
                match &claim.outcome {
                    Some(outcome) if outcome.seats.len() != self.seats.len() => return None,
                    None if claim.final_digest.is_empty() => return None,
                    _ => self.hear_claim(claim),
                }
            }
            Source::Evidence => {
                let Evidence { trace, cut, .. } = Evidence::decode(body).ok()?;
                let testimony = &mut self.seats[seat as usize];
                if !trace.is_empty() {
                    testimony.exhibits.insert(Exhibit::new(trace)?);
                }
                testimony.evidence_cut |= cut;
            }
            Source::Telemetry => self.seats[seat as usize].tally.add(&Telemetry::decode(body).ok()?),
        }
        Some(())
    }

    fn keep(&mut self, event: &[u8]) {
        if self.journal.is_some() {
            push_frame(&mut self.unwritten, event);
            if self.unwritten.len() > OVERDUE_BYTES {
                self.tape.hurry();
            }
        }
    }
}
