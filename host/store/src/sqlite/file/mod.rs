//! The driver for a local file that several processes share: `sqlite://PATH`.

mod location;
mod statement;
mod writer;

use std::time::{SystemTime, UNIX_EPOCH};

use async_trait::async_trait;
use sqlx::sqlite::{SqliteConnectOptions, SqlitePool, SqlitePoolOptions, SqliteSynchronous};
use sqlx::{ConnectOptions, Connection};
use tokio::sync::Mutex;
use wasmcron_model::Time;

use self::location::Location;
use self::statement::{explain, fetch};
use self::writer::Writer;
use super::row::{Row, Value};
use super::{Driver, Sqlite};
use crate::{Options, Result};

/// Opened as needed. There is one for each read that may be in flight, so that none waits here, under its timeout.
const MAX_READERS: u32 = 9;

pub struct File {
    settings: SqliteConnectOptions,
    readers: SqlitePool,
    writer: Mutex<Writer>,
}

pub async fn open(options: &Options) -> Result<Sqlite<File>> {
    let path = location::resolve(options)?;
    location::create(&path)?;
    let settings = SqliteConnectOptions::new()
        .filename(&path)
        .synchronous(SqliteSynchronous::Full)
        // On macOS a plain fsync stops at the drive's cache.
        .pragma("fullfsync", "ON")
        // A log that grew past 16 MiB is cut back when it is next rewound.
        .pragma("journal_size_limit", "16777216")
        .pragma("temp_store", "MEMORY")
        // A statement must never sit on a lock while it waits for the caller to take its rows.
        .row_buffer_size(u32::MAX as usize)
        .disable_statement_logging();

    // The pages that a full batch touches fit in this cache of 8 MiB, so each is written once.
    let writing = settings.clone().pragma("cache_size", "-8192");
    let mut writer = Writer::new(writing.connect().await.map_err(explain)?, Location::of(&path)?);
    if options.create {
        writer.enable_log().await?;
    }
    let readers = SqlitePoolOptions::new()
        .max_connections(MAX_READERS)
        .test_before_acquire(false)
        .max_lifetime(None)
        .idle_timeout(None)
        .connect_lazy_with(settings.clone().pragma("query_only", "ON"));
    let store = Sqlite::open(File { settings, readers, writer: Mutex::new(writer) }, options).await?;
    if options.create {
        // Only now is it clear that the file is a store, and not some other file that --store named by mistake.
        Location::of(&path)?.make_private();
    }
    Ok(store)
}

#[async_trait]
impl Driver for File {
    async fn read(&self, sql: &str, arguments: &[Value]) -> Result<Vec<Row>> {
        fetch(&mut *self.readers.acquire().await.map_err(explain)?, sql, arguments).await
    }

    async fn write(&self, sql: &str, arguments: &[Value]) -> Result<Vec<Row>> {
        self.writer.lock().await.write(sql, arguments).await
    }

    /// The script has a connection of its own, whose end undoes the transaction of a call that failed or was dropped.
    async fn run_script(&self, script: &str) -> Result<()> {
        let mut connection = self.settings.connect().await.map_err(explain)?;
        let outcome = fetch(&mut connection, &format!("BEGIN IMMEDIATE; {script} COMMIT;"), &[]).await;
        let closed = connection.close().await.map_err(explain);
        outcome.and(closed)
    }

    /// Processes that share a file share a machine, and so its clock.
    fn now(&self) -> Option<Time> {
        Some(Time::EPOCH + SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default())
    }
}
