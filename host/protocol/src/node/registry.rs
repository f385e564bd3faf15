//! The jobs that this host holds.

use std::collections::BTreeMap;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use wasmcron_model::Name;

use crate::stored::{Catalog, LoadError};
use crate::{Definition, Route, Uptime};

#[derive(Default)]
pub(super) struct Registry {
    jobs: FxHashMap<Name, Loaded>,
    /// The last revision of removed jobs, since a file may be replaced by deleting it first.
    removed: BTreeMap<Name, String>,
    /// `None` until the jobs directory has been read.
    pub catalog: Option<Arc<Catalog>>,
    /// How many of the jobs go to the least busy host.
    least_busy: usize,
}

pub(super) struct Loaded {
    pub definition: Arc<Definition>,
    /// The host saw the job's file change to this revision, and has yet to make it the current one.
    pub changed_to: bool,
    pub standing: Standing,
}

/// How a revision that this host holds stands to the job's current one.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Standing {
    Unknown,
    Current,
    /// The revision had been superseded before this host loaded it, as in a rollback that starts new hosts with old files.
    /// `behind` is the place of the revision that was current then.
    Newcomer {
        since: Uptime,
        behind: u64,
    },
    /// This host has seen the revision being superseded.
    Superseded,
}

impl Standing {
    pub fn stands_by(self) -> bool {
        matches!(self, Standing::Newcomer { .. } | Standing::Superseded)
    }
}

impl Registry {
    pub fn update(&mut self, changed: Vec<(String, Arc<Definition>)>, removed: &[String], errors: Vec<LoadError>) {
        let is_least_busy = |definition: &Definition| usize::from(definition.policy.route == Route::LeastBusy);
        let mut revisions = Vec::new();
        for name in removed {
            revisions.push((name.clone(), None));
            let held = self.jobs.remove_entry(name.as_str());
            self.least_busy -= held.as_ref().map_or(0, |(_, loaded)| is_least_busy(&loaded.definition));
            self.removed.extend(held.map(|(name, loaded)| (name, loaded.definition.revision.clone())));
        }
        for (name, definition) in changed {
            revisions.push((name.clone(), Some(definition.revision.clone())));
            let name = Name::from(name);
            let held = self.jobs.remove(&name);
            self.least_busy -= held.as_ref().map_or(0, |loaded| is_least_busy(&loaded.definition));
            self.least_busy += is_least_busy(&definition);
            let pending = held.as_ref().is_some_and(|loaded| loaded.changed_to);
            let unchanged = held.as_ref().filter(|loaded| loaded.definition.revision == definition.revision);
            let standing = unchanged.map_or(Standing::Unknown, |loaded| loaded.standing);
            let before = held.map(|loaded| loaded.definition.revision.clone()).or_else(|| self.removed.remove(&name));
            let changed_to = pending || before.is_some_and(|revision| revision != definition.revision);
            self.jobs.insert(name, Loaded { definition, changed_to, standing });
        }
        self.catalog = Some(Arc::new(self.catalog.take().unwrap_or_default().updated(revisions, errors)));
    }

    /// Whether other hosts need to know how busy this one is.
    pub fn any_least_busy(&self) -> bool {
        self.least_busy > 0
    }

    pub fn count(&self) -> usize {
        self.jobs.len()
    }

    pub fn get(&self, job: &str) -> Option<&Loaded> {
        self.jobs.get(job)
    }

    pub fn get_mut(&mut self, job: &str) -> Option<&mut Loaded> {
        self.jobs.get_mut(job)
    }

    pub fn holds(&self, job: &str, revision: &str) -> bool {
        self.get(job).is_some_and(|loaded| loaded.definition.revision == revision)
    }
}
