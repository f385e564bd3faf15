//! Prepares an attempt, and hands it to its work.

use std::sync::Arc;

use async_trait::async_trait;
use wasmcron_http::SecretHeader;
use wasmcron_model::Outcome;
use wasmcron_sql::{Caller, Pools, Session, Trace};

use crate::capacity::{Capacity, Waiting};
use crate::secrets::{self, SecretValues};
use crate::{
    Attempt, Context, FairPool, Grants, Guard, Limits, Log, MemoryBudget, NextAction, OpenFiles, Report, Secrets,
    Services, Stop, WorkResult,
};

/// A kind of work: a handler, a command, a webhook or SQL.
#[async_trait]
pub trait Runnable: Send + Sync {
    fn needs(&self, _: &Attempt) -> Needs<'_> {
        Needs::default()
    }

    /// Whatever it waits for must go through the execution's guard.
    async fn run(&self, execution: Execution<'_>) -> Report;
}

/// What an attempt needs of the machine.
#[derive(Default)]
pub struct Needs<'a> {
    /// The file descriptors that it holds from its start to its end.
    pub descriptors: u64,
    /// Whether it opens files as it goes.
    pub opens_files: bool,
    /// The most connections that it opens as it goes.
    pub connections: u64,
    /// The most bytes that it may draw from its [`MemoryBudget`].
    pub memory: u64,
    /// A pool of the work's own, of which it holds one unit.
    pub instance: Option<&'a Arc<FairPool>>,
}

#[derive(Clone, Debug, Default)]
pub struct MachineSettings {
    /// The most bytes that attempts hold together. By default it is three quarters of what the process may use.
    pub memory: Option<u64>,
    pub secrets: Secrets,
    pub http: wasmcron_http::Client,
    pub sql: Pools,
}

/// What all of a host's attempts share.
pub struct Machine {
    pub secrets: Secrets,
    pub http: wasmcron_http::Client,
    sql: Pools,
    capacity: Capacity,
}

/// An attempt that has its share of the machine and its secrets.
pub struct Execution<'a> {
    pub machine: &'a Machine,
    pub context: Context,
    pub limits: Limits,
    pub grants: Arc<Grants>,
    pub services: Arc<dyn Services>,
    pub guard: Guard,
    pub log: Log,
    pub memory: MemoryBudget,
    pub open_files: Arc<OpenFiles>,
    /// How many files and streams the attempt may hold.
    pub max_open_files: usize,
    /// The name and the value of each granted secret.
    pub secrets: Vec<(String, String)>,
    /// The URLs of the granted databases, in order.
    pub urls: Vec<String>,
    pub headers: Vec<SecretHeader>,
    pub next_action: NextAction,
}

impl Machine {
    /// This also raises the process's limit on open files as far as it may.
    pub fn new(MachineSettings { memory, secrets, http, sql }: MachineSettings) -> Machine {
        Machine { secrets, http, sql, capacity: Capacity::new(memory) }
    }

    /// Runs an attempt to its end, on a tokio runtime that has timers. Dropping the future stops the work.
    pub async fn run(&self, work: &dyn Runnable, attempt: Attempt) -> Report {
        let needs = work.needs(&attempt);
        let Attempt { context, limits, grants, lease, abort, services } = attempt;
        let mut guard = Guard::new(lease, limits.timeout, abort);
        let waiting = Waiting { deadlines: guard.deadlines(), services: services.clone() };
        let max_open_files = self.capacity.open_files_each;
        let further = needs.connections + if needs.opens_files { max_open_files as u64 } else { 0 };
        // An attempt that opens anything as it goes, if only the file of a secret, starts with one descriptor to spare.
        let spare = u64::from(further > 0 || grants.secret_names().next().is_some());
        let (first, most) = (needs.descriptors + spare, needs.descriptors + further.max(spare));
        let mut descriptors = self.capacity.descriptors.share(&context.job, most);
        let mut instance = needs.instance.map(|pool| pool.share(&context.job, 1));
        let mut memory = MemoryBudget::new(needs.memory, &context.job, &self.capacity.memory, waiting.clone());
        // Memory comes last: an attempt that holds some must never wait for one that waits for more.
        let take_all = async {
            let mut has_waited = waiting.grow(&mut descriptors, first).await;
            if let Some(instance) = &mut instance {
                has_waited |= waiting.grow(instance, 1).await;
            }
            memory.begin().await || has_waited
        };
        match guard.watch(take_all).await {
            Err(stop) => return Report::unstarted(stop),
            Ok(true) if services.stopping() => return Report::unstarted(Stop::aborted(Outcome::HandedOver)),
            Ok(_) => {}
        }

        let log = Log::new(services.clone());
        let SecretValues { secrets, urls, headers } =
            match guard.watch(secrets::read(&self.secrets, &grants, &log)).await.flatten() {
                Ok(values) => values,
                Err(stop) => return stop.into(),
            };
        let open_files = Arc::new(OpenFiles::new(descriptors, first, spare, most));
        let (machine, next_action) = (self, NextAction::default());
        work.run(Execution {
            machine,
            context,
            limits,
            grants,
            services,
            guard,
            log,
            memory,
            open_files,
            max_open_files,
            secrets,
            urls,
            headers,
            next_action,
        })
        .await
    }
}

impl Execution<'_> {
    /// The attempt's way to its databases, which sends nothing once the attempt must stop.
    pub fn sql_session(&self) -> Session {
        let deadlines = self.guard.deadlines();
        let (span, names) = (self.context.span.clone(), self.grants.databases.iter().map(|it| it.name.clone()));
        let caller = Caller {
            job: self.context.job.to_string(),
            run: self.context.run.to_string(),
            attempt: self.context.attempt,
            keep_steps: self.grants.keep_steps,
            gate: Arc::new(move || deadlines.hold()),
            trace: span.is_on().then(|| Trace { span, names: self.urls.iter().cloned().zip(names).collect() }),
        };
        Session::new(self.machine.sql.clone(), caller)
    }

    /// Closes the log, and makes the report.
    pub fn finish(self, ended: WorkResult) -> Report {
        self.log.finish();
        self.log.close();
        Report::new(ended, self.next_action)
    }
}
