//! The jobs that this host holds.

use std::collections::BTreeMap;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use wasmcron_model::Name;

use crate::stored::{CatalogRecord, LoadError};
use crate::{Definition, Route};

#[derive(Default)]
pub(super) struct Offers {
    jobs: FxHashMap<Name, Offer>,
    /// The last revision of removed jobs, since a file may be replaced by deleting it first.
    removed: BTreeMap<Name, String>,
    /// `None` until the jobs directory has been read.
    pub catalog: Option<Arc<CatalogRecord>>,
    /// Whether other hosts need to know how busy this one is.
    pub any_least_busy: bool,
}

pub(super) struct Offer {
    pub definition: Arc<Definition>,
    /// The host saw the job's file change to this revision, and has yet to make it the current one.
    pub changed_to: bool,
    pub standing_by: bool,
}

impl Offers {
    pub fn update(&mut self, changed: Vec<(String, Arc<Definition>)>, removed: &[String], errors: Vec<LoadError>) {
        for name in removed {
            let held = self.jobs.remove_entry(name.as_str());
            self.removed.extend(held.map(|(name, offer)| (name, offer.definition.revision.clone())));
        }
        for (name, definition) in changed {
            let name = Name::from(name);
            let held = self.jobs.remove(&name);
            let pending = held.as_ref().is_some_and(|offer| offer.changed_to);
            let before = held.map(|offer| offer.definition.revision.clone()).or_else(|| self.removed.remove(&name));
            let changed_to = pending || before.is_some_and(|revision| revision != definition.revision);
            self.jobs.insert(name, Offer { definition, changed_to, standing_by: false });
        }
        self.any_least_busy = self.jobs.values().any(|offer| offer.definition.policy.route == Route::LeastBusy);
        let revisions = self.jobs.iter().map(|(name, offer)| (name.to_string(), offer.definition.revision.clone()));
        self.catalog = Some(Arc::new(CatalogRecord::new(revisions.collect(), errors)));
    }

    pub fn count(&self) -> usize {
        self.jobs.len()
    }

    pub fn get(&self, job: &str) -> Option<&Offer> {
        self.jobs.get(job)
    }

    pub fn get_mut(&mut self, job: &str) -> Option<&mut Offer> {
        self.jobs.get_mut(job)
    }

    pub fn holds(&self, job: &str, revision: &str) -> bool {
        self.get(job).is_some_and(|offer| offer.definition.revision == revision)
    }
}
