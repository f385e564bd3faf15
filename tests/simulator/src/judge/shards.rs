//! A run becomes all its shards at once, and each keeps its count, its parameter and, in a broadcast, its host.

use std::collections::{BTreeMap, BTreeSet};

use wasmcron_model::{Outcome, Run, RunId, Status};
use wasmcron_protocol::stored::OpenRun;
use wasmcron_protocol::{HostId, Policy, Shards};

use super::{JobState, Landing, RowChange};
use crate::violation::{ensure, fail};
use crate::world::Host;
use crate::{Branch, Checked, Coverage, secs};

#[derive(Clone, Default)]
pub(super) struct Shares {
    shares: BTreeMap<RunId, Share>,
    /// The admitted runs that have not ended, by the id of their shard 0.
    open: BTreeMap<RunId, BTreeSet<RunId>>,
    latest: u32,
    pub most: u32,
}

#[derive(Clone)]
struct Share {
    shards: u32,
    parameter: Option<String>,
    /// An incarnation, or after an operator's retry, a name.
    pin: Option<HostId>,
}

impl Shares {
    pub fn is_admitted(&self, run: &RunId) -> bool {
        self.shares.contains_key(run)
    }

    pub fn is_pinned(&self, run: &RunId) -> bool {
        self.layout(run).is_none()
    }

    /// The number of shards, or `None` for a broadcast.
    pub fn layout(&self, run: &RunId) -> Option<u32> {
        self.shares.get(run).filter(|share| share.pin.is_none()).map(|share| share.shards)
    }

    pub fn open_slots(&self) -> usize {
        self.open.len()
    }

    /// The count and the parameter that an attempt on this host must be told.
    pub fn of(&self, run: &RunId, host: &HostId) -> Checked<(u32, Option<String>)> {
        let Some(Share { shards, parameter, pin }) = self.shares.get(run) else {
            fail!(Shards, "{run} is not a shard of any slot");
        };
        let stays = pin.as_ref().is_none_or(|pin| pin == host || pin.as_str() == host.name());
        ensure!(Placement, stays, "{run} was broadcast to {pin:?}, and moved to {host}");
        Ok((*shards, parameter.clone()))
    }

    pub fn inherit(&mut self, old: &Shares) {
        self.shares.extend(old.shares.clone());
        self.most = self.most.max(old.most);
    }

    /// The operator opens an ended run again.
    pub fn reopened(&mut self, row: &Run, policy: &Policy) {
        match (row.attempts.last(), self.shares.get_mut(&row.id)) {
            (Some(last), Some(share)) => {
                share.pin = (policy.shards == Shards::Broadcast).then(|| HostId::from(last.host.as_str()));
            }
            _ => drop(self.shares.remove(&row.id)),
        }
    }

    /// `placed` are the admitted runs that a write stores.
    pub fn check(
        &mut self,
        mut placed: Vec<&OpenRun>,
        rows: &[RowChange],
        job: &JobState,
        landing: &Landing,
        coverage: &mut Coverage,
    ) -> Checked {
        for run in &placed {
            self.open.entry(run.row.first_shard()).or_default().insert(run.row.id.clone());
        }
        for row in rows.iter().filter_map(|row| row.new.as_ref()).filter(|row| !row.status.is_open()) {
            let group = row.first_shard();
            if self.open.get_mut(&group).is_some_and(|open| open.remove(&row.id) && open.is_empty()) {
                self.open.remove(&group);
            }
            let is_lost = row.attempts.last().is_some_and(|attempt| attempt.outcome == Outcome::LeaseLost);
            coverage.reach_if(is_lost && row.status == Status::Failed && self.is_pinned(&row.id), Branch::Stranded);
        }
        placed.retain(|run| !self.is_admitted(&run.row.id));
        placed.sort_by_cached_key(|run| (run.row.first_shard(), run.row.shard));
        let mut slots = placed.chunk_by(|one, next| one.row.first_shard() == next.row.first_shard());
        slots.try_for_each(|runs| self.admitted(runs, job, landing, coverage))
    }

    fn admitted(&mut self, runs: &[&OpenRun], job: &JobState, landing: &Landing, coverage: &mut Coverage) -> Checked {
        let (id, layout, shards) = (&runs[0].row.id, &job.policy().shards, runs.len() as u32);
        let (expected, parameters) = match layout {
            Shards::One => (1, &[][..]),
            Shards::Count(count) => (*count, &[][..]),
            Shards::List(parameters) => (parameters.len() as u32, &parameters[..]),
            Shards::Broadcast => (shards, &[][..]),
        };
        let is_whole = runs.iter().map(|run| run.row.shard).eq(0..expected);
        ensure!(Shards, is_whole, "{id} became {shards} new runs, under {layout:?}");
        let is_broadcast = *layout == Shards::Broadcast;
        if is_broadcast {
            check_broadcast(runs, job, landing)?;
        }
        for (shard, run) in runs.iter().enumerate() {
            let pin = run.pinned.clone().filter(|_| is_broadcast);
            self.shares.insert(run.row.id.clone(), Share { shards, parameter: parameters.get(shard).cloned(), pin });
        }
        coverage.reach_if(shards > 1, if is_broadcast { Branch::Broadcast } else { Branch::Sharded });
        coverage.reach_if(!is_broadcast && ![0, shards].contains(&self.latest), Branch::Resharded);
        (self.latest, self.most) = (shards, self.most.max(shards));
        Ok(())
    }
}

/// No host has two runs, and none is left out that the writer has had a second to hear of.
fn check_broadcast(runs: &[&OpenRun], job: &JobState, landing: &Landing) -> Checked {
    let (id, fleet) = (&runs[0].row.id, &landing.fleet);
    let hosts: BTreeSet<&HostId> = runs.iter().filter_map(|run| run.pinned.as_ref()).collect();
    ensure!(Placement, hosts.len() == runs.len(), "{id} has {} runs for {} hosts", runs.len(), hosts.len());
    let is_settled = |host: &&Host| {
        let since = fleet.host_able_since(host, job.job.job_name(), &job.job.definition.revision, false);
        since.is_some_and(|since| since + secs(1) < fleet.now) && host.lease_lost_by(landing.memory).is_none()
    };
    if landing.from.is_some_and(|writer| is_settled(&fleet.host_of(writer))) {
        for Host { name, .. } in fleet.hosts.iter().filter(is_settled) {
            ensure!(Placement, hosts.iter().any(|host| host.name() == name), "the broadcast {id} leaves out {name}");
        }
    }
    Ok(())
}
