//! Runs that only their job's record knows of. A quick job's run gets its history row a moment after its claim,
//! or with the takeover if its host dies in that moment.

use wasmcron_model::{Kind, Run, RunId, Scan};
use wasmcron_protocol::stored::{JobRecord, decode};

use super::{Control, Result};

/// Twice what a host runs at once by default. A search among all jobs reads no more of each host's records.
const MAX_HELD: u32 = 2_048;

impl Control {
    /// Read them before the history, or one that ends in between is in neither.
    pub(super) async fn unlisted(&self, job: Option<&str>) -> Result<Vec<Run>> {
        let mut records = Vec::new();
        if let Some(job) = job {
            records.extend(self.find_job(job).await?);
        } else {
            for holder in self.snapshot().await?.holders {
                records.extend(self.store.scan(&Scan::Holder { holder, limit: MAX_HELD }).await?);
            }
        }
        let jobs = records.iter().filter(|record| record.id.kind == Kind::Job).flat_map(decode::<JobRecord>);
        Ok(jobs.filter_map(|job| job.unlisted().cloned()).collect())
    }

    /// A run, with or without a row. Naming its job saves a search.
    pub(super) async fn listed_or_not(&self, job: Option<&str>, id: &RunId) -> Result<Option<Run>> {
        if let Some(run) = self.store.run(id).await? {
            return Ok(Some(run));
        }
        let unlisted = self.unlisted(job).await?.into_iter().find(|run| run.id == *id);
        Ok(self.store.run(id).await?.or(unlisted))
    }
}

/// Newest first.
pub(super) fn merge(mut rows: Vec<Run>, unlisted: Vec<Run>) -> Vec<Run> {
    rows.extend(unlisted);
    // The sort is stable, so of two rows for one run the one from history stays.
    rows.sort_by(|a, b| (b.slot, &b.id).cmp(&(a.slot, &a.id)));
    rows.dedup_by(|a, b| a.id == b.id);
    rows
}
