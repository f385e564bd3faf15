//! What the sandbox asks of the operating system. All of it is best effort.

use rustix::mm::{self, MapFlags, ProtFlags};
use rustix::process::{self, Resource, Rlimit};
use sysinfo::{MemoryRefreshKind, Process, ProcessRefreshKind, ProcessesToUpdate, System};

/// A run is mostly small allocations, many of them freed on another thread, which the system's allocator does slowly.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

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

/// Whether the process may reserve this much address space.
#[allow(unsafe_code)]
pub fn can_reserve(bytes: u64) -> bool {
    let Ok(bytes) = usize::try_from(bytes) else { return false };
    // SAFETY: the kernel picks an unused address, and the mapping is gone again before anything can refer to it.
    unsafe {
        mm::mmap_anonymous(std::ptr::null_mut(), bytes, ProtFlags::empty(), MapFlags::PRIVATE | MapFlags::NORESERVE)
            .and_then(|start| mm::munmap(start, bytes))
            .is_ok()
    }
}

/// How many memory mappings a process may have, where that is limited.
pub fn max_mappings() -> Option<u64> {
    std::fs::read_to_string("/proc/sys/vm/max_map_count").ok()?.trim().parse().ok()
}

/// Lets other threads go first. Only Linux has a priority per thread.
pub fn lower_thread_priority() {
    // At the lowest priority of all, a host with busy handlers would take minutes to load a new one.
    #[cfg(target_os = "linux")]
    let _ = process::nice(10);
}

/// Hands freed heap memory back to the system, which an idle allocator does not do by itself.
pub fn trim_heap() {
    mimalloc::collect(true);
}

/// Keeps commands that run as the host's user from reading its environment and memory through `/proc`.
pub fn hide_from_own_user() {
    #[cfg(target_os = "linux")]
    let _ = rustix::process::set_dumpable_behavior(rustix::process::DumpableBehavior::NotDumpable);
}
