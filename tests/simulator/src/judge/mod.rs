//! Holds the world to the promises. It sees what handlers do and each write as it lands, and never
//! asks a node what it believes.

mod attempts;
mod counters;
mod ledger;
mod retries;
mod revisions;
mod saves;
mod slots;
mod takeovers;

use std::time::Duration;

use wasmcron_model::{Change, Item, Kind, Memory, Record, RunId, Time, Write};
use wasmcron_protocol::stored::{JobRecord, LeaseRecord, LeaseState, OpenRun, Unreadable, decode};
use wasmcron_protocol::{HostId, Overlap};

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
                let Some(mut book) = self.ledger.0.remove(name).or_else(|| after.as_ref().map(Book::new)) else {
                    fail!(Records, "{:?} belongs to no job", change.id());
                };
                let verdict = self.work_landed(&mut book, after, landing);
                self.ledger.0.insert(name.to_owned(), book);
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
        let rows = book.take_in_rows(landing)?;
        for row in rows.iter().filter_map(|row| row.new.as_ref()) {
            self.attempts.check_row(row)?;
            self.takeovers.row_landed(row);
        }
        rows.iter().for_each(|row| self.coverage.count_row(row));

        let mut opened = Vec::new();
        match (after, &landing.write.change) {
            (Some(after), _) => {
                let before = std::mem::replace(&mut book.record, after);
                revisions::check(book, &before, landing, &mut self.coverage)?;
                slots::check(book, &before, &rows, landing)?;
                if book.record.rows.pruned != before.rows.pruned {
                    book.owes_pruning = Some(landing.fleet.now);
                }
                let (was, is) = (attempt_in(&before), attempt_in(&book.record));
                if was.map(identity) != is.map(identity) {
                    opened.extend(is.cloned());
                    was.map_or(Ok(()), |run| self.close(book, &run.row.id, landing))?;
                }
                book.marked
                    .extend(book.record.run.iter().filter(|run| run.mark.is_some()).map(|run| run.row.id.clone()));
            }
            (None, Change::Put(record)) => {
                let run = read(decode::<OpenRun>(record))?;
                book.marked.extend(run.mark.map(|_| run.row.id));
            }
            (None, Change::Delete(id)) => {
                self.close(book, &RunId(id.key.split('/').nth(1).unwrap_or_default().into()), landing)?;
            }
        }
        for item in &landing.write.items {
            if let Item::Record(Change::Put(record)) = item
                && record.id.kind == Kind::Run
            {
                self.coverage.reach(Branch::Detached);
                opened.push(read(decode(record))?);
            }
        }
        opened.iter().try_for_each(|run| self.open(book, run, landing))?;
        counters::check(book, landing.memory)
    }

    fn close(&mut self, book: &mut Book, run: &RunId, landing: &Landing) -> Checked {
        let Some(fence) = book.claims.remove(run) else { fail!(Records, "{run} had no attempt to close") };
        self.attempts.closed(run, fence, landing.fleet.now)
    }

    fn open(&mut self, book: &mut Book, run: &OpenRun, landing: &Landing) -> Checked {
        let (id, job, now) = (&run.row.id, &book.record.name, landing.fleet.now);
        let (Some(holder), Some(attempt)) = (&run.holder, run.row.attempts.last()) else {
            fail!(Records, "{id} is claimed by nobody");
        };
        let alone = book.record.policy().overlap != Overlap::Allow;
        ensure!(P2, !book.claims.contains_key(id), "{id} was claimed while an attempt of it was open");
        ensure!(P2, !alone || book.claims.is_empty(), "{id} was claimed while another run of {job} was at work");
        ensure!(
            P1,
            attempt.fence > book.last_fence,
            "the fence of {job} went from {} to {}",
            book.last_fence,
            attempt.fence
        );
        ensure!(Revisions, attempt.revision == book.record.definition.revision, "{id} was claimed for an old revision");
        retries::check(book, &run.row, &self.attempts, landing.fleet.stepped_back)?;

        let grant = Grant {
            holder: holder.clone(),
            number: attempt.number,
            alone,
            earlier_rounds: book.retried.get(id).copied().unwrap_or(0),
            at_most_once: book.policies.values().all(|policy| policy.takeovers == 0),
        };
        self.attempts.granted(id, attempt.fence, grant, now);
        self.takeovers.claimed(&run.row, holder, &mut self.coverage);
        self.coverage.reach_if(landing.sender_is_dead, Branch::ClaimLandedAfterDeath);
        book.claims.insert(id.clone(), attempt.fence);
        (book.last_fence, book.last_claim) = (attempt.fence, attempt.started);
        Ok(())
    }

    pub fn time_passed(&mut self, fleet: &Fleet) -> Checked {
        self.takeovers.check(&self.ledger, fleet)
    }

    pub fn pruned(&mut self, job: &str, memory: &Memory) {
        if let Some(book) = self.ledger.0.get_mut(job) {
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
        self.ledger.0.get(job).map(|book| &book.record)
    }

    pub fn ever_overlapped(&self, job: &str) -> bool {
        let policies = self.ledger.0.get(job).into_iter().flat_map(|book| book.policies.values());
        policies.into_iter().any(|policy| policy.overlap == Overlap::Allow)
    }

    pub fn owes_pruning_since(&self, job: &str) -> Option<Duration> {
        self.ledger.0.get(job)?.owes_pruning
    }
}

fn attempt_in(job: &JobRecord) -> Option<&OpenRun> {
    job.run.as_ref().filter(|run| run.holder.is_some())
}

fn identity(run: &OpenRun) -> (&RunId, Option<u64>) {
    (&run.row.id, run.row.attempts.last().map(|attempt| attempt.fence))
}
