//! Runs as they change, anywhere in the fleet. No store pushes changes, so this compares one look with the last.

use std::collections::HashMap;
use std::time::Duration;

use wasmcron_model::{Run, RunId, Status, Time};

use super::{Control, Result, RunView};

/// A slot that is claimed later than this is found only while its run is open.
const LATE: Duration = Duration::from_secs(12);
/// Of each of the lists that one look reads.
const MAX_LATE_ROWS: usize = 2_000;

pub struct Feed {
    control: Control,
    job: Option<String>,
    looked: Time,
    seen: HashMap<RunId, Run>,
}

impl Control {
    /// The feed starts from now.
    pub async fn feed(&self, job: Option<String>) -> Result<Feed> {
        if let Some(job) = &job {
            self.require_job(job).await?;
        }
        let mut feed = Feed { control: self.clone(), job, looked: self.now().await?, seen: HashMap::new() };
        (feed.seen, feed.looked) = feed.look().await?;
        Ok(feed)
    }

    /// The runs with a slot from `since` up to `now`, and those that are running, newest first.
    async fn lately(&self, job: Option<&str>, since: Time, now: Time) -> Result<Vec<Run>> {
        let mut runs = Vec::new();
        let mut rows = self.rows(job, None, Some(now));
        while runs.len() < MAX_LATE_ROWS
            && let Some(row) = rows.next().await?.filter(|row| row.slot >= since)
        {
            runs.push(row);
        }
        let oldest = runs.last().map(|run| (run.slot, run.id.clone()));
        runs.extend(self.page_of_runs(job, Some(Status::Running), oldest, MAX_LATE_ROWS).await?);
        Ok(runs)
    }
}

impl Feed {
    /// The runs that are new or have changed, by slot. A read that fails loses nothing.
    pub async fn read(&mut self) -> Result<Vec<RunView>> {
        let (found, now) = self.look().await?;
        let changed = found.values().filter(|run| self.seen.get(&run.id) != Some(run));
        let mut changed = Vec::from_iter(changed.cloned());
        changed.sort_by(|a, b| (a.slot, &a.id).cmp(&(b.slot, &b.id)));
        let changed = self.control.with_inputs(changed).await?;
        (self.seen, self.looked) = (found, now);
        Ok(changed)
    }

    async fn look(&self) -> Result<(HashMap<RunId, Run>, Time)> {
        let (control, job) = (&self.control, self.job.as_deref());
        let (now, since) = (control.now().await?, self.looked - LATE);
        let mut rows = control.lately(job, since, now).await?;
        rows.extend(control.page_of_runs(job, Some(Status::Waiting), None, MAX_LATE_ROWS).await?);
        let mut found: HashMap<RunId, Run> = rows.into_iter().map(|row| (row.id.clone(), row)).collect();

        // An old run that was open, or that an operator has just touched, is in none of those lists once it has ended.
        let touched = control.actions(job, None, 64).await?.into_iter().filter(|action| action.at >= since);
        let were_open = self.seen.values().filter(|run| run.status.is_open()).map(|run| run.id.clone());
        for id in touched.filter_map(|action| action.run).chain(were_open) {
            if !found.contains_key(&id) {
                found.extend(control.store.run(&id).await?.map(|run| (id, run)));
            }
        }
        Ok((found, now))
    }
}
