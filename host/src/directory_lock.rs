//! Keeps a host from running a jobs directory on a second store by accident, which would run each slot twice.
//!
//! A relative store URL, such as the default, names another file in each working directory. So each host marks its
//! jobs directory with its store, and one with a relative URL refuses to start if it finds the mark of another store.
//!
//! The mark is a set of read locks on byte ranges of the directory itself. Unlike a file, they need no right to write,
//! are seen under every path and from every container, and vanish with their host however it ends. Each lock is one
//! byte of the store's name, and its offset is made of these bits:
//!
//! | 20 | 24 | 11 | 8 |
//! |---|---|---|---|
//! | the namespace's hash | the store's hash | the byte's place in the name | the byte |

use std::fs::{self, File, TryLockError};
use std::ops::Range;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{io, thread};

use sha2::{Digest, Sha256};
use wasmcron_model::text::printable;
use wasmcron_store::Options;

const PER_PLACE: i64 = 1 << 8;
const PER_STORE: i64 = PER_PLACE << 11;
const PER_NAMESPACE: i64 = PER_STORE << 24;

/// How soon the mark follows a directory that was replaced, as by a deploy that moves a link.
const FOLLOW_EVERY: Duration = Duration::from_secs(1);

#[derive(Debug, thiserror::Error)]
#[error(
    "another host runs the jobs in {} on the store {theirs}, so one on {ours} would run each slot twice; \
     give this host the same --store, or, if it is meant to be apart, its own --namespace", dir.display()
)]
pub struct OtherStore {
    dir: PathBuf,
    theirs: String,
    ours: String,
}

struct Mark {
    /// The offset of the name's first place.
    start: i64,
    name: String,
}

/// Marks the directory until the process ends. Where the file system has no locks, nothing is known or refused.
pub fn hold(dir: &Path, store: &Options) -> Result<(), OtherStore> {
    let (Ok(opened), Ok(mark)) = (open(dir), Mark::of(store)) else { return Ok(()) };
    take_turn(&opened);
    if store.url.file().is_some_and(Path::is_relative)
        && let Some(theirs) = mark.find_other(&opened)
    {
        return Err(OtherStore { dir: dir.to_owned(), theirs, ours: mark.name });
    }
    mark.put(&opened);
    let _ = opened.unlock();
    let dir = dir.to_owned();
    let _ = thread::Builder::new().name("directory-lock".to_owned()).spawn(move || follow(&dir, opened, &mark));
    Ok(())
}

/// The final dot makes it fail for anything but a directory.
fn open(dir: &Path) -> io::Result<File> {
    File::open(dir.join("."))
}

/// Of two hosts that start at once, one must win. The wait is bounded, since any program may lock the directory.
fn take_turn(dir: &File) {
    for _ in 0..200 {
        let Err(TryLockError::WouldBlock) = dir.try_lock() else { return };
        thread::sleep(Duration::from_millis(5));
    }
}

fn follow(dir: &Path, mut marked: File, mark: &Mark) {
    let identity = |found: io::Result<fs::Metadata>| found.ok().map(|found| (found.dev(), found.ino()));
    loop {
        thread::sleep(FOLLOW_EVERY);
        if identity(fs::metadata(dir)) != identity(marked.metadata())
            && let Ok(replacement) = open(dir)
        {
            mark.put(&replacement);
            marked = replacement;
        }
    }
}

impl Mark {
    fn of(store: &Options) -> io::Result<Mark> {
        let (name, identity) = match store.url.file() {
            Some(file) => {
                let file = file.canonicalize().or_else(|_| std::path::absolute(file))?;
                let (folder, name) =
                    (file.parent().unwrap_or(&file).canonicalize()?, file.file_name().unwrap_or_default());
                // Two containers can have different files under one path, or one file under different paths.
                let found = fs::metadata(&folder)?;
                let identity = format!("{} {} {}", found.dev(), found.ino(), name.display());
                (format!("sqlite://{}", folder.join(name).display()), identity)
            }
            None => (store.url.to_string(), store.url.to_string()),
        };
        let hash = |text: &str| Sha256::digest(text).iter().take(3).fold(0, |hash, byte| hash << 8 | i64::from(*byte));
        // The last namespace's range would end past the largest offset.
        let namespace = hash(&store.namespace) % (i64::MAX / PER_NAMESPACE);
        Ok(Mark { start: namespace * PER_NAMESPACE + hash(&identity) * PER_STORE, name })
    }

    fn put(&self, dir: &File) {
        for (place, byte) in places(self.start).zip(self.name.bytes()) {
            ranges::lock(dir, place.start + i64::from(byte));
        }
    }

    /// The name of another store in the same namespace.
    fn find_other(&self, dir: &File) -> Option<String> {
        let namespace = self.start - self.start % PER_NAMESPACE;
        let around = [namespace..self.start, self.start + PER_STORE..namespace + PER_NAMESPACE];
        let found = around.into_iter().filter(|range| !range.is_empty()).find_map(|range| ranges::find(dir, range))?;
        let bytes =
            places(found - found % PER_STORE).map_while(|place| Some((ranges::find(dir, place)? % PER_PLACE) as u8));
        Some(printable(&String::from_utf8_lossy(&Vec::from_iter(bytes))).into_owned())
    }
}

fn places(start: i64) -> impl Iterator<Item = Range<i64>> {
    (start..start + PER_STORE).step_by(PER_PLACE as usize).map(|place| place..place + PER_PLACE)
}

/// Locks that belong to an open file. The older kind would go whenever the process closes the directory anywhere.
#[cfg(target_os = "linux")]
mod ranges {
    use nix::fcntl::{FcntlArg, fcntl};
    use nix::libc;

    use super::{File, Range};

    pub fn lock(file: &File, offset: i64) {
        let _ = fcntl(file, FcntlArg::F_OFD_SETLK(&describe(libc::F_RDLCK, offset..offset + 1)));
    }

    /// The offset of some lock that another holds within the range.
    pub fn find(file: &File, range: Range<i64>) -> Option<i64> {
        let mut lock = describe(libc::F_WRLCK, range);
        fcntl(file, FcntlArg::F_OFD_GETLK(&mut lock)).ok()?;
        (i32::from(lock.l_type) == libc::F_RDLCK && lock.l_len == 1).then_some(lock.l_start)
    }

    fn describe(kind: i32, Range { start, end }: Range<i64>) -> libc::flock {
        libc::flock { l_type: kind as _, l_whence: libc::SEEK_SET as _, l_start: start, l_len: end - start, l_pid: 0 }
    }
}

#[cfg(not(target_os = "linux"))]
mod ranges {
    pub fn lock(_: &super::File, _: i64) {}

    pub fn find(_: &super::File, _: super::Range<i64>) -> Option<i64> {
        None
    }
}
