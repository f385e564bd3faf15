//! What only a keyed schedule's cursor does: it is edited and parked, and reports to its job's cursor.

use std::time::Duration;

use wasmcron_model::{Attachment, Change, Item, Status};

use super::{Claimant, Transaction};
use crate::ids::digest;
use crate::stored::{
    Cursor, Edit, EditOutcome, Envelope, INPUT, Input, Keyed, Message, OpenRun, Queue, Receipt, RowSummary, Waiting,
};
use crate::{CLOCK_TOLERANCE, Route, Shards};

impl Transaction<'_> {
    fn keyed(&mut self) -> &mut Keyed {
        self.cursor.keyed.get_or_insert_default()
    }

    /// The slots up to now belong to the schedule as it was, and later ones to the schedule as it is edited.
    pub(crate) fn edit(&mut self, edit: &Edit) -> EditOutcome {
        let Some(keyed) = &self.cursor.keyed else { return EditOutcome::Missing };
        let (exists, is_paused) = (keyed.deleted.is_none(), keyed.pauses.is_paused());
        // The sender's reading of the clock may be older than the cursor's last write.
        let (now, at) = (self.now, self.now.max(self.cursor.clock));
        match edit {
            Edit::Set { schedule, input } => {
                let is_rescheduled = self.cursor.follows.schedule.as_ref() != Some(schedule);
                if !is_rescheduled && keyed.input == *input {
                    return EditOutcome::Unchanged;
                }
                if is_rescheduled {
                    self.close_schedule();
                    self.cursor.follows.schedule = Some(schedule.clone());
                    self.cursor.follows.delay = self.job.delay();
                }
                if !exists {
                    self.create_anew();
                }
                (self.keyed().input, self.keyed().deleted) = (input.clone(), None);
            }
            _ if !exists => return EditOutcome::Missing,
            Edit::Pause if !is_paused => self.keyed().pauses.pause(at),
            Edit::Resume if is_paused => self.keyed().pauses.resume(at),
            Edit::Pause | Edit::Resume => return EditOutcome::Unchanged,
            Edit::Delete => {
                self.close_schedule();
                self.cursor.follows.schedule = None;
                *self.keyed() = Keyed { deleted: Some(now), ..Keyed::default() };
                self.drop_unstarted();
            }
        }
        self.park(false);
        if exists { EditOutcome::Changed } else { EditOutcome::Created }
    }

    /// The slots that ran before the schedule was deleted are remembered, in case the clock is ahead.
    fn create_anew(&mut self) {
        let Cursor { created, position, before_creation, .. } = &mut *self.cursor;
        if *created < *position {
            *before_creation = Some((before_creation.map_or(*created, |(first, _)| first.min(*created)), *position));
        }
        *created = self.now;
    }

    pub(super) fn obey_edit(&mut self, edit: &Edit, receipt: u64) {
        let answer = Receipt::Edited(self.edit(edit)).record(receipt, self.now);
        let marker = Change::Delete(Keyed::edits_marker(&self.job.name));
        self.items.extend([Change::Put(answer), marker].map(Item::Record));
    }

    /// Cancels the runs of a deleted schedule that have had no attempt.
    pub(super) fn drop_unstarted(&mut self) {
        if !self.cursor.is_deleted() {
            return;
        }
        if let Some(run) = self.cursor.run.take_if(|run| run.row.attempts.is_empty()) {
            self.finish(*run, Status::Cancelled, self.now);
        }
        while !self.is_full()
            && let Some(waiting) = self.withdraw_first(Queue::Pending)
        {
            self.close(waiting.row().clone(), Status::Cancelled, self.now);
        }
    }

    /// Parks the cursor if that is wanted. It stays parked for as long as it has work that is due.
    pub(crate) fn park(&mut self, wanted: bool) {
        let is_due = self.cursor.keyed_work(self.job, Duration::ZERO).is_some_and(|due| due <= self.now);
        let has_holder = self.cursor.run.as_ref().is_some_and(|run| run.holder.is_some());
        let parked = (wanted || self.cursor.is_parked()) && is_due && !has_holder;
        if parked != self.cursor.is_parked() {
            self.keyed().parked = parked;
        }
    }

    /// Has a run that lacks only room wait inline, so that the host which starts it need not read a queue.
    pub(crate) fn wait_inline(&mut self, claimant: &Claimant) {
        let policy = self.job.policy();
        let is_plain = policy.shards == Shards::One && policy.route == Route::Spread;
        let is_new = matches!(self.first_due(Queue::Pending), Some(Waiting::Pending(run)) if run.shards == 0);
        if is_plain && is_new && self.cursor.open_runs() == 0 && self.admit(claimant) {
            self.cursor.run = self.dequeue(Queue::Admitted).map(Box::new);
        }
    }

    /// A run keeps the input that its schedule had when the run was admitted.
    pub(super) fn give_input(&mut self, run: &mut OpenRun) {
        let Some(keyed) = &self.cursor.keyed else { return };
        // A run that an operator retries may still have the input that it was first admitted with.
        if keyed.input.is_some() || run.row.due == Some(run.row.slot) {
            run.input = Input::of(keyed.input.as_deref());
        }
        let attach =
            |input: &String| Attachment { run: run.row.id.clone(), name: INPUT.into(), body: input.clone().into() };
        self.items.extend(keyed.input.as_ref().map(attach).map(Item::Attach));
    }

    /// The rows that the cursor has closed since this was last called. History is pruned by the job's own cursor, so the
    /// caller tells that one of them.
    pub(crate) fn take_rows(&mut self) -> RowSummary {
        std::mem::take(&mut self.cursor.rows)
    }

    /// A clock that is ahead would leave this cursor due in the far future, where no host looks. The job's cursor is
    /// made to learn of every such reading, and its repair then finds this one.
    pub(super) fn sign_for_parent(&mut self) {
        let Some(parent) = &self.job.parent else { return };
        self.cursor.generation = parent.job.generation;
        if self.now > parent.clock + CLOCK_TOLERANCE {
            self.items.push(Envelope::keyed_rows(&parent.job.name, RowSummary::default(), None, self.now, 0).item());
        }
    }

    pub(super) fn tell_parent(&mut self, message: Message) {
        // The address itself is too long for a tag.
        let tag = self.cursor.tag(&digest([self.job.name.as_bytes()]), self.items.len());
        self.items.push(Envelope { to: self.job.job_name().to_string(), tag, message }.item());
    }
}
