//! The UUIDs of this host's monitors, for the dashboard to show. The store has only their hashes.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use wasmcron_catalog::{Update, Work};

/// Clones share everything.
#[derive(Clone, Default)]
pub struct MonitorUuids(Arc<Mutex<HashMap<String, Arc<str>>>>);

impl MonitorUuids {
    pub fn get(&self, job: &str) -> Option<Arc<str>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).get(job).cloned()
    }

    pub(super) fn update(&self, Update { changed, removed, .. }: &Update) {
        let mut uuids = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        removed.iter().for_each(|name| drop(uuids.remove(name)));
        for job in changed {
            match &job.work {
                Work::Elsewhere { uuid: Some(uuid) } => uuids.insert(job.name.clone(), uuid.clone()),
                _ => uuids.remove(&job.name),
            };
        }
    }
}
