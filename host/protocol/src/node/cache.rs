//! A node's entries, by their records' ids.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;
use wasmcron_model::{Kind, Name, RecordId};

use super::entry::Entry;

/// The hash has no random seed, so that a simulation replays exactly.
#[derive(Default)]
pub(super) struct Cache {
    all: FxHashMap<RecordId, Box<Entry>>,
    /// Those of kind `Run`, which sort by their job.
    runs: BTreeSet<RecordId>,
}

impl Cache {
    pub fn get(&self, id: &RecordId) -> Option<&Entry> {
        self.all.get(id).map(Box::as_ref)
    }

    pub fn get_mut(&mut self, id: &RecordId) -> Option<&mut Entry> {
        self.all.get_mut(id).map(Box::as_mut)
    }

    pub fn get_or(&mut self, id: &RecordId, new: fn() -> Entry) -> &mut Entry {
        if !self.all.contains_key(id) {
            self.runs.extend((id.kind == Kind::Run).then(|| id.clone()));
            self.all.insert(id.clone(), Box::new(new()));
        }
        self.all.get_mut(id).expect("it is there, or was just put there")
    }

    pub fn remove(&mut self, id: &RecordId) {
        self.all.remove(id);
        self.runs.remove(id);
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = (&RecordId, &mut Entry)> {
        self.all.iter_mut().map(|(id, entry)| (id, &mut **entry))
    }

    pub fn runs_of(&self, job: &str) -> impl Iterator<Item = (&RecordId, &Entry)> {
        // A slash is followed by a zero in byte order.
        let bound = |last: &str| RecordId::new(Kind::Run, Name::from_iter([job, last]));
        self.runs.range(bound("/")..bound("0")).filter_map(|id| Some((id, self.get(id)?)))
    }
}
