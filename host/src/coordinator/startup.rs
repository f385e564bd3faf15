//! Builds a host out of its parts, and runs it until it is told to stop.

use std::collections::{BTreeMap, HashMap};
use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use tokio::runtime::{Builder, Handle};
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::sync::mpsc;
use tracing::{info, warn};
use wasmcron_catalog::{Permits, Problem};
use wasmcron_protocol::stored::{LeaseRecord, LeaseState};
use wasmcron_protocol::{Keeper, Node, NodeSettings, retry_delay};
use wasmcron_sandbox::{Sandbox, SetupError, uptime};
use wasmcron_store::{Store, StoreError};

use super::health::{Health, Lane};
use super::{Alarm, Coordinator, LeaseThread, Mailbox, Message, Requests, Runner, Shelf, Source, Vitals, deployed};
use crate::alerts::heartbeat::{self, Heartbeat};
use crate::alerts::{Channels, Courier, Mailer};
use crate::web::{self, Listener};

pub struct Settings {
    /// `None` for a host that has only deployed jobs.
    pub dir: Option<PathBuf>,
    pub takes_deployed: bool,
    pub permits: Permits,
    pub name: String,
    pub labels: BTreeMap<String, String>,
    pub lease: Duration,
    pub grace: Duration,
    pub sandbox: wasmcron_sandbox::Settings,
    pub store: wasmcron_store::Options,
    pub listener: Option<Listener>,
    /// About the flags. They are logged once it is clear that the host starts.
    pub warnings: Vec<String>,
    pub mailer: Option<Mailer>,
    pub heartbeat: Option<Heartbeat>,
    /// Where people reach the dashboard, for links in alerts.
    pub public_url: Option<String>,
}

#[derive(Debug, thiserror::Error)]
pub enum StartError {
    #[error(transparent)]
    Directory(#[from] Problem),
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error(transparent)]
    Sandbox(#[from] SetupError),
    #[error("cannot start the host's threads: {0}")]
    System(#[from] io::Error),
}

pub fn run(settings: Settings) -> Result<(), StartError> {
    let handlers = Builder::new_multi_thread().thread_name("handler").enable_all().build()?;
    let main = Builder::new_current_thread().enable_all().build()?;
    let result = main.block_on(host(settings, handlers.handle().clone()));
    // Neither a file operation that hangs nor a store that does may keep the process alive.
    handlers.shutdown_background();
    main.shutdown_background();
    result
}

async fn host(settings: Settings, handlers: Handle) -> Result<(), StartError> {
    let Settings { dir, takes_deployed, permits, name, labels, lease, grace, sandbox, store: options, .. } = settings;
    let Settings { listener, warnings, mailer, heartbeat, public_url, .. } = settings;
    let concurrency = sandbox.concurrency;
    let mut signals = Signals([signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?]);
    // As PID 1 the host inherits every orphan in its container, whether or not it runs commands.
    wasmcron_sandbox::reap_children();
    let (sender, inbox) = mpsc::unbounded_channel();
    let mailbox = Mailbox(sender);

    let vitals = Vitals::default();
    if let Some(heartbeat) = heartbeat {
        tokio::spawn(heartbeat::beat(heartbeat, sandbox.http.clone(), vitals.clone()));
    }
    let channels = Channels { mailer, http: sandbox.http.clone(), secrets: sandbox.secrets.clone(), public_url };
    let sandbox = Sandbox::new(sandbox)?;
    let updates = mailbox.clone();
    let on_update = move |update| updates.send(Message::Catalog(Source::Directory, update));
    let _watcher = match &dir {
        Some(dir) => Some(wasmcron_catalog::watch(dir, sandbox.clone(), on_update)?),
        None => {
            on_update(Default::default());
            None
        }
    };

    let as_guest = wasmcron_store::Options { create: false, ..options.clone() };
    let address = listener.as_ref().map(|listener| listener.socket.local_addr()).transpose()?;
    if let Some(listener) = listener {
        web::serve(listener, as_guest.clone(), sandbox.clone(), vitals.clone())?;
    }

    let mut health = Health::default();
    let store = tokio::select! {
        store = open(&options, &mut health) => store?,
        () = signals.next() => return Ok(()),
    };
    if takes_deployed {
        deployed::follow(as_guest, sandbox.clone(), permits.clone(), mailbox.clone())?;
    }
    info!(host = name, dir = dir.as_ref().map(tracing::field::debug), store = %options.url, namespace = options.namespace, "starting");
    address.inspect(|address| info!(address = %format_args!("http://{address}"), "listening"));
    for warning in warnings.into_iter().chain(store.warnings().await.unwrap_or_default()) {
        warn!("{warning}");
    }

    let record = LeaseRecord {
        state: LeaseState::Live,
        catalog: None,
        labels: labels.clone(),
        concurrency,
        load: 0,
        deployed: takes_deployed,
        release: env!("CARGO_PKG_VERSION").to_owned(),
        joined: None,
        renewed: None,
    };
    let keeper = Keeper::new(&name, lease, record, seed()?);
    let coordinator = Coordinator {
        node: Node::new(NodeSettings { namespace: options.namespace.clone(), labels, concurrency, seed: seed()? }),
        alarm: Alarm::new()?,
        grace,
        requests: Requests::new(store.clone(), mailbox.clone()),
        courier: Courier::new(store.clone(), options.namespace.clone(), channels),
        vitals,
        runner: Runner::new(sandbox, store, options.namespace.clone(), handlers, mailbox.clone()),
        lease_thread: LeaseThread::spawn(keeper, lease, options, mailbox.clone())?,
        health,
        lease: None,
        shelf: Shelf::new(permits),
        running: HashMap::new(),
        savers: HashMap::new(),
        last_ticket: 0,
        give_up: None,
        released: false,
    };
    tokio::spawn(async move {
        loop {
            signals.next().await;
            mailbox.send(Message::Signal);
        }
    });
    coordinator.run(inbox).await;
    Ok(())
}

/// Waits for a store that is away, but not for one that needs a person.
async fn open(options: &wasmcron_store::Options, health: &mut Health) -> Result<Arc<dyn Store>, StoreError> {
    let began = uptime();
    loop {
        match wasmcron_store::open(options).await {
            Err(away @ StoreError::Unavailable(_)) => health.note(Lane::Poll, Err(away), uptime()),
            opened => return opened,
        }
        tokio::time::sleep(retry_delay(uptime() - began)).await;
    }
}

/// From the operating system: versions and host ids must differ even between identical containers.
fn seed() -> io::Result<u64> {
    getrandom::u64().map_err(|error| io::Error::other(error.to_string()))
}

struct Signals([Signal; 2]);

impl Signals {
    async fn next(&mut self) {
        let [terminate, interrupt] = &mut self.0;
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    }
}
