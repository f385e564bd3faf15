//! The flag that names the compile cache.

use std::path::PathBuf;

use wasmcron_catalog::Handlers;
use wasmcron_sandbox::{Sandbox, Settings, default_cache_dir};

use super::Failure;
use crate::{allocator, logging};

#[derive(clap::Args)]
pub struct Cache {
    /// Where compiled handlers are kept [default: ~/.cache/wasmcron]
    #[arg(long, env = "WASMCRON_CACHE_DIR", value_name = "DIR")]
    cache_dir: Option<PathBuf>,
}

impl Cache {
    /// The compiler of a host that runs this many attempts at once.
    pub fn handlers_for_host(self, concurrency: u32) -> Result<Handlers, Failure> {
        let cache_dir = self.cache_dir.or_else(default_cache_dir);
        let sandbox = Sandbox::new(Settings { cache_dir, concurrency, trim_heap: Some(allocator::trim_heap) });
        sandbox.map(Handlers::new).map_err(|error| Failure::Failed(error.to_string()))
    }

    /// The compiler of a command that is no host. It reports a slow compilation on standard error.
    pub fn handlers(self) -> Result<Handlers, Failure> {
        logging::start_plain();
        self.handlers_for_host(1)
    }
}
