//! Deploying jobs through the store, and reading them back.

mod changes;
mod files;
mod rollout;
#[cfg(test)]
mod tests;

use std::time::Duration;

use schemars::JsonSchema;
use serde::Serialize;
use tokio::time::Instant;
use wasmcron_model::Time;
use wasmcron_protocol::stored::{Blob, DEPLOYED, DeploymentsHead, Release, Releases, decode};
use wasmcron_protocol::{DeploymentsEdit, Tokens};
use wasmcron_store::StoreError;

pub use changes::Changes;
pub use rollout::Rollout;

use super::{Control, Error, Result};

pub const MAX_JOB_FILE_BYTES: usize = 1 << 20;
/// The etag of a job that is not deployed.
pub const NOT_DEPLOYED: &str = "none";
const GIVE_UP_AFTER: Duration = Duration::from_secs(15);

/// A job that has been validated.
pub struct DeployRequest<'a> {
    pub job: &'a str,
    pub revision: &'a str,
    pub job_file: &'a str,
    pub handler: Option<&'a [u8]>,
    /// The etag that the job must still have. Without it, any release is replaced.
    pub replaces: Option<&'a str>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Deployed {
    pub job: String,
    /// `None` after `undeploy`.
    pub revision: Option<String>,
    pub previous: Option<String>,
    /// Stands for the files that are now deployed.
    pub etag: String,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Deployment {
    pub job: String,
    pub revision: String,
    /// Stands for these files. A deploy that gives it as `replaces` is refused if they have changed.
    pub etag: String,
    pub deployed: Time,
    pub job_file: String,
    pub has_handler: bool,
    /// What `rollback` returns to, the next first.
    pub earlier: Vec<String>,
    /// What a rollback with `to` has passed and can go forward to, the next first.
    pub later: Vec<String>,
}

fn etag(releases: &Releases) -> String {
    releases.current().map_or_else(|| NOT_DEPLOYED.to_owned(), Release::etag)
}

fn changed_meanwhile(job: &str, expected: &str, releases: &Releases) -> Error {
    Error::Conflict(match releases.current() {
        Some(_) if expected == NOT_DEPLOYED => format!("a job {job:?} is deployed already; choose another name"),
        Some(_) => format!("someone else has changed {job:?} since you read it"),
        None => format!("someone else has undeployed or renamed {job:?} since you read it"),
    })
}

impl Control {
    pub async fn deploy(
        &self,
        DeployRequest { job, revision, job_file, handler, replaces }: DeployRequest<'_>,
    ) -> Result<Deployed> {
        if job_file.len() > MAX_JOB_FILE_BYTES {
            return Err(Error::Invalid(format!("a deployed job's file may have {} MiB", MAX_JOB_FILE_BYTES >> 20)));
        }
        self.check_deployable(job).await?;
        let contents: Vec<&[u8]> = [job_file.as_bytes()].into_iter().chain(handler).collect();
        let files: Vec<Blob> = contents.iter().map(|bytes| Blob::of(bytes)).collect();
        let upload = fastrand::u64(..);
        self.edit_deployments([job], None, |edit, _| {
            edit.begin_upload(upload, &files);
            Ok(())
        })
        .await?;
        let release = |edit: &mut DeploymentsEdit, [releases]: &mut [Releases; 1]| {
            if !edit.end_upload(upload, &files) {
                return Err(Error::UploadExpired(job.to_owned()));
            }
            let (job_file, handler) = (files[0].clone(), files.get(1).cloned());
            let new = Release { revision: revision.into(), at: edit.now(), job_file, handler, deployed_as: None };
            // The same files may be there because this request was sent before, and its answer was lost.
            let found = etag(releases);
            if let Some(expected) = replaces.filter(|expected| *expected != found && new.etag() != found) {
                return Err(changed_meanwhile(job, expected, releases));
            }
            releases.push(new);
            Ok(())
        };
        let send = async {
            for (file, bytes) in files.iter().zip(&contents) {
                self.upload(file, bytes).await?;
            }
            self.edit_deployments([job], Some("deploy"), release).await
        };
        let deployed = send.await;
        // The files may be what filled the store, so they go at once. A release that is in doubt may yet need them.
        if deployed.as_ref().is_err_and(|error| !matches!(error, Error::Unconfirmed(_))) {
            let cancel = |edit: &mut DeploymentsEdit, _: &mut [Releases; 1]| {
                edit.end_upload(upload, &files);
                Ok(())
            };
            // If this fails too, a later write collects the upload.
            let _ = self.edit_deployments([job], None, cancel).await;
        }
        deployed
    }

    pub async fn check_deployable(&self, job: &str) -> Result<()> {
        if let Some((member, _)) = self.fleet_for(job).await?.holders(job).find(|(_, held)| !held.starts_with(DEPLOYED))
        {
            let host = member.id.name();
            return Err(Error::Invalid(format!(
                "host {host} has a job {job:?} in its directory; remove that file, or deploy under another name"
            )));
        }
        Ok(())
    }

    pub async fn rollback(&self, job: &str) -> Result<Deployed> {
        self.edit_deployments([job], Some("rollback"), |_, [Releases { releases, .. }]| match releases.len() {
            0 => Err(Error::NotDeployed(job.to_owned())),
            1 => Err(Error::Invalid(format!("{job} has no earlier release; to remove it, use `wasmcron undeploy`"))),
            _ => {
                releases.pop();
                Ok(())
            }
        })
        .await
    }

    /// Goes back or forward to a release and drops none, so it may be repeated.
    pub async fn rollback_to(&self, job: &str, revision: &str) -> Result<Deployed> {
        self.edit_deployments([job], Some("rollback"), |_, [releases]| {
            releases.current().ok_or_else(|| Error::NotDeployed(job.to_owned()))?;
            if releases.go_to(revision) {
                return Ok(());
            }
            let kept = Vec::from_iter(releases.all().map(|release| release.revision.as_str())).join(", ");
            Err(Error::Conflict(format!("{job} has no release {revision:?}; those that are kept are {kept}")))
        })
        .await
    }

    /// The job's history stays.
    pub async fn undeploy(&self, job: &str) -> Result<Deployed> {
        self.edit_deployments([job], Some("undeploy"), |_, [releases]| {
            std::mem::take(releases).current().map(drop).ok_or_else(|| Error::NotDeployed(job.to_owned()))
        })
        .await
    }

    /// Gives a job's releases to its new name. It does nothing if the job has none, so it may be repeated.
    pub(super) async fn move_releases(&self, job: &str, to: &str) -> Result<()> {
        let rename = |_: &mut DeploymentsEdit, [old, new]: &mut [Releases; 2]| {
            if old.current().and(new.current()).is_some() {
                return Err(Error::Conflict(format!("a job {to:?} is deployed already; undeploy it first")));
            }
            if old.current().is_some() {
                *new = std::mem::take(old);
                for release in new.releases.iter_mut().chain(&mut new.later) {
                    release.deployed_as.get_or_insert_with(|| job.to_owned());
                }
            }
            Ok(())
        };
        self.edit_deployments([job, to], None, rename).await.map(drop)
    }

    pub async fn deployment(&self, job: &str) -> Result<Deployment> {
        let Releases { releases, later } = self.releases(job).await?;
        let (current, earlier) = releases.split_last().ok_or_else(|| Error::NotDeployed(job.to_owned()))?;
        Ok(Deployment {
            job: job.to_owned(),
            revision: current.revision.clone(),
            etag: current.etag(),
            deployed: current.at,
            job_file: String::from_utf8_lossy(&self.download(&current.job_file).await?).into_owned(),
            has_handler: current.handler.is_some(),
            earlier: earlier.iter().rev().map(|release| release.revision.clone()).collect(),
            later: later.into_iter().map(|release| release.revision).collect(),
        })
    }

    /// A job that is not deployed has none.
    pub async fn releases(&self, job: &str) -> Result<Releases> {
        if wasmcron_catalog::check_name(job).is_err() {
            return Ok(Releases::default());
        }
        match self.record(Releases::id(job)).await? {
            Some(record) => Ok(decode(&record)?),
            None => self.require_format().await.map(|()| Releases::default()),
        }
    }

    /// Changes the releases of `jobs` in one write, and tells what became of the first job. A commit without a reply
    /// is not repeated, since a second rollback would go back further.
    async fn edit_deployments<const N: usize>(
        &self,
        jobs: [&str; N],
        action: Option<&'static str>,
        change: impl Fn(&mut DeploymentsEdit, &mut [Releases; N]) -> Result<()>,
    ) -> Result<Deployed> {
        let (job, deadline) = (jobs[0], Instant::now() + GIVE_UP_AFTER);
        while Instant::now() < deadline {
            let (now, head) = (self.now().await?, self.record(DeploymentsHead::id()).await?);
            let mut edit = DeploymentsEdit::new(head.as_ref(), now, Tokens::new(fastrand::u64(..)))?;
            let mut before = jobs.map(|_| Releases::default());
            for (releases, job) in before.iter_mut().zip(jobs) {
                *releases = self.releases(job).await?;
            }
            let mut after = before.clone();
            change(&mut edit, &mut after)?;
            for ((job, before), after) in jobs.iter().zip(&before).zip(&after) {
                if before != after {
                    edit.replace(job, before, after);
                }
            }
            let files = self.store.get(&edit.files_to_read()).await?;
            let mut write = edit.into_write(&files)?;

            let [previous, revision] = [&before[0], &after[0]].map(|it| Some(it.current()?.revision.clone()));
            let action = action.filter(|_| before != after);
            write.items.extend(action.into_iter().flat_map(|it| self.audit_entry(it, job, revision.clone(), now)));
            match self.store.commit(&[write]).await {
                Ok(won) if won == [true] => {
                    return Ok(Deployed { job: job.to_owned(), revision, previous, etag: etag(&after[0]) });
                }
                Ok(_) => tokio::time::sleep(Duration::from_millis(fastrand::u64(..50))).await,
                Err(error @ StoreError::Unavailable(_)) => return Err(Error::Unconfirmed(error)),
                Err(error) => return Err(error.into()),
            }
        }
        Err(Error::Contended(job.to_owned()))
    }
}
