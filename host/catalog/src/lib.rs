//! A jobs directory in, validated jobs and compiled handlers out.
//!
//! Each module uses only those below it.
//!
//! | module | job |
//! |---|---|
//! | `watch` | repeats a load on a thread, and reports the differences |
//! | `bundle` | reads a job that travels through the store |
//! | `permits` | says what a host allows |
//! | `resolve` | decides which version of each job runs |
//! | `links` | checks what jobs say of each other |
//! | `job` | a job that is ready to run |
//! | `claims` | says which jobs the files define |
//! | `directory` | follows the files, and reads each one once it is quiet |
//! | `handlers` | has each handler compiled once, by a compiler that the caller supplies |
//! | `job_file` | turns a file's bytes into specs of jobs, or into defaults for all |
//! | `keys` | the table of a job file's keys |
//! | `values` | reads the value of a key |
//! | `settings` | a job's settings, and the rules between them |
//! | `work`, `paths`, `problem` | what a job runs, where its files are, and what is wrong with it |
//!
//! This crate is internal to the `wasmcron` binary: its Rust API may change in any release.

mod bundle;
mod claims;
mod directory;
mod handlers;
mod job;
mod job_file;
mod keys;
mod links;
mod paths;
mod permits;
mod problem;
mod resolve;
mod settings;
#[cfg(test)]
mod tests;
mod values;
mod watch;
mod work;

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

pub use bundle::{Bundle, needs_handler, pack, preview, unpack};
pub use directory::{DefaultsFile, DefaultsReading};
use directory::{Directory, Kind};
pub use handlers::{Compiled, Handlers};
pub use job::Job;
pub use job_file::Defaults;
pub use keys::schema;
use paths::Root;
pub use permits::Permits;
pub use problem::Problem;
use resolve::Resolver;
pub use resolve::Update;
pub use values::check_name;
pub use watch::{Watcher, watch};
pub use work::Work;

/// The jobs that loaded, by name, and what is wrong with the others or between them, by file and line.
#[derive(Debug)]
pub struct Catalog {
    pub jobs: Vec<Arc<Job>>,
    pub problems: Vec<Problem>,
    /// What may not be as its author expects, but keeps no job from loading.
    pub notes: Vec<Problem>,
}

/// Reads a jobs directory once. Fails only if the directory itself cannot be read.
pub fn load(dir: &Path, defaults: &DefaultsFile, handlers: &Handlers) -> Result<Catalog, Problem> {
    load_root(Root::directory(dir)?, defaults, handlers)
}

/// Reads one job file, or one `.wasm` with the job file beside it.
pub fn load_file(file: &Path, defaults: &DefaultsFile, handlers: &Handlers) -> Catalog {
    let root = match std::fs::metadata(file) {
        Err(error) => Err(Problem::new(file, format!("cannot read this file: {error}"))),
        Ok(_) if Kind::of(file).is_none() => Err(Problem::new(file, "expected a .wasm handler or a .toml job file")),
        Ok(_) => Root::around(file),
    };
    root.and_then(|root| load_root(root, defaults, handlers)).unwrap_or_else(|problem| Catalog {
        jobs: Vec::new(),
        problems: vec![problem],
        notes: Vec::new(),
    })
}

fn load_root(root: Root, defaults: &DefaultsFile, handlers: &Handlers) -> Result<Catalog, Problem> {
    let is_whole = root.only.is_none();
    let (sender, results) = mpsc::channel();
    let mut directory = Directory::open(root, Duration::ZERO, defaults.clone(), handlers.clone(), move |loaded| {
        drop(sender.send(loaded))
    })?;
    directory.read_quiet_files(Instant::now());
    while directory.is_compiling()
        && let Ok(loaded) = results.recv()
    {
        directory.accept(loaded, Instant::now());
    }
    let mut resolver = Resolver::default();
    let Update { changed: jobs, mut problems, .. } = resolver.resolve(&directory, Instant::now());
    if is_whole {
        problems.append(&mut resolver.bad_links);
    }
    let (mut notes, now) =
        (problem::Report::default(), wasmcron_model::Time::EPOCH + std::time::UNIX_EPOCH.elapsed().unwrap_or_default());
    for file in directory.calendars.values() {
        for (line, message) in file.content.iter().flat_map(|calendar| calendar.notes(now)) {
            notes.add(directory.root.show(&file.path), line, &message, None);
        }
    }
    Ok(Catalog { jobs, problems, notes: notes.into_problems() })
}

/// The names that a directory's files use, whether or not those load.
pub fn job_names(dir: &Path) -> BTreeSet<String> {
    let mut names = BTreeSet::new();
    for path in std::fs::read_dir(dir).into_iter().flatten().flatten().map(|entry| entry.path()) {
        let stem = path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
        match Kind::of(&path).filter(|_| path.is_file()) {
            Some(Kind::Handler) => drop(names.insert(stem)),
            Some(Kind::JobFile) => {
                let file = job_file::JobFile::parse(&stem, std::fs::read(&path).unwrap_or_default(), None);
                names.extend(file.specs.iter().map(|(_, spec)| spec.name.clone()));
            }
            None => {}
        }
    }
    names
}

/// A file's text, from any of the encodings that a job file may have.
pub fn decode_text(bytes: Vec<u8>) -> Result<String, String> {
    match job_file::decode(bytes) {
        (text, None) => Ok(text),
        (text, Some(fault)) => {
            let before = text.bytes().take(fault.at.unwrap_or(0));
            Err(format!("line {}: {}", before.filter(|byte| *byte == b'\n').count() + 1, fault.message))
        }
    }
}
