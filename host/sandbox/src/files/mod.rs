//! The files that every attempt has, all in memory: those bundled with its handler, the time zones, and `/tmp`.
//!
//! | module | job |
//! |---|---|
//! | `bundled` | the read-only tree, which a handler's attempts share |
//! | `content` | the bytes of a bundled file |
//! | `node` | a file or directory of either kind, and paths |
//! | `error` | how an operation fails |
//! | `tmp` | the files and directories that an attempt makes |
//! | `pages` | the content of such a file |

mod bundled;
mod content;
mod error;
mod node;
mod pages;
mod tmp;

use std::sync::Arc;

use wasmcron_attempt::Dir;

pub use bundled::BundledFiles;
pub use content::Content;
pub use node::Node;
pub use tmp::now;

use tmp::{Inode, Usage};

/// One attempt's view. Nothing is made until the handler asks for its directories.
pub struct Files {
    bundled: BundledFiles,
    tmp: Option<(Arc<Inode>, Arc<Usage>)>,
    charged: u64,
}

impl Files {
    pub fn new(bundled: &BundledFiles) -> Files {
        Files { bundled: bundled.clone(), tmp: None, charged: 0 }
    }

    /// The directories to offer beside those that are granted, each with its path.
    pub fn preopens(&mut self, granted: &[Dir]) -> Vec<(Node, String)> {
        let mounts = Vec::from_iter(granted.iter().map(|dir| Vec::from_iter(node::names(&dir.guest))));
        if mounts.iter().any(Vec::is_empty) {
            return self.bundled.parts();
        }
        let (tmp, _) = self.tmp.get_or_insert_with(Inode::root);
        vec![(self.bundled.root(tmp, &mounts), "/".to_owned())]
    }

    /// By how many bytes the most that `/tmp` has held has grown since the last call.
    pub fn growth(&mut self) -> u64 {
        let peak = self.peak();
        peak - std::mem::replace(&mut self.charged, peak)
    }

    pub fn peak(&self) -> u64 {
        self.tmp.as_ref().map_or(0, |(_, usage)| usage.peak())
    }
}
