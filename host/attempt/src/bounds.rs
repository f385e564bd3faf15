//! Every limit that a job file cannot change. `docs/limits.md` lists them.

const KIB: usize = 1 << 10;
const MIB: usize = 1 << 20;

/// The size of a `.wasm` file. A Python handler takes about 18 MiB.
pub const MAX_HANDLER_BYTES: u64 = 128 << 20;
pub const MAX_STATE_KEYS: usize = 1_000;

pub const LOG_BYTES: usize = MIB;
pub const LOG_LINES: usize = 10_000;
/// What is kept of the end of a log that is longer.
pub const TAIL_BYTES: usize = 128 * KIB;
pub const TAIL_LINES: usize = 1_000;
pub const LINE_BYTES: usize = 8 * KIB;
pub const ERROR_BYTES: usize = KIB;

pub const DATABASE_NAME_BYTES: usize = 64;
pub const SECRET_NAME_BYTES: usize = 128;
pub const SECRET_BYTES: usize = 64 * KIB;
pub const JOB_SECRETS_BYTES: usize = 256 * KIB;

/// How many files, streams and timers an attempt may hold. Each may be one of the process's descriptors.
pub fn open_files(open_file_limit: u64) -> usize {
    (open_file_limit / 4).min(1024) as usize
}
