//! Reading verdicts, records and players' histories.

use arbiter_proto::{GetPlayerResponse, Record, Ruling, Status, Verdict, Worded};
use futures::{Stream, TryStreamExt};
use prost::Message;
use sqlx::{query_as, query_scalar};

use super::{Identity, Store, StoreError, decode, sought, timed};
use crate::battle::Extent;

/// The most verdicts in a page.
pub(super) const PAGE: u32 = 1000;
/// A page ends once it is this large, to fit in the smallest message that gRPC clients accept.
pub(super) const PAGE_BYTES: usize = 2 << 20;
/// Counting held battles stops here, so that it stays cheap when a wrong build has held everything.
pub const HELD_COUNTED: i64 = 100_000;

/// A battle as it stands.
#[derive(Clone, Debug)]
pub struct Stored {
    /// Its latest revision.
    pub verdict: Verdict,
    /// What tells it from another battle.
    pub identity: Identity,
}

pub(super) async fn page(
    mut bodies: impl Stream<Item = sqlx::Result<Vec<u8>>> + Unpin,
) -> Result<Vec<Verdict>, StoreError> {
    let (mut verdicts, mut bytes) = (Vec::new(), 0);
    while bytes < PAGE_BYTES
        && let Some(body) = timed(bodies.try_next()).await?
    {
        bytes += body.len();
        verdicts.push(decode(&body)?);
    }
    Ok(verdicts)
}

/// Whether a page with room for so many may have left some out.
pub(super) fn is_full(page: &[Verdict], room: u32) -> bool {
    page.len() == room as usize || page.iter().map(Message::encoded_len).sum::<usize>() >= PAGE_BYTES
}

impl Store {
    /// The battle with this id, if it has a verdict.
    pub async fn battle(&self, battle_id: &str) -> Result<Option<Stored>, StoreError> {
        let select = "SELECT body, setup_hash, frames, frames_crc, ended FROM battles
                      JOIN verdicts ON verdicts.seq = battles.seq WHERE battles.battle_id = $1";
        let select = query_as::<_, (Vec<u8>, Vec<u8>, i64, i64, i64)>(select).bind(sought(battle_id));
        let row = timed(select.fetch_optional(&self.pool)).await?;
        let Some((body, setup_hash, frames, crc, ended)) = row else { return Ok(None) };
        let extent = Extent { frames: frames as u32, ended: ended != 0, crc: crc as u32 };
        Ok(Some(Stored { verdict: decode(&body)?, identity: Identity { setup_hash, extent } }))
    }

    /// One revision of a verdict; 0 is the latest.
    pub async fn verdict(&self, battle_id: &str, revision: u32) -> Result<Option<Verdict>, StoreError> {
        let select = "SELECT body FROM verdicts WHERE battle_id = $1 AND (revision = $2 OR $2 = 0)
                      ORDER BY revision DESC LIMIT 1";
        let bodies = query_scalar(select).bind(sought(battle_id)).bind(i64::from(revision)).fetch(&self.pool);
        Ok(page(bodies).await?.pop())
    }

    /// A page of the revisions after a cursor, in order.
    pub async fn feed(&self, after: i64) -> Result<Vec<Verdict>, StoreError> {
        let select = query_scalar("SELECT body FROM verdicts WHERE seq > $1 ORDER BY seq LIMIT $2");
        page(select.bind(after).bind(i64::from(PAGE)).fetch(&self.pool)).await
    }

    /// Whether more may follow a page of the feed, although nothing has been stored since.
    pub fn is_cut(page: &[Verdict]) -> bool {
        is_full(page, PAGE)
    }

    /// A battle's latest revisions, newest first.
    pub async fn revisions(&self, battle_id: &str, most: i64) -> Result<Vec<Verdict>, StoreError> {
        let select =
            query_scalar("SELECT body FROM verdicts WHERE battle_id = $1 ORDER BY revision DESC LIMIT $2");
        page(select.bind(sought(battle_id)).bind(most).fetch(&self.pool)).await
    }

    /// Whether a battle's record is still stored.
    pub async fn has_record(&self, battle_id: &str) -> Result<bool, StoreError> {
        let select = query_scalar("SELECT has_record FROM battles WHERE battle_id = $1");
        Ok(timed(select.bind(sought(battle_id)).fetch_optional(&self.pool)).await? == Some(1i64))
    }

    /// A battle's record, unless it has expired.
    pub async fn record(&self, battle_id: &str) -> Result<Option<Record>, StoreError> {
        let select =
            query_scalar::<_, Vec<u8>>("SELECT data FROM records WHERE battle_id = $1 ORDER BY part");
        let (mut parts, mut bytes) = (select.bind(sought(battle_id)).fetch(&self.pool), Vec::new());
        while let Some(part) = timed(parts.try_next()).await? {
            bytes.extend(part);
        }
        Ok((!bytes.is_empty()).then(|| Record(bytes.into())))
    }

    /// How many battles are held, up to 100,000.
    pub async fn held_backlog(&self) -> Result<i64, StoreError> {
        let count = "SELECT COUNT(*) FROM (SELECT 1 FROM battles WHERE status = $1 LIMIT $2) AS held";
        timed(query_scalar(count).bind(Status::Held as i64).bind(HELD_COUNTED).fetch_one(&self.pool)).await
    }

    /// A player's counts, without the cohorts.
    pub async fn player(&self, player_id: &str) -> Result<GetPlayerResponse, StoreError> {
        self.player_sample(player_id, i64::MAX).await
    }

    /// The same, over no more than `most` of the player's seats: the first, by battle id.
    pub async fn player_sample(&self, player_id: &str, most: i64) -> Result<GetPlayerResponse, StoreError> {
        let select = "SELECT ruling, diverged, faulted, COUNT(*) FROM
                      (SELECT ruling, diverged, faulted FROM seats WHERE player_id = $1 ORDER BY battle_id LIMIT $2) AS sample
                      GROUP BY ruling, diverged, faulted";
        let groups: Vec<(i64, i64, i64, i64)> =
            timed(query_as(select).bind(sought(player_id)).bind(most).fetch_all(&self.pool)).await?;
        let rulings = Ruling::WORDS.iter().map(|&word| (word.into(), 0)).collect();
        let mut player = GetPlayerResponse { player_id: player_id.into(), rulings, ..Default::default() };
        for (ruling, diverged, faulted, count) in groups {
            let ruling = Ruling::try_from(ruling as i32).unwrap_or_default();
            *player.rulings.entry(ruling.word().into()).or_default() += count as u32;
            player.battles += count as u32;
            player.diverged += (diverged * count) as u32;
            player.faulted += (faulted * count) as u32;
        }
        Ok(player)
    }
}
