//! From an assessment, or an operator's word, to a stored revision.

use std::sync::Arc;

use arbiter_proto::{
    CohortKind, Record, Refusal, RefusalCode, ReruleRequest, ReruleResponse, ResolveRequest, Verdict,
};
use sim_core::telemetry::Statistics;

use super::replay::Replay;
use super::{Assessed, Engine, assess};
use crate::battle::{guard, revision};
use crate::store::{Identity, Revision, StoreError, Stored};

/// Why an operator's request was not carried out.
#[derive(Debug, thiserror::Error)]
pub enum OperatorError {
    /// There is no such battle.
    #[error("battle {0:?} has no verdict")]
    Unknown(String),
    /// It does not apply to the battle as it stands.
    #[error("battle {0:?}: {1}")]
    Inapplicable(String, String),
    /// It may succeed later.
    #[error(transparent)]
    Store(#[from] StoreError),
}

impl Engine {
    /// Stores `verdict` as the revision after `before`; `None` if that is no longer the latest.
    async fn revise(
        &self,
        before: Option<&Verdict>,
        verdict: Verdict,
        identity: Identity,
        record: Option<(Record, Arc<[Statistics]>)>,
    ) -> Result<Option<Verdict>, StoreError> {
        let made_final =
            verdict.status().is_final() && before.is_none_or(|before| !before.status().is_final());
        let verdict =
            Verdict { revision: before.map_or(0, |before| before.revision) + 1, made_final, ..verdict };
        let (record, statistics) = record.unzip();
        let seats = statistics.clone().unwrap_or_default();
        let stored = self.store.write(Revision { verdict, identity, record, statistics }).await?;
        if let Some(verdict) = &stored {
            crate::metrics::count_revision(before, verdict, &seats);
            crate::logs::revision(before, verdict);
            if verdict.seats.iter().any(|seat| seat.divergence().is_some()) {
                self.divergences.notify_one();
            }
        }
        Ok(stored)
    }

    /// Stores a battle's verdict, or returns the one that it has if this record adds nothing.
    pub async fn settle(&self, assessed: Assessed) -> Result<Verdict, Refusal> {
        let Assessed { setup, assessment, record, extent, statistics } = assessed;
        let unavailable = |error: StoreError| Refusal::new(RefusalCode::Unavailable, &setup.battle_id, error);
        let fresh = guard::verdict(&setup, assessment, &self.tripped.lock());
        let (identity, mut stored) = (Identity::new(&setup, extent), None::<Stored>);
        loop {
            let verdict = match &stored {
                None => fresh.clone(),
                Some(stored) => {
                    if let Some(how) =
                        self.difference(stored, &identity, &record).await.map_err(unavailable)?
                    {
                        let cause = format!("this id has a verdict for a different battle, with {how}");
                        return Err(Refusal::new(RefusalCode::Conflict, &setup.battle_id, cause));
                    }
                    match revision::after_resend(
                        &stored.verdict,
                        stored.identity.extent,
                        fresh.clone(),
                        extent,
                    ) {
                        Some(verdict) => verdict,
                        None => return Ok(stored.verdict.clone()),
                    }
                }
            };
            let before = stored.as_ref().map(|stored| &stored.verdict);
            match self
                .revise(before, verdict, identity.clone(), Some((record.clone(), statistics.clone())))
                .await
                .map_err(unavailable)?
            {
                Some(verdict) => return Ok(verdict),
                None => stored = self.store.battle(&setup.battle_id).await.map_err(unavailable)?,
            }
        }
    }

    /// Two records are of one battle if their setups are equal and one's frames begin the other's.
    async fn difference(
        &self,
        stored: &Stored,
        identity: &Identity,
        record: &Record,
    ) -> Result<Option<&'static str>, StoreError> {
        if stored.identity.setup_hash != identity.setup_hash {
            return Ok(Some("another setup"));
        }
        let (old, new) = (stored.identity.extent, identity.extent);
        let (longer, shorter) = match new.frames.cmp(&old.frames) {
            std::cmp::Ordering::Equal => return Ok((new.crc != old.crc).then_some("other frames")),
            std::cmp::Ordering::Greater => (Some(record.clone()), old),
            std::cmp::Ordering::Less => (self.store.record(&stored.verdict.battle_id).await?, new),
        };
        // If the longer record has expired, the battle is final and nothing can come of the shorter.
        let Some(longer) = longer else { return Ok(None) };
        let prefix =
            self.bulk_pool.run(move || Replay::extent_until(&longer, shorter.frames).ok()).await.flatten();
        Ok(prefix.is_none_or(|prefix| prefix.crc != shorter.crc).then_some("other frames"))
    }

    async fn stored(&self, battle_id: &str) -> Result<Stored, OperatorError> {
        self.store.battle(battle_id).await?.ok_or_else(|| OperatorError::Unknown(battle_id.into()))
    }

    /// Rules on a stored battle again, by default on the build that last ruled on it.
    pub async fn rerule(self: &Arc<Self>, request: &ReruleRequest) -> Result<ReruleResponse, OperatorError> {
        loop {
            let Stored { verdict: before, identity } = self.stored(&request.battle_id).await?;
            let fresh = self.rule_again(&before, &request.with_build).await?;
            let after =
                revision::after_rerule(&before, fresh).filter(|after| !revision::is_same(after, &before));
            let verdict = match after.clone() {
                None => Some(before.clone()),
                Some(after) if request.dry_run => {
                    Some(Verdict { revision: 0, cursor: 0, made_final: false, ..after })
                }
                Some(after) => self.revise(Some(&before), after, identity, None).await?,
            };
            if verdict.is_some() {
                return Ok(ReruleResponse { before: Some(before), verdict, changed: after.is_some() });
            }
        }
    }

    async fn rule_again(&self, before: &Verdict, with_build: &str) -> Result<Verdict, OperatorError> {
        let cannot = |why: String| OperatorError::Inapplicable(before.battle_id.clone(), why);
        let record = self
            .store
            .record(&before.battle_id)
            .await?
            .ok_or_else(|| cannot("its record has expired".into()))?;
        let last_build = before.assessment.as_ref().map_or(&before.build, |assessment| &assessment.build);
        let build = if with_build.is_empty() { last_build } else { with_build };
        // A bug that excused a seat still excuses it after the cohort has recovered.
        let excuses =
            before.cohorts.iter().filter(|cohort| cohort.kind() != CohortKind::Mode && build == last_build);
        let tripped: Vec<_> = excuses.cloned().chain(self.tripped.lock().iter().cloned()).collect();

        let (builds, game, build) = (self.builds.clone(), before.game.clone(), build.to_owned());
        let assessing = self.bulk_pool.run(move || {
            let _open = builds.open(&game, &build)?;
            assess(&builds, &record, Some(&build)).map_err(|error| error.to_string())
        });
        let assessed = assessing
            .await
            .unwrap_or_else(|| Err("the arbiter failed; see its log".into()))
            .map_err(cannot)?;
        Ok(guard::verdict(&assessed.setup, assessed.assessment, &tripped))
    }

    /// Settles or voids a battle on an operator's word.
    pub async fn resolve(&self, request: &ResolveRequest) -> Result<Verdict, OperatorError> {
        loop {
            let Stored { verdict: before, identity } = self.stored(&request.battle_id).await?;
            let verdict =
                revision::resolved(&before, request.status(), request.outcome.clone(), &request.reason)
                    .map_err(|why| OperatorError::Inapplicable(request.battle_id.clone(), why))?;
            if let Some(verdict) = self.revise(Some(&before), verdict, identity, None).await? {
                return Ok(verdict);
            }
        }
    }
}
