//! What a host knows of one record, and what it has at stake in it.

use std::sync::Arc;

use wasmcron_model::{Kind, Name, Record, RecordId, RunId, Time, Version};

use super::work_queue::{Position, Rank, Timer};
use super::{AttemptId, RequestId, Save};
use crate::job::{Inbox, PageSizes};
use crate::stored::{CatalogRecord, Cursor, Ending, JobRecord, OpenRun, RunRecord, StoredJob, Unreadable, decode};
use crate::write_limit::WriteLimit;
use crate::{HostId, Uptime};

#[derive(Default)]
pub(super) struct Entry {
    pub known: Known,
    /// The last request that had gone out when `known` was set. Replies to it, or to earlier ones, may be older.
    pub learned: RequestId,
    /// The store time at which `known` was last seen to be current.
    pub learned_at: Time,
    /// A cursor's entry also holds its job's record.
    pub job: Option<Box<KnownJob>>,
    /// The last request that had gone out when the cursor was first seen to be far ahead of the clock.
    pub ahead_since: Option<RequestId>,
    pub freshness: Freshness,
    pub activity: Activity,
    pub limit: WriteLimit,

    /// The entry's place in the work queue, and what decides that place.
    pub position: Option<Position>,
    pub timer: Option<Timer>,
    pub priority: i32,
    pub waiting_since: Option<Uptime>,
    pub reservation: Reservation,
    /// A keyed schedule's entry may wait for room on its job's wait list, or for its job's record to be read.
    pub is_on_wait_list: bool,
    pub awaits_parent: bool,

    pub has_messages: bool,
    pub page_sizes: PageSizes,
    /// What was read of the job's inbox, after `known`.
    pub inbox: Option<Box<Inbox>>,
    /// Until then this host leaves the job's inbox to another, which has won a race for a long page of it.
    pub yields_until: Uptime,
    /// Whether `known` is what this host wrote, and it has no reason to think that another has written since.
    pub wrote_last: bool,
    /// The run records whose attempts wait to be ended by the next write to this cursor.
    pub returning: Vec<RecordId>,
    pub way_back: Return,

    /// Attempts that this host proposed in writes whose fate it does not know yet.
    pub claims: Vec<Claim>,
    /// The records that those writes would create.
    pub children: Vec<RecordId>,
    pub attempts: Vec<Local>,
}

/// How the attempt in a run record gets back to its job, once it has ended.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Return {
    #[default]
    Undecided,
    WithCursor,
    /// By a write to its own record.
    Alone,
}

/// What must be read again before the entry is used.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Freshness {
    #[default]
    Current,
    /// The entry's own record.
    Stale,
    /// For a cursor, its job's record too.
    AllStale,
}

/// An entry never has more than one request in flight.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Activity {
    #[default]
    Idle,
    Busy,
    /// A write got no reply and may still land. The next write must move the version, even if it changes nothing else:
    /// after that, the record tells what happened.
    InDoubt,
    /// That next write is in flight.
    Settling,
}

/// One place on this host, which a job keeps while it reads what it will start. Were the place given up with each reply,
/// two jobs on a full host could take it from each other for ever.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Reservation {
    #[default]
    None,
    /// A write that would have led to a start has lost, and the read that follows takes a place if there is one.
    Wanted,
    Kept,
}

#[derive(Clone, Default)]
pub(super) enum Known {
    #[default]
    Missing,
    Cursor(Version, Box<Cursor>),
    Run(Version, Box<RunRecord>),
    /// This host's own catalog record.
    Catalog(Version, Box<CatalogRecord>),
    Unreadable,
}

/// A job's record, and what was read together with it.
#[derive(Default)]
pub(super) struct KnownJob {
    pub version: Option<Version>,
    pub stored: Option<StoredJob>,
    /// The revision that this host held then, and its place in the order if it has ever been current.
    pub own_revision: Option<Name>,
    pub own_place: Option<u64>,
    pub cursor: Option<Version>,
    /// The last request that had gone out when the record was read.
    pub learned: RequestId,
}

impl Activity {
    pub fn is_busy(self) -> bool {
        matches!(self, Activity::Busy | Activity::Settling)
    }

    pub fn is_in_doubt(self) -> bool {
        matches!(self, Activity::InDoubt | Activity::Settling)
    }
}

/// What makes an attempt this very one.
#[derive(Clone, PartialEq, Eq)]
pub(super) struct Claim {
    pub run: RunId,
    pub fence: u64,
    pub holder: HostId,
}

/// An attempt of this host, from its claim until its end is in the store.
pub(super) struct Local {
    pub id: AttemptId,
    pub claim: Claim,
    pub aborted: bool,
    pub ended: Option<(Ending, Time)>,
    pub saves: Vec<Save>,
}

impl Claim {
    pub fn of(run: &OpenRun) -> Option<Claim> {
        Some(Claim { run: run.row.id.clone(), fence: run.fence(), holder: run.holder.clone()? })
    }

    /// Whether this is the run's open attempt.
    pub fn is_of(&self, run: &OpenRun) -> bool {
        self.fence == run.fence() && Some(&self.holder) == run.holder.as_ref() && self.run == run.row.id
    }
}

impl Known {
    pub fn decode(record: &Record) -> Result<Known, Unreadable> {
        Ok(match record.id.kind {
            Kind::Cursor | Kind::Schedule => Known::Cursor(record.version, decode(record)?),
            Kind::Catalog => Known::Catalog(record.version, decode(record)?),
            _ => Known::Run(record.version, decode(record)?),
        })
    }

    pub fn version(&self) -> Option<Version> {
        match self {
            Known::Cursor(version, _) | Known::Run(version, _) | Known::Catalog(version, _) => Some(*version),
            Known::Missing | Known::Unreadable => None,
        }
    }

    pub fn run(&self) -> Option<&OpenRun> {
        match self {
            Known::Cursor(_, cursor) => cursor.run.as_deref(),
            Known::Run(_, record) => Some(&record.run),
            _ => None,
        }
    }

    /// Whether this later reading, of another version, cannot descend from `earlier`.
    pub fn went_back_from(&self, earlier: &Known) -> bool {
        let (Known::Cursor(_, earlier), Known::Cursor(_, later)) = (earlier, self) else { return false };
        // A late copy of the write that created a keyed cursor lands again once a deletion of its job has removed that.
        later.keyed.is_none() && later.created == earlier.created && later.serial <= earlier.serial
    }
}

impl KnownJob {
    pub fn is_unreadable(&self) -> bool {
        self.version.is_some() && self.stored.is_none()
    }

    /// Whether this later reading cannot descend from `earlier`.
    pub fn went_back_from(&self, earlier: &KnownJob) -> bool {
        match (&earlier.stored, &self.stored) {
            (Some(StoredJob::Job(earlier)), Some(StoredJob::Job(later))) => {
                later.generation != earlier.generation && later.generation.0 <= earlier.generation.0
            }
            (earlier, later) => earlier.is_some() && later.is_none(),
        }
    }
}

impl Entry {
    pub fn unread() -> Entry {
        Entry { freshness: Freshness::AllStale, ..Entry::default() }
    }

    pub fn outdate(&mut self, freshness: Freshness) {
        self.freshness = self.freshness.max(freshness);
    }

    pub fn job_record(&self) -> Option<&Arc<JobRecord>> {
        self.job.as_ref()?.stored.as_ref()?.job()
    }

    /// Has a cursor that was read use its job's copy of their schedule, which many jobs may share.
    pub fn with_shared_schedule(&self, mut known: Known) -> Known {
        let shared = self.job_record().and_then(|job| job.policy().schedule.as_ref());
        if let Known::Cursor(_, cursor) = &mut known
            && cursor.follows.schedule.as_ref() == shared
        {
            cursor.follows.schedule = shared.cloned();
        }
        known
    }

    pub fn cursor(&self) -> Option<&Cursor> {
        if let Known::Cursor(_, cursor) = &self.known { Some(cursor) } else { None }
    }

    /// A write that is to settle a doubt must not consume a record, or it could lose without the version having moved.
    pub fn takes_returns(&self) -> bool {
        self.wrote_last && !self.activity.is_in_doubt() && self.limit == WriteLimit::default()
    }

    pub fn rank(&self, now: Uptime) -> Rank {
        Rank::new(self.waiting_since.unwrap_or(now), self.priority)
    }

    pub fn has_saves(&self) -> bool {
        self.current_attempt().is_some_and(|local| !local.saves.is_empty())
    }

    /// The saves that go with the next write, and their size. That is past the limit if any are left over.
    pub fn next_saves(&self) -> (&[Save], usize) {
        let saves = self.current_attempt().map_or(&[][..], |local| &local.saves);
        let (mut count, mut bytes) = (0, 0);
        while let Some(save) = saves.get(count).filter(|_| bytes <= self.limit.bytes()) {
            (count, bytes) = (count + 1, bytes + save.item.size());
        }
        (&saves[..count], bytes)
    }

    /// The attempts here that run, or may be about to.
    pub fn load(&self) -> usize {
        self.attempts.iter().filter(|local| local.ended.is_none()).count() + usize::from(!self.claims.is_empty())
    }

    /// This host's attempt, if it is the one that the record names.
    pub fn current_attempt(&self) -> Option<&Local> {
        let run = self.known.run()?;
        self.attempts.iter().find(|local| local.claim.is_of(run))
    }
}
