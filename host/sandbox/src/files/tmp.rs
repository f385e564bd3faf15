//! The files and directories that an attempt makes in `/tmp`. Only its own calls touch them, one at a time.

use std::collections::BTreeMap;
use std::iter::successors;
use std::ops::Bound::{Excluded, Unbounded};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::time::{Duration, UNIX_EPOCH};

use bytes::Bytes;

use super::error::{ErrorCode, Result};
use super::pages::Pages;

/// About what an inode, its name and the first node of its map take of the host's memory.
const INODE_BYTES: u64 = 1024;

/// How much of the host's memory an attempt's inodes take.
#[derive(Default)]
pub struct Usage {
    now: AtomicU64,
    peak: AtomicU64,
}

/// It lasts while a directory lists it, or the handler has it open.
pub struct Inode {
    usage: Arc<Usage>,
    state: Mutex<State>,
}

struct State {
    content: Content,
    accessed: Duration,
    modified: Duration,
    parent: Weak<Inode>,
    is_removed: bool,
}

enum Content {
    File(Pages),
    Dir(BTreeMap<String, Arc<Inode>>),
}

/// Times count from 1970.
pub struct Stat {
    pub size: u64,
    pub accessed: Duration,
    pub modified: Duration,
}

impl Usage {
    /// An empty `/tmp` is free.
    pub fn peak(&self) -> u64 {
        self.peak.load(Relaxed).saturating_sub(INODE_BYTES)
    }

    fn change(&self, from: u64, to: u64) {
        self.now.fetch_sub(from, Relaxed);
        self.peak.fetch_max(self.now.fetch_add(to, Relaxed) + to, Relaxed);
    }
}

pub fn now() -> Duration {
    UNIX_EPOCH.elapsed().unwrap_or_default()
}

impl Inode {
    /// An empty `/tmp`.
    pub fn root() -> (Arc<Inode>, Arc<Usage>) {
        let usage = Arc::<Usage>::default();
        (Inode::new(&usage, Content::Dir(BTreeMap::new()), Weak::new()), usage)
    }

    fn new(usage: &Arc<Usage>, content: Content, parent: Weak<Inode>) -> Arc<Inode> {
        usage.change(0, INODE_BYTES);
        let state = State { content, accessed: now(), modified: now(), parent, is_removed: false };
        Arc::new(Inode { usage: usage.clone(), state: Mutex::new(state) })
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn is_dir(&self) -> bool {
        matches!(self.state().content, Content::Dir(_))
    }

    pub fn stat(&self) -> Stat {
        let State { ref content, accessed, modified, .. } = *self.state();
        Stat { size: if let Content::File(pages) = content { pages.len() } else { 0 }, accessed, modified }
    }

    pub fn set_times(&self, accessed: Option<Duration>, modified: Option<Duration>) {
        let mut state = self.state();
        (state.accessed, state.modified) = (accessed.unwrap_or(state.accessed), modified.unwrap_or(state.modified));
    }

    pub fn read(&self, offset: u64, most: usize) -> Result<Bytes> {
        let Content::File(pages) = &self.state().content else { return Err(ErrorCode::IsDirectory) };
        Ok(pages.read(offset, most).into())
    }

    /// Without an `offset`, the bytes go at the end.
    pub fn write(&self, offset: Option<u64>, bytes: &[u8]) -> Result {
        self.change_file(|pages| pages.write(offset.unwrap_or(pages.len()), bytes))
    }

    pub fn resize(&self, size: u64) -> Result {
        self.change_file(|pages| pages.resize(size))
    }

    fn change_file(&self, change: impl FnOnce(&mut Pages) -> Result) -> Result {
        let State { content: Content::File(pages), modified, .. } = &mut *self.state() else {
            return Err(ErrorCode::IsDirectory);
        };
        let before = pages.footprint();
        change(pages)?;
        self.usage.change(before, pages.footprint());
        *modified = now();
        Ok(())
    }

    pub fn child(&self, name: &str) -> Option<Arc<Inode>> {
        let Content::Dir(entries) = &self.state().content else { return None };
        entries.get(name).cloned()
    }

    pub fn entry_after(&self, name: &str) -> Option<(String, Arc<Inode>)> {
        let Content::Dir(entries) = &self.state().content else { return None };
        let (name, inode) = entries.range::<str, _>((Excluded(name), Unbounded)).next()?;
        Some((name.clone(), inode.clone()))
    }

    /// Sets or clears an entry of this directory.
    fn list(&self, name: &str, inode: Option<Arc<Inode>>) -> Result {
        let State { content: Content::Dir(entries), modified, is_removed: false, .. } = &mut *self.state() else {
            return Err(ErrorCode::NoEntry);
        };
        match inode {
            Some(inode) => entries.insert(name.to_owned(), inode),
            None => entries.remove(name),
        };
        *modified = now();
        Ok(())
    }

    pub fn create(self: &Arc<Self>, name: &str, is_dir: bool) -> Result<Arc<Inode>> {
        let content = if is_dir { Content::Dir(BTreeMap::new()) } else { Content::File(Pages::default()) };
        let inode = Inode::new(&self.usage, content, Arc::downgrade(self));
        self.list(name, Some(inode.clone())).map(|()| inode)
    }

    pub fn remove(&self, name: &str, is_dir: bool) -> Result {
        let inode = self.child(name).ok_or(ErrorCode::NoEntry)?;
        match (is_dir, inode.is_dir()) {
            (true, false) => return Err(ErrorCode::NotDirectory),
            (false, true) => return Err(ErrorCode::IsDirectory),
            _ if inode.entry_after("").is_some() => return Err(ErrorCode::NotEmpty),
            _ => inode.state().is_removed = true,
        }
        self.list(name, None)
    }

    pub fn rename(self: &Arc<Self>, old: &str, dir: &Arc<Inode>, new: &str) -> Result {
        let inode = self.child(old).ok_or(ErrorCode::NoEntry)?;
        if dir.is_within(&inode) {
            return Err(ErrorCode::Invalid);
        }
        match dir.child(new) {
            Some(replaced) if Arc::ptr_eq(&replaced, &inode) => return Ok(()),
            Some(replaced) if self.is_within(&replaced) => return Err(ErrorCode::NotEmpty),
            Some(_) => dir.remove(new, inode.is_dir())?,
            None => {}
        }
        dir.list(new, Some(inode.clone()))?;
        inode.state().parent = Arc::downgrade(dir);
        self.list(old, None)
    }

    fn is_within(self: &Arc<Self>, other: &Arc<Inode>) -> bool {
        successors(Some(self.clone()), |inode| inode.state().parent.upgrade()).any(|inode| Arc::ptr_eq(&inode, other))
    }

    /// Empties it, and returns what it listed.
    fn clear(&self) -> Vec<Arc<Inode>> {
        match std::mem::replace(&mut self.state().content, Content::Dir(BTreeMap::new())) {
            Content::Dir(entries) => entries.into_values().collect(),
            Content::File(pages) => {
                self.usage.change(pages.footprint(), 0);
                Vec::new()
            }
        }
    }
}

impl Drop for Inode {
    /// This does not recurse, as a handler can nest directories as deep as it likes.
    fn drop(&mut self) {
        let mut orphans = self.clear();
        while let Some(orphan) = orphans.pop() {
            orphans.extend(Arc::into_inner(orphan).iter().flat_map(Inode::clear));
        }
        self.usage.change(INODE_BYTES, 0);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_depth_of_directories_can_be_dropped() {
        let (root, usage) = Inode::root();
        let deepest = (0..100_000).fold(root.clone(), |dir, _| dir.create("a", true).unwrap());
        assert_eq!(root.rename("a", &deepest, "b"), Err(ErrorCode::Invalid));
        drop((deepest, root));
        assert_eq!((usage.now.load(Relaxed), usage.peak()), (0, 100_000 * INODE_BYTES));
    }
}
