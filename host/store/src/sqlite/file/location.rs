//! Where the database is, and whether it is still there.

use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use crate::{Options, Result, StoreError};

/// The path in the URL, taken literally. It is made absolute so that no name is special to SQLite.
pub fn resolve(options: &Options) -> Result<PathBuf> {
    let invalid = |problem| Err(StoreError::Invalid(format!("{problem}; write a path, as in sqlite://./wasmcron.db")));
    let text = options.url.expose().strip_prefix("sqlite://").unwrap_or_default();
    if text.is_empty() || text.ends_with('/') || text.contains('\0') {
        return invalid("the URL names no file");
    } else if text == ":memory:" {
        return invalid("hosts cannot share a database in memory");
    } else if text.contains('?') {
        return invalid("a SQLite URL takes no options after a '?'");
    }

    let path = std::path::absolute(text).map_err(unreachable_file)?;
    match fs::metadata(&path) {
        Ok(found) if found.is_file() => Ok(path),
        Ok(_) => invalid("that is a directory or a device, not a file"),
        Err(error) if error.kind() != io::ErrorKind::NotFound => Err(unreachable_file(error)),
        Err(_) if !options.create => Err(StoreError::Absent(
            "there is no such file; check --store, or start a host with `wasmcron run`".to_owned(),
        )),
        Err(_) => match path.parent().filter(|directory| !directory.is_dir()) {
            Some(directory) => Err(StoreError::Refused(format!(
                "the directory {} does not exist; create it or choose another path",
                directory.display()
            ))),
            None => Ok(path),
        },
    }
}

/// Creates the database if it is missing, for its owner alone.
pub fn create(path: &Path) -> Result<()> {
    wasmcron_connect::file::create_private(path).map_err(|error| {
        StoreError::Refused(format!("cannot create the file: {error}; check the permissions of its directory"))
    })
}

fn unreachable_file(error: io::Error) -> StoreError {
    StoreError::Refused(format!("cannot reach the file: {error}; check the path and its permissions"))
}

/// An open database's files. It never opens them: closing one would drop SQLite's locks on it.
pub struct Location {
    database: PathBuf,
    log: PathBuf,
    inode: u64,
}

impl Location {
    pub fn of(path: &Path) -> Result<Location> {
        let database = path.canonicalize().map_err(unreachable_file)?;
        let inode = fs::metadata(&database).map_err(unreachable_file)?.ino();
        Ok(Location { log: beside(&database, "-wal"), database, inode })
    }

    /// Closes the files to other users, if all of them can reach the database, as SQLite's default mode lets them.
    /// A group keeps its access only if it may write, which it can have only on purpose.
    pub fn make_private(&self) {
        for file in [&self.database, &self.log, &beside(&self.database, "-shm")] {
            let Some(mode) = fs::metadata(file).ok().map(|found| found.mode()).filter(|mode| mode & 0o007 != 0) else {
                continue;
            };
            let kept = if mode & 0o020 == 0 { 0o700 } else { 0o770 };
            if let Err(error) = fs::set_permissions(file, Permissions::from_mode(mode & kept)) {
                tracing::warn!("every user can read {} ({error}); have its owner run chmod o= on it", file.display());
            }
        }
    }

    /// SQLite would go on writing to a deleted file, where no host that starts later can see it.
    pub fn check(&self) -> Result<()> {
        match fs::metadata(&self.database) {
            Ok(found) if found.ino() == self.inode => Ok(()),
            Err(error) if error.kind() != io::ErrorKind::NotFound => Err(unreachable_file(error)),
            _ => Err(StoreError::Refused(
                "the file was deleted or replaced while in use; stop every host, then start them again".to_owned(),
            )),
        }
    }

    /// The size in bytes of the write-ahead log.
    pub fn log_size(&self) -> u64 {
        fs::metadata(&self.log).map_or(0, |log| log.len())
    }
}

fn beside(database: &Path, suffix: &str) -> PathBuf {
    let mut path = database.as_os_str().to_owned();
    path.push(suffix);
    path.into()
}
