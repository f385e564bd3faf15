//! The line of waiting runs. A draft sees only its front, so its length costs nothing.

use std::collections::BTreeMap;
use std::time::Duration;

use wasmcron_model::{Change, Item, Origin, Reason, RecordId, Run, RunId, Status, Time, Version};
use wasmcron_schedule::{Schedule, Slots};

use super::{Draft, one};
use crate::ids::group_id;
use crate::stored::{Letter, OpenRun};
use crate::{Overlap, slot_run_id};

/// After this long at the front, a backlog lets the runs behind it go first.
const TURN: Duration = Duration::from_secs(10);

/// The letters that a draft knows of, and how it changed them.
pub(super) struct Queue {
    known: BTreeMap<(Time, RunId), Entry>,
    /// No letter outside `known` has an earlier place. `None` if there is no such letter.
    horizon: Option<Time>,
    removed: Vec<RecordId>,
}

struct Entry {
    letter: Letter,
    stored: bool,
}

impl Queue {
    pub fn unread(head: Option<Time>) -> Queue {
        Queue { known: BTreeMap::new(), horizon: head, removed: Vec::new() }
    }

    /// Learns the front of the inbox, and returns the letters that are messages.
    pub fn read(&mut self, page: Vec<Letter>) -> Vec<Letter> {
        let more_follow = page.len() >= Letter::PAGE as usize;
        let last_place = page.last().map(Letter::place);
        self.horizon = self.horizon.filter(|_| more_follow).and_then(|horizon| last_place.max(Some(horizon)));
        let (messages, waiting): (Vec<_>, _) =
            page.into_iter().partition(|letter| matches!(letter, Letter::Returned { .. }));
        waiting.into_iter().for_each(|letter| self.insert(letter, true));
        messages
    }

    fn insert(&mut self, letter: Letter, stored: bool) {
        self.known.insert((letter.place(), letter.row().id.clone()), Entry { letter, stored });
    }

    fn first_known(&self) -> Option<Time> {
        self.known.first_key_value().map(|((place, _), _)| *place)
    }

    pub fn head(&self) -> Option<Time> {
        self.first_known().into_iter().chain(self.horizon).min()
    }

    /// Whether the run whose turn is next can only be learned from the store.
    pub fn hides_head(&self) -> bool {
        self.head() != self.first_known()
    }

    fn pop(&mut self, now: Time) -> Option<Letter> {
        if self.hides_head() || self.head()? > now {
            return None;
        }
        let (_, Entry { letter, stored }) = self.known.pop_first()?;
        self.removed.extend(stored.then(|| letter.id()));
        Some(letter)
    }

    pub fn is_changed(&self) -> bool {
        !self.removed.is_empty() || self.known.values().any(|entry| !entry.stored)
    }

    /// A run that joined and left the line within one draft never reaches the store.
    pub fn write_to(self, items: &mut Vec<Item>, version: Version) {
        items.extend(self.removed.into_iter().map(|id| Item::Record(Change::Delete(id))));
        for Entry { letter, .. } in self.known.into_values().filter(|entry| !entry.stored) {
            items.extend([Item::Record(Change::Put(letter.record(version))), Item::History(letter.row().clone())]);
        }
    }
}

impl Draft<'_> {
    pub(super) fn enqueue(&mut self, letter: Letter) {
        self.count_letter(&letter, 1);
        self.queue.insert(letter, false);
        self.job.queue.head = self.queue.head();
    }

    pub(super) fn enqueue_slot(&mut self, slot: Time, origin: Origin, place: Time) {
        self.enqueue(Letter::Run(self.run_of(slot, origin, place)));
    }

    pub(super) fn enqueue_slots(&mut self, schedule: &Schedule, slots: Slots, origin: Origin, place: Time) {
        if slots.count == 1 {
            return self.enqueue_slot(slots.first, origin, place);
        }
        let id = group_id(self.namespace, &self.job.name, slots.first, self.job.serial);
        let row = self.waiting_row(id, slots, origin, place);
        self.enqueue(Letter::Slots { row, schedule: schedule.clone(), turn_ends: self.now + TURN });
    }

    /// Takes a letter out of line that was read by its key.
    pub(super) fn withdraw(&mut self, letter: &Letter) {
        self.count_letter(letter, -1);
        self.queue.known.remove(&(letter.place(), letter.row().id.clone()));
        self.queue.removed.push(letter.id());
        if self.job.queue.letters == 0 {
            self.queue.horizon = None;
        }
        self.job.queue.head = self.queue.head();
    }

    /// Takes the run whose turn it is, if one is due and known.
    pub(super) fn dequeue(&mut self) -> Option<OpenRun> {
        loop {
            let letter = self.queue.pop(self.now)?;
            self.count_letter(&letter, -1);
            self.job.queue.head = self.queue.head();
            match letter {
                Letter::Run(run) if self.is_replaced(&run.row) => {
                    self.close(Run { reason: Some(Reason::Overlap), ..run.row }, Status::Skipped, self.now);
                }
                Letter::Run(run) | Letter::Returned { run, .. } => return Some(run),
                Letter::Slots { row, schedule, turn_ends } => return Some(self.split(row, schedule, turn_ends)),
            }
        }
    }

    /// Under `replace`, a slot gives way to a newer one that joined the line before it could start.
    fn is_replaced(&self, row: &Run) -> bool {
        self.job.policy().overlap == Overlap::Replace && is_queued_slot(row) && self.job.queue.slots > 0
    }

    /// Makes a run of the first of these slots, and puts the rest back in line.
    fn split(&mut self, row: Run, schedule: Schedule, turn_ends: Time) -> OpenRun {
        let first = self.run_of(row.slot, row.origin, self.now);
        match schedule.next_after(row.slot).filter(|slot| *slot <= row.last_slot) {
            Some(slot) => {
                let (due, turn_ends) =
                    if self.now < turn_ends { (row.due, turn_ends) } else { (Some(self.now), self.now + TURN) };
                let row = Run { slot, count: row.count.saturating_sub(1), due, ..row };
                self.enqueue(Letter::Slots { row, schedule, turn_ends });
            }
            None => self.items.push(Item::Forget { job: row.job, run: row.id }),
        }
        first
    }

    fn run_of(&self, slot: Time, origin: Origin, due: Time) -> OpenRun {
        OpenRun::new(self.waiting_row(slot_run_id(self.namespace, &self.job.name, slot, 0), one(slot), origin, due))
    }

    fn count_letter(&mut self, letter: &Letter, change: i64) {
        let queue = &mut self.job.queue;
        queue.letters = queue.letters.saturating_add_signed(change);
        if is_queued_slot(letter.row()) {
            queue.slots = queue.slots.saturating_add_signed(change);
        }
    }
}

fn is_queued_slot(row: &Run) -> bool {
    row.origin == Origin::Schedule && row.attempts.is_empty()
}
