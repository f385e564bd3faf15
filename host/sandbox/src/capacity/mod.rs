//! What all attempts have to share: the machine's memory, and the process's file descriptors and memory mappings.
//! An attempt that finds too little of one waits for it.

mod pool;

use std::sync::Arc;

use wasmcron_model::Size;

use crate::{Grants, Work, engines, os};
pub use pool::{Pool, Share, Turn};

/// For the store's connections, the web server's, and the files that the host reads.
const HOST_DESCRIPTORS: u64 = 128;
/// The most that is left over for the files and connections that attempts open as they go.
const SPARE_DESCRIPTORS: u64 = 4096;
/// A socket to its supervisor, and the pipes of its output.
const COMMAND_DESCRIPTORS: u64 = 3;

pub struct Capacity {
    pub memory: Arc<Pool>,
    descriptors: Arc<Pool>,
    instances: Arc<Pool>,
}

impl Capacity {
    pub fn new(memory: Option<u64>, open_file_limit: u64) -> Capacity {
        // The rest is for the host itself, for compiling, and for commands.
        let memory = memory.unwrap_or_else(|| os::memory().map_or(u64::MAX, |all| ((all >> 20) * 3 / 4) << 20));
        let descriptors = open_file_limit.saturating_sub(HOST_DESCRIPTORS);
        let descriptors = (descriptors / 4).max(descriptors.saturating_sub(SPARE_DESCRIPTORS));
        Capacity {
            memory: Pool::new(
                memory,
                format!(
                    "attempts are waiting for memory; raise --memory from {}, or lower `limits.memory` in job files",
                    Size(memory)
                ),
            ),
            descriptors: Pool::new(
                descriptors,
                format!("attempts are waiting for file descriptors; raise the hard `ulimit -n` from {open_file_limit}"),
            ),
            instances: Pool::new(
                engines::most_instances(),
                "attempts are waiting for memory mappings; raise the sysctl vm.max_map_count".to_owned(),
            ),
        }
    }

    /// The descriptors and the instance that an attempt holds from its start to its end.
    pub fn fixed_needs(&self, work: &Work, grants: &Grants) -> [(&Arc<Pool>, u64); 2] {
        let (descriptors, instances) = match work {
            Work::Handler(_) => {
                (grants.dirs.len().max((grants.http.patterns().len() + grants.tcp.patterns().len()).min(1)) as u64, 1)
            }
            Work::Command(_) => (COMMAND_DESCRIPTORS, 0),
            Work::Webhook(_) => (1, 0),
            Work::Sql(_) | Work::Elsewhere => (0, 0),
        };
        [(&self.descriptors, descriptors), (&self.instances, instances)]
    }
}
