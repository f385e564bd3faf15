//! One attempt, from a fresh instance to its report.

mod guard;
mod last_words;
mod log;
mod mask;
mod memory;
mod secrets;
mod stdio;
mod text;
mod verdict;
mod wasi;

use wasmtime::Store;
use wasmtime::component::ResourceTable;

pub use guard::Deadlines;
pub use log::Log;
pub use memory::MemoryBudget;
pub use text::error_line;
pub use verdict::Stop;

use crate::engines::POOLED_MEMORY_BYTES;
use crate::interfaces::{Guest, Http, Sql};
use crate::{Attempt, Report, Sequel, Shared, bounds};
use guard::Guard;

/// About 0.1 ms of work. Busy handlers delay their neighbours in proportion to this.
const FUEL_PER_TURN: u64 = 1_000_000;

pub async fn run(shared: &Shared, attempt: Attempt) -> Report {
    let Shared { ref engines, max_resources, .. } = *shared;
    let Attempt { handler, context, limits, grants, lease, abort, services } = attempt;
    let mut guard = Guard::new(lease, limits.timeout, abort);
    let log = Log::new(services.clone());
    let prepare = async {
        let (secrets, urls) = secrets::read(&shared.secrets, &grants, &log).await?;
        Ok((wasi::context(&context, &grants, &secrets, &log).await?, secrets, urls))
    };
    let (wasi, secrets, urls) = match guard.watch(prepare).await.flatten() {
        Ok(prepared) => prepared,
        Err(stop) => return verdict::report(Err(stop), Sequel::default(), 0, 0),
    };
    let mut resources = ResourceTable::new();
    resources.set_max_capacity(max_resources);
    let http = Http::new(&shared.http, &grants, &log, guard.deadlines());
    let sql = Sql::new(&shared.sql, &context, &grants, urls, guard.deadlines());
    let memory = MemoryBudget::new(limits.memory);

    let seat = engines.seat(handler.fits_pool() && limits.memory <= POOLED_MEMORY_BYTES);
    let entry = handler.entry(seat.is_pooled());
    let guest =
        Guest { http, sql, context, services, log, sequel: Sequel::default(), memory, wasi, resources, secrets };
    let mut store = Store::new(entry.engine(), guest);
    store.limiter(|guest| &mut guest.memory);
    store.set_hostcall_fuel(bounds::CALL_BYTES);
    store.call_hook_async(guard.hook());
    let call = async {
        store.set_fuel(limits.fuel)?;
        store.fuel_async_yield_interval(Some(FUEL_PER_TURN))?;
        entry.call(&mut store).await
    };
    let returned = guard.watch(call).await;

    let guest = store.data();
    guest.http.close();
    let last_words = guest.log.finish();
    let masked = |text: String| guest.log.masked(&text);
    let ending = returned.and_then(|returned| match returned {
        Ok(answer) => verdict::of_answer(answer.map(masked).map_err(masked)),
        Err(error) => verdict::of_error(&error, &last_words, &guest.log, &limits, max_resources),
    });
    let fuel = limits.fuel.saturating_sub(store.get_fuel().unwrap_or(0));
    verdict::report(ending, guest.sequel, fuel, guest.memory.used())
}
