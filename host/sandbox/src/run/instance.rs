//! A handler, in a fresh instance.

use std::sync::Arc;

use wasmtime::Store;
use wasmtime::component::ResourceTable;

use super::{MemoryBudget, OpenFiles, Scene, Stop, verdict, wasi};
use crate::engines::POOLED_MEMORY_BYTES;
use crate::files::Files;
use crate::interfaces::{CodecMemory, Guest, Http, Sockets, Sql};
use crate::{Handler, Level, Limits, Report, Services, Shared, bounds};

/// About 0.1 ms of work. Busy handlers delay their neighbours in proportion to this.
const FUEL_PER_TURN: u64 = 1_000_000;

pub async fn run(
    scene: Scene<'_>,
    handler: &Handler,
    limits: &Limits,
    memory: MemoryBudget,
    open_files: OpenFiles,
    services: Arc<dyn Services>,
) -> Report {
    let Scene { shared, context, grants, mut guard, log, secrets, urls, headers, sequel } = scene;
    let Shared { ref engines, max_resources, .. } = *shared;
    let wasi = match guard.watch(wasi::context(&context, &grants, &log)).await.flatten() {
        Ok(wasi) => wasi,
        Err(stop) => return verdict::report(Err(stop), sequel, 0, 0),
    };
    let mut resources = ResourceTable::new();
    resources.set_max_capacity(max_resources);
    let http = Http::new(&shared.http, &grants, headers, &log, guard.deadlines());
    let sockets = Sockets::new(&shared.http, &grants, &log, guard.deadlines());
    let files = Files::new(handler.bundle());
    let sql = Sql::new(&shared.sql, &context, &grants, urls, guard.deadlines());

    let seat = engines.seat(handler.fits_pool() && limits.memory <= POOLED_MEMORY_BYTES);
    let entry = handler.entry(seat.is_pooled());
    let guest = Guest {
        http,
        sockets,
        files,
        sql,
        context,
        grants,
        services,
        log,
        sequel,
        memory,
        open_files,
        codecs: CodecMemory::default(),
        wasi,
        resources,
        secrets,
    };
    let mut store = Store::new(entry.engine(), guest);
    store.limiter_async(|guest| &mut guest.memory);
    store.set_hostcall_fuel(bounds::CALL_BYTES);
    store.call_hook_async(guard.hook());
    let call = async {
        store.set_fuel(limits.fuel)?;
        store.fuel_async_yield_interval(Some(FUEL_PER_TURN))?;
        let returned = entry.call(&mut store).await;
        if !returned.as_ref().is_err_and(|error| error.is::<Stop>()) {
            store.data_mut().sockets.close().await;
        }
        returned
    };
    let returned = guard.watch(call).await;

    let guest = store.data();
    guest.http.close();
    guest.sockets.abort();
    let last_words = guest.log.finish();
    let mut result_is_altered = false;
    let ending = returned.and_then(|returned| match returned {
        Ok(answer) => verdict::of_answer(answer.as_ref(), &guest.log)
            .inspect(|shown| result_is_altered = shown.is_some() && *shown != answer.ok()),
        Err(error) => verdict::of_error(&error, &last_words, &guest.log, limits, max_resources),
    });
    if result_is_altered {
        guest.log.message(Level::Warn, "the result held a secret or a NUL, so it is not stored as it was returned");
    }
    guest.log.close();
    let fuel = limits.fuel.saturating_sub(store.get_fuel().unwrap_or(0));
    Report { result_is_altered, ..verdict::report(ending, guest.sequel, fuel, guest.memory.used()) }
}
