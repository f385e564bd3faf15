//! The process's allocator.

/// A run is mostly small allocations, many of them freed on another thread, which the system's allocator does slowly.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Hands freed heap memory back to the system, which an idle allocator does not do by itself.
pub fn trim_heap() {
    mimalloc::collect(true);
}

/// A host starts without huge pages, since it does not yet know how many jobs it has.
pub fn start_with_small_pages() {
    allow_huge_pages(false);
}

/// Huge pages make a host with many jobs a sixth faster, and would triple the heap of one with few.
pub fn fit_pages_to(job_count: usize) {
    const MANY_JOBS: usize = 1_000;
    allow_huge_pages(job_count >= MANY_JOBS);
}

#[cfg_attr(not(target_os = "linux"), expect(unused_variables))]
fn allow_huge_pages(allowed: bool) {
    #[cfg(target_os = "linux")]
    let _ = rustix::thread::disable_transparent_huge_pages(!allowed);
}
