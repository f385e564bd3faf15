//! The connection that writes, and how it shares the file's one write lock.
//!
//! SQLite keeps no queue: whoever asks first after a commit gets the lock. Its own waiters ask less
//! and less often, so a busy host would starve a lease renewal. Here a waiter asks the more often
//! the smaller its write is, and a writer that has been busy for a while stands back.

use std::ffi::{c_int, c_void};
use std::time::Duration;

use sqlx::SqliteConnection;
use tokio::time::{Instant, sleep_until};

use super::location::Location;
use super::statement::{explain, fetch};
use crate::sqlite::row::{Row, Value};
use crate::{Result, StoreError};

/// A waiter pauses for a microsecond per this many bytes that it brings, within these bounds.
const BYTES_PER_MICROSECOND: usize = 8;
const SHORTEST_PAUSE_MICROS: usize = 100;
const LONGEST_PAUSE_MICROS: usize = 10_000;

/// How long a statement waits before it is tried anew. That of a dropped call waits no longer.
const WRITE_PATIENCE_MICROS: usize = 250_000;
/// Short, because other writers wait meanwhile and the reader in the way may be stuck for good.
const TRIM_PATIENCE_MICROS: usize = 40_000;

/// After writing for a whole turn without a gap, a writer leaves one.
const TURN: Duration = Duration::from_millis(20);
const GAP: Duration = Duration::from_millis(1);

/// By how many bytes the log may grow between two tries to trim it.
const LOG_GROWTH: u64 = 32 << 20;

pub struct Writer {
    connection: SqliteConnection,
    location: Location,
    turn_began: Instant,
    last_write: Instant,
    /// The log's smallest size since the last try to trim it.
    log_base: u64,
}

impl Writer {
    pub fn new(connection: SqliteConnection, location: Location) -> Writer {
        let now = Instant::now();
        Writer { connection, location, turn_began: now, last_write: now, log_base: 0 }
    }

    /// Switches the file to write-ahead logging for good, so that readers never wait for writers.
    pub async fn enable_log(&mut self) -> Result<()> {
        match self.write("PRAGMA journal_mode = WAL", &[]).await?.pop().map(|mut row| row.text("journal mode")) {
            Some(Ok(mode)) if mode == "wal" => Ok(()),
            _ => Err(StoreError::Refused("its file system cannot hold a write-ahead log; use a local disk".to_owned())),
        }
    }

    pub async fn write(&mut self, sql: &str, arguments: &[Value]) -> Result<Vec<Row>> {
        self.location.check()?;
        self.trim_log().await?;
        self.stand_back().await;
        self.prepare_to_wait::<WRITE_PATIENCE_MICROS>(arguments.iter().map(Value::size).sum()).await?;
        let rows = fetch(&mut self.connection, sql, arguments).await;
        self.last_write = Instant::now();
        rows
    }

    async fn stand_back(&mut self) {
        if self.last_write.elapsed() < GAP {
            if self.turn_began.elapsed() < TURN {
                return;
            }
            sleep_until(self.last_write + GAP).await;
        }
        self.turn_began = Instant::now();
    }

    /// SQLite rewinds the log only at a moment when nobody uses it, and busy hosts leave it none.
    async fn trim_log(&mut self) -> Result<()> {
        let size = self.location.log_size();
        self.log_base = self.log_base.min(size);
        if size - self.log_base <= LOG_GROWTH {
            return Ok(());
        }
        self.prepare_to_wait::<TRIM_PATIENCE_MICROS>(0).await?;
        for mut row in fetch(&mut self.connection, "PRAGMA wal_checkpoint(TRUNCATE)", &[]).await? {
            let (_busy, pages): (i64, i64) = (row.integer("checkpoint")?, row.integer("checkpoint")?);
            // With -1 pages it met another checkpoint and never began, which does not count as a try.
            if pages >= 0 {
                self.log_base = self.location.log_size();
            }
        }
        Ok(())
    }

    /// Sets how the next statement waits for a lock. This itself waits for the statement of a
    /// dropped call to end, so those cannot pile up.
    #[expect(unsafe_code, reason = "sqlx has no way to set a busy handler")]
    async fn prepare_to_wait<const PATIENCE: usize>(&mut self, bytes: usize) -> Result<()> {
        let mut handle = self.connection.lock_handle().await.map_err(explain)?;
        let micros = (bytes / BYTES_PER_MICROSECOND).clamp(SHORTEST_PAUSE_MICROS, LONGEST_PAUSE_MICROS);
        let micros = std::ptr::without_provenance_mut(micros);
        // SAFETY: the connection is open, and `handle` keeps its thread from using it. The handler's
        // argument is a plain number that nobody dereferences.
        unsafe {
            libsqlite3_sys::sqlite3_busy_handler(handle.as_raw_handle().as_ptr(), Some(pause::<PATIENCE>), micros)
        };
        Ok(())
    }
}

/// SQLite calls this on the connection's own thread after each failed try. Zero gives up.
extern "C" fn pause<const PATIENCE: usize>(micros: *mut c_void, tries: c_int) -> c_int {
    if micros.addr().saturating_mul(tries as usize) >= PATIENCE {
        return 0;
    }
    std::thread::sleep(Duration::from_micros(micros.addr() as u64));
    1
}
