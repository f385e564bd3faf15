//! What goes into an attempt, and what comes out.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::oneshot;
use wasmcron_http::{AllowList, Origin};
use wasmcron_model::{Name, Outcome, Time};
use wasmcron_net::Endpoint;

use crate::bounds::DATABASE_NAME_BYTES;
use crate::{Lease, Services, Work};

pub struct Attempt {
    pub work: Work,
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
    pub job: Name,
    pub run: Name,
    pub slot: Time,
    pub attempt: u32,
    pub fence: u64,
    pub host: Name,
    pub shard: u32,
    pub shards: u32,
    pub parameter: Option<String>,
    pub revision: Name,
    pub input: Option<String>,
}

impl Context {
    /// The same facts as environment variables, for programs that use no SDK.
    pub fn variables(&self) -> Vec<(&'static str, String)> {
        let mut variables = vec![
            ("WASMCRON_JOB", self.job.to_string()),
            ("WASMCRON_RUN", self.run.to_string()),
            ("WASMCRON_SLOT", self.slot.to_string()),
            ("WASMCRON_ATTEMPT", self.attempt.to_string()),
            ("WASMCRON_FENCE", self.fence.to_string()),
            ("WASMCRON_HOST", self.host.to_string()),
            ("WASMCRON_SHARD", self.shard.to_string()),
            ("WASMCRON_SHARDS", self.shards.to_string()),
        ];
        variables.extend(self.parameter.clone().map(|parameter| ("WASMCRON_SHARD_PARAMETER", parameter)));
        variables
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
    /// If set, `dirs` must lead into one of these when an attempt starts.
    pub dirs_within: Option<Vec<PathBuf>>,
    pub http: AllowList,
    pub tcp: wasmcron_net::AllowList<Endpoint>,
    /// Their names. The values are read as each attempt starts.
    pub secrets: Vec<String>,
    pub secret_headers: Vec<BoundSecret>,
    pub databases: Vec<Database>,
    /// How long those keep the markers of a run's steps.
    pub keep_steps: Duration,
}

impl Grants {
    /// Every secret that an attempt reads: the handler's own, then its databases', then those bound to headers.
    pub fn secret_names(&self) -> impl Iterator<Item = &String> {
        let urls = self.databases.iter().map(|database| &database.secret);
        self.secrets.iter().chain(urls).chain(self.secret_headers.iter().map(|bound| &bound.secret))
    }
}

/// A directory of the host, which the handler sees at the path `guest`.
#[derive(Clone, Debug, PartialEq)]
pub struct Dir {
    pub host: PathBuf,
    pub guest: String,
    pub writable: bool,
}

/// A secret that the host adds to each request to `origin`, and that the handler does not get.
#[derive(Clone, Debug, PartialEq)]
pub struct BoundSecret {
    pub origin: Origin,
    pub header: String,
    /// What comes before the secret in the header's value, such as `Bearer `.
    pub prefix: String,
    /// The secret's name.
    pub secret: String,
}

/// A database that the handler knows by `name`.
#[derive(Clone, Debug, PartialEq)]
pub struct Database {
    pub name: String,
    /// The name of the secret that holds its URL.
    pub secret: String,
}

impl Database {
    /// A name can stand in a job file without quotes. It is not quoted here, in case it is a URL.
    pub fn check_name(name: &str) -> Result<(), String> {
        let allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"_-".contains(&byte);
        if (1..=DATABASE_NAME_BYTES).contains(&name.len()) && name.bytes().all(allowed) {
            return Ok(());
        }
        Err(format!("a database's name is 1 to {DATABASE_NAME_BYTES} letters, digits, _ and -, as in \"billing\""))
    }
}

/// How an attempt ended. Its text holds no NUL.
#[derive(Clone, Debug, PartialEq)]
pub struct Report {
    pub outcome: Outcome,
    pub result: Option<String>,
    /// The result is not what the handler returned, which held a secret or a NUL. It is fit to show, but not to use.
    pub result_is_altered: bool,
    /// One line. An attempt that succeeded or was aborted has none.
    pub error: Option<String>,
    pub retry: Retry,
    /// It succeeded, and has more to do.
    pub more: bool,
    pub fuel: u64,
    /// Peak memory, in bytes.
    pub memory: u64,
    /// If not, it did nothing, and need not count as an attempt.
    pub has_started: bool,
}

/// What a handler has asked for, before it is known how its attempt ends.
#[derive(Clone, Copy, Default)]
pub(crate) struct Sequel {
    pub retry: Retry,
    pub more: bool,
}

/// What a handler that failed has asked for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Retry {
    #[default]
    ByPolicy,
    Never,
    After(Duration),
}
