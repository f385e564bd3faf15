//! Which jobs the files define: each spec in a job file, and each `.wasm` that no job file speaks for.

use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use crate::directory::{CalendarFile, Directory, Kind, Tracked};
use crate::job_file::{Defaults, JobFile, Spec};

/// One file's definition of one job.
pub(crate) struct Claim<'a> {
    pub spec: Arc<Spec>,
    pub defaults: &'a Arc<Defaults>,
    /// The key and the path of the job file, or of a `.wasm` that has none.
    pub source: &'a Arc<Path>,
    pub path: &'a Path,
    pub file: Option<&'a JobFile>,
    /// The offset of the spec's section in `file`.
    start: usize,
    pub handler_file: Option<&'a Arc<Path>>,
    /// The `.ics` files that it names, or that its defaults do.
    pub calendars: Vec<&'a Tracked<Arc<CalendarFile>>>,
    /// None of its files is changing or compiling.
    pub settled: bool,
}

impl<'a> Claim<'a> {
    /// The claim of a file that is in no directory.
    pub fn apart(
        file: &'a JobFile,
        start: usize,
        spec: &Arc<Spec>,
        path: &'a Arc<Path>,
        defaults: &'a Arc<Defaults>,
    ) -> Claim<'a> {
        let (spec, file, calendars) = (spec.clone(), Some(file), Vec::new());
        Claim { spec, defaults, source: path, path, file, start, handler_file: None, calendars, settled: true }
    }

    pub fn calendar_digests(&self) -> impl Iterator<Item = &String> {
        self.calendars.iter().filter_map(|file| Some(&file.content.as_ref().ok()?.digest))
    }

    /// The line of an offset in the spec.
    pub fn line(&self, at: Option<usize>) -> Option<usize> {
        self.file?.line(Some(self.start + at?))
    }
}

pub(crate) struct Claims<'a> {
    /// The claims are sorted by name, so that rivals for one name are neighbours.
    pub all: Vec<Claim<'a>>,
    /// The handlers that job files name.
    pub named: HashSet<&'a Path>,
    /// A new `.wasm` is held back for a moment, and will be claimed without any further change.
    pub waiting: bool,
}

impl<'a> Claims<'a> {
    /// `runs_bare` tells whether the live job of a name is a `.wasm` without a job file. `in_use` are the handlers of
    /// live jobs with other names than theirs.
    pub fn collect(
        directory: &'a Directory,
        runs_bare: impl Fn(&str) -> bool,
        in_use: &HashSet<Arc<Path>>,
        now: Instant,
    ) -> Claims<'a> {
        let mut claims = Claims { all: Vec::new(), named: HashSet::new(), waiting: false };
        let defaults = &directory.defaults.defaults;
        let mut mentioned: HashSet<&str> = HashSet::new();
        for (source, tracked) in &directory.job_files {
            let Ok(parsed) = &tracked.content else { continue };
            mentioned.extend(parsed.file.mentions.iter().map(String::as_str));
            claims.named.extend(parsed.distinct_handlers().map(|handler| &**handler));
            claims.all.extend(parsed.file.specs.iter().zip(&parsed.handlers).map(|((start, spec), handler_file)| {
                let calendar = |path: String| directory.calendars.get(parsed.calendars.get(&path)?);
                let calendars: Vec<_> = spec.calendars().into_iter().filter_map(calendar).collect();
                Claim {
                    start: *start,
                    spec: spec.clone(),
                    defaults,
                    source,
                    path: &tracked.path,
                    file: Some(&parsed.file),
                    handler_file: handler_file.as_ref(),
                    settled: tracked.is_settled()
                        && handler_file.iter().all(|key| directory.handlers.get(key).is_some_and(|h| h.is_settled()))
                        && calendars.iter().all(|file| file.is_settled()),
                    calendars,
                }
            }));
        }

        let job_file_is_changing = directory.job_files.values().any(|file| !file.is_settled());
        for (source, tracked) in &directory.handlers {
            let spoken_for = claims.named.contains(&**source)
                || in_use.contains(source)
                || directory.job_files.contains_key(&*source.with_extension(Kind::JobFile.extension()));
            if !tracked.listed || spoken_for || (tracked.is_missing() && tracked.is_settled()) {
                continue;
            }
            let name = source.file_stem().unwrap_or_default().to_string_lossy();
            if !runs_bare(&name) {
                // It may be meant as the handler of a job file that is broken, or that came with it and is not read yet.
                let early = job_file_is_changing && now < tracked.changed + 2 * directory.quiet;
                claims.waiting |= early && tracked.is_settled();
                if early || mentioned.contains(&*name) {
                    continue;
                }
            }
            let mut spec = Spec::default();
            spec.name = name.into_owned();
            let (path, settled) = (&tracked.path, tracked.is_settled());
            claims.all.push(Claim {
                spec: Arc::new(spec),
                defaults,
                source,
                path,
                file: None,
                start: 0,
                handler_file: Some(source),
                calendars: Vec::new(),
                settled,
            });
        }

        claims.follow_defaults(directory);
        claims.all.sort_unstable_by(|a, b| {
            a.spec
                .name
                .cmp(&b.spec.name)
                .then_with(|| (a.source, a.start, a.spec.at).cmp(&(b.source, b.start, b.spec.at)))
        });
        claims
    }

    /// Has every claim wait for the defaults to settle, and gives their calendars to those that have no `except`.
    fn follow_defaults(&mut self, directory: &'a Directory) {
        let keys = directory.default_calendars();
        let calendars = Vec::from_iter(keys.iter().filter_map(|key| directory.calendars.get(key)));
        let has_except = |claim: &Claim| {
            let handler = claim.handler_file.and_then(|key| directory.handlers.get(key)?.content.as_ref().ok());
            handler.map(|it| &it.defaults).into_iter().chain([&*claim.spec]).any(|it| it.place_of("except").is_some())
        };
        for claim in &mut self.all {
            claim.settled &= !directory.defaults.is_changing;
            if !calendars.is_empty() && !has_except(claim) {
                claim.calendars.clone_from(&calendars);
                claim.settled &= calendars.iter().all(|file| file.is_settled());
            }
        }
    }

    pub fn find(&self, name: &str) -> Option<&Claim<'a>> {
        self.all.get(self.all.binary_search_by(|claim| claim.spec.name.as_str().cmp(name)).ok()?)
    }
}
