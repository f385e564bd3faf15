//! What a node does about one dirty entry.

mod cursor;
mod definition;
mod keyed;
mod returns;
mod run;

use std::time::Duration;

use wasmcron_model::{Change, Item, Kind, Outcome, RecordId, Retention, Time, Version, Write};

use super::entry::{Activity, Claim, Entry, Freshness, Known, Reservation};
use super::work_queue::Timer;
use super::{AttemptId, Node, Notice};
use crate::job::Inbox;
use crate::stored::{CatalogRecord, Ending, Envelope, READ_AHEAD, RowSummary, RunRecord, earliest, owner};
use crate::write_limit::{Contents, WriteLimit};

/// How long the entry of a job that this host does not hold is kept, so that each poll need not read its record again.
const LINGER: Duration = Duration::from_secs(1);

pub(super) enum Plan {
    Nothing,
    Read(Freshness),
    /// Whether to keep room for the run that it will find.
    ReadInbox(Box<Inbox>, bool),
    Write(Box<Write>, Box<Staged>),
}

/// What a write in flight means for its host if it wins.
pub(super) struct Staged {
    pub id: RecordId,
    /// What the entry's record then holds. `None` for a write to a job's record.
    pub after: Option<Known>,
    pub uses_reserve: bool,
    /// How many of an attempt's saves it carries.
    pub saves: Option<(AttemptId, usize)>,
    /// The attempt that it opens in its own record, and the run records that name this host.
    pub claim: Option<Claim>,
    pub children: Vec<(RunRecord, Version)>,
    /// The room that is kept for those, or for the job's next run.
    pub reserved: usize,
    /// The run records that it consumes.
    pub returned: Vec<RecordId>,
    /// Whether it acts on a long page of the job's inbox.
    pub drains: bool,
    pub contents: Contents,
    /// The jobs that it leaves a message for.
    pub recipients: Vec<RecordId>,
    pub prune: Option<Retention>,
    pub notices: Vec<Notice>,
    /// The permits that it borrows from a job's cursor, and the rows that it closes in a keyed one.
    pub borrows: usize,
    pub closed: Option<Box<RowSummary>>,
}

impl Staged {
    fn new(id: &RecordId, after: Option<Known>) -> Staged {
        let (uses_reserve, saves, claim, children, reserved, contents, recipients, prune, notices) = Default::default();
        let (id, returned, drains) = (id.clone(), Vec::new(), false);
        Staged {
            id,
            after,
            uses_reserve,
            saves,
            claim,
            children,
            reserved,
            returned,
            drains,
            contents,
            recipients,
            prune,
            notices,
            borrows: 0,
            closed: None,
        }
    }

    /// The plan to replace what the entry holds. Keeping the version makes a write that only guards
    /// its items, so that a handler which saves without pause cannot crowd out other writers.
    fn write(self, entry: &Entry, change: Change, items: Vec<Item>) -> Plan {
        Plan::Write(Box::new(Write::new(entry.known.version(), change, items)), Box::new(self))
    }
}

/// The end of the attempt in a record, when it is this host's to write down.
struct Closing {
    ending: Ending,
    at: Time,
    notice: Option<Notice>,
}

impl Node {
    pub(super) fn plan(&mut self, id: &RecordId) -> Plan {
        // The entry leaves the map meanwhile, so that it and the node can be borrowed together.
        let Some(mut entry) = self.cache.get_mut(id).filter(|entry| !entry.activity.is_busy()).map(std::mem::take)
        else {
            return Plan::Nothing;
        };
        let reservation = std::mem::take(&mut entry.reservation);
        self.reserved -= usize::from(reservation == Reservation::Kept);
        entry.limit.expire(self.time());
        let mut plan = self.plan_entry(id, &mut entry);
        if !entry.returning.is_empty() && (matches!(plan, Plan::Nothing) || !entry.takes_returns()) {
            self.return_alone(std::mem::take(&mut entry.returning));
        }
        let mut keeps_room = false;
        match &mut plan {
            Plan::Nothing => {
                let linger = match id.kind {
                    Kind::Cursor if !self.follows(id) => Some(entry.learned_at + LINGER),
                    Kind::Schedule => Some(entry.learned_at + READ_AHEAD),
                    _ => None,
                };
                let timers = [entry.timer.map(Timer::due), entry.limit.retry_at(), linger];
                let wake = earliest(timers.map(|due| due.filter(|due| *due > self.time())));
                self.work.set_timer(&mut entry.timer, wake, id);
            }
            Plan::Read(freshness) => {
                *freshness = std::mem::take(&mut entry.freshness).max(*freshness);
                keeps_room = reservation != Reservation::None && self.room() > 0;
            }
            Plan::ReadInbox(_, keeps) => (entry.has_messages, keeps_room) = (false, *keeps),
            Plan::Write(write, staged) => self.stage(&mut entry, write, staged),
        }
        if keeps_room {
            (entry.reservation, self.reserved) = (Reservation::Kept, self.reserved + 1);
        }
        entry.activity = match (&plan, entry.activity) {
            (Plan::Nothing, activity) => activity,
            (Plan::Write(..), Activity::InDoubt) => Activity::Settling,
            _ => Activity::Busy,
        };
        let is_awaited = entry.activity != Activity::Idle || entry.position.is_some() || entry.timer.is_some();
        if is_awaited || entry.is_on_wait_list || entry.awaits_parent || !entry.attempts.is_empty() || self.follows(id)
        {
            *self.cache.get_or(id, Entry::default) = entry;
        } else {
            self.cache.remove(id);
        }
        plan
    }

    fn plan_entry(&mut self, id: &RecordId, entry: &mut Entry) -> Plan {
        let is_in_doubt = entry.activity.is_in_doubt();
        let plan = match id.kind {
            _ if entry.freshness != Freshness::Current && !is_in_doubt => return Plan::Read(Freshness::Stale),
            _ if matches!(entry.limit, WriteLimit::Held { .. }) => return Plan::Nothing,
            Kind::Cursor if is_in_doubt => self.plan_cursor(id, entry),
            Kind::Cursor => self.plan_definition(id, entry).unwrap_or_else(|| self.plan_cursor(id, entry)),
            Kind::Schedule => self.plan_keyed(id, entry),
            Kind::Catalog => self.plan_catalog(id, entry),
            _ if self.is_store_full() => return self.wait_for_store(id, entry),
            _ => self.plan_run(id, entry),
        };
        // Only a create can be in doubt with nothing to write, and it carries no claim.
        if is_in_doubt && !matches!(plan, Plan::Write(..)) { Plan::Read(Freshness::Stale) } else { plan }
    }

    /// Comes back to an entry when a store that was full is next offered an ordinary write.
    fn wait_for_store(&mut self, id: &RecordId, entry: &mut Entry) -> Plan {
        let wait = self.full.map(|full| full.until.saturating_sub(self.now) + Duration::from_micros(1));
        let is_wanted = self.follows(id) || !entry.attempts.is_empty() || entry.activity.is_in_doubt();
        self.wait(id, entry, wait.filter(|_| is_wanted).map(|wait| self.time() + wait), false);
        Plan::Nothing
    }

    /// Adds the current attempt's saves to a write, and notes the attempts that it would open.
    fn stage(&mut self, entry: &mut Entry, write: &mut Write, staged: &mut Staged) {
        write.uses_reserve = self.is_store_full() || staged.id.kind == Kind::Catalog;
        staged.uses_reserve = self.is_store_full();
        if let Some(local) = entry.current_attempt().filter(|_| staged.after.is_some() && !write.uses_reserve) {
            let (saves, _) = entry.next_saves();
            write.items.splice(..0, saves.iter().map(|save| save.item.clone()));
            staged.saves = Some((local.id, saves.len()));
        }
        staged.contents.bytes = write.size();
        staged.recipients.extend(write.items.iter().filter_map(|item| match item {
            Item::Record(Change::Put(message)) if Envelope::is_id(&message.id) => Some(owner(&message.id)),
            _ => None,
        }));
        let mut claims = usize::from(staged.claim.is_some());
        if let Some(claim) = &staged.claim {
            self.note_claim(&staged.id, entry.claims.is_empty());
            entry.claims.push(claim.clone());
        }
        for (record, _) in &staged.children {
            let child = self.cache.get_or(&record.id(), Entry::default);
            child.activity = Activity::Busy;
            if let Some(claim) = Claim::of(&record.run) {
                let is_first = child.claims.is_empty();
                child.claims.push(claim);
                self.note_claim(&record.id(), is_first);
            }
            claims += usize::from(record.run.holder.is_some());
            entry.children.push(record.id());
        }
        entry.waiting_since.take_if(|_| claims > 0);
        staged.reserved = staged.reserved.max(claims);
        self.reserved += staged.reserved;
    }

    fn plan_catalog(&mut self, id: &RecordId, entry: &Entry) -> Plan {
        let Some(catalog) = self.registry.catalog.as_ref().filter(|_| self.follows(id)) else { return Plan::Nothing };
        let root = catalog.root();
        let stored = match &entry.known {
            Known::Unreadable => return Plan::Nothing,
            Known::Catalog(_, stored) if **stored == root && !entry.activity.is_in_doubt() => return Plan::Nothing,
            Known::Catalog(_, stored) => stored,
            _ => &CatalogRecord::default(),
        };
        let version = self.tokens.version();
        let (change, pages) =
            (Change::Put(root.record(id.clone(), version)), catalog.page_changes(id, stored, version));
        Staged::new(id, Some(Known::Catalog(version, Box::new(root)))).write(entry, change, pages)
    }

    fn closing(&self, entry: &Entry) -> Option<Closing> {
        if let Some(local) = entry.current_attempt() {
            return local.ended.clone().map(|(ending, at)| Closing { ending, at, notice: None });
        }
        let run = entry.known.run()?;
        let holder = run.holder.as_ref()?;
        let error = if self.fleet.dead().contains(holder) {
            format!("host {} died, froze or lost the store", holder.name())
        } else if self.lease.as_ref().is_some_and(|(own, _)| own == holder) {
            format!("the store lost the record of how this attempt ended on host {}", holder.name())
        } else {
            return None;
        };
        let notice = Notice::Orphaned { job: run.row.job.clone(), run: run.row.id.clone(), host: holder.clone() };
        Some(Closing { ending: Ending::new(Outcome::LeaseLost, Some(error)), at: self.time(), notice: Some(notice) })
    }
}
