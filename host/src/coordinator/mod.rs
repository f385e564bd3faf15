//! The async shell of a host. It decides nothing: it turns what happens into events for the
//! protocol's [`Node`], and performs the effects that come back.
//!
//! Three kinds of thread keep out of each other's way: this loop and its store requests, the
//! [`lease`] with a connection of its own, and a runtime for handlers.

mod alarm;
mod attempt;
mod chores;
mod deployed;
mod health;
mod journal;
mod lease;
mod registry;
mod requests;
mod services;
mod startup;
mod upgrade;
mod uuids;
mod vitals;
mod wake_ups;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{mpsc, oneshot};
use tracing::{info, warn};
use wasmcron_attempt::{Lease, uptime};
use wasmcron_catalog::{Problem, Update};
use wasmcron_model::{Name, Outcome, duration};
use wasmcron_protocol::stored::{Ending, LoadError};
use wasmcron_protocol::{AttemptId, Effect, Event, HostId, Loss, Node, Notice, Save, SaveError, Start};
use wasmcron_store::StoreError;

use alarm::Alarm;
use attempt::Runner;
use chores::Chores;
use health::{Health, RequestKind};
use lease::LeaseThread;
use registry::{Registry, Source};
use requests::Requests;
pub use services::checked_change;
pub use startup::{Runtimes, Settings, StartError};
pub use uuids::MonitorUuids;
use vitals::Signs;
pub use vitals::Vitals;
use wake_ups::Waker;

use crate::alerts::AlertSender;

/// How long a host that runs nothing any more waits for the store before it exits anyway.
const LAST_WRITES: Duration = Duration::from_secs(5);
/// Messages taken in between two steps, so that a flood of them cannot put off a slot.
const MAX_MESSAGES_PER_STEP: usize = 4_096;
/// The load errors that a host shares with the fleet. Its own log has them all.
const MAX_SHARED_ERRORS: usize = 1_000;

/// Everything that reaches the loop, from any thread.
enum Message {
    Event(Event),
    Catalog(Source, Update),
    /// A handler has left a message for this job.
    Enqueued(Name),
    /// The handler waits for the answer.
    Save(AttemptId, wasmcron_model::Item, oneshot::Sender<Result<(), SaveError>>),
    StoreAnswered(RequestKind, Result<(), StoreError>),
    /// The store has refused a commit for lack of room, and says so in these words.
    StoreFull(String),
    /// The store has taken a write that a full store refuses.
    StoreHasRoom,
    LeaseHeld {
        host: HostId,
        deadline: Duration,
        lease: Lease,
    },
    LeaseLost(Loss),
    LeaseReleased,
    Signal,
}

/// Sending fails only once the loop has ended, and then nobody needs the message.
#[derive(Clone)]
struct LoopSender(mpsc::UnboundedSender<Message>);

impl LoopSender {
    fn send(&self, message: Message) {
        let _ = self.0.send(message);
    }
}

struct Coordinator {
    node: Node,
    alarm: Alarm,
    grace: Duration,
    requests: Requests,
    chores: Chores,
    waker: Waker,
    runner: Runner,
    alerts: Arc<AlertSender>,
    vitals: Vitals,
    uuids: MonitorUuids,
    lease_thread: LeaseThread,
    health: Health,
    lease: Option<(HostId, Lease)>,
    registry: Registry,
    /// `None` once the attempt has been told to abort.
    running: HashMap<AttemptId, Option<oneshot::Sender<Outcome>>>,
    savers: HashMap<u64, oneshot::Sender<Result<(), SaveError>>>,
    last_ticket: u64,
    give_up: Option<Duration>,
    released: bool,
}

impl Coordinator {
    async fn run(mut self, mut inbox: mpsc::UnboundedReceiver<Message>) {
        let mut messages = Vec::new();
        while !self.released {
            for effect in self.node.step(uptime()) {
                self.perform(effect);
            }
            let now = uptime();
            let store_time = self.node.store_time(now);
            self.lease_thread.tell(store_time, self.node.worked_at(), now);
            store_time.inspect(|time| self.health.compare_clocks(jiff::Timestamp::now().into(), *time));
            self.vitals.set(Signs {
                lease: self.lease.as_ref().map(|(_, lease)| lease.clone()),
                store_is_away: self.health.is_away(),
                is_stopping: self.runner.is_stopping(),
                is_upgrading: false,
                is_resting: self.node.is_resting(),
            });
            if self.runner.is_stopping()
                && self.running.is_empty()
                && *self.give_up.get_or_insert(now + LAST_WRITES) <= now
            {
                warn!("stopped without the store; the other hosts take over once this one's lease has run out");
                return;
            }
            let wake = self.node.next_wake().into_iter().chain(self.give_up).min();
            tokio::select! {
                biased;
                _ = inbox.recv_many(&mut messages, MAX_MESSAGES_PER_STEP) => {}
                () = self.alarm.until(wake.unwrap_or(now + Duration::from_secs(60))) => {}
            }
            for message in messages.drain(..) {
                if let Some(event) = self.receive(message) {
                    self.node.handle(event, uptime());
                }
            }
        }
        info!("stopped");
    }

    fn receive(&mut self, message: Message) -> Option<Event> {
        match message {
            Message::Event(event) => {
                if let Event::Ended(attempt, _) = &event {
                    self.running.remove(attempt);
                }
                Some(event)
            }
            Message::Enqueued(job) => {
                if self.registry.get(&job).is_none() {
                    self.waker.wake(job.clone());
                }
                Some(Event::Messages(job))
            }
            Message::Catalog(source, update) => Some(self.reload(source, update)),
            Message::Save(attempt, item, answer) => {
                self.last_ticket += 1;
                self.savers.insert(self.last_ticket, answer);
                Some(Event::Save(attempt, Save { item, ticket: Some(self.last_ticket) }))
            }
            Message::StoreAnswered(kind, result) => {
                self.health.note(kind, result, uptime());
                None
            }
            Message::StoreFull(error) => {
                self.health.note_full(&error, uptime());
                None
            }
            Message::StoreHasRoom => {
                self.health.note_room(uptime());
                None
            }
            Message::LeaseHeld { host, deadline, lease } => {
                if self.lease.replace((host.clone(), lease)).is_none() {
                    info!(host = host.name(), lease = %duration::format(host.lease()), "joined the fleet");
                }
                Some(Event::LeaseHeld { host, deadline })
            }
            Message::LeaseLost(loss) => {
                journal::lease_lost(loss, self.running.len());
                self.lease = None;
                Some(Event::LeaseLost)
            }
            Message::LeaseReleased => {
                self.released = true;
                None
            }
            Message::Signal => Some(self.stop()),
        }
    }

    fn reload(&mut self, source: Source, update: Update) -> Event {
        let update = self.registry.update(source, update);
        crate::allocator::fit_pages_to(self.registry.count());
        self.uuids.update(&update);
        journal::reloaded(&update, &self.registry);
        let Update { changed, removed, .. } = update;
        let definitions = changed.iter().map(|job| (job.name.clone(), job.definition.clone())).collect();
        let share = |problem: &Problem| LoadError { jobs: problem.jobs.clone(), message: problem.to_string() };
        let errors = self.registry.problems().take(MAX_SHARED_ERRORS).map(share).collect();
        Event::Catalog { changed: definitions, removed, errors }
    }

    fn stop(&mut self) -> Event {
        if self.runner.is_stopping() {
            info!("stopping now");
            self.give_up = self.give_up.map(|_| uptime());
            return Event::Stop { grace: Duration::ZERO };
        }
        info!(running = self.running.len(), grace = %duration::format(self.grace), "stopping; signal again to skip the wait");
        self.runner.stop();
        self.lease_thread.command(lease::Command::Stop);
        Event::Stop { grace: self.grace }
    }

    fn perform(&mut self, effect: Effect) {
        match effect {
            Effect::Ask(id, request) => self.requests.ask(id, request),
            Effect::Start(start) => self.start(start),
            Effect::Abort(attempt, outcome) => {
                if let Some(abort) = self.running.get_mut(&attempt).and_then(Option::take) {
                    let _ = abort.send(outcome);
                }
            }
            Effect::Saved { ticket, result } => {
                if let Some(answer) = self.savers.remove(&ticket) {
                    let _ = answer.send(result);
                }
            }
            Effect::Deliver(alert) => self.alerts.offer(*alert, self.node.store_time(uptime()).unwrap_or_default()),
            Effect::Prune(retention) => self.requests.prune(retention),
            Effect::Expire(records) => self.chores.expire(records, self.node.store_time(uptime()).unwrap_or_default()),
            Effect::Maintain(job) => self.chores.maintain(job),
            Effect::FinishOrder(key) => self.chores.finish_order(key),
            Effect::ReportHeld(held) => self.lease_thread.command(lease::Command::ReportHeld(held)),
            Effect::Advertise(hash) => self.lease_thread.command(lease::Command::Advertise(hash)),
            Effect::ReportLoad(load) => self.lease_thread.command(lease::Command::ReportLoad(load)),
            // A deployed job has no file to rename, and its releases are about to move.
            Effect::Notice(Notice::Renamed { job, .. })
                if self.registry.get(&job).is_some_and(|it| it.is_deployed()) => {}
            Effect::Notice(notice) => journal::notice(notice),
            Effect::Stopped => self.lease_thread.command(lease::Command::Release),
        }
    }

    fn start(&mut self, start: Box<Start>) {
        // A reload or a lost lease may have come in the same batch of messages as the grant.
        let job = self.registry.get(&start.job).filter(|job| job.definition.revision == start.revision);
        let lease = self.lease.as_ref().filter(|(host, _)| *host == start.host);
        let attempt = start.attempt;
        let abort = match (job, lease) {
            (Some(job), Some((_, lease))) => {
                let now = self.node.store_time(uptime()).unwrap_or_default();
                Some(self.runner.start(start, job.clone(), lease.clone(), now))
            }
            _ => {
                self.runner.to_loop().send(Message::Event(Event::Ended(attempt, Ending::UNSTARTED)));
                None
            }
        };
        self.running.insert(attempt, abort);
    }
}
