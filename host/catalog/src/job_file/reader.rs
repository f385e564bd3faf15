//! Fills a spec from its table, and says what is wrong with each key that has no place there.

use toml::de::DeTable;
use wasmcron_model::text::clip;

use super::sections::Section;
use super::spec::Assignment;
use super::{Fault, Spec, suggest};
use crate::keys::{self, Key};
use crate::settings::{KINDS, kind_of};
use crate::values::Value;

impl Spec {
    /// Takes the keys of a job's table. `listed` says that it is a `[[job]]`, whose name is read elsewhere.
    pub(super) fn read(&mut self, section: Section, table: &DeTable, listed: bool) -> Vec<Fault> {
        let mut reader = Reader { section, listed, assignments: Vec::new(), faults: Vec::new() };
        reader.read_table(table, None);
        self.kind = reader.read_kind(table);
        self.assignments = reader.assignments.into();
        reader.faults
    }

    /// Takes the keys of a table that is for jobs of every kind.
    pub(super) fn read_keys(&mut self, section: Section, table: &DeTable) -> Vec<Fault> {
        let mut reader = Reader { section, listed: false, assignments: Vec::new(), faults: Vec::new() };
        reader.read_table(table, None);
        self.assignments = reader.assignments.into();
        reader.faults
    }
}

struct Reader<'a> {
    section: Section<'a>,
    listed: bool,
    assignments: Vec<Assignment>,
    faults: Vec<Fault>,
}

impl Reader<'_> {
    fn read_table(&mut self, table: &DeTable, parent: Option<&str>) {
        for (key, toml) in table {
            let at = self.section.start + key.span().start;
            let leaf: &str = key.get_ref();
            let name = parent.map_or_else(|| leaf.to_owned(), |parent| format!("{parent}.{leaf}"));
            let value = Value { document: self.section.text, toml };
            let message = if let Some(key) = keys::find(&name) {
                self.assign(key, at, value);
                continue;
            } else if keys::is_table(&name) {
                match toml.get_ref().as_table() {
                    Some(table) => {
                        self.read_table(table, Some(&name));
                        continue;
                    }
                    None => format!("{name} is a table; write {} and put its keys below that", self.header(&name)),
                }
            } else if name == "name" && self.listed {
                continue;
            } else {
                self.refusal(&name, parent, leaf)
            };
            self.faults.push(Fault::new(at, message));
        }
    }

    fn read_kind(&mut self, table: &DeTable) -> Option<(&'static str, usize)> {
        let named = |kind| Some((kind, table.get_key_value(kind)?.0.span().start));
        let mut kinds: Vec<_> = KINDS.into_iter().filter_map(named).collect();
        kinds.sort_by_key(|(_, at)| *at);
        if let [(first, _), (second, at), ..] = kinds[..] {
            let message = format!("a job runs one thing, and this has both {first} and {second}; remove one");
            self.faults.push(Fault::new(self.section.start + at, message));
        }
        for Assignment { key, at, .. } in &self.assignments {
            if kind_of(key.name) == Some("command") && kinds.iter().all(|(kind, _)| *kind != "command") {
                let message = format!("{} is only for a job with a command; add one, or remove it", key.name);
                self.faults.push(Fault::new(self.section.start + at, message));
            }
        }
        kinds.first().copied()
    }

    fn assign(&mut self, key: &'static Key, at: usize, value: Value) {
        let faults = self.faults.len();
        match key.name {
            "env" => self.check_env(value),
            "labels" => self.check_labels(value),
            _ => {}
        }
        if self.faults.len() > faults {
            return;
        }
        match (key.read)(value) {
            Err(message) => self.faults.push(Fault::new(at, format!("{}: {message}", key.name))),
            // TOML itself does not see that "limits.fuel" in quotes and limits.fuel are one key.
            Ok(_) if self.assignments.iter().any(|earlier| earlier.key.name == key.name) => {
                self.faults.push(Fault::new(at, format!("{} is set twice; remove one", key.name)));
            }
            Ok(set) => self.assignments.push(Assignment { key, at: at - self.section.start, set }),
        }
    }

    /// Judges each variable on its own line. Any name is a valid variable, so a setting that slipped below
    /// `[env]` would otherwise be lost without a word.
    fn check_env(&mut self, env: Value) {
        let has_header = env.source().starts_with('[');
        for (key, toml) in env.toml.get_ref().as_table().into_iter().flatten() {
            let name: &str = key.get_ref();
            let unquoted = key.span().len() == name.len();
            let message = if has_header && unquoted && keys::is_top_level(name) {
                format!("{}, or write \"{name}\" in quotes if it is a variable", self.misplaced(name, "env"))
            } else if let Err(message) = (Value { toml, ..env }).variable(name) {
                format!("env: {message}")
            } else {
                continue;
            };
            self.faults.push(Fault::new(self.section.start + key.span().start, message));
        }
    }

    /// A setting that slipped below `[labels]` would leave the job without a host. `env = "prod"` is no setting.
    fn check_labels(&mut self, labels: Value) {
        let table = labels.toml.get_ref().as_table().filter(|_| labels.source().starts_with('['));
        for (key, toml) in table.into_iter().flatten() {
            let name: &str = key.get_ref();
            let unquoted = key.span().len() == name.len();
            if unquoted && keys::find(name).is_some_and(|key| (key.read)(Value { toml, ..labels }).is_ok()) {
                let message =
                    format!("{}, or write \"{name}\" in quotes if it is a label", self.misplaced(name, "labels"));
                self.faults.push(Fault::new(self.section.start + key.span().start, message));
            }
        }
    }

    fn refusal(&self, name: &str, parent: Option<&str>, leaf: &str) -> String {
        match parent {
            Some(table) if keys::is_top_level(leaf) || leaf == "name" => self.misplaced(leaf, table),
            None if name == "name" => "this job is named after its file; remove name, or put [[job]] above it".into(),
            _ => match suggest::nearest(name, leaf) {
                Some(known) => format!("unknown key {:?}; did you mean {known}?", clip(name)),
                None => format!("unknown key {:?}; the keys are {}", clip(name), suggest::siblings(parent)),
            },
        }
    }

    fn misplaced(&self, name: &str, table: &str) -> String {
        let header = self.header(table);
        format!("{name} is below {header}, so it counts as part of that table; move it above {header}")
    }

    fn header(&self, table: &str) -> String {
        if self.listed { format!("[job.{table}]") } else { format!("[{table}]") }
    }
}
