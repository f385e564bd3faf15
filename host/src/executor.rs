//! Runs one attempt of any kind of job, for a host and for `wasmcron try`.

use wasmcron_attempt::{Attempt, Machine, MachineSettings, Report, Runnable, Stop};
use wasmcron_catalog::Work;
use wasmcron_native::{ExecPolicy, Supervised};

pub struct Executor {
    pub machine: Machine,
    exec: ExecPolicy,
}

impl Executor {
    pub fn new(settings: MachineSettings, exec: ExecPolicy) -> Executor {
        if exec.is_allowed {
            wasmcron_native::hide_from_own_user();
        }
        Executor { machine: Machine::new(settings), exec }
    }

    /// Dropping the future stops the work.
    pub async fn run(&self, work: &Work, attempt: Attempt) -> Report {
        let supervised;
        let work: &dyn Runnable = match work {
            Work::Handler(handler) => &**handler,
            Work::Command(command) => {
                supervised = Supervised { command, policy: &self.exec };
                &supervised
            }
            Work::Webhook(webhook) => &**webhook,
            Work::Sql(statements) => &**statements,
            Work::Elsewhere { .. } => return Stop::failed("a monitor runs elsewhere, and only pings").into(),
        };
        self.machine.run(work, attempt).await
    }
}
