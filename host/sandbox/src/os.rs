//! What the sandbox asks of the operating system. All of it is best effort.

use rustix::mm::{self, MapFlags, ProtFlags};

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
    let _ = rustix::process::nice(10);
}
