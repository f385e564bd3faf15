//! A machine: its directory of jobs, and the process that may be running on it.

use std::collections::BTreeMap;
use std::time::Duration;

use wasmcron_model::{Memory, Time};
use wasmcron_protocol::HostId;
use wasmcron_protocol::stored::LeaseRecord;

use super::process::Process;
use super::{Network, Pid, Store};
use crate::{HostSettings, Job};

pub(crate) struct Host {
    pub name: String,
    pub settings: HostSettings,
    pub files: BTreeMap<String, Job>,
    pub process: Option<Box<Process>>,
    /// Each job and revision that a process loaded, in order.
    pub loads: Vec<(Pid, String, String)>,
    /// Requests on the main connection.
    pub requests: u64,
    /// It has a fault that never heals.
    pub is_broken: bool,
}

impl Host {
    /// After the store lost writes, a host may not know yet that its lease is gone.
    pub fn lease_lost_by(&self, memory: &Memory) -> Option<&HostId> {
        let (id, _) = self.process.as_ref()?.lease.as_ref()?;
        memory.get(&LeaseRecord::id(id)).is_none().then_some(id)
    }
}

/// The true state of the hosts, for the checks that depend on who could have acted.
pub(crate) struct Fleet<'a> {
    pub now: Duration,
    pub hosts: &'a [Host],
    pub memory: &'a Memory,
    pub calm_from: Duration,
    /// The store's clock, and the sum of its steps back.
    pub time: Time,
    pub stepped_back: Duration,
}

impl<'a> Fleet<'a> {
    pub fn new(now: Duration, hosts: &'a [Host], network: &Network, store: &'a Store) -> Fleet<'a> {
        Fleet {
            now,
            hosts,
            memory: &store.memory,
            calm_from: network.calm_from,
            time: store.time(now),
            stepped_back: store.stepped_back,
        }
    }

    /// Since when some host has been able to run this revision: with its labels, in good health, on a calm network,
    /// and, if `with_room`, with room for the job.
    pub fn able_since(&self, job: &str, revision: &str, with_room: bool) -> Option<Duration> {
        self.hosts.iter().filter_map(|host| self.host_able_since(host, job, revision, with_room)).min()
    }

    pub fn host_able_since(&self, host: &Host, job: &str, revision: &str, with_room: bool) -> Option<Duration> {
        let process = host.process.as_ref().filter(|process| process.is_healthy(self.now) && !host.is_broken)?;
        let definition = process.files.get(job).map(|file| &file.definition);
        definition.filter(|held| held.revision == revision && host.settings.suits(&held.policy))?;
        let room_since =
            process.room_since.get(job).filter(|_| with_room).map_or(Some(Duration::ZERO), |since| *since)?;
        Some(process.healthy_since.max(room_since).max(self.calm_from)).filter(|since| *since <= self.now)
    }

    pub fn host_of(&self, pid: Pid) -> &Host {
        &self.hosts[pid.host]
    }

    /// The revisions of a job that a process has loaded, in order.
    pub fn loaded(&self, pid: Pid, job: &str) -> Vec<&str> {
        let loads = self.hosts[pid.host].loads.iter().filter(|(by, name, _)| *by == pid && name == job);
        loads.map(|(_, _, revision)| revision.as_str()).collect()
    }

    /// How long the slowest clock takes to measure `duration`.
    pub fn on_slowest_clock(&self, duration: Duration) -> Duration {
        let drift = self.hosts.iter().map(|host| host.settings.drift).min().unwrap_or(0);
        duration * 1_000_000 / (1_000_000 + drift) as u32
    }
}
