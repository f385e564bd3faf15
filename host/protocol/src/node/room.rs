//! How many more attempts this host may claim, in all and of one job.
//!
//! No job gets the host's last places while other jobs have next to none. They are kept for those.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;
use wasmcron_model::Name;

use super::entry::Entry;
use super::{AttemptId, Node};
use crate::Policy;
use crate::stored::{Cursor, Queue, is_keyed, job_of};

/// The places that are kept for each job, until it uses them.
const KEPT_PER_JOB: usize = 8;
/// All that is kept is one of this many places at most.
const KEPT_ONE_IN: usize = 8;

/// How many free places a host with so many jobs keeps from one of them, while the others use `in_use` of theirs.
pub fn kept_places(concurrency: u32, jobs: usize, in_use: usize) -> usize {
    let wanted = (jobs.saturating_sub(1) * KEPT_PER_JOB).saturating_sub(in_use);
    wanted.min((concurrency as usize).div_ceil(KEPT_ONE_IN))
}

/// The attempts that run here, by their job.
#[derive(Default)]
pub(super) struct Loads {
    jobs: FxHashMap<Name, Load>,
    /// How many of the places that are kept for a job are in use, over all jobs.
    kept_in_use: usize,
}

#[derive(Default)]
struct Load {
    running: usize,
    /// Those that wait for something that the host is short of.
    waiting: BTreeSet<AttemptId>,
}

impl Loads {
    pub fn started(&mut self, job: Name) {
        let load = self.jobs.entry(job).or_default();
        load.running += 1;
        self.kept_in_use += usize::from(load.running <= KEPT_PER_JOB);
    }

    pub fn ended(&mut self, job: &str, attempt: AttemptId) {
        let Some(load) = self.jobs.get_mut(job) else { return };
        self.kept_in_use -= usize::from(load.running <= KEPT_PER_JOB);
        load.running -= 1;
        load.waiting.remove(&attempt);
        if load.running == 0 {
            self.jobs.remove(job);
        }
    }
}

impl Node {
    pub(super) fn room(&self) -> usize {
        (self.settings.concurrency as usize).saturating_sub(self.running.len() + self.reserved)
    }

    /// `planning` is out of the map.
    pub(super) fn room_at(&self, address: &str, policy: &Policy, planning: &Entry) -> usize {
        if is_keyed(address) { self.keyed_room(address) } else { self.room_for(job_of(address), policy, planning) }
    }

    /// The room for a job's own runs, and the most that its keyed schedules can have.
    pub(super) fn room_for(&self, job: &str, policy: &Policy, planning: &Entry) -> usize {
        let (free, own) = (self.room(), self.loads.jobs.get(job));
        // While a job's attempts wait here, its further runs are better left to other hosts.
        if free == 0 || own.is_some_and(|own| !own.waiting.is_empty()) {
            return 0;
        }
        let used_by_others = self.loads.kept_in_use - own.map_or(0, |own| own.running.min(KEPT_PER_JOB));
        let open = free.saturating_sub(kept_places(self.settings.concurrency, self.registry.count(), used_by_others));
        if policy.per_host.is_none() && open >= free.min(Queue::PAGE as usize) {
            return open;
        }
        let entries =
            self.cache.get(&Cursor::id(job)).into_iter().chain(self.cache.runs_of(job).map(|(_, entry)| entry));
        let load = entries.chain([planning]).map(Entry::load).sum::<usize>() + self.keyed.load(job);
        // A job may take kept places for as long as it has fewer than are free.
        let room = open.max(free.saturating_sub(load).div_ceil(2));
        policy.per_host.map_or(room, |limit| room.min((limit as usize).saturating_sub(load)))
    }

    pub(super) fn set_waiting(&mut self, attempt: AttemptId, is_waiting: bool) {
        let Some(job) = self.running.get(&attempt).map(|id| Cursor::id(job_of(&id.key))) else { return };
        let Some(Load { waiting, .. }) = self.loads.jobs.get_mut(&job.key) else { return };
        if is_waiting {
            waiting.insert(attempt);
        } else if waiting.remove(&attempt) && waiting.is_empty() {
            self.touch(&job);
        }
    }
}
