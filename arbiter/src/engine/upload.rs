//! A whole record, arriving in parts.

use std::sync::Arc;

use arbiter_proto::{Refusal, RefusalCode, Verdict, VerifyRequest};

use super::{Engine, Inline, Slot, internal_error, noted};
use crate::battle::Battle;

/// An upload. Each part is stepped before the next is read, so none piles up. Dropped, it is forgotten.
pub struct Upload {
    engine: Arc<Engine>,
    battle_id: String,
    inline: Inline,
    slot: Slot,
}

impl Upload {
    /// Begins with the record's first event.
    pub async fn new(engine: Arc<Engine>, first: &[u8]) -> Result<Self, Refusal> {
        let setup = Battle::read_setup(first)
            .map_err(|why| noted("", Refusal::new(RefusalCode::BadSetup, "", why)))?;
        let (battle_id, builds) = (setup.battle_id.clone(), engine.builds.clone());
        let slot = engine.reserve(&battle_id).map_err(|refusal| noted(&battle_id, refusal))?;
        let inline = engine.in_bulk(&battle_id, move || Inline::new(builds, setup)).await?;
        Ok(Self { engine, battle_id, inline, slot })
    }

    /// Takes more events, after the first `skip` of them.
    pub async fn add(self, request: VerifyRequest, skip: usize) -> Result<Self, Refusal> {
        let mut inline = self.inline;
        let stepping =
            move || request.events().skip(skip).try_for_each(|event| inline.accept(event)).map(|()| inline);
        Ok(Self { inline: self.engine.in_bulk(&self.battle_id, stepping).await?, ..self })
    }

    /// Rules on the record, and stores the verdict.
    pub async fn finish(self) -> Result<Verdict, Refusal> {
        let Self { engine, battle_id, inline, slot: _slot } = self;
        let assessed = engine.in_bulk(&battle_id, move || inline.finish()).await?;
        crate::metrics::SERVER.frames.inc_by(assessed.extent.frames.into());
        engine.settle(assessed).await.map_err(|refusal| noted(&battle_id, refusal))
    }
}

impl Engine {
    async fn in_bulk<T: Send + 'static>(
        &self,
        battle_id: &str,
        work: impl FnOnce() -> Result<T, Refusal> + Send + 'static,
    ) -> Result<T, Refusal> {
        let done = self.bulk_pool.run(work).await.unwrap_or_else(|| Err(internal_error(battle_id)));
        done.map_err(|refusal| noted(battle_id, refusal))
    }
}
