//! What goes into an attempt, and what comes out.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::oneshot;
use wasmcron_model::{Outcome, Time};

use crate::{Handler, Lease, Services};

pub struct Attempt {
    pub handler: Handler,
    pub context: Context,
    pub limits: Limits,
    pub grants: Arc<Grants>,
    pub lease: Lease,
    /// Ends the attempt with the outcome that is sent. A dropped sender means "never".
    pub abort: oneshot::Receiver<Outcome>,
    pub services: Arc<dyn Services>,
}

/// What a handler is told about its attempt.
#[derive(Clone, Debug, PartialEq)]
pub struct Context {
    pub job: String,
    pub run: String,
    pub slot: Time,
    pub attempt: u32,
    pub fence: u64,
    pub host: String,
    pub shard: u32,
    pub shards: u32,
    pub input: Option<String>,
}

impl Context {
    /// The same facts as environment variables, for programs that use no SDK.
    pub fn variables(&self) -> [(&'static str, String); 8] {
        [
            ("WASMCRON_JOB", self.job.clone()),
            ("WASMCRON_RUN", self.run.clone()),
            ("WASMCRON_SLOT", self.slot.to_string()),
            ("WASMCRON_ATTEMPT", self.attempt.to_string()),
            ("WASMCRON_FENCE", self.fence.to_string()),
            ("WASMCRON_HOST", self.host.clone()),
            ("WASMCRON_SHARD", self.shard.to_string()),
            ("WASMCRON_SHARDS", self.shards.to_string()),
        ]
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Limits {
    pub fuel: u64,
    /// Bytes, summed over all memories and tables.
    pub memory: u64,
    pub timeout: Option<Duration>,
}

impl Default for Limits {
    fn default() -> Limits {
        Limits { fuel: 1_000_000_000_000, memory: 256 << 20, timeout: Some(Duration::from_secs(3600)) }
    }
}

/// All that a handler can reach. The default is nothing.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Grants {
    /// They follow the job's name, which stands for the program's.
    pub args: Vec<String>,
    pub env: Vec<(String, String)>,
    pub dirs: Vec<Dir>,
    /// Their names. The values are read as each attempt starts.
    pub secrets: Vec<String>,
}

/// A directory of the host, which the handler sees at the path `guest`.
#[derive(Clone, Debug, PartialEq)]
pub struct Dir {
    pub host: PathBuf,
    pub guest: String,
    pub writable: bool,
}

/// How an attempt ended. Its text holds no NUL.
#[derive(Clone, Debug, PartialEq)]
pub struct Report {
    pub outcome: Outcome,
    pub result: Option<String>,
    /// One line. An attempt that succeeded or was aborted has none.
    pub error: Option<String>,
    pub retry: Retry,
    pub fuel: u64,
    /// Peak memory, in bytes.
    pub memory: u64,
}

/// What a handler that failed has asked for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Retry {
    ByPolicy,
    Never,
    After(Duration),
}
