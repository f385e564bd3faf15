//! Running past slots that never ran.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use wasmcron_model::{Item, Origin, Reason, Run, Status, Time};
use wasmcron_schedule::{Schedule, Slots};

use super::slots::Stretch;
use super::{Refusal, Transaction, just_before, slots_of};
use crate::stored::{JobRecord, Life};

/// What became of the slots in a backfill's range.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Backfill {
    pub queued: u64,
    /// They have a run already, ended or not.
    pub already_ran: u64,
    /// History no longer tells whether they ran, so they are left out.
    pub unknown: u64,
    /// The job's calendar excepts them.
    pub excepted: u64,
    /// The scheduler has not reached them yet.
    pub not_due: u64,
}

impl Backfill {
    pub const MAX_SLOTS: u64 = 100_000;
}

/// A backfill on its way through the range, oldest slot first.
struct Walk {
    schedule: Schedule,
    /// The slots in `(after, until]` are still to be judged.
    after: Time,
    until: Time,
    to_run: Vec<Slots>,
    report: Backfill,
}

impl Walk {
    /// Passes over the slots up to `until`, and returns them.
    fn take(&mut self, until: Time) -> Option<Slots> {
        let until = until.min(self.until).max(self.after);
        self.schedule.slots(std::mem::replace(&mut self.after, until), until)
    }

    fn count(&mut self, until: Time) -> u64 {
        self.take(until).map_or(0, |slots| slots.count)
    }

    fn run(&mut self, until: Time) -> Option<Slots> {
        let slots = self.take(until)?;
        self.to_run.push(slots);
        Some(slots)
    }
}

impl JobRecord {
    /// Refuses a range that cannot be backfilled, before its history is read.
    pub(crate) fn check_backfill(&self, from: Time, to: Time) -> Result<Schedule, Refusal> {
        self.refuse_if_monitor()?;
        let schedule = self.policy().schedule.clone().ok_or(Refusal::Unscheduled)?;
        match schedule.slots(just_before(from), to) {
            _ if schedule.fixed_delay().is_some() => Err(Refusal::FixedDelay),
            Some(Slots { count, .. }) if count > Backfill::MAX_SLOTS => {
                Err(Refusal::TooManySlots { count, limit: Backfill::MAX_SLOTS })
            }
            _ => Ok(schedule),
        }
    }
}

impl Transaction<'_> {
    /// Queues the slots from `from` to `to`, both included, that never ran. `rows` are all the
    /// history rows that reach into that range, in any order.
    pub(super) fn backfill(&mut self, from: Time, to: Time, mut rows: Vec<Run>) -> Result<Backfill, Refusal> {
        let schedule = self.job.check_backfill(from, to)?;
        // The rows of the job's old name have yet to arrive, and without them its slots look as if they never ran.
        if matches!(self.job.life, Life::Receiving { .. }) {
            return Err(Refusal::Busy(self.job.name.to_string()));
        }
        self.cursor.rewound.map_or(Ok(()), |_| Err(Refusal::Repairing))?;
        let until = to.min(self.cursor.position);
        let mut walk =
            Walk { schedule, after: just_before(from), until, to_run: Vec::new(), report: Backfill::default() };
        rows.retain(|row| row.origin != Origin::Trigger);
        // A slot has run if any of its shards has.
        let has_run = |row: &Run| row.status.is_open() || !row.attempts.is_empty();
        rows.sort_by_key(|row| (row.slot, !has_run(row), row.shard));
        let next_starts = Vec::from_iter(rows.iter().skip(1).map(|row| row.slot).chain([Time::MAX]));
        for (row, next_start) in rows.into_iter().zip(next_starts) {
            self.walk_gap(&mut walk, just_before(row.slot));
            if has_run(&row) {
                walk.report.already_ran += walk.count(row.last_slot);
            } else if row.count > 1 && next_start <= row.last_slot {
                // After a merge, slots that one job skipped may have run under the other.
                walk.report.unknown += walk.count(row.last_slot);
            } else if self.may_hide_a_run(&row)
                || walk.schedule.slots(just_before(row.slot), row.last_slot) != Some(slots_of(&row))
            {
                // An earlier schedule's row cannot be split by this one.
                walk.report.unknown += walk.count(row.last_slot);
            } else if let Some(taken) = walk.run(row.last_slot) {
                self.cut_out(row, taken, &walk.schedule);
            }
        }
        self.walk_gap(&mut walk, until);
        walk.until = to;
        walk.report.not_due = walk.count(to);

        let stretches: Vec<_> = walk.to_run.iter().flat_map(|slots| self.stretches(&walk.schedule, *slots)).collect();
        // Places a microsecond apart keep the pieces in order.
        let mut place = self.now - Duration::from_micros(stretches.len() as u64);
        for Stretch { slots, excepted } in stretches {
            if excepted {
                walk.report.excepted += slots.count;
                let id = self.job.identity.range_id(slots.first, self.cursor.serial);
                let row = Run {
                    reason: Some(Reason::Calendar),
                    ..self.job.waiting_row(id, slots, Origin::Backfill, self.now)
                };
                self.tell_dependents_of_failure(&row);
                self.close(row, Status::Skipped, self.now);
                continue;
            }
            walk.report.queued += slots.count;
            self.fill_gaps(slots.first, slots.last);
            if slots.first <= self.cursor.created {
                let (first, last) = self.cursor.before_creation.unwrap_or((slots.first, slots.last));
                self.cursor.before_creation = Some((first.min(slots.first), last.max(slots.last)));
            }
            self.enqueue_slots(&walk.schedule, slots, Origin::Backfill, place);
            place = place + Duration::from_micros(1);
        }
        Ok(walk.report)
    }

    /// A row without an attempt may be a shard whose siblings were pruned, or slots that were skipped
    /// upstream together and made up one by one.
    fn may_hide_a_run(&self, row: &Run) -> bool {
        let may_be_shard = self.cursor.flow.ever_sharded && row.status == Status::Cancelled && row.count == 1;
        (may_be_shard && self.may_have_pruned()) || row.reason == Some(Reason::Upstream)
    }

    fn may_have_pruned(&self) -> bool {
        self.cursor.rows.pruned.is_some()
    }

    /// Slots without a row never ran, unless pruning may have taken their row. Pruning follows the
    /// write that announces it by any length of time, so that goes for even the latest slots.
    fn walk_gap(&self, walk: &mut Walk, until: Time) {
        let backfilled = self.cursor.before_creation.map(|(first, last)| (just_before(first), last));
        let had_rows = backfilled.into_iter().chain([(self.cursor.created, Time::MAX)]);
        for (after, last) in had_rows.filter(|_| self.may_have_pruned()) {
            walk.run(until.min(after));
            walk.report.unknown += walk.count(until.min(last));
        }
        walk.run(until);
    }

    /// Replaces a row of slots that never ran by what is left of it on either side of `taken`.
    fn cut_out(&mut self, row: Run, taken: Slots, schedule: &Schedule) {
        self.cursor.skipping.take_if(|skipping| skipping.id == row.id);
        self.items.push(Item::Forget { job: row.job.clone(), run: row.id.clone() });
        let sides = [(just_before(row.slot), just_before(taken.first)), (taken.last, row.last_slot)];
        for Slots { first, last, count } in sides.into_iter().filter_map(|(after, until)| schedule.slots(after, until))
        {
            // Rows of two jobs that were merged may overlap, so other ranges of this write may begin at the same slot.
            let id = self.job.identity.range_id(first, self.cursor.serial ^ (self.items.len() as u64) << 52);
            let side = Run { id, slot: first, last_slot: last, count, ..row.clone() };
            self.close(side, row.status, row.ended.unwrap_or(self.now));
        }
    }
}
