//! The process's allocator.

/// A run is mostly small allocations, many of them freed on another thread, which the system's allocator does slowly.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Hands freed heap memory back to the system, which an idle allocator does not do by itself.
pub fn trim_heap() {
    mimalloc::collect(true);
}

/// Huge pages make a host with many jobs a sixth faster, and would triple the heap of one with few.
pub fn choose_pages(jobs: usize) {
    const MANY_JOBS: usize = 1_000;
    #[cfg(target_os = "linux")]
    let _ = rustix::thread::disable_transparent_huge_pages(jobs < MANY_JOBS);
}
