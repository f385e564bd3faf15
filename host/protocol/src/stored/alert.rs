//! One alert on its way to one address. It lands with the write that caused it, and any host delivers it.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use wasmcron_model::{Attempt, Kind, Record, RecordId, RunId, Scan, Time, Version};
use wasmcron_schedule::Slots;

use super::encode;
use crate::ids::digest;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case", tag = "kind")]
pub enum Incident {
    Failing(RunRef),
    /// The job is failing because no run completes. Each of the slots found an earlier one unfinished.
    Stalled {
        slots: Slots,
        /// The key of the schedule.
        key: Option<String>,
        /// The run in the way, if the cursor holds it.
        open: Option<RunId>,
    },
    Recovered(RunRef),
    /// The run has succeeded, but its counts are beyond `alert.max_failed` or `alert.min_done`, which is given.
    Counts {
        about: RunRef,
        min_done: u64,
    },
    /// `made_up` of them run late; the others are skipped.
    Missed {
        slots: Slots,
        made_up: u64,
    },
    /// The attempt has been running for longer than `alert.slow`.
    Slow(RunRef),
    NoHost {
        since: Time,
    },
    HostBack,
}

/// The run that an alert is about.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RunRef {
    pub run: RunId,
    pub slot: Time,
    pub shard: u32,
    /// The key of its schedule.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub key: Option<String>,
    /// Its latest.
    pub attempt: Option<Box<Attempt>>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Alert {
    /// The same in every try, so that a receiver can drop repeats.
    pub id: String,
    pub job: String,
    pub at: Time,
    pub incident: Incident,
    /// As in the job file.
    pub to: String,
    /// The name of the secret that signs a webhook.
    pub secret: Option<String>,
    /// Orders the alerts of one job to one address.
    pub(crate) serial: (u64, u32),
    pub tries: u32,
    /// When any host may try it next.
    pub due: Time,
}

impl Alert {
    /// One try must end sooner, or another host sends the alert too.
    pub const CLAIM: Duration = Duration::from_secs(20);
    pub const GIVE_UP_AFTER: Duration = Duration::from_secs(3 * 86_400);

    fn queue(&self) -> String {
        format!("{}/{}/", self.job, digest([self.to.as_bytes()]))
    }

    /// Finds the oldest alert of this job to this address. It goes first, so that no recovery overtakes its failure.
    pub fn first_in_line(&self) -> Scan {
        Scan::Prefix { kind: Kind::Alert, prefix: self.queue(), after: None, limit: 1 }
    }

    /// What a host writes before it tries. If it dies meanwhile, the alert comes due again.
    pub fn claimed(&self, now: Time) -> Alert {
        Alert { tries: self.tries.saturating_add(1), due: now + Alert::CLAIM, ..self.clone() }
    }

    /// Waits behind an older alert, and looks again soon in case that one gets through.
    pub fn held_until(&self, older_due: Time, now: Time) -> Alert {
        let is_being_tried = older_due <= now + Alert::CLAIM;
        Alert { due: if is_being_tried { now + Duration::from_secs(1) } else { older_due }, ..self.clone() }
    }

    /// What follows a try that failed: a wait that doubles from a second to an hour, or `None` for giving up.
    pub fn postponed(&self, now: Time, at_least: Duration) -> Option<Alert> {
        let wait = Duration::from_secs(1 << self.tries.saturating_sub(1).min(12)).max(at_least);
        let due = now + wait.min(Duration::from_secs(3_600));
        (now.since(self.at) < Alert::GIVE_UP_AFTER).then(|| Alert { due, ..self.clone() })
    }

    pub fn record(&self, version: Version) -> Record {
        let key = format!("{}{:016x}{:08x}", self.queue(), self.serial.0, self.serial.1);
        Record { due: Some(self.due), ..Record::plain(RecordId::new(Kind::Alert, key), version, encode(self)) }
    }
}
