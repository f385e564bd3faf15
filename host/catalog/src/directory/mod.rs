//! What the jobs directory holds, kept up to date by comparing each file's `stat` with the last one.
//!
//! Polling needs no events from the file system, and sees through any arrangement of symlinks.

mod calendar;
mod defaults;
mod disk;
mod loader;
mod tracked;

use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

pub(crate) use calendar::CalendarFile;
pub use defaults::{DefaultsFile, DefaultsReading};
pub(crate) use disk::{FileError, Kind};
pub(crate) use loader::Loaded;
use loader::{Loader, Request};
use tracked::State;
pub(crate) use tracked::{Files, Tracked};

use crate::handlers::{Compiled, Handlers};
use crate::job_file::{self, JobFile};
use crate::paths::Root;
use crate::problem::Problem;

/// How long a host lets a changed file rest. With the pauses of its watcher, this keeps a reload under two seconds.
pub(crate) const QUIET: Duration = Duration::from_millis(650);

pub(crate) struct Directory {
    pub root: Root,
    /// How long a file must stay the same before it is read. Zero for a single look.
    pub quiet: Duration,
    pub job_files: Files<Parsed>,
    /// The `.wasm` files of the directory, and any other file that a job names as its handler.
    pub handlers: Files<Arc<Compiled>>,
    /// The `.ics` files that jobs name.
    pub calendars: Files<Arc<CalendarFile>>,
    pub defaults: DefaultsReading,
    defaults_file: DefaultsFile,
    /// Since when, and why, the directory cannot be listed. Its files count as unchanged meanwhile.
    outage: Option<(Instant, Problem)>,
    loader: Loader,
}

pub(crate) struct Parsed {
    pub file: JobFile,
    /// The key of each spec's handler, if it is of a kind that has one.
    pub handlers: Vec<Option<Arc<Path>>>,
    /// The key of each `.ics` file, by its path as written.
    pub calendars: HashMap<String, Arc<Path>>,
}

impl Directory {
    /// What arrives at `deliver` must be passed to [`Directory::accept`].
    pub fn open(
        root: Root,
        quiet: Duration,
        defaults_file: DefaultsFile,
        handlers: Handlers,
        deliver: impl Fn(Loaded) + Send + Sync + 'static,
    ) -> Result<Directory, Problem> {
        let loader = Loader::new(handlers, deliver);
        let (job_files, handlers, calendars) = Default::default();
        let defaults = DefaultsReading { defaults: defaults_file.current(), ..DefaultsReading::default() };
        let mut this =
            Directory { root, quiet, job_files, handlers, calendars, defaults, defaults_file, outage: None, loader };
        this.scan(Instant::now());
        this.job_files.values_mut().for_each(|file| file.backdate(quiet));
        this.handlers.values_mut().for_each(|file| file.backdate(quiet));
        this.outage.take().map_or(Ok(this), |(_, problem)| Err(problem))
    }

    /// Notes which files have changed. Reads none.
    pub fn scan(&mut self, now: Instant) {
        match disk::list(&self.root, &self.defaults.defaults.path) {
            Ok(listing) => {
                self.outage = None;
                tracked::observe_all(&mut self.job_files, listing.job_files, now);
                tracked::observe_all(&mut self.handlers, listing.handlers, now);
                tracked::observe_all(&mut self.calendars, HashMap::new(), now);
            }
            Err(error) => {
                let since = self.outage.as_ref().map_or(now, |(since, _)| *since);
                self.outage = Some((since, self.root.unreadable(&error)));
            }
        }
    }

    /// An outage that lasts longer than a swap of the directory does.
    pub fn outage(&self, now: Instant) -> Option<&Problem> {
        self.outage.as_ref().filter(|(since, _)| now >= *since + self.quiet).map(|(_, problem)| problem)
    }

    /// When the next changed file will have been quiet for long enough.
    pub fn next_due(&self) -> Option<Instant> {
        let job_files = self.job_files.values().filter_map(|file| file.due(self.quiet));
        let handlers = self.handlers.values().filter_map(|file| file.due(self.quiet));
        let calendars = self.calendars.values().filter_map(|file| file.due(self.quiet));
        job_files.chain(handlers).chain(calendars).min().filter(|_| self.outage.is_none())
    }

    pub fn is_compiling(&self) -> bool {
        self.loader.is_busy()
    }

    /// Reads the files that were quiet at `now`, the time of the last scan, and says whether there were any.
    pub fn read_quiet_files(&mut self, now: Instant) -> bool {
        let have_defaults_changed = !self.quiet.is_zero() && self.follow_defaults(now);
        if self.next_due().is_none_or(|due| due > now) {
            return have_defaults_changed;
        }
        // First the known handlers, to compile while job files are parsed; then the ones that those name.
        self.compile_quiet_handlers(now);
        self.parse_quiet_job_files(now);
        self.track_named_handlers(now);
        self.compile_quiet_handlers(now);
        self.track_named_calendars(now);
        self.parse_quiet_calendars(now);
        true
    }

    /// Takes a compiled handler, unless its file has changed again.
    pub fn accept(&mut self, loaded: Loaded, now: Instant) {
        self.loader.finish(&loaded);
        let file = self.handlers.get_mut(&loaded.key);
        if let Some(file) = file.filter(|file| file.state == State::Compiling && file.stamp == Ok(loaded.version)) {
            file.settle(loaded.result);
            recheck(file, self.quiet, now);
        }
    }

    /// Tells whether a look at the defaults finds anything new.
    fn follow_defaults(&mut self, now: Instant) -> bool {
        let before = std::mem::replace(&mut self.defaults, self.defaults_file.look(now));
        let has_changed = before != self.defaults;
        if has_changed {
            self.track_named_calendars(now);
        }
        has_changed
    }

    /// The keys of the `.ics` files in the defaults' `except`.
    pub fn default_calendars(&self) -> Vec<Arc<Path>> {
        self.defaults.defaults.spec.calendars().into_iter().map(|path| self.root.resolve(path).into()).collect()
    }

    fn compile_quiet_handlers(&mut self, now: Instant) {
        for (key, file) in quiet_files(&mut self.handlers, self.quiet, now) {
            match file.stamp.clone() {
                Ok(version) => {
                    file.state = State::Compiling;
                    self.loader.request(Request { key: key.clone(), path: file.path.clone(), version });
                }
                Err(error) => file.settle(Err(error)),
            }
        }
    }

    fn parse_quiet_job_files(&mut self, now: Instant) {
        for (key, file) in quiet_files(&mut self.job_files, self.quiet, now) {
            let bytes = file.stamp.clone().and_then(|_| disk::read(&file.path, job_file::MAX_BYTES));
            let previous = file.content.as_ref().ok().map(|parsed| &parsed.file);
            file.settle(bytes.map(|bytes| parse(&self.root, key, bytes, previous)));
            recheck(file, self.quiet, now);
        }
        self.job_files.retain(|_, file| !(file.is_settled() && file.is_missing()));
    }

    /// Follows the handlers that jobs name, wherever they are, and forgets the ones that nobody needs.
    fn track_named_handlers(&mut self, now: Instant) {
        let parsed = self.job_files.values().filter_map(|file| file.content.as_ref().ok());
        let named: HashSet<&Arc<Path>> = parsed.flat_map(Parsed::distinct_handlers).collect();
        self.handlers
            .retain(|key, file| named.contains(key) || file.listed && !(file.is_settled() && file.is_missing()));
        for key in named {
            self.handlers.entry(key.clone()).or_insert_with(|| Tracked::named(key, self.quiet, now));
        }
    }

    fn track_named_calendars(&mut self, now: Instant) {
        let parsed = self.job_files.values().filter_map(|file| file.content.as_ref().ok());
        let by_default = self.default_calendars();
        let named: HashSet<&Arc<Path>> =
            parsed.flat_map(|parsed| parsed.calendars.values()).chain(&by_default).collect();
        self.calendars.retain(|key, _| named.contains(key));
        for key in named {
            self.calendars.entry(key.clone()).or_insert_with(|| Tracked::named(key, self.quiet, now));
        }
    }

    fn parse_quiet_calendars(&mut self, now: Instant) {
        for (_, file) in quiet_files(&mut self.calendars, self.quiet, now) {
            let bytes = file.stamp.clone().and_then(|_| disk::read(&file.path, calendar::MAX_BYTES));
            file.settle(bytes.map(|bytes| Arc::new(CalendarFile::parse(bytes))));
            recheck(file, self.quiet, now);
        }
    }
}

impl Parsed {
    /// The file's handlers, without the repeats that follow each other, which are most.
    pub fn distinct_handlers(&self) -> impl Iterator<Item = &Arc<Path>> {
        let is_same =
            |a: &Option<Arc<Path>>, b: &Option<_>| a.as_ref().zip(b.as_ref()).is_some_and(|(a, b)| Arc::ptr_eq(a, b));
        self.handlers.chunk_by(is_same).flat_map(|same| &same[0])
    }
}

fn parse(root: &Root, key: &Path, bytes: Vec<u8>, previous: Option<&JobFile>) -> Parsed {
    let file = JobFile::parse(&key.file_stem().unwrap_or_default().to_string_lossy(), bytes, previous);
    let mut resolved: HashMap<Option<String>, Arc<Path>> = HashMap::new();
    let handlers = file.specs.iter().map(|(_, spec)| {
        let handler = resolved.entry(spec.handler()).or_insert_with_key(|written| match written {
            Some(written) => {
                let path = root.resolve(written);
                if path.parent() == Some(&root.absolute) { Kind::Handler.key(&path) } else { path }.into()
            }
            None => key.with_extension(Kind::Handler.extension()).into(),
        });
        spec.has_handler().then(|| handler.clone())
    });
    let written: HashSet<String> = file.specs.iter().flat_map(|(_, spec)| spec.calendars()).collect();
    let calendars = written.into_iter().map(|path| (path.clone(), root.resolve(path).into())).collect();
    Parsed { handlers: handlers.collect(), calendars, file }
}

fn quiet_files<T>(
    files: &mut Files<T>,
    quiet: Duration,
    now: Instant,
) -> impl Iterator<Item = (&Arc<Path>, &mut Tracked<T>)> {
    files.iter_mut().filter(move |(_, file)| file.due(quiet).is_some_and(|due| due <= now))
}

/// A file that changed while it was read must not count as read. A single look has no later chance, and takes it.
fn recheck<T>(file: &mut Tracked<T>, quiet: Duration, now: Instant) {
    if !quiet.is_zero() && file.stamp.is_ok() {
        let stamp = disk::stamp(&file.path);
        if stamp != file.stamp {
            file.observe(stamp, now);
        }
    }
}
