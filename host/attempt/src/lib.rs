//! What every kind of attempt has: a lease, a timeout, secrets, a log and a share of the machine.
//!
//! [`Machine::run`] turns an [`Attempt`] into a [`Report`]. The work itself is a [`Runnable`], from the sandbox or from
//! `wasmcron-native`. This crate knows nothing of WebAssembly or of stores: logs, checkpoints and state go through
//! [`Services`].
//!
//! | module | job |
//! |---|---|
//! | `attempt`, `grants` | what goes into an attempt |
//! | `report` | what comes out |
//! | `machine` | prepares an attempt, and hands it to its work |
//! | `handler` | a compiled handler and its compiler, as traits |
//! | `capacity` | the memory and file descriptors that all attempts share |
//! | `lease`, `guard` | the deadlines that stop an attempt |
//! | `secrets` | where a host finds secrets, and those of one attempt |
//! | `log`, `text` | an attempt's output, masked, printable and bounded |
//! | `services` | what an attempt needs from the rest of the host |
//! | `bounds` | every limit that a job file cannot change |
//!
//! This crate is internal to the `wasmcron` binary: its Rust API may change in any release.

mod attempt;
mod bounds;
mod capacity;
mod grants;
mod guard;
mod handler;
mod lease;
mod log;
mod machine;
mod report;
mod secrets;
mod services;
mod text;

pub use attempt::{Attempt, Context, Limits};
pub use bounds::{MAX_HANDLER_BYTES, MAX_STATE_KEYS};
pub use capacity::{FairPool, MemoryBudget, OpenFiles};
pub use grants::{BoundSecret, Database, Dir, Grants};
pub use guard::{Deadlines, Guard};
pub use handler::{Compiler, Handler};
pub use lease::{Lease, uptime};
pub use log::{CrashMessage, Log, Stream};
pub use machine::{Execution, Machine, MachineSettings, Needs, Runnable};
pub use report::{NextAction, Report, Retry, Stop, WorkResult};
pub use secrets::{SecretError, Secrets, environment};
pub use services::{Checkpoint, Enqueue, KeyedSchedule, Level, LogLine, ScheduleEdit, ServiceError, Services};
pub use text::error_line;
pub use wasmcron_trace::AttemptSpan;
