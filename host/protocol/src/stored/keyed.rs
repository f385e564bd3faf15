//! A keyed schedule: a cursor that holds its own settings, and takes all others from its job.

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use wasmcron_model::{Kind, RecordId, Time, keywords};
use wasmcron_schedule::Schedule;

use super::{Alarms, Cursor, JobRecord, Pauses, Sparse, address, earliest, is_default, job_of, key_of};
use crate::{Definition, Identity, Policy};

/// How long before its slot a keyed cursor is due, so that a poll brings it in time.
pub(crate) const READ_AHEAD: Duration = Duration::from_millis(250);
/// A deleted schedule's cursor outlasts every copy of a write that is on its way, so that none brings the schedule back.
const KEEP_DELETED: Duration = Duration::from_secs(120);
/// It ends as an invitation's holder does, so that no host takes it for the name of another.
const PARKED: &str = "\t?";

/// What only a keyed schedule's cursor holds. The schedule itself is what the cursor follows.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Keyed {
    #[serde(skip_serializing_if = "is_default")]
    pub input: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub pauses: Pauses,
    #[serde(skip_serializing_if = "is_default")]
    pub deleted: Option<Time>,
    /// The cursor has work that no host could take. It has left the due records, where a million like it would hide all
    /// else, and hosts find it by its holder.
    #[serde(skip_serializing_if = "is_default")]
    pub parked: bool,
}

/// A change to one keyed schedule.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Edit {
    Set { schedule: Schedule, input: Option<String> },
    Pause,
    Resume,
    Delete,
}

keywords! {
    pub enum EditOutcome {
        Created = "created",
        Changed = "changed",
        /// The schedule was that way already.
        Unchanged = "unchanged",
        /// There is no schedule to pause, resume or delete.
        Missing = "missing",
    }
}

/// A job, as its keyed schedules see it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Parent {
    pub job: Arc<JobRecord>,
    /// These two are from the job's own cursor.
    pub(crate) clock: Time,
    pub(crate) alarms: Sparse<Alarms>,
}

impl Parent {
    /// A cursor keeps no word of a change to its job, so a host goes by a copy of the job's record for this long.
    pub const CURRENT_FOR: Duration = Duration::from_millis(500);

    pub fn new(job: Arc<JobRecord>, own: Option<Cursor>) -> Arc<Parent> {
        let Cursor { clock, alarms, .. } = own.unwrap_or_default();
        Arc::new(Parent { job, clock, alarms })
    }

    /// The job that a keyed cursor follows: this one, under the key's address and with the key's schedule and pauses.
    /// So the code that serves a job's own schedule serves every keyed one.
    pub fn job_for(self: &Arc<Parent>, at: &str, cursor: &Cursor) -> JobRecord {
        let (job, key) = (&self.job, key_of(at).unwrap_or_default());
        let identity = |identity: &Identity| Identity { job: address(&identity.job, &key), ..identity.clone() };
        let schedule = cursor.follows.schedule.clone();
        let policy = Policy { schedule, after: Vec::new(), rate: None, grace: None, ..job.policy().clone() };
        let mut pauses = cursor.keyed.as_ref().map_or_else(Pauses::default, |keyed| keyed.pauses.with(&job.pauses));
        // A job that has become a monitor has nothing to run.
        let is_monitor = job.policy().is_monitor();
        if is_monitor {
            pauses.pause(Time::EPOCH);
        }
        let definition = Arc::new(Definition { revision: job.definition.revision.clone(), policy });
        JobRecord {
            name: at.into(),
            former: job.former.iter().map(identity).collect(),
            pauses,
            held: job.held || is_monitor,
            life: job.life.clone(),
            parent: Some(self.clone()),
            ..JobRecord::new(identity(&job.identity), cursor.generation, definition)
        }
    }
}

impl Keyed {
    pub(crate) fn parked_holder(job: &str) -> String {
        format!("{job}{PARKED}")
    }

    /// The job whose parked cursors name this holder.
    pub(crate) fn parked_job(holder: &str) -> Option<&str> {
        holder.ends_with(PARKED).then(|| job_of(holder))
    }

    /// This record exists while an edit waits as a message, and has later edits take the same way.
    pub(crate) fn edits_marker(address: &str) -> RecordId {
        RecordId::new(Kind::Inbox, format!("{address}/e/"))
    }
}

impl Cursor {
    /// The cursor of a key that has no schedule. Its serials lie above those of any earlier cursor of that key.
    pub(crate) fn vacant(now: Time) -> Cursor {
        let (serial, keyed) = (now.micros().unsigned_abs(), Keyed { deleted: Some(now), ..Keyed::default() });
        Cursor { serial, keyed: Some(Box::new(keyed)), created: now, position: now, clock: now, ..Cursor::default() }
    }

    pub fn is_deleted(&self) -> bool {
        self.keyed.as_ref().is_some_and(|keyed| keyed.deleted.is_some())
    }

    pub fn is_parked(&self) -> bool {
        self.keyed.as_ref().is_some_and(|keyed| keyed.parked)
    }

    pub(crate) fn has_runs(&self) -> bool {
        self.open_runs() > 0 || self.pending.entries != 0 || self.pending.head.is_some()
    }

    /// When a deleted schedule's cursor can go.
    pub(crate) fn expiry(&self) -> Option<Time> {
        Some(self.keyed.as_ref()?.deleted.filter(|_| !self.has_runs())? + KEEP_DELETED)
    }

    /// When a keyed cursor has a slot to account for, less `ahead`, or a run to start. Nothing writes the cursor when a
    /// hold on its job ends, so a hold does not count.
    pub(crate) fn keyed_work(&self, job: &JobRecord, ahead: Duration) -> Option<Time> {
        let slot = self.next_slot().map(|slot| slot + self.follows.delay - ahead);
        let inline = self.run.as_ref().and_then(|run| run.row.due);
        if job.may_start_runs() {
            earliest([slot, self.next_start(job)])
        } else {
            earliest([slot, inline, self.admitted.head, self.pending.head])
        }
    }
}
