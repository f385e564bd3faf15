//! A handler, in a fresh instance.

mod hook;
mod stdio;
mod verdict;
mod wasi;

use async_trait::async_trait;
use wasmcron_attempt::{Attempt, Execution, Handler, Level, Needs, Report, Runnable, Stop};
use wasmcron_http::Session;
use wasmcron_net::Quota;
use wasmtime::Store;
use wasmtime::component::ResourceTable;

use crate::bounds;
use crate::engines::POOLED_MEMORY_BYTES;
use crate::files::Files;
use crate::interfaces::{CodecMemory, GrantedFiles, Guest, Http, Sockets, Sql};
use crate::limiter::Limiter;
use crate::load::LoadedHandler;
use hook::Hook;

/// A turn is about 0.1 ms of work. Busy handlers delay their neighbours in proportion to this.
const FUEL_PER_TURN: u64 = 1_000_000;

impl Handler for LoadedHandler {
    fn digest(&self) -> &str {
        &self.digest
    }

    fn defaults(&self) -> Option<&str> {
        self.defaults.as_deref()
    }
}

#[async_trait]
impl Runnable for LoadedHandler {
    fn needs(&self, Attempt { grants, limits, .. }: &Attempt) -> Needs<'_> {
        let http = if grants.http.patterns().is_empty() { 0 } else { Session::CONNECTIONS };
        let tcp = if grants.tcp.patterns().is_empty() { 0 } else { bounds::OPEN_SOCKETS };
        Needs {
            descriptors: grants.dirs.len() as u64,
            opens_files: !grants.dirs.is_empty(),
            connections: (http + tcp) as u64,
            memory: limits.memory,
            instance: Some(&self.engines.instances),
        }
    }

    async fn run(&self, execution: Execution<'_>) -> Report {
        run(self, execution).await
    }
}

async fn run(handler: &LoadedHandler, execution: Execution<'_>) -> Report {
    let session = execution.sql_session();
    let Execution { machine, context, limits, grants, services, mut guard, log, memory, open_files, .. } = execution;
    let Execution { secrets, urls, headers, next_action, max_open_files: max_resources, .. } = execution;
    let wasi = match guard.watch(wasi::context(&context, &grants, &log)).await.flatten() {
        Ok(wasi) => wasi,
        Err(stop) => return stop.into(),
    };
    let mut resources = ResourceTable::new();
    resources.set_max_capacity(max_resources);
    let quota = Quota::new(open_files.clone());
    let requests = Session::new(quota.clone(), limits.memory as usize);
    let http = Http::new(&machine.http, &grants, headers, &log, guard.deadlines(), requests, context.span.clone());
    let sockets = Sockets::new(&machine.http, &grants, &log, guard.deadlines(), quota);
    let files = Files::new(&handler.files);
    let sql = Sql::new(session, &grants, urls);

    let allocation = handler.engines.allocate(handler.fits_pool() && limits.memory <= POOLED_MEMORY_BYTES);
    let entry = handler.entry(allocation.is_pooled());
    let guest = Guest {
        http,
        sockets,
        files,
        sql,
        context,
        grants,
        services,
        log,
        next_action,
        memory: Limiter { budget: memory },
        granted_files: GrantedFiles::new(open_files),
        codecs: CodecMemory::default(),
        wasi,
        resources,
        secrets,
    };
    let mut store = Store::new(entry.engine(), guest);
    store.limiter_async(|guest| &mut guest.memory);
    store.set_hostcall_fuel(bounds::CALL_BYTES);
    store.call_hook_async(Hook::new(guard.deadlines()));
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
    let crash_message = guest.log.finish();
    let mut result_is_altered = false;
    let ending = returned.and_then(|returned| match returned {
        Ok(answer) => verdict::of_answer(answer.as_ref(), &guest.log)
            .inspect(|shown| result_is_altered = shown.is_some() && *shown != answer.ok()),
        Err(error) => verdict::of_error(&error, &crash_message, &guest.log, &limits, max_resources),
    });
    if result_is_altered {
        guest.log.message(Level::Warn, "the result held a secret or a NUL, so it is not stored as it was returned");
    }
    guest.log.close();
    let fuel = limits.fuel.saturating_sub(store.get_fuel().unwrap_or(0));
    Report { result_is_altered, fuel, memory: guest.memory.budget.used(), ..Report::new(ending, guest.next_action) }
}
