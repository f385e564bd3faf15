//! What a node does about one dirty cell.

use std::time::Duration;

use wasmcron_model::{Change, Item, Kind, Outcome, RecordId, Retention, Time, Version, Write};

use super::cell::{Cell, Claim, Known};
use super::{AttemptId, Command, Node, Notice};
use crate::job::{Claimant, Hosting};
use crate::stored::{Ending, JobRecord, Letter, OVERDUE_AFTER, OpenRun};
use crate::{Draft, HostId};

/// How often a host that stands by checks whether its revision is current again.
const STAND_BY_RECHECK: Duration = Duration::from_secs(2);

pub(super) enum Plan {
    Nothing,
    Read,
    ReadInbox,
    Write(Box<Write>, Staged),
}

/// What a write in flight means for its host if it wins.
pub(super) struct Staged {
    pub id: RecordId,
    pub after: Known,
    /// How many of an attempt's saves it carries.
    pub saves: Option<(AttemptId, usize)>,
    /// The attempt that it opens in the job's record, and those in records of their own.
    pub seated: Option<Claim>,
    pub detached: Vec<(OpenRun, Version)>,
    pub prune: Option<Retention>,
    pub notices: Vec<Notice>,
}

impl Staged {
    fn new(id: &RecordId, after: Known) -> Staged {
        let (detached, notices) = (Vec::new(), Vec::new());
        Staged { id: id.clone(), after, saves: None, seated: None, detached, prune: None, notices }
    }

    pub fn claims(&self) -> usize {
        usize::from(self.seated.is_some()) + self.detached.len()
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
        let mut plan = match id.kind {
            _ if cell.stale && !cell.doubt => Plan::Read,
            Kind::Job => self.plan_job(id, &mut cell),
            Kind::Catalog => self.plan_catalog(id, &cell),
            _ => self.plan_detached(id, &cell),
        };
        if cell.doubt && !matches!(plan, Plan::Write(..)) {
            // Only a create can be in doubt with nothing to write, and it carries no claim.
            (cell.doubt, plan) = (false, Plan::Read);
        }
        match &mut plan {
            Plan::Nothing => {}
            Plan::Read => cell.stale = false,
            Plan::ReadInbox => cell.has_mail = false,
            Plan::Write(write, staged) => self.stage(&mut cell, write, staged),
        }
        cell.busy = !matches!(plan, Plan::Nothing);
        if cell.busy || cell.dirty || !cell.attempts.is_empty() || self.follows(id) {
            self.cells.insert(id.clone(), cell);
        } else {
            self.cells.remove(id);
        }
        plan
    }

    /// Adds the current attempt's saves to a write, and notes the attempts that it would open.
    fn stage(&mut self, cell: &mut Cell, write: &mut Write, staged: &mut Staged) {
        if let Some(local) = cell.current_attempt() {
            write.items.splice(..0, local.saves.iter().map(|save| save.item.clone()));
            staged.saves = Some((local.id, local.saves.len()));
        }
        self.reserved += staged.claims();
        cell.claims.extend(staged.seated.clone());
        for (run, _) in &staged.detached {
            let id = OpenRun::detached_id(&run.row);
            let child = self.cells.entry(id.clone()).or_default();
            child.busy = true;
            child.claims.extend(Claim::of(run));
            cell.children.push(id);
        }
    }

    fn plan_job(&mut self, id: &RecordId, cell: &mut Cell) -> Plan {
        let new;
        let (expect, job) = match (&cell.known, self.offers.get(&id.key)) {
            (Known::Job(version, job), _) => (Some(*version), &**job),
            (Known::Missing, Some(offer)) if self.claimant().is_some() => {
                new = JobRecord::new(&id.key, offer.definition.clone(), self.time());
                (None, &new)
            }
            _ => {
                cell.has_mail = false;
                return Plan::Nothing;
            }
        };
        self.review_offer(job);

        let mut draft = Draft::new(&self.settings.namespace, job, self.time());
        if let Some(page) = cell.inbox.take() {
            draft.read_inbox(page);
        }
        let mut notice = None;
        if let Some(closing) = self.closing(cell) {
            draft.end_seated(closing.ending, closing.at);
            notice = closing.notice;
        }
        let host = self.claimant().filter(|_| self.revise(&mut draft) && expect.is_some());
        let preferred = host.is_some_and(|host| self.fleet.prefers(host, &id.key, &draft.job().definition.revision));
        if let Some(host) = host {
            self.work(&mut draft, host, preferred, cell.learned_at);
        }

        if draft.is_changed() || cell.doubt || expect.is_none() {
            let proposal = draft.propose(expect, &mut self.tokens);
            let held_before = job.run.as_ref().and_then(Claim::of);
            let seated =
                proposal.job.run.as_ref().and_then(Claim::of).filter(|claim| Some(claim) != held_before.as_ref());
            let staged = Staged {
                seated,
                detached: proposal.detached,
                prune: proposal.prune,
                notices: notice.into_iter().chain(proposal.notices).collect(),
                ..Staged::new(id, Known::Job(proposal.version, Box::new(proposal.job)))
            };
            return Plan::Write(Box::new(proposal.write), staged);
        }
        if let Some(version) = expect.filter(|_| has_saves(cell)) {
            return rewrite(id, cell, Change::Put(job.record(version)), cell.known.clone());
        }
        if cell.has_mail || (host.is_some() && self.room() > 0 && draft.needs_inbox()) {
            return Plan::ReadInbox;
        }
        let recheck = self.is_understudy(job).then(|| cell.learned_at + STAND_BY_RECHECK);
        if recheck.is_some_and(|due| due <= self.time()) {
            return Plan::Read;
        }
        let wake = job.wake().filter(|_| preferred).or(recheck);
        self.wait(id, cell, wake);
        Plan::Nothing
    }

    /// Whether this host would be the preferred one if its revision came back. No poll need tell it
    /// so: another host may take each overdue slot first, and all of them would start late.
    fn is_understudy(&self, job: &JobRecord) -> bool {
        let offer = self.offers.get(&job.name).filter(|offer| offer.standing_by);
        offer
            .zip(self.claimant())
            .is_some_and(|(offer, host)| self.fleet.prefers(host, &job.name, &offer.definition.revision))
    }

    /// Keeps track of how this host's revision stands to the one in the store.
    fn review_offer(&mut self, job: &JobRecord) {
        let Some(offer) = self.offers.get_mut(&job.name) else { return };
        let (revision, current) = (&offer.definition.revision, &job.definition.revision);
        offer.changed_to &= revision != current;
        let standing_by = !offer.changed_to && job.superseded.contains(revision);
        if standing_by && !offer.standing_by {
            let notice =
                Notice::StandingBy { job: job.name.clone(), revision: revision.clone(), current: current.clone() };
            self.commands.push(Command::Notice(notice));
        }
        offer.standing_by = standing_by;
    }

    /// Settles which revision is current, and tells whether this host holds it.
    fn revise(&self, draft: &mut Draft) -> bool {
        let job = draft.job();
        let offer = self.offers.get(&job.name);
        let hosting = self.fleet.hosting(&job.name, &job.definition.revision);
        let hosting =
            hosting.map(|held| if held == Hosting::Nothing && offer.is_some() { Hosting::OtherRevision } else { held });
        if let Some(offer) = offer {
            draft.offer(&offer.definition, offer.changed_to, hosting);
        }
        let eligible = offer.is_some_and(|offer| offer.definition.revision == draft.job().definition.revision);
        if let Some(hosting) = if eligible { Some(Hosting::Current) } else { hosting } {
            draft.note_hosting(hosting);
        }
        eligible
    }

    /// The part of a host that holds the job's current revision.
    fn work(&self, draft: &mut Draft, host: &HostId, preferred: bool, learned_at: Time) {
        // Other hosts act only on what they have seen to be overdue, not on an old copy.
        let is_my_turn = |due: Option<Time>| {
            due.is_some_and(|due| if preferred { due <= self.time() } else { due + OVERDUE_AFTER <= learned_at })
        };
        let room = self.room();
        let job = draft.job();
        // A full host leaves a slot that could start to a host with room.
        if is_my_turn(job.next_slot_due()) && (room > 0 || !job.admits() || job.paused.is_some()) {
            draft.account();
        }
        draft.claim(Claimant { host, room });
        if draft.is_changed() || is_my_turn(draft.job().prune_overdue()) {
            draft.prune();
        }
    }

    /// Comes back to a job at `wake`, or, if that is past, when there is room.
    fn wait(&mut self, id: &RecordId, cell: &mut Cell, wake: Option<Time>) {
        let timer = wake.filter(|wake| *wake > self.time());
        if cell.timer != timer {
            cell.timer.map(|old| self.timers.remove(&(old, id.clone())));
            self.timers.extend(timer.map(|timer| (timer, id.clone())));
            cell.timer = timer;
        }
        if wake != timer && self.room() == 0 && !std::mem::replace(&mut cell.starved, true) {
            self.starved.push_back(id.clone());
        }
    }

    /// A detached run's record holds one attempt. When that is over, the run goes back to its job.
    fn plan_detached(&mut self, id: &RecordId, cell: &Cell) -> Plan {
        let Known::Run(version, run) = &cell.known else { return Plan::Nothing };
        if let Some(Closing { ending, at, notice }) = self.closing(cell) {
            let letter = Letter::Returned { run: (**run).clone(), ending, at };
            let items = vec![Item::Record(Change::Put(letter.record(self.tokens.version())))];
            let write = Write { expect: Some(*version), change: Change::Delete(id.clone()), items };
            return Plan::Write(
                Box::new(write),
                Staged { notices: Vec::from_iter(notice), ..Staged::new(id, Known::Missing) },
            );
        }
        if !cell.doubt && !has_saves(cell) {
            return Plan::Nothing;
        }
        let version = if cell.doubt { self.tokens.version() } else { *version };
        rewrite(id, cell, Change::Put(run.detached(version)), Known::Run(version, run.clone()))
    }

    fn plan_catalog(&mut self, id: &RecordId, cell: &Cell) -> Plan {
        let Some(catalog) = self.offers.catalog.as_ref().filter(|_| self.follows(id)) else { return Plan::Nothing };
        match &cell.known {
            Known::Unreadable => Plan::Nothing,
            Known::Catalog(_, hash) if *hash == catalog.hash && !cell.doubt => Plan::Nothing,
            _ => {
                let version = self.tokens.version();
                let change = Change::Put(catalog.record(id.clone(), version));
                rewrite(id, cell, change, Known::Catalog(version, catalog.hash.clone()))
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

fn has_saves(cell: &Cell) -> bool {
    cell.current_attempt().is_some_and(|local| !local.saves.is_empty())
}

/// A write with no decision in it. If it only carries saves it keeps the version, so that a handler
/// which saves without pause cannot crowd out other writers.
fn rewrite(id: &RecordId, cell: &Cell, change: Change, after: Known) -> Plan {
    Plan::Write(Box::new(Write { expect: cell.known.version(), change, items: Vec::new() }), Staged::new(id, after))
}
