//! Builds a host out of its parts, and runs it until it is told to stop.

use std::collections::{BTreeMap, HashMap};
use std::io;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use tokio::runtime::{Builder, Handle, Runtime};
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::sync::mpsc;
use tracing::{info, warn};
use wasmcron_attempt::uptime;
use wasmcron_catalog::{DefaultsFile, Handlers, Permits, Problem};
use wasmcron_protocol::stored::{LeaseRecord, LeaseState};
use wasmcron_protocol::{Keeper, Node, NodeSettings, retry_delay};
use wasmcron_store::{Store, StoreError};

use super::MonitorUuids;
use super::health::{Health, RequestKind};
use super::{
    Alarm, Chores, Coordinator, LeaseThread, LoopSender, Message, Registry, Requests, Runner, Source, Vitals, Waker,
    deployed,
};
use crate::alerts::heartbeat::{self, Heartbeat};
use crate::alerts::{AlertSender, Channels, Mailer};
use crate::control::Control;
use crate::executor::Executor;

pub struct Settings {
    /// `None` for a host that has only deployed jobs.
    pub dir: Option<PathBuf>,
    pub defaults: DefaultsFile,
    pub takes_deployed: bool,
    pub permits: Permits,
    pub name: String,
    pub labels: BTreeMap<String, String>,
    pub lease: Duration,
    pub grace: Duration,
    /// The most attempts that run at once.
    pub concurrency: u32,
    pub handlers: Handlers,
    pub executor: Executor,
    pub store: wasmcron_store::Options,
    /// The host keeps these up to date, for whoever holds a clone.
    pub vitals: Vitals,
    pub uuids: MonitorUuids,
    /// Where this process serves HTTP. It is logged with the warnings.
    pub address: Option<SocketAddr>,
    /// Warnings about the flags, which are logged once it is clear that the host starts.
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
    #[error("cannot start the host's threads: {0}")]
    System(#[from] io::Error),
}

/// A host's runtimes. From their start a signal to stop is kept for the host, and no longer ends the process.
pub struct Runtimes {
    main: Runtime,
    attempts: Runtime,
    signals: Signals,
}

impl Runtimes {
    pub fn start() -> io::Result<Runtimes> {
        let attempts = Builder::new_multi_thread().thread_name("handler").enable_all().build()?;
        let main = Builder::new_current_thread().enable_all().build()?;
        let signals = {
            let _within = main.enter();
            Signals([signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?])
        };
        Ok(Runtimes { main, attempts, signals })
    }

    pub fn run(self, settings: Settings) -> Result<(), StartError> {
        let Runtimes { main, attempts, signals } = self;
        let result = main.block_on(host(settings, attempts.handle().clone(), signals));
        // Neither a file operation that hangs nor a store that does may keep the process alive.
        attempts.shutdown_background();
        main.shutdown_background();
        result
    }
}

async fn host(settings: Settings, attempts: Handle, mut signals: Signals) -> Result<(), StartError> {
    let Settings { dir, takes_deployed, permits, name, labels, lease, grace, concurrency, store: options, .. } =
        settings;
    let Settings {
        defaults, handlers, executor, vitals, uuids, address, warnings, mailer, heartbeat, public_url, ..
    } = settings;
    // As PID 1 the host inherits every orphan in its container, whether or not it runs commands.
    wasmcron_native::reap_children();
    let (sender, inbox) = mpsc::unbounded_channel();
    let to_loop = LoopSender(sender);

    let machine = &executor.machine;
    if let Some(heartbeat) = heartbeat {
        tokio::spawn(heartbeat::beat(heartbeat, machine.http.clone(), vitals.clone()));
    }
    let channels = Channels { mailer, http: machine.http.clone(), secrets: machine.secrets.clone(), public_url };
    let updates = to_loop.clone();
    let on_update = move |update| updates.send(Message::Catalog(Source::Directory, update));
    let _watcher = match &dir {
        Some(dir) => Some(wasmcron_catalog::watch(dir, defaults.clone(), handlers.clone(), on_update)?),
        None => {
            on_update(Default::default());
            None
        }
    };

    let mut health = Health::default();
    let store = tokio::select! {
        store = open(&options, &mut health) => store?,
        () = signals.next() => return Ok(()),
    };
    tokio::select! {
        prepared = super::upgrade::prepare(&store, &options.namespace, &vitals, &mut health) => prepared?,
        () = signals.next() => return Ok(()),
    }
    if takes_deployed {
        let as_guest = wasmcron_store::Options { create: false, ..options.clone() };
        deployed::follow(
            as_guest,
            defaults,
            dir.is_some(),
            handlers,
            permits.clone(),
            vitals.clone(),
            to_loop.clone(),
        )?;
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
        held: None,
        release: env!("CARGO_PKG_VERSION").to_owned(),
        joined: None,
        renewed: None,
    };
    let keeper = Keeper::new(&name, lease, record, seed()?);
    let coordinator = Coordinator {
        node: Node::new(NodeSettings { namespace: options.namespace.clone(), labels, concurrency, seed: seed()? }),
        alarm: Alarm::new()?,
        grace,
        requests: Requests::new(store.clone(), to_loop.clone()),
        chores: Chores::new(Control::new(store.clone(), options.namespace.clone())),
        waker: Waker::start(store.clone(), options.url.is_metered(), to_loop.clone()),
        alerts: AlertSender::new(store.clone(), options.namespace.clone(), channels),
        vitals,
        uuids,
        runner: Runner::new(executor, store, options.namespace.clone(), attempts, to_loop.clone()),
        lease_thread: LeaseThread::spawn(keeper, lease, options, to_loop.clone())?,
        health,
        lease: None,
        registry: Registry::new(permits),
        running: HashMap::new(),
        savers: HashMap::new(),
        last_ticket: 0,
        give_up: None,
        released: false,
    };
    tokio::spawn(async move {
        loop {
            signals.next().await;
            to_loop.send(Message::Signal);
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
            Err(away @ StoreError::Unavailable(_)) => health.note(RequestKind::Poll, Err(away), uptime()),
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
