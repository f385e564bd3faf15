//! A job's record, and when it next needs a host's attention.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use wasmcron_model::{Kind, Reason, Record, RecordId, RunId, Status, Time, Version};
use wasmcron_schedule::Slots;

use super::{OpenRun, encode, is_default};
use crate::ids::spread;
use crate::{Definition, HostId, Overlap, Policy};

/// How long the other hosts leave a slot to its preferred host.
pub(crate) const OVERDUE_AFTER: Duration = Duration::from_millis(500);
/// How long a revision may be without a host before another one takes its place.
pub(crate) const FALLBACK_AFTER: Duration = Duration::from_secs(60);
const PRUNE_AT_MOST_EVERY: Duration = Duration::from_secs(2);
/// Pruning rides on a write that happens anyway, unless none comes for this long.
const PRUNE_SLACK: Duration = Duration::from_millis(1_200);

/// Bounded, whatever the job does: it holds one open run at most, and only counts the others.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct JobRecord {
    pub name: String,
    /// Counts the writes, so that a host notices a store that went back in time.
    pub serial: u64,
    pub created: Time,
    pub definition: Definition,
    /// Earlier revisions, newest first.
    #[serde(default, skip_serializing_if = "is_default")]
    pub superseded: Vec<String>,
    /// Every slot up to this instant has a history row.
    pub cursor: Time,
    /// The fence of the latest attempt.
    pub fence: u64,
    #[serde(default, skip_serializing_if = "is_default")]
    pub paused: Option<Time>,
    /// Since when no live host has held the current revision.
    #[serde(default, skip_serializing_if = "is_default")]
    pub unhosted: Option<Time>,
    /// No host holds any revision, so the record has left the due index.
    #[serde(default, skip_serializing_if = "is_default")]
    pub parked: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub run: Option<OpenRun>,
    /// Open runs in records of their own, or on their way back from one.
    #[serde(default, skip_serializing_if = "is_default")]
    pub detached: u32,
    #[serde(default, skip_serializing_if = "is_default")]
    pub queue: QueueSummary,
    /// The skipped row that the next slot joins, if it is skipped for the same reason.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) skipping: Option<Skipping>,
    /// The first and the last slot from before `created` that a backfill may have run.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) backfilled: Option<(Time, Time)>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub latest: Option<Latest>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub rows: RowSummary,
}

/// What a job knows of the runs in its inbox without reading it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct QueueSummary {
    pub letters: u64,
    /// Of those, the slots that wait behind an open run.
    pub slots: u64,
    /// No waiting run is due before this.
    pub head: Option<Time>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Skipping {
    pub id: RunId,
    pub slots: Slots,
    pub reason: Reason,
}

/// The run that ended last.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Latest {
    pub slot: Time,
    pub status: Status,
}

/// Bounds on a job's ended history rows, so that it prunes only when there can be something to prune.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct RowSummary {
    pub count: u64,
    pub oldest: Option<Time>,
    pub newest: Option<Time>,
    pub pruned: Option<Time>,
}

impl JobRecord {
    /// A new job starts with its first slot after `now`.
    pub(crate) fn new(name: &str, definition: Definition, now: Time) -> JobRecord {
        JobRecord {
            name: name.to_owned(),
            serial: 0,
            created: now,
            definition,
            superseded: Vec::new(),
            cursor: now,
            fence: 0,
            paused: None,
            unhosted: None,
            parked: false,
            run: None,
            detached: 0,
            queue: QueueSummary::default(),
            skipping: None,
            backfilled: None,
            latest: None,
            rows: RowSummary::default(),
        }
    }

    pub fn id(name: &str) -> RecordId {
        RecordId::new(Kind::Job, name)
    }

    pub fn policy(&self) -> &Policy {
        &self.definition.policy
    }

    /// How long after each slot this job starts: its own fixed share of `jitter`.
    pub fn delay(&self) -> Duration {
        let jitter = u64::try_from(self.policy().jitter.as_millis()).unwrap_or(u64::MAX);
        Duration::from_millis(spread(&self.name, 0).checked_rem(jitter).unwrap_or(0))
    }

    /// The first slot that has no history row yet.
    pub fn next_slot(&self) -> Option<Time> {
        self.policy().schedule.as_ref()?.next_after(self.cursor)
    }

    pub(crate) fn next_slot_due(&self) -> Option<Time> {
        self.next_slot().map(|slot| slot + self.delay())
    }

    /// Whether the overlap policy lets one more run begin.
    pub(crate) fn admits(&self) -> bool {
        self.policy().overlap == Overlap::Allow || (self.run.is_none() && self.detached == 0)
    }

    /// When the run in this record can start again. If a deploy has forbidden overlap, it waits for
    /// the runs that still work beside it.
    pub(crate) fn seated_due(&self) -> Option<Time> {
        self.run.as_ref()?.row.due.filter(|_| self.policy().overlap == Overlap::Allow || self.detached == 0)
    }

    /// When a run that is already open, or in line, can start.
    fn next_start(&self) -> Option<Time> {
        earliest([self.seated_due(), self.queue.head.filter(|_| self.admits())])
    }

    /// When history is a tenth past one of its limits.
    pub(crate) fn prune_due(&self) -> Option<Time> {
        let Policy { history, keep_for, .. } = *self.policy();
        let too_many = self.rows.newest.filter(|_| self.rows.count > u64::from(history) * 11 / 10);
        let too_old = self.rows.oldest.map(|oldest| oldest + keep_for + keep_for / 10);
        let rested = self.rows.pruned.map_or(Time::EPOCH, |pruned| pruned + PRUNE_AT_MOST_EVERY);
        earliest([too_many, too_old]).map(|due| due.max(rested))
    }

    pub(crate) fn prune_overdue(&self) -> Option<Time> {
        self.prune_due().filter(|_| self.unhosted.is_none()).map(|due| due + PRUNE_SLACK)
    }

    /// When the preferred host must look at the job again.
    pub(crate) fn wake(&self) -> Option<Time> {
        earliest([self.next_slot_due(), self.next_start(), self.prune_overdue()])
    }

    /// When every host must look at it.
    fn due(&self) -> Option<Time> {
        if self.run.as_ref().is_some_and(|run| run.mark.is_some()) {
            return Some(Time::EPOCH);
        }
        if self.parked {
            return None;
        }
        let overdue = earliest([self.next_slot_due(), self.prune_overdue()]).map(|due| due + OVERDUE_AFTER);
        earliest([overdue, self.next_start(), self.unhosted.map(|since| since + FALLBACK_AFTER)])
    }

    pub(crate) fn record(&self, version: Version) -> Record {
        let holder = self.run.as_ref().and_then(|run| run.holder.as_ref()).map(HostId::to_string);
        Record { id: JobRecord::id(&self.name), version, due: self.due(), holder, body: encode(self) }
    }
}

fn earliest<const N: usize>(times: [Option<Time>; N]) -> Option<Time> {
    times.into_iter().flatten().min()
}
