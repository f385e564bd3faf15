//! Tells when a project has changed, by polling: that works on any file system and with any editor.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::thread;
use std::time::Duration;

use crate::{Error, Project, Result};

const PAUSE: Duration = Duration::from_millis(250);
const MAX_ENTRIES: usize = 100_000;
/// Besides names that start with a dot, and the output.
const NOT_SOURCE: [&str; 4] = ["target", "node_modules", "__pycache__", "venv"];

/// A project's files at one moment.
pub struct Sources<'a> {
    project: &'a Project,
    out: &'a Path,
    stamps: BTreeMap<PathBuf, (u64, u64, i64, i64)>,
}

impl<'a> Sources<'a> {
    /// Look before a build, so that a change during it counts.
    pub fn look(project: &'a Project, out: &'a Path) -> Result<Sources<'a>> {
        let output = fs::canonicalize(out).ok();
        let mut stamps = BTreeMap::new();
        let (mut dirs, mut seen) = (vec![project.dir.clone()], 0);
        while let Some(dir) = dirs.pop() {
            for entry in fs::read_dir(dir).into_iter().flatten().flatten() {
                seen += 1;
                if seen > MAX_ENTRIES {
                    let dir = project.dir.display();
                    return Err(Error::Usage(format!("cannot watch {dir}: it holds more than {MAX_ENTRIES} files")));
                }
                let path = entry.path();
                if !is_source(&entry.file_name().to_string_lossy()) || Some(&path) == output.as_ref() {
                    continue;
                }
                if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                    dirs.push(path);
                } else if let Ok(file) = fs::metadata(&path) {
                    stamps.insert(path, (file.ino(), file.len(), file.mtime(), file.mtime_nsec()));
                }
            }
        }
        Ok(Sources { project, out, stamps })
    }

    /// Returns once the files differ from these, and have come to rest.
    pub fn wait_for_change(self) -> Result<Sources<'a>> {
        let mut last = self.stamps.clone();
        loop {
            thread::sleep(PAUSE);
            let now = Sources::look(self.project, self.out)?;
            if now.stamps == last && last != self.stamps {
                return Ok(now);
            }
            last = now.stamps;
        }
    }
}

/// A host that runs in the project's directory keeps writing its store there.
fn is_source(name: &str) -> bool {
    let written_by_others =
        name.starts_with("wasmcron.db") || [".wasm", ".log", "~"].iter().any(|end| name.ends_with(end));
    !(name.starts_with(['.', '#']) || NOT_SOURCE.contains(&name) || written_by_others)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::files;

    #[test]
    fn only_source_counts_as_a_change() {
        let home = tempfile::tempdir().unwrap();
        let dir = home.path().join("report");
        crate::create(&dir, "rust".parse().unwrap()).unwrap();
        let (project, out) = (Project::open(&dir, None).unwrap(), dir.join("jobs"));
        let before = Sources::look(&project, &out).unwrap();

        for name in ["jobs/report.toml", "target/x.rs", ".wasmcron/x", "wasmcron.db-wal", "src/lib.rs~", "a.wasm"] {
            files::replace(&dir.join(name), b"x").unwrap();
        }
        assert_eq!(Sources::look(&project, &out).unwrap().stamps, before.stamps);

        files::replace(&dir.join("src/deep/new.rs"), b"x").unwrap();
        assert!(before.wait_for_change().unwrap().stamps.keys().any(|path| path.ends_with("src/deep/new.rs")));
    }
}
