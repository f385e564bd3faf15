//! Joining and leaving the lanes of the inbox, with the job's counters kept in step.

use std::time::Duration;

use wasmcron_model::{Item, Origin, Run, RunId, Time};
use wasmcron_schedule::{Schedule, Slots};

use super::{Draft, Line, one};
use crate::ids::range_id;
use crate::slot_run_id;
use crate::stored::{Lane, OpenRun, Waiting, place};

/// After this long at the front, a backlog lets the runs behind it go first.
const TURN: Duration = Duration::from_secs(10);

impl Draft<'_> {
    pub(super) fn line(&self, lane: Lane) -> &Line {
        &self.lines[lane as usize]
    }

    /// A lane that was read whole corrects its counters. They go wrong only if a letter is deleted by hand or the
    /// store loses writes, but one too many would hold up the job for ever.
    pub(super) fn read_lane(&mut self, lane: Lane, front: Vec<Waiting>, more_follow: bool) {
        if !more_follow {
            let summary = self.job.summary_mut(lane);
            summary.letters = front.len() as u64;
            summary.slots = front.iter().filter(|waiting| is_queued_slot(waiting)).count() as u64;
        }
        self.lines[lane as usize].read(front, more_follow);
        self.recount(lane, 0, false);
    }

    pub(super) fn enqueue(&mut self, waiting: Waiting) {
        let (lane, is_slot) = (waiting.lane(), is_queued_slot(&waiting));
        self.lines[lane as usize].insert(waiting, false);
        self.recount(lane, 1, is_slot);
    }

    pub(super) fn enqueue_slot(&mut self, slot: Time, origin: Origin, place: Time) {
        self.enqueue(Waiting::Queued(self.run_of(slot, origin, place)));
    }

    pub(super) fn enqueue_slots(&mut self, schedule: &Schedule, slots: Slots, origin: Origin, place: Time) {
        if slots.count == 1 {
            return self.enqueue_slot(slots.first, origin, place);
        }
        let id = range_id(self.namespace, &self.job.name, slots.first, self.job.serial);
        let row = self.job.waiting_row(id, slots, origin, place);
        self.enqueue(Waiting::Slots { row, schedule: schedule.clone(), turn_ends: self.now + TURN });
    }

    /// Takes a run out of its lane, if the draft knows it to be there.
    pub(super) fn withdraw(&mut self, lane: Lane, place: Time, run: &RunId) -> Option<Waiting> {
        let waiting = self.lines[lane as usize].remove(place, run)?;
        self.recount(lane, -1, is_queued_slot(&waiting));
        Some(waiting)
    }

    /// The first in a lane, if it is known and may leave now.
    pub(super) fn first_due(&self, lane: Lane) -> Option<&Waiting> {
        self.line(lane).first().filter(|_| self.job.lane_due(lane).is_some_and(|due| due <= self.now))
    }

    /// Takes the first run of a lane.
    pub(super) fn dequeue(&mut self, lane: Lane) -> Option<OpenRun> {
        let row = self.line(lane).first()?.row();
        Some(match self.withdraw(lane, place(row), &row.id.clone())? {
            Waiting::Admitted(run) | Waiting::Queued(run) => run,
            Waiting::Slots { row, schedule, turn_ends } => self.split(row, schedule, turn_ends),
        })
    }

    /// The lane from which a run could start now, if only the store can tell which run.
    pub(crate) fn lane_to_read(&self) -> Option<Lane> {
        let is_due = |lane| self.job.lane_due(lane).is_some_and(|due| due <= self.now);
        Lane::ALL.into_iter().find(|lane| is_due(*lane)).filter(|lane| self.line(*lane).hides_head())
    }

    /// Makes a run of the first of these slots, and puts the rest back in line.
    fn split(&mut self, row: Run, schedule: Schedule, turn_ends: Time) -> OpenRun {
        let first = self.run_of(row.slot, row.origin, self.now);
        match schedule.next_after(row.slot).filter(|slot| *slot <= row.last_slot) {
            Some(slot) => {
                let (due, turn_ends) =
                    if self.now < turn_ends { (row.due, turn_ends) } else { (Some(self.now), self.now + TURN) };
                let row = Run { slot, count: row.count.saturating_sub(1), due, ..row };
                self.enqueue(Waiting::Slots { row, schedule, turn_ends });
            }
            None => self.items.push(Item::Forget { job: row.job, run: row.id }),
        }
        first
    }

    fn run_of(&self, slot: Time, origin: Origin, due: Time) -> OpenRun {
        OpenRun::new(self.job.waiting_row(slot_run_id(self.namespace, &self.job.name, slot, 0), one(slot), origin, due))
    }

    fn recount(&mut self, lane: Lane, change: i64, is_slot: bool) {
        let summary = self.job.summary_mut(lane);
        summary.letters = summary.letters.saturating_add_signed(change);
        summary.slots = summary.slots.saturating_add_signed(change * i64::from(is_slot));
        let line = &mut self.lines[lane as usize];
        if summary.letters == 0 {
            line.clear_horizon();
        }
        summary.head = line.head();
    }
}

/// Whether it is a slot that came on time and has not been admitted. One that is retried is due later than its slot.
pub(super) fn is_queued_slot(waiting: &Waiting) -> bool {
    let Waiting::Queued(OpenRun { row, .. }) = waiting else { return false };
    row.origin == Origin::Schedule && row.attempts.is_empty() && row.due == Some(row.slot)
}
