//! Waiting out a database that cannot be written, so that a short outage costs no second replay.

use std::time::{Duration, Instant};

use arbiter_proto::{Refusal, RefusalCode, Verdict};

use super::{Assessed, Engine};
use crate::metrics::SERVER;

/// The pause between a waiting verdict's tries.
const RETRY: Duration = Duration::from_millis(500);
/// After this long the battle is handed back, since another replica may be able to store it.
const WAIT: Duration = Duration::from_secs(30);
/// The most verdicts that wait.
const WAITING: usize = 10_000;

/// How many verdicts may wait: few enough to leave most places to the battles being played.
pub(super) fn places(max_battles: usize) -> usize {
    (max_battles / 4).min(WAITING)
}

impl Engine {
    /// As [`settle`](Self::settle), trying again for as long as there is time and room.
    pub(super) async fn settle_patiently(&self, assessed: Assessed) -> Result<Verdict, Refusal> {
        let is_outage = |settled: &Result<Verdict, Refusal>| {
            settled.as_ref().is_err_and(|refusal| refusal.code() == RefusalCode::Unavailable)
        };
        let (since, mut settled) = (Instant::now(), self.settle(assessed.clone()).await);
        if is_outage(&settled)
            && let Ok(_place) = self.waiting.try_acquire()
        {
            SERVER.verdicts_waiting.inc();
            while is_outage(&settled)
                && since.elapsed() < WAIT
                && !self.is_out_of_memory()
                && self.draining.run_until_cancelled(tokio::time::sleep(RETRY)).await.is_some()
            {
                settled = self.settle(assessed.clone()).await;
            }
            SERVER.verdicts_waiting.dec();
        }
        settled
    }
}
