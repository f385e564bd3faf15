//! One job as its file states it, before its handler and that handler's defaults are known.

use crate::keys::{Key, Setter};
use crate::settings::Settings;

/// A spec's offsets count from the start of its section, so they hold when the text above it changes.
#[derive(Default)]
pub(crate) struct Spec {
    pub name: String,
    /// The offset of its `[[job]]` header, if it has one.
    pub at: Option<usize>,
    /// A hash of its text, to tell quickly that it has not changed.
    pub fingerprint: u64,
    pub broken: bool,
    /// The index of a fault outside this job's own keys that breaks it.
    pub cause: Option<usize>,
    /// The kind of job that it names, and where.
    pub kind: Option<(&'static str, usize)>,
    pub(super) assignments: Box<[Assignment]>,
}

pub(super) struct Assignment {
    pub key: &'static Key,
    pub at: usize,
    pub set: Setter,
}

impl Spec {
    pub fn apply(&self, settings: &mut Settings) {
        self.assignments.iter().for_each(|assignment| (assignment.set)(settings));
    }

    pub fn keys(&self) -> impl Iterator<Item = &'static Key> {
        self.assignments.iter().map(|assignment| assignment.key)
    }

    /// The offset at which `key` is set, if it is.
    pub fn place_of(&self, key: &str) -> Option<usize> {
        let assigned = self.assignments.iter().map(|assignment| (assignment.key.name, assignment.at));
        assigned.chain(self.kind).find(|(name, _)| *name == key).map(|(_, at)| at)
    }

    pub fn has_handler(&self) -> bool {
        self.kind.is_none_or(|(kind, _)| kind == "handler")
    }

    /// The `handler` key, as written.
    pub fn handler(&self) -> Option<String> {
        self.only("handler")?.handler
    }

    /// The `.ics` files in `except`, as written.
    pub fn calendars(&self) -> Vec<String> {
        self.only("except").map(|settings| settings.except.files).unwrap_or_default()
    }

    /// The defaults, and what this says of `key`.
    fn only(&self, key: &str) -> Option<Settings> {
        let assignment = self.assignments.iter().find(|assignment| assignment.key.name == key)?;
        let mut settings = Settings::default();
        (assignment.set)(&mut settings);
        Some(settings)
    }
}
