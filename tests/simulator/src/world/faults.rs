//! What can be done to a fleet. Hosts are numbered from zero, in the order in which they were added.

use std::time::Duration;

use wasmcron_model::Memory;

use super::network::Partition;
use super::process::{Input, Process};
use super::{Cut, Host, Link, Pid, Weather, World, trace};
use crate::judge::Accounts;
use crate::{HostSettings, Job, ms, secs};

/// How long past its grace a stopping host waits for the store.
const PATIENCE: Duration = secs(3);

/// How long hosts may hold after the clock has jumped, on the slowest clock and after the longest outage.
const DOUBT: Duration = secs(33);

/// The store as it was at some moment.
pub struct Durable(Memory, Accounts);

impl World {
    /// Adds a host and boots it.
    pub fn add_host(&mut self, settings: HostSettings, jobs: &[Job]) -> usize {
        let host = self.hosts.len();
        trace!(self, "h{host} has {settings:?}");
        let files = jobs.iter().map(|job| (job.name.clone(), job.clone())).collect();
        self.hosts.push(Host {
            name: format!("h{host}"),
            settings,
            files,
            process: None,
            loads: Vec::new(),
            requests: 0,
            is_broken: false,
        });
        self.boot(host);
        host
    }

    /// Does nothing if the host is up.
    pub fn boot(&mut self, host: usize) {
        if self.hosts[host].process.is_none() {
            trace!(self, "h{host} boots");
            let pid = Pid { host, boot: self.next_serial() };
            let process = Process::new(&self.hosts[host], pid, self.now, self.dice.token());
            self.hosts[host].process = Some(Box::new(process));
            self.input(Duration::ZERO, pid, Input::Alarm);
            self.tell(host, ms(30), Input::Reload);
        }
    }

    fn tell(&mut self, host: usize, within: Duration, input: Input) {
        if let Some(pid) = self.hosts[host].process.as_ref().map(|process| process.pid) {
            let delay = self.dice.up_to(within);
            self.input(delay, pid, input);
        }
    }

    /// `kill -9`.
    pub fn crash(&mut self, host: usize) {
        trace!(self, "h{host} is killed");
        self.exit(host);
    }

    pub(super) fn exit(&mut self, host: usize) {
        let Some(process) = self.hosts[host].process.take() else { return };
        trace!(self, "h{host} is down");
        self.store.stops_reading(host, self.now);
        if let Some((id, _)) = &process.lease {
            self.judge.attempts.may_act_until(id, self.now);
            self.judge.takeovers.silent(id, self.now, Duration::MAX);
        }
    }

    /// SIGTERM. Returns the time within which the process is gone, unless it is frozen.
    pub fn stop(&mut self, host: usize) -> Duration {
        trace!(self, "h{host} is told to stop");
        let limit = self.hosts[host].settings.grace + PATIENCE;
        if let Some(pid) = self.hosts[host].process.as_ref().map(|process| process.pid) {
            self.input(Duration::ZERO, pid, Input::Stop);
            self.input(limit, pid, Input::GiveUp { stopped: self.now });
        }
        limit
    }

    /// Stops the host, and boots it as soon as it is down.
    pub fn restart(&mut self, host: usize) {
        fn boot_when_down(world: &mut World, pid: Pid) {
            match world.is_alive(pid) {
                true => world.later(ms(200), move |world| boot_when_down(world, pid)),
                false => world.boot(pid.host),
            }
        }
        self.stop(host);
        if let Some(process) = &self.hosts[host].process {
            boot_when_down(self, process.pid);
        }
    }

    /// SIGSTOP, and SIGCONT after `duration`. The host's clock runs on.
    pub fn freeze(&mut self, host: usize, duration: Duration) {
        trace!(self, "h{host} freezes for {duration:?}");
        let Some(process) = &mut self.hosts[host].process else { return };
        process.frozen_until = process.frozen_until.max(self.now + duration);
        process.healthy_since = process.frozen_until;
        if let Some((id, _)) = &process.lease {
            self.judge.takeovers.silent(id, self.now, process.frozen_until);
        }
    }

    /// Puts a job's file in the host's directory.
    pub fn deploy(&mut self, host: usize, job: &Job) {
        trace!(self, "h{host} gets {} {}", job.name, job.definition.revision);
        if self.hosts[host].files.insert(job.name.clone(), job.clone()).as_ref() != Some(job) {
            self.tell(host, ms(30), Input::Reload);
        }
    }

    pub fn remove(&mut self, host: usize, job: &str) {
        trace!(self, "h{host} loses the file of {job}");
        self.hosts[host].files.remove(job);
        self.tell(host, ms(30), Input::Reload);
    }

    pub fn partition(&mut self, host: usize, line: Link, cut: Cut, duration: Duration) {
        trace!(self, "h{host} is cut off for {duration:?}: {line:?}, {cut:?}");
        self.network.partitions.push(Partition { host, line, cut, until: self.now + duration });
        self.network.disturb(self.now + duration);
    }

    /// A partition that never heals. The others must be rid of the host within two of its leases and a second of its
    /// first failure, so that is how long the fleet counts as disturbed.
    pub fn break_for_good(&mut self, host: usize, line: Link, cut: Cut) {
        trace!(self, "h{host} is cut off for good: {line:?}, {cut:?}");
        self.network.partitions.insert(0, Partition { host, line, cut, until: Duration::MAX });
        self.hosts[host].is_broken = true;
        let lease = self.hosts[host].settings.lease;
        self.network.disturb(self.now + self.network.timeout + lease * 2 + secs(1));
    }

    /// From now on the store rejects any write that is larger.
    pub fn limit_writes(&mut self, bytes: usize) {
        trace!(self, "the store takes {bytes} bytes in a write");
        self.store.max_write = bytes;
    }

    pub fn storm(&mut self, weather: Weather, duration: Duration) {
        trace!(self, "for {duration:?} the network has {weather:?}");
        self.network.weather = (weather, self.now + duration);
        self.network.disturb(self.now + duration);
    }

    pub fn step_clock_forward(&mut self, step: Duration) {
        trace!(self, "the store's clock steps {step:?} forward");
        self.store.origin = self.store.origin + step;
        // Hosts never believe a clock that is far from their own, so theirs stay within a few minutes.
        if self.store.skew + step > secs(200) {
            self.store.wall_origin = self.store.wall_origin + step;
        } else {
            self.store.skew += step;
        }
        self.store.latest_origin = self.store.latest_origin.max(self.store.origin);
        self.network.disturb(self.now + if step > secs(10) { DOUBT } else { Duration::ZERO });
    }

    pub fn step_clock_back(&mut self, step: Duration) {
        trace!(self, "the store's clock steps {step:?} back");
        self.store.origin = self.store.origin - step;
        self.store.stepped_back += step;
        // What was due before the step waits for the clock to get there again.
        self.network.disturb(self.now.max(self.network.calm_from) + step);
    }

    /// The store's clock is wrong for a while, and then right again. If the hosts' wall clocks share the error, as on
    /// SQLite, the hosts believe it after half a minute.
    pub fn set_clock_ahead(&mut self, error: Duration, is_shared: bool, duration: Duration) {
        trace!(self, "the store's clock is {error:?} ahead for {duration:?}; shared: {is_shared}");
        let shared = if is_shared { error } else { Duration::ZERO };
        (self.store.origin, self.store.wall_origin) = (self.store.origin + error, self.store.wall_origin + shared);
        if is_shared && duration > secs(25) {
            self.later(secs(25), |world| world.store.latest_origin = world.store.latest_origin.max(world.store.origin));
        }
        self.network.disturb(self.now + duration + DOUBT);
        self.later(duration, move |world| {
            trace!(world, "the store's clock is corrected");
            (world.store.origin, world.store.wall_origin) =
                (world.store.origin - error, world.store.wall_origin - shared);
            if world.store.latest_origin > world.store.origin + error / 2 {
                world.store.stepped_back += error;
            }
        });
    }

    /// For a while the store takes only writes that use its reserve.
    pub fn fill_store(&mut self, duration: Duration) {
        trace!(self, "the store is full for {duration:?}");
        self.store.full_until = self.store.full_until.max(self.now + duration);
        self.network.disturb(self.store.full_until + secs(1));
    }

    /// The operator's requests and their replies each take this much longer.
    pub fn move_operator(&mut self, distance: Duration) {
        self.network.operator_distance = distance;
    }

    /// Marks the moment that [`World::roll_back_store`] returns to.
    pub fn durable_moment(&self) -> Durable {
        Durable(self.store.memory.clone(), self.judge.accounts.clone())
    }

    pub fn roll_back_store(&mut self, Durable(memory, accounts): Durable) {
        self.restore(memory, accounts);
    }

    /// After `window`, the store forgets all that it was told from now on.
    pub fn roll_back_store_after(&mut self, window: Duration) {
        trace!(self, "the store's last durable moment");
        let durable = self.durable_moment();
        self.later(window, move |world| world.roll_back_store(durable));
    }

    pub fn empty_store(&mut self) {
        self.restore(Memory::default(), Accounts::default());
    }

    fn restore(&mut self, memory: Memory, accounts: Accounts) {
        trace!(self, "the store loses writes");
        self.store.memory = memory;
        self.store.losses += 1;
        self.judge.store_lost_writes(accounts, self.now);
        self.network.disturb(self.now);
    }
}
