//! The cursor of a job or of a keyed schedule: all that its runs change. [`due`](super::due) works out when it next needs a host.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use wasmcron_model::{Kind, Reason, RecordId, RunId, Status, Time};
use wasmcron_schedule::{Schedule, Slots};

use super::sparse::impl_empty;
use super::{Generation, JobRecord, Keyed, Message, OpenRun, Queue, Sparse, earliest, is_default, is_keyed};
use crate::{HostId, MAX_WAITING, Rate};

const ENDINGS: [Option<Status>; 4] = [None, Some(Status::Succeeded), Some(Status::Failed), Some(Status::Cancelled)];

/// The instants after the first, up to and including the second.
pub type Span = (Time, Time);

/// The record is bounded, whatever the job does: it holds one open run at most, and only counts the others.
///
/// The fields that are skipped here are written by [`packed_cursor`](super::packed_cursor).
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(remote = "Self")]
pub struct Cursor {
    /// Grows with each write, so that a host notices a store that went back in time.
    #[serde(skip)]
    pub serial: u64,
    /// The generation of the job's record that the cursor has adopted, or that a keyed one was last written under.
    #[serde(skip)]
    pub generation: Generation,
    #[serde(skip)]
    pub follows: Follows,
    #[serde(skip)]
    pub created: Time,
    /// Every slot up to this instant has a history row, and no later slot has run, but for those in `ahead`.
    #[serde(skip)]
    pub position: Time,
    /// The latest reading of the clock that went into this record or its queues.
    #[serde(skip)]
    pub clock: Time,
    /// The fence of the latest attempt.
    #[serde(skip)]
    pub fence: u64,
    /// Since when no live host has held the current revision.
    #[serde(default, skip_serializing_if = "is_default")]
    pub unhosted: Option<Time>,
    /// No host holds any revision, so only pruning makes the record due.
    #[serde(default, skip_serializing_if = "is_default")]
    pub dormant: bool,
    /// The inline run, which costs no record of its own.
    #[serde(default, skip_serializing_if = "is_default")]
    pub run: Option<Box<OpenRun>>,
    /// Open runs in records of their own, or on their way back from one.
    #[serde(default, skip_serializing_if = "is_default")]
    pub detached: u32,
    /// Those of the detached runs that an operator has cancelled.
    #[serde(default, skip_serializing_if = "is_default")]
    pub cancelling: BTreeSet<RunId>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub admitted: QueueSummary,
    #[serde(default, skip_serializing_if = "is_default")]
    pub pending: QueueSummary,
    /// No group has its turn before this. Their runs count among the entries of `pending`, but not for its head.
    #[serde(default, skip_serializing_if = "is_default")]
    pub turns: Option<Time>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) flow: Sparse<Flow>,
    /// The jobs that run after this one.
    #[serde(default, skip_serializing_if = "is_default")]
    pub dependents: Vec<String>,
    /// Slots up to this instant belong to an earlier schedule or `after`, and may have run under that.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) follows_from: Time,
    /// The skipped row that the next slot joins, if it is skipped for the same reason.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) skipping: Option<Box<Skipping>>,
    /// The first and the last slot from before `created` that may have run: in a backfill, or under a key that was
    /// deleted and set again.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) before_creation: Option<(Time, Time)>,
    /// A few long spans before `position` in which no slot ran. If the clock was ahead, they can be opened again.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) gaps: Vec<Span>,
    /// Spans after `position` that were accounted for while the clock was ahead, in order.
    #[serde(default, skip_serializing_if = "is_default")]
    pub ahead: Vec<Span>,
    /// The cursor was rewound to this instant, and the job's rows have yet to be repaired.
    #[serde(default, skip_serializing_if = "is_default")]
    pub rewound: Option<Time>,
    #[serde(skip)]
    pub latest: Option<Latest>,
    #[serde(skip)]
    pub(crate) recent: Recent,
    #[serde(skip)]
    pub last_success: Option<Time>,
    #[serde(skip)]
    pub rows: RowSummary,
    #[serde(default, skip_serializing_if = "is_default")]
    pub health: Sparse<Health>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) alarms: Sparse<Alarms>,
    /// A monitor's runs that have pinged their start, oldest first.
    #[serde(default, skip_serializing_if = "is_default")]
    pub started: Sparse<Vec<Started>>,
    /// The permits under `concurrency` that each host has borrowed for attempts of the job's keyed schedules.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub lent: BTreeMap<HostId, u32>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub keyed: Option<Box<Keyed>>,
}

/// What a cursor must still know of a generation when it adopts the next.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Follows {
    /// The place of the revision in the order of revisions.
    #[serde(skip_serializing_if = "is_default")]
    pub place: u64,
    #[serde(skip_serializing_if = "is_default")]
    pub schedule: Option<Schedule>,
    /// How long after each slot the job starts: its own fixed share of `jitter`. A monitor waits this long for a ping.
    #[serde(skip_serializing_if = "is_default")]
    pub delay: Duration,
    #[serde(skip_serializing_if = "is_default")]
    pub after: Vec<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub rate: Option<Rate>,
}

/// Whether the job is failing, and why. It is empty, and not stored, while runs succeed before the next slot.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Health {
    /// The shards whose latest run failed.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) failed: BTreeSet<u32>,
    /// The job has overrun so many slots that it counts as never completing.
    #[serde(skip_serializing_if = "is_default")]
    pub stalled: bool,
    /// The latest slot that found the job failing. Running an earlier one again does not show that it works.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) failing_at: Time,
    /// The slots that have found an earlier one unfinished, since the job last succeeded.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) overrun: Option<Slots>,
    /// For how long the last run that succeeded overran later slots.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) usual_overrun: Duration,
}

/// What the job's alerts have said.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Alarms {
    #[serde(skip_serializing_if = "is_default")]
    pub failing: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub no_host: bool,
    /// When each of these three was last told.
    #[serde(skip_serializing_if = "is_default")]
    pub missed: Option<Time>,
    #[serde(skip_serializing_if = "is_default")]
    pub slow: Option<Time>,
    #[serde(skip_serializing_if = "is_default")]
    pub counts: Option<Time>,
    /// Each alert moves this on, which bounds their rate.
    pub spent: Time,
    /// The same for the alerts of the job's keyed schedules, so that those never crowd out its own.
    #[serde(skip_serializing_if = "is_default")]
    pub spent_by_keys: Time,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Started {
    pub(crate) run: OpenRun,
    pub(crate) pair: Option<String>,
    /// Its start, or that of a run whose place it took.
    pub(crate) since: Time,
    /// Of its log.
    pub(crate) pieces: u32,
}

/// What the open runs have in common, which decides what may join them.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Flow {
    /// Their number of shards, if that is not one; 0 for broadcasts.
    #[serde(skip_serializing_if = "is_default")]
    pub shards: Option<u32>,
    /// If so, a row that never had an attempt may be one shard of a slot whose other shards ran.
    #[serde(skip_serializing_if = "is_default")]
    pub ever_sharded: bool,
    /// Set while all runs at work are shards of one slot.
    #[serde(skip_serializing_if = "is_default")]
    pub group: Option<RunId>,
    /// Whether the run that was admitted last is part of a backlog.
    #[serde(skip_serializing_if = "is_default")]
    pub backlog: bool,
    /// All open runs are being replaced. Their records were created no later than this serial.
    #[serde(skip_serializing_if = "is_default")]
    pub replacing: Option<u64>,
    /// The rate lets nothing start before this.
    #[serde(skip_serializing_if = "is_default")]
    pub rate_free: Time,
    /// Where the last run went, for the routes that depend on it.
    #[serde(skip_serializing_if = "is_default")]
    pub last_host: Option<HostId>,
    /// The place of the runs without a group in the round robin of groups.
    #[serde(skip_serializing_if = "is_default")]
    pub ungrouped_turn: Time,
}

/// What a cursor knows of one of its queues without reading it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct QueueSummary {
    /// Entries that others added count from the delivery of their message. One may leave before that, so this can be
    /// below zero for a moment.
    pub entries: i64,
    /// Of the entries, the slots that wait behind an open run.
    pub slots: u64,
    /// No waiting run is due before this, unless its message is still to come.
    pub head: Option<Time>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Skipping {
    pub id: RunId,
    pub slots: Slots,
    pub reason: Reason,
}

/// The run that ended last; of a slot's shards, one that failed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Latest {
    pub slot: Time,
    #[serde(default, skip_serializing_if = "is_default")]
    pub shard: u32,
    pub status: Status,
}

/// How the last 16 runs ended, in two bits each, the newest lowest: each is a place in [`ENDINGS`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Recent(pub u32);

/// Bounds on a job's ended history rows, so that it prunes only when there can be something to prune.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct RowSummary {
    #[serde(skip_serializing_if = "is_default")]
    pub count: u64,
    #[serde(skip_serializing_if = "is_default")]
    pub oldest: Option<Time>,
    #[serde(skip_serializing_if = "is_default")]
    pub newest: Option<Time>,
    #[serde(skip_serializing_if = "is_default")]
    pub log_bytes: u64,
    #[serde(skip_serializing_if = "is_default")]
    pub pruned: Option<Time>,
    /// The end of the wait for lower limits that a full store has cut short.
    #[serde(skip_serializing_if = "is_default")]
    pub waived: Option<Time>,
    /// How many rows may have ended in the future, by a clock that was ahead, and the latest of those ends. They count
    /// as the newest until then, so the job keeps that many more.
    #[serde(skip_serializing_if = "is_default")]
    pub surplus: Option<(u32, Time)>,
}

impl_empty!(Flow, Health, Alarms, Vec<Started>);

impl Follows {
    pub fn of(job: &JobRecord) -> Follows {
        let policy = job.policy();
        let (schedule, after) = (policy.slot_schedule(), policy.after.clone());
        Follows { place: job.place, schedule, delay: job.delay(), after, rate: policy.rate }
    }
}

impl Health {
    pub fn is_failing(&self) -> bool {
        self.stalled || !self.failed.is_empty()
    }
}

impl RowSummary {
    /// Counts rows that another cursor has closed.
    pub(crate) fn add(&mut self, other: &RowSummary) {
        self.count = self.count.saturating_add(other.count);
        self.log_bytes = self.log_bytes.saturating_add(other.log_bytes);
        self.oldest = earliest([self.oldest, other.oldest]);
        self.newest = self.newest.max(other.newest);
    }
}

impl QueueSummary {
    pub fn waiting(&self) -> u64 {
        self.entries.max(0).unsigned_abs()
    }

    /// Takes in the runs of a message that has yet to be delivered, for a reader that must see them already.
    pub fn foresee(&mut self, message: &Message) {
        if let Message::Added { count, head, groups, .. } = message {
            self.entries = self.entries.saturating_add((*count).into());
            self.head = [self.head, *head].into_iter().flatten().chain(groups.values().copied()).min();
        }
    }
}

impl Cursor {
    /// A new job starts with its first slot after `now`. Its serials lie above those of any earlier job of its name.
    pub fn new(job: &JobRecord, now: Time) -> Cursor {
        let (serial, generation, follows) = (now.micros().unsigned_abs(), job.generation, Follows::of(job));
        Cursor { serial, generation, follows, created: now, position: now, clock: now, ..Cursor::default() }
    }

    pub fn id(address: &str) -> RecordId {
        RecordId::new(if is_keyed(address) { Kind::Schedule } else { Kind::Cursor }, address)
    }

    /// The cursor as it goes to another place, where its open runs arrive separately and are counted anew.
    pub(crate) fn without_runs(mut self) -> Cursor {
        (self.run, self.detached, self.admitted, self.pending, self.lent) = Default::default();
        self.flow.replacing = None;
        self.keyed.iter_mut().for_each(|keyed| keyed.parked = false);
        self
    }

    /// Frees the parts that a change has left empty.
    pub(crate) fn shrink(&mut self) {
        self.flow.shrink();
        self.health.shrink();
        self.alarms.shrink();
        self.started.shrink();
    }

    /// How the last few runs ended, oldest first.
    pub fn recent(&self) -> impl Iterator<Item = Status> {
        let Recent(bits) = self.recent;
        let ending = move |age| ENDINGS[(bits >> (2 * age) & 3) as usize];
        (0..u32::BITS / 2).rev().filter_map(ending)
    }

    pub(crate) fn note_end(&mut self, status: Status, at: Time) {
        let code = ENDINGS.iter().position(|ending| *ending == Some(status)).unwrap_or(0);
        self.recent.0 = self.recent.0 << 2 | code as u32;
        if status == Status::Succeeded {
            self.last_success = self.last_success.max(Some(at));
        }
    }

    /// Runs that have been admitted and have not ended.
    pub fn open_runs(&self) -> u64 {
        (u64::from(self.run.is_some()) + u64::from(self.detached)).saturating_add(self.admitted.waiting())
    }

    /// How many more runs may be enqueued.
    pub fn room(&self) -> u64 {
        MAX_WAITING.saturating_sub(self.pending.waiting())
    }

    /// Runs that have an attempt, or an invitation to one.
    pub fn runs_at_work(&self) -> u32 {
        self.detached.saturating_add(self.run.as_ref().is_some_and(|run| run.holder.is_some()).into())
    }

    /// Whether the open runs have another number of shards than new ones get, and so hold those up.
    pub fn is_resharding(&self, job: &JobRecord) -> bool {
        self.open_runs() > 0 && self.flow.shards.unwrap_or(1) != job.policy().shards.count().unwrap_or(0)
    }

    pub(crate) fn summary_mut(&mut self, queue: Queue) -> &mut QueueSummary {
        if queue == Queue::Pending { &mut self.pending } else { &mut self.admitted }
    }
}
