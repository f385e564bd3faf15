//! Compiles handlers, and runs each attempt in a fresh, limited WebAssembly instance.
//!
//! A [`Sandbox`] turns a `.wasm` file into a [`Handler`], once. The lease, log and secrets of its attempts come from
//! `wasmcron-attempt`.
//!
//! | module | job |
//! |---|---|
//! | `run` | one attempt in its instance, and how it ended |
//! | `load` | check, compile, cache and link a handler |
//! | `engines` | wasmtime's settings, and where an attempt's memory comes from |
//! | `interfaces` | the host's side of the WIT package and of WASI's HTTP, sockets and files |
//! | `files` | the bundled files, the time zones and `/tmp`, in memory |
//! | `limiter` | charges memories and tables to the attempt's budget |
//! | `bounds` | every limit on a handler that a job file cannot change |
//!
//! This crate is internal to the `wasmcron` binary: its Rust API may change in any release.

mod bounds;
mod engines;
mod files;
mod interfaces;
mod limiter;
mod load;
mod os;
mod run;

use std::path::PathBuf;
use std::sync::Arc;

use wasmcron_attempt::{Compiler, Handler};

use engines::Engines;
use load::Cache;
pub use load::default_cache_dir;

#[derive(Clone, Debug, Default)]
pub struct Settings {
    /// Where compiled handlers are kept between starts. See [`default_cache_dir`].
    pub cache_dir: Option<PathBuf>,
    /// The most attempts that the caller will run at once.
    pub concurrency: u32,
    /// Hands freed heap memory back to the system. It is called after a compilation, and after a burst of attempts.
    pub trim_heap: Option<fn()>,
}

#[derive(Debug, thiserror::Error)]
#[error("cannot set up the WebAssembly engine: {0:#}")]
pub struct SetupError(wasmtime::Error);

pub struct Sandbox {
    engines: Arc<Engines>,
    cache: Option<Cache>,
}

impl Sandbox {
    pub fn new(Settings { cache_dir, concurrency, trim_heap }: Settings) -> Result<Sandbox, SetupError> {
        let engines = Arc::new(Engines::new(concurrency, trim_heap.unwrap_or(|| ())).map_err(SetupError)?);
        Ok(Sandbox { cache: cache_dir.map(|dir| Cache::new(dir, &engines.on_demand.engine)), engines })
    }

    /// [`Compiler::compile`], for a caller that does not report progress.
    pub fn load(&self, wasm: &[u8]) -> Result<Arc<dyn Handler>, String> {
        self.compile(wasm, &mut || ())
    }
}

impl Compiler for Sandbox {
    fn compile(&self, wasm: &[u8], on_start: &mut dyn FnMut()) -> Result<Arc<dyn Handler>, String> {
        let loaded = load::load(&self.engines, self.cache.as_ref(), wasm, on_start);
        Ok(Arc::new(loaded.map_err(|error| error.to_string())?))
    }
}
