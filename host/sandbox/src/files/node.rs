//! A file or a directory in memory, and the paths that lead to one.

use std::collections::BTreeMap;
use std::ops::Bound::{Excluded, Unbounded};
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;

use super::content::Content;
use super::error::{ErrorCode, Result};
use super::tmp::{Inode, Stat};

// A name may be as long as on Linux.
pub const NAME_BYTES: usize = 255;
const PATH_BYTES: usize = 4096;
/// The start of 2000. A build does not record times, and ZIP archives refuse those before 1980.
const BUNDLED_AT: Duration = Duration::from_secs(946_684_800);

pub type Entries = Arc<BTreeMap<String, Node>>;

#[derive(Clone)]
pub enum Node {
    File(Arc<Content>),
    Dir(Entries),
    /// The only kind that can change.
    Tmp(Arc<Inode>),
}

/// Where a path leads, whether or not something is there.
pub struct Place<'a> {
    dir: Node,
    /// `None` if the path ends in `.` or `..`, and so names `dir` itself.
    name: Option<&'a str>,
    /// The path ends in a slash.
    wants_dir: bool,
}

pub fn names(path: &str) -> impl Iterator<Item = &str> {
    path.split('/').filter(|name| !["", "."].contains(name))
}

impl Node {
    pub fn is_dir(&self) -> bool {
        match self {
            Node::File(_) => false,
            Node::Dir(_) => true,
            Node::Tmp(inode) => inode.is_dir(),
        }
    }

    /// No two nodes that exist at once have the same.
    pub fn id(&self) -> u64 {
        use std::hash::BuildHasher;
        // An address of the host is nothing for a handler to know.
        static HASHER: std::sync::LazyLock<std::hash::RandomState> = std::sync::LazyLock::new(Default::default);
        HASHER.hash_one(match self {
            Node::File(content) => Arc::as_ptr(content).addr(),
            Node::Dir(entries) => Arc::as_ptr(entries).addr(),
            Node::Tmp(inode) => Arc::as_ptr(inode).addr(),
        })
    }

    pub fn stat(&self) -> Stat {
        let bundled = |size: usize| Stat { size: size as u64, accessed: BUNDLED_AT, modified: BUNDLED_AT };
        match self {
            Node::File(content) => bundled(content.size()),
            Node::Dir(_) => bundled(0),
            Node::Tmp(inode) => inode.stat(),
        }
    }

    /// Up to `most` bytes. None are the end.
    pub fn read(&self, offset: u64, most: usize) -> Result<Bytes> {
        match self {
            Node::File(content) => {
                let content = content.bytes().ok_or(ErrorCode::Io)?;
                let start = offset.min(content.len() as u64) as usize;
                Ok(content.slice(start..start + most.min(content.len() - start)))
            }
            Node::Dir(_) => Err(ErrorCode::IsDirectory),
            Node::Tmp(inode) => inode.read(offset, most),
        }
    }

    pub fn writable(&self) -> Result<&Arc<Inode>> {
        if let Node::Tmp(inode) = self { Ok(inode) } else { Err(ErrorCode::ReadOnly) }
    }

    /// The first entry whose name sorts after `name`.
    pub fn entry_after(&self, name: &str) -> Option<(String, Node)> {
        match self {
            Node::File(_) => None,
            Node::Dir(entries) => (entries.range::<str, _>((Excluded(name), Unbounded)).next())
                .map(|(name, node)| (name.clone(), node.clone())),
            Node::Tmp(inode) => inode.entry_after(name).map(|(name, inode)| (name, Node::Tmp(inode))),
        }
    }

    fn child(&self, name: &str) -> Option<Node> {
        match self {
            Node::File(_) => None,
            Node::Dir(entries) => entries.get(name).cloned(),
            Node::Tmp(inode) => inode.child(name).map(Node::Tmp),
        }
    }

    pub fn find(&self, path: &str) -> Result<Node> {
        self.locate(path)?.node()?.ok_or(ErrorCode::NoEntry)
    }

    /// As WASI has it, a path is relative, and cannot lead above the directory that it starts from.
    pub fn locate<'a>(&self, path: &'a str) -> Result<Place<'a>> {
        match path {
            "" => return Err(ErrorCode::NoEntry),
            _ if path.starts_with('/') => return Err(ErrorCode::NotPermitted),
            _ if path.contains('\0') => return Err(ErrorCode::Invalid),
            _ if path.len() > PATH_BYTES => return Err(ErrorCode::NameTooLong),
            _ => {}
        }
        let (mut dir, mut above, mut name) = (self.clone(), Vec::new(), None);
        for next in path.split('/').filter(|next| !next.is_empty()) {
            if let Some(name) = name.take() {
                let inner = dir.child(name).ok_or(ErrorCode::NoEntry)?;
                above.push(std::mem::replace(&mut dir, inner));
            }
            match next {
                _ if !dir.is_dir() => return Err(ErrorCode::NotDirectory),
                _ if next.len() > NAME_BYTES => return Err(ErrorCode::NameTooLong),
                "." => {}
                ".." => dir = above.pop().ok_or(ErrorCode::NotPermitted)?,
                next => name = Some(next),
            }
        }
        Ok(Place { dir, name, wants_dir: path.ends_with('/') })
    }
}

impl Place<'_> {
    pub fn node(&self) -> Result<Option<Node>> {
        match self.name.map_or_else(|| Some(self.dir.clone()), |name| self.dir.child(name)) {
            Some(node) if self.wants_dir && !node.is_dir() => Err(ErrorCode::NotDirectory),
            node => Ok(node),
        }
    }

    pub fn create(&self, is_dir: bool) -> Result<Node> {
        let name = self.name.filter(|name| self.dir.child(name).is_none()).ok_or(ErrorCode::Exist)?;
        if self.wants_dir && !is_dir {
            return Err(ErrorCode::IsDirectory);
        }
        self.dir.writable()?.create(name, is_dir).map(Node::Tmp)
    }

    pub fn remove(&self, is_dir: bool) -> Result {
        self.node()?.ok_or(ErrorCode::NoEntry)?;
        self.dir.writable()?.remove(self.name.ok_or(ErrorCode::Invalid)?, is_dir)
    }

    pub fn rename(&self, to: &Place<'_>) -> Result {
        let node = self.node()?.ok_or(ErrorCode::NoEntry)?;
        let (old, new) = self.name.zip(to.name).ok_or(ErrorCode::Busy)?;
        if to.wants_dir && !node.is_dir() {
            return Err(ErrorCode::NotDirectory);
        }
        self.dir.writable()?.rename(old, to.dir.writable()?, new)
    }
}
