//! What the hosts have made of a release.

use std::time::Duration;

use wasmcron_protocol::stored::Release;

use crate::control::{Control, Error, JobError, JobView, Result};

/// For this long after a deploy, the hosts' errors may still be those of the release before.
const NOTICED_WITHIN: Duration = Duration::from_millis(2_500);
/// A host's defaults can give a release another revision, so after this long any revision without errors counts.
const TAKEN_WITHIN: Duration = Duration::from_secs(30);

pub enum Rollout {
    /// The release is the job's current revision, and no host objects to it.
    Taken,
    Refused(Vec<JobError>),
    /// No live host runs with `--deployed`.
    NoHost,
    Pending,
}

impl Control {
    pub async fn rollout(&self, job: &str, release: &Release) -> Result<Rollout> {
        let JobView { revision, errors, deployed, hosts, .. } = match self.job_view(job).await {
            Err(error) if error.is_not_found() => JobView::default(),
            view => view?,
        };
        let age = self.now().await?.since(release.at);
        let is_current =
            revision.as_ref() == Some(&release.revision) || (deployed && !hosts.is_empty() && age > TAKEN_WITHIN);
        Ok(match () {
            () if errors.is_empty() && is_current => Rollout::Taken,
            () if !errors.is_empty() && age > NOTICED_WITHIN => Rollout::Refused(errors),
            () if self.has_host_for_deployed().await? => Rollout::Pending,
            () => Rollout::NoHost,
        })
    }

    /// An error for each name in a job's `after` that is neither a job nor deployed.
    pub async fn unknown_upstream(&self, after: &[String]) -> Result<Vec<Error>> {
        let mut unknown = Vec::new();
        for name in after {
            if !self.is_job(name).await? && self.releases(name).await?.current().is_none() {
                unknown.push(self.missing_job(name).await?);
            }
        }
        Ok(unknown)
    }
}
