//! One file over time: it changes, falls quiet, is read.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::disk::{self, FileError, Found, Stamp};

/// How soon a file that could not be read is tried again.
const RETRY: Duration = Duration::from_secs(5);

/// Files by their keys.
pub(crate) type Files<T> = HashMap<Arc<Path>, Tracked<T>>;

pub(crate) struct Tracked<T> {
    pub path: PathBuf,
    /// The file was found in the jobs directory, and is not only named by a job.
    pub listed: bool,
    /// When it was last seen to change.
    pub changed: Instant,
    /// The content as it was last read. A file that was never read counts as missing.
    pub content: Result<T, FileError>,
    pub(super) state: State,
    pub(super) stamp: Stamp,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum State {
    Changing,
    Compiling,
    Settled,
}

impl<T> Tracked<T> {
    pub(super) fn new(Found { path, stamp }: Found, listed: bool, now: Instant) -> Tracked<T> {
        Tracked { path, listed, changed: now, content: Err(FileError::Missing), state: State::Changing, stamp }
    }

    /// A file that a job names, wherever it is.
    pub(super) fn named(path: &Path, quiet: Duration, now: Instant) -> Tracked<T> {
        let mut file = Tracked::new(Found { path: path.to_owned(), stamp: disk::stamp(path) }, false, now);
        file.backdate(quiet);
        file
    }

    /// Whether `content` is what the disk holds.
    pub fn is_settled(&self) -> bool {
        self.state == State::Settled
    }

    pub fn is_missing(&self) -> bool {
        matches!(self.content, Err(FileError::Missing))
    }

    /// Counts the time for which the file lay untouched before anyone looked at it, up to `quiet`.
    pub(super) fn backdate(&mut self, quiet: Duration) {
        let age = self.stamp.as_ref().map_or(quiet, |version| version.age().min(quiet));
        self.changed = self.changed.checked_sub(age).unwrap_or(self.changed);
    }

    pub(super) fn due(&self, quiet: Duration) -> Option<Instant> {
        (self.state == State::Changing).then(|| self.changed + quiet)
    }

    pub(super) fn observe(&mut self, stamp: Stamp, now: Instant) {
        let retry =
            self.is_settled() && matches!(self.content, Err(FileError::Unreadable(_))) && now > self.changed + RETRY;
        if retry || stamp != self.stamp {
            (self.stamp, self.changed, self.state) = (stamp, now, State::Changing);
        }
    }

    pub(super) fn settle(&mut self, content: Result<T, FileError>) {
        (self.content, self.state) = (content, State::Settled);
    }
}

/// Compares the files with a fresh listing.
pub(super) fn observe_all<T>(files: &mut Files<T>, mut listing: HashMap<PathBuf, Found>, now: Instant) {
    for (key, file) in files.iter_mut() {
        let stamp = match listing.remove(&**key) {
            Some(found) => {
                (file.path, file.listed) = (found.path, true);
                found.stamp
            }
            None if file.listed => Err(FileError::Missing),
            None => disk::stamp(&file.path),
        };
        file.observe(stamp, now);
    }
    files.extend(listing.into_iter().map(|(key, found)| (key.into(), Tracked::new(found, true, now))));
}
