//! Every limit. `docs/limits.md` lists them.

use std::time::Duration;

/// These two bound a result that is returned whole.
pub const ROWS: usize = 100_000;
pub const RESULT_BYTES: usize = 32 << 20;
pub const ROW_BYTES: usize = 32 << 20;
/// What a value counts for in a result, on top of its text or bytes.
pub const VALUE_BYTES: usize = 16;
/// A cursor's piece ends with the row that takes it past this size.
pub const PIECE_BYTES: usize = 256 << 10;
/// What an attempt's cursors together read into memory before the handler asks for it.
pub const READ_AHEAD_BYTES: usize = 8 << 20;
/// What they together keep in temporary files.
pub const SPOOL_BYTES: usize = 2 << 30;
/// What the cursors of all attempts on a host keep there.
pub const HOST_SPOOL_BYTES: usize = 8 << 30;
/// The cursors that one attempt may have open. A result that fits one piece needs none.
pub const CURSORS: usize = 16;
pub const STEP_BYTES: usize = 256;
/// The least time for which a marker is kept, so that a short `keep_for` cannot make an open run repeat a step.
pub const KEEP_STEPS: Duration = Duration::from_secs(90 * 86_400);
/// The transactions that one attempt may have open.
pub const TRANSACTIONS: usize = 4;

/// A host's connections to one URL.
pub const CONNECTIONS: usize = 16;
/// How many of a job's attempts have a connection at once.
pub const FIRST_CONNECTIONS: usize = 8;
/// Further connections for those attempts. They are counted apart, or each attempt might wait for another to end its transaction.
pub const FURTHER_CONNECTIONS: usize = 4;
const _: () = assert!(FIRST_CONNECTIONS + FURTHER_CONNECTIONS < CONNECTIONS, "one job must not fill a pool");

/// The longest wait for a connection from a pool, and for SQLite's lock.
pub const WAIT: Duration = Duration::from_secs(30);
/// The time to connect, and for each of the host's own errands on a connection.
pub const ERRAND: Duration = Duration::from_secs(10);
pub const IDLE: Duration = Duration::from_secs(30);
