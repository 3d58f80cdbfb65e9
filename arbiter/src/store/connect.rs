//! Opening SQLite or PostgreSQL and migrating it.

use std::fs::File;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use rusqlite::OpenFlags;
use sqlx::any::AnyPoolOptions;
use sqlx::{AnyPool, Connection, Executor};
use url::Url;

use super::commit::Destination;
use super::{PATIENCE, within};

/// The most connections that one replica holds.
const CONNECTIONS: u32 = 10;
/// Some statements are worded differently for each number of seats.
const STATEMENTS: usize = 100;
/// How long a connection has to prove that it is alive before it is used again.
const PING: Duration = Duration::from_secs(3);

/// `FULL` syncs the log at each commit, which is what lets a verdict be announced.
const SQLITE_SESSION: &str =
    "PRAGMA busy_timeout = 10000; PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL";

/// A replica that freezes in mid-write holds the feed's lock, and would stop the whole fleet if the
/// server did not end its session. The rest overrides server defaults that would break a promise,
/// or that assume a spinning disk and so read a whole table to save some lookups.
const POSTGRES_SESSION: &str = "
    SET idle_in_transaction_session_timeout = '5s';
    SET statement_timeout = '15s';
    SET default_transaction_isolation = 'read committed';
    SET random_page_cost = 1.1;
    SET client_min_messages = 'warning';
    SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'";

fn options(session: &'static str) -> AnyPoolOptions {
    sqlx::any::install_default_drivers();
    AnyPoolOptions::new().max_connections(CONNECTIONS).acquire_timeout(PATIENCE).after_connect(
        move |connection, _| Box::pin(async move { connection.execute(session).await.map(drop) }),
    )
}

pub(super) async fn sqlite(dir: &Path) -> Result<(AnyPool, Destination)> {
    std::fs::create_dir_all(dir)?;
    let path = dir.canonicalize()?.join("arbiter.db");
    let file = Url::from_file_path(&path).ok().context("it is no path")?;
    // sqlx keeps migrations apart on PostgreSQL, but not on SQLite.
    let turn = File::create(dir.join("arbiter.lock"))?;
    let _turn = tokio::task::spawn_blocking(move || turn.lock().map(|()| turn)).await??;
    let url = format!("sqlite://{}?mode=rwc", file.path());
    let pool = options(SQLITE_SESSION).test_before_acquire(false).connect(&url).await?;
    sqlx::migrate!().run(&pool).await?;
    Ok((pool, Destination::Sqlite(path, None)))
}

/// A connection for verdicts, to a file that [`sqlite`] has made.
pub(super) fn direct(file: &Path) -> rusqlite::Result<rusqlite::Connection> {
    let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    let connection = rusqlite::Connection::open_with_flags(file, flags)?;
    connection.execute_batch(SQLITE_SESSION)?;
    // A statement that changes many pages would otherwise make a file to undo them from.
    connection.pragma_update(None, "temp_store", "MEMORY")?;
    connection.set_prepared_statement_cache_capacity(STATEMENTS);
    Ok(connection)
}

pub(super) async fn postgres(url: &str) -> Result<(AnyPool, Destination)> {
    let url = parse(url)?;
    let place = format!("{}:{}{}", url.host_str().unwrap_or(""), url.port().unwrap_or(5432), url.path());
    let opening = async {
        let pool = options(POSTGRES_SESSION)
            // The pool's own check has no deadline, so a server that vanished would keep its places.
            .after_release(|connection, _| {
                Box::pin(async move { within(PING, connection.ping()).await.map(|()| true) })
            })
            .connect(url.as_str())
            .await
            .map_err(|error| match error {
                sqlx::Error::PoolTimedOut => anyhow!("it took no connection in {PATIENCE:?}"),
                // Its source says the same again.
                error => anyhow!("{error}"),
            })?;
        // A migration, or the wait for another replica's, takes as long as it takes.
        let mut connection = pool.acquire().await?.detach();
        connection.execute("SET statement_timeout = 0").await?;
        sqlx::migrate!().run(&mut connection).await?;
        connection.close().await?;
        anyhow::Ok((pool, Destination::Postgres(None)))
    };
    opening.await.with_context(|| format!("cannot open the PostgreSQL database at {place}"))
}

/// No error quotes the text, and a URL is refused if its password could be taken for another part.
fn parse(text: &str) -> Result<Url> {
    const FORM: &str = "write --database as postgres://USER:PASSWORD@HOST:PORT/NAME, and percent-encode \
                        any of @ : / ? # % in the user or the password";
    let url = Url::parse(text.trim()).ok().context(FORM)?;
    let is_postgres = matches!(url.scheme(), "postgres" | "postgresql") && url.has_authority();
    ensure!(is_postgres && !url[url::Position::BeforePath..].contains('@'), FORM);
    // sqlx logs the parameters that it does not know, with their values.
    ensure!(
        url.query_pairs().all(|(key, _)| key == "password" || !key.to_lowercase().contains("pass")),
        "--database takes no password parameter other than `password`"
    );
    Ok(url)
}
