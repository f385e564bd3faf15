//! The process's allocator.

/// A run is mostly small allocations, many of them freed on another thread, which the system's allocator does slowly.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Hands freed heap memory back to the system, which an idle allocator does not do by itself.
pub fn trim_heap() {
    mimalloc::collect(true);
}
