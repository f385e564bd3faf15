//! What a host knows of one record, and what it has at stake in it.

use wasmcron_model::{Kind, Record, RecordId, RunId, Time, Version};

use super::agenda::{Rank, Timer};
use super::{AttemptId, RequestId, Save};
use crate::stored::{CatalogRecord, Ending, JobRecord, Lane, OpenRun, RunRecord, Unreadable, decode};
use crate::write_limit::WriteLimit;
use crate::{HostId, Inbox, Uptime};

/// About the most that is worth reading of an inbox at once. One write does not consume more.
const PAGE_BYTES: usize = 1 << 20;

#[derive(Default)]
pub(super) struct Cell {
    pub known: Known,
    /// The last request that had gone out when `known` was set. Replies to it, or to earlier ones,
    /// may be older than `known`.
    pub learned: RequestId,
    /// The store time at which `known` was last seen to be current.
    pub learned_at: Time,
    /// `known` must be read again before it is used.
    pub stale: bool,
    /// A request about it is in flight. There is never more than one.
    pub busy: bool,
    /// A write got no reply and may still land. The next write must move the version, even if it
    /// changes nothing else: after that, the record tells what happened.
    pub doubt: bool,
    pub limit: WriteLimit,

    /// Whether it is in the node's list of cells to look at, or of those that wait for room.
    pub dirty: bool,
    pub starved: bool,
    pub timer: Option<Timer>,
    /// Its place in those lists.
    pub priority: i32,
    pub waiting_since: Option<Uptime>,

    /// A message is waiting in this job's inbox.
    pub has_mail: bool,
    /// Mail and queued runs are read in turn.
    pub read_mail_last: bool,
    /// For each lane, how many letters to read next, if not a whole page.
    pub page_sizes: [Option<u32>; 2],
    /// The front of the inbox, read after `known`.
    pub inbox: Option<Box<Inbox>>,
    /// The room that is kept for the run at that front until the cell is planned. Were it given up with
    /// the reply, two jobs on a full host could take it from each other for ever.
    pub reserved: usize,
    /// A write that would have led to a start has lost. The cell keeps its turn while it reads again.
    pub lost_start: bool,

    /// Attempts that this host proposed in writes whose fate it does not know yet.
    pub claims: Vec<Claim>,
    /// The records that those writes would create.
    pub children: Vec<RecordId>,
    pub attempts: Vec<Local>,
}

#[derive(Clone, Default)]
pub(super) enum Known {
    #[default]
    Missing,
    Job(Version, Box<JobRecord>),
    Run(Version, Box<RunRecord>),
    /// This host's own catalog record, by its hash.
    Catalog(Version, String),
    Unreadable,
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
    /// It has saved its history row.
    pub listed: bool,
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
            Kind::Job => Known::Job(record.version, Box::new(decode(record)?)),
            Kind::Catalog => Known::Catalog(record.version, decode::<CatalogRecord>(record)?.hash),
            _ => Known::Run(record.version, decode(record)?),
        })
    }

    pub fn version(&self) -> Option<Version> {
        match self {
            Known::Job(version, _) | Known::Run(version, _) | Known::Catalog(version, _) => Some(*version),
            Known::Missing | Known::Unreadable => None,
        }
    }

    pub fn run(&self) -> Option<&OpenRun> {
        match self {
            Known::Job(_, job) => job.run.as_deref(),
            Known::Run(_, record) => Some(&record.run),
            _ => None,
        }
    }

    /// Whether this later reading, of another version, cannot descend from `earlier`.
    pub fn went_back_from(&self, earlier: &Known) -> bool {
        match (earlier, self) {
            (Known::Job(_, earlier), Known::Job(_, later)) => later.serial <= earlier.serial,
            (Known::Job(..), Known::Missing) => true,
            _ => false,
        }
    }
}

impl Cell {
    pub fn unread() -> Cell {
        Cell { stale: true, ..Cell::default() }
    }

    pub fn rank(&self, now: Uptime) -> Rank {
        Rank::new(self.waiting_since.unwrap_or(now), self.priority)
    }

    pub fn page_size(&self, lane: Lane) -> u32 {
        self.page_sizes[lane as usize].unwrap_or(Lane::PAGE)
    }

    /// Fits the next page to the size of the letters on this one. A read that failed may have been too large.
    pub fn resize_page(&mut self, lane: Lane, page: Option<&[Record]>) {
        let fitting = |page: &[Record]| {
            let bytes: usize = page.iter().map(|letter| letter.body.len()).sum();
            (bytes > 0).then(|| (PAGE_BYTES * page.len()).div_ceil(bytes).min(Lane::PAGE as usize) as u32)
        };
        self.page_sizes[lane as usize] = page.map_or(Some(self.page_size(lane).div_ceil(2)), fitting);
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
