//! Follows the jobs that are deployed through the store. It has a thread and a connection of its own, since a
//! handler may take long to fetch.

use std::collections::{BTreeMap, HashMap};
use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use tokio::task::{AbortHandle, JoinSet};
use wasmcron_catalog::{Compiled, Handlers, Job, Permits, Problem, Update};
use wasmcron_protocol::stored::{Blob, Deployments, Release};

use super::{Mailbox, Message, Source};
use crate::control::{self, Control};

const LOOK_EVERY: Duration = Duration::from_secs(1);
/// It bounds the memory that handlers take on their way.
const MAX_FETCHES: usize = 4;

struct Loader {
    control: Control,
    handlers: Handlers,
    permits: Permits,
    turns: tokio::sync::Semaphore,
}

type Loaded = (String, Release, Result<Job, Vec<Problem>>);

struct Follower {
    loader: Arc<Loader>,
    mailbox: Mailbox,
    wanted: HashMap<String, (Release, AbortHandle)>,
    loading: JoinSet<Loaded>,
    problems: BTreeMap<String, Vec<Problem>>,
}

pub fn follow(
    store: wasmcron_store::Options,
    handlers: Handlers,
    permits: Permits,
    mailbox: Mailbox,
) -> io::Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let follow = async move {
        let control = Control::new(wasmcron_store::open_lazily(store.clone()), store.namespace);
        let turns = tokio::sync::Semaphore::new(MAX_FETCHES);
        let loader = Arc::new(Loader { control, handlers, permits, turns });
        let (wanted, loading, problems) = Default::default();
        Follower { loader, mailbox, wanted, loading, problems }.run().await;
    };
    std::thread::Builder::new().name("deployed".to_owned()).spawn(move || runtime.block_on(follow)).map(drop)
}

impl Follower {
    async fn run(mut self) {
        let (control, mut seen) = (self.loader.control.clone(), None);
        let mut looks = tokio::time::interval(LOOK_EVERY);
        looks.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
        loop {
            tokio::select! {
                Some(loaded) = self.loading.join_next() => loaded.into_iter().for_each(|loaded| self.accept(loaded)),
                _ = looks.tick() => {
                    if control.deployments_version().await.is_ok_and(|version| version != seen)
                        && let Ok((version, list)) = control.deployments().await
                    {
                        seen = version;
                        self.want(&list);
                    }
                }
            }
        }
    }

    fn want(&mut self, list: &Deployments) {
        let gone = self.wanted.extract_if(|name, _| list.current(name).is_none());
        let removed: Vec<String> = gone.inspect(|(_, (_, task))| task.abort()).map(|(name, _)| name).collect();
        self.problems.retain(|name, _| list.current(name).is_some());
        for (name, release) in list.jobs.keys().filter_map(|name| Some((name, list.current(name)?))) {
            if self.wanted.get(name).is_none_or(|(wanted, _)| wanted != release) {
                let task = self.loading.spawn(self.loader.clone().load(name.clone(), release.clone()));
                self.wanted.insert(name.clone(), (release.clone(), task)).inspect(|(_, older)| older.abort());
            }
        }
        if !removed.is_empty() {
            self.tell(Vec::new(), removed);
        }
    }

    fn accept(&mut self, (name, release, loaded): Loaded) {
        if self.wanted.get(&name).is_some_and(|(wanted, _)| *wanted == release) {
            self.problems.remove(&name);
            let job = loaded.map_err(|problems| self.problems.insert(name, problems));
            self.tell(job.into_iter().map(Arc::new).collect(), Vec::new());
        }
    }

    fn tell(&self, changed: Vec<Arc<Job>>, removed: Vec<String>) {
        let problems = self.problems.values().flatten().cloned().collect();
        self.mailbox.send(Message::Catalog(Source::Store, Update { changed, removed, problems }));
    }
}

impl Loader {
    async fn load(self: Arc<Loader>, name: String, release: Release) -> Loaded {
        let file = PathBuf::from(format!("{name}.toml"));
        let parts = async {
            let text = String::from_utf8_lossy(&self.fetch(&release.job_file).await?).into_owned();
            match &release.handler {
                Some(handler) => Ok((text, Some(self.compile(handler, file.with_extension("wasm")).await?))),
                None => Ok((text, None)),
            }
        };
        let job = parts.await.map_err(|why: String| vec![Problem::of_job(&name, &file, &why)]);
        let mut job = job.and_then(|(text, handler)| wasmcron_catalog::unpack(&name, &text, handler.as_ref()));
        job.iter_mut().for_each(|job| self.permits.confine(job));
        (name, release, job)
    }

    async fn compile(&self, file: &Blob, shown: PathBuf) -> Result<Arc<Compiled>, String> {
        let _turn = self.turns.acquire().await;
        // A blob's stored name begins with its digest.
        let name = serde_json::json!(file);
        if let Some(compiled) = name.as_str().and_then(|name| self.handlers.get(name.split_once('-')?.0)) {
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
