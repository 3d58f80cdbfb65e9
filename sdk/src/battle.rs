//! A battle server's handle on one battle.

use std::time::Duration;

use arbiter_proto::{
    Alert, Claim, Event, Evidence, NoSnapshot, Presence, Record, Refusal, Report, Snapshot, Source,
    Telemetry, Verdict,
};
use tokio::sync::mpsc;

use crate::Client;
use crate::roster::Key;

/// How long the client goes on trying to deliver a battle that was dropped without an end.
const DROPPED_PATIENCE: Duration = Duration::from_secs(600);

/// What the arbiter says while a battle runs. After a change of arbiter it may say it again.
#[derive(Clone, Debug, PartialEq)]
pub enum News {
    /// A seat has diverged or broken a rule. Ask it for the evidence named, if any is.
    Alert(Box<Alert>),
    /// The shadow reached an outcome at this frame. Wait a moment for claims, then end the battle.
    Decided(u32),
    /// The answer to [`Battle::ask_snapshot`].
    Snapshot(Result<Snapshot, NoSnapshot>),
    /// This battle will get no verdict. [`Battle::end`] hands its record back.
    Refused(Refusal),
}

/// A battle that got no verdict.
#[derive(thiserror::Error)]
#[error("{}", .refusal.as_ref().map_or("no arbiter answered in time", |refusal| &refusal.message))]
pub struct Unsettled {
    /// Why not; `None` if no arbiter answered in time.
    pub refusal: Option<Refusal>,
    /// The whole battle, to be saved and given to [`verify`](crate::verify) or `arbiter verify`.
    pub record: Record,
}

impl std::fmt::Debug for Unsettled {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Unsettled").field("refusal", &self.refusal).finish_non_exhaustive()
    }
}

/// An open battle. Dropping it without [`end`](Self::end) seals it as abandoned.
///
/// Set the `seat` of whatever a client sent from its connection, never from its own word. What is
/// over that seat's budget is dropped, and counted in the verdict.
pub struct Battle {
    pub(crate) client: Client,
    pub(crate) key: Key,
    pub(crate) news: mpsc::UnboundedReceiver<News>,
    pub(crate) ended: bool,
}

impl Battle {
    /// Adds the next frame: the bytes that were broadcast to the clients.
    pub fn frame(&self, frame: &[u8]) {
        self.client.roster.lock().write(self.key, |log| log.push_frame(frame));
    }

    /// Notes that a seat left, joined or came back.
    pub fn presence(&self, presence: Presence) {
        self.client.roster.lock().write(self.key, |log| {
            log.push(&presence.into());
            Ok(())
        });
    }

    /// Passes on a client's report.
    pub fn report(&self, report: Report) {
        self.pass_on(report.seat, Source::Report, &report.into());
    }

    /// Passes on a client's answer to an [`Alert`].
    pub fn evidence(&self, evidence: Evidence) {
        self.pass_on(evidence.seat, Source::Evidence, &evidence.into());
    }

    /// Passes on a client's claim.
    pub fn claim(&self, claim: Claim) {
        self.pass_on(claim.seat, Source::Claim, &claim.into());
    }

    /// Passes on a seat's statistics. Clear `from_server` in those that its client sent.
    pub fn telemetry(&self, telemetry: Telemetry) {
        self.pass_on(telemetry.seat, Source::Telemetry, &telemetry.into());
    }

    fn pass_on(&self, seat: u32, source: Source, event: &Event) {
        self.client.roster.lock().write(self.key, |log| {
            log.push_from_client(seat, source, event);
            Ok(())
        });
    }

    /// Asks for the shadow's state after the latest frame. The answer is a [`News::Snapshot`], which
    /// comes at once if no arbiter has the battle. Requests that overlap share one answer.
    pub fn ask_snapshot(&self) {
        self.client.roster.lock().ask_snapshot(self.key);
    }

    /// The next news, if there is any.
    pub fn try_news(&mut self) -> Option<News> {
        self.news.try_recv().ok()
    }

    /// Waits for the next news. It is safe to cancel.
    pub async fn news(&mut self) -> News {
        self.news.recv().await.expect("the roster holds the sender until the battle ends")
    }

    /// Seals the record now. The future gives the stored verdict or, if none has come within
    /// `patience`, the record.
    pub fn end(mut self, patience: Duration) -> impl Future<Output = Result<Verdict, Unsettled>> {
        self.ended = true;
        let fate = self.client.roster.lock().end(self.key, false, patience);
        let client = self.client.clone();
        async move {
            let fate = fate.await.expect("the roster lives while `client` does");
            drop(client);
            fate.map_err(|(log, refusal)| Unsettled { refusal, record: log.record() })
        }
    }
}

impl Drop for Battle {
    fn drop(&mut self) {
        if !self.ended {
            drop(self.client.roster.lock().end(self.key, true, DROPPED_PATIENCE));
        }
    }
}
