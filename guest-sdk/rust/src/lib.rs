//! Write wasmcron handlers in Rust.
//!
//! A handler is a `cdylib` crate built for `wasm32-wasip2`:
//!
//! ```no_run
//! use wasmcron_sdk::{Context, Result, info};
//!
//! wasmcron_sdk::handler!(run, schedule = "0 9 * * mon-fri", timezone = "Europe/Athens");
//!
//! fn run(ctx: Context) -> Result<String> {
//!     let orders = std::fs::read_to_string("/in/orders.csv")?;
//!     info!("reporting on {}", ctx.slot());
//!     Ok(format!("{} orders", orders.lines().count()))
//! }
//! # fn main() {}
//! ```
//!
//! On other targets the module `testing` stands in for the host, so that plain `cargo test` can run a handler.

mod context;
mod error;
mod export;
pub mod http;
pub mod log;
mod runs;
mod schedules;
pub mod sql;
mod storage;
#[cfg(not(target_family = "wasm"))]
pub mod testing;
pub mod tls;

pub use context::Context;
pub use error::{Error, Result, Retry};
pub use export::Output;
pub use runs::{NewRun, Progress, Runs};
pub use schedules::{NewSchedule, Schedule, Schedules};
pub use storage::{Checkpoint, State};

#[doc(hidden)]
pub use export::{bytes as __bytes, run as __run};

#[doc(hidden)]
pub mod __bindings {
    wit_bindgen::generate!({
        path: "../../wit",
        world: "handler",
        pub_export_macro: true,
    });
}

#[cfg(target_family = "wasm")]
use __bindings::wasmcron::handler as host;
#[cfg(not(target_family = "wasm"))]
use testing::host;
