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

pub fn parse_period(text: &str) -> Result<Duration, String> {
    if text.is_empty() {
        return Err("@every needs a duration, as in \"@every 30s\"".to_owned());
    }
    let period = duration::parse(text)?;
    if period < MIN_PERIOD {
        return Err(format!("@every {text:?} is too often; write {} or more", duration::format(MIN_PERIOD)));
    }
    Ok(period)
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
