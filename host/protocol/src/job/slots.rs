//! Accounting for slots: each one that comes due joins the queue or is recorded as skipped, in the
//! same write that moves the cursor past it.

use std::time::Duration;

use wasmcron_model::{Origin, Outcome, Reason, Run, Status, Time};
use wasmcron_schedule::{Schedule, Slots};

use super::{Draft, just_before, one};
use crate::ids::group_id;
use crate::stored::Skipping;
use crate::{Missed, Notice, Overlap};

const MISSED_AFTER: Duration = Duration::from_secs(10);
/// Beyond this many slots in line, a job that cannot keep up skips further ones.
const MAX_QUEUED_SLOTS: u64 = 10_000;

impl Draft<'_> {
    /// Accounts for every slot that is due, at a cost that does not depend on their number.
    pub(crate) fn account(&mut self) {
        let Some(schedule) = self.job.policy().schedule.clone() else { return };
        let now = self.now - self.job.delay();
        let Some(due) = schedule.slots(self.job.cursor, now) else { return };
        let after = std::mem::replace(&mut self.job.cursor, due.last);
        if self.job.paused.is_some() {
            return self.skip(due, Reason::Paused);
        }

        let on_time = now.since(due.last) < MISSED_AFTER;
        let missed_until = if on_time { just_before(due.last) } else { due.last };
        let too_old_until = just_before(now - self.job.policy().catch_up);
        let dropped_until = match self.job.policy().missed {
            Missed::All => too_old_until,
            Missed::Latest => too_old_until.max(just_before(due.last)),
            Missed::Skip => missed_until,
        };
        let dropped_until = dropped_until.min(missed_until).max(after);
        if let Some(dropped) = schedule.slots(after, dropped_until) {
            self.skip(dropped, Reason::Missed);
        }
        if let Some(caught_up) = schedule.slots(dropped_until, missed_until) {
            self.catch_up(&schedule, caught_up);
        }
        if on_time {
            self.open(due.last);
        }
    }

    /// Accounts for slots up to this very instant, even those that jitter still holds back.
    pub(super) fn account_until_now(&mut self) {
        self.account();
        if let Some(schedule) = self.job.policy().schedule.clone()
            && let Some(held_back) = schedule.slots(self.job.cursor, self.now)
        {
            match self.job.paused {
                Some(_) => self.skip(held_back, Reason::Paused),
                None => self.catch_up(&schedule, held_back),
            }
        }
        self.job.cursor = self.job.cursor.max(self.now);
    }

    fn catch_up(&mut self, schedule: &Schedule, slots: Slots) {
        self.job.skipping = None;
        self.enqueue_slots(schedule, slots, Origin::CatchUp, slots.first);
    }

    /// Applies the overlap policy to a slot that is on time.
    fn open(&mut self, slot: Time) {
        let overlap = self.job.policy().overlap;
        // Working off a backlog must not cost the fresh slots, so they wait behind such a run.
        let backlog_is_open = self.job.run.as_ref().is_some_and(|run| self.is_backlog(&run.row));
        let overlaps = !self.job.admits() && !backlog_is_open;
        if (overlaps && overlap == Overlap::Skip) || self.job.queue.slots >= MAX_QUEUED_SLOTS {
            return self.skip(one(slot), Reason::Overlap);
        }
        if overlaps && overlap == Overlap::Replace {
            self.interrupt_seated(Outcome::Replaced);
        }
        self.job.skipping = None;
        self.enqueue_slot(slot, Origin::Schedule, slot);
    }

    /// The one slot that `missed = "latest"` makes up is just a late run, not a backlog.
    fn is_backlog(&self, row: &Run) -> bool {
        row.origin == Origin::Backfill || (row.origin == Origin::CatchUp && self.job.policy().missed == Missed::All)
    }

    fn skip(&mut self, slots: Slots, reason: Reason) {
        let skipping = match self.job.skipping.take().filter(|skipping| skipping.reason == reason) {
            Some(Skipping { id, slots: earlier, .. }) => {
                // The row exists, and `close` is about to count it again.
                self.job.rows.count = self.job.rows.count.saturating_sub(1);
                let count = earlier.count.saturating_add(slots.count);
                Skipping { id, slots: Slots { first: earlier.first, last: slots.last, count }, reason }
            }
            None => {
                self.notices.push(Notice::Skipped { job: self.job.name.clone(), slots, reason });
                Skipping { id: group_id(self.namespace, &self.job.name, slots.first, self.job.serial), slots, reason }
            }
        };
        let row = self.waiting_row(skipping.id.clone(), skipping.slots, Origin::Schedule, self.now);
        self.close(Run { reason: Some(reason), ..row }, Status::Skipped, self.now);
        self.job.skipping = Some(skipping);
    }
}
