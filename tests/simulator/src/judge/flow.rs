//! Which runs of a job may be at work together, and how often one may begin.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use wasmcron_model::{RunId, Time};
use wasmcron_protocol::stored::{Invitation, OpenRun};
use wasmcron_protocol::{HostId, Overlap, Rate};

use super::Book;
use crate::violation::{ensure, fail};
use crate::{Branch, Checked, Coverage, secs};

const INVITATION: Duration = secs(1);

#[derive(Clone, Default)]
pub(super) struct Flow {
    /// The runs that have an attempt, or an invitation to one.
    at_work: BTreeMap<RunId, Permit>,
    dispatched: u64,
    /// When the latest runs were dispatched, under the current rate.
    recent: VecDeque<Time>,
}

#[derive(Clone)]
pub(super) struct Permit {
    pub host: HostId,
    pub revision: String,
    pub turn: Turn,
    /// The number of shards, or `None` for a broadcast.
    layout: Option<u32>,
}

/// A run's place among those of its job.
#[derive(Clone)]
pub(super) struct Turn {
    number: u64,
    group: RunId,
    /// Whether the job forbade overlap.
    pub alone: bool,
}

impl Turn {
    /// Whether `other` had to be over before this one began.
    pub fn excludes(&self, other: &Turn) -> bool {
        self.alone && other.number < self.number && other.group != self.group
    }
}

impl Flow {
    pub fn permit(&self, run: &RunId) -> Option<&Permit> {
        self.at_work.get(run)
    }

    /// Tells whether it was at work.
    pub fn returned(&mut self, run: &RunId) -> bool {
        self.at_work.remove(run).is_some()
    }

    pub fn rate_changed(&mut self) {
        self.recent.clear();
    }
}

pub(super) fn dispatched(
    book: &mut Book,
    run: &OpenRun,
    invitation: Option<&Invitation>,
    coverage: &mut Coverage,
) -> Checked {
    let (id, job, policy, flow) = (&run.row.id, &book.record.job.name, book.record.policy(), &mut book.flow);
    let (host, revision, at) = match (invitation, &run.holder, run.row.attempts.last()) {
        (Some(invited), None, _) => (&invited.host, invited.revision.as_str(), invited.expires - INVITATION),
        (None, Some(holder), Some(attempt)) => (holder, attempt.revision.as_str(), attempt.started),
        _ => fail!(Records, "{id} is claimed by nobody"),
    };
    ensure!(Revisions, *revision == book.record.job.definition.revision, "{id} was dispatched for an old revision");
    ensure!(Commands, book.record.job.may_start_runs(), "{id} was dispatched, though {job} is held or being removed");
    ensure!(P2, !flow.at_work.contains_key(id), "{id} was claimed while an attempt of it was open");

    flow.dispatched += 1;
    let turn = Turn { number: flow.dispatched, group: run.row.first_shard(), alone: policy.overlap != Overlap::Allow };
    let layout = book.shares.layout(id);
    for (other, permit) in &flow.at_work {
        ensure!(P2, !turn.excludes(&permit.turn), "{id} was claimed while another run of {job} was at work");
        ensure!(Shards, permit.layout == layout, "{id} of {layout:?} works beside {other} of {:?}", permit.layout);
    }
    flow.at_work.insert(id.clone(), Permit { host: host.clone(), revision: revision.into(), turn, layout });

    if let Some(limit) = policy.concurrency {
        let at_work = flow.at_work.len() as u32;
        ensure!(Concurrency, at_work <= limit, "{job} has {at_work} runs at work, with concurrency = {limit}");
        coverage.reach_if(at_work == limit, Branch::AtConcurrency);
    }
    // A run that was admitted under a higher limit keeps its place.
    let limit = book.policies.iter().map(|policy| policy.per_group.unwrap_or(u32::MAX)).max().unwrap_or(u32::MAX);
    if let Some(group) = &run.row.group {
        let is_fellow = |id: &&RunId| book.rows.get(*id).is_some_and(|row| row.group == run.row.group);
        let at_work = flow.at_work.keys().filter(is_fellow).count() as u32;
        ensure!(Concurrency, at_work <= limit, "{job} has {at_work} runs of {group} at work, with per_group = {limit}");
        coverage.reach_if(at_work == limit && policy.overlap == Overlap::Allow, Branch::AtPerGroup);
    }
    if let Some(Rate { starts, per }) = policy.rate {
        flow.recent.push_back(at);
        if flow.recent.len() > starts as usize
            && let Some(first) = flow.recent.pop_front()
        {
            ensure!(Concurrency, at >= first + per, "{job} began more than {starts} attempts from {first} to {at}");
            coverage.reach_if(at < first + per * 11 / 10, Branch::AtRate);
        }
    }
    Ok(())
}
