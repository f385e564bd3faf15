//! wasmtime's settings, and where an attempt's memory comes from.
//!
//! A pool of instances makes attempts several times cheaper, but it keeps what it has used, and its slots have one
//! shape. So the pool is small, and an attempt that finds it full, or does not fit, is allocated on demand. That
//! takes two engines, which differ in nothing but the allocator and so run the same compiled code.

use std::sync::Arc;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use tokio::sync::{Semaphore, SemaphorePermit};
use wasmcron_attempt::FairPool;
use wasmtime::component::{Component, Linker};
use wasmtime::{Config, Enabled, Engine, PoolingAllocationConfig, Result, WasmBacktraceDetails};

use crate::interfaces::{self, Guest};
use crate::{bounds, os};

const POOLED_ATTEMPTS: u32 = 32;
const POOLED_MEMORIES_EACH: u32 = 2;
const POOLED_TABLES_EACH: u32 = 4;
pub const POOLED_MEMORY_BYTES: u64 = 4 << 30;

/// A memory that can do without bounds checks: 4 GiB, with a guard region on each side.
const RESERVATION_BYTES: u64 = (4 << 30) + (64 << 20);
/// An attempt's stack and memory, and their three guard regions.
const MAPPINGS_EACH: u64 = 5;
/// The same, when the handler's data is mapped into the middle of the memory instead of being copied there.
const MAPPINGS_EACH_WITH_IMAGE: u64 = 7;
const MAPPINGS_OF_HOST: u64 = 4096;
/// After this many attempts at once, the heap is worth trimming.
const BURST: u32 = 256;

pub struct Engines {
    pub pooled: Option<Linked>,
    pub on_demand: Linked,
    /// How many instances there can be before the process has too many memory mappings.
    pub instances: Arc<FairPool>,
    pub trim_heap: fn(),
    pool_room: Semaphore,
    running: AtomicU32,
    peak: AtomicU32,
}

/// An engine, with all that a handler may import.
pub struct Linked {
    pub engine: Engine,
    pub linker: Linker<Guest>,
}

impl Linked {
    fn new(config: &Config) -> Result<Linked> {
        let engine = Engine::new(config)?;
        Ok(Linked { linker: interfaces::linker(&engine)?, engine })
    }
}

impl Engines {
    pub fn new(concurrency: u32, trim_heap: fn()) -> Result<Engines> {
        let concurrency = concurrency.max(1);
        let attempts = concurrency.min(POOLED_ATTEMPTS);

        let mut config = config();
        fit_mappings(&mut config, concurrency);
        let pooled = Linked::new(config.clone().allocation_strategy(pool(attempts))).ok();
        let pooled = pooled.filter(|_| os::can_reserve(RESERVATION_BYTES.saturating_mul(concurrency.into())));
        if pooled.is_none() {
            tracing::info!("address space is limited, so handlers will start and run more slowly");
            reserve_little(&mut config);
        }
        Ok(Engines {
            pooled,
            on_demand: Linked::new(&config)?,
            instances: FairPool::new(
                attempts_within_mappings(MAPPINGS_EACH),
                "attempts are waiting for memory mappings; raise the sysctl vm.max_map_count".to_owned(),
            ),
            trim_heap,
            pool_room: Semaphore::new(attempts as usize),
            running: AtomicU32::new(0),
            peak: AtomicU32::new(0),
        })
    }

    /// Counts an attempt in, and gives it room in the pool if it fits and there is any.
    pub fn allocate(&self, fits_pool: bool) -> Allocation<'_> {
        self.peak.fetch_max(self.running.fetch_add(1, Relaxed) + 1, Relaxed);
        Allocation { engines: self, pool: fits_pool.then(|| self.pool_room.try_acquire().ok()).flatten() }
    }
}

/// An allocation must outlive the attempt's instance.
pub struct Allocation<'a> {
    engines: &'a Engines,
    pool: Option<SemaphorePermit<'a>>,
}

impl Allocation<'_> {
    pub fn is_pooled(&self) -> bool {
        self.pool.is_some()
    }
}

impl Drop for Allocation<'_> {
    fn drop(&mut self) {
        let running = self.engines.running.fetch_sub(1, Relaxed) - 1;
        let burst_is_over = |peak: u32| (peak >= BURST && running <= peak / 8).then_some(running);
        if self.engines.peak.fetch_update(Relaxed, Relaxed, burst_is_over).is_ok() {
            let _ = std::thread::Builder::new().name("trim".to_owned()).spawn(self.engines.trim_heap);
        }
    }
}

/// Whether a place in the pool has enough memories and tables. The pool itself refuses code that has other needs.
pub fn fits_pool(component: &Component) -> bool {
    component
        .resources_required()
        .is_some_and(|needs| needs.num_memories <= POOLED_MEMORIES_EACH && needs.num_tables <= POOLED_TABLES_EACH)
}

fn config() -> Config {
    let mut config = Config::new();
    config
        .consume_fuel(true)
        .max_wasm_stack(bounds::STACK_BYTES)
        .async_stack_size(2 * bounds::STACK_BYTES)
        .wasm_backtrace_details(WasmBacktraceDetails::Disable);
    config
}

/// Memories take only the address space they use, at the price of a bounds check on each access.
fn reserve_little(config: &mut Config) {
    config.memory_reservation(0).memory_guard_size(64 << 10).memory_reservation_for_growth(16 << 20);
    config.gc_heap_reservation(0).gc_heap_guard_size(64 << 10).gc_heap_reservation_for_growth(16 << 20);
}

fn pool(attempts: u32) -> PoolingAllocationConfig {
    let mut pool = PoolingAllocationConfig::new();
    pool.total_component_instances(attempts)
        .total_core_instances(attempts * bounds::INSTANCES as u32)
        .total_stacks(attempts)
        .total_gc_heaps(attempts)
        // The heap of a garbage-collected handler takes a memory's place too.
        .total_memories(attempts * (POOLED_MEMORIES_EACH + 1))
        .total_tables(attempts * POOLED_TABLES_EACH)
        .max_memories_per_module(POOLED_MEMORIES_EACH)
        .max_tables_per_module(POOLED_TABLES_EACH)
        .table_elements(bounds::TABLE_ELEMENTS)
        // Wiping the pages that were used is cheaper than faulting in fresh ones.
        .linear_memory_keep_resident(1280 << 10)
        .table_keep_resident(64 << 10)
        .pagemap_scan(Enabled::Auto)
        .max_unused_warm_slots(16);
    pool
}

/// Linux allows a process 65,530 mappings by default, which is the first limit that many attempts at once meet.
fn fit_mappings(config: &mut Config, concurrency: u32) {
    config.memory_init_cow(u64::from(concurrency) <= attempts_within_mappings(MAPPINGS_EACH_WITH_IMAGE));
}

fn attempts_within_mappings(each: u64) -> u64 {
    os::max_mappings().map_or(u64::MAX, |allowed| allowed.saturating_sub(MAPPINGS_OF_HOST) / each)
}
