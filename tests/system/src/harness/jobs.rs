//! A jobs directory.

use std::fs;
use std::path::{Path, PathBuf};

use super::Guest;

#[derive(Clone)]
pub struct Jobs(PathBuf);

impl Jobs {
    pub(super) fn create(path: PathBuf) -> Jobs {
        fs::create_dir_all(&path).unwrap();
        Jobs(path)
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    /// Adds or changes a job whose handler is the probe. `steps` are the probe's, with blanks between them, and
    /// `settings` are lines of its job file. All such jobs share the handler `probe.wasm`.
    pub fn probe(&self, job: &str, steps: &str, settings: &str) {
        if !self.0.join("probe.wasm").exists() {
            self.put("probe.wasm", Guest::Probe.bytes());
        }
        let steps: Vec<_> = steps.split_whitespace().collect();
        let common = "handler = 'probe.wasm'\nallow.dirs = ['../out::/out']";
        self.put(&format!("{job}.toml"), format!("args = {steps:?}\n{common}\n{settings}\n"));
    }

    /// Makes the file appear whole, as a deploy tool does.
    pub fn put(&self, file: &str, contents: impl AsRef<[u8]>) {
        let draft = self.0.with_extension("draft");
        fs::write(&draft, contents).unwrap();
        fs::rename(draft, self.0.join(file)).unwrap();
    }

    pub fn rename(&self, file: &str, to: &str) {
        fs::rename(self.0.join(file), self.0.join(to)).unwrap();
    }

    pub fn remove(&self, file: &str) {
        fs::remove_file(self.0.join(file)).unwrap();
    }
}
