//! The flag that names the compile cache.

use std::path::PathBuf;

use wasmcron_sandbox::{Sandbox, Settings, default_cache_dir};

use super::Failure;

#[derive(clap::Args)]
pub struct Cache {
    /// Where compiled handlers are kept [default: ~/.cache/wasmcron]
    #[arg(long, env = "WASMCRON_CACHE_DIR", value_name = "DIR")]
    cache_dir: Option<PathBuf>,
}

impl Cache {
    pub fn dir(self) -> Option<PathBuf> {
        self.cache_dir.or_else(default_cache_dir)
    }

    /// For a command that is no host.
    pub fn sandbox(self, settings: Settings) -> Result<Sandbox, Failure> {
        crate::logging::start_plain();
        let settings = Settings { cache_dir: self.dir(), concurrency: 1, ..settings };
        Sandbox::new(settings).map_err(|error| Failure::Failed(error.to_string()))
    }
}
