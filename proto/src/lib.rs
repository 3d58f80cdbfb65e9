//! The arbiter's protocol: its events, verdicts and gRPC service, and the record file.
//!
//! The types are generated from the `.proto` files in this crate.

mod budget;
mod convert;
mod json;
mod jsonl;
pub mod limits;
mod record;
mod telemetry;
pub mod text;
pub mod wire;

#[allow(missing_docs, clippy::all)]
mod generated {
    tonic::include_proto!("arbiter.v1");
}

pub use budget::{Budgets, Source};
pub use generated::*;
pub use json::Worded;
pub use record::{Events, Journal, Record, RecordError};
pub use telemetry::Tally;
pub use wire::{ShadowRequest, VerifyRequest};

/// The encoded descriptors of the `.proto` files, for gRPC reflection.
pub const DESCRIPTOR: &[u8] = tonic::include_file_descriptor_set!("descriptor");

impl Setup {
    /// The report interval, with its default applied.
    pub fn interval(&self) -> u32 {
        self.report_interval.unwrap_or(30)
    }

    /// The same setup with its default spelled out, so that equal setups encode alike.
    pub fn explicit(&self) -> Self {
        Self { report_interval: Some(self.interval()), ..self.clone() }
    }
}

impl Status {
    /// Whether the outcome can never change again.
    pub fn is_final(self) -> bool {
        self >= Self::Settled
    }
}

impl SeatVerdict {
    /// Where and how the seat's state departed from the shadow's or its peers', if it did.
    pub fn divergence(&self) -> Option<&Finding> {
        self.findings.iter().find(|finding| finding.first_mismatch.is_some())
    }

    /// `None` if too little is known of the seat, and otherwise whether it counts toward the desync
    /// rate: it diverged, and is not taken for a cheat.
    pub fn desynced(&self) -> Option<bool> {
        match self.divergence() {
            Some(_) => Some(!matches!(self.ruling(), Ruling::Suspect | Ruling::Cheated)),
            None => (self.ruling() != Ruling::Unverified).then_some(false),
        }
    }
}

impl Verdict {
    /// `None` if too little is known of every seat, and otherwise whether the battle counts toward
    /// the desync rate: a seat desynced, or the shadow could not reproduce itself.
    pub fn desynced(&self) -> Option<bool> {
        let shadow = (self.reason() == Reason::Nondeterministic).then_some(true);
        self.seats.iter().map(SeatVerdict::desynced).max().flatten().max(shadow)
    }

    /// How the battle ended for one of its seats, if it has an outcome.
    pub fn outcome_of(&self, seat: &SeatVerdict) -> Option<&SeatOutcome> {
        self.outcome.as_ref()?.seats.get(seat.seat as usize)
    }

    /// Whether it holds the battle, and the revision `before` did not, or for another reason.
    pub fn is_newly_held(&self, before: Option<&Self>) -> bool {
        self.status() == Status::Held && before.is_none_or(|before| before.reason != self.reason)
    }
}

impl Cohort {
    /// Its name, for people. Setups that leave out a platform, client build or mode form a cohort too.
    pub fn label(&self) -> String {
        let is_unnamed = self.name.is_empty() || self.kind() == CohortKind::Mode && self.name.ends_with('/');
        format!("{}{}", self.name, if is_unnamed { "(not given)" } else { "" })
    }
}

impl RefusalCode {
    /// Whether sending the same events again can succeed.
    pub fn is_retryable(self) -> bool {
        matches!(self, Self::EventGap | Self::Unavailable)
    }
}

impl Refusal {
    /// A refusal whose message names the battle and the cause.
    pub fn new(code: RefusalCode, battle_id: &str, cause: impl std::fmt::Display) -> Self {
        let id: String = battle_id.chars().take(limits::NAME_BYTES).collect();
        Self { code: code.into(), message: format!("battle {id:?}: {cause}"), events: 0 }
    }
}

impl std::fmt::Display for Refusal {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Refusal {}

impl NoSnapshot {
    /// An answer that gives its cause.
    pub fn new(code: NoSnapshotCode, cause: impl std::fmt::Display) -> Self {
        Self { code: code.into(), message: cause.to_string() }
    }
}

impl From<Refusal> for tonic::Status {
    fn from(refusal: Refusal) -> Self {
        let code = match refusal.code() {
            RefusalCode::Unavailable => tonic::Code::Unavailable,
            RefusalCode::TooLarge => tonic::Code::OutOfRange,
            RefusalCode::Conflict => tonic::Code::AlreadyExists,
            _ => tonic::Code::InvalidArgument,
        };
        Self::new(code, refusal.message)
    }
}
