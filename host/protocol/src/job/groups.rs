//! Groups take turns, and each keeps to `per_group`.
//!
//! A run counts against its group from its admission. It may end in a write that has not read the group, so it always
//! gives its place back by a message. The count is therefore never too low.

use wasmcron_model::{Item, Name, Time};

use super::Transaction;
use crate::Overlap;
use crate::stored::{Envelope, Group, OpenRun, Queue, Waiting};

impl Transaction<'_> {
    /// Whether the next pending run is a group's. The runs that have no group take their turns as one.
    pub(super) fn is_a_groups_turn(&self) -> bool {
        let Some(turn) = self.cursor.turns.filter(|_| self.are_groups_due()) else { return false };
        let served = Some(self.cursor.flow.ungrouped_turn).filter(|served| *served <= self.now).unwrap_or_default();
        self.cursor.pending.head.is_none_or(|head| head > self.now || turn < head.max(served))
    }

    pub(super) fn are_groups_due(&self) -> bool {
        self.cursor.turns_due(self.job).is_some_and(|due| due <= self.now)
    }

    /// The pending run whose turn it is, if it is known and may leave now.
    pub(super) fn next_pending(&self) -> Option<&Waiting> {
        if self.is_a_groups_turn() { self.round_robin.first() } else { self.first_due(Queue::Pending) }
    }

    /// Takes the run that [`Transaction::next_pending`] shows.
    pub(super) fn take_pending(&mut self) -> Option<OpenRun> {
        if !self.is_a_groups_turn() {
            let turn = self.cursor.turns.map_or(Time::EPOCH, |_| self.round_robin.last_place());
            self.cursor.flow.ungrouped_turn = turn;
            return self.dequeue(Queue::Pending);
        }
        let waiting = self.round_robin.take_first()?;
        self.leave_group_queue(&waiting);
        if let Waiting::Pending(run) = waiting { Some(run) } else { None }
    }

    /// The run joins its group's queue as an enqueued one does, since its group may not have been read.
    pub(super) fn join_group_queue(&mut self, waiting: &Waiting) {
        self.items.extend(waiting.items());
        self.items.extend(Envelope::added([waiting.row()], self.now).map(|added| added.item()));
    }

    pub(super) fn leave_group_queue(&mut self, waiting: &Waiting) {
        self.items.push(Item::Consume(waiting.id()));
        self.cursor.pending.entries = self.cursor.pending.entries.saturating_sub(1);
        self.note_turns();
    }

    pub(super) fn count_open(&mut self, group: &Name, change: i32) {
        self.round_robin.count_open(group, change);
        self.note_turns();
    }

    pub(super) fn note_turns(&mut self) {
        if self.cursor.turns != self.round_robin.head() {
            self.cursor.turns = self.round_robin.head();
        }
    }

    pub(super) fn leave_group(&mut self, run: &OpenRun) {
        self.left.extend(Group::of(&run.row));
    }

    /// Queues a run that is to have another attempt. One that must first wait does not keep its group's place meanwhile.
    pub(super) fn requeue(&mut self, run: OpenRun, ended: Time) {
        let is_single = self.job.policy().overlap == Overlap::Allow && run.shards == 1 && run.pinned.is_none();
        if is_single && run.row.group.is_some() && run.row.due > Some(ended) {
            self.leave_group(&run);
            self.enqueue(Waiting::Pending(run));
        } else {
            self.enqueue(Waiting::Admitted(run));
        }
    }
}
