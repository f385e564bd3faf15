//! Cron expressions. [`field`] and [`days`] turn text into sets, a [`Pattern`] finds the wall times
//! in those sets, and this file places them on a zone's timeline, by the daylight-saving rule.
//!
//! Times are whole seconds since 1970: in UTC for an instant, on the zone's clocks for a wall time.

mod bits;
mod days;
mod field;
mod pattern;
pub(crate) mod words;

use std::ops::Range;

use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::TimeZone;
use wasmcron_model::Time;

pub(crate) use self::field::Field;
use self::pattern::Pattern;
use crate::calendar::Rule;
use crate::{Dialect, Slots, zone};

const MICROS: i64 = 1_000_000;
const DAY: i64 = 86_400;

/// No change of clocks reaches further; the largest ones skip a whole day.
const LONGEST_SHIFT: i64 = 2 * DAY;

/// One turn of the calendar, from 2100, when every zone has settled into a yearly rule.
/// A pattern without years that has no slot in it has none afterwards.
const CALENDAR_CYCLE: Range<i64> = 47_482 * DAY..(47_482 + 146_097) * DAY;

#[derive(Clone)]
pub struct Cron {
    pattern: Pattern,
    zone: TimeZone,
}

/// A stretch of time in which a zone's clocks are not changed.
struct Stretch {
    instants: Range<i64>,
    offset: i64,
    /// The wall time that clocks had reached before. They start behind it if they were set back,
    /// and ahead of it if they were set forward.
    reached: i64,
}

impl Cron {
    pub fn parse(text: &str, dialect: Dialect, zone: &TimeZone) -> Result<Cron, String> {
        let cron = Cron { pattern: Pattern::parse(text, dialect)?, zone: zone.clone() };
        let trial = cron.pattern.years_span().unwrap_or(CALENDAR_CYCLE);
        if cron.pattern.matches(trial.clone()).next().is_none() {
            return Err(format!("{text:?} can never fire, because no date fits it; change its day, month or year"));
        }
        if cron.batches_in(trial.start - DAY..trial.end + DAY).next().is_none() {
            let zone = zone::name_of(zone);
            return Err(format!(
                "{text:?} can never fire, because the clocks of {zone} skip all its times; change its hour or day"
            ));
        }
        Ok(cron)
    }

    /// The days of a rule that began on `first`, at these hours, minutes and seconds.
    pub fn recurring(rule: Rule, first: Date, times: [Vec<u32>; 3], zone: &TimeZone) -> Cron {
        Cron { pattern: Pattern::recurring(rule, first, times), zone: zone.clone() }
    }

    pub fn zone(&self) -> &TimeZone {
        &self.zone
    }

    pub fn in_words(&self) -> String {
        self.pattern.in_words()
    }

    /// The slots in `(after, until]`, in order, up to a month of them at a time.
    pub fn batches(&self, after: Time, until: Time) -> impl Iterator<Item = Slots> {
        let end = self.pattern.years_span().map_or(i64::MAX, |years| years.end + LONGEST_SHIFT);
        self.batches_in(after.micros() / MICROS + 1..end.min(until.micros() / MICROS + 1))
    }

    fn batches_in(&self, window: Range<i64>) -> impl Iterator<Item = Slots> {
        let stretches = self.stretches(window.start - LONGEST_SHIFT..window.end);
        stretches.flat_map(move |stretch| self.batches_of(stretch, window.clone()))
    }

    /// The daylight-saving rule. A fixed time runs when clocks first reach it or jump over it;
    /// any other pattern runs whenever clocks show it.
    fn batches_of(&self, stretch: Stretch, window: Range<i64>) -> impl Iterator<Item = Slots> {
        let Stretch { instants, offset, reached } = stretch;
        let instant = move |wall_time: i64| Time::from_micros((wall_time - offset) * MICROS);
        let mut shown = instants.start.max(window.start) + offset..instants.end.min(window.end) + offset;
        let mut after_gap = None;
        if self.pattern.is_fixed_time() {
            let start = instants.start + offset;
            if shown.contains(&start) && self.pattern.matches(reached..start).next().is_some() {
                after_gap = Some(Slots::one(instant(start)));
                shown.start += 1;
            }
            shown.start = shown.start.max(reached);
        }
        let matches = self.pattern.matches(shown);
        let slots = matches.map(move |found| Slots {
            first: instant(found.first),
            last: instant(found.last),
            count: found.count,
        });
        after_gap.into_iter().chain(slots)
    }

    /// Cuts `window` at each change of the zone's clocks.
    fn stretches(&self, window: Range<i64>) -> impl Iterator<Item = Stretch> {
        let from = Timestamp::from_second(window.start).unwrap_or(Timestamp::MAX);
        let mut changes = self.zone.following(from);
        let mut start = window.start;
        let mut offset = i64::from(self.zone.to_offset(from).seconds());
        let mut reached = start + offset;
        std::iter::from_fn(move || {
            if start >= window.end {
                return None;
            }
            let change =
                changes.next().map(|change| (change.timestamp().as_second(), change.offset().seconds().into()));
            let (end, next_offset) = change.unwrap_or((window.end, offset));
            let stretch = Stretch { instants: start..end, offset, reached };
            (start, reached, offset) = (end, reached.max(end + offset), next_offset);
            Some(stretch)
        })
    }
}
