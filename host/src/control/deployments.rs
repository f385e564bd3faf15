//! Shipping jobs through the store, and reading them back.

use std::time::Duration;

use schemars::JsonSchema;
use serde::Serialize;
use tokio::time::Instant;
use wasmcron_model::{Change, Record, Time, Version, Write};
use wasmcron_protocol::stored::{Blob, DEPLOYED, Deployments, Release, decode};
use wasmcron_store::StoreError;

use super::{Control, Error, Result, patiently};

pub const MAX_JOB_FILE_BYTES: usize = 1 << 20;
const GIVE_UP_AFTER: Duration = Duration::from_secs(15);

/// A job that has been validated.
pub struct Shipment<'a> {
    pub job: &'a str,
    pub revision: &'a str,
    pub job_file: &'a str,
    pub handler: Option<&'a [u8]>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Deployed {
    pub job: String,
    /// `None` after `undeploy`.
    pub revision: Option<String>,
    pub previous: Option<String>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Deployment {
    pub job: String,
    pub revision: String,
    pub deployed: Time,
    pub job_file: String,
    pub has_handler: bool,
    /// What `rollback` returns to, the next first.
    pub earlier: Vec<String>,
}

impl Control {
    pub async fn deploy(&self, Shipment { job, revision, job_file, handler }: Shipment<'_>) -> Result<Deployed> {
        if job_file.len() > MAX_JOB_FILE_BYTES {
            return Err(Error::Invalid(format!("a deployed job's file may have {} MiB", MAX_JOB_FILE_BYTES >> 20)));
        }
        self.check_deployable(job).await?;
        let files = [Some(job_file.as_bytes()), handler].map(|bytes| bytes.map(|bytes| (Blob::of(bytes), bytes)));
        let reserve = |list: &mut Deployments, now| {
            if list.jobs.len() >= Deployments::MAX_JOBS && !list.jobs.contains_key(job) {
                let limit = Deployments::MAX_JOBS;
                return Err(Error::Invalid(format!("{limit} jobs are deployed already; put some in a jobs directory")));
            }
            files.iter().flatten().for_each(|(file, _)| list.reserve(file.clone(), now));
            Ok(())
        };
        self.change_deployments(job, None, reserve).await?;
        for (file, bytes) in files.iter().flatten() {
            self.upload(file, bytes).await?;
        }
        let (job_file, handler) = (Blob::of(job_file.as_bytes()), files[1].clone().map(|(file, _)| file));
        self.change_deployments(job, Some("deploy"), |list, at| {
            let release =
                Release { revision: revision.into(), at, job_file: job_file.clone(), handler: handler.clone() };
            list.release(job, release).then_some(()).ok_or_else(|| Error::Contended(job.to_owned()))
        })
        .await
    }

    pub async fn check_deployable(&self, job: &str) -> Result<()> {
        if let Some((member, _)) = self.fleet().await?.holders(job).find(|(_, held)| !held.starts_with(DEPLOYED)) {
            let host = member.id.name();
            return Err(Error::Invalid(format!(
                "host {host} has a job {job:?} in its directory; remove that file, or deploy under another name"
            )));
        }
        Ok(())
    }

    pub async fn rollback(&self, job: &str) -> Result<Deployed> {
        self.change_deployments(job, Some("rollback"), |list, _| match list.jobs.get_mut(job) {
            Some(releases) if releases.len() > 1 => {
                releases.pop();
                Ok(())
            }
            Some(_) => {
                Err(Error::Invalid(format!("{job} has no earlier release; to remove it, use `wasmcron undeploy`")))
            }
            None => Err(Error::NotDeployed(job.to_owned())),
        })
        .await
    }

    /// Its history stays.
    pub async fn undeploy(&self, job: &str) -> Result<Deployed> {
        let remove =
            |list: &mut Deployments, _| list.jobs.remove(job).map(drop).ok_or(Error::NotDeployed(job.to_owned()));
        self.change_deployments(job, Some("undeploy"), remove).await
    }

    pub async fn deployment(&self, job: &str) -> Result<Deployment> {
        let releases = self.deployments().await?.1.jobs.remove(job).unwrap_or_default();
        let (current, earlier) = releases.split_last().ok_or_else(|| Error::NotDeployed(job.to_owned()))?;
        Ok(Deployment {
            job: job.to_owned(),
            revision: current.revision.clone(),
            deployed: current.at,
            job_file: String::from_utf8_lossy(&self.download(&current.job_file).await?).into_owned(),
            has_handler: current.handler.is_some(),
            earlier: earlier.iter().rev().map(|release| release.revision.clone()).collect(),
        })
    }

    /// It differs whenever the list does, and costs little to read.
    pub async fn deployments_version(&self) -> Result<Option<Version>> {
        Ok(self.record(Deployments::stamp_id()).await?.map(|stamp| stamp.version))
    }

    pub async fn deployments(&self) -> Result<(Option<Version>, Deployments)> {
        let Some(record) = self.record(Deployments::id()).await? else { return Ok(Default::default()) };
        Ok((Some(record.version), decode(&record)?))
    }

    pub async fn download(&self, file: &Blob) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        for id in file.chunks() {
            bytes.extend(self.record(id).await?.map(|chunk| chunk.body).unwrap_or_default());
        }
        if Blob::of(&bytes) == *file { Ok(bytes) } else { Err(Error::Damaged) }
    }

    /// A chunk that is there already stays, unless it differs: so deploying again mends a damaged file.
    async fn upload(&self, file: &Blob, bytes: &[u8]) -> Result<()> {
        for (id, body) in file.chunks().zip(bytes.chunks(Blob::CHUNK_BYTES)) {
            let send = || async {
                let stored = self.record(id.clone()).await?;
                if stored.as_ref().is_none_or(|stored| stored.body != body) {
                    let change = Change::Put(Record::plain(id.clone(), Version(fastrand::i64(..)), body.to_vec()));
                    self.store.commit(&[Write::new(stored.map(|it| it.version), change, vec![])]).await?;
                }
                Ok(())
            };
            patiently(send).await?;
        }
        Ok(())
    }

    /// A commit without a reply is not repeated, since a second rollback would go back further.
    async fn change_deployments(
        &self,
        job: &str,
        action: Option<&'static str>,
        change: impl Fn(&mut Deployments, Time) -> Result<()>,
    ) -> Result<Deployed> {
        let deadline = Instant::now() + GIVE_UP_AFTER;
        while Instant::now() < deadline {
            let (now, (version, mut list)) = (self.now().await?, self.deployments().await?);
            let current = |list: &Deployments| list.current(job).map(|release| release.revision.clone());
            let previous = current(&list);
            change(&mut list, now)?;
            let revision = current(&list);
            let mut write = list.into_write(version, Version(fastrand::i64(..)), now);
            write.items.extend(action.into_iter().flat_map(|it| self.audit_entry(it, job, revision.clone(), now)));
            match self.store.commit(&[write]).await {
                Ok(won) if won == [true] => return Ok(Deployed { job: job.to_owned(), revision, previous }),
                Ok(_) => tokio::time::sleep(Duration::from_millis(fastrand::u64(..50))).await,
                Err(error @ StoreError::Unavailable(_)) => return Err(Error::Unconfirmed(error)),
                Err(error) => return Err(error.into()),
            }
        }
        Err(Error::Contended(job.to_owned()))
    }
}
