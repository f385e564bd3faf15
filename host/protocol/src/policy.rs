//! The settings of a job that decide when and how often it runs.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use wasmcron_model::{duration, keywords};
use wasmcron_schedule::Schedule;

keywords! {
    /// What becomes of a slot that comes while a run is open.
    pub enum Overlap {
        Skip = "skip",
        Queue = "queue",
        Allow = "allow",
        Replace = "replace",
    }
}

keywords! {
    /// Which missed slots still run.
    pub enum Missed {
        Latest = "latest",
        All = "all",
        Skip = "skip",
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Policy {
    /// `None` runs only when triggered.
    pub schedule: Option<Schedule>,
    #[serde(with = "duration")]
    pub jitter: Duration,
    pub overlap: Overlap,
    pub missed: Missed,
    #[serde(with = "duration")]
    pub catch_up: Duration,
    pub retries: u32,
    #[serde(with = "duration")]
    pub backoff: Duration,
    #[serde(with = "duration")]
    pub max_backoff: Duration,
    pub takeovers: u32,
    pub history: u32,
    #[serde(with = "duration")]
    pub keep_for: Duration,
}

impl Default for Policy {
    fn default() -> Policy {
        const HOUR: u64 = 3_600;
        Policy {
            schedule: None,
            jitter: Duration::ZERO,
            overlap: Overlap::Skip,
            missed: Missed::Latest,
            catch_up: Duration::from_secs(24 * HOUR),
            retries: 0,
            backoff: Duration::from_secs(10),
            max_backoff: Duration::from_secs(HOUR),
            takeovers: 2,
            history: 1_000,
            keep_for: Duration::from_secs(90 * 24 * HOUR),
        }
    }
}

/// A job as the fleet knows it. Its handler, grants and environment stay on the hosts.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Definition {
    /// A hash of the handler and of the settings as written.
    pub revision: String,
    pub policy: Policy,
}
