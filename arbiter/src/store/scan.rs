//! Reading the statistics of a range of time.
//!
//! Each page is a short query of its own. One long query would hold a connection, outlast the
//! store's patience, and keep SQLite from emptying its log.

use std::collections::VecDeque;
use std::ops::Range;

use futures::TryStreamExt;
use sim_core::telemetry::Statistics;
use sqlx::{AnyPool, query_as};
use tokio::runtime::Handle;
use tokio::task::JoinHandle;

use super::packed::{Measured, Rulings};
use super::read::{PAGE, PAGE_BYTES};
use super::{Store, StoreError, decode, timed};

/// A battle that a [`Scan`] came to.
pub struct Scanned {
    /// Its id.
    pub battle_id: String,
    /// When it was first ruled on.
    pub ruled_at_ms: i64,
    /// Its latest revision's.
    pub rulings: Rulings,
    telemetry: Vec<u8>,
}

impl Scanned {
    /// Each seat's telemetry.
    pub fn statistics(&self) -> Result<Vec<Statistics>, StoreError> {
        let mut seats = decode::<Measured>(&self.telemetry)?.unpack();
        seats.resize_with(self.rulings.seats.len(), Statistics::default);
        Ok(seats)
    }
}

type Page = VecDeque<(i64, String, Vec<u8>, Vec<u8>)>;

/// The query for one page.
#[derive(Clone)]
struct Query {
    pool: AnyPool,
    /// The last time and id of the page before.
    after: (i64, String),
    until: i64,
    /// It follows the size of the rows, since PostgreSQL sends even those that are not read.
    limit: usize,
}

impl Query {
    async fn fetch(self) -> sqlx::Result<Page> {
        let select = query_as::<_, (i64, String, Vec<u8>, Vec<u8>)>(
            "SELECT first_ruled_at, battle_id, rulings, telemetry FROM statistics
             WHERE (first_ruled_at, battle_id) > ($1, $2) AND first_ruled_at < $3
             ORDER BY first_ruled_at, battle_id LIMIT $4",
        );
        let select = select.bind(self.after.0).bind(self.after.1).bind(self.until).bind(self.limit as i64);
        let (mut rows, mut page, mut bytes) = (select.fetch(&self.pool), Page::new(), 0);
        while bytes < PAGE_BYTES
            && let Some(row) = rows.try_next().await?
        {
            bytes += row.2.len() + row.3.len();
            page.push_back(row);
        }
        Ok(page)
    }

    /// On a thread of its own: as a task, it would unpack rows on a network thread.
    fn start(&self) -> JoinHandle<Result<Page, StoreError>> {
        let (query, runtime) = (self.clone(), Handle::current());
        tokio::task::spawn_blocking(move || runtime.block_on(timed(query.fetch())))
    }
}

/// A walk through battles, in the order in which they were first ruled on. It fetches each page
/// while the one before is being used.
pub struct Scan {
    page: Page,
    next: Query,
    fetching: Option<JoinHandle<Result<Page, StoreError>>>,
}

impl Clone for Scan {
    fn clone(&self) -> Self {
        Self { page: self.page.clone(), next: self.next.clone(), fetching: None }
    }
}

impl Store {
    /// The battles first ruled on in a range of times.
    pub fn scan(&self, times: Range<i64>) -> Scan {
        let next = Query {
            pool: self.pool.clone(),
            after: (times.start, String::new()),
            until: times.end,
            limit: 16,
        };
        Scan { page: Page::new(), next, fetching: None }
    }
}

impl Scan {
    /// The next battle, if there is one.
    pub async fn next(&mut self) -> Result<Option<Scanned>, StoreError> {
        if self.page.is_empty() {
            let fetching = self.fetching.take().unwrap_or_else(|| self.next.start());
            self.page = fetching.await.map_err(|_| sqlx::Error::WorkerCrashed)??;
            if let Some((time, battle_id, ..)) = self.page.back() {
                self.next.after = (*time, battle_id.clone());
                self.next.limit = (2 * self.page.len()).min(PAGE as usize);
                self.fetching = Some(self.next.start());
            }
        }
        let Some((ruled_at_ms, battle_id, rulings, telemetry)) = self.page.pop_front() else {
            return Ok(None);
        };
        Ok(Some(Scanned { battle_id, ruled_at_ms, rulings: decode(&rulings)?, telemetry }))
    }
}
