//! What a build must pass before it rules, and what happens to the battles that waited for it.

use std::collections::HashMap;
use std::sync::Arc;

use arbiter_proto::{Reason, Record, ReruleRequest, Ruling, Status};
use futures::StreamExt;
use tokio::runtime::Handle;

use super::{Engine, OperatorError, assess};
use crate::hosts::{Builds, Gate, Opened};
use crate::store::{Store, StoreError};

/// How many waiting battles are ruled at once.
const RERULES: usize = 4;

/// The tests that builds are put to.
#[derive(Default)]
pub struct Gatekeeper {
    /// Whether to skip the samples, for tools that are used to find out why a build fails them.
    pub trusting: bool,
    /// Where names are tied to content. It is asked only from threads that may block.
    pub store: Option<(Store, Handle)>,
}

impl Gate for Gatekeeper {
    fn prove(&self, game: &str, build: &str, opened: &Opened, sample: &Record) -> Result<(), String> {
        if self.trusting {
            return Ok(());
        }
        let named = sample.setup().map_err(|error| error.to_string())?.game;
        if named != game {
            return Err(format!("it is a record of the game {named:?}"));
        }
        let alone = Builds::default().with_opened(game, build, opened.clone()).into();
        let assessment = assess(&alone, sample, Some(build)).map_err(|error| error.to_string())?.assessment;
        let first = assessment.seats.iter().find_map(|seat| Some((seat.seat, seat.findings.first()?)));
        match first {
            Some((seat, finding)) if assessment.reason() != Reason::Nondeterministic => {
                Err(format!("the build does not match seat {seat}'s client: {}", finding.detail))
            }
            _ if assessment.status() == Status::Held => Err(assessment.summary),
            _ if assessment.seats.iter().all(|seat| seat.ruling() != Ruling::Clean) => {
                Err(format!("no client in it confirms the build. Seat 0: {}", assessment.seats[0].summary))
            }
            _ => Ok(()),
        }
    }

    fn pinned(&self, game: &str, build: &str, using: Option<&str>) -> Result<Option<String>, String> {
        let Some((store, runtime)) = &self.store else { return Ok(None) };
        runtime.block_on(store.pinned_build(game, build, using)).map_err(|error| error.to_string())
    }
}

impl Engine {
    /// Rules on the battles that are held for want of a build that is now here. `tried` holds each
    /// build's last cursor, so that a battle which cannot be ruled on is not tried over and over.
    pub(super) async fn rule_on_waiting(
        self: &Arc<Self>,
        tried: &mut HashMap<(String, String), i64>,
    ) -> Result<(), StoreError> {
        let builds = self.builds.list();
        crate::metrics::know_builds(&builds);
        for build in builds.into_iter().filter(|build| build.refused.is_empty()) {
            let cursor = tried.entry((build.game.clone(), build.build.clone())).or_default();
            while let waiting @ [.., (last, _)] =
                &self.store.waiting_for(&build.game, &build.build, *cursor).await?[..]
            {
                let requests: Vec<_> = waiting
                    .iter()
                    .map(|(_, id)| ReruleRequest { battle_id: id.clone(), ..Default::default() })
                    .collect();
                let mut rulings = futures::stream::iter(requests)
                    .map(|request| async move { (self.rerule(&request).await, request.battle_id) })
                    .buffer_unordered(RERULES);
                while let Some((ruled, battle)) = rulings.next().await {
                    match ruled {
                        Ok(_) => {}
                        Err(OperatorError::Store(error)) => return Err(error),
                        Err(error) => {
                            tracing::warn!(battle, %error, "a battle stays held although its build has come")
                        }
                    }
                }
                *cursor = *last;
            }
        }
        Ok(())
    }
}
