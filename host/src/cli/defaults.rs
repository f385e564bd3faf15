//! The flag that names the file of defaults, for every command that reads job files.

use std::path::PathBuf;

use wasmcron_catalog::DefaultsFile;

use super::{Failure, check};

#[derive(clap::Args)]
pub struct Defaults {
    /// A file of job-file keys for every job that does not set them
    #[arg(long, env = "WASMCRON_DEFAULTS", value_name = "FILE")]
    defaults: Option<PathBuf>,
}

impl Defaults {
    pub fn open(&self) -> Result<DefaultsFile, Failure> {
        let opened = self.defaults.as_deref().map_or_else(|| Ok(DefaultsFile::default()), DefaultsFile::open);
        opened.or_else(|problems| check::refuse(&problems).map(|()| DefaultsFile::default()))
    }
}
