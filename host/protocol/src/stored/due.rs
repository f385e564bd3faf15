//! When a cursor next needs a host's attention. Each answer is for a cursor that has adopted the job's record.

use std::time::Duration;

use wasmcron_model::{Record, Time, Version};
use wasmcron_schedule::Schedule;

use super::{AT_ONCE, Cursor, JobRecord, Keyed, Queue, READ_AHEAD, encode};
use crate::{CLOCK_TOLERANCE, Keep, Overlap, Policy};

/// How long the other hosts leave a slot to its preferred host.
pub(crate) const OVERDUE_AFTER: Duration = Duration::from_millis(500);
/// How long a revision may be without a host before one that stood by takes its place.
pub(crate) const FALLBACK_AFTER: Duration = Duration::from_secs(60);
const PRUNE_AT_MOST_EVERY: Duration = Duration::from_secs(2);
/// Pruning rides on a write that happens anyway, unless none comes for this long.
const PRUNE_SLACK: Duration = Duration::from_millis(1_200);

impl Cursor {
    /// The first slot that the cursor has not passed.
    pub fn next_slot(&self) -> Option<Time> {
        self.follows.schedule.as_ref().filter(|schedule| !self.awaits_end(schedule))?.next_after(self.position)
    }

    /// Whether this is a fixed delay that has yet to begin, because a run is open or a slot waits to be admitted.
    pub fn awaits_end(&self, schedule: &Schedule) -> bool {
        schedule.fixed_delay().is_some()
            && (self.open_runs() > 0 || self.pending.head.is_some_and(|head| head <= self.position))
    }

    /// The slots of a schedule from the cursor on. Those of a fixed delay hold until the next run opens.
    pub fn slots_of(&self, schedule: Option<&Schedule>) -> Option<Schedule> {
        Some(schedule.filter(|schedule| !self.awaits_end(schedule))?.counted_from(self.position))
    }

    /// The next slot that will run, unless the job is paused then.
    pub fn next_to_run(&self, job: &JobRecord, now: Time) -> Option<Time> {
        let resumed = job.pauses.spans(now).map(|(_, until)| until).filter(|until| *until < Time::MAX).max();
        let after = self.position.max(now - self.follows.delay).max(resumed.unwrap_or_default());
        let schedule = self.slots_of(job.policy().slot_schedule().as_ref())?;
        let next = |after| job.policy().next_unexcepted(&schedule, after);
        self.ahead.iter().try_fold(next(after)?, |slot, (after, until)| {
            if *after < slot && slot <= *until { next(*until) } else { Some(slot) }
        })
    }

    pub(crate) fn next_slot_due(&self, job: &JobRecord) -> Option<Time> {
        let slot = self.next_slot().map(|slot| slot + self.follows.delay);
        earliest([slot, self.ping_deadline(job)]).filter(|_| job.is_live())
    }

    /// When the oldest run that has pinged its start must have pinged its end.
    pub(crate) fn ping_deadline(&self, job: &JobRecord) -> Option<Time> {
        Some(self.started.first()?.since + job.policy().grace.unwrap_or_default())
    }

    /// Whether the overlap policy lets one more run be admitted.
    pub(crate) fn admits(&self, job: &JobRecord) -> bool {
        self.open_runs() == 0 || (job.policy().overlap == Overlap::Allow && self.flow.replacing.is_none())
    }

    fn permits_in_use(&self) -> u32 {
        self.lent.values().fold(self.runs_at_work(), |sum, lent| sum.saturating_add(*lent))
    }

    /// From when a hold, `concurrency` and `rate` let one more attempt begin.
    pub(crate) fn next_permit(&self, job: &JobRecord) -> Option<Time> {
        let has_room = job.policy().concurrency.is_none_or(|limit| self.permits_in_use() < limit);
        (has_room && job.may_start_runs()).then_some(self.flow.rate_free)
    }

    /// When the inline run can start again. If a deploy has forbidden overlap, it waits for the runs that still work
    /// beside it.
    pub(crate) fn inline_due(&self, job: &JobRecord) -> Option<Time> {
        let is_its_turn = job.policy().overlap == Overlap::Allow || self.detached == 0;
        Some(self.run.as_ref()?.row.due.filter(|_| is_its_turn)?.max(self.next_permit(job)?))
    }

    /// When the first run in a queue can leave it.
    pub(crate) fn queue_due(&self, job: &JobRecord, queue: Queue) -> Option<Time> {
        let due = match queue {
            Queue::Admitted if self.flow.replacing.is_some() => return self.admitted.head.map(|_| AT_ONCE),
            Queue::Admitted => self.admitted.head,
            Queue::Pending => self.pending.head.filter(|_| self.admits(job)),
        };
        Some(due?.max(self.next_permit(job)?))
    }

    /// When the first group in the round robin can have its turn.
    pub(crate) fn turns_due(&self, job: &JobRecord) -> Option<Time> {
        Some(self.turns.filter(|_| self.admits(job))?.max(self.next_permit(job)?))
    }

    /// About how many pending runs one write could start, on a host with room for all.
    pub(crate) fn most_starts(&self, job: &JobRecord) -> u32 {
        let Policy { overlap, concurrency, rate, .. } = job.policy();
        let places = concurrency.map_or(u32::MAX, |limit| limit.saturating_sub(self.runs_at_work()));
        let in_a_burst = rate.map_or(u32::MAX, |rate| (f64::from(rate.starts) / rate.per.as_secs_f64() / 20.0) as u32);
        if *overlap == Overlap::Allow { places.min(in_a_burst.saturating_add(1)).max(1) } else { 1 }
    }

    /// When a run that is already open, or pending, can start.
    pub(crate) fn next_start(&self, job: &JobRecord) -> Option<Time> {
        let [admitted, pending] = Queue::ALL.map(|queue| self.queue_due(job, queue));
        earliest([self.inline_due(job), admitted, pending, self.turns_due(job)])
    }

    /// A slot's shards are kept whole, since they share the input of the first.
    pub(crate) fn rows_to_keep(&self, job: &JobRecord, keep: Keep) -> u32 {
        let shards = job.policy().shards.count().filter(|count| *count > 1).max(self.flow.shards);
        keep.rows.max(shards.unwrap_or(0)).saturating_add(self.rows.surplus.map_or(0, |(rows, _)| rows))
    }

    /// When history is a tenth past one of these limits.
    pub(crate) fn prune_due_under(&self, job: &JobRecord, keep: Keep) -> Option<Time> {
        let is_past = |amount: u64, limit: u64| amount > limit.saturating_add(limit / 10);
        let is_too_much = is_past(self.rows.count, self.rows_to_keep(job, keep).into())
            || is_past(self.rows.log_bytes, keep.log_bytes);
        let too_old = self.rows.oldest.map(|oldest| oldest + keep.time + keep.time / 10);
        let rested = self.rows.pruned.map_or(Time::EPOCH, |pruned| pruned + PRUNE_AT_MOST_EVERY);
        // A keyed cursor may have reported a row that it closed while the clock was ahead.
        let too_much = self.rows.newest.filter(|_| is_too_much).map(|newest| newest.min(self.clock));
        earliest([too_much, too_old]).map(|due| due.max(rested))
    }

    pub(crate) fn has_waived(&self, job: &JobRecord) -> bool {
        job.retained.as_deref().is_some_and(|&(_, until)| self.rows.waived == Some(until))
    }

    pub(crate) fn prune_due(&self, job: &JobRecord) -> Option<Time> {
        let own = self.prune_due_under(job, job.policy().keep()).filter(|_| job.prunes())?;
        let Some(&(_, until)) = job.retained.as_deref().filter(|_| !self.has_waived(job)) else { return Some(own) };
        earliest([self.prune_due_under(job, job.keep(Time::EPOCH)), Some(own.max(until))])
    }

    pub(crate) fn prune_overdue(&self, job: &JobRecord) -> Option<Time> {
        self.prune_due(job).map(|due| due + PRUNE_SLACK)
    }

    /// When the preferred host must look at the job again.
    pub(crate) fn wake(&self, job: &JobRecord) -> Option<Time> {
        earliest([self.next_slot_due(job), self.next_start(job), self.prune_overdue(job)])
    }

    /// When every host must look at the job.
    fn due(&self, job: &JobRecord) -> Option<Time> {
        let is_marked = self.run.as_ref().is_some_and(|run| run.mark.is_some());
        // A host that is invited to one of the detached runs must hear of a hold.
        let stops_all = job.held || self.flow.replacing.is_some();
        let stops_detached = !self.cancelling.is_empty() || (stops_all && self.detached > 0);
        // Every host watches the loans, since a borrower may die.
        let is_urgent = self.rewound.is_some() || !self.lent.is_empty();
        if is_marked || stops_detached || is_urgent {
            return Some(AT_ONCE);
        }
        if let Some(keyed) = &self.keyed {
            let work = self.keyed_work(job, READ_AHEAD).filter(|_| !keyed.parked);
            return earliest([work, self.expiry()]).map(|due| due.max(AT_ONCE));
        }
        let overdue = |due: Option<Time>| due.map(|due| due + OVERDUE_AFTER);
        let fallback = self.unhosted.map(|since| since + FALLBACK_AFTER);
        // The run that sets a fixed delay's slot may have ended on another host, so a poll must tell the preferred one.
        let slot = match self.follows.schedule.as_ref().and_then(Schedule::fixed_delay) {
            Some(_) => self.next_slot_due(job).map(|due| due - READ_AHEAD),
            None => overdue(self.next_slot_due(job)),
        };
        let work = earliest([slot, self.next_start(job), fallback]);
        earliest([work.filter(|_| !self.dormant), overdue(self.prune_overdue(job))]).map(|due| due.max(AT_ONCE))
    }

    pub fn record(&self, job: &JobRecord, version: Version, now: Time) -> Record {
        let due = if self.awaits_rewind(now) { Some(AT_ONCE) } else { self.due(job) };
        let holder = self.run.as_ref().and_then(|run| run.holder.as_ref()).map(|holder| holder.as_str().to_owned());
        let holder = holder.or_else(|| self.is_parked().then(|| Keyed::parked_holder(job.job_name())));
        Record { id: Cursor::id(&job.name), version, due, holder, body: encode(self) }
    }

    /// No host holds a keyed cursor, so one that a wrong clock has written must stay due until a host has rewound it.
    pub(crate) fn awaits_rewind(&self, now: Time) -> bool {
        self.keyed.is_some() && self.clock > now + CLOCK_TOLERANCE
    }
}

pub(crate) fn earliest<const N: usize>(times: [Option<Time>; N]) -> Option<Time> {
    times.into_iter().flatten().min()
}
