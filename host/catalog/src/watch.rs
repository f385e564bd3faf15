//! Hot reload: the thread that polls the directory, and decides when there is enough to tell.

use std::collections::HashSet;
use std::path::Path;
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread;
use std::time::{Duration, Instant};

use crate::directory::{DefaultsFile, Directory, Loaded, QUIET};
use crate::handlers::Handlers;
use crate::paths::Root;
use crate::problem::Problem;
use crate::resolve::{Resolver, Update};

/// The pause between scans grows with their cost, so that polling takes a small share of a core.
const PAUSE_PER_SCAN_TIME: u32 = 50;
const MIN_PAUSE: Duration = Duration::from_millis(200);
const MAX_PAUSE: Duration = Duration::from_secs(1);
/// How long what is ready waits for handlers that are still compiling, to share an update with them.
const BATCH: Duration = Duration::from_millis(200);
/// How long the first update waits for something to put in it.
const FIRST_UPDATE_WITHIN: Duration = Duration::from_secs(1);

/// Stops the watching when dropped. It does not wait for an update that is already under way.
#[derive(Debug)]
pub struct Watcher(Sender<Event>);

impl Drop for Watcher {
    fn drop(&mut self) {
        let _ = self.0.send(Event::Stop);
    }
}

enum Event {
    Loaded(Loaded),
    Stop,
}

/// Calls `on_update` from another thread: once at start, even with nothing, and then whenever something changes.
pub fn watch(
    dir: &Path,
    defaults: DefaultsFile,
    handlers: Handlers,
    on_update: impl FnMut(Update) + Send + 'static,
) -> Result<Watcher, Problem> {
    let (sender, events) = mpsc::channel();
    let watcher = Watcher(sender.clone());
    let deliver = move |loaded| drop(sender.send(Event::Loaded(loaded)));
    let directory = Directory::open(Root::directory(dir)?, QUIET, defaults, handlers, deliver)?;
    let poller = Poller {
        directory,
        resolver: Resolver::default(),
        started: Instant::now(),
        stale: None,
        outage: None,
        told: None,
    };
    match thread::Builder::new().name("catalog".into()).spawn(move || poller.run(&events, on_update)) {
        Ok(_) => Ok(watcher),
        Err(error) => Err(Problem::new(dir, format!("cannot start a thread to watch this directory: {error}"))),
    }
}

struct Poller {
    directory: Directory,
    resolver: Resolver,
    started: Instant,
    /// Since when the directory has held something that the resolver has not seen.
    stale: Option<Instant>,
    /// The directory's outage, as of the last scan.
    outage: Option<Problem>,
    /// The problems of the last update, if there was one.
    told: Option<Vec<Problem>>,
}

impl Poller {
    fn run(mut self, events: &Receiver<Event>, mut on_update: impl FnMut(Update)) {
        let mut next_scan = self.started;
        loop {
            let wake = self.stale.map_or(next_scan, |since| next_scan.min(since + BATCH));
            match events.recv_timeout(wake.saturating_duration_since(Instant::now())) {
                Ok(Event::Stop) => return,
                Ok(Event::Loaded(loaded)) => {
                    self.directory.accept(loaded, Instant::now());
                    self.stale.get_or_insert_with(Instant::now);
                }
                Err(_) => {}
            }
            if Instant::now() >= next_scan {
                next_scan = self.scan();
            }
            if self.stale.is_some_and(|since| !self.directory.is_compiling() || since.elapsed() >= BATCH) {
                self.stale = None;
                if let Some(update) = self.update() {
                    on_update(update);
                }
            }
        }
    }

    /// Returns the time of the next scan.
    fn scan(&mut self) -> Instant {
        let now = Instant::now();
        self.directory.scan(now);
        let cost = now.elapsed();
        let outage = self.directory.outage(now).cloned();
        let outage_changed = std::mem::replace(&mut self.outage, outage) != self.outage;
        if self.directory.read_quiet_files(now) || outage_changed || self.resolver.unfinished || self.told.is_none() {
            self.stale.get_or_insert(now);
        }

        let pause = if self.resolver.unfinished { MIN_PAUSE } else { cost * PAUSE_PER_SCAN_TIME };
        let regular = now + pause.clamp(MIN_PAUSE, MAX_PAUSE);
        // Files that fall quiet at nearly the same time share a scan.
        let soonest = Instant::now() + cost.max(MIN_PAUSE / 4);
        self.directory.next_due().map_or(regular, |due| due.min(regular)).max(soonest)
    }

    fn update(&mut self) -> Option<Update> {
        let warned: HashSet<String> = self.resolver.bad_links.iter().map(Problem::to_string).collect();
        let update = self.resolver.resolve(&self.directory, Instant::now());
        for problem in self.resolver.bad_links.iter().map(Problem::to_string).filter(|text| !warned.contains(text)) {
            tracing::warn!("{problem}");
        }
        let worth_telling = match &self.told {
            _ if !update.changed.is_empty() || !update.removed.is_empty() => true,
            Some(problems) => *problems != update.problems,
            None => {
                let pending = self.directory.is_compiling() || self.directory.next_due().is_some();
                !pending || self.started.elapsed() >= FIRST_UPDATE_WITHIN
            }
        };
        worth_telling.then(|| self.told = Some(update.problems.clone())).map(|()| update)
    }
}
