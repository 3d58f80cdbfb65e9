//! Committing revisions. Those that arrive together share a transaction, and so a disk sync.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use arbiter_proto::Verdict;
use futures::FutureExt;
use futures::future::OptionFuture;
use sqlx::pool::PoolConnection;
use sqlx::{Any, AnyPool, Connection};
use tokio::sync::{mpsc, oneshot, watch};

use super::writer::{Writer, failure};
use super::{PATIENCE, Revision, Store, StoreError, connect, within, write};
use crate::metrics::SERVER;

/// The most revisions in one transaction.
pub(super) const GROUP: usize = 64;
/// A transaction gets a second more for each time that its records hold this much.
const SLOWEST_BYTES_PER_SECOND: usize = 2 << 20;
/// After a failure, writes fail unasked for this long, so that a queue of them does not wait in turn.
const RESPITE: Duration = Duration::from_millis(250);
/// With nothing to write for this long, an empty transaction finds out whether writing is possible.
const PROBE: Duration = Duration::from_secs(5);

pub(super) type Request = (Revision, oneshot::Sender<Result<Option<Verdict>, StoreError>>);

impl Store {
    /// Returns the verdict once it is durable, or `None` if another writer got there first.
    pub async fn write(&self, revision: Revision) -> Result<Option<Verdict>, StoreError> {
        let (reply, answer) = oneshot::channel();
        _ = self.writes.send((revision, reply)).await;
        answer.await.map_err(|_| sqlx::Error::PoolClosed)?
    }
}

/// Where verdicts go. A connection that has worked is kept, with the pages that it has cached.
pub(super) enum Destination {
    Sqlite(PathBuf, Option<rusqlite::Connection>),
    Postgres(Option<PoolConnection<Any>>),
}

/// Serves until the pool is closed.
pub(super) async fn serve(
    pool: AnyPool,
    committed: watch::Sender<()>,
    mut destination: Destination,
    mut requests: mpsc::Receiver<Request>,
) {
    let (mut group, mut failure) = (Vec::new(), None::<(Instant, StoreError)>);
    SERVER.store_up.set(1);
    loop {
        let waiting = tokio::time::timeout(PROBE, requests.recv_many(&mut group, GROUP));
        if let Err(_) | Ok(Ok(0)) = pool.close_event().do_until(waiting).await {
            // SQLite's last connection writes its log into the database as it closes.
            if let Destination::Sqlite(_, Some(connection)) = destination {
                pool.close().await;
                _ = tokio::task::spawn_blocking(|| drop(connection)).await;
            }
            return;
        }
        let (revisions, replies): (Vec<Revision>, Vec<_>) = group.drain(..).unzip();
        if let Some((_, error)) = failure.as_ref().filter(|(at, _)| at.elapsed() < RESPITE) {
            replies.into_iter().for_each(|reply| _ = reply.send(Err(error.clone())));
            continue;
        }
        let bytes: usize = revisions.iter().flat_map(|r| &r.record).map(|record| record.0.len()).sum();
        let limit = PATIENCE + Duration::from_secs((bytes / SLOWEST_BYTES_PER_SECOND) as u64);
        let written = within(limit, destination.commit(&pool, revisions)).await.map_err(StoreError::from);
        match (&written, &failure) {
            (Err(error), None) => tracing::error!(%error, "verdicts cannot be stored"),
            (Ok(_), Some(_)) => tracing::info!("verdicts can be stored again"),
            _ => {}
        }
        failure = written.as_ref().err().map(|error| (Instant::now(), error.clone()));
        SERVER.store_up.set(written.is_ok().into());
        match written {
            Ok(verdicts) => {
                committed.send_replace(());
                replies.into_iter().zip(verdicts).for_each(|(reply, verdict)| _ = reply.send(Ok(verdict)));
            }
            Err(error) => replies.into_iter().for_each(|reply| _ = reply.send(Err(error.clone()))),
        }
    }
}

impl Destination {
    async fn commit(
        &mut self,
        pool: &AnyPool,
        revisions: Vec<Revision>,
    ) -> sqlx::Result<Vec<Option<Verdict>>> {
        let _timer = (!revisions.is_empty()).then(|| SERVER.store_commit.start_timer());
        match self {
            Self::Sqlite(file, kept) => {
                let (file, old, (caller, _waiting)) = (file.clone(), kept.take(), oneshot::channel());
                let committing = tokio::task::spawn_blocking(move || {
                    let mut connection = old.map_or_else(|| connect::direct(&file), Ok).map_err(failure)?;
                    let verdicts =
                        transact(&mut Writer::Direct(&mut connection), revisions, caller).now_or_never();
                    Ok::<_, sqlx::Error>((verdicts.expect("a direct connection never waits")?, connection))
                });
                let (verdicts, connection) = committing.await.map_err(|_| sqlx::Error::WorkerCrashed)??;
                *kept = Some(connection);
                Ok(verdicts)
            }
            Self::Postgres(kept) => {
                let (mut old, mut new) = (kept.take(), None);
                let mut transaction = match OptionFuture::from(old.as_mut().map(|old| old.begin())).await {
                    Some(Ok(transaction)) => transaction,
                    _ => new.insert(pool.acquire().await?).begin().await?,
                };
                let verdicts = write::revisions(&mut Writer::Pooled(&mut transaction), revisions).await?;
                transaction.commit().await?;
                *kept = new.or(old);
                Ok(verdicts)
            }
        }
    }
}

/// After an error the connection must be dropped, which rolls back.
async fn transact(
    writer: &mut Writer<'_>,
    revisions: Vec<Revision>,
    caller: oneshot::Sender<()>,
) -> sqlx::Result<Vec<Option<Verdict>>> {
    writer.run("BEGIN IMMEDIATE", &[]).await?;
    let verdicts = write::revisions(writer, revisions).await?;
    // One who gave up waiting has already said that the write failed.
    if caller.is_closed() {
        return Err(sqlx::Error::PoolTimedOut);
    }
    writer.run("COMMIT", &[]).await.map(|_| verdicts)
}
