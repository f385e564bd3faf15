//! The kinds of work that are no WebAssembly. They have a handler's log, secrets, timeout and lease, but no sandbox.

mod command;
mod programs;
mod statements;
mod supervisor;
mod webhook;

pub(crate) use command::run as command;
pub use programs::ExecPolicy;
pub(crate) use statements::run as statements;
pub use supervisor::supervise_if_asked;
pub(crate) use webhook::run as webhook;

use wasmcron_model::Outcome;

use crate::run::Stop;

fn failed(error: impl ToString) -> Stop {
    Stop::new(Outcome::Failed, error.to_string())
}
