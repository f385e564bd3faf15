//! The audit log: what an operator or a host decided. An entry lands with the write that carries it out.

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
    /// Empty for an action on the whole namespace.
    pub job: String,
    pub run: Option<RunId>,
    pub detail: Option<String>,
    /// `cli USER@MACHINE`, `api ADDRESS`, `dashboard ADDRESS` or `host NAME`.
    pub origin: String,
}

impl Action {
    pub const KEEP_FOR: Duration = Duration::from_secs(90 * 86_400);

    pub const TRIGGER: &str = "trigger";

    /// An entry is listed twice, newest first: under its job, and under no name for the whole fleet.
    pub fn items(&self, version: Version) -> impl Iterator<Item = Item> {
        let lists = Some(self.job.as_str()).filter(|job| !job.is_empty()).into_iter().chain([""]);
        lists.map(move |list| {
            let key = format!("{list}/{:016x}{:016x}", i64::MAX - self.at.micros(), version.0);
            let record = Record::plain(RecordId::new(Kind::Action, key), version, encode(self));
            Item::Record(Change::Put(Record { due: Some(self.next_check(self.at)), ..record }))
        })
    }

    /// The run whose history row this entry lasts no longer than. Triggers may come by the million.
    pub(crate) fn lasts_with(&self) -> Option<&RunId> {
        self.run.as_ref().filter(|_| self.action == Action::TRIGGER)
    }

    /// When a host next looks whether the entry can go. The looks grow further apart with its age.
    pub fn next_check(&self, now: Time) -> Time {
        let (end, wait) = (self.at + Action::KEEP_FOR, (now.since(self.at) * 4).max(Duration::from_secs(10)));
        self.lasts_with().map_or(end, |_| end.min(now + wait))
    }

    pub fn newest(job: Option<&str>, before: Option<Time>, limit: u32) -> Scan {
        let prefix = format!("{}/", job.unwrap_or_default());
        let after = before.map(|before| format!("{prefix}{:016x}~", i64::MAX - before.micros()));
        Scan::Prefix { kind: Kind::Action, prefix, after, limit }
    }
}
