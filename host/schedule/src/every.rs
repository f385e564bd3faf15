//! `@every`: evenly spaced slots, counted from the Unix epoch so that hosts and restarts agree.

use std::time::Duration;

use wasmcron_model::{Time, duration};

use crate::Slots;

const MIN_PERIOD: Duration = Duration::from_millis(100);

/// The instants `phase + n * period`, in microseconds.
#[derive(Clone)]
pub struct Grid {
    period: i64,
    phase: i64,
}

pub fn parse_period(keyword: &str, text: &str) -> Result<Duration, String> {
    if text.is_empty() {
        return Err(format!("{keyword} needs a duration, as in \"{keyword} 30s\""));
    }
    let period = duration::parse(text)?;
    if period < MIN_PERIOD {
        return Err(format!("{keyword} {text:?} is too often; write {} or more", duration::format(MIN_PERIOD)));
    }
    Ok(period)
}

/// The period as a number of the largest unit that divides it.
pub fn in_units(period: Duration) -> (u64, &'static str) {
    let period = period.as_millis() as u64;
    let units = [(86_400_000, "day"), (3_600_000, "hour"), (60_000, "minute"), (1_000, "second")];
    let (size, unit) = units.into_iter().find(|(size, _)| period.is_multiple_of(*size)).unwrap_or((1, "millisecond"));
    (period / size, unit)
}

/// Rounds up, since a grid's offset has no finer unit.
pub fn whole_millisecond(time: Time) -> Time {
    time + Duration::from_micros((-time.micros()).rem_euclid(1_000).unsigned_abs())
}

impl Grid {
    pub fn new(period: Duration, offset: Duration) -> Grid {
        let micros = |duration| (Time::EPOCH + duration).micros();
        Grid { period: micros(period), phase: micros(offset) }
    }

    pub fn slots(&self, after: Time, until: Time) -> Option<Slots> {
        let latest = |time: Time| (time.micros() - self.phase).div_euclid(self.period);
        let slot = |n: i64| Time::from_micros(self.phase + n * self.period);
        let (passed, last) = (latest(after), latest(until));
        (passed < last).then(|| Slots { first: slot(passed + 1), last: slot(last), count: last.abs_diff(passed) })
    }
}
