//! When a job counts as failing: from a run that fails for good, or from a stall, until a run succeeds.

use std::time::Duration;

use wasmcron_model::{Origin, Status, Time};
use wasmcron_schedule::Slots;

use super::{Transaction, one};
use crate::Overlap;
use crate::stored::{Health, Incident, OpenRun, RunRef};

/// A job has stalled only when it has overrun this many slots in a row, and for this long.
const STALL_SLOTS: u64 = 3;
const STALL_TIME: Duration = Duration::from_secs(10);

impl Transaction<'_> {
    /// Takes note of a run that the job's counters no longer count. One that was cancelled shows nothing.
    pub(super) fn note_outcome(&mut self, run: &OpenRun, status: Status, at: Time) {
        let (row, health) = (&run.row, &self.cursor.health);
        let is_outdated = (run.is_reopened || row.origin == Origin::Backfill) && row.slot < health.failing_at;
        if status == Status::Failed {
            let health = &mut self.cursor.health;
            health.failed.insert(row.shard);
            health.failing_at = health.failing_at.max(row.slot);
            self.alert_on_health(true, || Incident::Failing(RunRef::of(row)));
        } else if status == Status::Succeeded {
            if !is_outdated {
                self.note_success(run, at);
                self.alert_on_health(false, || Incident::Recovered(RunRef::of(row)));
            }
            self.alert_on_counts(row);
        }
    }

    fn note_success(&mut self, run: &OpenRun, at: Time) {
        // The shards that succeed must not hide one that never does.
        let is_complete = self.cursor.open_runs() == 0 || self.job.policy().overlap == Overlap::Allow;
        let health = &mut self.cursor.health;
        health.failed.retain(|shard| *shard != run.row.shard && *shard < run.shards);
        if is_complete {
            let overran = health.overrun.take().map(|slots| at.since(slots.first.max(run.row.slot)));
            health.usual_overrun = overran.filter(|overran| *overran > STALL_TIME / 2).unwrap_or_default();
            health.stalled = false;
        }
        if !health.is_failing() {
            health.failing_at = Time::EPOCH;
        }
    }

    /// Counts a slot that has come if an earlier one is still in its way. Some jobs overrun their slots by design, so
    /// each gets twice the time that its last success took for that, and no less than `alert.slow`.
    pub(super) fn note_slot(&mut self, slot: Time) {
        let policy = self.job.policy();
        if self.cursor.pending.slots == 0 && (self.cursor.open_runs() == 0 || policy.overlap == Overlap::Allow) {
            return;
        }
        let Health { overrun, usual_overrun, stalled, failing_at, .. } = &mut *self.cursor.health;
        let slots = overrun.map_or(one(slot), |earlier| Slots::followed_by(earlier, one(slot)));
        let allowed = STALL_TIME.max(usual_overrun.saturating_mul(2)).max(policy.alert.slow.unwrap_or_default());
        *overrun = Some(slots);
        *stalled |= slots.count >= STALL_SLOTS && slot.since(slots.first) >= allowed;
        if *stalled {
            *failing_at = slot.max(*failing_at);
            let (key, open) = (self.job.key(), self.cursor.run.as_ref().map(|run| run.row.id.clone()));
            self.alert_on_health(true, || Incident::Stalled { slots, key, open });
        }
    }
}
