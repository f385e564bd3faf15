//! The runs that meet a filter, in pages.
//!
//! Runs are listed by slot, so a backlog of reminders would fill every page that anyone looks at. Where there are many
//! runs in the future, the list is therefore *split* at the present: its pages go through the past first.

use std::fmt;
use std::str::FromStr;

use wasmcron_model::{HistoryQuery, Run, RunId, Time, TimeError};

use super::runs::{Rows, TICK};
use super::{Control, Result, RunFilter};

/// A page ends early once this many rows have not met its filter, so that no request takes long.
const MAX_PASSED_OVER: usize = 50_000;
/// Runs in the future may take a quarter of the first page, up to this many rows.
const MAX_FUTURE_ON_TOP: usize = 250;

/// The latest slot comes first.
pub struct RunPage {
    pub runs: Vec<Run>,
    /// Where the next page starts. A page that has one may still be short, or empty.
    pub next: Option<Place>,
}

/// A place in a list of runs. As text it is an instant, which stands for all that is earlier, or a cursor.
#[derive(Clone, Debug)]
pub struct Place {
    /// The slot and the id of the last row that has been looked at.
    last: (Time, RunId),
    /// The runs after this instant come at the end of the list.
    pub split: Option<Time>,
}

impl Control {
    /// `job` is `None` for the runs of all jobs, and `from` for the first page.
    pub async fn find_runs(
        &self,
        job: Option<&str>,
        filter: &RunFilter,
        from: Option<Place>,
        limit: usize,
    ) -> Result<RunPage> {
        if let Some(job) = job {
            self.require_job(job).await?;
        }
        let now = self.now().await?;
        let period = filter.check(now)?;
        let split = match &from {
            Some(place) => place.split,
            None if period.contains(now) && filter.until.is_none() => {
                self.has_future_runs(job, filter, now, (limit / 4).min(MAX_FUTURE_ON_TOP) + 1).await?.then_some(now)
            }
            None => None,
        };

        // Each stretch of the list has the slots from its first instant to its second.
        let mut last = from.map(|place| place.last);
        let stretches = match split {
            Some(split) => {
                let (past, future) = ((period.since, split), (period.since.max(split + TICK), period.until));
                if last.as_ref().is_some_and(|(slot, _)| *slot > split) { vec![future] } else { vec![past, future] }
            }
            None => vec![(period.since, period.until)],
        };
        let (mut page, mut passed_over) = (RunPage { runs: Vec::new(), next: None }, 0);
        'list: for (index, (since, until)) in stretches.into_iter().enumerate() {
            let resumed = last.clone().filter(|_| index == 0);
            let mut rows = self.indexed_rows(job, filter, until, resumed, limit + 1);
            while let Some(row) = rows.next().await?.filter(|row| row.slot >= since) {
                if page.runs.len() >= limit || passed_over >= MAX_PASSED_OVER {
                    page.next = last.map(|last| Place { last, split });
                    break 'list;
                }
                last = Some((row.slot, row.id.clone()));
                if filter.admits(&row) { page.runs.push(row) } else { passed_over += 1 }
            }
        }
        page.runs.sort_by(|a, b| (b.slot, &b.id).cmp(&(a.slot, &a.id)));
        Ok(page)
    }

    async fn has_future_runs(&self, job: Option<&str>, filter: &RunFilter, now: Time, count: usize) -> Result<bool> {
        let mut rows = self.indexed_rows(job, filter, Time::MAX, None, count);
        for _ in 0..count {
            if rows.next().await?.is_none_or(|row| row.slot <= now) {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// The rows with the filter's status and key, from the slot `until` back, that come after the row `last`.
    pub(super) fn indexed_rows(
        &self,
        job: Option<&str>,
        filter: &RunFilter,
        until: Time,
        last: Option<(Time, RunId)>,
        expected: usize,
    ) -> Rows<'_> {
        let top = (until < Time::MAX).then(|| (until + TICK, RunId("".into())));
        let (job, before, limit) =
            (job.map(str::to_owned), top.into_iter().chain(last).min(), expected.min(128) as u32);
        Rows::new(self, HistoryQuery { job, status: filter.status, key: filter.key.clone(), before, limit })
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}_{}", self.last.0, self.last.1)?;
        self.split.map_or(Ok(()), |split| write!(f, "_{split}"))
    }
}

impl FromStr for Place {
    type Err = TimeError;

    fn from_str(text: &str) -> Result<Place, TimeError> {
        let mut parts = text.splitn(3, '_');
        let slot = parts.next().unwrap_or_default().parse()?;
        let id = RunId(parts.next().unwrap_or_default().chars().filter(char::is_ascii_hexdigit).take(20).collect());
        Ok(Place { last: (slot, id), split: parts.next().map(str::parse).transpose()? })
    }
}
