//! How many cases run at once. Most only wait, so several can share a core.

use std::num::NonZero;
use std::sync::LazyLock;
use std::thread::available_parallelism;

use tokio::sync::{Semaphore, SemaphorePermit};

static SEATS: LazyLock<u32> = LazyLock::new(|| (available_parallelism().map_or(1, NonZero::get) * 3).min(8) as u32);
static ROOM: LazyLock<Semaphore> = LazyLock::new(|| Semaphore::new(*SEATS as usize));

#[derive(Clone, Copy)]
pub enum Company {
    Shared,
    /// For a case that fills the cores, or that holds the hosts to a fraction of a second.
    Alone,
}

impl Company {
    pub fn wait_for_turn(self) -> SemaphorePermit<'static> {
        let seats = match self {
            Company::Shared => 1,
            Company::Alone => *SEATS,
        };
        let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
        runtime.block_on(ROOM.acquire_many(seats)).unwrap()
    }
}
