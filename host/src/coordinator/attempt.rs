//! Runs granted attempts in the sandbox, on the handlers' runtime.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use futures_util::FutureExt;
use tokio::runtime::Handle;
use tokio::sync::oneshot;
use wasmcron_catalog::Job;
use wasmcron_model::{Origin, Outcome, Time};
use wasmcron_protocol::stored::{Ending, Retry};
use wasmcron_protocol::{Event, Start};
use wasmcron_sandbox::{Attempt, Context, Lease, Report, Sandbox, uptime};
use wasmcron_store::Store;

use super::services::{AttemptServices, Host};
use super::{Mailbox, Message, journal};

pub struct Runner {
    sandbox: Sandbox,
    handlers: Handle,
    host: Arc<Host>,
}

impl Runner {
    /// Call it on the runtime that `store` belongs to.
    pub fn new(sandbox: Sandbox, store: Arc<dyn Store>, handlers: Handle, mailbox: Mailbox) -> Runner {
        let host = Host { store, store_runtime: Handle::current(), mailbox, stopping: AtomicBool::new(false) };
        Runner { sandbox, handlers, host: Arc::new(host) }
    }

    pub fn mailbox(&self) -> &Mailbox {
        &self.host.mailbox
    }

    /// Turns `stopping()` true for handlers.
    pub fn stop(&self) {
        self.host.stopping.store(true, Ordering::Relaxed);
    }

    pub fn is_stopping(&self) -> bool {
        self.host.stopping.load(Ordering::Relaxed)
    }

    /// Returns the way to abort the attempt. Its end reaches the loop as an event.
    pub fn start(&self, start: Start, job: Arc<Job>, lease: Lease, now: Time) -> oneshot::Sender<Outcome> {
        let (abort, aborted) = oneshot::channel();
        let (sandbox, host) = (self.sandbox.clone(), self.host.clone());
        self.handlers.spawn(async move {
            let began = uptime();
            let services = Arc::new(AttemptServices::new(host.clone(), start, now));
            // Whatever goes wrong, the run must not stay open under a live lease.
            let ending = AssertUnwindSafe(attempt(&sandbox, &services, &job, lease, aborted)).catch_unwind().await;
            let ending =
                ending.unwrap_or_else(|_| Ending::new(Outcome::Trapped, Some("wasmcron itself panicked".into())));
            services.flush_log();
            journal::ended(&services.start, &ending, uptime() - began);
            host.mailbox.send(Message::Event(Event::Ended(services.start.attempt, ending)));
        });
        abort
    }
}

async fn attempt(
    sandbox: &Sandbox,
    services: &Arc<AttemptServices>,
    job: &Job,
    lease: Lease,
    mut abort: oneshot::Receiver<Outcome>,
) -> Ending {
    let start = &services.start;
    let input = match start.origin {
        Origin::Trigger => tokio::select! {
            input = services.input() => input,
            _ = &mut abort => return Ending::UNSTARTED,
        },
        _ => None,
    };
    if !lease.is_held() {
        return Ending::UNSTARTED;
    }
    journal::started(start);
    let context = Context {
        job: start.job.clone(),
        run: start.run.0.clone(),
        slot: start.slot,
        attempt: start.number,
        fence: start.fence,
        host: start.host.name().to_owned(),
        shard: start.shard,
        shards: 1,
        input,
    };
    let (handler, limits, grants) = (job.handler.clone(), job.limits.clone(), job.grants.clone());
    tokio::select! {
        biased;
        report = sandbox.run(Attempt { handler, context, limits, grants, lease, abort, services: services.clone() }) => {
            ending(report, services.saw_stopping())
        }
        never = services.keep_flushing_log() => match never {},
    }
}

fn ending(Report { outcome, result, error, retry, fuel, memory }: Report, saw_stopping: bool) -> Ending {
    let retry = match retry {
        wasmcron_sandbox::Retry::ByPolicy => Retry::ByPolicy,
        wasmcron_sandbox::Retry::Never => Retry::Never,
        wasmcron_sandbox::Retry::After(wait) => Retry::After(wait),
    };
    // Giving up because the host is stopping is how a handler hands its run over.
    let hands_over = outcome == Outcome::Failed && saw_stopping && retry == Retry::ByPolicy;
    Ending { outcome: Some(if hands_over { Outcome::HandedOver } else { outcome }), result, error, retry, fuel, memory }
}
