//! Accounting for slots: each one that comes due joins the queue or is recorded as skipped, in the
//! same write that moves the cursor past it.

use std::time::Duration;

use wasmcron_model::{Origin, Outcome, Reason, Run, Status, Time};
use wasmcron_schedule::{Schedule, Slots};

use super::{Draft, just_before, one};
use crate::ids::range_id;
use crate::stored::{News, Skipping};
use crate::{Missed, Notice, Overlap};

const MISSED_AFTER: Duration = Duration::from_secs(10);
/// Beyond this many slots in line, a job that cannot keep up skips further ones.
pub(super) const MAX_QUEUED_SLOTS: u64 = 10_000;

/// Consecutive slots that the calendar treats alike.
pub(super) struct Stretch {
    pub slots: Slots,
    pub excepted: bool,
}

impl Draft<'_> {
    /// Accounts for every slot that is due, at a cost that does not depend on their number.
    pub(crate) fn account(&mut self) {
        self.expire_started();
        let Some(schedule) = self.job.policy().schedule.clone() else { return };
        let now = self.now - self.job.delay();
        // A pause has no say over the slots that were due before it, however late they are accounted for.
        let unpaused_until = self.job.paused.map_or(now, |since| now.min(since - self.job.delay()));
        let paused = schedule.slots(self.job.cursor.max(unpaused_until), now);
        if let Some(due) = schedule.slots(self.job.cursor, unpaused_until) {
            self.job.cursor = due.last;
            self.account_for(&schedule, due, now, paused.is_some());
        }
        if let Some(paused) = paused {
            self.job.cursor = paused.last;
            self.skip(paused, Reason::Paused);
        }
    }

    /// Applies the calendar and the policy for missed slots. `is_overtaken` says that a later slot is due too.
    fn account_for(&mut self, schedule: &Schedule, due: Slots, now: Time, is_overtaken: bool) {
        let stretches = self.stretches(schedule, due);
        let Some(latest) = stretches.iter().rfind(|stretch| !stretch.excepted).map(|stretch| stretch.slots.last) else {
            return self.skip(due, Reason::Calendar);
        };
        let on_time = latest == due.last && !is_overtaken && now.since(latest) < MISSED_AFTER;
        let missed_until = if on_time { just_before(latest) } else { latest };
        let too_old_until = just_before(now - self.job.policy().catch_up);
        let dropped_until = match self.job.policy().missed {
            _ if self.job.policy().grace.is_some() => missed_until,
            Missed::All => too_old_until,
            Missed::Latest => too_old_until.max(just_before(latest)),
            Missed::Skip => missed_until,
        };
        let (mut missed, mut made_up) = (None::<Slots>, 0);
        for Stretch { slots, excepted } in stretches {
            if excepted {
                self.skip(slots, Reason::Calendar);
                continue;
            }
            let (after, until) = (just_before(slots.first), slots.last.min(missed_until));
            missed = missed.into_iter().chain(schedule.slots(after, until)).reduce(Slots::followed_by);
            if let Some(dropped) = schedule.slots(after, dropped_until.min(until)) {
                self.skip(dropped, Reason::Missed);
            }
            if let Some(caught_up) = schedule.slots(dropped_until.max(after), until) {
                made_up += caught_up.count;
                self.catch_up(schedule, caught_up);
            }
        }
        if let Some(missed) = missed {
            self.alert_on_missed(missed, made_up);
        }
        if on_time {
            self.open(latest);
        }
    }

    /// Cuts consecutive slots wherever the calendar begins or ceases to except them.
    pub(super) fn stretches(&self, schedule: &Schedule, all: Slots) -> Vec<Stretch> {
        if self.job.policy().except.is_empty() {
            return vec![Stretch { slots: all, excepted: false }];
        }
        let (mut stretches, mut after) = (Vec::new(), just_before(all.first));
        while let Some(slot) = schedule.next_after(after).filter(|slot| *slot <= all.last) {
            let (until, excepted) = match self.job.policy().except.next_window(slot) {
                Some(window) if window.start <= slot => (just_before(window.end), true),
                Some(window) => (just_before(window.start), false),
                None => (all.last, false),
            };
            let until = until.clamp(slot, all.last);
            stretches.extend(schedule.slots(after, until).map(|slots| Stretch { slots, excepted }));
            after = until;
        }
        stretches
    }

    /// Accounts for slots up to this very instant, even those that jitter still holds back.
    pub(super) fn account_until_now(&mut self) {
        self.account();
        if let Some(schedule) = self.job.policy().schedule.clone()
            && let Some(held_back) = schedule.slots(self.job.cursor, self.now)
        {
            for Stretch { slots, excepted } in self.stretches(&schedule, held_back) {
                match self.job.paused {
                    Some(_) => self.skip(slots, Reason::Paused),
                    None if excepted => self.skip(slots, Reason::Calendar),
                    None if self.job.policy().grace.is_some() => self.skip(slots, Reason::Missed),
                    None => self.catch_up(&schedule, slots),
                }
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
        if let Some(grace) = self.job.policy().grace {
            self.job.skipping = None;
            return self.unpinged(slot, grace);
        }
        let overlap = self.job.policy().overlap;
        // Working off a backlog must not cost the fresh slots, so they wait behind such a run.
        let overlaps = !self.job.flow.backlog && (self.job.open_runs() > 0 || self.job.queue.slots > 0);
        if (overlaps && overlap == Overlap::Skip) || self.job.queue.slots >= MAX_QUEUED_SLOTS {
            return self.skip(one(slot), Reason::Overlap);
        }
        if overlaps && overlap == Overlap::Replace {
            self.interrupt_seated(Outcome::Replaced);
            let others = self.job.detached > 0 || self.job.admitted.letters > 0;
            self.job.flow.replacing = self.job.flow.replacing.or(others.then_some(self.job.serial));
        }
        self.job.skipping = None;
        self.enqueue_slot(slot, Origin::Schedule, slot);
    }

    pub(super) fn skip(&mut self, slots: Slots, reason: Reason) {
        self.tell_dependents(slots, None, News::NotSucceeded);
        let skipping = match self.job.skipping.take().filter(|skipping| skipping.reason == reason) {
            Some(Skipping { id, slots: earlier, .. }) => {
                // The row exists, and `close` is about to count it again.
                self.job.rows.count = self.job.rows.count.saturating_sub(1);
                let count = earlier.count.saturating_add(slots.count);
                Skipping { id, slots: Slots { first: earlier.first, last: slots.last, count }, reason }
            }
            None => {
                Skipping { id: range_id(self.namespace, &self.job.name, slots.first, self.job.serial), slots, reason }
            }
        };
        let is_first = skipping.slots == slots;
        self.notices.push(Notice::Skipped { job: self.job.name.clone(), slots, reason, is_first });
        let row = self.job.waiting_row(skipping.id.clone(), skipping.slots, Origin::Schedule, self.now);
        self.close(Run { reason: Some(reason), ..row }, Status::Skipped, self.now);
        self.job.skipping = Some(skipping);
    }
}
