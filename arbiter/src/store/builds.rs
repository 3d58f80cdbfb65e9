//! What the store knows about builds.

use sqlx::{query, query_as, query_scalar};

use super::{Store, StoreError, timed};

impl Store {
    /// The content hash that a build's name was first used with. If it is unused, `using` takes it.
    pub async fn pinned_build(
        &self,
        game: &str,
        build: &str,
        using: Option<&str>,
    ) -> Result<Option<String>, StoreError> {
        if let Some(hash) = using {
            let pin = query(
                "INSERT INTO builds (game, build, content_hash) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING",
            );
            timed(pin.bind(game).bind(build).bind(hash).execute(&self.pool)).await?;
        }
        let select = query_scalar("SELECT content_hash FROM builds WHERE game = $1 AND build = $2");
        timed(select.bind(game).bind(build).fetch_optional(&self.pool)).await
    }

    /// The cursors and ids of the next battles that are held for want of this build.
    pub async fn waiting_for(
        &self,
        game: &str,
        build: &str,
        after: i64,
    ) -> Result<Vec<(i64, String)>, StoreError> {
        // The reason is spelled as in `battles_waiting`. As an argument, it would not match that index.
        let select =
            "SELECT seq, battle_id FROM battles WHERE reason = 3 AND game = $1 AND build = $2 AND seq > $3
                      ORDER BY seq LIMIT 100";
        timed(query_as(select).bind(game).bind(build).bind(after).fetch_all(&self.pool)).await
    }
}
