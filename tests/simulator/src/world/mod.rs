//! A fleet on one virtual clock. Everything that happens is an event in one queue.

mod commands;
mod faults;
mod handler;
mod host;
mod network;
mod outbox;
mod procedures;
mod process;
mod store;

use std::collections::BTreeMap;
use std::time::Duration;

use wasmcron_model::{HistoryQuery, Memory, Run, Time};
use wasmcron_protocol::{Reply, Start};

pub use commands::{Answer, Command};
pub use faults::Durable;
pub(crate) use handler::Note;
pub(crate) use host::{Fleet, Host};
pub use network::{Cut, Link, Weather};
use network::{Message, Network};
pub(crate) use outbox::Outbox;
use procedures::Procedure;
use process::Input;
use store::Store;

use crate::dice::Dice;
use crate::judge::Judge;
use crate::{Checked, Coverage, JobState};

pub(crate) const NAMESPACE: &str = "default";

/// Adds a line to the trace, and costs nothing when there is none.
macro_rules! trace {
    ($world:expr, $($line:tt)+) => {
        if $world.trace.is_some() {
            let line = format!("{:>11.6} {}", $world.now.as_secs_f64(), format_args!($($line)+));
            $world.trace.get_or_insert_default().push(line);
        }
    };
}
pub(crate) use trace;

pub struct World {
    /// True time, which nobody in the world can read.
    pub(crate) now: Duration,
    pub(crate) dice: Dice,
    pub(crate) hosts: Vec<Host>,
    pub(crate) network: Network,
    pub(crate) store: Store,
    pub(crate) outbox: Outbox,
    pub(crate) judge: Judge,
    pub(crate) trace: Option<Vec<String>>,
    /// Makes every new attempt quick and successful, so that backlogs drain.
    pub(crate) easy_going: bool,
    events: BTreeMap<(Duration, u64), Event>,
    serial: u64,
    starts: Vec<Started>,
    procedures: BTreeMap<u64, Procedure>,
    answers: Vec<Answer>,
}

/// An attempt whose handler began to run.
#[derive(Clone, Debug)]
pub struct Started {
    pub start: Start,
    /// On the store's clock.
    pub at: Time,
}

/// One process on one host.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Pid {
    host: usize,
    boot: u64,
}

impl Pid {
    const OPERATOR: Pid = Pid { host: usize::MAX, boot: 0 };

    fn is_operator(self) -> bool {
        self == Pid::OPERATOR
    }
}

enum Event {
    Input(Pid, Input),
    Arrival(Box<Message>),
    /// A procedure's request was answered or has failed, or its sleep is over.
    Resume(u64, Option<Box<Reply>>),
    Later(Box<dyn FnOnce(&mut World)>),
}

impl World {
    /// Makes the store announce its writes, so that the hosts which join from now on rest.
    pub fn carry_wake_ups(&mut self) {
        self.network.wakes = true;
    }

    /// How many requests a host has sent on its main connection.
    pub fn requests_of(&self, host: usize) -> u64 {
        self.hosts[host].requests
    }

    /// A calm world with no hosts yet.
    pub fn new(seed: u64) -> World {
        let mut dice = Dice::new(seed);
        World {
            now: Duration::ZERO,
            hosts: Vec::new(),
            network: Network::new(&mut dice),
            store: Store::new(&mut dice),
            outbox: Outbox::default(),
            judge: Judge::default(),
            trace: None,
            easy_going: false,
            events: BTreeMap::new(),
            serial: 0,
            starts: Vec::new(),
            procedures: BTreeMap::new(),
            answers: Vec::new(),
            dice,
        }
    }

    /// Lets time pass, and stops at the first broken promise.
    pub fn run_for(&mut self, duration: Duration) -> Checked {
        let until = self.now + duration;
        while let Some(first) = self.events.first_entry().filter(|first| first.key().0 <= until) {
            let ((at, _), event) = first.remove_entry();
            self.now = at;
            self.judge.time_passed(&Fleet::new(at, &self.hosts, &self.network, &self.store))?;
            match event {
                Event::Input(pid, input) => self.deliver(pid, input)?,
                Event::Arrival(message) => self.arrive(*message)?,
                Event::Resume(procedure, reply) => self.resume(procedure, reply.map(|reply| *reply))?,
                Event::Later(action) => action(self),
            }
        }
        self.now = until;
        Ok(())
    }

    pub fn later(&mut self, delay: Duration, action: impl FnOnce(&mut World) + 'static) {
        self.schedule(delay, Event::Later(Box::new(action)));
    }

    fn schedule(&mut self, delay: Duration, event: Event) {
        let serial = self.next_serial();
        self.events.insert((self.now + delay, serial), event);
    }

    fn next_serial(&mut self) -> u64 {
        self.serial += 1;
        self.serial
    }

    /// The store's clock.
    pub fn time(&self) -> Time {
        self.store.time(self.now)
    }

    pub fn memory(&self) -> &Memory {
        &self.store.memory
    }

    pub fn record(&self, job: &str) -> Option<&JobState> {
        self.judge.record(job)
    }

    /// The rows that the store still has, oldest first.
    pub fn history(&self, job: &str) -> Vec<Run> {
        let query = HistoryQuery { job: Some(job.into()), limit: u32::MAX, ..HistoryQuery::default() };
        self.memory().history(&query).into_iter().rev().collect()
    }

    /// How many requests the hosts have sent, apart from those about their leases.
    pub fn requests(&self) -> u64 {
        self.hosts.iter().map(|host| host.requests).sum()
    }

    pub fn starts(&self) -> &[Started] {
        &self.starts
    }

    pub fn coverage(&self) -> &Coverage {
        &self.judge.coverage
    }
}
