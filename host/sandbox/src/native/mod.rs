//! The kinds of work that are no WebAssembly. They have a handler's log, secrets, timeout and lease, but no sandbox.

mod command;
mod statements;
mod webhook;

pub(crate) use command::run as command;
pub use command::{ExecPolicy, reap_children, supervise_if_asked};
pub(crate) use statements::run as statements;
pub(crate) use webhook::run as webhook;

use wasmcron_model::Outcome;

use crate::run::Stop;

fn failed(error: impl ToString) -> Stop {
    Stop::new(Outcome::Failed, error.to_string())
}
