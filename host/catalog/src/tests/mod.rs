//! Real files in temporary directories, and real handlers of a few bytes.

mod arbitrary;
mod calendars;
mod defaults;
mod fleet;
mod loading;
mod messages;
mod reload;
mod spellings;
mod watcher;

use std::fs;
use std::path::PathBuf;
use std::sync::{Arc, LazyLock};

use tempfile::TempDir;
use wasmcron_sandbox::{Sandbox, Settings};

use crate::{Catalog, DefaultsFile, Handlers, Job, Problem};

static HANDLERS: LazyLock<Handlers> = LazyLock::new(handlers);

fn handlers() -> Handlers {
    Handlers::new(Sandbox::new(Settings::default()).unwrap())
}

/// A WASI preview 1 command that does nothing, and embeds `defaults`.
fn handler(defaults: &str) -> Vec<u8> {
    let escaped: String = defaults.bytes().map(|byte| format!("\\{byte:02x}")).collect();
    let section = format!(r#"(@custom "wasmcron.defaults" "{escaped}")"#);
    wat::parse_str(format!(r#"(module (memory (export "memory") 1) (func (export "_start")) {section})"#)).unwrap()
}

/// A temporary directory with `jobs` in it.
struct Site(TempDir);

impl Site {
    fn new() -> Site {
        let site = Site(TempDir::new().unwrap());
        fs::create_dir(site.dir()).unwrap();
        site
    }

    fn dir(&self) -> PathBuf {
        self.0.path().join("jobs")
    }

    /// The path of a name that is relative to `jobs`, also where that is a symlink.
    fn path(&self, name: &str) -> PathBuf {
        name.strip_prefix("../").map_or_else(|| self.dir().join(name), |outside| self.0.path().join(outside))
    }

    fn write(&self, name: &str, content: impl AsRef<[u8]>) -> &Site {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
        self
    }

    fn remove(&self, name: &str) {
        fs::remove_file(self.path(name)).unwrap();
    }

    /// Points a symlink somewhere else in one step.
    fn link(&self, name: &str, target: &str) {
        std::os::unix::fs::symlink(target, self.path("../link")).unwrap();
        fs::rename(self.path("../link"), self.path(name)).unwrap();
    }

    /// The defaults are in `jobs/defaults.toml`, if there are any.
    fn defaults(&self) -> DefaultsFile {
        let path = self.path("defaults.toml");
        if path.exists() { DefaultsFile::open(&path).unwrap() } else { DefaultsFile::default() }
    }

    fn load(&self) -> Catalog {
        crate::load(&self.dir(), &self.defaults(), &HANDLERS).unwrap()
    }

    fn only_job(&self) -> Arc<Job> {
        let mut catalog = self.load();
        assert_eq!((self.messages(&catalog.problems), catalog.jobs.len()), (vec![], 1));
        catalog.jobs.remove(0)
    }

    /// The problems as they would read if the directory had been named `jobs`.
    fn messages(&self, problems: &[Problem]) -> Vec<String> {
        let prefix = format!("{}/", self.0.path().display());
        problems.iter().map(|problem| problem.to_string().replace(&prefix, "")).collect()
    }
}

fn names(jobs: &[Arc<Job>]) -> Vec<&str> {
    jobs.iter().map(|job| job.name.as_str()).collect()
}

fn json(job: &Job) -> serde_json::Value {
    serde_json::to_value(job).unwrap()
}
