//! One `wasmcron run` process: the shell that joins a production node and keeper to the world.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use wasmcron_model::Name;
use wasmcron_protocol::outbox::Drainer;
use wasmcron_protocol::stored::{LeaseRecord, LeaseState};
use wasmcron_protocol::{
    AttemptId, Effect, Event as NodeEvent, HostId, Idling, Keeper, KeeperOutput, Loss, Node, NodeSettings, Notice,
    Read, Reply, Request, RequestId, StoreFailed, Uptime, Verdict, retry_delay,
};

use super::handler::Attempt;
use super::network::Asker;
use super::{Event, Host, NAMESPACE, Pid, World, trace};
use crate::violation::ensure;
use crate::{Branch, Checked, Job, in_zone, secs};

/// More inputs than this in one second are a storm, whatever causes them.
const MAX_INPUTS_A_SECOND: u32 = 20_000;
/// So few that batches are often full, and hosts read ahead.
const OUTBOX_BATCH_ROWS: usize = 3;

pub(crate) struct Process {
    pub(super) pid: Pid,
    pub(super) node: Node,
    keeper: Keeper,
    booted: Duration,
    /// Microseconds on the process's clock to a true second.
    rate: u128,
    /// The jobs that it has loaded.
    pub(super) files: BTreeMap<String, Job>,
    /// The incarnation and its deadline, which the sandbox reads without asking the node.
    pub lease: Option<(HostId, Uptime)>,
    pub(super) attempts: BTreeMap<AttemptId, Attempt>,
    /// From the keeper's thread to the node's, in order.
    mail: VecDeque<NodeEvent>,
    /// The latest procedure that maintains each job, and under no name the one that expires records.
    pub(super) chores: BTreeMap<Name, u64>,
    /// `None` during a round.
    pub(super) drainer: Option<Drainer>,
    alarm: Option<Duration>,
    pub(super) frozen_until: Duration,
    pub(super) stopping: bool,
    doubts_clock: bool,
    exits: bool,
    pub(super) healthy_since: Duration,
    /// For each job that it has ever had no room for, since when it has.
    pub(super) room_since: BTreeMap<String, Option<Duration>>,
    /// When the store last answered a poll.
    polled: Duration,
    inputs: (Duration, u32),
}

pub(super) enum Input {
    Alarm,
    Reload,
    Mail,
    Stop,
    /// The time that a stopping host has to finish is up.
    GiveUp {
        stopped: Duration,
    },
    NodeReply(RequestId, Option<Reply>),
    KeeperReply(Option<Reply>),
    Woken(Name),
    Act(AttemptId),
    /// The attempt's call about a run of another job has returned, with or without success.
    Called(AttemptId, bool),
}

impl Process {
    pub(super) fn new(host: &Host, pid: Pid, now: Duration, seed: u64) -> Process {
        let (concurrency, labels) = (host.settings.concurrency, in_zone(host.settings.zone));
        let record = LeaseRecord {
            state: LeaseState::Live,
            catalog: None,
            labels: labels.clone(),
            concurrency,
            load: 0,
            deployed: false,
            held: Default::default(),
            release: String::new(),
            joined: None,
            renewed: None,
        };
        Process {
            pid,
            node: Node::new(NodeSettings { namespace: NAMESPACE.into(), labels, concurrency, seed }),
            keeper: Keeper::new(&host.name, host.settings.lease, record, !seed),
            booted: now,
            rate: (1_000_000 + host.settings.drift) as u128,
            files: BTreeMap::new(),
            lease: None,
            attempts: BTreeMap::new(),
            mail: VecDeque::new(),
            chores: BTreeMap::new(),
            drainer: Some(Drainer::new(host.settings.lease.min(secs(5)), OUTBOX_BATCH_ROWS)),
            alarm: None,
            frozen_until: now,
            stopping: false,
            doubts_clock: false,
            exits: false,
            healthy_since: now,
            room_since: BTreeMap::new(),
            polled: now,
            inputs: (now, 0),
        }
    }

    pub(super) fn uptime(&self, now: Duration) -> Uptime {
        Duration::from_micros(((now - self.booted).as_micros() * self.rate / 1_000_000) as u64)
    }

    /// The first true time at which the process's clock shows `uptime`.
    fn true_time(&self, uptime: Uptime) -> Duration {
        self.booted + Duration::from_micros((uptime.as_nanos().div_ceil(1_000) * 1_000_000).div_ceil(self.rate) as u64)
    }

    pub(super) fn may_act_as(&self, host: &HostId, now: Duration) -> bool {
        self.lease.as_ref().is_some_and(|(own, deadline)| own == host && self.uptime(now) < *deadline)
    }

    /// Call it when an attempt starts or ends. A job may be denied the last eighth of the places for the sake of other
    /// jobs, unless it has fewer than are free.
    pub(super) fn review_room(&mut self, concurrency: usize, now: Duration) {
        let free = concurrency - self.attempts.len();
        let is_roomy = free > concurrency.div_ceil(8) || (free > 0 && self.files.len() == 1);
        for job in self.files.keys() {
            let load = || self.attempts.values().filter(|attempt| attempt.start.job == *job).count();
            if is_roomy || free > load() {
                self.room_since.get_mut(job).map(|since| since.get_or_insert(now));
            } else {
                self.room_since.insert(job.clone(), None);
            }
        }
    }

    pub(crate) fn is_healthy(&self, now: Duration) -> bool {
        let holds_lease = self.lease.as_ref().is_some_and(|(_, deadline)| self.uptime(now) < *deadline);
        holds_lease && !self.stopping && !self.doubts_clock && self.frozen_until <= now
    }
}

impl World {
    pub(super) fn is_alive(&self, pid: Pid) -> bool {
        self.hosts[pid.host].process.as_ref().is_some_and(|process| process.pid == pid)
    }

    pub(super) fn input(&mut self, delay: Duration, pid: Pid, input: Input) {
        self.schedule(delay, Event::Input(pid, input));
    }

    pub(super) fn deliver(&mut self, pid: Pid, input: Input) -> Checked {
        // The process leaves its host meanwhile, so that it and the world can be borrowed together.
        let Some(mut process) = self.hosts[pid.host].process.take_if(|process| process.pid == pid) else {
            return Ok(());
        };
        if process.frozen_until > self.now {
            // Its threads thaw in any order.
            let delay = process.frozen_until - self.now + self.dice.up_to(Duration::from_micros(500));
            process.alarm = None;
            self.input(delay, pid, input);
        } else if !matches!(input, Input::Alarm) || process.alarm.is_none_or(|alarm| alarm <= self.now) {
            self.take_in(&mut process, input)?;
            self.step_keeper(&mut process);
            self.step_node(&mut process)?;
            self.set_alarm(&mut process)?;
        }
        let exits = process.exits;
        self.hosts[pid.host].process = Some(process);
        if exits {
            self.exit(pid.host);
        }
        Ok(())
    }

    fn take_in(&mut self, process: &mut Process, input: Input) -> Checked {
        let uptime = process.uptime(self.now);
        let Host { name, settings, .. } = &self.hosts[process.pid.host];
        match input {
            Input::Alarm => process.alarm = None,
            Input::Reload => self.reload(process),
            Input::Mail => process.mail.pop_front().into_iter().for_each(|event| process.node.handle(event, uptime)),
            Input::Stop => {
                process.stopping = true;
                process.node.handle(NodeEvent::Stop { grace: settings.grace }, uptime);
                process.keeper.stop();
            }
            Input::GiveUp { stopped } => {
                let undisturbed = self.network.calm_from.max(process.frozen_until) <= stopped;
                ensure!(Settling, !undisturbed, "{name} was told to stop on a calm network, and never did");
                process.exits = true;
            }
            Input::NodeReply(request, reply) => {
                if let Some(Reply::Snapshot(snapshot, _)) = &reply {
                    // A host that has just started has only the leases to judge the clock by.
                    if process.node.store_time(uptime).is_none() {
                        self.store.believe(snapshot.now, self.now);
                    }
                    self.store.was_read_by(process.pid, settings.drift, self.now);
                    process.polled = self.now;
                } else if reply.is_none() && !self.hosts[process.pid.host].is_broken {
                    // The longer an outage has lasted, the longer the host waits before it asks again.
                    let delay = retry_delay((self.now - process.polled) * 9 / 8) - retry_delay(Duration::ZERO);
                    self.network.disturb(self.now + delay);
                }
                process.node.handle(NodeEvent::Replied(request, reply.ok_or(StoreFailed)), uptime);
            }
            Input::KeeperReply(Some(Reply::Verdicts(verdicts))) => {
                process.keeper.committed(verdicts == [Verdict::Won], uptime)
            }
            Input::KeeperReply(Some(Reply::Found(found))) => process.keeper.got(found.records.first(), uptime),
            Input::KeeperReply(_) => process.keeper.failed(uptime),
            Input::Woken(job) => process.node.handle(NodeEvent::Woken(job), uptime),
            Input::Act(attempt) => self.act(process, attempt)?,
            Input::Called(attempt, succeeded) => self.called(process, attempt, succeeded),
        }
        Ok(())
    }

    fn reload(&mut self, process: &mut Process) {
        let host = &mut self.hosts[process.pid.host];
        let changed: Vec<&Job> = host.files.values().filter(|job| process.files.get(&job.name) != Some(job)).collect();
        host.loads.extend(changed.iter().map(|job| (process.pid, job.name.clone(), job.definition.revision.clone())));
        let event = NodeEvent::Catalog {
            changed: changed.iter().map(|job| (job.name.clone(), job.definition.clone().into())).collect(),
            removed: process.files.keys().filter(|name| !host.files.contains_key(*name)).cloned().collect(),
            errors: Vec::new(),
        };
        process.node.handle(event, process.uptime(self.now));
        (process.files, process.healthy_since) = (host.files.clone(), self.now);
        process.review_room(host.settings.concurrency as usize, self.now);
    }

    fn step_keeper(&mut self, process: &mut Process) {
        let (pid, uptime) = (process.pid, process.uptime(self.now));
        for output in process.keeper.step(uptime, process.node.worked_at(), process.node.store_time(uptime)) {
            match output {
                KeeperOutput::Commit(write) => {
                    self.send(pid, Asker::Keeper, Request::Commit(vec![write]));
                    if process.stopping {
                        self.announce(pid);
                    }
                }
                KeeperOutput::Get(id) => self.send(pid, Asker::Keeper, Request::Read(Read::Get(vec![id]))),
                KeeperOutput::Held { host, deadline } => {
                    if process.lease.replace((host.clone(), deadline)).is_none() {
                        trace!(self, "{host} joins");
                        process.healthy_since = self.now;
                        let idling = if self.network.wakes { Idling::RestsUntilWoken } else { Idling::Polls };
                        process.node.handle(NodeEvent::Idling(idling), uptime);
                    }
                    self.judge.attempts.may_act_until(&host, process.true_time(deadline));
                    self.post(process, NodeEvent::LeaseHeld { host, deadline });
                }
                KeeperOutput::Lost { host, loss } => {
                    trace!(self, "{host} loses its lease: {loss:?}");
                    self.judge.coverage.reach_if(loss == Loss::Expired, Branch::LeaseExpired);
                    self.judge.coverage.reach_if(loss == Loss::Withheld, Branch::LeaseWithheld);
                    self.judge.coverage.reach_if(loss == Loss::Forgotten, Branch::LeaseForgotten);
                    self.judge.attempts.may_act_until(&host, self.now);
                    process.lease = None;
                    self.post(process, NodeEvent::LeaseLost);
                }
                KeeperOutput::Released => process.exits = true,
            }
        }
    }

    fn post(&mut self, process: &mut Process, event: NodeEvent) {
        process.mail.push_back(event);
        let delay = self.dice.up_to(Duration::from_micros(300));
        self.input(delay, process.pid, Input::Mail);
    }

    fn step_node(&mut self, process: &mut Process) -> Checked {
        let pid = process.pid;
        for command in process.node.step(process.uptime(self.now)) {
            match command {
                Effect::Ask(id, request) => {
                    self.hosts[pid.host].requests += 1;
                    self.send(pid, Asker::Node(id), request);
                }
                Effect::Start(start) => self.start(process, *start)?,
                Effect::Abort(attempt, outcome) => self.abort(process, attempt, outcome),
                Effect::Saved { ticket, result } => self.saved(process, ticket, result)?,
                // No simulated job has an address to alert.
                Effect::Deliver(_) => {}
                Effect::Prune(retention) => self.send_prune(pid, retention),
                Effect::Advertise(hash) => {
                    process.keeper.advertise(hash);
                    self.step_keeper(process);
                }
                Effect::ReportLoad(load) => {
                    process.keeper.report_load(load, process.uptime(self.now));
                    self.step_keeper(process);
                }
                Effect::ReportHeld(held) => {
                    process.keeper.report_held(held);
                    self.step_keeper(process);
                }
                Effect::Expire(records) => self.expire(process, records),
                Effect::Maintain(job) => self.maintain(process, job),
                Effect::FinishOrder(key) => self.finish_order(process, key),
                Effect::Notice(notice) => {
                    if matches!(notice, Notice::ClockDoubted { .. }) {
                        self.judge.coverage.reach(Branch::ClockDoubted);
                        process.doubts_clock = true;
                    } else if matches!(notice, Notice::ClockBelieved(_)) {
                        (process.doubts_clock, process.healthy_since) = (false, self.now);
                    }
                    trace!(self, "{} notes {notice:?}", self.hosts[pid.host].name);
                    self.judge.coverage.reach_if(matches!(notice, Notice::StandingBy { .. }), Branch::StandBy);
                    self.judge.coverage.reach_if(notice == Notice::LostWrites, Branch::LostWritesNoticed);
                    let unfounded = notice == Notice::LostWrites && self.store.losses == 0;
                    ensure!(Records, !unfounded && !matches!(notice, Notice::Unreadable(_)), "a host noted {notice:?}");
                }
                Effect::Stopped => {
                    ensure!(P2, process.attempts.is_empty(), "a host called itself stopped while attempts ran");
                    process.keeper.release();
                    self.step_keeper(process);
                }
            }
        }
        Ok(())
    }

    fn set_alarm(&mut self, process: &mut Process) -> Checked {
        let name = &self.hosts[process.pid.host].name;
        let (second, inputs) = process.inputs;
        process.inputs = if self.now < second + secs(1) { (second, inputs + 1) } else { (self.now, 0) };
        ensure!(BusyLoop, inputs < MAX_INPUTS_A_SECOND, "{name} woke {inputs} times in a second");

        let Some(wake) = process.node.next_wake().into_iter().chain(process.keeper.next_wake()).min() else {
            return Ok(());
        };
        ensure!(BusyLoop, wake > process.uptime(self.now), "{name} asks to be woken at once, right after a step");
        let wake = process.true_time(wake);
        if process.alarm.is_none_or(|alarm| wake < alarm || alarm <= self.now) {
            process.alarm = Some(wake);
            self.input(wake - self.now, process.pid, Input::Alarm);
        }
        Ok(())
    }
}
