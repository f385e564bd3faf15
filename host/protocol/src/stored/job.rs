//! A job's record: what the job is, and what operators have decided about it. No run writes it.

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use wasmcron_model::{Change, Item, Kind, Name, Origin, Record, RecordId, Run, RunId, Status, Time, Version, Write};
use wasmcron_schedule::Slots;

use super::{AT_ONCE, Parent, Pauses, encode, is_default, key_of};
use crate::ids::spread;
use crate::{Definition, Identity, Keep, Policy, Tokens};

/// Polls return this after the namespace's record and before all work, so that no backlog hides a change.
const CHANGE_DUE: Time = Time::from_micros(1);

/// What a record of kind `Job` holds.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum StoredJob {
    Job(Arc<JobRecord>),
    Tombstone(Box<Tombstone>),
}

/// A change to this record takes effect with the write in which the job's [`Cursor`](super::Cursor) adopts it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct JobRecord {
    /// The address of its cursor.
    pub name: Name,
    pub generation: Generation,
    pub identity: Identity,
    /// The identities that the job had before it was renamed, newest first. Keys that were used then still count.
    #[serde(default, skip_serializing_if = "is_default")]
    pub former: Vec<Identity>,
    pub definition: Arc<Definition>,
    /// The place of the current revision in the order of revisions.
    pub place: u64,
    /// The revision that was displaced for want of a host, and until when a host that holds it may bring it back.
    #[serde(default, skip_serializing_if = "is_default")]
    pub displaced: Option<Box<(String, Time)>>,
    /// What earlier revisions kept of history, and until when that still applies.
    #[serde(default, skip_serializing_if = "is_default")]
    pub retained: Option<Box<(Keep, Time)>>,
    /// When a revision last gave the monitor another UUID. Of two monitors with one, the earlier gets the pings.
    #[serde(default, skip_serializing_if = "is_default")]
    pub uuid_changed: Option<Time>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub pauses: Pauses,
    /// The present pause also keeps every run from starting.
    #[serde(default, skip_serializing_if = "is_default")]
    pub held: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub life: Life,
    /// Set if this is no stored record, but was [derived](Parent::job_for) for a keyed schedule.
    #[serde(skip)]
    pub parent: Option<Arc<Parent>>,
}

/// One state of a job's record. The token tells apart two with one number, which a store that lost writes can have.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Generation(pub u64, pub u32);

/// In every state but `Live`, the job accounts for no slot and starts no run.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Life {
    #[default]
    Live,
    Deleting {
        since: Time,
    },
    /// The job is being renamed to this.
    Moving {
        to: Name,
    },
    /// Another job is being renamed to this one. If this one existed before, it has since `created`.
    Receiving {
        from: Name,
        created: Option<Time>,
    },
}

/// Stands for a name that is no job: one that was deleted or renamed, or that other jobs name in `after`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Tombstone {
    /// The next job of this name has this incarnation, and so run ids of its own.
    pub incarnation: u32,
    /// The number of the last generation.
    pub generation: u64,
    /// The jobs that will run after the next job of this name.
    pub dependents: Vec<String>,
    pub renamed_to: Option<Name>,
    /// If the job under the new name existed before, since when it has had slots and upstream messages of its own.
    pub merged: Option<Time>,
    /// The old job's records are still being deleted or moved, and until then the name is not free.
    pub clearing: bool,
    /// Until then every poll brings the tombstone, so that no host goes on with its copy of the old job.
    pub announced_until: Option<Time>,
}

impl Tombstone {
    pub(crate) const ANNOUNCE_FOR: Duration = Duration::from_secs(30);

    /// An end that is further off than an announcement lasts was read from a clock that was ahead.
    pub(crate) fn is_announced(until: Time, now: Time) -> bool {
        now < until && until <= now + Tombstone::ANNOUNCE_FOR * 2
    }
}

/// A revision that has been a job's current one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RevisionRecord {
    /// Higher is later.
    pub place: u64,
}

impl RevisionRecord {
    pub fn id(job: &str, revision: &str) -> RecordId {
        RecordId::new(Kind::Revision, format!("{job}/{revision}"))
    }

    pub fn item(self, job: &str, revision: &str) -> Item {
        Item::Record(Change::Put(Record::plain(RevisionRecord::id(job, revision), Version(0), encode(&self))))
    }
}

impl StoredJob {
    pub fn job(&self) -> Option<&Arc<JobRecord>> {
        if let StoredJob::Job(job) = self { Some(job) } else { None }
    }

    pub fn tombstone(&self) -> Option<&Tombstone> {
        if let StoredJob::Tombstone(tombstone) = self { Some(tombstone) } else { None }
    }

    /// The record of an unfinished deletion or rename is due, so that hosts finish it if its operator does not.
    pub fn record(&self, name: &str, version: Version) -> Record {
        let due = match self {
            StoredJob::Job(job) if !matches!(job.life, Life::Deleting { .. } | Life::Moving { .. }) => None,
            StoredJob::Tombstone(tombstone) if !tombstone.clearing => tombstone.announced_until.map(|_| AT_ONCE),
            StoredJob::Job(_) | StoredJob::Tombstone(_) => Some(AT_ONCE),
        };
        Record { due, ..Record::plain(JobRecord::id(name), version, encode(self)) }
    }
}

impl JobRecord {
    pub fn new(identity: Identity, generation: Generation, definition: Arc<Definition>) -> JobRecord {
        JobRecord {
            name: identity.job.clone(),
            generation,
            identity,
            former: Vec::new(),
            definition,
            place: 0,
            displaced: None,
            retained: None,
            uuid_changed: None,
            pauses: Pauses::default(),
            held: false,
            life: Life::Live,
            parent: None,
        }
    }

    pub fn id(name: &str) -> RecordId {
        RecordId::new(Kind::Job, name)
    }

    pub fn policy(&self) -> &Policy {
        &self.definition.policy
    }

    /// The name that rows and catalogs have, which for a keyed schedule is its job's.
    pub fn job_name(&self) -> &Name {
        self.parent.as_ref().map_or(&self.name, |parent| &parent.job.name)
    }

    pub fn key(&self) -> Option<String> {
        self.parent.as_ref().and_then(|_| key_of(&self.name))
    }

    /// How long after each slot the job starts. Each address has a share of `jitter` of its own.
    pub(crate) fn delay(&self) -> Duration {
        let jitter = u64::try_from(self.policy().jitter.as_millis()).unwrap_or(u64::MAX);
        let share = Duration::from_millis(spread(&self.name, 0).checked_rem(jitter).unwrap_or(0));
        self.policy().grace.unwrap_or(share)
    }

    /// A job's own cursor prunes the rows of its keyed schedules too.
    pub(crate) fn prunes(&self) -> bool {
        self.is_live() && self.parent.is_none()
    }

    /// The present one first.
    pub fn identities(&self) -> impl Iterator<Item = &Identity> {
        [&self.identity].into_iter().chain(&self.former)
    }

    pub fn is_live(&self) -> bool {
        self.life == Life::Live
    }

    pub fn may_start_runs(&self) -> bool {
        self.is_live() && !self.held
    }

    /// How much history the job keeps at this time.
    pub fn keep(&self, now: Time) -> Keep {
        let own = self.policy().keep();
        self.retained.as_deref().filter(|(_, until)| now < *until).map_or(own, |(earlier, _)| earlier.max(own))
    }

    /// The record that tells hosts of this generation. The cursor consumes it as it adopts the generation, and the next
    /// generation deletes it. So a cursor can only ever adopt the generation that the store holds.
    pub fn change_id(&self) -> RecordId {
        RecordId::new(Kind::Inbox, format!("{}/g/{}-{:08x}", self.name, self.generation.0, self.generation.1))
    }

    pub(crate) fn is_change_id(id: &RecordId) -> bool {
        id.key.split('/').nth(1) == Some("g")
    }

    /// The write that stores this record, as it has been edited, as the next generation.
    pub fn into_write(mut self, expect: Option<Version>, tokens: &mut Tokens) -> Write {
        let outdated = Change::Delete(self.change_id());
        self.generation = Generation(self.generation.0.wrapping_add(1), tokens.token() as u32);
        let (name, version) = (self.name.clone(), tokens.version());
        let change = Record { due: Some(CHANGE_DUE), ..Record::plain(self.change_id(), version, Vec::new()) };
        let record = StoredJob::Job(Arc::new(self)).record(&name, version);
        Write::new(expect, Change::Put(record), vec![Item::Record(outdated), Item::Record(Change::Put(change))])
    }

    pub(crate) fn waiting_row(&self, id: RunId, slots: Slots, origin: Origin, due: Time) -> Run {
        Run {
            id,
            job: self.job_name().clone(),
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
            key: self.key(),
            group: None,
        }
    }
}
