//! What an operator can do to a job. Whatever an order takes besides the draft must have been read
//! after the job's record, so that the write's condition vouches for it too.

use std::time::Duration;

use wasmcron_model::{
    Attachment, Change, Item, Kind, Origin, Outcome, Record, RecordId, Run, RunId, Status, Time, Version,
};

use super::{Draft, one};
use crate::stored::{INPUT, Letter, OpenRun};

const MAX_WAITING: u64 = 1_000_000;
/// How long after a run was due its key is remembered, whatever `history` is.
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
    #[error("the job has no schedule, so it has no slots; use `wasmcron trigger`")]
    Unscheduled,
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
        if self.job.queue.letters >= MAX_WAITING {
            return Err(Refusal::QueueFull);
        }
        let row = self.waiting_row(id, one(at), Origin::Trigger, at.max(self.now));
        self.items.extend(input.map(|body| Item::Attach(Attachment { run: row.id.clone(), name: INPUT.into(), body })));
        self.enqueue(Letter::Run(OpenRun::new(row.clone())));
        Ok(row)
    }

    /// The record whose presence says that a key has been used.
    pub fn key_id(run: &RunId) -> RecordId {
        RecordId::new(Kind::Key, run.0.as_str())
    }

    pub fn remember_key(&mut self, run: &Run, version: Version) {
        let expires = Some(run.slot.max(self.now) + KEY_MEMORY);
        let record = Record { due: expires, ..Record::plain(Draft::key_id(&run.id), version, Vec::new()) };
        self.items.push(Item::Record(Change::Put(record)));
    }

    /// Cancels the run if it is the one in the job's record, and tells whether it was.
    pub fn cancel_seated(&mut self, id: &RunId) -> bool {
        let seated = self.job.run.as_ref().is_some_and(|run| run.row.id == *id);
        if seated {
            self.interrupt_seated(Outcome::Cancelled);
        }
        seated
    }

    pub fn cancel_waiting(&mut self, letter: &Letter) {
        self.withdraw(letter);
        self.close(letter.row().clone(), Status::Cancelled, self.now);
    }

    /// Opens an ended run again, under its id and with its checkpoint, with `retries` and
    /// `takeovers` counted afresh. A trigger that was cancelled ahead of its time still waits for it.
    pub fn retry(&mut self, row: &Run) -> Result<Run, Refusal> {
        match row.status {
            Status::Waiting | Status::Running => return Err(Refusal::StillOpen(row.status)),
            Status::Succeeded => return Err(Refusal::Succeeded),
            _ if row.attempts.is_empty() && row.origin != Origin::Trigger => return Err(Refusal::NeverRan),
            _ => {}
        }
        let row = Run { status: Status::Waiting, due: Some(self.now.max(row.slot)), ended: None, ..row.clone() };
        self.enqueue(Letter::Run(OpenRun::new(row.clone())));
        Ok(row)
    }
}
