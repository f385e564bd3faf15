//! Every limit on a handler that a job file cannot change. `docs/limits.md` lists them.

const KIB: usize = 1 << 10;
const MIB: usize = 1 << 20;

pub const DEFAULTS_BYTES: usize = 64 * KIB;
/// Directories count too.
pub const BUNDLED_FILES: usize = 100_000;
pub const BUNDLED_DEPTH: usize = 64;
/// Once they are inflated.
pub const BUNDLED_BYTES: usize = 256 << 20;
/// Inflating a file holds a thread.
pub const DEFLATED_FILE_BYTES: usize = 1 << 20;
pub const CACHE_BYTES: u64 = 2 << 30;

pub const RESULT_BYTES: usize = 64 * KIB;
/// A checkpoint, or one value of a job's state.
pub const VALUE_BYTES: usize = 256 * KIB;
pub const KEY_BYTES: usize = 256;

/// One write to a request's body. Two of them may wait for the socket.
pub const BODY_WRITE_BYTES: usize = 64 * KIB;
/// Each may hold a descriptor, and buffers of about 200 KiB.
pub const OPEN_SOCKETS: usize = 128;
/// The different addresses that an attempt's lookups may give.
pub const FOUND_ADDRESSES: usize = 65_536;
/// What may wait for a socket to take it.
pub const SOCKET_WRITE_BYTES: usize = 64 * KIB;
/// One read or write of a file in memory.
pub const FILE_CALL_BYTES: usize = MIB;

/// The strings and lists that one host call copies out of the handler.
pub const CALL_BYTES: usize = 16 * MIB;
/// An argument of a hash, a cipher or a codec, which the host works through without yielding.
pub const ALGORITHM_BYTES: usize = MIB;
pub const RANDOM_BYTES: usize = 4 * MIB;
/// The locales and options of one `Intl` object, as JSON.
pub const INTL_DESCRIPTION_BYTES: usize = 4 * KIB;
pub const INTL_TEXT_BYTES: usize = 4 * MIB;
pub const STACK_BYTES: usize = MIB;
pub const TABLE_ELEMENTS: usize = 1 << 20;

// Each of these costs address space or host memory, however small it is.
pub const MEMORIES: usize = 8;
pub const TABLES: usize = 64;
pub const INSTANCES: usize = 1024;
