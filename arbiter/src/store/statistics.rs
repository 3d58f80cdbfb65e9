//! Each battle's row of statistics.

use prost::Message;
use sim_core::telemetry::Statistics;
use sqlx::query_scalar;

use super::hours::Changes;
use super::packed::{Measured, Rulings};
use super::writer::Value::{Bytes, Number, Text};
use super::writer::Writer;
use super::{Revision, Store, StoreError, decode, sought, timed};

/// Stores a revision's rulings and telemetry in place of the battle's earlier ones.
pub(super) async fn write(
    writer: &mut Writer<'_>,
    Revision { verdict, statistics, .. }: &Revision,
    first_ruled_at: i64,
    changes: &mut Changes,
) -> sqlx::Result<()> {
    let (at, id) = (Number(first_ruled_at), Text(&verdict.battle_id));
    if verdict.revision > 1 {
        let select = "SELECT rulings FROM statistics WHERE first_ruled_at = $1 AND battle_id = $2";
        for before in writer.run(select, &[at, id]).await? {
            changes.count(first_ruled_at, &decode(&before.get::<Vec<u8>>(0)?)?, -1);
        }
    }
    let rulings = Rulings::from(verdict);
    changes.count(first_ruled_at, &rulings, 1);
    let insert =
        "INSERT INTO statistics (first_ruled_at, battle_id, rulings, telemetry) VALUES ($1, $2, $3, $4)
         ON CONFLICT (first_ruled_at, battle_id) DO UPDATE SET rulings = excluded.rulings, telemetry =
             CASE WHEN length(excluded.telemetry) > 0 THEN excluded.telemetry ELSE statistics.telemetry END";
    let telemetry = Measured::pack(statistics.as_deref().unwrap_or_default()).encode_to_vec();
    writer.run(insert, &[at, id, Bytes(&rulings.encode_to_vec()), Bytes(&telemetry)]).await.map(drop)
}

impl Store {
    /// Each seat's telemetry, even once the record has expired. Empty if the battle has no verdict.
    pub async fn statistics(&self, battle_id: &str) -> Result<Vec<Statistics>, StoreError> {
        let select = "SELECT telemetry FROM statistics WHERE battle_id = $1
                      AND first_ruled_at = (SELECT first_ruled_at FROM battles WHERE battle_id = $1)";
        let select = query_scalar::<_, Vec<u8>>(select).bind(sought(battle_id));
        let telemetry = timed(select.fetch_optional(&self.pool)).await?.unwrap_or_default();
        Ok(decode::<Measured>(&telemetry)?.unpack())
    }
}
