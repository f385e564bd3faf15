//! A job's record, and when it next needs a host's attention.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use wasmcron_model::{Kind, Name, Origin, Reason, Record, RecordId, Run, RunId, Status, Time, Version};
use wasmcron_schedule::Slots;

use super::{Body, Lane, OpenRun, is_default};
use crate::ids::spread;
use crate::{Definition, HostId, Overlap, Policy};

/// How long the other hosts leave a slot to its preferred host.
pub(crate) const OVERDUE_AFTER: Duration = Duration::from_millis(500);
/// How long a revision may be without a host before another one takes its place.
pub(crate) const FALLBACK_AFTER: Duration = Duration::from_secs(60);
/// After a run that succeeded within this time, the next slot's claim goes without its history row. The row
/// comes with the run's end, or after this time.
pub(crate) const BRIEF: Duration = Duration::from_millis(250);
const ENDINGS: [Option<Status>; 4] = [None, Some(Status::Succeeded), Some(Status::Failed), Some(Status::Cancelled)];
const PRUNE_AT_MOST_EVERY: Duration = Duration::from_secs(2);
/// Pruning rides on a write that happens anyway, unless none comes for this long.
const PRUNE_SLACK: Duration = Duration::from_millis(1_200);

/// Bounded, whatever the job does: it holds one open run at most, and only counts the others.
/// The fields that serde skips here are written by [`pulse`](super::pulse).
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(remote = "Self")]
pub struct JobRecord {
    #[serde(skip)]
    pub name: Name,
    /// Counts the writes, so that a host notices a store that went back in time.
    #[serde(skip)]
    pub serial: u64,
    #[serde(skip)]
    pub created: Time,
    pub definition: Arc<Definition>,
    /// Earlier revisions, newest first.
    #[serde(default, skip_serializing_if = "is_default")]
    pub superseded: Vec<String>,
    /// Every slot of its schedule up to this instant has a history row or is `run`, and no later slot has run.
    #[serde(skip)]
    pub cursor: Time,
    /// The fence of the latest attempt.
    #[serde(skip)]
    pub fence: u64,
    #[serde(default, skip_serializing_if = "is_default")]
    pub paused: Option<Time>,
    /// Since when no live host has held the current revision.
    #[serde(default, skip_serializing_if = "is_default")]
    pub unhosted: Option<Time>,
    /// No host holds any revision, so the record has left the due index.
    #[serde(default, skip_serializing_if = "is_default")]
    pub parked: bool,
    #[serde(skip)]
    pub run: Option<Box<OpenRun>>,
    /// Open runs in records of their own, or on their way back from one.
    #[serde(default, skip_serializing_if = "is_default")]
    pub detached: u32,
    /// The lanes of the inbox.
    #[serde(default, skip_serializing_if = "is_default")]
    pub admitted: LaneSummary,
    #[serde(default, skip_serializing_if = "is_default")]
    pub queue: LaneSummary,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) flow: Flow,
    /// The jobs that run after this one.
    #[serde(default, skip_serializing_if = "is_default")]
    pub dependents: Vec<String>,
    /// Slots up to this instant belong to an earlier schedule or `after`, and may have run under that.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) follows_from: Time,
    /// The skipped row that the next slot joins, if it is skipped for the same reason.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) skipping: Option<Skipping>,
    /// The first and the last slot from before `created` that a backfill may have run.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) backfilled: Option<(Time, Time)>,
    #[serde(skip)]
    pub latest: Option<Latest>,
    /// Whether the last run succeeded within [`BRIEF`].
    #[serde(skip)]
    pub brief: bool,
    #[serde(skip)]
    pub(super) recent: Recent,
    #[serde(skip)]
    pub last_success: Option<Time>,
    #[serde(skip)]
    pub rows: RowSummary,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) alarms: Alarms,
    /// A monitor's runs that have pinged their start, oldest first.
    #[serde(default, skip_serializing_if = "is_default")]
    pub started: Vec<Started>,
}

/// What the job's alerts have said.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Alarms {
    /// The shards whose latest run failed.
    pub failing: BTreeSet<u32>,
    pub no_host: bool,
    /// When each was last told.
    pub missed: Option<Time>,
    pub slow: Option<Time>,
    /// Each alert moves this on, which bounds their rate.
    pub spent: Time,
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
}

/// What a job knows of the runs in one lane of its inbox without reading it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct LaneSummary {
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
pub(super) struct Recent(u32);

/// Bounds on a job's ended history rows, so that it prunes only when there can be something to prune.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct RowSummary {
    pub count: u64,
    pub oldest: Option<Time>,
    pub newest: Option<Time>,
    pub pruned: Option<Time>,
}

impl JobRecord {
    /// A new job starts with its first slot after `now`.
    pub fn new(name: &str, definition: Arc<Definition>, now: Time) -> JobRecord {
        JobRecord {
            name: name.into(),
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
            admitted: LaneSummary::default(),
            queue: LaneSummary::default(),
            flow: Flow::default(),
            dependents: Vec::new(),
            follows_from: Time::EPOCH,
            skipping: None,
            backfilled: None,
            latest: None,
            brief: false,
            recent: Recent::default(),
            last_success: None,
            rows: RowSummary::default(),
            alarms: Alarms::default(),
            started: Vec::new(),
        }
    }

    pub fn id(name: &str) -> RecordId {
        RecordId::new(Kind::Job, name)
    }

    pub fn policy(&self) -> &Policy {
        &self.definition.policy
    }

    /// How long after each slot this job starts: its own fixed share of `jitter`. For a monitor,
    /// how long it waits for a ping.
    pub fn delay(&self) -> Duration {
        if let Some(grace) = self.policy().grace {
            return grace;
        }
        let jitter = u64::try_from(self.policy().jitter.as_millis()).unwrap_or(u64::MAX);
        Duration::from_millis(spread(&self.name, 0).checked_rem(jitter).unwrap_or(0))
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

    pub(crate) fn waiting_row(&self, id: RunId, slots: Slots, origin: Origin, due: Time) -> Run {
        Run {
            id,
            job: self.name.clone(),
            slot: slots.first,
            last_slot: slots.last,
            count: slots.count,
            shard: 0,
            origin,
            status: Status::Waiting,
            reason: None,
            due: Some(due),
            ended: None,
            result: None,
            attempts: Vec::new(),
        }
    }

    /// The first slot that has no history row yet.
    pub fn next_slot(&self) -> Option<Time> {
        self.policy().schedule.as_ref()?.next_after(self.cursor)
    }

    pub(crate) fn next_slot_due(&self) -> Option<Time> {
        earliest([self.next_slot().map(|slot| slot + self.delay()), self.ping_deadline()])
    }

    /// When the oldest run that has pinged its start must have pinged its end.
    pub(crate) fn ping_deadline(&self) -> Option<Time> {
        Some(self.started.first()?.since + self.policy().grace.unwrap_or_default())
    }

    /// The run at work in this record, if its history row may be yet to come.
    pub fn unlisted(&self) -> Option<&Run> {
        let row = &self.run.as_ref()?.row;
        let is_first_attempt = row.status == Status::Running && row.attempts.len() == 1;
        (self.brief && is_first_attempt && row.origin == Origin::Schedule).then_some(row)
    }

    /// Runs that have been admitted and have not ended.
    pub fn open_runs(&self) -> u64 {
        (u64::from(self.run.is_some()) + u64::from(self.detached)).saturating_add(self.admitted.letters)
    }

    /// Whether the open runs have another number of shards than new ones get, and so hold those up.
    pub fn is_resharding(&self) -> bool {
        self.open_runs() > 0 && self.flow.shards.unwrap_or(1) != self.policy().shards.count().unwrap_or(0)
    }

    /// Runs that have an attempt, or an invitation to one.
    pub(crate) fn runs_at_work(&self) -> u32 {
        self.detached.saturating_add(self.run.as_ref().is_some_and(|run| run.holder.is_some()).into())
    }

    /// Whether the overlap policy lets one more run be admitted.
    pub(crate) fn admits(&self) -> bool {
        self.open_runs() == 0 || (self.policy().overlap == Overlap::Allow && self.flow.replacing.is_none())
    }

    /// From when `concurrency` and `rate` let one more attempt begin.
    pub(crate) fn next_permit(&self) -> Option<Time> {
        self.policy().concurrency.is_none_or(|limit| self.runs_at_work() < limit).then_some(self.flow.rate_free)
    }

    /// When the run in this record can start again. If a deploy has forbidden overlap, it waits for
    /// the runs that still work beside it.
    pub(crate) fn seated_due(&self) -> Option<Time> {
        self.run.as_ref()?.row.due.filter(|_| self.policy().overlap == Overlap::Allow || self.detached == 0)
    }

    pub(crate) fn summary_mut(&mut self, lane: Lane) -> &mut LaneSummary {
        if lane == Lane::Queue { &mut self.queue } else { &mut self.admitted }
    }

    /// When the first run in a lane can leave it.
    pub(crate) fn lane_due(&self, lane: Lane) -> Option<Time> {
        let due = match lane {
            Lane::Admitted if self.flow.replacing.is_some() => return self.admitted.head.map(|_| Time::EPOCH),
            Lane::Admitted => self.admitted.head,
            Lane::Queue => self.queue.head.filter(|_| self.admits()),
        };
        Some(due?.max(self.next_permit()?))
    }

    /// When a run that is already open, or in line, can start.
    pub(crate) fn next_start(&self) -> Option<Time> {
        let seated = self.seated_due().zip(self.next_permit()).map(|(due, permit)| due.max(permit));
        earliest([seated, self.lane_due(Lane::Admitted), self.lane_due(Lane::Queue)])
    }

    /// A slot's shards are kept whole, since they share the input of the first.
    pub(crate) fn rows_to_keep(&self) -> u32 {
        let shards = self.policy().shards.count().filter(|count| *count > 1);
        self.policy().history.max(shards.max(self.flow.shards).unwrap_or(0))
    }

    /// When history is a tenth past one of its limits.
    pub(crate) fn prune_due(&self) -> Option<Time> {
        let (history, keep_for) = (self.rows_to_keep(), self.policy().keep_for);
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
        if self.run.as_ref().is_some_and(|run| run.mark.is_some()) || self.flow.replacing.is_some() {
            return Some(Time::EPOCH);
        }
        if self.parked {
            return None;
        }
        let overdue = earliest([self.next_slot_due(), self.prune_overdue()]).map(|due| due + OVERDUE_AFTER);
        earliest([overdue, self.next_start(), self.unhosted.map(|since| since + FALLBACK_AFTER)])
    }

    pub fn record(&self, version: Version) -> Record {
        let holder = self.run.as_ref().and_then(|run| run.holder.as_ref()).map(|holder| holder.as_str().to_owned());
        Record { id: JobRecord::id(&self.name), version, due: self.due(), holder, body: self.written() }
    }
}

pub(crate) fn earliest<const N: usize>(times: [Option<Time>; N]) -> Option<Time> {
    times.into_iter().flatten().min()
}
