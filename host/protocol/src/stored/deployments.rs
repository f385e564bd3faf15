//! Jobs that reach the hosts through the store. All these records are of kind `Deployments`, but for the chunks.
//!
//! | key | body |
//! |---|---|
//! | `head` | [`DeploymentsHead`] |
//! | `job/NAME` | [`Releases`] |
//! | `change/SEQUENCE` | [`DeploymentChange`] |
//! | `file/BLOB` | [`FileRecord`] |
//!
//! Every write is conditional on the head, and carries the other records as items.

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use wasmcron_model::{Kind, RecordId, Scan, Time};

use super::is_default;

/// The revision of a deployed job starts with this, and no other does.
pub const DEPLOYED: &str = "d-";

const JOB_PREFIX: &str = "job/";
const CHANGE_PREFIX: &str = "change/";

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct DeploymentsHead {
    /// The end of the change log.
    pub position: LogPosition,
    /// The oldest comes first.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) uploads: Vec<Upload>,
}

/// A place in the change log. The token is random, so a store that rolled back never comes to the same place again.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct LogPosition {
    pub(crate) sequence: u64,
    pub(crate) token: u64,
}

/// Files that are on their way into the store. An upload holds a reference to each, as a release does.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Upload {
    pub id: u64,
    pub began: Time,
    pub files: Vec<Blob>,
}

/// One job's releases, the current one last.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Releases {
    pub releases: Vec<Release>,
    /// The releases that a rollback by revision has passed, the oldest first. The job can go forward to them again.
    #[serde(default, skip_serializing_if = "is_default")]
    pub later: Vec<Release>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Release {
    pub revision: String,
    pub at: Time,
    pub job_file: Blob,
    pub handler: Option<Blob>,
    /// The name that the job has in its file, if it was renamed after this release.
    #[serde(default, skip_serializing_if = "is_default")]
    pub deployed_as: Option<String>,
}

/// An entry of the change log, from which hosts learn what has changed since they last looked.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct DeploymentChange {
    pub from: LogPosition,
    pub to: LogPosition,
    pub job: String,
    /// `None` if the job is no longer deployed.
    pub current: Option<Release>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct FileRecord {
    /// How many releases and uploads name the file.
    pub references: u64,
}

/// A file by its SHA-256 and its length: `HEX-BYTES`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Blob(String);

impl DeploymentsHead {
    pub fn id() -> RecordId {
        RecordId::new(Kind::Deployments, "head")
    }
}

impl Releases {
    /// The current one, and those that `rollback` can return to.
    pub const MAX: usize = 4;

    pub fn id(job: &str) -> RecordId {
        RecordId::new(Kind::Deployments, format!("{JOB_PREFIX}{job}"))
    }

    /// The job that a record with such an id is about.
    pub fn job_of(id: &RecordId) -> &str {
        id.key.strip_prefix(JOB_PREFIX).unwrap_or_default()
    }

    /// The records of the jobs whose names follow `job`.
    pub fn after(job: Option<&str>, limit: u32) -> Scan {
        let after = job.map(|job| Releases::id(job).key.into());
        Scan::Prefix { kind: Kind::Deployments, prefix: JOB_PREFIX.to_owned(), after, limit }
    }

    pub fn current(&self) -> Option<&Release> {
        self.releases.last()
    }

    /// Makes a release the current one. It takes the place of a current one with the same revision.
    pub fn push(&mut self, release: Release) {
        if let Some(previous) = self.releases.pop().filter(|current| current.revision != release.revision) {
            // The release that is replaced stays next to the new one, so that a plain rollback returns to it.
            self.releases.append(&mut self.later);
            self.releases.push(previous);
        }
        self.releases.push(release);
        self.releases.drain(..self.releases.len().saturating_sub(Releases::MAX));
    }

    /// Every release that is kept, in order.
    pub fn all(&self) -> impl DoubleEndedIterator<Item = &Release> {
        self.releases.iter().chain(&self.later)
    }

    /// Makes the release with this revision the current one, and keeps all others. Tells whether there is one.
    pub fn go_to(&mut self, revision: &str) -> bool {
        let is_it = |release: &Release| release.revision == revision;
        let Some(index) = self.releases.iter().rposition(is_it).or_else(|| self.all().position(is_it)) else {
            return false;
        };
        self.releases.append(&mut self.later);
        self.later = self.releases.split_off(index + 1);
        true
    }

    pub(crate) fn files(&self) -> impl Iterator<Item = &Blob> {
        self.all().flat_map(|release| release.handler.iter().chain([&release.job_file]))
    }
}

impl Release {
    /// Stands for both files. Unlike the revision, it also changes with a comment.
    pub fn etag(&self) -> String {
        let handler = self.handler.as_ref().map_or("", Blob::digest);
        format!("{:.16}", Blob::of([self.job_file.digest(), handler].concat().as_bytes()).digest())
    }
}

impl DeploymentChange {
    pub(crate) fn id(sequence: u64) -> RecordId {
        RecordId::new(Kind::Deployments, format!("{CHANGE_PREFIX}{sequence:016x}"))
    }

    /// The entries that follow `position`, in order.
    pub fn after(position: LogPosition, limit: u32) -> Scan {
        let after = Some(DeploymentChange::id(position.sequence).key.into());
        Scan::Prefix { kind: Kind::Deployments, prefix: CHANGE_PREFIX.to_owned(), after, limit }
    }
}

impl FileRecord {
    pub fn id(file: &Blob) -> RecordId {
        RecordId::new(Kind::Deployments, format!("file/{}", file.0))
    }
}

impl Blob {
    /// Within what every store takes in one request.
    pub const CHUNK_BYTES: usize = 256 << 10;

    pub fn of(bytes: &[u8]) -> Blob {
        Blob(format!("{:x}-{}", Sha256::digest(bytes), bytes.len()))
    }

    /// The SHA-256, in hexadecimal.
    pub fn digest(&self) -> &str {
        self.0.split('-').next().unwrap_or_default()
    }

    pub fn chunks(&self) -> impl Iterator<Item = RecordId> {
        let length = self.0.rsplit('-').next().and_then(|length| length.parse::<u32>().ok()).unwrap_or(0) as usize;
        (0..length.div_ceil(Blob::CHUNK_BYTES))
            .map(|index| RecordId::new(Kind::Chunk, format!("{}/{index:05}", self.0)))
    }
}
