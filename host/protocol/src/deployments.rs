//! The next write to the deployed jobs. It keeps the change log and the files' reference counts in step with the
//! releases, and deletes a file in the write that drops its last reference.

use std::collections::BTreeMap;
use std::time::Duration;

use wasmcron_model::{Change, Item, Record, RecordId, Time, Version, Write};

use crate::Tokens;
use crate::stored::{
    Blob, DeploymentChange, DeploymentsHead, FileRecord, LogPosition, Releases, Unreadable, Upload, decode, encode,
};

/// A host that has missed more changes than this reads all jobs again.
const KEPT_CHANGES: u64 = 1_000;
const UPLOAD_WITHIN: Duration = Duration::from_secs(3_600);
const MAX_UPLOADS: usize = 256;
/// This bounds the chunks that one write deletes.
const MAX_COLLECTED_UPLOADS: usize = 4;

/// Read the head before any other record: then the write loses if one of those has changed since.
pub struct DeploymentsEdit {
    expect: Option<Version>,
    head: DeploymentsHead,
    now: Time,
    tokens: Tokens,
    version: Version,
    items: Vec<Item>,
    /// How many references each file gains.
    references: BTreeMap<Blob, i64>,
}

impl DeploymentsEdit {
    pub fn new(head: Option<&Record>, now: Time, mut tokens: Tokens) -> Result<DeploymentsEdit, Unreadable> {
        let (expect, head) = (head.map(|head| head.version), head.map(decode).transpose()?.unwrap_or_default());
        let (version, items, references) = (tokens.version(), Vec::new(), BTreeMap::new());
        let mut edit = DeploymentsEdit { expect, head, now, tokens, version, items, references };
        // An upload far in the future began while the store's clock was wrong.
        let broke_off = |upload: &mut Upload| now.since(upload.began).max(upload.began.since(now)) >= UPLOAD_WITHIN;
        let broken: Vec<Upload> = edit.head.uploads.extract_if(.., broke_off).take(MAX_COLLECTED_UPLOADS).collect();
        edit.count(broken.iter().flat_map(|upload| &upload.files), -1);
        Ok(edit)
    }

    pub fn now(&self) -> Time {
        self.now
    }

    /// Protects files while they are sent, and makes sure that they are collected if the upload breaks off.
    pub fn begin_upload(&mut self, id: u64, files: &[Blob]) {
        if self.head.uploads.len() >= MAX_UPLOADS {
            let oldest = self.head.uploads.remove(0);
            self.count(&oldest.files, -1);
        }
        self.count(files, 1);
        self.head.uploads.push(Upload { id, began: self.now, files: files.to_vec() });
    }

    /// Returns false if the upload has been collected, so that its files may lack chunks. Either way the files are
    /// deleted unless something else names them.
    pub fn end_upload(&mut self, id: u64, files: &[Blob]) -> bool {
        let was_open = self.head.uploads.extract_if(.., |upload| upload.id == id).next().is_some();
        self.count(files, -i64::from(was_open));
        was_open
    }

    /// `before` is what the store holds of the job.
    pub fn replace(&mut self, job: &str, before: &Releases, after: &Releases) {
        self.count(before.files(), -1);
        self.count(after.files(), 1);
        self.set(Releases::id(job), after.current().map(|_| encode(after)));

        let from = self.head.position;
        let to = LogPosition { sequence: from.sequence.wrapping_add(1), token: self.tokens.token() };
        let change = DeploymentChange { from, to, job: job.to_owned(), current: after.current().cloned() };
        self.set(DeploymentChange::id(to.sequence), Some(encode(&change)));
        if to.sequence > KEPT_CHANGES {
            self.set(DeploymentChange::id(to.sequence - KEPT_CHANGES), None);
        }
        self.head.position = to;
    }

    /// The records that [`DeploymentsEdit::into_write`] needs.
    pub fn files_to_read(&self) -> Vec<RecordId> {
        self.references.keys().map(FileRecord::id).collect()
    }

    /// `files` has one answer for each of [`DeploymentsEdit::files_to_read`], in order.
    pub fn into_write(mut self, files: &[Option<Record>]) -> Result<Write, Unreadable> {
        // A full store takes no new upload, but all that ends one or drops a release.
        let adds_references = self.references.values().any(|gained| *gained > 0);
        for ((file, gained), record) in std::mem::take(&mut self.references).into_iter().zip(files) {
            let stored: FileRecord = record.as_ref().map(decode).transpose()?.unwrap_or_default();
            let references = stored.references.saturating_add_signed(gained);
            if references == 0 {
                file.chunks().chain([FileRecord::id(&file)]).for_each(|id| self.set(id, None));
            } else if gained != 0 {
                self.set(FileRecord::id(&file), Some(encode(&FileRecord { references })));
            }
        }
        let head = Record::plain(DeploymentsHead::id(), self.version, encode(&self.head));
        Ok(Write { uses_reserve: !adds_references, ..Write::new(self.expect, Change::Put(head), self.items) })
    }

    fn count<'a>(&mut self, files: impl IntoIterator<Item = &'a Blob>, references: i64) {
        files.into_iter().for_each(|file| *self.references.entry(file.clone()).or_default() += references);
    }

    fn set(&mut self, id: RecordId, body: Option<Vec<u8>>) {
        self.items.push(Item::Record(match body {
            Some(body) => Change::Put(Record::plain(id, self.version, body)),
            None => Change::Delete(id),
        }));
    }
}

#[cfg(test)]
pub(crate) mod tests {
    use wasmcron_model::{Kind, Memory};

    use super::*;
    use crate::stored::Release;

    pub const HOUR: Duration = UPLOAD_WITHIN;

    pub fn commit<T>(store: &mut Memory, now: Time, change: impl FnOnce(&mut DeploymentsEdit) -> T) -> T {
        let head = store.get(&DeploymentsHead::id());
        let tokens = Tokens::new(head.map_or(0, |head| head.version.0.cast_unsigned()));
        let mut edit = DeploymentsEdit::new(head, now, tokens).unwrap();
        let result = change(&mut edit);
        let files: Vec<_> = edit.files_to_read().iter().map(|id| store.get(id).cloned()).collect();
        assert!(store.commit(&edit.into_write(&files).unwrap()));
        result
    }

    pub fn send_chunks(store: &mut Memory, file: &Blob) {
        for id in file.chunks() {
            store.commit(&Write::new(None, Change::Put(Record::plain(id, Version(1), Vec::new())), Vec::new()));
        }
    }

    fn begin(store: &mut Memory, now: Time, id: u64, file: &Blob) {
        commit(store, now, |edit| edit.begin_upload(id, std::slice::from_ref(file)));
        send_chunks(store, file);
    }

    fn released(file: &Blob) -> Releases {
        let (revision, job_file) = ("d-1".to_owned(), file.clone());
        let releases = vec![Release { revision, at: Time::EPOCH, job_file, handler: None, deployed_as: None }];
        Releases { releases, later: Vec::new() }
    }

    fn chunks_and_files(store: &Memory) -> (u64, u64) {
        (store.count(Kind::Chunk, ""), store.count(Kind::Deployments, "file/"))
    }

    #[test]
    fn a_file_goes_with_the_last_release_or_upload_that_names_it() {
        let (store, now, file) = (&mut Memory::default(), Time::EPOCH, Blob::of(&vec![0; Blob::CHUNK_BYTES + 1]));
        let (none, one, files) = (Releases::default(), released(&file), [file.clone()]);
        (0..3).for_each(|id| begin(store, now, id, &file));
        for (id, job) in [(0, "a"), (1, "b")] {
            commit(store, now, |edit| {
                assert!(edit.end_upload(id, &files));
                edit.replace(job, &none, &one);
            });
        }
        for job in ["a", "b"] {
            commit(store, now, |edit| edit.replace(job, &one, &none));
            assert_eq!(chunks_and_files(store), (2, 1));
        }
        assert!(commit(store, now, |edit| edit.end_upload(2, &files)));
        assert_eq!((chunks_and_files(store), store.count(Kind::Deployments, "job/")), ((0, 0), 0));
    }

    #[test]
    fn an_upload_that_broke_off_is_collected_after_an_hour_and_so_is_what_it_sends_later() {
        let (began, file) = (Time::EPOCH + 2 * HOUR, Blob::of(b"file"));
        for later in [began + HOUR, began - HOUR] {
            let store = &mut Memory::default();
            begin(store, began, 7, &file);
            commit(store, began + HOUR / 2, |_| ());
            assert_eq!(chunks_and_files(store), (1, 1));
            commit(store, later, |_| ());
            assert_eq!(chunks_and_files(store), (0, 0));

            send_chunks(store, &file);
            assert!(!commit(store, later, |edit| edit.end_upload(7, std::slice::from_ref(&file))));
            assert_eq!(chunks_and_files(store), (0, 0));
        }
    }

    #[test]
    fn the_change_log_and_the_uploads_are_bounded() {
        let (store, one) = (&mut Memory::default(), released(&Blob::of(b"")));
        for id in 0..=KEPT_CHANGES {
            commit(store, Time::EPOCH, |edit| edit.replace("a", &Releases::default(), &one));
            if id <= MAX_UPLOADS as u64 {
                begin(store, Time::EPOCH, id, &Blob::of(&id.to_be_bytes()));
            }
        }
        assert_eq!(store.count(Kind::Deployments, "change/"), KEPT_CHANGES);
        assert_eq!(store.count(Kind::Chunk, ""), MAX_UPLOADS as u64);
    }
}
