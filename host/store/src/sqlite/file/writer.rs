//! The connection that writes, and how it shares the file's one write lock.
//!
//! SQLite keeps no queue: whoever asks first after a commit gets the lock. Its own waiters ask less
//! and less often, so a busy host would starve a lease renewal. Here a waiter asks more often the
//! longer it has waited, and a writer that has been busy for a while stands back.

use std::ffi::{c_int, c_void};
use std::time::Duration;

use sqlx::{Connection, SqliteConnection};
use tokio::time::{Instant, sleep_until};

use super::location::Location;
use super::statement::{explain, fetch};
use crate::sqlite::row::{Row, Value};
use crate::{Result, StoreError};

/// A waiter's pauses shrink from the first to the shortest, which they reach after about 80 ms.
const FIRST_PAUSE: Duration = Duration::from_millis(2);
const SHORTEST_PAUSE: Duration = Duration::from_micros(100);

/// About half a second. The statement of a dropped call waits no longer than that.
const TRIES_TO_WRITE: usize = 3_000;
/// About 40 ms. Other writers wait meanwhile, and the reader in the way may be stuck for good.
const TRIES_TO_TRIM: usize = 100;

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
    /// What the busy handler was last told.
    tries: usize,
}

impl Writer {
    pub fn new(connection: SqliteConnection, location: Location) -> Writer {
        let now = Instant::now();
        Writer { connection, location, turn_began: now, last_write: now, log_base: 0, tries: 0 }
    }

    /// Switches the file to write-ahead logging for good, so that readers never wait for writers.
    pub async fn enable_log(&mut self) -> Result<()> {
        match self.write("PRAGMA journal_mode = WAL", &[]).await?.pop().map(|mut row| row.text("journal mode")) {
            Some(Ok(mode)) if mode == "wal" => Ok(()),
            _ => Err(StoreError::Refused("its file system cannot hold a write-ahead log; use a local disk".to_owned())),
        }
    }

    pub async fn write(&mut self, sql: &str, arguments: &[Value]) -> Result<Vec<Row>> {
        // A dropped call's statement may still be running. Waiting here keeps them from piling up.
        self.connection.ping().await.map_err(explain)?;
        self.location.check()?;
        self.trim_log().await?;
        self.stand_back().await;
        self.set_tries(TRIES_TO_WRITE).await?;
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
        if size - self.log_base > LOG_GROWTH {
            self.log_base = size;
            self.set_tries(TRIES_TO_TRIM).await?;
            fetch(&mut self.connection, "PRAGMA wal_checkpoint(TRUNCATE)", &[]).await?;
        }
        Ok(())
    }

    #[expect(unsafe_code, reason = "sqlx has no way to set a busy handler")]
    async fn set_tries(&mut self, tries: usize) -> Result<()> {
        if self.tries != tries {
            let mut handle = self.connection.lock_handle().await.map_err(explain)?;
            let limit = std::ptr::without_provenance_mut(tries);
            // SAFETY: the connection is open, and `handle` keeps its thread from using it. The
            // handler's argument is a plain number that nobody dereferences.
            unsafe { libsqlite3_sys::sqlite3_busy_handler(handle.as_raw_handle().as_ptr(), Some(pause), limit) };
            self.tries = tries;
        }
        Ok(())
    }
}

/// SQLite calls this on the connection's own thread after each failed try. Zero gives up.
extern "C" fn pause(limit: *mut c_void, tries: c_int) -> c_int {
    let tries = tries.unsigned_abs();
    if tries as usize >= limit.addr() {
        return 0;
    }
    std::thread::sleep((FIRST_PAUSE / (tries + 1).isqrt()).max(SHORTEST_PAUSE));
    1
}
