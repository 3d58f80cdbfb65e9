//! The rows that a revision writes, and the expiry of records.

use std::sync::Arc;
use std::time::Duration;

use arbiter_proto::{Reason, Record, Setup, Status, Verdict};
use prost::Message;
use sim_core::telemetry::Statistics;
use sqlx::AnyPool;

use super::hours::Changes;
use super::writer::Value::{Bytes, Number, Text};
use super::writer::Writer;
use super::{Store, StoreError, ago_ms, cohorts, now_ms, placeholders, statistics, timed};
use crate::battle::Extent;

/// The size of a record's parts.
const PART_BYTES: usize = 1 << 20;
/// How many records expire in one transaction.
const EXPIRY_GROUP: i64 = 200;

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

impl Store {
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
    let writer = &mut Writer::Pooled(&mut transaction);
    take_cursors(writer, 0).await?;
    let expire = "UPDATE battles SET has_record = 0, aging_since = 0 WHERE battle_id IN
                  (SELECT battle_id FROM battles WHERE aging_since > 0 AND aging_since < $1 LIMIT $2)
                  RETURNING battle_id";
    let expired = writer.run(expire, &[Number(ago_ms(age)), Number(EXPIRY_GROUP)]).await?;
    for row in &expired {
        delete_record(writer, &row.get::<String>(0)?).await?;
    }
    transaction.commit().await?;
    Ok(!expired.is_empty())
}

/// Returns the cursor before those taken. It also locks out other writers until the commit.
async fn take_cursors(writer: &mut Writer<'_>, count: i64) -> sqlx::Result<i64> {
    let take = "UPDATE feed SET last_seq = last_seq + $1 RETURNING last_seq";
    Ok(writer.number(take, &[Number(count)]).await?.ok_or(sqlx::Error::RowNotFound)? - count)
}

/// Returns each as it was written, or `None` if another writer got there first.
pub(super) async fn revisions(
    writer: &mut Writer<'_>,
    revisions: Vec<Revision>,
) -> sqlx::Result<Vec<Option<Verdict>>> {
    let before = take_cursors(writer, revisions.len() as i64).await?;
    let (mut verdicts, mut changes) = (Vec::new(), Changes::default());
    for (cursor, mut revision) in (before + 1..).zip(revisions) {
        (revision.verdict.cursor, revision.verdict.ruled_at_ms) = (cursor, now_ms());
        let written = write(writer, &revision, &mut changes).await?;
        verdicts.push(written.then_some(revision.verdict));
    }
    changes.apply(writer).await.map(|()| verdicts)
}

async fn write(writer: &mut Writer<'_>, revision: &Revision, changes: &mut Changes) -> sqlx::Result<bool> {
    let (verdict, id) = (&revision.verdict, Text(&revision.verdict.battle_id));
    let Some(first_ruled_at) = advance_battle(writer, revision).await? else { return Ok(false) };
    let insert = "INSERT INTO verdicts (seq, battle_id, revision, body) VALUES ($1, $2, $3, $4)";
    let body = verdict.encode_to_vec();
    writer.run(insert, &[Number(verdict.cursor), id, Number(verdict.revision.into()), Bytes(&body)]).await?;
    if let Some(record) = &revision.record {
        if verdict.revision > 1 {
            delete_record(writer, &verdict.battle_id).await?;
        }
        for (part, data) in (0..).zip(record.0.chunks(PART_BYTES)) {
            let insert = "INSERT INTO records (battle_id, part, data) VALUES ($1, $2, $3)";
            writer.run(insert, &[id, Number(part), Bytes(data)]).await?;
        }
    }
    write_seats(writer, verdict).await?;
    statistics::write(writer, revision, first_ruled_at, changes).await?;
    cohorts::observe(writer, verdict, first_ruled_at).await?;
    Ok(true)
}

/// The conditional write. If it takes effect, returns when the battle was first ruled on.
async fn advance_battle(writer: &mut Writer<'_>, revision: &Revision) -> sqlx::Result<Option<i64>> {
    let Revision { verdict, identity, record, .. } = revision;
    let has_finding = verdict.seats.iter().any(|seat| !seat.findings.is_empty());
    let ages = verdict.status() == Status::Settled && !has_finding && verdict.resolution.is_empty();
    let advance =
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
         RETURNING first_ruled_at";
    let values = [
        Text(&verdict.battle_id),
        Number(verdict.revision.into()),
        Number(verdict.cursor),
        Number(verdict.status.into()),
        Text(&verdict.game),
        Text(&verdict.build),
        Number(verdict.ruled_at_ms),
        Bytes(&identity.setup_hash),
        Number(identity.extent.frames.into()),
        Number(identity.extent.crc.into()),
        Number(identity.extent.ended.into()),
        Number(has_finding.into()),
        Number(record.is_some().into()),
        Number(if ages { verdict.ruled_at_ms } else { 0 }),
        Number(verdict.reason.into()),
    ];
    writer.number(advance, &values).await
}

async fn delete_record(writer: &mut Writer<'_>, battle_id: &str) -> sqlx::Result<()> {
    writer.run("DELETE FROM records WHERE battle_id = $1", &[Text(battle_id)]).await.map(drop)
}

async fn write_seats(writer: &mut Writer<'_>, verdict: &Verdict) -> sqlx::Result<()> {
    let faulted =
        verdict.assessment.as_ref().is_some_and(|assessment| assessment.reason() == Reason::SimFault);
    let insert = format!(
        "INSERT INTO seats (player_id, battle_id, seat, ruling, diverged, faulted) VALUES {}
         ON CONFLICT (player_id, battle_id, seat) DO UPDATE SET
             ruling = excluded.ruling, diverged = excluded.diverged, faulted = seats.faulted | excluded.faulted",
        placeholders(verdict.seats.len(), 6)
    );
    let mut values = Vec::new();
    for seat in &verdict.seats {
        values.extend([Text(&seat.player_id), Text(&verdict.battle_id), Number(seat.seat.into())]);
        values.extend([seat.ruling.into(), seat.divergence().is_some().into(), faulted.into()].map(Number));
    }
    writer.run(&insert, &values).await.map(drop)
}
