//! Follows the jobs that are deployed through the store. It has a thread and a connection of its own, since a
//! handler may take long to fetch.

use std::collections::{BTreeMap, HashMap};
use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::sync::Semaphore;
use tokio::task::{AbortHandle, JoinSet};
use tokio::time::{Interval, MissedTickBehavior};
use wasmcron_catalog::{Compiled, Defaults, DefaultsFile, DefaultsReading, Handlers, Job, Permits, Problem, Update};
use wasmcron_protocol::stored::{Blob, LogPosition, Release};

use super::{LoopSender, Message, Source, Vitals};
use crate::control::{self, Changes, Control};

const LOOK_EVERY: Duration = Duration::from_secs(1);
/// A deploy wakes a host that rests, so this matters only if no wake-up comes.
const LOOK_AT_REST_EVERY: Duration = Duration::from_secs(5);
/// Jobs that load in quick succession reach the coordinator together, so that it publishes its catalog once.
const REPORT_EVERY: Duration = Duration::from_millis(100);
/// This bounds the memory that handlers take on their way.
const MAX_HANDLER_FETCHES: usize = 4;
const MAX_JOB_FILE_FETCHES: usize = 16;

struct Loader {
    control: Control,
    handlers: Handlers,
    permits: Permits,
    handler_turns: Semaphore,
    job_file_turns: Semaphore,
}

type Loaded = (String, Release, Result<Job, Vec<Problem>>);

struct Follower {
    loader: Arc<Loader>,
    to_loop: LoopSender,
    defaults_file: DefaultsFile,
    defaults: DefaultsReading,
    /// The watcher of a jobs directory reports what is wrong with the defaults, if the host has one.
    has_directory: bool,
    wanted: HashMap<String, (Release, AbortHandle)>,
    loading: JoinSet<Loaded>,
    /// What the coordinator has yet to hear of each job. `None` removes the job.
    unreported: BTreeMap<String, Option<Result<Job, Vec<Problem>>>>,
}

pub fn follow(
    store: wasmcron_store::Options,
    defaults_file: DefaultsFile,
    has_directory: bool,
    handlers: Handlers,
    permits: Permits,
    vitals: Vitals,
    to_loop: LoopSender,
) -> io::Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let follow = async move {
        let control = Control::new(wasmcron_store::open_lazily(store.clone()), store.namespace);
        let [handler_turns, job_file_turns] = [MAX_HANDLER_FETCHES, MAX_JOB_FILE_FETCHES].map(Semaphore::new);
        let loader = Arc::new(Loader { control, handlers, permits, handler_turns, job_file_turns });
        let (defaults, wanted, loading, unreported) = Default::default();
        Follower { loader, to_loop, defaults_file, defaults, has_directory, wanted, loading, unreported }
            .run(vitals)
            .await;
    };
    std::thread::Builder::new().name("deployed".to_owned()).spawn(move || runtime.block_on(follow)).map(drop)
}

fn every(period: Duration) -> Interval {
    let mut ticks = tokio::time::interval(period);
    ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
    ticks
}

impl Follower {
    async fn run(mut self, vitals: Vitals) {
        let mut looked = Instant::now();
        let (mut looks, mut reports, mut position) = (every(LOOK_EVERY), every(REPORT_EVERY), LogPosition::default());
        loop {
            tokio::select! {
                Some(loaded) = self.loading.join_next() => loaded.into_iter().for_each(|loaded| self.accept(loaded)),
                _ = reports.tick(), if !self.unreported.is_empty() => self.report(),
                _ = looks.tick() => {
                    self.follow_defaults();
                    if (!vitals.is_resting() || looked.elapsed() >= LOOK_AT_REST_EVERY)
                        && let Ok(changes) = self.loader.control.deployment_changes(position).await
                    {
                        (position, looked) = (changes.position, Instant::now());
                        self.apply(changes);
                    }
                }
            }
        }
    }

    /// Loads every job again if the defaults have changed.
    fn follow_defaults(&mut self) {
        let before = std::mem::replace(&mut self.defaults, self.defaults_file.look(Instant::now()));
        if !self.has_directory && before.problems != self.defaults.problems {
            let update = Update { problems: self.defaults.problems.clone(), ..Update::default() };
            self.to_loop.send(Message::Catalog(Source::Directory, update));
        }
        if !Arc::ptr_eq(&before.defaults, &self.defaults.defaults) {
            let wanted = Vec::from_iter(self.wanted.iter().map(|(name, (release, _))| (name.clone(), release.clone())));
            wanted.into_iter().for_each(|(name, release)| self.load(name, release));
        }
    }

    fn load(&mut self, name: String, release: Release) {
        let load = self.loader.clone().load(name.clone(), release.clone(), self.defaults.defaults.clone());
        self.wanted.insert(name, (release, self.loading.spawn(load))).inspect(|(_, older)| older.abort());
    }

    fn apply(&mut self, Changes { mut jobs, lists_all, .. }: Changes) {
        if lists_all {
            for name in self.wanted.keys() {
                jobs.entry(name.clone()).or_insert(Ok(None));
            }
        }
        for (name, current) in jobs {
            match current {
                Ok(Some(release)) if self.wanted.get(&name).is_some_and(|(wanted, _)| *wanted == release) => {}
                Ok(Some(release)) => self.load(name, release),
                Ok(None) => {
                    self.wanted.remove(&name).inspect(|(_, task)| task.abort());
                    self.unreported.insert(name, None);
                }
                Err(unreadable) => {
                    let problem = Problem::of_job(&name, format!("{name}.toml"), &unreadable.to_string());
                    self.unreported.insert(name, Some(Err(vec![problem])));
                }
            }
        }
    }

    fn accept(&mut self, (name, release, loaded): Loaded) {
        if self.wanted.get(&name).is_some_and(|(wanted, _)| *wanted == release) {
            // A failure keeps the job's last version going, so the coordinator must first hear what that is.
            if loaded.is_err() && self.unreported.contains_key(&name) {
                self.report();
            }
            self.unreported.insert(name, Some(loaded));
        }
    }

    fn report(&mut self) {
        let mut update = Update::default();
        for (name, loaded) in std::mem::take(&mut self.unreported) {
            match loaded {
                Some(Ok(job)) => update.changed.push(Arc::new(job)),
                Some(Err(problems)) => update.problems.extend(problems),
                None => update.removed.push(name),
            }
        }
        self.to_loop.send(Message::Catalog(Source::Store, update));
    }
}

impl Loader {
    async fn load(self: Arc<Loader>, name: String, release: Release, defaults: Arc<Defaults>) -> Loaded {
        let file = PathBuf::from(format!("{name}.toml"));
        let parts = async {
            let turn = self.job_file_turns.acquire().await;
            let text = String::from_utf8_lossy(&self.fetch(&release.job_file).await?).into_owned();
            drop(turn);
            match &release.handler {
                Some(handler) => Ok((text, Some(self.compile(handler, file.with_extension("wasm")).await?))),
                None => Ok((text, None)),
            }
        };
        let job = parts.await.map_err(|why: String| vec![Problem::of_job(&name, &file, &why)]);
        let name_in_file = release.deployed_as.as_ref().unwrap_or(&name);
        let mut job =
            job.and_then(|(text, handler)| wasmcron_catalog::unpack(name_in_file, &text, &defaults, handler.as_ref()));
        match &mut job {
            Ok(job) => {
                (job.name, job.file) = (name.clone(), file.into());
                self.permits.confine(job);
            }
            Err(problems) => problems.iter_mut().for_each(|problem| problem.jobs = vec![name.clone()]),
        }
        (name, release, job)
    }

    async fn compile(&self, file: &Blob, shown: PathBuf) -> Result<Arc<Compiled>, String> {
        let _turn = self.handler_turns.acquire().await;
        if let Some(compiled) = self.handlers.get(file.digest()) {
            return Ok(compiled);
        }
        let (bytes, handlers) = (self.fetch(file).await?, self.handlers.clone());
        let compiled = tokio::task::spawn_blocking(move || handlers.compile(&shown, &bytes)).await;
        compiled.map_err(|_| "the compiler crashed on its handler")?
    }

    async fn fetch(&self, file: &Blob) -> Result<Vec<u8>, String> {
        loop {
            match self.control.download(file).await {
                Err(control::Error::Store(_)) => tokio::time::sleep(LOOK_EVERY).await,
                fetched => return fetched.map_err(|error| error.to_string()),
            }
        }
    }
}
