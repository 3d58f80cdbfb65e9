//! What the engine does for those who look into a battle or a player.

use arbiter_proto::{Cohort, SeatVerdict, Verdict};

use super::Engine;
use crate::battle::guard;
use crate::store::StoreError;

impl Engine {
    /// The cohorts that a seat belongs to, as they stand now.
    pub async fn cohorts_of(&self, verdict: &Verdict, seat: &SeatVerdict) -> Result<Vec<Cohort>, StoreError> {
        let (mut cohorts, tripped) = (Vec::new(), self.tripped());
        for (kind, name) in guard::cohorts_of(verdict, seat) {
            let cohort = self.store.cohort(&verdict.game, kind, &name, self.settings.guard_window).await?;
            let tripped =
                tripped.iter().any(|t| (&t.game, t.kind(), &t.name) == (&verdict.game, kind, &name));
            cohorts.push(Cohort { tripped, ..cohort });
        }
        Ok(cohorts)
    }

    /// Runs `work` where it cannot starve live battles; `None` if it panicked.
    pub async fn run_aside<T: Send + 'static>(&self, work: impl FnOnce() -> T + Send + 'static) -> Option<T> {
        self.bulk_pool.run(work).await
    }
}
