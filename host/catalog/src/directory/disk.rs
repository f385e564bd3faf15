//! The calls to the file system. None of them waits on a FIFO or reads without bound.

use std::collections::HashMap;
use std::fs::{self, Metadata};
use std::io::{self, Read};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use wasmcron_model::Size;

use crate::paths::Root;

const MAX_FILES: usize = 200_000;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Kind {
    JobFile,
    Handler,
}

impl Kind {
    pub fn of(path: &Path) -> Option<Kind> {
        let extension = path.extension()?;
        [Kind::JobFile, Kind::Handler].into_iter().find(|kind| extension.eq_ignore_ascii_case(kind.extension()))
    }

    pub fn extension(self) -> &'static str {
        match self {
            Kind::JobFile => "toml",
            Kind::Handler => "wasm",
        }
    }

    /// What a file is known by: its path, with this extension in lower case.
    pub fn key(self, path: &Path) -> PathBuf {
        let differs = path.extension().is_some_and(|extension| extension != self.extension());
        if differs && Kind::of(path) == Some(self) { path.with_extension(self.extension()) } else { path.to_owned() }
    }
}

/// Differs whenever the content may differ.
pub(super) type Stamp = Result<Version, FileError>;

/// The inode tells a rename or a swapped symlink. The change time, which no program can set, tells a
/// rewrite that kept the size and the modification time.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Version {
    pub size: u64,
    inode: (u64, u64),
    modified: (i64, i64),
    changed: (i64, i64),
}

impl Version {
    /// The time since the file changed. It is read from the wall clock, so it is only a hint.
    pub fn age(&self) -> Duration {
        let (seconds, nanos) = (self.changed.0.try_into().unwrap_or(0), self.changed.1.try_into().unwrap_or(0));
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        now.saturating_sub(Duration::new(seconds, nanos))
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum FileError {
    Missing,
    /// Stays so until the file changes.
    Invalid(String),
    /// May pass by itself.
    Unreadable(String),
}

impl From<io::Error> for FileError {
    fn from(error: io::Error) -> FileError {
        match error.kind() {
            io::ErrorKind::NotFound | io::ErrorKind::NotADirectory => FileError::Missing,
            _ => FileError::Unreadable(format!("cannot read this file: {error}")),
        }
    }
}

pub(super) struct Found {
    pub path: PathBuf,
    pub stamp: Stamp,
}

/// The files of the directory, by key.
#[derive(Default)]
pub(super) struct Listing {
    pub job_files: HashMap<PathBuf, Found>,
    pub handlers: HashMap<PathBuf, Found>,
}

/// The file of `defaults` may lie in the directory too, and is no job.
pub(super) fn list(root: &Root, defaults: &Path) -> io::Result<Listing> {
    let mut listing = Listing::default();
    for entry in fs::read_dir(&root.absolute)? {
        let entry = entry?;
        let name = PathBuf::from(entry.file_name());
        let wanted = match &root.only {
            Some(stem) => name.file_stem() == Some(stem),
            // Hidden files, and the locks and autosaves of editors that keep the extension.
            None => !matches!(name.as_os_str().as_encoded_bytes(), [b'.' | b'#' | b'~', ..]),
        };
        let Some(kind) = Kind::of(&name).filter(|_| wanted) else { continue };
        if listing.job_files.len() + listing.handlers.len() == MAX_FILES {
            return Err(io::Error::other(format!(
                "it has over {MAX_FILES} job files and handlers; use [[job]] tables"
            )));
        }

        let path = root.absolute.join(name);
        let real = |path: &Path| path.canonicalize().ok();
        if path.file_name() == defaults.file_name() && real(&path) == real(defaults) {
            continue;
        }
        let is_link = entry.file_type().is_ok_and(|kind| kind.is_symlink());
        let stamp = match if is_link { stamp(&path) } else { stamp_of(entry.metadata()) } {
            Err(FileError::Missing) if is_link => {
                Err(FileError::Invalid("this link leads nowhere; fix or remove it".into()))
            }
            stamp => stamp,
        };
        let files = if kind == Kind::JobFile { &mut listing.job_files } else { &mut listing.handlers };
        let twins = "two files have this name, with the extension in different letter case; remove one";
        files
            .entry(kind.key(&path))
            .and_modify(|first| *first = Found { path: kind.key(&path), stamp: Err(FileError::Invalid(twins.into())) })
            .or_insert(Found { path, stamp });
    }
    Ok(listing)
}

pub(super) fn stamp(path: &Path) -> Stamp {
    stamp_of(fs::metadata(path))
}

fn stamp_of(metadata: io::Result<Metadata>) -> Stamp {
    let file = metadata?;
    if !file.is_file() {
        return Err(FileError::Invalid("this is not a regular file; remove or rename it".into()));
    }
    Ok(Version {
        size: file.len(),
        inode: (file.dev(), file.ino()),
        modified: (file.mtime(), file.mtime_nsec()),
        changed: (file.ctime(), file.ctime_nsec()),
    })
}

pub(super) fn read(path: &Path, limit: u64) -> Result<Vec<u8>, FileError> {
    // It may have become a FIFO since it was listed.
    let file = fs::OpenOptions::new().read(true).custom_flags(libc::O_NONBLOCK).open(path)?;
    let size = stamp_of(file.metadata())?.size;
    if size > limit {
        return Err(FileError::Invalid(format!("this file has {size} bytes; the limit is {}", Size(limit))));
    }
    let mut bytes = Vec::with_capacity(size as usize);
    file.take(limit).read_to_end(&mut bytes)?;
    Ok(bytes)
}
