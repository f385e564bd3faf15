//! The schedules that a job has under keys, as for each customer.

use std::time::{Duration, SystemTime};

use crate::Result;
use crate::host::schedules::{self, Entry};

/// The keyed schedules of one job.
#[derive(Clone, Debug)]
pub struct Schedules(pub(crate) String);

impl Schedules {
    /// Creates the key's schedule, or changes it. Setting the same again does nothing.
    pub fn set(&self, new: NewSchedule) -> Result<()> {
        Ok(schedules::set(&self.0, &new.key, &new.schedule, new.timezone.as_deref(), new.input.as_deref())?)
    }

    pub fn get(&self, key: &str) -> Result<Option<Schedule>> {
        Ok(schedules::get(&self.0, key)?.map(Schedule::new))
    }

    /// Up to `limit` of those whose keys start with `prefix` and come after `after`, in the order of their keys.
    /// `limit` is 1 to 1,000.
    pub fn list(&self, prefix: &str, after: Option<&str>, limit: u32) -> Result<Vec<Schedule>> {
        Ok(schedules::page(&self.0, prefix, after, limit)?.into_iter().map(Schedule::new).collect())
    }

    /// Skips the schedule's slots until it is resumed. Returns false if the key has no schedule.
    pub fn pause(&self, key: &str) -> Result<bool> {
        Ok(schedules::pause(&self.0, key)?)
    }

    /// Returns false if the key has no schedule.
    pub fn resume(&self, key: &str) -> Result<bool> {
        Ok(schedules::resume(&self.0, key)?)
    }

    /// Returns false if the key had no schedule.
    pub fn delete(&self, key: &str) -> Result<bool> {
        Ok(schedules::delete(&self.0, key)?)
    }
}

/// A schedule to [set](Schedules::set).
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use = "pass it to `ctx.schedules(job).set`"]
#[non_exhaustive]
pub struct NewSchedule {
    pub key: String,
    pub schedule: String,
    pub timezone: Option<String>,
    pub input: Option<String>,
}

impl NewSchedule {
    /// `schedule` is an expression as in a job file, such as `0 9 * * mon`.
    pub fn new(key: impl Into<String>, schedule: impl Into<String>) -> NewSchedule {
        NewSchedule { key: key.into(), schedule: schedule.into(), timezone: None, input: None }
    }

    /// Without one, the expression is in UTC.
    pub fn timezone(self, timezone: impl Into<String>) -> NewSchedule {
        NewSchedule { timezone: Some(timezone.into()), ..self }
    }

    /// The input of each of its runs, of up to 16 KiB.
    pub fn input(self, input: impl Into<String>) -> NewSchedule {
        NewSchedule { input: Some(input.into()), ..self }
    }
}

/// A keyed schedule as it stands.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Schedule {
    pub key: String,
    pub schedule: String,
    pub timezone: String,
    pub input: Option<String>,
    pub paused: bool,
    /// Its next slot, if it has one.
    pub next: Option<SystemTime>,
}

impl Schedule {
    pub(crate) fn new((key, schedule, timezone, input, paused, next): Entry) -> Schedule {
        let next = next.map(|unix_ms| SystemTime::UNIX_EPOCH + Duration::from_millis(unix_ms));
        Schedule { key, schedule, timezone, input, paused, next }
    }
}
