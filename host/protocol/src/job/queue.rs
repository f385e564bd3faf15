//! Joining and leaving the queues with the cursor's counters kept in step.

use std::time::Duration;

use wasmcron_model::{Item, Origin, Run, RunId, Time};
use wasmcron_schedule::{Schedule, Slots};

use super::{Front, Transaction, Wanted, one};
use crate::Identity;
use crate::stored::{OpenRun, Queue, Waiting, place};

/// After this long at the front, a backlog lets the runs behind it go first.
const TURN: Duration = Duration::from_secs(10);

impl Transaction<'_> {
    fn front(&self, queue: Queue) -> &Front {
        &self.fronts[queue as usize]
    }

    /// A queue that was read whole corrects the counts that hold up other runs. They go wrong only if an entry is
    /// deleted by hand, but one too many would stop the job for ever.
    pub(super) fn read_front(&mut self, queue: Queue, page: Vec<Waiting>, more_follow: bool) {
        if !more_follow && self.front(queue).unstored_bytes() == 0 {
            match queue {
                Queue::Admitted => self.cursor.admitted.entries = page.len() as i64,
                Queue::Pending => {
                    self.cursor.pending.slots = page.iter().filter(|it| is_queued_slot(it)).count() as u64
                }
            }
        }
        self.fronts[queue as usize].read(page, more_follow);
        self.recount(queue, 0, false);
    }

    /// Counts runs that someone else has put into the pending queue.
    pub(super) fn note_added(&mut self, count: u32, head: Option<Time>) {
        self.fronts[Queue::Pending as usize].hear_of(head);
        self.recount(Queue::Pending, count.into(), false);
    }

    pub(super) fn enqueue(&mut self, waiting: Waiting) {
        if waiting.group().is_some() {
            return self.join_group_queue(&waiting);
        }
        let (queue, is_slot) = (waiting.queue(), is_queued_slot(&waiting));
        self.fronts[queue as usize].insert(waiting, false);
        self.recount(queue, 1, is_slot);
    }

    pub(super) fn enqueue_slot(&mut self, slot: Time, origin: Origin, place: Time) {
        self.enqueue(Waiting::Pending(self.run_of(&self.job.identity, slot, origin, place)));
    }

    pub(super) fn enqueue_slots(&mut self, schedule: &Schedule, slots: Slots, origin: Origin, place: Time) {
        if slots.count == 1 {
            return self.enqueue_slot(slots.first, origin, place);
        }
        let id = self.job.identity.range_id(slots.first, self.cursor.serial);
        let row = self.job.waiting_row(id, slots, origin, place);
        self.enqueue(Waiting::Slots { row, schedule: schedule.clone(), turn_ends: self.now + TURN, queued_by: None });
    }

    /// Takes out an entry that was read by its id.
    pub(super) fn take_out(&mut self, waiting: Waiting) -> Option<Waiting> {
        if let Some(group) = waiting.group() {
            self.round_robin.remove(&group, &waiting.row().id);
            self.leave_group_queue(&waiting);
            return Some(waiting);
        }
        let (queue, place, run) = (waiting.queue(), place(waiting.row()), waiting.row().id.clone());
        self.fronts[queue as usize].insert(waiting, true);
        self.withdraw(queue, place, &run)
    }

    /// Takes a run out of its queue, if the transaction knows it to be there.
    fn withdraw(&mut self, queue: Queue, place: Time, run: &RunId) -> Option<Waiting> {
        let waiting = self.fronts[queue as usize].remove(place, run)?;
        self.recount(queue, -1, is_queued_slot(&waiting));
        Some(waiting)
    }

    /// The first in a queue, if it is known and may leave now.
    pub(super) fn first_due(&self, queue: Queue) -> Option<&Waiting> {
        self.front(queue).first().filter(|_| self.cursor.queue_due(self.job, queue).is_some_and(|due| due <= self.now))
    }

    /// Takes the first entry of a queue, whole, if it is known.
    pub(super) fn withdraw_first(&mut self, queue: Queue) -> Option<Waiting> {
        let row = self.front(queue).first()?.row();
        self.withdraw(queue, place(row), &row.id.clone())
    }

    /// Takes the first run of a queue.
    pub(super) fn dequeue(&mut self, queue: Queue) -> Option<OpenRun> {
        Some(match self.withdraw_first(queue)? {
            Waiting::Admitted(run) | Waiting::Pending(run) => run,
            Waiting::Slots { row, schedule, turn_ends, queued_by } => self.split(row, schedule, turn_ends, queued_by),
        })
    }

    /// What a host with this room must read to start a run now, if only the store can tell which run.
    pub(crate) fn to_read(&self, room: usize) -> Wanted {
        let is_due = |queue| self.cursor.queue_due(self.job, queue).is_some_and(|due| due <= self.now);
        let queue = Queue::ALL.into_iter().find(|queue| is_due(*queue));
        let has_turns = queue != Some(Queue::Admitted) && self.are_groups_due();
        let is_hidden = queue.is_some_and(|queue| self.front(queue).hides_head())
            || (has_turns && self.round_robin.first().is_none());
        let starts = self.cursor.most_starts(self.job).min(u32::try_from(room).unwrap_or(u32::MAX));
        if !is_hidden || room == 0 {
            return Wanted { starts, ..Wanted::default() };
        }
        Wanted { queue, turns_by: has_turns.then_some(self.now), starts, ..Wanted::default() }
    }

    /// Makes a run of the first of these slots, and puts the rest back in the queue.
    fn split(&mut self, row: Run, schedule: Schedule, turn_ends: Time, queued_by: Option<Identity>) -> OpenRun {
        let first = self.run_of(queued_by.as_ref().unwrap_or(&self.job.identity), row.slot, row.origin, self.now);
        match schedule.next_after(row.slot).filter(|slot| *slot <= row.last_slot) {
            Some(slot) => {
                let (due, turn_ends) =
                    if self.now < turn_ends { (row.due, turn_ends) } else { (Some(self.now), self.now + TURN) };
                // Slots that were queued while the clock was ahead wait for their true time.
                let due = if slot > self.now { Some(slot) } else { due };
                let row = Run { slot, count: row.count.saturating_sub(1), due, ..row };
                self.enqueue(Waiting::Slots { row, schedule, turn_ends, queued_by });
            }
            None => self.items.push(Item::Forget { job: row.job, run: row.id }),
        }
        first
    }

    fn run_of(&self, identity: &Identity, slot: Time, origin: Origin, due: Time) -> OpenRun {
        OpenRun::new(self.job.waiting_row(identity.slot_run_id(slot, 0), one(slot), origin, due))
    }

    fn recount(&mut self, queue: Queue, change: i64, is_slot: bool) {
        let summary = self.cursor.summary_mut(queue);
        summary.entries = summary.entries.saturating_add(change);
        summary.slots = summary.slots.saturating_add_signed(change * i64::from(is_slot));
        let front = &mut self.fronts[queue as usize];
        if queue == Queue::Admitted && summary.entries <= 0 {
            front.clear_horizon();
        }
        summary.head = front.head();
    }
}

/// Whether the entry is a slot that came on time and has not been admitted. One that is retried is due later than its slot.
pub(crate) fn is_queued_slot(waiting: &Waiting) -> bool {
    let Waiting::Pending(OpenRun { row, .. }) = waiting else { return false };
    row.origin == Origin::Schedule && row.attempts.is_empty() && row.due == Some(row.slot)
}
