//! A run that has not ended, wherever it is kept.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use wasmcron_model::{Kind, Outcome, Record, RecordId, Run, Time, Version};

use super::{encode, is_default};
use crate::HostId;

/// It lives in its job's record, in its job's inbox, or, for one attempt, in a record of its own.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct OpenRun {
    pub row: Run,
    /// Set exactly while an attempt is open.
    pub holder: Option<HostId>,
    /// Asks the holder to abort with this outcome.
    #[serde(default, skip_serializing_if = "is_default")]
    pub mark: Option<Outcome>,
    /// Attempts that count against `retries`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub failures: u32,
    /// Attempts that count against `takeovers`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub losses: u32,
}

impl OpenRun {
    pub(crate) fn new(row: Run) -> OpenRun {
        OpenRun { row, holder: None, mark: None, failures: 0, losses: 0 }
    }

    pub(crate) fn fence(&self) -> u64 {
        self.row.attempts.last().map_or(0, |attempt| attempt.fence)
    }

    /// Where a run's latest attempt is kept if it works beside another run. The fence in the key
    /// means that each such record is created once and deleted once.
    pub fn detached_id(row: &Run) -> RecordId {
        let fence = row.attempts.last().map_or(0, |attempt| attempt.fence);
        RecordId::new(Kind::Run, format!("{}/{}/{fence}", row.job, row.id))
    }

    pub fn detached(&self, version: Version) -> Record {
        Record {
            id: OpenRun::detached_id(&self.row),
            version,
            due: self.mark.map(|_| Time::EPOCH),
            holder: self.holder.as_ref().map(HostId::to_string),
            body: encode(self),
        }
    }
}

/// What a handler asks for in case its attempt fails.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Retry {
    #[default]
    ByPolicy,
    Never,
    After(Duration),
}

/// How an attempt ended.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Ending {
    /// `None` if it was claimed but never started: such an attempt leaves no trace.
    pub outcome: Option<Outcome>,
    pub result: Option<String>,
    pub error: Option<String>,
    pub retry: Retry,
    pub fuel: u64,
    pub memory: u64,
}

impl Ending {
    pub const UNSTARTED: Ending =
        Ending { outcome: None, result: None, error: None, retry: Retry::ByPolicy, fuel: 0, memory: 0 };

    pub fn new(outcome: Outcome, error: Option<String>) -> Ending {
        Ending { outcome: Some(outcome), error, ..Ending::UNSTARTED }
    }
}
