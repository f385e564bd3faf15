//! Accounting for slots: each one that comes due joins the queue or is recorded as skipped, in the
//! same write that moves the cursor past it.

use std::time::Duration;

use wasmcron_model::{Origin, Outcome, Reason, Run, Status, Time};
use wasmcron_schedule::{Schedule, Slots};

use super::{Transaction, just_before, one};
use crate::stored::{Skipping, UpstreamOutcome};
use crate::{Missed, Notice, Overlap};

pub(super) const MISSED_AFTER: Duration = Duration::from_secs(10);
/// Beyond this many pending slots, a job that cannot keep up skips further ones.
pub(super) const MAX_QUEUED_SLOTS: u64 = 10_000;

/// Consecutive slots that the calendar treats alike.
pub(super) struct Stretch {
    pub slots: Slots,
    pub excepted: bool,
}

/// What a span of time means for the slots in it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Standing {
    Open,
    Paused,
    /// The slots were accounted for while the clock was ahead.
    Accounted,
}

impl Transaction<'_> {
    /// Accounts for every slot that is due, at a cost that does not depend on their number.
    pub(crate) fn account(&mut self) {
        if self.job.is_live() {
            self.expire_started();
            self.account_for_due_slots(true);
            // A keyed cursor was made due by the `jitter` of its last write, so another counts from its next slot on.
            if self.job.parent.is_some() && self.cursor.position != self.cursor.before.position {
                self.cursor.follows.delay = self.job.delay();
            }
        }
    }

    /// Accounts for the slots of a schedule that the job no longer has, even those that jitter still holds back.
    pub(super) fn close_schedule(&mut self) {
        // Whoever edits a keyed schedule cannot know that a slot is late, so the edit must not cost that slot.
        self.account_for_due_slots(self.job.parent.is_some());
        if let Some(schedule) = self.cursor.slots_of(self.cursor.follows.schedule.as_ref()) {
            self.pass_slots(&schedule, self.now, |transaction, slots| {
                if transaction.job.policy().is_monitor() {
                    transaction.skip(slots, Reason::NoPing);
                } else if transaction.has_fixed_delay() && slots.count > 1 {
                    // A monitor that becomes an ordinary job may have awaited many pings, and must not run for each.
                    transaction.skip(slots, Reason::Missed);
                } else {
                    transaction.catch_up(&schedule, slots);
                }
            });
        }
        self.pass_over(self.now);
        self.cursor.skipping = None;
    }

    pub(super) fn has_fixed_delay(&self) -> bool {
        self.cursor.follows.schedule.as_ref().is_some_and(|schedule| schedule.fixed_delay().is_some())
    }

    /// A fixed delay counts from the cursor, so the end of a run moves that. No slot lay in between.
    pub(super) fn restart_delay(&mut self, end: Time) {
        if self.has_fixed_delay() {
            self.pass_over(end);
            self.cursor.ahead.retain(|(_, until)| *until > end);
            self.cursor.skipping = None;
        }
    }

    fn account_for_due_slots(&mut self, is_current: bool) {
        let Some(schedule) = self.cursor.slots_of(self.cursor.follows.schedule.as_ref()) else { return };
        let now = self.now - self.cursor.follows.delay;
        let spans = self.slots_by_standing(&schedule, now);
        let last_open = spans.iter().rposition(|(standing, _)| *standing == Standing::Open);
        for (index, (standing, slots)) in spans.iter().copied().enumerate() {
            let is_latest = is_current && Some(index) == last_open;
            if standing != Standing::Open {
                self.leave_out(standing, slots);
            } else if self.job.policy().is_monitor() {
                self.account_for_unpinged(&schedule, slots, is_latest);
            } else {
                self.account_for(&schedule, slots, now, index + 1 < spans.len(), is_latest);
            }
        }
    }

    /// Moves the cursor over the slots up to `until`, and gives `take` those that nothing keeps from running.
    pub(super) fn pass_slots(&mut self, schedule: &Schedule, until: Time, take: impl Fn(&mut Self, Slots)) {
        for (standing, slots) in self.slots_by_standing(schedule, until) {
            if standing != Standing::Open {
                self.leave_out(standing, slots);
                continue;
            }
            for Stretch { slots, excepted } in self.stretches(schedule, slots) {
                if excepted { self.skip(slots, Reason::Calendar) } else { take(self, slots) }
            }
        }
    }

    fn leave_out(&mut self, standing: Standing, slots: Slots) {
        if standing == Standing::Paused {
            return self.skip(slots, Reason::Paused);
        }
        (self.cursor.position, self.cursor.skipping) = (slots.last, None);
        self.cursor.ahead.retain(|(_, until)| *until > slots.last);
    }

    /// The slots from the cursor up to `until`, in order.
    fn slots_by_standing(&self, schedule: &Schedule, until: Time) -> Vec<(Standing, Slots)> {
        let (mut spans, mut after) = (Vec::new(), self.cursor.position);
        while after < until {
            let (standing, end) = self.standing_after(after);
            spans.extend(schedule.slots(after, end.min(until)).map(|slots| (standing, slots)));
            after = end;
        }
        spans
    }

    /// The standing of the slots just after this instant, and until when it lasts. A pause has no say over the slots
    /// that were due before it, however late they are accounted for.
    pub(super) fn standing_after(&self, time: Time) -> (Standing, Time) {
        let pauses = self.job.pauses.spans(self.now).chain(self.pauses.spans(self.now));
        let pauses = pauses.map(|(from, until)| (Standing::Paused, (from - self.cursor.follows.delay, until)));
        let mut next_start = Time::MAX;
        for (standing, (after, until)) in self.cursor.ahead.iter().map(|it| (Standing::Accounted, *it)).chain(pauses) {
            if after > time {
                next_start = next_start.min(after);
            } else if until > time {
                return (standing, until.min(next_start));
            }
        }
        (Standing::Open, next_start)
    }

    /// Applies the calendar and the policy for missed slots. `is_overtaken` says that a later slot is due too.
    fn account_for(
        &mut self,
        schedule: &Schedule,
        due: Slots,
        now: Time,
        is_overtaken: bool,
        may_make_up_latest: bool,
    ) {
        let stretches = self.stretches(schedule, due);
        let Some(latest) = stretches.iter().rfind(|stretch| !stretch.excepted).map(|stretch| stretch.slots.last) else {
            return self.skip(due, Reason::Calendar);
        };
        let on_time = latest == due.last && !is_overtaken && now.since(latest) < MISSED_AFTER;
        let missed_until = if on_time { just_before(latest) } else { latest };
        let too_old_until = just_before(now - self.job.policy().catch_up);
        let dropped_until = match self.job.policy().missed {
            // Runs in a row would not keep a fixed delay between them.
            Missed::All if !self.has_fixed_delay() => too_old_until,
            Missed::All | Missed::Latest if may_make_up_latest => too_old_until.max(just_before(latest)),
            _ => missed_until,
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

    fn catch_up(&mut self, schedule: &Schedule, slots: Slots) {
        (self.cursor.position, self.cursor.skipping) = (slots.last, None);
        self.enqueue_slots(schedule, slots, Origin::CatchUp, slots.first);
    }

    /// Applies the overlap policy to a slot that is on time.
    fn open(&mut self, slot: Time) {
        self.note_slot(slot);
        let overlap = self.job.policy().overlap;
        // Working off a backlog must not cost the fresh slots, so they wait behind such a run.
        let overlaps = !self.cursor.flow.backlog && (self.cursor.open_runs() > 0 || self.cursor.pending.slots > 0);
        if (overlaps && overlap == Overlap::Skip) || self.cursor.pending.slots >= MAX_QUEUED_SLOTS {
            return self.skip(one(slot), Reason::Overlap);
        }
        if overlaps && overlap == Overlap::Replace {
            self.interrupt_inline(Outcome::Replaced);
            let others = self.cursor.detached > 0 || self.cursor.admitted.entries > 0;
            self.cursor.flow.replacing = self.cursor.flow.replacing.or(others.then_some(self.cursor.serial));
        }
        (self.cursor.position, self.cursor.skipping) = (slot, None);
        self.enqueue_slot(slot, Origin::Schedule, slot);
    }

    pub(super) fn skip(&mut self, slots: Slots, reason: Reason) {
        self.pass_over(slots.last);
        self.tell_dependents(slots, None, UpstreamOutcome::NotSucceeded);
        let skipping = match self.cursor.skipping.take().map(|it| *it).filter(|skipping| skipping.reason == reason) {
            Some(Skipping { id, slots: earlier, .. }) => {
                // The row exists, and `close` is about to count it again.
                self.cursor.rows.count = self.cursor.rows.count.saturating_sub(1);
                let count = earlier.count.saturating_add(slots.count);
                Skipping { id, slots: Slots { first: earlier.first, last: slots.last, count }, reason }
            }
            None => Skipping { id: self.job.identity.range_id(slots.first, self.cursor.serial), slots, reason },
        };
        let is_first = skipping.slots == slots;
        self.notices.push(Notice::Skipped {
            job: self.job.job_name().clone(),
            key: self.job.key(),
            slots,
            reason,
            is_first,
        });
        let row = self.job.waiting_row(skipping.id.clone(), skipping.slots, Origin::Schedule, self.now);
        self.close(Run { reason: Some(reason), ..row }, Status::Skipped, self.now);
        self.cursor.skipping = Some(Box::new(skipping));
    }
}
