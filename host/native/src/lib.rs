//! The kinds of work that are no WebAssembly. They have a handler's log, secrets, timeout and lease, but no sandbox.
//!
//! | module | job |
//! |---|---|
//! | `command` | a program, under a supervisor |
//! | `webhook` | one request to a job's URL |
//! | `statements` | a job's SQL, as one exactly-once step |
//!
//! This crate is internal to the `wasmcron` binary: its Rust API may change in any release.

mod command;
mod statements;
mod webhook;

pub use command::{
    Command, CommandLine, ExecPolicy, Supervised, hide_from_own_user, reap_children, supervise_if_asked,
};
pub use statements::Statements;
pub use webhook::{Text, Webhook};
