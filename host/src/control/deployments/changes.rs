//! What a host reads to keep up with the deployed jobs.

use std::collections::BTreeMap;

use wasmcron_protocol::stored::{
    DeploymentChange, DeploymentsHead, LogPosition, Release, Releases, Unreadable, decode,
};

use crate::control::{Control, PAGE, Result};

#[derive(Debug, Default)]
pub struct Changes {
    /// Where the next look starts.
    pub position: LogPosition,
    /// The current release of each job that has changed, or `None` if it is no longer deployed.
    pub jobs: BTreeMap<String, Result<Option<Release>, Unreadable>>,
    /// Whether `jobs` lists all jobs, so that any other is no longer deployed.
    pub lists_all: bool,
}

impl Control {
    /// Follows the change log from `position`. Where the log does not go on from there, because the store was rolled
    /// back or emptied or the caller is far behind, this reads all jobs. A first look starts at the default position.
    pub async fn deployment_changes(&self, position: LogPosition) -> Result<Changes> {
        let head = self.record(DeploymentsHead::id()).await?;
        let head: DeploymentsHead = head.as_ref().map(decode).transpose()?.unwrap_or_default();
        let mut changes = Changes { position, ..Changes::default() };
        if position == head.position {
            return Ok(changes);
        }
        self.follow_log(&mut changes).await?;
        if changes.position == position {
            changes = Changes { position: head.position, jobs: BTreeMap::new(), lists_all: true };
            self.list_deployed(&mut changes).await?;
            // The pages may show later changes, and the position must pass those for a rollback of them to be seen.
            self.follow_log(&mut changes).await?;
        }
        Ok(changes)
    }

    async fn follow_log(&self, changes: &mut Changes) -> Result<()> {
        loop {
            let page = self.store.scan(&DeploymentChange::after(changes.position, PAGE)).await?;
            for record in &page {
                match decode::<DeploymentChange>(record) {
                    Ok(DeploymentChange { from, to, job, current }) if from == changes.position => {
                        changes.position = to;
                        changes.jobs.insert(job, Ok(current));
                    }
                    _ => return Ok(()),
                }
            }
            if page.len() < PAGE as usize {
                return Ok(());
            }
        }
    }

    async fn list_deployed(&self, Changes { jobs, .. }: &mut Changes) -> Result<()> {
        loop {
            let page = self.store.scan(&Releases::after(jobs.keys().next_back().map(String::as_str), PAGE)).await?;
            for record in &page {
                let current = decode(record).map(|Releases { mut releases, .. }| releases.pop());
                jobs.insert(Releases::job_of(&record.id).to_owned(), current);
            }
            if page.len() < PAGE as usize {
                return Ok(());
            }
        }
    }
}
