//! The counts behind the cohort guard. They are kept here so that replicas agree.

use std::collections::BTreeMap;
use std::time::Duration;

use arbiter_proto::{Cohort, CohortKind, Verdict};
use sqlx::{query, query_as};

use super::writer::Value::{Number, Text};
use super::writer::Writer;
use super::{Store, StoreError, ago_ms, placeholders, timed};
use crate::battle::guard::{self, Thresholds};

/// A cohort is rated on at most this many of its latest players.
const SAMPLE: i64 = 1000;

/// Counts a battle's players in their cohorts. Ruling on an old battle again does not make it new.
pub(super) async fn observe(writer: &mut Writer<'_>, verdict: &Verdict, played_at: i64) -> sqlx::Result<()> {
    let Some(assessment) = &verdict.assessment else { return Ok(()) };
    let mut rows = BTreeMap::new();
    for seat in &assessment.seats {
        let Some(diverged) = guard::observation(assessment, seat) else { continue };
        for (kind, name) in guard::cohorts_of(verdict, seat) {
            *rows.entry((kind as i64, name, &seat.player_id)).or_insert(false) |= diverged;
        }
    }
    if rows.is_empty() {
        return Ok(());
    }
    let insert = format!(
        "INSERT INTO cohort_players (game, kind, name, player_id, seen_at, diverged) VALUES {}
         ON CONFLICT (player_id, game, kind, name) DO UPDATE SET seen_at = excluded.seen_at, diverged = excluded.diverged
         WHERE cohort_players.seen_at <= excluded.seen_at",
        placeholders(rows.len(), 6)
    );
    let mut values = Vec::new();
    for ((kind, name, player_id), &diverged) in &rows {
        values.extend([Text(&verdict.game), Number(*kind), Text(name), Text(player_id)]);
        values.extend([played_at, diverged.into()].map(Number));
    }
    writer.run(&insert, &values).await?;

    let mut touched: Vec<_> =
        rows.iter().filter(|(_, diverged)| **diverged).map(|((kind, name, _), _)| (kind, name)).collect();
    touched.dedup();
    for (kind, name) in touched {
        let mark = "INSERT INTO cohorts (game, kind, name, stale) VALUES ($1, $2, $3, 1)
                    ON CONFLICT (game, kind, name) DO UPDATE SET stale = cohorts.stale + 1";
        writer.run(mark, &[Text(&verdict.game), Number(*kind), Text(name)]).await?;
    }
    Ok(())
}

impl Store {
    /// A cohort's counts over its latest players within `window`. It is not marked as tripped.
    pub async fn cohort(
        &self,
        game: &str,
        kind: CohortKind,
        name: &str,
        window: Duration,
    ) -> Result<Cohort, StoreError> {
        let count = query_as(
            "SELECT COUNT(*), COUNT(CASE WHEN diverged = 1 THEN 1 END) FROM (
                 SELECT diverged FROM cohort_players WHERE game = $1 AND kind = $2 AND name = $3 AND seen_at > $4
                 ORDER BY seen_at DESC LIMIT $5
             ) AS latest",
        );
        let count = count.bind(game).bind(kind as i64).bind(name).bind(ago_ms(window)).bind(SAMPLE);
        let (players, diverged): (i64, i64) = timed(count.fetch_one(&self.pool)).await?;
        let (players, diverged) = (players as u32, diverged as u32);
        Ok(Cohort {
            game: game.into(),
            kind: kind.into(),
            name: name.into(),
            players,
            diverged,
            tripped: false,
        })
    }

    /// Rates again the cohorts that are tripped or have had a divergence, and returns the tripped.
    pub async fn rate_cohorts(
        &self,
        thresholds: Thresholds,
        window: Duration,
    ) -> Result<Vec<Cohort>, StoreError> {
        let select = "SELECT game, kind, name, stale, tripped FROM cohorts WHERE stale > 0 OR tripped = 1
                      ORDER BY game, kind, name";
        let rows: Vec<(String, i64, String, i64, i64)> =
            timed(query_as(select).fetch_all(&self.pool)).await?;
        let mut tripped = Vec::new();
        for (game, kind, name, stale, was) in rows {
            let counts =
                self.cohort(&game, (kind as i32).try_into().unwrap_or_default(), &name, window).await?;
            let mut cohort = Cohort { tripped: was == 1, ..counts };
            cohort.tripped = thresholds.trips(&cohort);
            let changed = cohort.tripped != (was == 1);
            if changed || stale > 0 {
                // If another replica has just done the same, it is the one that raises the alarm.
                let update = query(
                    "UPDATE cohorts SET tripped = $1, stale = stale - $2
                     WHERE game = $3 AND kind = $4 AND name = $5 AND tripped = $6 AND stale >= $2",
                );
                let update = update
                    .bind(i64::from(cohort.tripped))
                    .bind(stale)
                    .bind(&game)
                    .bind(kind)
                    .bind(&name)
                    .bind(was);
                if timed(update.execute(&self.pool)).await?.rows_affected() > 0 && changed {
                    let (kind, state) = (cohort.kind(), if cohort.tripped { "tripped" } else { "cleared" });
                    tracing::warn!(game, %kind, name, cohort.players, cohort.diverged, "the cohort guard {state}");
                }
            }
            tripped.extend(cohort.tripped.then_some(cohort));
        }
        Ok(tripped)
    }
}
