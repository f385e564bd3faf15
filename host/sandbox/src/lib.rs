//! Runs one attempt: of a handler in a fresh, limited WebAssembly instance, or of another kind of [`Work`].
//!
//! [`Sandbox::load`] turns a `.wasm` file into a [`Handler`], once. [`Sandbox::run`] turns an [`Attempt`] into a
//! [`Report`]. The sandbox knows nothing of stores: logs, checkpoints and state go through [`Services`].
//!
//! | module | job |
//! |---|---|
//! | `load` | check, compile, cache and link a handler |
//! | `run` | grants, limits, fencing and the verdict of one attempt |
//! | `interfaces` | the host's side of the WIT package and of WASI's HTTP, sockets and files |
//! | `files` | the bundled files, the time zones and `/tmp`, in memory |
//! | `native` | commands, webhooks and SQL jobs |
//! | `secrets` | where a host finds secrets |
//! | `engines` | wasmtime's settings, and where an attempt's memory comes from |
//! | `capacity` | the memory, file descriptors and mappings that all attempts share |
//! | `bounds` | every limit that a job file cannot change |
//!
//! This crate is internal to the `wasmcron` binary: its Rust API may change in any release.

mod attempt;
mod bounds;
mod capacity;
mod engines;
mod files;
mod interfaces;
mod lease;
mod load;
mod native;
mod os;
mod run;
mod secrets;
mod services;
mod work;

use std::path::PathBuf;
use std::sync::Arc;

pub use attempt::{Attempt, BoundSecret, Context, Database, Dir, Grants, Limits, Report, Retry};
pub use bounds::{MAX_HANDLER_BYTES, MAX_STATE_KEYS};
pub use lease::{Lease, uptime};
pub use load::{Handler, LoadError, default_cache_dir};
pub use native::{ExecPolicy, reap_children, supervise_if_asked};
pub use secrets::{SecretError, Secrets};
pub use services::{Checkpoint, Enqueue, Level, LogLine, ServiceError, Services};
pub use work::{Command, Line, Statements, Text, Webhook, Work};

use attempt::Sequel;
use capacity::Capacity;
use engines::Engines;
use load::Cache;

#[derive(Clone, Debug, Default)]
pub struct Settings {
    /// Where compiled handlers are kept between starts. See [`default_cache_dir`].
    pub cache_dir: Option<PathBuf>,
    /// The most attempts that the caller will run at once.
    pub concurrency: u32,
    /// The most bytes that they hold together. By default it is three quarters of what the process may use.
    pub memory: Option<u64>,
    pub secrets: Secrets,
    pub http: wasmcron_http::Client,
    pub sql: wasmcron_sql::Pools,
    pub exec: ExecPolicy,
}

#[derive(Debug, thiserror::Error)]
#[error("cannot set up the WebAssembly engine: {0:#}")]
pub struct SetupError(wasmtime::Error);

/// Loads handlers and runs attempts. Clones share everything.
#[derive(Clone)]
pub struct Sandbox(Arc<Shared>);

struct Shared {
    engines: Engines,
    cache: Option<Cache>,
    capacity: Capacity,
    max_resources: usize,
    secrets: Secrets,
    http: wasmcron_http::Client,
    sql: wasmcron_sql::Pools,
    exec: ExecPolicy,
}

impl Sandbox {
    /// Also raises the process's limit on open files as far as it may.
    pub fn new(settings: Settings) -> Result<Sandbox, SetupError> {
        let engines = Engines::new(settings.concurrency).map_err(SetupError)?;
        let cache = settings.cache_dir.map(|dir| Cache::new(dir, &engines.on_demand.engine));
        let open_file_limit = os::raise_open_file_limit();
        let (capacity, max_resources) =
            (Capacity::new(settings.memory, open_file_limit), bounds::resources(open_file_limit));
        let Settings { secrets, http, sql, exec, .. } = settings;
        if exec.is_allowed {
            os::hide_from_own_user();
        }
        Ok(Sandbox(Arc::new(Shared { engines, cache, capacity, max_resources, secrets, http, sql, exec })))
    }

    /// Compiles a handler, or takes it from the cache, and links it. This blocks, for seconds if the file is large.
    pub fn load(&self, wasm: &[u8]) -> Result<Handler, LoadError> {
        self.load_noting(wasm, || ())
    }

    /// Like [`Sandbox::load`], and calls `on_compile` first if the cache does not have the handler.
    pub fn load_noting(&self, wasm: &[u8], on_compile: impl FnOnce()) -> Result<Handler, LoadError> {
        load::load(&self.0.engines, self.0.cache.as_ref(), wasm, on_compile)
    }

    /// Runs an attempt to its end, on a tokio runtime that has timers. Dropping the future stops the handler.
    pub async fn run(&self, attempt: Attempt) -> Report {
        run::run(&self.0, attempt).await
    }
}
