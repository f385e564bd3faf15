//! Holds the world to the promises. It sees what handlers do and each write as it lands, and never
//! asks a node what it believes.

mod accounts;
mod attempts;
mod brakes;
mod counters;
mod dependencies;
mod enqueued;
mod fixed_delay;
mod flow;
mod groups;
mod keyed;
mod outbox;
mod removals;
mod retries;
mod revisions;
mod saves;
mod shards;
mod slots;
mod takeovers;

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use wasmcron_model::{
    Change, Item, Kind, Memory, Name, Origin, Outcome, Reason, Record, RunId, Scan, Status, Time, Write,
};
use wasmcron_protocol::stored::{
    Cursor, LeaseRecord, LeaseState, Message, NamespaceRecord, OpenRun, Queue, RunRecord, StoredJob, Unreadable,
    Waiting, address_of, decode, is_keyed,
};
use wasmcron_protocol::{HostId, Overlap, Shards, Start};

pub(crate) use accounts::Accounts;
pub use accounts::JobState;
use accounts::{Book, RowChange};
use attempts::{Attempts, Grant};
use brakes::Brakes;
use keyed::Generations;
use outbox::OutboxRuns;
use saves::Saves;
use takeovers::Takeovers;

use crate::violation::{ensure, fail};
use crate::world::{Fleet, Note, Pid};
use crate::{Branch, Checked, Coverage, secs};

#[derive(Default)]
pub(crate) struct Judge {
    pub accounts: Accounts,
    pub attempts: Attempts,
    pub brakes: Brakes,
    pub outbox: OutboxRuns,
    pub saves: Saves,
    pub takeovers: Takeovers,
    pub coverage: Coverage,
    namespace_changed: Duration,
    last_loss: Option<Duration>,
    generations: Generations,
    /// The jobs that have ever had a keyed schedule.
    had_keys: BTreeSet<Name>,
}

/// A write that has just won.
pub(crate) struct Landing<'a> {
    pub write: &'a Write,
    pub consumed: Vec<Message>,
    /// `None` is the operator.
    pub from: Option<Pid>,
    pub sender_is_dead: bool,
    /// No host can rightly have believed it to be later than this.
    pub latest_time: Time,
    pub memory: &'a Memory,
    pub fleet: Fleet<'a>,
}

fn read<T>(decoded: Result<T, Unreadable>) -> Checked<T> {
    decoded.or_else(|unreadable| fail!(Records, "{unreadable}"))
}

impl Judge {
    pub fn landed(&mut self, landing: &Landing) -> Checked {
        let change = &landing.write.change;
        let name = change.id().key.split('/').next().unwrap_or_default();
        match (change.id().kind, change) {
            (Kind::Lease, Change::Put(record)) => self.lease_landed(record, landing.fleet.now),
            (Kind::Namespace, _) => {
                (self.brakes.was_ever_paused, self.namespace_changed) = (true, landing.fleet.now);
                Ok(())
            }
            (Kind::Job, Change::Put(record)) => self.job_landed(record, landing),
            (Kind::Key | Kind::Receipt, _) => {
                self.outbox.landed(landing.write, &mut self.coverage)?;
                self.runs_added(landing)
            }
            (Kind::Schedule, _) => self.keyed_landed(landing),
            (Kind::Cursor | Kind::Run, _) => {
                let Some(mut book) = self.accounts.books.remove(name) else {
                    let is_leaving = self.accounts.departures.contains_key(name) || is_keyed(name);
                    ensure!(
                        Records,
                        is_leaving && change.id().kind == Kind::Run,
                        "{:?} belongs to no job",
                        change.id()
                    );
                    return Ok(());
                };
                let after = match change {
                    Change::Put(record) if record.id.kind == Kind::Cursor => Some(read(decode::<Cursor>(record))?),
                    Change::Delete(id) if id.kind == Kind::Cursor => return self.cursor_deleted(book, landing),
                    _ => None,
                };
                let verdict = self.work_landed(&mut book, after, landing);
                self.accounts.books.insert(name.to_owned(), book);
                verdict
            }
            _ => Ok(()),
        }
    }

    fn job_landed(&mut self, record: &Record, landing: &Landing) -> Checked {
        let name = record.id.key.as_str();
        let stored: StoredJob = read(decode(record))?;
        stored.job().into_iter().for_each(|job| self.generations.landed(job, landing.fleet.now));
        match (stored, self.accounts.books.get_mut(name)) {
            (StoredJob::Job(job), Some(book)) => revisions::check(book, job, landing, &mut self.coverage),
            (StoredJob::Job(job), None) => {
                let Some(cursor) = landing.memory.get(&Cursor::id(name)) else {
                    fail!(Records, "{name} has no cursor")
                };
                let book = Book::new(JobState { job, cursor: read(decode(cursor))? }, landing.memory);
                self.accounts.books.insert(name.to_owned(), Book { revised: landing.fleet.now, ..book });
                Ok(())
            }
            (StoredJob::Tombstone(tombstone), _) => {
                self.runs_added(landing)?;
                // The last write of a rename also sets the job under the new name to work.
                for item in &landing.write.items {
                    if let Item::Record(Change::Put(record)) = item
                        && record.id.kind == Kind::Job
                    {
                        self.job_landed(record, landing)?;
                    } else if matches!(item, Item::Record(Change::Put(record)) if record.id.kind == Kind::State) {
                        // Where two jobs become one, the old one's state wins, also over an attempt that is at work.
                        self.saves.forget(|key| Some(key) == tombstone.renamed_to.as_deref());
                    } else if let Item::Record(Change::Delete(id)) = item
                        && id.kind == Kind::Schedule
                    {
                        self.keyed_deleted(&id.key, landing)?;
                    }
                }
                self.tombstone_landed(name, &tombstone, landing)
            }
        }
    }

    /// Takes in a write that gives a job rows without writing its cursor.
    fn runs_added(&mut self, landing: &Landing) -> Checked {
        let rows =
            landing.write.items.iter().filter_map(|item| if let Item::History(row) = item { Some(row) } else { None });
        let firsts = BTreeMap::from_iter(rows.rev().map(|row| (address_of(row), &row.id)));
        if !firsts.is_empty() && landing.write.change.id().kind != Kind::Job {
            self.accounts.requests.landed(landing, &mut self.coverage)?;
        }
        firsts.into_iter().try_for_each(|(address, first)| self.runs_added_to(&address, first, landing))
    }

    fn runs_added_to(&mut self, address: &str, first: &RunId, landing: &Landing) -> Checked {
        let Some(book) = self.accounts.books.get_mut(address) else {
            self.accounts.strays.insert(first.clone());
            return Ok(());
        };
        let rows = book.take_in_rows(landing)?;
        for old in rows.iter().filter_map(|row| row.old.as_ref()) {
            let has_waited = old.status == Status::Waiting && old.attempts.is_empty();
            let entries = landing.write.consumed().filter(|id| id.kind == Kind::Inbox).count();
            ensure!(P1, has_waited && entries == 1, "{} was added again", old.id);
            self.coverage.reach(Branch::Moved);
        }
        counters::check(book, landing.memory)
    }

    /// A slot runs under one id only, which derives from the job that it is a slot of.
    pub fn slot_started(&mut self, start: &Start) -> Checked {
        let Start { job, run, slot, shard, origin, .. } = start;
        let book = self
            .accounts
            .books
            .get_mut(keyed::address_of(start).as_str())
            .filter(|book| book.claims.get(run) == Some(&start.fence));
        let Some(book) = book.filter(|_| *origin != Origin::Trigger) else { return Ok(()) };
        let is_own = book.record.job.identities().any(|identity| identity.slot_run_id(*slot, *shard) == *run);
        // A keyed cursor may have gone by the copy of a job's record that the store has lost.
        let is_excused = book.record.keyed.is_some() && self.last_loss.is_some();
        ensure!(P1, is_own || is_excused, "{run} is not the id of {job} at {slot}");
        let earlier = book.started.insert((*slot, *shard), run.clone()).filter(|earlier| earlier != run);
        ensure!(P1, earlier.is_none() || book.was_merged, "{job} ran {slot} as {earlier:?} and {run}");
        Ok(())
    }

    /// Whether a host may take the whole namespace to be paused, now or when a slot was due that it accounts for now.
    fn may_all_be_paused(&self, before: &JobState, landing: &Landing) -> bool {
        let namespace =
            landing.memory.get(&NamespaceRecord::id()).and_then(|record| decode::<NamespaceRecord>(record).ok());
        let is_unsettled = self.namespace_changed.max(landing.fleet.calm_from) + secs(1) > landing.fleet.now;
        let is_covered =
            |it: NamespaceRecord| it.pauses.spans(landing.latest_time).any(|(_, until)| until > before.position);
        self.brakes.was_ever_paused && (is_unsettled || namespace.is_some_and(is_covered))
    }

    fn lease_landed(&mut self, record: &Record, now: Duration) -> Checked {
        let host = HostId::from(record.id.key.as_str());
        // Renewals are the commonest write, and need no decoding.
        if record.body.starts_with(br#"{"state":"live""#) {
            return Ok(());
        }
        let state = read(decode::<LeaseRecord>(record))?.state;
        self.coverage.reach_if(state == LeaseState::Revoked, Branch::LeaseRevoked);
        if state == LeaseState::Released {
            self.takeovers.released(&host, now);
        }
        Ok(())
    }

    fn work_landed(&mut self, book: &mut Book, after: Option<Cursor>, landing: &Landing) -> Checked {
        for note in landing.write.items.iter().filter_map(Note::of) {
            self.saves.landed(&note, book.claims.get(&note.run) == Some(&note.fence))?;
        }
        // A write adopts the job's record before it does anything else.
        let before = after.map(|cursor| {
            let is_adopted = cursor.generation == book.record.generation && cursor.keyed.is_none();
            let job = if is_adopted { book.record.job.clone() } else { book.latest.clone() };
            std::mem::replace(&mut book.record, JobState { job, cursor })
        });
        let rows = book.take_in_rows(landing)?;
        for row in rows.iter().filter_map(|row| row.new.as_ref()) {
            self.attempts.check_row(row)?;
            self.takeovers.row_landed(row);
        }
        rows.iter().for_each(|row| self.coverage.count_row(row));

        // The runs that leave the job's care with this write, in order, each with an attempt or an invitation.
        let mut dispatched = Vec::new();
        match (before, &landing.write.change) {
            (Some(before), _) => {
                let (name, after) = (&before.job.name, &book.record);
                ensure!(
                    Revisions,
                    after.generation == after.job.generation,
                    "{name} adopted what the store does not hold"
                );
                if before.policy().rate != after.policy().rate || after.clock < before.clock {
                    book.flow.rate_changed();
                }
                if before.generation != after.generation {
                    book.revised = landing.fleet.now;
                }
                self.coverage.reach_if(after.dormant && !before.dormant, Branch::Dormant);
                self.coverage.reach_if(after.position < before.position, Branch::Rewound);
                self.coverage.reach_if(!after.cancelling.is_empty(), Branch::CancelledDetached);
                // A run that was only invited when it was cancelled may still have begun that attempt.
                book.marked.extend(before.cancelling.difference(&after.cancelling).cloned());
                slots::check(book, &before, &rows, landing, self.may_all_be_paused(&before, landing))?;
                enqueued::check(book, landing, &mut self.coverage)?;
                if before.keyed.is_none() {
                    dependencies::check(book, &before, &rows, &self.accounts, landing, &mut self.coverage)?;
                }
                if book.record.rows.pruned != before.rows.pruned {
                    book.owes_pruning = Some(landing.fleet.now);
                }
                for record in landing.write.consumed().filter(|id| id.kind == Kind::Run) {
                    self.coverage.reach(Branch::EndedWithCursor);
                    self.close(book, &RunId(record.key.split('/').nth(1).unwrap_or_default().into()), landing)?;
                }
                let (was, is) = (attempt_in(&before), attempt_in(&book.record));
                if was.map(identity) != is.map(identity) {
                    dispatched.extend(is.cloned().map(|run| (run, None)));
                    was.map_or(Ok(()), |run| self.close(book, &run.row.id, landing))?;
                }
                book.marked
                    .extend(book.record.run.iter().filter(|run| run.mark.is_some()).map(|run| run.row.id.clone()));
            }
            (None, Change::Put(record)) => {
                let run = read(decode::<RunRecord>(record))?.run;
                if run.holder.is_some() && !book.claims.contains_key(&run.row.id) {
                    self.coverage.reach(Branch::InvitationAccepted);
                    self.open(book, &run, landing)?;
                }
            }
            (None, Change::Delete(id)) => {
                self.close(book, &RunId(id.key.split('/').nth(1).unwrap_or_default().into()), landing)?;
            }
        }

        let mut admitted = Vec::new();
        for item in &landing.write.items {
            let Item::Record(Change::Put(record)) = item else { continue };
            if record.id.kind == Kind::Run {
                self.coverage.reach(Branch::Detached);
                let RunRecord { run, invitation, .. } = read(decode(record))?;
                dispatched.push((run, invitation));
            } else if record.due.is_none()
                && record.id.key.split('/').nth(1) == Some("0")
                && !Queue::is_marker(&record.id)
                && let Ok(Waiting::Admitted(run)) = decode(record)
            {
                admitted.push(run);
            }
        }
        // The inline run may have begun after some of the others.
        dispatched
            .sort_by_key(|(run, invited)| invited.as_ref().map_or((identity(run).1, 0), |it| (Some(it.last_fence), 1)));
        // A keyed run may be admitted to wait inline.
        admitted.extend(book.record.run.as_deref().filter(|run| run.row.attempts.is_empty()).cloned());
        let placed = dispatched.iter().map(|(run, _)| run).chain(&admitted);
        book.shares.check(placed.collect(), &rows, &book.record, landing, &mut self.coverage)?;
        for (run, invitation) in &dispatched {
            flow::dispatched(book, run, invitation.as_ref(), &mut self.coverage)?;
            if invitation.is_none() {
                let (job, fence) = (&book.record.job.name, identity(run).1.unwrap_or(0));
                ensure!(P1, fence > book.last_fence, "the fence of {job} went from {} to {fence}", book.last_fence);
                book.last_fence = fence;
                self.open(book, run, landing)?;
            }
        }
        counters::check(book, landing.memory)
    }

    fn close(&mut self, book: &mut Book, run: &RunId, landing: &Landing) -> Checked {
        ensure!(Records, book.flow.returned(run), "{run} had no attempt to close");
        let fence = book.claims.remove(run);
        self.coverage.reach_if(fence.is_none(), Branch::InvitationVoid);
        fence.map_or(Ok(()), |fence| self.attempts.closed(run, fence, landing.fleet.now))
    }

    fn open(&mut self, book: &mut Book, run: &OpenRun, landing: &Landing) -> Checked {
        let (id, now) = (&run.row.id, landing.fleet.now);
        let (Some(holder), Some(attempt), Some(permit)) = (&run.holder, run.row.attempts.last(), book.flow.permit(id))
        else {
            fail!(Records, "{id} is claimed by nobody, or was never dispatched");
        };
        ensure!(Placement, permit.host == *holder, "{holder} took {id}, which was meant for {}", permit.host);
        ensure!(Revisions, attempt.revision == permit.revision, "{id} was claimed for an old revision");
        let shard_fence = book.shard_fences.entry(run.row.shard).or_default();
        ensure!(P1, !permit.turn.alone || attempt.fence > *shard_fence, "the fence of {id} is below its shard's last");
        *shard_fence = attempt.fence.max(*shard_fence);
        retries::check(book, &run.row, &self.attempts, landing.latest_time)?;

        let (shards, parameter) = book.shares.of(id, holder)?;
        let grant = Grant {
            holder: holder.clone(),
            number: attempt.number,
            turn: permit.turn.clone(),
            shards,
            parameter,
            step: run.row.attempts.iter().filter(|attempt| attempt.outcome == Outcome::Succeeded).count() as u32,
            earlier_rounds: book.retried.get(id).copied().unwrap_or(0),
            at_most_once: book.policies.iter().all(|policy| policy.takeovers == 0),
        };
        if attempt.revision == book.record.job.definition.revision {
            book.last_claim = attempt.started;
        }
        self.attempts.granted(id, attempt.fence, grant, now);
        self.takeovers.claimed(&run.row, holder, &mut self.coverage);
        self.coverage.reach_if(landing.sender_is_dead, Branch::ClaimLandedAfterDeath);
        book.claims.insert(id.clone(), attempt.fence);
        Ok(())
    }

    /// With nothing left to run, all that was asked for must have happened.
    pub fn settled(&self, memory: &Memory) -> Checked {
        let keys = memory.scan(&Scan::Prefix { kind: Kind::Key, prefix: String::new(), after: None, limit: u32::MAX });
        ensure!(Settling, keys.iter().all(|key| key.due.is_some()), "a key will never expire");
        self.accounts.requests.settled(&self.accounts)?;
        self.accounts.books.values().try_for_each(|book| dependencies::settled(book, &self.accounts))
    }

    pub fn most_shards(&self, job: &str) -> u32 {
        self.accounts.books.get(job).map_or(0, |book| book.shares.most)
    }

    pub fn time_passed(&mut self, fleet: &Fleet) -> Checked {
        let is_paused = self.is_all_paused(fleet.memory);
        self.takeovers.check(&self.accounts, fleet, is_paused || self.namespace_changed + secs(1) > fleet.now)
    }

    pub fn is_all_paused(&self, memory: &Memory) -> bool {
        // The record is read at every event, so it is only searched for the open end of a pause.
        self.brakes.was_ever_paused
            && memory.get(&NamespaceRecord::id()).is_some_and(|it| it.body.ends_with(b"null]]}"))
    }

    pub fn pruned(&mut self, job: &str, sent: Duration, memory: &Memory) {
        self.accounts.pruned.insert(job.to_owned());
        if let Some(book) = self.accounts.books.get_mut(job) {
            book.owes_pruning.take_if(|announced| *announced <= sent);
            self.saves.forget(|key| {
                let run = RunId(key.into());
                book.rows.contains_key(&run) && memory.run(&run).is_none()
            });
        }
    }

    /// P1, P2 and P5 make no promise across a loss. Everything on either side of it is still checked.
    pub fn store_lost_writes(&mut self, accounts: Accounts, now: Duration) {
        self.outbox.forget();
        (self.accounts, self.last_loss) = (accounts, Some(now));
        self.attempts.store_lost_writes(now);
        self.brakes.store_lost_writes();
        self.saves.forget(|_| true);
        self.takeovers = Takeovers::default();
    }

    pub fn record(&self, job: &str) -> Option<&JobState> {
        self.accounts.books.get(job).map(|book| &book.record)
    }

    pub fn ever_overlapped(&self, job: &str) -> bool {
        let policies = self.accounts.books.get(job).into_iter().flat_map(|book| &book.policies);
        self.had_keys.contains(job)
            || policies.into_iter().any(|policy| policy.overlap == Overlap::Allow || policy.shards != Shards::One)
    }

    /// Whether a slot was skipped for an overlap, even if its row has been pruned.
    pub fn was_overlapped(&self, address: &str, slot: Time) -> bool {
        let mut rows = self.accounts.books.get(address).into_iter().flat_map(|book| book.rows.values());
        rows.any(|row| row.reason == Some(Reason::Overlap) && (row.slot..=row.last_slot).contains(&slot))
    }

    pub fn owes_pruning_since(&self, job: &str) -> Option<Duration> {
        self.accounts.books.get(job)?.owes_pruning
    }
}

fn attempt_in(job: &JobState) -> Option<&OpenRun> {
    job.run.as_deref().filter(|run| run.holder.is_some())
}

fn identity(run: &OpenRun) -> (&RunId, Option<u64>) {
    (&run.row.id, run.row.attempts.last().map(|attempt| attempt.fence))
}
