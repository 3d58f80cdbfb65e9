//! The database: verdicts, records and cohorts. The SQL is written to suit PostgreSQL as well.

mod builds;
mod cohorts;
mod read;
mod write;

use std::path::Path;
use std::time::{Duration, SystemTime};

use sqlx::any::AnyPoolOptions;
use sqlx::{AnyPool, Executor};
use tokio::sync::{mpsc, watch};

pub use read::Stored;
pub use write::{Identity, Revision};

use anyhow::Context;

/// How long a query waits for a connection.
const ACQUIRE: Duration = Duration::from_secs(10);

/// The database cannot be read or written just now.
#[derive(Clone, Debug, thiserror::Error)]
#[error("the store failed: {0}")]
pub struct StoreError(String);

impl From<sqlx::Error> for StoreError {
    fn from(error: sqlx::Error) -> Self {
        metrics::counter!(crate::metrics::STORE_ERRORS).increment(1);
        Self(error.to_string())
    }
}

/// A handle on the database. Clones share it.
#[derive(Clone)]
pub struct Store {
    pool: AnyPool,
    writes: mpsc::Sender<write::Request>,
    /// Changes whenever this process has committed verdicts.
    commits: watch::Receiver<()>,
}

impl Store {
    /// Opens or creates the SQLite database in `dir`, and brings its schema up to date.
    pub async fn open(dir: &Path) -> anyhow::Result<Self> {
        sqlx::any::install_default_drivers();
        std::fs::create_dir_all(dir)?;
        let file =
            url::Url::from_file_path(dir.canonicalize()?.join("arbiter.db")).ok().context("it is no path")?;
        let pool = AnyPoolOptions::new()
            .acquire_timeout(ACQUIRE)
            .test_before_acquire(false)
            .after_connect(|connection, _| {
                // `FULL` syncs the log at each commit, which is what lets a verdict be announced.
                let pragmas =
                    "PRAGMA busy_timeout = 10000; PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL";
                Box::pin(async move { connection.execute(pragmas).await.map(drop) })
            })
            .connect(&format!("sqlite://{}?mode=rwc", file.path()))
            .await?;
        sqlx::migrate!().run(&pool).await?;
        let (writes, requests) = mpsc::channel(write::GROUP);
        let (committed, commits) = watch::channel(());
        tokio::spawn(write::serve(pool.clone(), requests, committed));
        Ok(Self { pool, writes, commits })
    }

    /// A signal that changes whenever this process has committed verdicts.
    pub fn commits(&self) -> watch::Receiver<()> {
        self.commits.clone()
    }

    /// Waits for the work in hand, and closes the database.
    pub async fn close(&self) {
        self.pool.close().await;
    }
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
