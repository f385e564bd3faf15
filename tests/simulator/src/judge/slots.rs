//! P3: after every write, each slot up to the cursor is covered by exactly one history row.
//!
//! Slots are numbered, and rows are ranges of numbers, so a year of slots costs no more than one.

use std::collections::BTreeMap;
use std::iter::successors;
use std::ops::Range;
use std::time::Duration;

use wasmcron_model::{Origin, Reason, Run, Time};
use wasmcron_protocol::stored::{Command, Message};
use wasmcron_protocol::{Missed, Overlap, Policy};
use wasmcron_schedule::Schedule;

use super::{Book, JobState, Landing, RowChange, fixed_delay};
use crate::violation::ensure;
use crate::{Checked, secs};

const MISSED_AFTER: Duration = secs(10);
const MAX_QUEUED_SLOTS: u64 = 10_000;

/// The schedules that have been in force, in order.
#[derive(Clone)]
pub(super) struct Calendar(Vec<Era>);

#[derive(Clone)]
struct Era {
    after: Time,
    earlier_slots: u64,
    schedule: Option<Schedule>,
}

impl Calendar {
    pub fn new(job: &JobState) -> Calendar {
        Calendar(vec![Era { after: job.position, earlier_slots: 0, schedule: job.policy().schedule.clone() }])
    }

    fn slots_until(&self, time: Time) -> u64 {
        let Some(era) = self.0.iter().rfind(|era| era.after < time) else { return 0 };
        let slots = era.schedule.as_ref().and_then(|schedule| schedule.slots(era.after, time));
        era.earlier_slots + slots.map_or(0, |slots| slots.count)
    }

    fn covered_by(&self, row: &Run) -> Range<u64> {
        if stands_for_slots(row) {
            self.slots_until(just_before(row.slot))..self.slots_until(row.last_slot)
        } else {
            0..0
        }
    }
}

/// Shard 0 stands for its slot. The slots of a dependent are those of the jobs upstream.
fn stands_for_slots(row: &Run) -> bool {
    row.shard == 0 && !matches!(row.origin, Origin::Trigger | Origin::Upstream)
}

fn just_before(time: Time) -> Time {
    time - Duration::from_micros(1)
}

/// How many of the slots in `(after, until]` the calendar excepts, and how many there are.
fn excepted(policy: &Policy, after: Time, until: Time) -> (u64, u64) {
    let count = |after, until| policy.schedule.as_ref().and_then(|it| it.slots(after, until)).map_or(0, |it| it.count);
    let windows = successors(policy.except.next_window(after), |window| policy.except.next_window(window.end));
    let within = |window: Range<Time>| count(just_before(window.start).max(after), just_before(window.end).min(until));
    (windows.take_while(|window| window.start <= until).map(within).sum(), count(after, until))
}

/// The rules under which a write accounts for slots.
struct Ruling<'a> {
    /// A write that changes the schedule accounts for the slots of the old one, under the new settings.
    policy: Policy,
    delay: Duration,
    rescheduled: bool,
    after: &'a JobState,
    landing: &'a Landing<'a>,
    may_all_be_paused: bool,
}

/// Whether the write moves the cursor or trims rows in a way that has no place in a calendar: for a rename, or for a
/// clock that was ahead. That no slot runs twice is checked as runs start.
fn breaks_calendar(before: &JobState, after: &JobState, landing: &Landing) -> bool {
    let is_special =
        |it: &Message| matches!(it, Message::Inherited(_) | Message::Command { command: Command::Repair(_), .. });
    after.clock < before.clock
        || before.ahead.first().is_some_and(|(from, _)| after.position > *from)
        || landing.consumed.iter().any(is_special)
}

pub(super) fn check(
    book: &mut Book,
    before: &JobState,
    rows: &[RowChange],
    landing: &Landing,
    may_all_be_paused: bool,
) -> Checked {
    let (after, calendar, job) = (&book.record, &mut book.calendar, &before.job.name);
    if breaks_calendar(before, after, landing) {
        *calendar = Calendar::new(after);
        return Ok(());
    }
    ensure!(P1, after.position >= before.position, "the cursor of {job} went back to {}", after.position);
    ensure!(P1, after.position <= landing.latest_time, "the cursor of {job} ran ahead to {}", after.position);
    let rescheduled = before.policy().schedule != after.policy().schedule;
    let delays = [before, after].map(|state| state.policy().schedule.as_ref().and_then(Schedule::fixed_delay));
    if let Some(delay) = delays[0].or(delays[1]) {
        *calendar = Calendar::new(after);
        if rescheduled {
            return Ok(());
        }
        fixed_delay::check(before, after, rows, delay)?;
    } else {
        check_cover(calendar, before, after, rows)?;
    }

    // A keyed cursor takes on another `jitter` only after its slot.
    let follows = if rescheduled || after.keyed.is_some() { &before.follows } else { &after.follows };
    let policy = Policy { schedule: follows.schedule.clone(), ..after.policy().clone() };
    let policy = if let Some(delay) = delays[0] { as_counted(policy, delay, before, rows) } else { policy };
    let ruling = &Ruling { policy, delay: follows.delay, rescheduled, after, landing, may_all_be_paused };
    let mut caught_up = 0;
    for RowChange { old, new } in rows {
        let Some(row) = new.as_ref().filter(|row| stands_for_slots(row)) else { continue };
        let is_ahead = before.ahead.iter().any(|(after, until)| *after < row.last_slot && row.last_slot <= *until);
        let is_fresh = row.last_slot > before.position && !is_ahead;
        if is_fresh && row.reason != Some(Reason::Paused) {
            let (excepted, all) = excepted(&ruling.policy, before.position.max(just_before(row.slot)), row.last_slot);
            let expected = if row.reason == Some(Reason::Calendar) { all } else { 0 };
            ensure!(P3, excepted == expected, "{job} excepts {excepted} of the {all} new slots in {row:?}");
        }
        let was_waiting = old.as_ref().is_some_and(|old| old.status.is_open());
        if let Some(reason) = row.reason.filter(|_| is_fresh || was_waiting) {
            let replaced =
                after.policy().overlap == Overlap::Replace && (row.slot < after.position || before.rewound.is_some());
            let holds = is_justified(reason, row, before, ruling);
            ensure!(
                P3,
                holds || (reason == Reason::Overlap && replaced),
                "{job} skipped {} as {reason} without cause",
                row.last_slot
            );
        } else if is_fresh {
            ensure!(P3, !is_paused(row.last_slot, ruling), "{job} is paused, yet runs {}", row.last_slot);
            caught_up += if row.origin == Origin::CatchUp { row.count } else { 0 };
        }
    }
    // A change of schedule also queues the slots that jitter still held back.
    let missed = ruling.policy.missed;
    let allowed = rescheduled || missed == Missed::All || caught_up <= u64::from(missed == Missed::Latest);
    ensure!(P3, allowed, "{job} has missed = {missed}, yet makes up {caught_up} slots");
    Ok(())
}

/// Each slot that the cursor has passed is covered by exactly one row.
fn check_cover(calendar: &mut Calendar, before: &JobState, after: &JobState, rows: &[RowChange]) -> Checked {
    let job = &before.job.name;
    let due = calendar.slots_until(before.position)..calendar.slots_until(after.position);
    let rescheduled = before.policy().schedule != after.policy().schedule;
    if rescheduled {
        calendar.0.push(Era {
            after: after.position,
            earlier_slots: due.end,
            schedule: after.policy().schedule.clone(),
        });
    }

    // How the number of rows that cover a slot changes from each slot to the next, less what is due.
    let mut steps = BTreeMap::<u64, i64>::new();
    let mut cover = |slots: Range<u64>, times: i64| {
        *steps.entry(slots.start).or_default() += times;
        *steps.entry(slots.end).or_default() -= times;
    };
    cover(due, -1);
    let span = |row: &Option<Run>| row.as_ref().map(|row| (row.slot, row.last_slot, row.count));
    for RowChange { old, new } in rows.iter().filter(|row| span(&row.old) != span(&row.new)) {
        old.iter().for_each(|old| cover(calendar.covered_by(old), -1));
        let Some(new) = new else { continue };
        let slots = calendar.covered_by(new);
        // A backfill may run slots from before the job or its schedule.
        let is_older = new.origin == Origin::Backfill || new.slot <= calendar.0[0].after;
        let is_exact = !stands_for_slots(new) || is_older || new.count == slots.end - slots.start;
        ensure!(P3, is_exact, "{} counts {} slots, but spans {}", new.id, new.count, slots.end - slots.start);
        cover(slots, 1);
    }
    if let Some((slot, step)) = steps.into_iter().find(|(_, step)| *step != 0) {
        ensure!(P3, step > 0, "slot number {slot} of {job} is covered by no row");
        ensure!(P3, step < 0, "slot number {slot} of {job} is covered twice");
    }
    Ok(())
}

/// The policy with the slots that a fixed delay had in this write, of which one at most is made up.
fn as_counted(policy: Policy, delay: Duration, before: &JobState, rows: &[RowChange]) -> Policy {
    let fresh =
        rows.iter().flat_map(|row| &row.new).filter(|row| stands_for_slots(row) && row.last_slot > before.position);
    let from = fresh.map(|row| row.slot - delay).min().unwrap_or_default().max(before.position);
    let missed = if policy.missed == Missed::All { Missed::Latest } else { policy.missed };
    Policy { schedule: policy.schedule.as_ref().map(|schedule| schedule.counted_from(from)), missed, ..policy }
}

/// Whether the slot came due during one of the job's pauses: by the hosts' time, and by the store's, which may be wrong.
fn pause_verdicts(slot: Time, ruling: &Ruling) -> [bool; 2] {
    [ruling.after.position, ruling.landing.fleet.time]
        .map(|now| ruling.after.job.pauses.spans(now).any(|(from, until)| slot + ruling.delay > from && slot <= until))
}

fn is_paused(slot: Time, ruling: &Ruling) -> bool {
    pause_verdicts(slot, ruling) == [true; 2]
}

/// Judges the last slot of a row, since earlier ones are more overdue or were judged before. For a pause it judges
/// the first new one.
fn is_justified(reason: Reason, row: &Run, before: &JobState, ruling: &Ruling) -> bool {
    let (policy, latest_time) = (&ruling.policy, ruling.landing.latest_time);
    match reason {
        Reason::Paused => {
            let after = before.position.max(just_before(row.slot));
            let first = policy.schedule.as_ref().and_then(|schedule| schedule.next_after(after));
            ruling.may_all_be_paused || first.is_some_and(|first| pause_verdicts(first, ruling).contains(&true))
        }
        _ if is_paused(row.last_slot, ruling) => false,
        Reason::Calendar => policy.except.contains(row.last_slot),
        Reason::Upstream | Reason::NoPing => false,
        Reason::Missed => {
            let now = latest_time - ruling.delay;
            let next = policy.schedule.as_ref().and_then(|schedule| schedule.next_after(row.last_slot));
            let overtaken = next.is_some_and(|next| next <= now);
            let too_old = now.since(row.last_slot) > policy.catch_up;
            let dropped = too_old
                || policy.missed == Missed::Skip
                || (policy.missed == Missed::Latest && (overtaken || ruling.rescheduled));
            dropped && (overtaken || now.since(row.last_slot) >= MISSED_AFTER)
        }
        Reason::Overlap => {
            let is_open = before.open_runs() > 0 || before.pending.slots > 0;
            (policy.overlap == Overlap::Skip && is_open) || before.pending.slots >= MAX_QUEUED_SLOTS
        }
    }
}
