//! Deleting and renaming a job.

use std::time::Duration;

use schemars::JsonSchema;
use serde::Serialize;
use tokio::time::Instant;
use wasmcron_protocol::stored::state_id;

use crate::control::{Control, Error, Result};

/// A host notices within this time that a file has gone, or that a job is undeployed, even while it rests.
const UNLOAD_WITHIN: Duration = Duration::from_secs(8);
const LOOK_EVERY: Duration = Duration::from_millis(100);

#[derive(Debug, Serialize, JsonSchema)]
pub struct Deleted {
    pub job: String,
    /// If not, hosts finish the deletion.
    pub finished: bool,
    /// The jobs that still name it in `after`.
    pub dependents: Vec<String>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Renamed {
    pub from: String,
    /// The new name.
    pub job: String,
    /// If not, hosts finish the rename once the job's attempts have ended.
    pub finished: bool,
    /// The jobs that still have the old name in `after`.
    pub dependents: Vec<String>,
    /// The live hosts that still have a file for the old name, which they no longer run.
    pub hosts_with_old_file: Vec<String>,
}

impl Control {
    /// Deletes a job with its history, state and waiting runs. For the old name of a renamed job, it frees that name.
    pub async fn delete(&self, job: &str) -> Result<Deleted> {
        let mut dependents = Vec::new();
        if self.renamed_to(job).await?.is_none() {
            self.require_job(job).await?;
            dependents = self.dependents_of(job).await?;
            self.await_unloading(job).await?;
        }
        let finished = self.on_job(job, self.client().delete(job)).await?;
        Ok(Deleted { job: job.to_owned(), finished, dependents })
    }

    /// Refuses a job that a host has loaded, since that host would create it again.
    async fn await_unloading(&self, job: &str) -> Result<()> {
        if self.is_deployed(job).await? {
            return Err(Error::Conflict(format!(
                "{job} is deployed; run `wasmcron undeploy` first, and then delete it"
            )));
        }
        let deadline = Instant::now() + UNLOAD_WITHIN;
        loop {
            match self.hosts_with(job).await?.join(", ") {
                hosts if hosts.is_empty() => return Ok(()),
                _ if Instant::now() < deadline => tokio::time::sleep(LOOK_EVERY).await,
                hosts => {
                    return Err(Error::Conflict(format!(
                        "{job} is still in the jobs directory of a live host ({hosts}), which would create it again; \
                         remove its files there first"
                    )));
                }
            }
        }
    }

    /// Moves a job to a new name with all that it has. If the new name is that of another job, the two jobs become
    /// one, which takes `may_merge`.
    pub async fn rename(&self, old: &str, new: &str, may_merge: bool) -> Result<Renamed> {
        wasmcron_catalog::check_name(new)
            .map_err(|why| Error::Invalid(format!("{new:?} cannot be the new name: {why}")))?;
        if old == new {
            return Err(Error::Invalid(format!("the job is called {new:?} already")));
        }
        self.require_job(old).await?;
        let is_deployed = self.is_deployed(old).await?;
        if is_deployed {
            self.check_deployable(new).await?;
            if self.is_deployed(new).await? {
                return Err(Error::Conflict(format!("{old} and {new} are both deployed; undeploy one of them first")));
            }
        }
        if !may_merge && self.is_another_job(new, old).await? {
            return Err(Error::WouldMerge { old: old.to_owned(), new: new.to_owned() });
        }
        let dependents = self.dependents_of(old).await?;
        let finished = self.on_job(old, self.client().rename(old, new)).await?;
        let hosts_with_old_file = if is_deployed {
            self.move_releases(old, new).await?;
            Vec::new()
        } else {
            self.hosts_with(old).await?
        };
        Ok(Renamed { from: old.to_owned(), job: new.to_owned(), finished, dependents, hosts_with_old_file })
    }

    /// Whether the job is more than hosts have made of the renamed files of `old`, which keep their revision.
    async fn is_another_job(&self, job: &str, old: &str) -> Result<bool> {
        // While a rename to this name is unfinished, what the name has is what that rename has brought.
        let Some((record, _)) = self.find_job_as_stored(job).await?.filter(|(job, _)| job.is_live()) else {
            return Ok(false);
        };
        let (old, state) = (self.find_job_as_stored(old).await?, state_id(job, ""));
        Ok(old.is_some_and(|(old, _)| old.definition.revision != record.definition.revision)
            || self.rows(Some(job), None, None).next().await?.is_some()
            || self.has_schedules(job).await?
            || self.store.count(state.kind, &state.key).await? > 0)
    }

    async fn dependents_of(&self, job: &str) -> Result<Vec<String>> {
        Ok(self.find_job_as_stored(job).await?.map(|(_, cursor)| cursor.dependents).unwrap_or_default())
    }

    async fn hosts_with(&self, job: &str) -> Result<Vec<String>> {
        Ok(self.fleet_for(job).await?.holders(job).map(|(member, _)| member.id.name().to_owned()).collect())
    }
}
