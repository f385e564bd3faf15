//! Reads and compiles handlers on threads that last only as long as the work.

use std::collections::{HashMap, VecDeque};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError, Weak};
use std::thread;

use sha2::{Digest, Sha256};
use wasmcron_sandbox::{Handler, MAX_HANDLER_BYTES, Sandbox};

use super::disk::{self, FileError, Version};
use super::progress::Progress;
use crate::job_file::{Draft, read_defaults};

/// Small handlers have threads of their own, so that they never queue behind large ones.
const SMALL_BYTES: u64 = 1 << 20;
const THREADS_PER_LANE: usize = 4;

/// A handler, with the defaults that it carries.
pub struct Compiled {
    pub(crate) handler: Handler,
    pub(crate) defaults: Draft,
}

impl Compiled {
    /// This blocks, for seconds if the file is large. `path` names it in the log meanwhile.
    pub fn new(sandbox: &Sandbox, path: &Path, bytes: &[u8]) -> Result<Arc<Compiled>, String> {
        let mut progress = None;
        let handler = sandbox.load_noting(bytes, || progress = Progress::start(path, bytes.len()));
        if let Some(progress) = progress {
            progress.end(handler.is_ok());
        }
        let handler = handler.map_err(|error| error.to_string())?;
        let defaults = read_defaults(handler.defaults().unwrap_or_default())?;
        Ok(Arc::new(Compiled { handler, defaults }))
    }
}

pub(super) struct Request {
    pub key: Arc<Path>,
    pub path: PathBuf,
    pub version: Version,
}

/// The answer to a request.
pub(crate) struct Loaded {
    pub(super) key: Arc<Path>,
    pub(super) version: Version,
    pub(super) result: Result<Arc<Compiled>, FileError>,
}

pub(super) struct Compiler {
    shared: Arc<Shared>,
    lanes: [Lane; 2],
}

#[derive(Default)]
struct Lane {
    waiting: VecDeque<Request>,
    running: usize,
}

struct Shared {
    sandbox: Sandbox,
    deliver: Box<dyn Fn(Loaded) + Send + Sync>,
    /// By the hash of the file, so that copies of a handler, and one that was only touched, are compiled once.
    in_use: Mutex<HashMap<[u8; 32], Slot>>,
}

type Slot = Arc<Mutex<Weak<Compiled>>>;

impl Compiler {
    /// Every request is answered through `deliver`, and every answer must come back to [`Compiler::finish`].
    pub fn new(sandbox: Sandbox, deliver: impl Fn(Loaded) + Send + Sync + 'static) -> Compiler {
        let shared = Shared { sandbox, deliver: Box::new(deliver), in_use: Mutex::default() };
        Compiler { shared: Arc::new(shared), lanes: Default::default() }
    }

    pub fn is_busy(&self) -> bool {
        self.lanes.iter().any(|lane| lane.running > 0)
    }

    pub fn request(&mut self, request: Request) {
        let lane = &mut self.lanes[lane_of(request.version)];
        lane.waiting.push_back(request);
        lane.advance(&self.shared);
    }

    pub fn finish(&mut self, loaded: &Loaded) {
        let lane = &mut self.lanes[lane_of(loaded.version)];
        lane.running -= 1;
        lane.advance(&self.shared);
        if !self.is_busy() {
            let mut in_use = self.shared.in_use.lock().unwrap_or_else(PoisonError::into_inner);
            in_use.retain(|_, slot| slot.try_lock().is_ok_and(|compiled| compiled.strong_count() > 0));
        }
    }
}

fn lane_of(version: Version) -> usize {
    usize::from(version.size > SMALL_BYTES)
}

impl Lane {
    fn advance(&mut self, shared: &Arc<Shared>) {
        while self.running < THREADS_PER_LANE
            && let Some(Request { key, path, version }) = self.waiting.pop_front()
        {
            self.running += 1;
            let (worker, worker_key) = (shared.clone(), key.clone());
            let spawned = thread::Builder::new().name("compile".into()).spawn(move || {
                let result = catch_unwind(AssertUnwindSafe(|| worker.load(&path)))
                    .unwrap_or_else(|_| Err(FileError::Invalid("the compiler crashed on this file".into())));
                (worker.deliver)(Loaded { key: worker_key, version, result });
            });
            if let Err(error) = spawned {
                (shared.deliver)(Loaded { key, version, result: Err(error.into()) });
            }
        }
    }
}

impl Shared {
    fn load(&self, path: &Path) -> Result<Arc<Compiled>, FileError> {
        let bytes = disk::read(path, MAX_HANDLER_BYTES)?;
        let hash = Sha256::digest(&bytes).into();
        let slot = self.in_use.lock().unwrap_or_else(PoisonError::into_inner).entry(hash).or_default().clone();
        let mut slot = slot.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(compiled) = slot.upgrade() {
            return Ok(compiled);
        }
        let compiled = Compiled::new(&self.sandbox, path, &bytes).map_err(FileError::Invalid)?;
        *slot = Arc::downgrade(&compiled);
        Ok(compiled)
    }
}
