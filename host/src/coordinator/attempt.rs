//! Runs granted attempts, on the handlers' runtime.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use futures_util::future::{FutureExt, OptionFuture};
use tokio::runtime::Handle;
use tokio::sync::oneshot;
use tracing::warn;
use wasmcron_attempt::{Attempt, Context, Lease, Report, uptime};
use wasmcron_catalog::Job;
use wasmcron_model::{Outcome, Time};
use wasmcron_protocol::stored::{Ending, Retry};
use wasmcron_protocol::{Event, Start};
use wasmcron_store::Store;

use super::services::{AttemptServices, Host, Reader, Writer};
use super::{LoopSender, Message, journal};
use crate::executor::Executor;

pub struct Runner {
    executor: Arc<Executor>,
    handlers: Handle,
    host: Arc<Host>,
}

impl Runner {
    /// Call it on the runtime that `store` belongs to.
    pub fn new(
        executor: Executor,
        store: Arc<dyn Store>,
        namespace: String,
        handlers: Handle,
        to_loop: LoopSender,
    ) -> Runner {
        let (reader, writer) = (Reader::new(store.clone()), Writer::new(store));
        let host = Host { reader, writer, namespace, to_loop, stopping: AtomicBool::new(false) };
        Runner { executor: Arc::new(executor), handlers, host: Arc::new(host) }
    }

    pub fn to_loop(&self) -> &LoopSender {
        &self.host.to_loop
    }

    /// Turns `stopping()` true for handlers.
    pub fn stop(&self) {
        self.host.stopping.store(true, Ordering::Relaxed);
    }

    pub fn is_stopping(&self) -> bool {
        self.host.stopping.load(Ordering::Relaxed)
    }

    /// Returns the way to abort the attempt. Its end reaches the loop as an event.
    pub fn start(&self, start: Box<Start>, job: Arc<Job>, lease: Lease, now: Time) -> oneshot::Sender<Outcome> {
        let (abort, aborted) = oneshot::channel();
        let (executor, host) = (self.executor.clone(), self.host.clone());
        self.handlers.spawn(async move {
            let began = uptime();
            let services = Arc::new(AttemptServices::new(host.clone(), *start, job, lease.clone(), now));
            // Boxed, so that a task which still waits for a thread is small.
            let attempt = Box::pin(attempt(&executor, &services, lease, aborted));
            // Whatever goes wrong, the run must not stay open under a live lease.
            let ending = AssertUnwindSafe(attempt).catch_unwind().await;
            let ending =
                ending.unwrap_or_else(|_| Ending::new(Outcome::Trapped, Some("wasmcron itself panicked".into())));
            services.close_log(ending.more);
            services.span.end(ending.outcome);
            journal::ended(&services.start, &services.job.definition.policy, &ending, uptime() - began);
            host.to_loop.send(Message::Event(Event::Ended(services.start.attempt, ending)));
        });
        abort
    }
}

async fn attempt(
    executor: &Executor,
    services: &Arc<AttemptServices>,
    lease: Lease,
    mut abort: oneshot::Receiver<Outcome>,
) -> Ending {
    let (start, job) = (&services.start, &services.job);
    let input = tokio::select! {
        biased;
        input = services.input() => match input {
            Ok(input) => input,
            Err(error) => return Ending { retry: Retry::Never, ..Ending::new(Outcome::Failed, Some(error)) },
        },
        _ = &mut abort => return Ending::UNSTARTED,
        Some(()) = OptionFuture::from(job.limits.timeout.map(tokio::time::sleep)) => {
            warn!(job = &*start.job, run = %start.run, "the store did not give the run's input within `timeout`; the run waits again");
            return Ending::UNSTARTED;
        }
    };
    if !lease.is_held() {
        return Ending::UNSTARTED;
    }
    journal::started(start, services.now());
    let context = Context {
        job: start.job.clone(),
        run: start.run.0.clone(),
        slot: start.slot,
        attempt: start.number,
        fence: start.fence,
        host: start.host.name().into(),
        shard: start.shard,
        shards: start.shards,
        parameter: start.parameter.clone(),
        revision: start.revision.clone(),
        input,
        key: start.key.clone(),
        group: start.group.clone(),
        span: services.span.clone(),
    };
    let (limits, grants) = (job.limits.clone(), job.grants.clone());
    tokio::select! {
        biased;
        report = executor.run(&job.work, Attempt { context, limits, grants, lease, abort, services: services.clone() }) => {
            ending(report, services)
        }
        never = services.keep_publishing() => match never {},
        never = services.tell_when_slow() => match never {},
    }
}

fn ending(report: Report, services: &AttemptServices) -> Ending {
    let Report { outcome, result, result_is_altered, error, retry, more, fuel, memory, has_started: true } = report
    else {
        return Ending::UNSTARTED;
    };
    let retry = match retry {
        wasmcron_attempt::Retry::ByPolicy => Retry::ByPolicy,
        wasmcron_attempt::Retry::Never => Retry::Never,
        wasmcron_attempt::Retry::After(wait) => Retry::After(wait),
    };
    // Giving up because the host is stopping is how a handler hands its run over.
    let hands_over = outcome == Outcome::Failed && services.saw_stopping() && retry == Retry::ByPolicy;
    let outcome = Some(if hands_over { Outcome::HandedOver } else { outcome });
    let (progress, logged) = services.tally();
    Ending { outcome, result, result_is_altered, error, retry, fuel, memory, more, progress, logged }
}
