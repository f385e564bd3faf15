//! What a job runs.

use std::sync::Arc;

use wasmcron_attempt::Handler;
use wasmcron_native::{Command, Statements, Webhook};

#[derive(Clone)]
pub enum Work {
    Handler(Arc<dyn Handler>),
    Command(Arc<Command>),
    Webhook(Arc<Webhook>),
    Sql(Arc<Statements>),
    /// A monitor: something else runs it, and pings.
    Elsewhere {
        uuid: Option<Arc<str>>,
    },
}

impl Work {
    /// The key that names this kind in a job file.
    pub fn kind(&self) -> &'static str {
        match self {
            Work::Handler(_) => "handler",
            Work::Command(_) => "command",
            Work::Webhook(_) => "webhook",
            Work::Sql(_) => "sql",
            Work::Elsewhere { .. } => "monitor",
        }
    }
}
