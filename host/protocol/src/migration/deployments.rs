//! Format 1 kept all deployed jobs and their files in one list, beside an empty stamp that had the list's version.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use wasmcron_model::{Change, Item, Kind, Record, RecordId, Time, Write};

use crate::stored::{
    Blob, DeploymentsHead, FileRecord, LogPosition, Release, Releases, Unreadable, Upload, decode, encode,
};

const RECORDS_IN_A_WRITE: usize = 256;
const UPLOAD_WITHIN: Duration = Duration::from_secs(3_600);

#[derive(Serialize, Deserialize)]
struct List {
    jobs: BTreeMap<String, Vec<Release>>,
    /// Each file in the store, and until when it stays even if no release names it.
    files: BTreeMap<Blob, Time>,
}

pub fn list_id() -> RecordId {
    RecordId::new(Kind::Deployments, "list")
}

fn stamp_id() -> RecordId {
    RecordId::new(Kind::Deployments, "stamp")
}

/// The writes that turn the record with [`list_id`] into format 2. Commit them one at a time, in order, and before any
/// deploy. Each is conditional on the stamp, which the last one deletes with the list. So they may be repeated from
/// the start after a crash, and one that loses shows that another host has finished.
pub fn writes(list: &Record) -> Result<Vec<Write>, Unreadable> {
    let (List { jobs, files }, version) = (decode(list)?, list.version);
    let put = |id, body| Item::Record(Change::Put(Record::plain(id, version, body)));

    let (mut items, mut references) = (Vec::new(), BTreeMap::<Blob, u64>::new());
    for (job, releases) in jobs.into_iter().filter(|(_, releases)| !releases.is_empty()) {
        let releases = Releases { releases, later: Vec::new() };
        releases.files().for_each(|file| *references.entry(file.clone()).or_default() += 1);
        items.push(put(Releases::id(&job), encode(&releases)));
    }
    let unreleased = files.into_iter().filter(|(file, _)| !references.contains_key(file));
    let upload =
        |(id, (file, until)): (u64, (Blob, Time))| Upload { id, began: until - UPLOAD_WITHIN, files: vec![file] };
    let uploads: Vec<Upload> = (0..).zip(unreleased).map(upload).collect();
    references.extend(uploads.iter().flat_map(|upload| &upload.files).map(|file| (file.clone(), 1)));
    let count = |(file, references)| put(FileRecord::id(&file), encode(&FileRecord { references }));
    items.extend(references.into_iter().map(count));

    let guard = Change::Put(Record::plain(stamp_id(), version, Vec::new()));
    let piece = |items: &[Item]| Write::new(Some(version), guard.clone(), items.to_vec());
    let head = DeploymentsHead { position: LogPosition { sequence: 0, token: version.0.cast_unsigned() }, uploads };
    let last = vec![put(DeploymentsHead::id(), encode(&head)), Item::Record(Change::Delete(list_id()))];
    let last = Write::new(Some(version), Change::Delete(stamp_id()), last);
    Ok(items.chunks(RECORDS_IN_A_WRITE).map(piece).chain([last]).collect())
}

#[cfg(test)]
mod tests {
    use serde_json::{Map, json};
    use wasmcron_model::{Memory, Version};

    use super::*;
    use crate::deployments::tests::{HOUR, commit, send_chunks};

    #[test]
    fn the_list_becomes_records_after_a_crash_at_any_point_and_late_writes_change_nothing() {
        let (now, handler, broken) = (Time::EPOCH + HOUR, Blob::of(b"handler"), Blob::of(b"broken"));
        let names: Vec<String> = (0..300).map(|number| format!("job-{number}")).collect();
        let (mut jobs, mut files) =
            (Map::new(), BTreeMap::from([(handler.clone(), Time::EPOCH), (broken, now + HOUR)]));
        for name in &names {
            let job_file = Blob::of(name.as_bytes());
            let release = |revision| json!({"revision": revision, "at": now, "job_file": job_file, "handler": handler});
            jobs.insert(name.clone(), json!([release("d-1"), release("d-2")]));
            files.insert(job_file, Time::EPOCH);
        }
        let list = Record::plain(list_id(), Version(5), encode(&json!({"jobs": jobs, "files": files})));
        let stamp = Item::Record(Change::Put(Record::plain(stamp_id(), list.version, Vec::new())));
        let writes = writes(&list).unwrap();
        assert_eq!(writes.len(), 4);

        for crash in 0..writes.len() {
            let store = &mut Memory::default();
            store.commit(&Write::new(None, Change::Put(list.clone()), vec![stamp.clone()]));
            files.keys().for_each(|file| send_chunks(store, file));
            assert!(writes[..crash].iter().chain(&writes).all(|write| store.commit(write)));
            assert!(store.get(&list_id()).is_none());

            for name in &names {
                assert!(handler.chunks().all(|chunk| store.get(&chunk).is_some()));
                let releases: Releases = decode(store.get(&Releases::id(name)).unwrap()).unwrap();
                assert_eq!((releases.releases.len(), &*releases.current().unwrap().revision), (2, "d-2"));
                commit(store, now, |edit| edit.replace(name, &releases, &Releases::default()));
            }
            assert!(writes.iter().all(|late| !store.commit(late)));
            assert_eq!(store.count(Kind::Chunk, ""), 1);
            commit(store, now + HOUR, |_| ());
            assert_eq!((store.count(Kind::Chunk, ""), store.count(Kind::Deployments, "file/")), (0, 0));
        }
    }
}
