//! The compiled handlers that are in use. Jobs with the same bytes share one, wherever each came from.

mod progress;

use std::collections::HashMap;
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

use sha2::{Digest, Sha256};
use wasmcron_attempt::{Compiler, Handler};

use crate::job_file::{Defaults, Spec, read_defaults};
use crate::settings::Settings;
use progress::Progress;

/// A handler, with the defaults that it carries.
pub struct Compiled {
    pub(crate) handler: Arc<dyn Handler>,
    pub(crate) defaults: Spec,
}

/// Clones share everything.
#[derive(Clone)]
pub struct Handlers {
    compiler: Arc<dyn Compiler>,
    /// The key is the SHA-256 of the file, in hexadecimal.
    in_use: Arc<Mutex<HashMap<String, Entry>>>,
}

/// An entry is locked while its handler compiles, so that a second caller waits for the first.
type Entry = Arc<Mutex<Weak<Compiled>>>;

impl Handlers {
    pub fn new(compiler: impl Compiler + 'static) -> Handlers {
        Handlers { compiler: Arc::new(compiler), in_use: Arc::default() }
    }

    /// The handler with this SHA-256, if it is compiled and still in use. This never waits for a compilation.
    pub fn get(&self, digest: &str) -> Option<Arc<Compiled>> {
        lock(&self.in_use).get(digest)?.try_lock().ok()?.upgrade()
    }

    /// This blocks, for seconds if the file is large. `path` names it in the log meanwhile.
    pub fn compile(&self, path: &Path, wasm: &[u8]) -> Result<Arc<Compiled>, String> {
        let entry = self.entry(hex::encode(Sha256::digest(wasm)));
        let mut entry = lock(&entry);
        if let Some(compiled) = entry.upgrade() {
            return Ok(compiled);
        }
        let mut progress = None;
        let handler = self.compiler.compile(wasm, &mut || progress = Progress::start(path, wasm.len()));
        if let Some(progress) = progress {
            progress.end(handler.is_ok());
        }
        let handler = handler?;
        let defaults = read_defaults(handler.defaults().unwrap_or_default())?;
        let compiled = Arc::new(Compiled { handler, defaults });
        *entry = Arc::downgrade(&compiled);
        Ok(compiled)
    }

    fn entry(&self, digest: String) -> Entry {
        let mut in_use = lock(&self.in_use);
        // Unused entries go only when the map would have to grow, so that a call costs the same with any number.
        if in_use.len() == in_use.capacity() {
            in_use.retain(|_, entry| Arc::strong_count(entry) > 1 || lock(entry).strong_count() > 0);
        }
        in_use.entry(digest).or_default().clone()
    }
}

impl Settings {
    /// A job's settings, over those of its handler if it has one, and over the operator's defaults.
    pub(crate) fn of(defaults: &Defaults, handler: Option<&Arc<Compiled>>, written: &Spec) -> Settings {
        Settings::merge(defaults, handler.map_or(&Spec::default(), |handler| &handler.defaults), written)
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
