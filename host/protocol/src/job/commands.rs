//! What an operator can do to a job's runs. A command comes as a message, so it never races with the hosts.

use std::time::Duration;

use wasmcron_model::{Change, Item, Origin, Outcome, Run, RunId, Status, Version};

use super::{Refusal, Transaction};
use crate::stored::{Command, Cursor, JobRecord, OpenRun, Queue, Receipt, Sender, Waiting};
use crate::{HostId, Shards};

/// An operator's command that is older than this is dropped, since nobody expects it to take effect any more.
const EXPIRES_AFTER: Duration = Duration::from_secs(60);

impl Transaction<'_> {
    /// `rows` and `entries` hold what the command refers to.
    pub(super) fn obey(&mut self, command: Command, sender: Option<Sender>, rows: &[Run], entries: &[Waiting]) {
        let row = |id: &RunId| rows.iter().find(|row| row.id == *id).ok_or_else(|| Refusal::NoSuchRun(id.clone()));
        let entry = |id: &RunId| entries.iter().find(|entry| entry.row().id == *id).cloned();
        let changes = self.items.len();
        let answer = match &command {
            _ if sender.as_ref().is_some_and(|it| self.now.since(it.action.at) > EXPIRES_AFTER) => {
                Err(Refusal::Unanswered)
            }
            Command::Cancel(id) => row(id).and_then(|row| self.cancel(row, entry(id))).map(|()| Receipt::Done),
            Command::Retry(id) => row(id).and_then(|row| self.retry(row)).map(|()| Receipt::Done),
            Command::Backfill { from, to } => self.backfill(*from, *to, rows.to_vec()).map(Receipt::Backfilled),
            Command::Withdraw(id) => {
                entry(id)
                    .filter(|entry| entry.queue() == Queue::Pending)
                    .into_iter()
                    .for_each(|it| self.cancel_waiting(it));
                Ok(Receipt::Done)
            }
            Command::Repair(id) => row(id).map(|row| self.repair(row, entry(id))).map(|()| Receipt::Done),
            Command::Repaired(rewound) => {
                self.cursor.rewound.take_if(|own| own == rewound);
                Ok(Receipt::Done)
            }
        };
        let Some(Sender { receipt, action }) = sender else { return };
        let answer = answer.unwrap_or_else(Refusal::into);
        let has_effect = match (&answer, &command) {
            (Receipt::Backfilled(slots), _) => slots.queued > 0 || self.items.len() > changes,
            (Receipt::Done, Command::Cancel(id)) => row(id).is_ok_and(|row| row.status.is_open()),
            (answer, _) => *answer == Receipt::Done,
        };
        self.items.extend(action.items(Version(receipt.cast_signed())).filter(|_| has_effect));
        self.items.push(Item::Record(Change::Put(answer.record(receipt, self.now))));
    }

    /// A run that is at work is only marked, and stays open until its host has stopped it.
    fn cancel(&mut self, row: &Run, entry: Option<Waiting>) -> Result<(), Refusal> {
        match (row.status, entry) {
            (Status::Cancelled, _) => {}
            (Status::Succeeded | Status::Failed | Status::Skipped, _) => {
                return Err(Refusal::Ended { run: row.id.clone(), status: row.status });
            }
            (_, Some(entry)) => self.cancel_waiting(entry),
            _ if self.cursor.run.as_ref().is_some_and(|run| run.row.id == row.id) => {
                self.interrupt_inline(Outcome::Cancelled);
            }
            _ if self.cancel_pinged(&row.id) => {}
            _ if self.cursor.detached > 0 => drop(self.cursor.cancelling.insert(row.id.clone())),
            // No record holds the run, as when someone has deleted its entry.
            _ => self.close(row.clone(), Status::Cancelled, self.now),
        }
        Ok(())
    }

    fn cancel_waiting(&mut self, entry: Waiting) {
        match self.take_out(entry) {
            Some(Waiting::Admitted(run)) => self.finish(run, Status::Cancelled, self.now),
            Some(pending) => {
                if pending.row().due <= Some(self.now) || !pending.row().attempts.is_empty() {
                    self.restart_delay(self.now);
                }
                self.tell_dependents_of_failure(pending.row());
                self.close(pending.row().clone(), Status::Cancelled, self.now);
            }
            None => {}
        }
    }

    /// Opens an ended run again, under its id and with its checkpoint, with `retries` and `takeovers` counted afresh. A
    /// trigger that was cancelled ahead of its time still waits for it.
    fn retry(&mut self, row: &Run) -> Result<(), Refusal> {
        self.job.check_retry(&self.cursor, row)?;
        let is_early = row.attempts.is_empty() && row.slot >= self.now;
        let is_delayed = is_early && row.origin == Origin::Trigger;
        // A slot that is due at its very instant would count as an overlap.
        let due = Some(if is_early { row.slot + Duration::from_micros(u64::from(!is_delayed)) } else { self.now });
        let waiting = Run { status: Status::Waiting, due, ended: None, ..row.clone() };
        let mut run = OpenRun { is_delayed, is_reopened: true, ..OpenRun::new(waiting) };
        // One shard is retried, not its slot, so it keeps the count, parameter and host that it had.
        if let Some(attempt) = row.attempts.last() {
            (run.shards, run.parameter) = (attempt.shards, attempt.parameter.clone());
            run.steps = attempt.step.saturating_add((attempt.outcome == Outcome::Succeeded).into());
            run.pinned = (self.job.policy().shards == Shards::Broadcast).then(|| HostId::from(attempt.host.as_str()));
        }
        self.enqueue(Waiting::Pending(run));
        Ok(())
    }
}

impl JobRecord {
    pub(crate) fn check_retry(&self, cursor: &Cursor, row: &Run) -> Result<(), Refusal> {
        self.refuse_if_monitor()?;
        match row.status {
            _ if cursor.is_deleted() => Err(Refusal::ScheduleDeleted),
            Status::Waiting | Status::Running => Err(Refusal::StillOpen(row.status)),
            Status::Succeeded => Err(Refusal::Succeeded),
            Status::Skipped => Err(Refusal::NeverRan),
            _ if row.count > 1 || self.is_rest_of_a_range(row) => Err(Refusal::NeverRan),
            _ if row.attempts.is_empty() && cursor.flow.ever_sharded => Err(Refusal::UnstartedShard),
            Status::Failed | Status::Cancelled => Ok(()),
        }
    }

    /// The rest of a range may be down to one slot, but it does not have that slot's id.
    fn is_rest_of_a_range(&self, row: &Run) -> bool {
        matches!(row.origin, Origin::CatchUp | Origin::Backfill)
            && self.identities().all(|identity| row.id != identity.slot_run_id(row.slot, row.shard))
    }
}

impl From<Refusal> for Receipt {
    fn from(refusal: Refusal) -> Receipt {
        Receipt::Refused(refusal)
    }
}
