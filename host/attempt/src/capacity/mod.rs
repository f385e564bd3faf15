//! What all attempts have to share: the machine's memory, and the process's file descriptors. An attempt that finds
//! too little of one waits for it.

mod memory;
mod open_files;
mod os;
mod pool;
mod waiting;

use std::sync::Arc;

use wasmcron_model::Size;

pub use memory::MemoryBudget;
pub use open_files::OpenFiles;
pub use pool::FairPool;
pub use waiting::Waiting;

use crate::bounds;

/// The least that is kept for the store's connections, the web server's, SQL pools, lookups and the host's own files.
const HOST_DESCRIPTORS: u64 = 128;

pub struct Capacity {
    pub memory: Arc<FairPool>,
    pub descriptors: Arc<FairPool>,
    /// How many files and streams one attempt may hold.
    pub open_files_each: usize,
}

impl Capacity {
    pub fn new(memory: Option<u64>) -> Capacity {
        // The last quarter of the memory is for the host itself, for compiling, and for commands.
        let memory = memory.unwrap_or_else(|| os::memory().map_or(u64::MAX, |all| ((all >> 20) * 3 / 4) << 20));
        let open_file_limit = os::raise_open_file_limit();
        let descriptors = open_file_limit - (open_file_limit / 4).max(HOST_DESCRIPTORS).min(open_file_limit / 2);
        Capacity {
            memory: FairPool::new(
                memory,
                format!(
                    "attempts are waiting for memory; raise --memory from {}, or lower `limits.memory` in job files",
                    Size(memory)
                ),
            ),
            descriptors: FairPool::new(
                descriptors,
                format!("attempts are waiting for file descriptors; raise the hard `ulimit -n` from {open_file_limit}"),
            ),
            open_files_each: bounds::open_files(open_file_limit),
        }
    }
}
