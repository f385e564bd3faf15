//! Reads and compiles handlers on threads that last only as long as the work.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::thread;

use wasmcron_attempt::MAX_HANDLER_BYTES;

use super::disk::{self, FileError, Version};
use crate::handlers::{Compiled, Handlers};

/// Small handlers have threads of their own, so that they never queue behind large ones.
const SMALL_BYTES: u64 = 1 << 20;
const THREADS_PER_QUEUE: usize = 4;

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

pub(super) struct Loader {
    shared: Arc<Shared>,
    queues: [Queue; 2],
}

#[derive(Default)]
struct Queue {
    waiting: VecDeque<Request>,
    running: usize,
}

struct Shared {
    handlers: Handlers,
    deliver: Box<dyn Fn(Loaded) + Send + Sync>,
}

impl Loader {
    /// Every request is answered through `deliver`, and every answer must come back to [`Loader::finish`].
    pub fn new(handlers: Handlers, deliver: impl Fn(Loaded) + Send + Sync + 'static) -> Loader {
        let shared = Shared { handlers, deliver: Box::new(deliver) };
        Loader { shared: Arc::new(shared), queues: Default::default() }
    }

    pub fn is_busy(&self) -> bool {
        self.queues.iter().any(|queue| queue.running > 0)
    }

    pub fn request(&mut self, request: Request) {
        let queue = &mut self.queues[queue_of(request.version)];
        queue.waiting.push_back(request);
        queue.advance(&self.shared);
    }

    pub fn finish(&mut self, loaded: &Loaded) {
        let queue = &mut self.queues[queue_of(loaded.version)];
        queue.running -= 1;
        queue.advance(&self.shared);
    }
}

fn queue_of(version: Version) -> usize {
    usize::from(version.size > SMALL_BYTES)
}

impl Queue {
    fn advance(&mut self, shared: &Arc<Shared>) {
        while self.running < THREADS_PER_QUEUE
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
        self.handlers.compile(path, &disk::read(path, MAX_HANDLER_BYTES)?).map_err(FileError::Invalid)
    }
}
