//! What the operating system gives the process. All of it is best effort.

use rustix::process::{self, Resource, Rlimit};
use sysinfo::{MemoryRefreshKind, Process, ProcessRefreshKind, ProcessesToUpdate, System};

/// Returns the limit now in force. The customary 1,024 is less than a full host needs.
pub fn raise_open_file_limit() -> u64 {
    let limit = process::getrlimit(Resource::Nofile);
    let _ = process::setrlimit(Resource::Nofile, Rlimit { current: limit.maximum, ..limit });
    process::getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX)
}

/// The memory of the process's control group, or else the machine's.
pub fn memory() -> Option<u64> {
    let (mut system, own) = (System::new().ok()?, sysinfo::get_current_pid().ok()?);
    system.refresh_memory_specifics(MemoryRefreshKind::nothing().with_ram());
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&[own]), false, ProcessRefreshKind::nothing());
    let group = system.process(own).and_then(Process::cgroup_limits).map(|limits| limits.total_memory);
    Some(group.unwrap_or(system.total_memory())).filter(|bytes| *bytes > 0)
}
