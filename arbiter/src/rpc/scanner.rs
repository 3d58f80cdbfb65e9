//! Runs scans of the store, a step at a time, on one thread that gives way to all others. So
//! statistics take none of the network threads' time, and no worker from battles.

use std::sync::Arc;

use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use tokio::runtime::Handle;
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;
use tonic::Status;

use crate::engine::{Duty, Engine, Pool};
use crate::stats::Steps;

/// The most scans at once. Each holds two pages of rows and its groups, and at times a connection.
const SCANS: usize = 8;

pub(super) struct Scanner {
    pool: Arc<Pool>,
    places: Arc<Semaphore>,
    draining: CancellationToken,
}

impl Scanner {
    pub(super) fn new(engine: &Engine) -> Self {
        let (pool, places) = (Pool::new(Duty::Bulk, 1), Semaphore::new(SCANS).into());
        Self { pool, places, draining: engine.draining.clone() }
    }

    /// A step runs only when the caller is ready for more, so one who leaves or stalls costs no work.
    pub(super) fn run<T: Send + 'static>(
        &self,
        steps: Steps<T>,
    ) -> Result<BoxStream<'static, Result<T, Status>>, Status> {
        let place = self.places.clone().try_acquire_owned().map_err(|_| {
            Status::resource_exhausted(format!("{SCANS} requests for statistics are running already"))
        })?;
        let (pool, draining) = (self.pool.clone(), self.draining.clone());
        let batches = stream::try_unfold((steps, place), move |(mut steps, place)| {
            let (pool, runtime, is_stopping) = (pool.clone(), Handle::current(), draining.is_cancelled());
            async move {
                if is_stopping {
                    return Err(Status::unavailable("this arbiter is stopping"));
                }
                let stepped = pool.run(move || (runtime.block_on(steps.try_next()), steps)).await;
                let (batch, steps) =
                    stepped.ok_or_else(|| Status::internal("the arbiter failed; see its log"))?;
                Ok(batch?.map(|batch| (stream::iter(batch).map(Ok), (steps, place))))
            }
        });
        Ok(batches.try_flatten().boxed())
    }
}
