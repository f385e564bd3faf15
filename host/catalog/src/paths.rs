//! Paths are resolved as text, never through symlinks, so they survive a swap of the jobs directory.

use std::ffi::OsString;
use std::io;
use std::path::{Component, Path, PathBuf};

use crate::Problem;

/// The directory that jobs are read from.
pub(crate) struct Root {
    named: PathBuf,
    pub absolute: PathBuf,
    /// Look only at the files with this stem.
    pub only: Option<OsString>,
}

impl Root {
    pub fn directory(dir: &Path) -> Result<Root, Problem> {
        let mut root = Root { named: dir.to_owned(), absolute: PathBuf::new(), only: None };
        let absolute = std::path::absolute(Path::new(".").join(dir)).map_err(|error| root.unreadable(&error))?;
        root.absolute = root.resolve(absolute);
        Ok(root)
    }

    /// The directory of `file`, as if it held only that file and its twin.
    pub fn around(file: &Path) -> Result<Root, Problem> {
        let root = Root::directory(file.parent().unwrap_or(Path::new("")))?;
        Ok(Root { only: file.file_stem().map(OsString::from), ..root })
    }

    /// The root of jobs that come from no directory.
    pub fn store() -> Root {
        Root { named: PathBuf::new(), absolute: PathBuf::new(), only: None }
    }

    pub fn is_store(&self) -> bool {
        self.absolute.as_os_str().is_empty()
    }

    /// The absolute path that `written` stands for in a job file.
    pub fn resolve(&self, written: impl AsRef<Path>) -> PathBuf {
        let mut path = self.absolute.clone();
        for component in written.as_ref().components() {
            match component {
                Component::CurDir => {}
                Component::ParentDir => _ = path.pop(),
                other => path.push(other),
            }
        }
        path
    }

    /// An absolute path, spelled the way the user named the directory.
    pub fn show(&self, path: &Path) -> PathBuf {
        path.strip_prefix(&self.absolute).map_or_else(|_| path.to_owned(), |inside| self.named.join(inside))
    }

    pub fn unreadable(&self, error: &io::Error) -> Problem {
        let message = match error.kind() {
            io::ErrorKind::NotFound => "the jobs directory does not exist; create it, or name another".to_owned(),
            io::ErrorKind::NotADirectory => {
                "this is not a directory; name the directory that holds the jobs".to_owned()
            }
            _ => format!("cannot read the jobs directory: {error}"),
        };
        Problem::new(&self.named, message)
    }
}
