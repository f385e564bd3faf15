//! What a node does about one dirty cell.

mod job;
mod run;

use wasmcron_model::{Change, Item, Kind, Outcome, RecordId, Retention, Time, Version, Write};

use super::agenda::Timer;
use super::cell::{Cell, Claim, Known};
use super::{AttemptId, Node, Notice};
use crate::stored::{Ending, Lane, RunRecord, owner};
use crate::write_limit::{Contents, WriteLimit};

pub(super) enum Plan {
    Nothing,
    Read,
    /// With the room to keep for the run that it will find.
    ReadInbox(Lane, usize),
    Write(Box<Write>, Box<Staged>),
}

/// What a write in flight means for its host if it wins.
pub(super) struct Staged {
    pub id: RecordId,
    pub after: Known,
    /// How many of an attempt's saves it carries.
    pub saves: Option<(AttemptId, usize)>,
    /// The attempt that it opens in its own record, and the run records that name this host.
    pub claim: Option<Claim>,
    pub children: Vec<(RunRecord, Version)>,
    /// The room that is kept for those, or for the job's next run.
    pub reserved: usize,
    pub contents: Contents,
    /// The jobs that it leaves a message for.
    pub recipients: Vec<RecordId>,
    pub prune: Option<Retention>,
    pub notices: Vec<Notice>,
}

impl Staged {
    fn new(id: &RecordId, after: Known) -> Staged {
        let (saves, claim, children, reserved, contents, recipients, prune, notices) = Default::default();
        Staged { id: id.clone(), after, saves, claim, children, reserved, contents, recipients, prune, notices }
    }

    /// The plan to replace what the cell holds. Keeping the version makes a write that only guards
    /// its items, so that a handler which saves without pause cannot crowd out other writers.
    fn write(self, cell: &Cell, change: Change, items: Vec<Item>) -> Plan {
        Plan::Write(Box::new(Write::new(cell.known.version(), change, items)), Box::new(self))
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
        // The cell leaves the map meanwhile, so that it and the node can be borrowed together.
        let Some(mut cell) = self.cells.get_mut(id).filter(|cell| !cell.busy).map(std::mem::take) else {
            return Plan::Nothing;
        };
        self.reserved -= std::mem::take(&mut cell.reserved);
        cell.limit.expire(self.time());
        let is_held = matches!(cell.limit, WriteLimit::Held { .. });
        let mut plan = match id.kind {
            _ if cell.stale && !cell.doubt => Plan::Read,
            _ if is_held => Plan::Nothing,
            Kind::Job => self.plan_job(id, &mut cell),
            Kind::Catalog => self.plan_catalog(id, &cell),
            _ => self.plan_run(id, &mut cell),
        };
        if cell.doubt && !is_held && !matches!(plan, Plan::Write(..)) {
            // Only a create can be in doubt with nothing to write, and it carries no claim.
            (cell.doubt, plan) = (false, Plan::Read);
        }
        let lost_start = std::mem::take(&mut cell.lost_start);
        let retry = cell.limit.retry_at();
        match &mut plan {
            Plan::Nothing => {
                let wake = cell.timer.map(Timer::due).into_iter().chain(retry).min();
                self.agenda.set_timer(&mut cell.timer, wake, id);
            }
            Plan::Read => (cell.stale, cell.reserved) = (false, self.room().min(lost_start.into())),
            Plan::ReadInbox(lane, reserved) => {
                cell.has_mail &= *lane != Lane::Admitted;
                cell.reserved = *reserved;
            }
            Plan::Write(write, staged) => self.stage(&mut cell, write, staged),
        }
        self.reserved += cell.reserved;
        cell.busy = !matches!(plan, Plan::Nothing);
        if cell.busy || cell.dirty || cell.starved || retry.is_some() || !cell.attempts.is_empty() || self.follows(id) {
            *self.cells.get_or(id, Cell::default) = cell;
        } else {
            self.cells.remove(id);
        }
        plan
    }

    /// Adds the current attempt's saves to a write, and notes the attempts that it would open.
    fn stage(&mut self, cell: &mut Cell, write: &mut Write, staged: &mut Staged) {
        if let Some(local) = cell.current_attempt() {
            let (saves, _) = cell.next_saves();
            write.items.splice(..0, saves.iter().map(|save| save.item.clone()));
            staged.saves = Some((local.id, saves.len()));
        }
        staged.contents.bytes = write.size();
        staged.recipients.extend(write.items.iter().filter_map(|item| match item {
            Item::Record(Change::Put(mail)) if mail.id.kind == Kind::Inbox && mail.due.is_some() => {
                Some(owner(&mail.id))
            }
            _ => None,
        }));
        let mut claims = usize::from(staged.claim.is_some());
        cell.claims.extend(staged.claim.clone());
        for (record, _) in &staged.children {
            let child = self.cells.get_or(&record.id(), Cell::default);
            child.busy = true;
            child.claims.extend(Claim::of(&record.run));
            claims += usize::from(record.run.holder.is_some());
            cell.children.push(record.id());
        }
        cell.waiting_since.take_if(|_| claims > 0);
        staged.reserved = staged.reserved.max(claims);
        self.reserved += staged.reserved;
    }

    fn plan_catalog(&mut self, id: &RecordId, cell: &Cell) -> Plan {
        let Some(catalog) = self.offers.catalog.as_ref().filter(|_| self.follows(id)) else { return Plan::Nothing };
        match &cell.known {
            Known::Unreadable => Plan::Nothing,
            Known::Catalog(_, hash) if *hash == catalog.hash && !cell.doubt => Plan::Nothing,
            _ => {
                let version = self.tokens.version();
                let change = Change::Put(catalog.record(id.clone(), version));
                Staged::new(id, Known::Catalog(version, catalog.hash.clone())).write(cell, change, Vec::new())
            }
        }
    }

    fn closing(&self, cell: &Cell) -> Option<Closing> {
        if let Some(local) = cell.current_attempt() {
            return local.ended.clone().map(|(ending, at)| Closing { ending, at, notice: None });
        }
        let run = cell.known.run()?;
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
