//! Which version of each job runs: the one that its files describe or, failing that, the last good one.

use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use wasmcron_model::Name;
use wasmcron_schedule::{Calendar, IcsError};

use crate::claims::{Claim, Claims};
use crate::directory::{Directory, FileError, Kind};
use crate::problem::Report;
use crate::settings::{Conflict, Settings, kind_of};
use crate::values::check_name;
use crate::{Job, Problem, links};

/// What has changed since the last update.
#[derive(Debug, Default)]
pub struct Update {
    /// New jobs, and jobs with a new revision or file. At start they may be spread over several updates.
    pub changed: Vec<Arc<Job>>,
    pub removed: Vec<String>,
    /// All current problems, not only the new ones.
    pub problems: Vec<Problem>,
}

#[derive(Default)]
pub(crate) struct Resolver {
    live: HashMap<Name, Arc<Job>>,
    /// The next pass may come out differently, even if no file is read before it.
    pub unfinished: bool,
    /// What is wrong with the links between jobs, as of the last pass that found every job's files settled.
    pub bad_links: Vec<Problem>,
}

enum Verdict {
    Keep,
    Replace(Box<Job>),
    Remove,
}

impl Resolver {
    /// What differs from the last pass, in order of name.
    pub fn resolve(&mut self, directory: &Directory, now: Instant) -> Update {
        let in_use = self.handlers_in_use();
        let runs_bare = |name: &str| self.live.get(name).is_some_and(|job| job.is_bare());
        let claims = Claims::collect(directory, runs_bare, &in_use, now);
        let mut pass = Pass { directory, report: Report::default(), first_use: HashMap::new() };
        pass.report_files();

        let (mut changed, mut removed, mut definitions) = (Vec::new(), Vec::new(), HashMap::new());
        let mut files: HashMap<&Path, Arc<Path>> = HashMap::new();
        for rivals in claims.all.chunk_by(|a, b| a.spec.name == b.spec.name) {
            let name = &rivals[0].spec.name;
            match pass.judge(rivals, self.live.get(name.as_str()).map(Arc::as_ref)) {
                Verdict::Keep => {}
                Verdict::Remove => removed.push(name.clone()),
                Verdict::Replace(mut job) => {
                    // Jobs that differ only in name need one copy.
                    let first = definitions.entry(job.definition.revision.clone()).or_insert(job.definition.clone());
                    if *first == job.definition {
                        job.definition = first.clone();
                    }
                    job.file = files.entry(rivals[0].path).or_insert(job.file).clone();
                    let job: Arc<Job> = job.into();
                    let old = self.live.insert(name.into(), job.clone());
                    if old.is_none_or(|old| old.definition.revision != job.definition.revision || old.file != job.file)
                    {
                        changed.push(job);
                    }
                }
            }
        }
        for job in self.live.values().filter(|job| claims.find(&job.name).is_none()) {
            // A job file names this job's `.wasm`, but has not yet got a job to run on it.
            let awaits_heir = job.is_bare()
                && claims.named.contains(&*job.source)
                && !in_use.contains(&job.source)
                && directory.handlers.get(&job.source).is_some_and(|file| !file.is_missing());
            if !pass.may_still_define(job) && !awaits_heir {
                removed.push(job.name.clone());
            }
        }
        removed.sort_unstable();
        removed.iter().for_each(|name| drop(self.live.remove(name.as_str())));

        self.unfinished = claims.waiting || self.handlers_in_use() != in_use;
        if !claims.waiting && claims.all.iter().all(|claim| claim.settled) && directory.next_due().is_none() {
            self.bad_links = links::check(&claims, &self.live);
        }
        let mut problems = pass.report.into_problems();
        problems.extend(directory.defaults.problems.iter().chain(directory.outage(now)).cloned());
        Update { changed, removed, problems }
    }

    /// The handlers of live jobs that are not named after them.
    fn handlers_in_use(&self) -> HashSet<Arc<Path>> {
        let mut seen = HashSet::new();
        let handlers = self.live.values().filter_map(|job| Some((&job.name, job.handler_file.as_ref()?)));
        let borrowed = handlers.filter(|(name, file)| file.file_stem() != Some(name.as_ref())).map(|(_, file)| file);
        borrowed.filter(|file| seen.insert(Arc::as_ptr(file))).cloned().collect()
    }
}

struct Pass<'a> {
    directory: &'a Directory,
    report: Report,
    /// The line on which a job file's missing handler is reported, so that its jobs share one problem.
    first_use: HashMap<(&'a Path, &'a Path), Option<usize>>,
}

impl<'a> Pass<'a> {
    /// The problems that files have by themselves.
    fn report_files(&mut self) {
        let Directory { root, job_files, handlers, .. } = self.directory;
        for file in job_files.values() {
            match &file.content {
                Ok(parsed) => {
                    for fault in &parsed.file.faults {
                        let line = parsed.file.line(fault.at);
                        self.report.add(root.show(&file.path), line, &fault.message, fault.job.as_deref());
                    }
                }
                Err(error) => self.report_unusable(&file.path, error, None),
            }
        }
        for file in handlers.values() {
            if let Err(error) = &file.content {
                self.report_unusable(&file.path, error, None);
            }
        }
    }

    fn report_unusable(&mut self, path: &Path, error: &FileError, job: Option<&str>) {
        if let FileError::Invalid(message) | FileError::Unreadable(message) = error {
            self.report.add(self.directory.root.show(path), None, message, job);
        }
    }

    fn report(&mut self, claim: &Claim, line: Option<usize>, message: &str) {
        self.report.add(self.directory.root.show(claim.path), line, message, Some(&claim.spec.name));
    }

    /// Whether the job file of a live job is changing, or too broken to say that the job is gone.
    fn may_still_define(&mut self, job: &Job) -> bool {
        let key = job.source.with_extension(Kind::JobFile.extension());
        let Some(file) = self.directory.job_files.get(&*key) else { return false };
        match &file.content {
            Err(error) => self.report_unusable(&file.path, error, Some(&job.name)),
            Ok(parsed) if parsed.file.incomplete => {
                if let Some(fault) = parsed.file.faults.iter().find(|fault| fault.job.is_none()) {
                    let (path, line) = (self.directory.root.show(&file.path), parsed.file.line(fault.at));
                    self.report.add(path, line, &fault.message, Some(&job.name));
                }
            }
            Ok(_) => return !file.is_settled(),
        }
        true
    }

    fn judge(&mut self, rivals: &[Claim<'a>], live: Option<&Job>) -> Verdict {
        let moved = live.filter(|job| rivals.iter().all(|claim| *claim.source != job.source));
        if moved.is_some_and(|job| !job.is_bare() && self.may_still_define(job)) || rivals.iter().any(|c| !c.settled) {
            return Verdict::Keep;
        }
        let [first, others @ ..] = rivals else { return Verdict::Keep };
        for claim in others {
            let line = first.line(first.spec.at).map(|line| format!(":{line}")).unwrap_or_default();
            let (name, path) = (&claim.spec.name, self.directory.root.show(first.path));
            let message = format!("the job {name:?} is also defined in {}{line}; rename one of them", path.display());
            self.report(claim, claim.line(claim.spec.at), &message);
            self.build(claim, None);
        }
        let verdict = self.build(first, live);
        if others.is_empty() { verdict } else { Verdict::Keep }
    }

    fn build(&mut self, claim: &Claim<'a>, live: Option<&Job>) -> Verdict {
        let spec = &claim.spec;
        let handler = match claim.handler_file.map(|key| self.directory.handlers.get(key)) {
            Some(None) => return Verdict::Keep,
            handler => handler.flatten(),
        };
        let handler_path = handler.map_or(claim.path, |handler| &handler.path);
        if let Some(file) = claim.file
            && let Some(fault) = spec.cause.and_then(|index| file.faults.get(index))
        {
            self.report(claim, file.line(fault.at), &fault.message);
        }
        if let Err(message) = check_name(&spec.name) {
            self.report.add(self.directory.root.show(claim.path), None, &format!("{message}; rename the file"), None);
            return Verdict::Keep;
        }
        let compiled = handler.map(|handler| handler.content.as_ref()).transpose();
        if !spec.broken && live.zip(compiled.ok()).is_some_and(|(job, compiled)| job.is_made_from(claim, compiled)) {
            return Verdict::Keep;
        }

        // Even a job that cannot load has its schedule checked, so that one round of fixes is enough.
        let mut settings = Settings::of(claim.defaults, compiled.ok().flatten(), spec);
        let mut conflicts = settings.combine();
        let calendars = self.read_calendars(claim, &settings);
        conflicts.extend(settings.make_calendar(&calendars).err());
        let is_sound = !spec.broken && conflicts.is_empty() && calendars.len() == claim.calendars.len();
        // A key that is broken would only be reported again, as missing.
        for conflict in conflicts.iter().filter(|conflict| !spec.broken || kind_of(conflict.keys[0]).is_none()) {
            self.report_conflict(claim, &settings, handler_path, conflict);
        }
        match compiled {
            Ok(_) if !is_sound => Verdict::Keep,
            Ok(compiled) => Job::new(claim, compiled, settings, &self.directory.root)
                .map_or(Verdict::Keep, |job| Verdict::Replace(Box::new(job))),
            Err(FileError::Missing) => {
                self.report_missing(claim);
                // To delete a job's code is to stop it. To name the wrong file is a mistake like any other.
                let deleted = live.is_some_and(|job| job.handler_file.as_ref() == claim.handler_file);
                if deleted { Verdict::Remove } else { Verdict::Keep }
            }
            Err(error) => {
                self.report_unusable(handler_path, error, Some(&spec.name));
                Verdict::Keep
            }
        }
    }

    /// What each of the job's `.ics` files excepts. One that cannot be used is reported and left out.
    fn read_calendars(&mut self, claim: &Claim, settings: &Settings) -> Vec<Calendar> {
        let mut calendars = Vec::new();
        for file in &claim.calendars {
            let (path, job) = (self.directory.root.show(&file.path), Some(claim.spec.name.as_str()));
            match file.content.as_ref().map(|content| content.in_zone(settings.zone())) {
                Ok(Ok(calendar)) => calendars.push(calendar),
                Ok(Err(IcsError { line, message })) => self.report.add(path, Some(line), &message, job),
                Err(FileError::Missing) => {
                    let message = format!("{} does not exist; add it, or correct the path", path.display());
                    let conflict = Conflict { keys: vec!["except"], message: format!("except: {message}") };
                    self.report_conflict(claim, settings, claim.path, &conflict);
                }
                Err(error) => self.report_unusable(&file.path, error, job),
            }
        }
        calendars
    }

    fn report_conflict(&mut self, claim: &Claim, settings: &Settings, handler: &Path, conflict: &Conflict) {
        if let Some(problem) = claim.defaults.blame(&claim.spec.name, settings, conflict) {
            return self.report.add_problem(problem);
        }
        match conflict.keys.iter().find_map(|key| claim.spec.place_of(key)) {
            Some(at) => self.report(claim, claim.line(Some(at)), &conflict.message),
            None => {
                let message = format!("in its embedded defaults, {}", conflict.message);
                self.report.add(self.directory.root.show(handler), None, &message, Some(&claim.spec.name));
            }
        }
    }

    fn report_missing(&mut self, claim: &Claim<'a>) {
        let (at, Some(handler_file)) = (claim.spec.place_of("handler"), claim.handler_file) else { return };
        if at.is_none() && claim.spec.broken {
            // The key that names the handler may be the broken one.
            return;
        }
        let line = claim.line(at.or(claim.spec.at));
        let line = *self.first_use.entry((claim.source, handler_file)).or_insert(line);
        let handler = self.directory.root.show(handler_file);
        let message = format!("the handler {} does not exist; add it, or set handler to its path", handler.display());
        self.report(claim, line, &message);
    }
}
