//! wasmcron: a leaderless scheduler for WebAssembly jobs.
//!
//! | module | job |
//! |---|---|
//! | `alerts` | delivers alerts by mail and webhook |
//! | `allocator` | the process's heap |
//! | `backup` | exports a namespace to a file, and restores it |
//! | `cli` | parses commands and prints their results |
//! | `control` | what an operator can ask and do, over the store |
//! | `coordinator` | a host: joins the catalog, the protocol, the store and the executor |
//! | `directory_lock` | keeps a jobs directory from running on two stores by accident |
//! | `executor` | runs one attempt of any kind of job |
//! | `logging` | a host's own log |
//! | `metrics` | what Prometheus reads |
//! | `outbox` | drains an application's table into the store |
//! | `traces` | sends spans to a collector |
//! | `web` | the dashboard, the API and pings |
//!
//! The product is the binary. This crate has no Rust API, and its insides may change in any release.

mod alerts;
mod allocator;
mod backup;
mod cli;
mod control;
mod coordinator;
mod directory_lock;
mod executor;
mod logging;
mod metrics;
mod outbox;
mod traces;
mod web;

fn main() -> std::process::ExitCode {
    wasmcron_native::supervise_if_asked();
    cli::main()
}
