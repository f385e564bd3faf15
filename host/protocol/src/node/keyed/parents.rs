//! The copies of jobs' records that keyed cursors go by. A host reads them only while it has keyed cursors to work on.

use std::collections::BTreeMap;
use std::sync::Arc;

use wasmcron_model::{Name, RecordId};

use crate::node::entry::Entry;
use crate::node::pace::INTERVAL;
use crate::node::{MAX_BATCH_READS, Node, Purpose, Request};
use crate::stored::{Cursor, JobRecord, Parent, StoredJob, decode, job_of};
use crate::{Found, Read};

impl Node {
    /// The job as it was last read, which is good enough to record how an attempt ended.
    pub(in crate::node) fn parent(&self, address: &str) -> Option<&Arc<Parent>> {
        self.keyed.get(address)?.parent.as_ref()
    }

    /// Whether the job was read so lately that a slot or an attempt may go by it.
    pub(in crate::node) fn knows_parent(&self, address: &str) -> bool {
        self.keyed.get(address).and_then(|job| job.read_at).is_some_and(|at| self.now < at + Parent::CURRENT_FOR)
    }

    /// Reads the job again before its copy ceases to be current, so that steady work never waits for it. A copy that
    /// keeps this host from starting runs is read with each poll, so that they start as soon as the job's own would.
    pub(super) fn keep_parent_current(&mut self, address: &str) {
        let read_at = self.keyed.get(address).and_then(|job| job.read_at);
        let age = if self.can_start_keyed(address) { Parent::CURRENT_FOR / 2 } else { INTERVAL / 2 };
        if read_at.is_none_or(|at| self.now >= at + age) {
            self.keyed.to_read.insert(job_of(address).into());
        }
    }

    /// If the job's copy is not current, the entry is planned again when it is.
    pub(in crate::node) fn require_parent(&mut self, id: &RecordId, entry: &mut Entry) {
        self.keep_parent_current(&id.key);
        if !self.knows_parent(&id.key) && !std::mem::replace(&mut entry.awaits_parent, true) {
            self.keyed.entry(&id.key).readers.push(id.clone());
        }
    }

    pub(super) fn read_parents(&mut self) {
        if self.keyed.to_read.is_empty() || self.pending.values().any(|it| matches!(it, Purpose::Parents(_))) {
            return;
        }
        // Those that were read longest ago go first, since the others ask again at once.
        let mut names = Vec::from_iter(self.keyed.to_read.iter().cloned());
        names.sort_by_key(|name| self.keyed.get(name).and_then(|job| job.read_at));
        names.truncate(MAX_BATCH_READS / 2);
        let ids = names.iter().flat_map(|name| [JobRecord::id(name), Cursor::id(name)]).collect();
        self.ask(Request::Read(Read::Get(ids)), Purpose::Parents(names));
    }

    pub(in crate::node) fn learn_parents(&mut self, names: Vec<Name>, found: &Found) {
        let found = BTreeMap::from_iter(found.records.iter().map(|record| (&record.id, record)));
        for name in names {
            let stored = found.get(&JobRecord::id(&name)).map(|record| decode::<StoredJob>(record)).transpose();
            let stored = stored.map_err(|unreadable| self.report(unreadable)).ok().flatten();
            let own = found.get(&Cursor::id(&name)).and_then(|record| decode(record).ok());
            self.keyed.to_read.remove(&name);
            let job = self.keyed.entry(&name);
            let parent = stored.as_ref().and_then(StoredJob::job).map(|job| Parent::new(job.clone(), own));
            let copies = job.parent.as_ref().zip(parent.as_ref());
            let has_changed = copies.is_some_and(|(old, new)| old.job.generation != new.job.generation);
            job.parent = parent;
            job.read_at = Some(self.now);
            for id in std::mem::take(&mut job.readers) {
                self.touch(&id).awaits_parent = false;
            }
            // The last poll's cursors were planned by the old copy.
            if has_changed {
                self.poll_at_once();
            }
        }
    }
}
