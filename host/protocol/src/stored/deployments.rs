//! Jobs that reach the hosts through the store. One record lists them all, so that one write can both drop a
//! release and delete the files that nothing else needs.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use wasmcron_model::{Change, Item, Kind, Record, RecordId, Time, Version, Write};

use super::encode;

/// The revision of a deployed job starts with this, and no other does.
pub const DEPLOYED: &str = "d-";

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Deployments {
    /// Each job's releases, the current one last.
    pub jobs: BTreeMap<String, Vec<Release>>,
    /// Each file in the store, and until when it stays even if no release names it.
    files: BTreeMap<Blob, Time>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Release {
    pub revision: String,
    pub at: Time,
    pub job_file: Blob,
    pub handler: Option<Blob>,
}

/// A file by its SHA-256 and its length: `HEX-BYTES`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Blob(String);

impl Blob {
    /// Within what every store takes in one request.
    pub const CHUNK_BYTES: usize = 256 << 10;

    pub fn of(bytes: &[u8]) -> Blob {
        Blob(format!("{:x}-{}", Sha256::digest(bytes), bytes.len()))
    }

    pub fn chunks(&self) -> impl Iterator<Item = RecordId> {
        let length = self.0.rsplit('-').next().and_then(|length| length.parse::<u32>().ok()).unwrap_or(0) as usize;
        (0..length.div_ceil(Blob::CHUNK_BYTES))
            .map(|index| RecordId::new(Kind::Chunk, format!("{}/{index:05}", self.0)))
    }
}

impl Release {
    pub fn files(&self) -> impl Iterator<Item = &Blob> {
        self.handler.iter().chain([&self.job_file])
    }
}

impl Deployments {
    pub const MAX_JOBS: usize = 1_000;
    /// The current one, and those that `rollback` can return to.
    pub const MAX_RELEASES: usize = 4;
    const UPLOAD_WITHIN: Duration = Duration::from_secs(3_600);

    pub fn id() -> RecordId {
        RecordId::new(Kind::Deployments, "list")
    }

    /// A record without a body that has the list's version, for hosts to watch.
    pub fn stamp_id() -> RecordId {
        RecordId::new(Kind::Deployments, "stamp")
    }

    pub fn current(&self, job: &str) -> Option<&Release> {
        self.jobs.get(job)?.last()
    }

    /// Protects a file while it is sent, and makes sure that an upload which breaks off is collected.
    pub fn reserve(&mut self, file: Blob, now: Time) {
        self.files.insert(file, now + Deployments::UPLOAD_WITHIN);
    }

    /// False if one of its files has been collected since it was reserved.
    pub fn release(&mut self, job: &str, release: Release) -> bool {
        if !release.files().all(|file| self.files.contains_key(file)) {
            return false;
        }
        self.files.extend(release.files().map(|file| (file.clone(), Time::EPOCH)));
        let releases = self.jobs.entry(job.to_owned()).or_default();
        releases.pop_if(|current| current.revision == release.revision);
        releases.push(release);
        releases.drain(..releases.len().saturating_sub(Deployments::MAX_RELEASES));
        true
    }

    /// It also deletes the files that are no longer needed.
    pub fn into_write(mut self, expect: Option<Version>, version: Version, now: Time) -> Write {
        let needed: BTreeSet<&Blob> = self.jobs.values().flatten().flat_map(Release::files).collect();
        let unused = self.files.extract_if(.., |file, until| *until <= now && !needed.contains(file));
        let deletions = unused.flat_map(|(file, _)| Vec::from_iter(file.chunks())).map(Change::Delete);
        let stamp = Change::Put(Record::plain(Deployments::stamp_id(), version, Vec::new()));
        let items = deletions.chain([stamp]).map(Item::Record).collect();
        Write::new(expect, Change::Put(Record::plain(Deployments::id(), version, encode(&self))), items)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn deleted(list: &Deployments, now: Time) -> usize {
        list.clone().into_write(None, Version(1), now).items.len() - 1
    }

    #[test]
    fn a_file_goes_with_the_last_release_that_names_it() {
        let (now, mut list) = (Time::EPOCH + Duration::from_secs(1), Deployments::default());
        let handler = Blob::of(&vec![0; Blob::CHUNK_BYTES + 1]);
        let release = Release { revision: "d-1".into(), at: now, job_file: Blob::of(b""), handler: Some(handler) };
        assert!(!list.release("a", release.clone()));

        release.files().for_each(|file| list.reserve(file.clone(), now));
        assert_eq!((deleted(&list, now), deleted(&list, now + Deployments::UPLOAD_WITHIN)), (0, 2));
        assert!(list.release("a", release.clone()) && list.release("b", release));
        list.jobs.remove("a");
        assert_eq!(deleted(&list, now), 0);
        list.jobs.remove("b");
        assert_eq!(deleted(&list, now), 2);
    }
}
