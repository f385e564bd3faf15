//! The host's side of the WIT package in `wit/` and of parts of WASI, a module per interface.

mod algorithms;
mod checkpoint;
mod context;
mod environment;
mod filesystem;
mod grants;
mod http;
mod intl;
mod log;
mod progress;
mod retry;
mod runs;
mod schedules;
mod secrets;
mod sockets;
mod sql;
mod state;

use std::sync::Arc;

use wasmcron_attempt::{Context, Grants, Log, NextAction, ServiceError, Services, Stop};
use wasmcron_model::{Outcome, Size};
use wasmtime::component::{HasSelf, Linker, Resource, ResourceTable};
use wasmtime::{Engine, Result};
use wasmtime_wasi::{WasiCtx, WasiCtxView, WasiView};

use crate::bounds;
use crate::files::Files;
use crate::limiter::Limiter;

mod bindings {
    wasmtime::component::bindgen!({
        path: "../../wit",
        world: "handler",
        imports: {
            "wasmcron:handler/checkpoint": async | trappable,
            "wasmcron:handler/sql": async,
            "wasmcron:handler/runs": async | trappable,
            "wasmcron:handler/schedules": async | trappable,
            "wasmcron:handler/state": async | trappable,
            "wasmcron:handler/tls": async,
        },
        exports: { default: async },
    });
}

pub use algorithms::CodecMemory;
pub use bindings::HandlerPre;
use bindings::wasmcron::handler as wit;
pub use filesystem::GrantedFiles;
pub use http::Http;
pub use sockets::Sockets;
pub use sql::Sql;

/// All that the host keeps for one running handler.
pub struct Guest {
    /// Dropped before `resources`: wasmtime would send the end of a half-written body that is dropped with those.
    pub http: Http,
    pub sockets: Sockets,
    pub files: Files,
    pub sql: Sql,
    pub context: Context,
    pub grants: Arc<Grants>,
    pub services: Arc<dyn Services>,
    pub log: Log,
    pub next_action: NextAction,
    pub memory: Limiter,
    pub granted_files: GrantedFiles,
    pub codecs: CodecMemory,
    pub wasi: WasiCtx,
    pub resources: ResourceTable,
    /// The names and values of those that are granted.
    pub secrets: Vec<(String, String)>,
}

impl WasiView for Guest {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        WasiCtxView { ctx: &mut self.wasi, table: &mut self.resources }
    }
}

/// Every handler can import everything. What it can reach through its imports is up to its grants.
pub fn linker(engine: &Engine) -> Result<Linker<Guest>> {
    let mut linker = Linker::new(engine);
    wasmtime_wasi::p2::add_to_linker_async(&mut linker)?;
    algorithms::add_to_linker(&mut linker)?;
    environment::add_to_linker(&mut linker)?;
    http::add_to_linker(&mut linker)?;
    intl::add_to_linker(&mut linker)?;
    sockets::add_to_linker(&mut linker)?;
    filesystem::add_to_linker(&mut linker)?;
    bindings::Handler::add_to_linker::<_, HasSelf<_>>(&mut linker, |guest| guest)?;
    Ok(linker)
}

/// The same entry of the resource table, under another type. WASI's bindings name wasmtime's types even where the
/// entry is one of ours. The table checks the type on each use.
fn retyped<T: 'static, U: 'static>(resource: &Resource<T>) -> Resource<U> {
    if resource.owned() { Resource::new_own(resource.rep()) } else { Resource::new_borrow(resource.rep()) }
}

/// The outer error ends the attempt. The inner one goes to the handler.
type Reply<T> = Result<Result<T, String>>;

async fn reply<T>(call: impl Future<Output = Result<T, ServiceError>>) -> Reply<T> {
    match call.await {
        Ok(value) => Ok(Ok(value)),
        Err(ServiceError::Refused(reason)) => Ok(Err(reason)),
        Err(ServiceError::Superseded) => Err(Stop::new(Outcome::LeaseLost, "the attempt was superseded").into()),
    }
}

fn check_size(what: &str, value: &[u8]) -> Result<(), ServiceError> {
    if value.len() <= bounds::VALUE_BYTES {
        return Ok(());
    }
    let (size, limit) = (value.len(), Size::of(bounds::VALUE_BYTES));
    Err(ServiceError::Refused(format!("{what} of {size} bytes is too large; the limit is {limit}")))
}
