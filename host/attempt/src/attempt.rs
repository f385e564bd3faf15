//! What goes into an attempt.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::oneshot;
use wasmcron_model::{Name, Outcome, Time};
use wasmcron_trace::AttemptSpan;

use crate::{Grants, Lease, Services};

pub struct Attempt {
    pub context: Context,
    pub limits: Limits,
    pub grants: Arc<Grants>,
    pub lease: Lease,
    /// Ends the attempt with the outcome that is sent. A dropped sender means "never".
    pub abort: oneshot::Receiver<Outcome>,
    pub services: Arc<dyn Services>,
}

/// What a handler is told about its attempt.
#[derive(Clone, Debug)]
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
    pub key: Option<String>,
    pub group: Option<String>,
    pub span: AttemptSpan,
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
        variables.extend(self.key.clone().map(|key| ("WASMCRON_KEY", key)));
        variables.extend(self.group.clone().map(|group| ("WASMCRON_GROUP", group)));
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
