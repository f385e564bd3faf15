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
//! The crate also compiles for other targets, so that a handler's own logic can have ordinary unit tests.
//! Calls to the host work only inside wasmcron.

mod context;
mod error;
mod export;
pub mod log;
mod storage;

pub use context::Context;
pub use error::{Error, Result};
pub use export::Output;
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

use __bindings::wasmcron::handler as host;
