//! Which host each shard of a run should go to. That is a wish, but for broadcasts: a host that does
//! not take its run in time loses it to any other.

use std::cmp::Reverse;

use super::Transaction;
use crate::ids::spread;
use crate::{HostId, Route, Shards};

#[derive(Clone, Debug)]
pub(crate) struct Candidate {
    pub host: HostId,
    /// Its running attempts.
    pub load: u32,
}

impl Transaction<'_> {
    /// One entry for each shard; `None` is the host that writes this transaction.
    pub(super) fn place(&mut self, fleet: &[Candidate]) -> Vec<Option<HostId>> {
        let host = |index: usize| fleet.get(index).map(|candidate| candidate.host.clone());
        match self.job.policy().shards.count() {
            None => (0..fleet.len().clamp(1, Shards::MAX as usize)).map(host).collect(),
            Some(1) => vec![self.route(fleet)],
            Some(shards) => share_out(&self.job.name, shards, fleet).into_iter().map(host).collect(),
        }
    }

    fn route(&mut self, fleet: &[Candidate]) -> Option<HostId> {
        let last = self.cursor.flow.last_host.as_ref();
        // From the host after the last one, round to that one.
        let in_turn = || {
            let next = fleet.partition_point(|candidate| Some(&candidate.host) <= last);
            fleet[next..].iter().chain(&fleet[..next])
        };
        let chosen = match self.job.policy().route {
            Route::Spread => None,
            Route::RoundRobin => in_turn().next(),
            Route::LeastBusy => {
                in_turn().min_by_key(|candidate| candidate.load as usize + self.sent_to(&candidate.host))
            }
            Route::Sticky => fleet.iter().max_by_key(|Candidate { host, .. }| {
                (
                    Some(host) == last,
                    Some(host.name()) == last.map(HostId::name),
                    spread(&self.job.name, spread(host.name(), 0)),
                )
            }),
        };
        self.cursor.flow.last_host = chosen.map(|candidate| candidate.host.clone());
        self.cursor.flow.last_host.clone()
    }

    /// How many attempts this transaction has given the host so far.
    fn sent_to(&self, host: &HostId) -> usize {
        let inline = self.cursor.run.as_deref().filter(|_| self.cursor.run != self.cursor.before.run);
        let holders = inline.into_iter().chain(self.detached.iter().map(|record| &record.run)).map(|run| &run.holder);
        let invitees = self.detached.iter().filter_map(|record| Some(&record.invitation.as_ref()?.host));
        holders.flatten().chain(invitees).filter(|other| *other == host).count()
    }
}

/// For each shard, the index of its host: rendezvous hashing with bounded load. Hosts differ by one
/// shard at most, and few shards move when a host joins or leaves. A host counts by its name, so it
/// gets its shards back after a restart.
pub(super) fn share_out(job: &str, shards: u32, fleet: &[Candidate]) -> Vec<usize> {
    let mut pairs = Vec::with_capacity(shards as usize * fleet.len());
    for (index, Candidate { host, .. }) in fleet.iter().enumerate() {
        let namesakes = fleet[..index].iter().filter(|other| other.host.name() == host.name()).count();
        let weight = spread(job, spread(host.name(), namesakes as u64));
        pairs.extend((0..shards as usize).map(|shard| (Reverse(spread("", weight ^ shard as u64)), shard, index)));
    }
    pairs.sort_unstable();

    let hosts = fleet.len().max(1);
    let (share, mut extras) = (shards as usize / hosts, shards as usize % hosts);
    let (mut owners, mut loads) = (vec![None; shards as usize], vec![0; hosts]);
    for (_, shard, index) in pairs {
        if owners[shard].is_none() && (loads[index] < share || (loads[index] == share && extras > 0)) {
            extras -= usize::from(loads[index] == share);
            (owners[shard], loads[index]) = (Some(index), loads[index] + 1);
        }
    }
    owners.into_iter().map(Option::unwrap_or_default).collect()
}
