//! The database: verdicts, records, cohorts and statistics. The same SQL runs on SQLite and PostgreSQL.

mod builds;
mod cohorts;
mod commit;
mod connect;
mod hours;
mod list;
mod packed;
mod read;
mod scan;
mod statistics;
mod write;
mod writer;

use std::path::Path;
use std::time::{Duration, SystemTime};

use sqlx::AnyPool;
use tokio::sync::{mpsc, watch};

pub use hours::{Counts, HOUR_MS, Mode, Overview, hour_of};
pub use list::{Browsed, WINDOW};
pub use packed::{Rulings, SeatRuling};
pub use read::{HELD_COUNTED, Stored};
pub use scan::{Scan, Scanned};
pub use write::{Identity, Revision};

/// How long the database has to answer. One that is frozen says nothing, so every call is timed.
const PATIENCE: Duration = Duration::from_secs(10);
/// How long closing waits for the work in hand.
const CLOSE: Duration = Duration::from_secs(2);

/// The database cannot be read or written just now.
#[derive(Clone, Debug, thiserror::Error)]
#[error("the store failed: {0}")]
pub struct StoreError(String);

impl From<sqlx::Error> for StoreError {
    fn from(error: sqlx::Error) -> Self {
        crate::metrics::SERVER.store_errors.inc();
        Self(error.to_string())
    }
}

/// A handle on the database. Clones share it.
#[derive(Clone)]
pub struct Store {
    pool: AnyPool,
    writes: mpsc::Sender<commit::Request>,
    /// Changes whenever this process has committed verdicts.
    commits: watch::Receiver<()>,
}

impl Store {
    /// Opens or creates the SQLite database in `dir`, and brings its schema up to date.
    pub async fn open(dir: &Path) -> anyhow::Result<Self> {
        connect::sqlite(dir).await.map(Self::on)
    }

    /// Connects to the PostgreSQL database at `url`, and brings its schema up to date. No error
    /// holds the password.
    pub async fn connect(url: &str) -> anyhow::Result<Self> {
        connect::postgres(url).await.map(Self::on)
    }

    fn on((pool, destination): (AnyPool, commit::Destination)) -> Self {
        let (writes, requests) = mpsc::channel(commit::GROUP);
        let (committed, commits) = watch::channel(());
        tokio::spawn(commit::serve(pool.clone(), committed, destination, requests));
        Self { pool, writes, commits }
    }

    /// A signal that changes whenever this process has committed verdicts.
    pub fn commits(&self) -> watch::Receiver<()> {
        self.commits.clone()
    }

    /// Waits for the work in hand, and closes the database.
    pub async fn close(&self) {
        let closing = async {
            self.pool.close().await;
            self.writes.closed().await;
        };
        _ = tokio::time::timeout(CLOSE, closing).await;
    }
}

async fn within<T>(limit: Duration, call: impl Future<Output = sqlx::Result<T>>) -> sqlx::Result<T> {
    let late = |_| std::io::Error::new(std::io::ErrorKind::TimedOut, format!("no answer in {limit:.0?}"));
    tokio::time::timeout(limit, call).await.map_err(late)?
}

async fn timed<T>(call: impl Future<Output = sqlx::Result<T>>) -> Result<T, StoreError> {
    Ok(within(PATIENCE, call).await?)
}

/// A name as a query's argument. PostgreSQL rejects NUL, so it is swapped for another control
/// character, which no stored name holds either.
fn sought(name: &str) -> String {
    name.replace('\0', "\x01")
}

fn decode<M: prost::Message + Default>(body: &[u8]) -> sqlx::Result<M> {
    M::decode(body).map_err(|error| sqlx::Error::Decode(error.into()))
}

/// The time, as the database holds it.
pub fn now_ms() -> i64 {
    SystemTime::UNIX_EPOCH.elapsed().map_or(0, |elapsed| elapsed.as_millis() as i64)
}

/// The time so long ago.
fn ago_ms(duration: Duration) -> i64 {
    now_ms().saturating_sub(duration.as_millis().try_into().unwrap_or(i64::MAX))
}

/// `($1, $2), ($3, $4)` for two rows of two columns.
fn placeholders(rows: usize, columns: usize) -> String {
    let row = |row| {
        (1..=columns).map(|column| format!("${}", row * columns + column)).collect::<Vec<_>>().join(",")
    };
    (0..rows).map(|index| format!("({})", row(index))).collect::<Vec<_>>().join(",")
}
