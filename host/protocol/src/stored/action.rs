//! What an operator did. It lands with the write that does it.

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use wasmcron_model::{Change, Item, Kind, Record, RecordId, RunId, Scan, Time, Version};

use super::encode;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Action {
    pub at: Time,
    /// The command's name, as in `pause`.
    pub action: String,
    pub job: String,
    pub run: Option<RunId>,
    pub detail: Option<String>,
    /// `cli USER@MACHINE`, `api ADDRESS` or `dashboard ADDRESS`.
    pub origin: String,
}

impl Action {
    pub const KEEP_FOR: Duration = Duration::from_secs(90 * 86_400);

    /// It is listed twice, newest first: under its job, and under no name for the whole fleet.
    pub fn items(&self, version: Version) -> [Item; 2] {
        [self.job.as_str(), ""].map(|list| {
            let key = format!("{list}/{:016x}{:016x}", i64::MAX - self.at.micros(), version.0);
            let record = Record::plain(RecordId::new(Kind::Action, key), version, encode(self));
            Item::Record(Change::Put(Record { due: Some(self.at + Action::KEEP_FOR), ..record }))
        })
    }

    pub fn newest(job: Option<&str>, before: Option<Time>, limit: u32) -> Scan {
        let prefix = format!("{}/", job.unwrap_or_default());
        let after = before.map(|before| format!("{prefix}{:016x}~", i64::MAX - before.micros()));
        Scan::Prefix { kind: Kind::Action, prefix, after, limit }
    }
}
