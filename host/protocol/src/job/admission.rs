//! From the queue to an attempt: overlap, shards, concurrency and rate.

use std::time::Duration;

use wasmcron_model::{Origin, Outcome, Reason, Run, Status};

use super::Transaction;
use super::placement::Candidate;
use super::queue::is_queued_slot;
use crate::ids::spread;
use crate::stored::{Ending, Group, Invitation, OpenRun, Queue, RunRecord, Waiting};
use crate::{HostId, Missed, Overlap, Rate, Route, Shards};

/// How long a host has to accept a run before any other may have it.
const INVITATION: Duration = Duration::from_secs(1);
/// A rate that is faster than round trips needs several starts in one write.
const RATE_BURST: Duration = Duration::from_millis(50);

/// A host that is eligible for the job and may start attempts.
#[derive(Clone, Copy)]
pub(crate) struct Claimant<'a> {
    pub host: &'a HostId,
    pub room: usize,
    /// All eligible hosts, this one too, in the order of their ids. `None` while they are not known.
    pub fleet: &'a dyn Fn() -> Option<Vec<Candidate>>,
}

impl Transaction<'_> {
    /// Begins as many attempts as the job has due, its policy admits and the host has room for.
    pub(crate) fn claim(&mut self, mut claimant: Claimant) {
        claimant.room = claimant.room.min(Queue::PAGE as usize);
        self.drop_replaced();
        self.drop_unstarted();
        if claimant.room > 0
            && self.cursor.inline_due(self.job).is_some_and(|due| due <= self.now)
            && let Some(run) = self.cursor.run.take()
        {
            self.dispatch(*run, &mut claimant);
        }
        for _ in 0..Queue::PAGE {
            while self.can_dispatch(&claimant)
                && let Some(run) = self.dequeue(Queue::Admitted)
            {
                self.dispatch(run, &mut claimant);
            }
            let admitted_wait = self.cursor.admitted.head.is_some_and(|head| head <= self.now);
            if admitted_wait
                || claimant.room == 0
                || self.detached.len() >= Queue::PAGE as usize
                || self.is_full()
                || !self.admit(&claimant)
            {
                break;
            }
        }
    }

    /// Ends the admitted runs that a newer slot replaces. Those at work come back by themselves.
    fn drop_replaced(&mut self) {
        while self.cursor.flow.replacing.is_some()
            && !self.is_full()
            && let Some(run) = self.dequeue(Queue::Admitted)
        {
            self.finish(run, Status::Cancelled, self.now);
        }
    }

    /// Moves the first pending run, as all its shards, to the queue of admitted runs.
    pub(super) fn admit(&mut self, claimant: &Claimant) -> bool {
        let Some(first) = self.next_pending() else { return false };
        let policy = self.job.policy();
        let is_retry = matches!(first, Waiting::Pending(run) if run.shards > 0);
        let shards = match first {
            Waiting::Pending(run) if is_retry => run.pinned.is_none().then_some(run.shards),
            _ => policy.shards.count(),
        };
        // Old and new shards never work at once.
        let layout = Some(shards.unwrap_or(0)).filter(|count| *count != 1);
        if self.cursor.open_runs() > 0 && self.cursor.flow.shards != layout {
            return false;
        }
        let is_placed = !is_retry && (layout.is_some() || policy.route != Route::Spread);
        let Some(fleet) = (if is_placed { (claimant.fleet)() } else { Some(Vec::new()) }) else { return false };
        // A slot gives way to a newer one that joined the queue before it could start.
        let is_replaced = policy.overlap == Overlap::Replace && is_queued_slot(first) && self.cursor.pending.slots > 1;
        let backlog = self.is_backlog(first.row());

        let Some(mut run) = self.take_pending() else { return false };
        if is_replaced {
            self.tell_dependents_of_failure(&run.row);
            self.close(Run { reason: Some(Reason::Overlap), ..run.row }, Status::Skipped, self.now);
            return true;
        }
        (self.cursor.flow.shards, self.cursor.flow.backlog) = (layout, backlog);
        self.cursor.flow.ever_sharded |= layout.is_some();
        if !is_retry {
            self.give_input(&mut run);
        }
        let group = Group::of(&run.row);
        let runs = if is_retry { vec![run] } else { self.expand(run, &fleet) };
        group.into_iter().for_each(|group| self.count_open(&group, runs.len() as i32));
        runs.into_iter().for_each(|run| self.enqueue(Waiting::Admitted(run)));
        true
    }

    /// The one slot that `missed = "latest"` makes up is just a late run, not a backlog. A trigger counts as
    /// one where a slot would otherwise replace it, since nothing would make up for it.
    fn is_backlog(&self, row: &Run) -> bool {
        match row.origin {
            Origin::Backfill => true,
            Origin::CatchUp => self.job.policy().missed == Missed::All,
            Origin::Trigger => self.job.policy().overlap == Overlap::Replace,
            Origin::Schedule | Origin::Upstream => false,
        }
    }

    /// One run for each shard, each with the host that it should go to.
    fn expand(&mut self, run: OpenRun, fleet: &[Candidate]) -> Vec<OpenRun> {
        let assignees = self.place(fleet);
        let (policy, shards) = (self.job.policy(), assignees.len() as u32);
        let shard = |(shard, assignee): (u32, Option<HostId>)| OpenRun {
            shards,
            parameter: policy.shards.parameter(shard),
            pinned: assignee.clone().filter(|_| policy.shards == Shards::Broadcast),
            assignee,
            input: run.input.clone(),
            trace: run.trace.clone(),
            is_reopened: run.is_reopened,
            ..OpenRun::new(Run { id: run.row.id.with_shard(shard), shard, ..run.row.clone() })
        };
        (0..).zip(assignees).map(shard).collect()
    }

    fn can_dispatch(&self, claimant: &Claimant) -> bool {
        let Some(Waiting::Admitted(run)) = self.first_due(Queue::Admitted) else { return false };
        // After a deploy that forbids overlap, runs of several slots may still be open.
        let may_join = self.job.policy().overlap == Overlap::Allow
            || self.cursor.runs_at_work() == 0
            || (run.shards > 1 && self.cursor.flow.group == Some(run.row.first_shard()));
        let has_host = match (&run.assignee, &run.pinned) {
            (Some(_), _) => true,
            (None, Some(_)) => (claimant.fleet)().is_some(),
            (None, None) => claimant.room > 0,
        };
        may_join && has_host && !self.is_full()
    }

    /// Begins an attempt on this host, or invites the host that the run is meant for.
    fn dispatch(&mut self, mut run: OpenRun, claimant: &mut Claimant) {
        let host = match (run.assignee.take(), run.pinned.clone()) {
            (Some(assignee), _) => assignee,
            (None, None) => claimant.host.clone(),
            (None, Some(pinned)) => {
                let mut fleet = (claimant.fleet)().unwrap_or_default().into_iter().map(|candidate| candidate.host);
                match fleet.find(|host| *host == pinned || host.name() == pinned.as_str()) {
                    Some(host) => host,
                    None => return self.strand(run, &pinned),
                }
            }
        };
        self.take_permit(&run);
        let (revision, last_fence) = (self.job.definition.revision.clone(), self.cursor.fence);
        let invitation = if host == *claimant.host && claimant.room > 0 {
            claimant.room -= 1;
            run.begin(&host, &revision, last_fence, self.now);
            self.cursor.fence = run.fence();
            None
        } else {
            Some(Invitation { host, revision, last_fence, expires: self.now + INVITATION + self.poll_delay })
        };
        // A run of a group waits for its retry in its queue, and an inline run would wait in the cursor.
        let may_be_inline = run.shards == 1 && run.pinned.is_none() && run.row.group.is_none();
        if invitation.is_none() && may_be_inline && self.cursor.run.is_none() {
            self.cursor.run = Some(Box::new(run));
        } else {
            self.cursor.detached = self.cursor.detached.saturating_add(1);
            let author = spread(claimant.host.as_str(), 0) as u32;
            self.detached.push(RunRecord { run, serial: self.cursor.serial, author, invitation });
        }
    }

    /// Fails a broadcast's run whose host is gone, with an attempt that says so.
    fn strand(&mut self, mut run: OpenRun, host: &HostId) {
        run.begin(host, &self.job.definition.revision, self.cursor.fence, self.now);
        self.settle(run, Ending::new(Outcome::LeaseLost, None), self.now);
    }

    fn take_permit(&mut self, run: &OpenRun) {
        let group = (run.shards > 1).then(|| run.row.first_shard());
        let is_alone = self.cursor.runs_at_work() == 0;
        self.cursor.flow.group = group.filter(|group| is_alone || self.cursor.flow.group.as_ref() == Some(group));
        self.count_start();
    }

    /// Counts one start against `rate`.
    pub(super) fn count_start(&mut self) {
        if let Some(Rate { starts, per }) = self.job.policy().rate {
            // Starts are evenly spaced. What a burst gains is added to the period, so the limit stays strict.
            let burst = if per / starts.max(1) < RATE_BURST { RATE_BURST.min(per / 20) } else { Duration::ZERO };
            let interval = (per + burst) / starts.max(1) + Duration::from_micros(1);
            self.cursor.flow.rate_free = self.cursor.flow.rate_free.max(self.now - burst) + interval;
        }
    }
}
