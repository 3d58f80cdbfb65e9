//! Writing revisions. Those that arrive together share a transaction, and so a disk sync.

use std::sync::Arc;
use std::time::{Duration, Instant};

use arbiter_proto::{Reason, Record, Setup, Status, Verdict};
use futures::future::OptionFuture;
use prost::Message;
use sim_core::telemetry::Statistics;
use sqlx::pool::PoolConnection;
use sqlx::{Any, AnyConnection, AnyPool, AssertSqlSafe, Connection, query, query_scalar};
use tokio::sync::{mpsc, oneshot, watch};

use super::hours::Changes;
use super::{PATIENCE, Store, StoreError, ago_ms, cohorts, now_ms, placeholders, statistics, timed, within};
use crate::battle::Extent;
use crate::metrics::SERVER;

/// The most revisions in one transaction.
pub(super) const GROUP: usize = 64;
/// The size of a record's parts.
const PART_BYTES: usize = 1 << 20;
/// How many records expire in one transaction.
const EXPIRY_GROUP: i64 = 200;
/// A transaction gets a second more for each time that its records hold this much.
const SLOWEST_BYTES_PER_SECOND: usize = 2 << 20;
/// After a failure, writes fail unasked for this long, so that a queue of them does not wait in turn.
const RESPITE: Duration = Duration::from_millis(250);
/// With nothing to write for this long, an empty transaction finds out whether writing is possible.
const PROBE: Duration = Duration::from_secs(5);

/// What tells a battle from another with the same id, even once its record has expired.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Identity {
    /// Of the setup.
    pub setup_hash: Vec<u8>,
    /// Of the record.
    pub extent: Extent,
}

impl Identity {
    /// The identity of a record with this setup and extent.
    pub fn new(setup: &Setup, extent: Extent) -> Self {
        Self { setup_hash: blake3::hash(&setup.explicit().encode_to_vec()).as_bytes().into(), extent }
    }
}

/// A verdict to store, if the battle is still at the revision before it.
#[derive(Clone, Debug)]
pub struct Revision {
    /// With its `revision` and `made_final` set.
    pub verdict: Verdict,
    /// The battle's, from now on.
    pub identity: Identity,
    /// A record to store with it, in place of any other.
    pub record: Option<Record>,
    /// That record's telemetry, by seat.
    pub statistics: Option<Arc<[Statistics]>>,
}

pub(super) type Request = (Revision, oneshot::Sender<Result<Option<Verdict>, StoreError>>);

impl Store {
    /// Returns the verdict once it is durable, or `None` if another writer got there first.
    pub async fn write(&self, revision: Revision) -> Result<Option<Verdict>, StoreError> {
        let (reply, answer) = oneshot::channel();
        _ = self.writes.send((revision, reply)).await;
        answer.await.map_err(|_| sqlx::Error::PoolClosed)?
    }

    /// Deletes the records of battles that settled with no finding more than `age` ago.
    pub async fn expire_records(&self, age: Duration) -> Result<(), StoreError> {
        while timed(expire_some(&self.pool, age)).await? {
            // SQLite's lock is not fair: leave a gap for verdicts.
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
        Ok(())
    }
}

/// Returns whether there were any.
async fn expire_some(pool: &AnyPool, age: Duration) -> sqlx::Result<bool> {
    let mut transaction = pool.begin().await?;
    take_cursors(&mut transaction, 0).await?;
    let expired: Vec<String> = query_scalar(
        "UPDATE battles SET has_record = 0, aging_since = 0 WHERE battle_id IN
         (SELECT battle_id FROM battles WHERE aging_since > 0 AND aging_since < $1 LIMIT $2)
         RETURNING battle_id",
    )
    .bind(ago_ms(age))
    .bind(EXPIRY_GROUP)
    .fetch_all(&mut *transaction)
    .await?;
    for battle_id in &expired {
        delete_record(&mut transaction, battle_id).await?;
    }
    transaction.commit().await?;
    Ok(!expired.is_empty())
}

pub(super) async fn serve(
    pool: AnyPool,
    mut requests: mpsc::Receiver<Request>,
    committed: watch::Sender<()>,
) {
    let (mut group, mut failure) = (Vec::new(), None::<(Instant, StoreError)>);
    let mut connection = None;
    SERVER.store_up.set(1);
    loop {
        let waiting = tokio::time::timeout(PROBE, requests.recv_many(&mut group, GROUP));
        if let Err(_) | Ok(Ok(0)) = pool.close_event().do_until(waiting).await {
            return;
        }
        let (revisions, replies): (Vec<Revision>, Vec<_>) = group.drain(..).unzip();
        if let Some((_, error)) = failure.as_ref().filter(|(at, _)| at.elapsed() < RESPITE) {
            replies.into_iter().for_each(|reply| _ = reply.send(Err(error.clone())));
            continue;
        }
        let bytes: usize = revisions.iter().flat_map(|r| &r.record).map(|record| record.0.len()).sum();
        let limit = PATIENCE + Duration::from_secs((bytes / SLOWEST_BYTES_PER_SECOND) as u64);
        let written =
            within(limit, commit(&pool, &mut connection, revisions)).await.map_err(StoreError::from);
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

/// Returns the cursor before those taken. It also locks out other writers until the commit.
async fn take_cursors(connection: &mut AnyConnection, count: i64) -> sqlx::Result<i64> {
    let take = query_scalar("UPDATE feed SET last_seq = last_seq + $1 RETURNING last_seq").bind(count);
    let last: Option<i64> = take.fetch_all(connection).await?.pop();
    Ok(last.ok_or(sqlx::Error::RowNotFound)? - count)
}

/// A connection that works is `kept` for the next time, with the pages that it has cached.
async fn commit(
    pool: &AnyPool,
    kept: &mut Option<PoolConnection<Any>>,
    revisions: Vec<Revision>,
) -> sqlx::Result<Vec<Option<Verdict>>> {
    let _timer = (!revisions.is_empty()).then(|| SERVER.store_commit.start_timer());
    let (mut old, mut new) = (kept.take(), None);
    let mut transaction = match OptionFuture::from(old.as_mut().map(|old| old.begin())).await {
        Some(Ok(transaction)) => transaction,
        _ => new.insert(pool.acquire().await?).begin().await?,
    };
    let before = take_cursors(&mut transaction, revisions.len() as i64).await?;
    let (mut verdicts, mut changes) = (Vec::new(), Changes::default());
    for (cursor, mut revision) in (before + 1..).zip(revisions) {
        (revision.verdict.cursor, revision.verdict.ruled_at_ms) = (cursor, now_ms());
        let written = write(&mut transaction, &revision, &mut changes).await?;
        verdicts.push(written.then_some(revision.verdict));
    }
    changes.apply(&mut transaction).await?;
    transaction.commit().await?;
    *kept = new.or(old);
    Ok(verdicts)
}

async fn write(
    connection: &mut AnyConnection,
    revision: &Revision,
    changes: &mut Changes,
) -> sqlx::Result<bool> {
    let verdict = &revision.verdict;
    let Some(first_ruled_at) = advance_battle(connection, revision).await? else { return Ok(false) };
    query("INSERT INTO verdicts (seq, battle_id, revision, body) VALUES ($1, $2, $3, $4)")
        .bind(verdict.cursor)
        .bind(&verdict.battle_id)
        .bind(i64::from(verdict.revision))
        .bind(verdict.encode_to_vec())
        .execute(&mut *connection)
        .await?;
    if let Some(record) = &revision.record {
        if verdict.revision > 1 {
            delete_record(connection, &verdict.battle_id).await?;
        }
        for (part, data) in (0i64..).zip(record.0.chunks(PART_BYTES)) {
            let insert = query("INSERT INTO records (battle_id, part, data) VALUES ($1, $2, $3)");
            insert.bind(&verdict.battle_id).bind(part).bind(data).execute(&mut *connection).await?;
        }
    }
    write_seats(connection, verdict).await?;
    statistics::write(connection, revision, first_ruled_at, changes).await?;
    cohorts::observe(connection, verdict, first_ruled_at).await?;
    Ok(true)
}

/// The conditional write. If it takes effect, returns when the battle was first ruled on.
async fn advance_battle(connection: &mut AnyConnection, revision: &Revision) -> sqlx::Result<Option<i64>> {
    let Revision { verdict, identity, record, .. } = revision;
    let has_finding = verdict.seats.iter().any(|seat| !seat.findings.is_empty());
    let ages = verdict.status() == Status::Settled && !has_finding && verdict.resolution.is_empty();
    let advance = query_scalar(
        "INSERT INTO battles (battle_id, revision, seq, status, game, build, first_ruled_at, setup_hash,
             frames, frames_crc, ended, had_finding, has_record, aging_since, reason)
         VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15)
         ON CONFLICT (battle_id) DO UPDATE SET
             revision = excluded.revision, seq = excluded.seq, status = excluded.status, reason = excluded.reason,
             frames = excluded.frames, frames_crc = excluded.frames_crc, ended = excluded.ended,
             had_finding = battles.had_finding | excluded.had_finding,
             has_record = battles.has_record | excluded.has_record,
             aging_since = excluded.aging_since * (1 - battles.had_finding)
         WHERE battles.revision = excluded.revision - 1
         RETURNING first_ruled_at",
    );
    let advance = advance
        .bind(&verdict.battle_id)
        .bind(i64::from(verdict.revision))
        .bind(verdict.cursor)
        .bind(i64::from(verdict.status))
        .bind(&verdict.game)
        .bind(&verdict.build)
        .bind(verdict.ruled_at_ms)
        .bind(&identity.setup_hash)
        .bind(i64::from(identity.extent.frames))
        .bind(i64::from(identity.extent.crc))
        .bind(i64::from(identity.extent.ended))
        .bind(i64::from(has_finding))
        .bind(i64::from(record.is_some()))
        .bind(if ages { verdict.ruled_at_ms } else { 0 })
        .bind(i64::from(verdict.reason));
    Ok(advance.fetch_all(connection).await?.pop())
}

async fn delete_record(connection: &mut AnyConnection, battle_id: &str) -> sqlx::Result<()> {
    query("DELETE FROM records WHERE battle_id = $1").bind(battle_id).execute(connection).await.map(drop)
}

async fn write_seats(connection: &mut AnyConnection, verdict: &Verdict) -> sqlx::Result<()> {
    let faulted =
        verdict.assessment.as_ref().is_some_and(|assessment| assessment.reason() == Reason::SimFault);
    let mut insert = query(AssertSqlSafe(format!(
        "INSERT INTO seats (player_id, battle_id, seat, ruling, diverged, faulted) VALUES {}
         ON CONFLICT (player_id, battle_id, seat) DO UPDATE SET
             ruling = excluded.ruling, diverged = excluded.diverged, faulted = seats.faulted | excluded.faulted",
        placeholders(verdict.seats.len(), 6)
    )));
    for seat in &verdict.seats {
        insert = insert.bind(&seat.player_id).bind(&verdict.battle_id).bind(i64::from(seat.seat));
        insert = insert
            .bind(i64::from(seat.ruling))
            .bind(i64::from(seat.divergence().is_some()))
            .bind(i64::from(faulted));
    }
    insert.execute(connection).await.map(drop)
}
