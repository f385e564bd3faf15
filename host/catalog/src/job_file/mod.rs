//! From the bytes of a job file to specs of its jobs and a list of its faults. No I/O.

mod defaults;
mod embedded;
mod fault;
mod merge;
mod reader;
mod sections;
mod spec;
mod suggest;
mod syntax;
mod text;

use std::collections::{HashMap, HashSet};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use toml::de::{DeTable, DeValue};
use wasmcron_model::text::clip;

pub use defaults::Defaults;
pub(crate) use embedded::read_defaults;
pub(crate) use fault::Fault;
use sections::Section;
pub(crate) use spec::Spec;
use text::Lines;
pub(crate) use text::decode;

use crate::values::{Value, check_name};

pub(crate) const MAX_BYTES: u64 = 64 << 20;
const MAX_JOBS: usize = 250_000;

#[derive(Default)]
pub(crate) struct JobFile {
    /// Each with the offset of its section, from which the spec's own offsets count.
    pub specs: Vec<(usize, Arc<Spec>)>,
    pub faults: Vec<Fault>,
    /// A fault may be hiding jobs, so one that is not among the specs may still be wanted.
    pub incomplete: bool,
    /// In a file with faults, whatever looks like the file name of a handler.
    pub mentions: HashSet<String>,
    lines: Lines,
}

impl JobFile {
    /// `stem` is the name of the job, unless the file has `[[job]]` tables. Jobs whose text is the same in the
    /// `previous` version of the file are shared with it, which saves the time and memory of a large file's reload.
    pub fn parse(stem: &str, bytes: Vec<u8>, previous: Option<&JobFile>) -> JobFile {
        let (text, fault) = text::decode(bytes);
        let mut file = JobFile { lines: Lines::of(&text), ..JobFile::default() };
        match fault {
            Some(fault) => file.fail(fault),
            None => file.read(stem, &text, &previous.map(JobFile::reusable).unwrap_or_default()),
        }
        if !file.faults.is_empty() {
            file.mentions = mentions(&text);
        }
        file
    }

    pub fn line(&self, at: Option<usize>) -> Option<usize> {
        at.map(|at| self.lines.number(at))
    }

    fn fail(&mut self, fault: Fault) {
        self.incomplete = true;
        self.faults.push(fault);
    }

    /// The sound specs that have a `[[job]]` section to themselves, by fingerprint.
    fn reusable(&self) -> HashMap<u64, &Arc<Spec>> {
        let sections = self.specs.chunk_by(|(a, _), (b, _)| a == b).filter(|_| !self.incomplete);
        let alone = sections.filter_map(|specs| match specs {
            [(_, spec)] if !spec.broken && spec.at.is_some() => Some((spec.fingerprint, spec)),
            _ => None,
        });
        alone.collect()
    }

    fn read(&mut self, stem: &str, text: &str, reusable: &HashMap<u64, &Arc<Spec>>) {
        let sections = sections::split(text, MAX_JOBS + 1);
        if let Some(excess) = sections.get(MAX_JOBS + 1) {
            return self.refuse_excess(excess.start);
        }
        let mut shared_cause = None;
        for (index, &section) in sections.iter().enumerate() {
            let fingerprint = fingerprint(section.text);
            if let Some(&spec) = reusable.get(&fingerprint).filter(|_| shared_cause.is_none()) {
                self.specs.push((section.start, spec.clone()));
                continue;
            }

            let (table, fault) = syntax::parse(section);
            if sections.len() == 1 && !table.contains_key("job") {
                return self.read_only_job(stem, section, &table, fault);
            }
            let mut strays = Vec::from_iter(fault);
            if strays.is_empty() {
                strays.extend(table.iter().filter_map(|(key, value)| stray(section, key, value.get_ref())));
            }
            let cause = if strays.is_empty() { shared_cause } else { Some(self.faults.len()) };
            strays.into_iter().for_each(|fault| self.fail(fault));
            if index == 0 {
                // What stands above the first job was probably meant for all of them.
                shared_cause = cause;
            }

            let jobs = table.get("job").and_then(|jobs| jobs.get_ref().as_array());
            for job in jobs.into_iter().flatten() {
                let at = Some(job.span().start);
                let spec = Spec { at, fingerprint, broken: cause.is_some(), cause, ..Spec::default() };
                self.read_listed_job(spec, section, job.get_ref());
            }
        }
        if let Some(&(start, _)) = self.specs.get(MAX_JOBS) {
            self.refuse_excess(start);
        }
    }

    fn refuse_excess(&mut self, at: usize) {
        (self.specs, self.faults) = Default::default();
        self.fail(Fault::new(at, format!("a file may hold {MAX_JOBS} jobs; move the rest to another file")));
    }

    fn read_only_job(&mut self, stem: &str, section: Section, table: &DeTable, fault: Option<Fault>) {
        let mut spec = Spec { name: stem.to_owned(), fingerprint: fingerprint(section.text), ..Spec::default() };
        // Bad syntax, or a table such as `[[jobs]]`, may be an attempt at many jobs.
        self.incomplete = fault.is_some() || table.values().any(|value| is_list_of_tables(value.get_ref()));
        let faults = fault.map_or_else(|| spec.read(section, table, false), |fault| vec![fault]);
        match check_name(stem) {
            Ok(()) => self.add(section, spec, faults),
            Err(message) => {
                self.faults.push(Fault { at: None, message: format!("{message}; rename the file"), job: None });
                self.faults.extend(faults);
            }
        }
    }

    fn read_listed_job(&mut self, mut spec: Spec, section: Section, job: &DeValue) {
        let at = section.start + spec.at.unwrap_or_default();
        let Some(table) = job.as_table() else {
            return self.fail(Fault::new(at, "a job must be a table; start each one with [[job]]"));
        };
        let name = match table.get("name") {
            Some(name) => Value { document: section.text, toml: name }
                .name()
                .map_err(|message| Fault::new(section.start + name.span().start, format!("name: {message}"))),
            None => Err(Fault::new(at, "this job has no name; add one, as in name = \"report\"")),
        };
        // What the parser salvages after a syntax error is not worth judging.
        let faults = if spec.broken { Vec::new() } else { spec.read(section, table, true) };
        match name {
            Ok(name) => self.add(section, Spec { name, ..spec }, faults),
            Err(_) if spec.broken => {}
            Err(fault) => {
                self.fail(fault);
                self.faults.extend(faults);
            }
        }
    }

    fn add(&mut self, section: Section, mut spec: Spec, faults: Vec<Fault>) {
        spec.broken |= !faults.is_empty();
        self.faults.extend(faults.into_iter().map(|fault| Fault { job: Some(spec.name.clone()), ..fault }));
        self.specs.push((section.start, Arc::new(spec)));
    }
}

/// The fault, if any, of a top-level key in a file of `[[job]]` tables.
fn stray(section: Section, key: &toml::Spanned<toml::de::DeString>, value: &DeValue) -> Option<Fault> {
    let name = clip(key.get_ref());
    let message = match value {
        DeValue::Array(_) if name == "job" => return None,
        _ if name == "job" || is_list_of_tables(value) => "start each job with [[job]], spelled just so".to_owned(),
        DeValue::Table(_) => format!("[{name}] belongs to no job; below a [[job]], write [job.{name}]"),
        _ => format!("{name:?} belongs to no job; in a file of [[job]] tables, set it in each one"),
    };
    Some(Fault::new(section.start + key.span().start, message))
}

fn is_list_of_tables(value: &DeValue) -> bool {
    value.as_array().and_then(|items| items.first()).is_some_and(|first| first.get_ref().is_table())
}

fn fingerprint(text: &str) -> u64 {
    let mut hasher = DefaultHasher::new();
    text.hash(&mut hasher);
    hasher.finish()
}

/// The stems of the words that end in `.wasm`, found without any help from the syntax.
fn mentions(text: &str) -> HashSet<String> {
    let words = text.split(['"', '\'', '“', '”', '‘', '’', '/', '\\', '=', '\n']);
    let stems =
        words.filter_map(|word| word.rsplit_once('.').filter(|(_, end)| end.trim().eq_ignore_ascii_case("wasm")));
    stems.map(|(stem, _)| stem.trim().to_owned()).collect()
}
