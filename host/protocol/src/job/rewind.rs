//! Going on after the clock was ahead, without running any slot a second time.
//!
//! Most of what such a clock passes over is skipped as missed. The cursor remembers those gaps, goes back to the true
//! time, and later steps over all that lies between them. Rows are then repaired one by one, by command.

use std::time::Duration;

use wasmcron_model::{Item, Origin, Run, Status, Time};

use super::{Transaction, just_before, one};
use crate::CLOCK_TOLERANCE;
use crate::stored::{Cursor, Envelope, Span, Waiting};

const MAX_GAPS: usize = 4;
const MAX_AHEAD: usize = 16;

impl Transaction<'_> {
    /// Moves the cursor on to `until`, over a span in which no slot runs.
    pub(super) fn pass_over(&mut self, until: Time) {
        let (now, after) = (self.now, self.cursor.position);
        if until <= after {
            return;
        }
        let Cursor { position, gaps, .. } = &mut *self.cursor;
        *position = until;
        if let Some((_, end)) = gaps.last_mut().filter(|(_, end)| *end == after) {
            *end = until;
            return;
        }
        gaps.retain(is_long);
        // A gap matters if the clock may be ahead by more than its age, so short and old ones go first.
        let worth =
            |(after, until): Span| until.since(after).as_millis() / (u128::from(now.since(until).as_secs()) + 1);
        while let Some(least) = (0..gaps.len()).min_by_key(|gap| worth(gaps[*gap])).filter(|_| gaps.len() >= MAX_GAPS) {
            gaps.remove(least);
        }
        gaps.push((after, until));
    }

    /// A short gap is kept only while it can grow.
    pub(super) fn forget_short_gaps(&mut self) {
        let Cursor { position, gaps, .. } = &mut *self.cursor;
        gaps.retain(|gap| is_long(gap) || gap.1 == *position);
    }

    /// Slots from `first` to `last` run after all, so they are in no gap any more.
    pub(super) fn fill_gaps(&mut self, first: Time, last: Time) {
        let sides = |&(after, until): &Span| [(after, until.min(just_before(first))), (after.max(last), until)];
        self.cursor.gaps = self.cursor.gaps.iter().flat_map(sides).filter(|(after, until)| after < until).collect();
    }

    pub(crate) fn rewind(&mut self) {
        let (now, cursor) = (self.now, &mut *self.cursor);
        let mut from = now.max(cursor.before_creation.map_or(cursor.created, |(first, _)| just_before(first)));
        let mut ahead = Vec::new();
        for (after, until) in cursor.gaps.iter().copied().chain([(cursor.position, Time::MAX)]) {
            ahead.extend((from < after).then_some((from, after)));
            from = from.max(until);
        }
        ahead.append(&mut cursor.ahead);
        if let Some((_, end)) = ahead.last().copied().filter(|_| ahead.len() > MAX_AHEAD) {
            ahead.truncate(MAX_AHEAD);
            ahead[MAX_AHEAD - 1].1 = end;
        }
        cursor.gaps.retain_mut(|(after, until)| {
            *until = now.min(*until);
            after < until
        });
        if let Some(newest) = cursor.rows.newest.filter(|newest| *newest > now) {
            let until = cursor.rows.surplus.map_or(newest, |(_, until)| until.max(newest));
            cursor.rows.surplus = Some((u32::try_from(cursor.rows.count).unwrap_or(u32::MAX), until));
        }
        // A cursor that is rewound again may not have moved since, and rows must end where it goes on. The instant also
        // names the repair, so it differs from the earlier one.
        let again = |earlier: Time| now.min(cursor.position.max(earlier + Duration::from_micros(1)));
        let rewound = cursor.rewound.map_or(now, again);
        (cursor.ahead, cursor.skipping, cursor.rewound) = (ahead, None, Some(rewound));
        (cursor.health.failing_at, cursor.health.overrun) = (now.min(cursor.health.failing_at), None);

        let (rows, alarms) = (&mut cursor.rows, &mut *cursor.alarms);
        let always = [&mut cursor.position, &mut cursor.created, &mut cursor.clock, &mut cursor.follows_from];
        let limits = [&mut cursor.flow.rate_free, &mut alarms.spent, &mut alarms.spent_by_keys];
        let optional = [&mut rows.oldest, &mut rows.newest, &mut rows.pruned, &mut alarms.missed, &mut alarms.slow];
        let deleted = cursor.keyed.as_mut().and_then(|keyed| keyed.deleted.as_mut());
        let others = [cursor.unhosted.as_mut(), cursor.last_success.as_mut(), alarms.counts.as_mut(), deleted];
        let retry = cursor.run.as_mut().and_then(|run| run.row.due.as_mut());
        let pings = cursor.started.iter_mut().map(|started| &mut started.since);
        let times = always.into_iter().chain(limits).chain(optional.into_iter().flatten());
        times.chain(others.into_iter().flatten()).chain(retry).chain(pings).for_each(|time| *time = now.min(*time));
    }

    /// `waiting` is the row's entry, if it has one.
    pub(super) fn repair(&mut self, row: &Run, waiting: Option<Waiting>) {
        let Some(rewound) = self.cursor.rewound else { return };
        // The run's group may have been given a turn by the wrong clock.
        if waiting.as_ref().is_some_and(|waiting| waiting.group().is_some()) {
            self.items.extend(Envelope::moved(row, 0, self.now).map(|moved| moved.item()));
        }
        if let Some(waiting) = waiting.filter(|_| row.due > Some(self.now)) {
            self.bring_forward(waiting);
        } else if row.status == Status::Skipped && row.last_slot > rewound && row.ended > Some(self.now) {
            self.trim(row, rewound);
        }
    }

    /// A slot that has not begun keeps waiting for its true time, but no longer counts as an overlap.
    fn bring_forward(&mut self, waiting: Waiting) {
        let now = self.now;
        let has_begun = match &waiting {
            Waiting::Pending(run) if run.is_delayed => return,
            Waiting::Pending(run) => !run.row.attempts.is_empty(),
            Waiting::Admitted(_) => true,
            Waiting::Slots { .. } => false,
        };
        let Some(mut waiting) = self.take_out(waiting) else { return };
        if let Waiting::Slots { turn_ends, .. } = &mut waiting {
            *turn_ends = now;
        }
        let row = waiting.row_mut();
        if row.origin == Origin::Trigger && !has_begun {
            (row.slot, row.last_slot) = (row.slot.min(now), row.slot.min(now));
        }
        let is_slot = row.origin != Origin::Trigger && !has_begun;
        row.due = Some(if is_slot { now.max(row.slot + Duration::from_micros(1)) } else { now });
        self.enqueue(waiting);
    }

    /// The slots after `rewound` are accounted for anew, so the row that skipped them no longer stands for them.
    fn trim(&mut self, row: &Run, rewound: Time) {
        if self.cursor.ahead.iter().any(|(after, until)| *after < row.slot && row.last_slot <= *until) {
            return;
        }
        if row.slot > rewound {
            return self.items.push(Item::Forget { job: row.job.clone(), run: row.id.clone() });
        }
        let left = self.cursor.follows.schedule.as_ref().and_then(|schedule| {
            let from = schedule.fixed_delay().map_or(just_before(row.slot), |delay| row.slot - delay);
            schedule.slots(from, rewound)
        });
        let left = left.unwrap_or(one(row.slot));
        let row = Run { last_slot: left.last, count: left.count, ended: Some(self.now), ..row.clone() };
        self.items.push(Item::History(row));
    }
}

fn is_long((after, until): &Span) -> bool {
    until.since(*after) > CLOCK_TOLERANCE
}
