//! Which runs an operator means, whether to list, retry or cancel them.

use std::borrow::Cow;
use std::str::FromStr;
use std::time::Duration;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::Deserialize;
use wasmcron_model::text::clip;
use wasmcron_model::{Outcome, Run, Status, Time, duration};
use wasmcron_protocol::client::check_label;

use super::{Error, Result};

/// A run must meet every condition that is given.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
pub struct RunFilter {
    pub status: Option<Status>,
    /// The key of a trigger, or of a keyed schedule.
    pub key: Option<String>,
    pub group: Option<String>,
    /// The earliest slot.
    pub since: Option<Moment>,
    /// The latest slot.
    pub until: Option<Moment>,
    /// A part of the error or the outcome of the last attempt that went wrong, in any case.
    pub error: Option<String>,
}

/// An end of a span of time, as people give it.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(try_from = "String")]
pub enum Moment {
    At(Time),
    Ago(Duration),
}

/// A span of time that includes both its ends.
#[derive(Clone, Copy)]
pub(super) struct Period {
    pub since: Time,
    pub until: Time,
}

impl RunFilter {
    /// Refuses what no run could meet, and settles the span.
    pub(super) fn check(&self, now: Time) -> Result<Period> {
        for (what, text) in [("key", &self.key), ("group", &self.group)] {
            text.as_deref().map_or(Ok(()), |text| check_label(what, text)).map_err(Error::Invalid)?;
            if text.as_ref().is_some_and(|text| text.contains('\0')) {
                return Err(Error::Invalid(format!("a {what} cannot hold a NUL character")));
            }
        }
        if self.error.as_deref() == Some("") {
            return Err(Error::Invalid("`error` is empty; give a part of the error's text".to_owned()));
        }
        Period::new(self.since, self.until, now)
    }

    /// Whether a row meets the conditions that no store has an index for.
    pub(super) fn admits(&self, row: &Run) -> bool {
        let trouble = row.attempts.iter().rfind(|attempt| {
            attempt.error.is_some() || !matches!(attempt.outcome, Outcome::Running | Outcome::Succeeded)
        });
        let has_error = |part: &String| {
            trouble
                .is_some_and(|it| it.error.as_deref().into_iter().chain([it.outcome.as_str()]).any(|it| has(it, part)))
        };
        (self.group.is_none() || row.group == self.group) && self.error.as_ref().is_none_or(has_error)
    }

    /// The conditions that are given, as in `status failed`.
    pub(super) fn conditions(&self, period: Period) -> Vec<String> {
        let quoted = |name: &str, text: &Option<String>| text.as_ref().map(|text| format!("{name} {:?}", clip(text)));
        let conditions = [
            self.status.map(|status| format!("status {status}")),
            quoted("key", &self.key),
            quoted("group", &self.group),
            self.since.map(|_| format!("since {}", period.since)),
            self.until.map(|_| format!("until {}", period.until)),
            quoted("error", &self.error),
        ];
        conditions.into_iter().flatten().collect()
    }
}

/// Whether `text` holds `part`, in any case.
pub(super) fn has(text: &str, part: &str) -> bool {
    text.to_lowercase().contains(&part.to_lowercase())
}

impl Period {
    pub fn new(since: Option<Moment>, until: Option<Moment>, now: Time) -> Result<Period> {
        let instant = |moment| match moment {
            Moment::At(instant) => instant,
            Moment::Ago(span) => now - span,
        };
        let (since, until) = (since.map_or(Time::EPOCH, instant), until.map_or(Time::MAX, instant));
        if since > until {
            return Err(Error::Invalid(format!("`since` is {since}, which is after `until`, {until}; swap them")));
        }
        Ok(Period { since, until })
    }

    pub fn contains(self, instant: Time) -> bool {
        (self.since..=self.until).contains(&instant)
    }
}

impl FromStr for Moment {
    type Err = String;

    fn from_str(text: &str) -> Result<Moment, String> {
        if let Ok(instant) = text.parse().or_else(|_| format!("{}T00:00:00Z", text.trim()).parse()) {
            return Ok(Moment::At(instant));
        }
        duration::parse(text).map(Moment::Ago).map_err(|_| {
            format!(
                "{:?} is neither an instant nor a duration ago; write it as in 2027-03-01T09:00:00Z, 2027-03-01 or 90m",
                clip(text)
            )
        })
    }
}

impl TryFrom<String> for Moment {
    type Error = String;

    fn try_from(text: String) -> Result<Moment, String> {
        text.parse()
    }
}

impl JsonSchema for Moment {
    fn schema_name() -> Cow<'static, str> {
        "Moment".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": "string", "description": "An instant, a date in UTC, or a duration ago such as `90m`."})
    }
}
