//! What an operator can do to a job. Whatever an order takes besides the draft must have been read
//! after the job's record, so that the write's condition vouches for it too.

use std::time::Duration;

use wasmcron_model::{Attachment, Item, Origin, Outcome, RecordId, Run, RunId, Status, Time};

use super::{Draft, one};
use crate::stored::{INPUT, Lane, Memo, OpenRun, Waiting, place};
use crate::{HostId, Shards, slot_run_id};

/// Runs of one job.
pub const MAX_WAITING: u64 = 1_000_000;
/// How long after a run has ended its key is remembered, whatever `history` is.
const KEY_MEMORY: Duration = Duration::from_secs(7 * 86_400);

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    #[error("{MAX_WAITING} runs of this job are waiting already; let some run, or cancel them")]
    QueueFull,
    #[error("the run is still {0}; only a failed or cancelled run can be retried")]
    StillOpen(Status),
    #[error("the run succeeded; for one more, use `wasmcron trigger`")]
    Succeeded,
    #[error("this row stands for slots that never ran; to run them, use `wasmcron backfill`")]
    NeverRan,
    #[error("this shard never started, so what it stood for is not recorded; use `wasmcron trigger`")]
    UnstartedShard,
    #[error(
        "the job has no schedule, so it has no slots of its own; use `wasmcron trigger`, or backfill the jobs in its `after`"
    )]
    Unscheduled,
    #[error("the job is a monitor: it runs elsewhere, and only pings")]
    Monitor,
    #[error("the job is no monitor; only a job with a [monitor] table takes pings")]
    NoMonitor,
    #[error("the range holds {count} slots, and one backfill takes at most {limit}; split it")]
    TooManySlots { count: u64, limit: u64 },
}

impl Draft<'_> {
    pub fn pause(&mut self) {
        self.job.paused.get_or_insert(self.now);
    }

    /// The slots that came during the pause are recorded as skipped, and not made up.
    pub fn resume(&mut self) {
        if self.job.paused.is_some() {
            self.account_until_now();
            self.job.paused = None;
        }
    }

    /// Adds one run, whose slot is `at`.
    pub fn trigger(&mut self, id: RunId, at: Time, input: Option<Vec<u8>>) -> Result<Run, Refusal> {
        self.refuse_if_monitor()?;
        if self.job.queue.letters >= MAX_WAITING {
            return Err(Refusal::QueueFull);
        }
        Ok(self.add_run(id, at, at.max(self.now), input))
    }

    pub(super) fn add_run(&mut self, id: RunId, at: Time, place: Time, input: Option<Vec<u8>>) -> Run {
        let row = self.job.waiting_row(id, one(at), Origin::Trigger, place);
        self.items.extend(input.map(|body| Item::Attach(Attachment { run: row.id.clone(), name: INPUT.into(), body })));
        self.enqueue(Waiting::Queued(OpenRun::new(row.clone())));
        row
    }

    /// The record whose presence says that a key has been used.
    pub fn key_id(run: &RunId) -> RecordId {
        Memo::id(run)
    }

    /// For as long as the run is open, or the key could open a second run under the same id.
    pub fn remember_key(&mut self, run: &Run) {
        self.memos.insert(run.first_shard(), Some((Memo::Used(run.due), None)));
    }

    /// The key of a triggered run that has ended begins to expire.
    pub(super) fn release_key(&mut self, run: &Run) {
        if run.origin == Origin::Trigger {
            self.use_up(run.first_shard(), run.slot.max(self.now));
        }
    }

    pub(super) fn use_up(&mut self, run: RunId, from: Time) {
        self.memos.insert(run, Some((Memo::Used(None), Some(from + KEY_MEMORY))));
    }

    /// Cancels the run if it is the one in the job's record, and tells whether it was.
    pub fn cancel_seated(&mut self, id: &RunId) -> bool {
        let seated = self.job.run.as_ref().is_some_and(|run| run.row.id == *id);
        if seated {
            self.interrupt_seated(Outcome::Cancelled);
        }
        seated || self.cancel_pinged(id)
    }

    pub fn cancel_waiting(&mut self, waiting: Waiting) {
        let (lane, place, run) = (waiting.lane(), place(waiting.row()), waiting.row().id.clone());
        self.learn_waiting(waiting);
        self.cancel_at(lane, place, &run);
    }

    pub(super) fn cancel_at(&mut self, lane: Lane, place: Time, run: &RunId) {
        match self.withdraw(lane, place, run) {
            Some(Waiting::Admitted(run)) => self.finish(run, Status::Cancelled, self.now),
            Some(queued) => {
                self.tell_dependents_of_failure(queued.row());
                self.release_key(queued.row());
                self.close(queued.row().clone(), Status::Cancelled, self.now);
            }
            None => {}
        }
    }

    /// It may be down to one slot, but it does not have that slot's id.
    fn is_rest_of_a_range(&self, row: &Run) -> bool {
        matches!(row.origin, Origin::CatchUp | Origin::Backfill)
            && row.id != slot_run_id(self.namespace, &row.job, row.slot, row.shard)
    }

    /// Opens an ended run again, under its id and with its checkpoint, with `retries` and
    /// `takeovers` counted afresh. A trigger that was cancelled ahead of its time still waits for it.
    pub fn retry(&mut self, row: &Run) -> Result<Run, Refusal> {
        self.refuse_if_monitor()?;
        match row.status {
            Status::Waiting | Status::Running => return Err(Refusal::StillOpen(row.status)),
            Status::Succeeded => return Err(Refusal::Succeeded),
            Status::Skipped => return Err(Refusal::NeverRan),
            _ if row.count > 1 || self.is_rest_of_a_range(row) => return Err(Refusal::NeverRan),
            _ => {}
        }
        let row = Run { status: Status::Waiting, due: Some(self.now.max(row.slot)), ended: None, ..row.clone() };
        let mut run = OpenRun::new(row.clone());
        // One shard is retried, not its slot, so it keeps the count, parameter and host that it had.
        if let Some(attempt) = row.attempts.last() {
            (run.shards, run.parameter) = (attempt.shards, attempt.parameter.clone());
            run.steps = attempt.step.saturating_add((attempt.outcome == Outcome::Succeeded).into());
            run.pinned = (self.job.policy().shards == Shards::Broadcast).then(|| HostId::from(attempt.host.as_str()));
        } else if self.job.flow.ever_sharded {
            return Err(Refusal::UnstartedShard);
        }
        if row.origin == Origin::Trigger {
            self.remember_key(&row);
        }
        self.enqueue(Waiting::Queued(run));
        Ok(row)
    }
}
