//! The parts of logs that lie in a span of time, or that hold a text.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::time::Duration;

use futures_util::future::try_join_all;
use schemars::JsonSchema;
use serde::Deserialize;
use wasmcron_model::{Run, RunId, Status, Time};

use super::filter::{Period, has};
use super::logs::{LogReader, STARTED};
use super::runs::TICK;
use super::{Control, LogEvent, Moment, Result, Subject};

/// A search stops at the first of these bounds, and says where the next one should.
const MAX_FOUND_EVENTS: usize = 10_000;
const MAX_FOUND_BYTES: usize = 8 << 20;
const MAX_SEARCHED_RUNS: usize = 10_000;

const LOGS_AT_ONCE: usize = 16;
/// A line's instant may lie this far outside its attempt, since a host corrects its reading of the store's clock.
const SLACK: Duration = Duration::from_secs(1);

#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct LogFilter {
    pub since: Option<Moment>,
    pub until: Option<Moment>,
    /// A part of a line, or of an attempt's error or result, in any case.
    pub grep: Option<String>,
}

/// The oldest event comes first.
pub struct FoundLogs {
    pub events: Vec<LogEvent>,
    /// Set if the search stopped at a bound. It has left out this instant and all that is earlier.
    pub earlier: Option<Time>,
}

impl LogFilter {
    pub fn is_empty(&self) -> bool {
        *self == LogFilter::default()
    }

    pub fn has_text_of(&self, event: &LogEvent) -> bool {
        self.grep.as_ref().is_none_or(|part| texts(event).any(|text| has(text, part)))
    }
}

impl LogReader {
    /// A job's log is searched through all of its runs that history has.
    pub async fn search(&self, filter: &LogFilter) -> Result<FoundLogs> {
        let (control, now) = (&self.control, self.control.now().await?);
        let period = Period::new(filter.since, filter.until, now)?;
        let runs = match &self.subject {
            Subject::Job(job) => control.active_runs(job, period, now).await?,
            Subject::Run(run) => vec![(Time::MAX, run.clone())],
        };
        let mut found = FoundLogs { events: Vec::new(), earlier: None };
        for (index, batch) in runs.chunks(LOGS_AT_ONCE).enumerate() {
            // All that is later than this has been found.
            let horizon = Some(batch[0].0);
            if horizon <= found.earlier || (index * LOGS_AT_ONCE >= MAX_SEARCHED_RUNS && batch[0].0 < period.until) {
                found.leave_out(horizon);
                break;
            }
            let events = try_join_all(batch.iter().map(|(_, run)| control.log_of(run))).await?.into_iter().flatten();
            found.events.extend(events.filter(|event| period.contains(at(event)) && filter.has_text_of(event)));
            found.events.sort_by_key(at);
            found.leave_out(found.overflow());
        }
        Ok(found)
    }
}

impl Control {
    /// A job's runs with an attempt in the period, each with the last instant at which it may have logged, latest first.
    /// A run may work long after its slot, so all rows are read.
    async fn active_runs(&self, job: &str, period: Period, now: Time) -> Result<Vec<(Time, RunId)>> {
        let last_activity = |row: &Run| {
            let spans = row.attempts.iter().map(|it| (it.started - SLACK, it.ended.unwrap_or(now) + SLACK));
            spans.filter(|(start, end)| *start <= period.until && *end >= period.since).map(|(_, end)| end).max()
        };
        let mut runs = BTreeMap::new();
        for status in STARTED {
            let until = matches!(status, Status::Waiting | Status::Cancelled).then_some(now);
            let mut rows = self.rows(Some(job), Some(status), until);
            while let Some(row) = rows.next().await? {
                runs.extend(last_activity(&row).map(|end| (row.id, end)));
            }
        }
        let mut runs = Vec::from_iter(runs.into_iter().map(|(run, end)| (end, run)));
        runs.sort_by_key(|(end, _)| Reverse(*end));
        Ok(runs)
    }
}

impl FoundLogs {
    /// The instant of the latest event that is past the bounds. The events of the last instant all stay.
    fn overflow(&self) -> Option<Time> {
        let mut bytes = 0;
        let (_, first) = self.events.iter().rev().enumerate().find(|(count, event)| {
            bytes += texts(event).map(str::len).sum::<usize>();
            *count >= MAX_FOUND_EVENTS || bytes > MAX_FOUND_BYTES
        })?;
        Some(at(first).min(at(self.events.last()?) - TICK))
    }

    fn leave_out(&mut self, until: Option<Time>) {
        self.earlier = self.earlier.max(until);
        self.events.retain(|event| Some(at(event)) > self.earlier);
    }
}

fn at(event: &LogEvent) -> Time {
    match event {
        LogEvent::Start { at, .. } | LogEvent::Line { at, .. } => *at,
        LogEvent::End(end) => end.at,
    }
}

fn texts(event: &LogEvent) -> impl Iterator<Item = &str> {
    let texts = match event {
        LogEvent::Start { .. } => [None, None],
        LogEvent::Line { text, .. } => [Some(text.as_str()), None],
        LogEvent::End(end) => [end.details.error.as_deref(), end.result.as_deref()],
    };
    texts.into_iter().flatten()
}
