//! Holds the world to the promises. It sees what handlers do and each write as it lands, and never
//! asks a node what it believes.

mod attempts;
mod counters;
mod dependencies;
mod enqueued;
mod flow;
mod ledger;
mod retries;
mod revisions;
mod saves;
mod shards;
mod slots;
mod takeovers;

use std::time::Duration;

use wasmcron_model::{Change, Item, Kind, Memory, Outcome, Record, RunId, Scan, Time, Write};
use wasmcron_protocol::stored::{
    JobRecord, LeaseRecord, LeaseState, Letter, OpenRun, RunRecord, Unreadable, Waiting, decode,
};
use wasmcron_protocol::{HostId, Overlap, Shards};

use attempts::{Attempts, Grant};
pub(crate) use ledger::Ledger;
use ledger::{Book, RowChange};
use saves::Saves;
use takeovers::Takeovers;

use crate::violation::{ensure, fail};
use crate::world::{Fleet, Note, Pid};
use crate::{Branch, Checked, Coverage};

#[derive(Default)]
pub(crate) struct Judge {
    pub ledger: Ledger,
    pub attempts: Attempts,
    pub saves: Saves,
    pub takeovers: Takeovers,
    pub coverage: Coverage,
}

/// A write that has just won.
pub(crate) struct Landing<'a> {
    pub write: &'a Write,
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
            (Kind::Job | Kind::Run, _) => {
                let after = match change {
                    Change::Put(record) if record.id.kind == Kind::Job => Some(read(decode::<JobRecord>(record))?),
                    _ => None,
                };
                let Some(mut book) = self.ledger.books.remove(name).or_else(|| after.as_ref().map(Book::new)) else {
                    fail!(Records, "{:?} belongs to no job", change.id());
                };
                let verdict = self.work_landed(&mut book, after, landing);
                self.ledger.books.insert(name.to_owned(), book);
                verdict
            }
            _ => Ok(()),
        }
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

    fn work_landed(&mut self, book: &mut Book, after: Option<JobRecord>, landing: &Landing) -> Checked {
        for note in landing.write.items.iter().filter_map(Note::of) {
            self.saves.landed(&note, book.claims.get(&note.run) == Some(&note.fence))?;
        }
        self.ledger.requests.landed(landing, &mut self.coverage)?;
        let rows = book.take_in_rows(landing, after.as_ref().and_then(JobRecord::unlisted))?;
        for row in rows.iter().filter_map(|row| row.new.as_ref()) {
            self.attempts.check_row(row)?;
            self.takeovers.row_landed(row);
        }
        rows.iter().for_each(|row| self.coverage.count_row(row));

        // The runs that leave the job's care with this write, in order, each with an attempt or an invitation.
        let mut dispatched = Vec::new();
        match (after, &landing.write.change) {
            (Some(after), _) => {
                let before = std::mem::replace(&mut book.record, after);
                revisions::check(book, &before, landing, &mut self.coverage)?;
                slots::check(book, &before, &rows, landing)?;
                self.ledger.requests.check(book, &rows, landing, &mut self.coverage)?;
                dependencies::check(book, &before, &rows, &self.ledger, landing, &mut self.coverage)?;
                if book.record.rows.pruned != before.rows.pruned {
                    book.owes_pruning = Some(landing.fleet.now);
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
                book.marked.extend(run.mark.map(|_| run.row.id));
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
                && let Ok(Letter::Waiting(Waiting::Admitted(run))) = decode(record)
            {
                admitted.push(run);
            }
        }
        let placed = dispatched.iter().map(|(run, _)| run).chain(&admitted);
        book.shares.check(placed.collect(), &rows, &book.record, landing, &mut self.coverage)?;
        for (run, invitation) in &dispatched {
            flow::dispatched(book, run, invitation.as_ref(), &mut self.coverage)?;
            if invitation.is_none() {
                let (job, fence) = (&book.record.name, identity(run).1.unwrap_or(0));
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
            at_most_once: book.policies.values().all(|policy| policy.takeovers == 0),
        };
        if attempt.revision == book.record.definition.revision {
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
        self.ledger.requests.settled(&self.ledger)?;
        self.ledger.books.values().try_for_each(|book| dependencies::settled(book, &self.ledger))
    }

    pub fn most_shards(&self, job: &str) -> u32 {
        self.ledger.books.get(job).map_or(0, |book| book.shares.most)
    }

    pub fn time_passed(&mut self, fleet: &Fleet) -> Checked {
        self.takeovers.check(&self.ledger, fleet)
    }

    pub fn pruned(&mut self, job: &str, memory: &Memory) {
        if let Some(book) = self.ledger.books.get_mut(job) {
            book.owes_pruning = None;
            self.saves.forget(|key| {
                let run = RunId(key.into());
                book.rows.contains_key(&run) && memory.run(&run).is_none()
            });
        }
    }

    /// P1, P2 and P5 make no promise across a loss. Everything on either side of it is still checked.
    pub fn store_lost_writes(&mut self, ledger: Ledger, now: Duration) {
        self.ledger = ledger;
        self.attempts.store_lost_writes(now);
        self.saves.forget(|_| true);
        self.takeovers = Takeovers::default();
    }

    pub fn record(&self, job: &str) -> Option<&JobRecord> {
        self.ledger.books.get(job).map(|book| &book.record)
    }

    pub fn ever_overlapped(&self, job: &str) -> bool {
        let policies = self.ledger.books.get(job).into_iter().flat_map(|book| book.policies.values());
        policies.into_iter().any(|policy| policy.overlap == Overlap::Allow || policy.shards != Shards::One)
    }

    pub fn owes_pruning_since(&self, job: &str) -> Option<Duration> {
        self.ledger.books.get(job)?.owes_pruning
    }
}

fn attempt_in(job: &JobRecord) -> Option<&OpenRun> {
    job.run.as_deref().filter(|run| run.holder.is_some())
}

fn identity(run: &OpenRun) -> (&RunId, Option<u64>) {
    (&run.row.id, run.row.attempts.last().map(|attempt| attempt.fence))
}
