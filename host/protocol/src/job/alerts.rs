//! When a job alerts. Its record remembers what it has said, so the whole fleet says it once.

use std::time::Duration;

use wasmcron_model::{Change, Item, Run, Status, Time, Version};
use wasmcron_schedule::Slots;

use super::Draft;
use crate::ids::digest;
use crate::stored::{Alert, Culprit, Incident, OpenRun};

/// Missed slots and slow runs have no recovery to wait for, so they are told this often at most.
const REMINDER: Duration = Duration::from_secs(3_600);
/// A job that flaps gets a burst of alerts, and then one in each interval.
const BURST: u32 = 30;
const INTERVAL: Duration = Duration::from_secs(60);

impl Draft<'_> {
    /// A job fails for as long as any of its shards does.
    pub(super) fn alert_on_end(&mut self, run: &OpenRun, status: Status) {
        let mut failing = self.job.alarms.failing.clone();
        let incident = match status {
            Status::Failed => {
                failing.insert(run.row.shard);
                Incident::Failing
            }
            Status::Succeeded => {
                failing.retain(|shard| *shard != run.row.shard && *shard < run.shards);
                Incident::Recovered
            }
            _ => return,
        };
        let is_news = failing.is_empty() != self.job.alarms.failing.is_empty();
        // What could not be told is not remembered, so the next run tries again.
        if !is_news || self.alert(|| incident(Culprit::of(&run.row))) {
            self.job.alarms.failing = failing;
        }
    }

    pub(super) fn alert_on_missed(&mut self, slots: Slots, made_up: u64) {
        if self.is_reminder_due(self.job.alarms.missed) && self.alert(|| Incident::Missed { slots, made_up }) {
            self.job.alarms.missed = Some(self.now);
        }
    }

    pub(super) fn alert_on_slow(&mut self, culprit: Culprit) {
        if self.is_reminder_due(self.job.alarms.slow) && self.alert(|| Incident::Slow(culprit)) {
            self.job.alarms.slow = Some(self.now);
        }
    }

    /// `since` is when the job lost its last host, once that is long enough ago to matter.
    pub(super) fn alert_on_hosting(&mut self, since: Option<Time>) {
        let incident = || since.map_or(Incident::HostBack, |since| Incident::NoHost { since });
        if since.is_some() != self.job.alarms.no_host && self.alert(incident) {
            self.job.alarms.no_host = since.is_some();
        }
    }

    fn is_reminder_due(&self, last: Option<Time>) -> bool {
        last.is_none_or(|last| self.now.since(last) >= REMINDER)
    }

    /// Tells whether anyone will hear of it.
    fn alert(&mut self, incident: impl FnOnce() -> Incident) -> bool {
        let (job, now) = (&mut *self.job, self.now);
        let settings = &job.definition.policy.alert;
        if settings.to.is_empty() || job.alarms.spent > now + INTERVAL * (BURST - 1) {
            return false;
        }
        job.alarms.spent = job.alarms.spent.max(now) + INTERVAL;
        let incident = incident();
        for to in &settings.to {
            let serial = (job.serial, self.items.len() as u32);
            let place = format!("{}/{}/{}/{serial:?}", self.namespace, job.name, now.micros());
            let alert = Alert {
                id: digest([place.as_bytes()]).into(),
                job: job.name.to_string(),
                at: now,
                incident: incident.clone(),
                to: to.clone(),
                secret: settings.secret.clone(),
                serial,
                tries: 0,
                due: now,
            };
            self.items.push(Item::Record(Change::Put(alert.record(Version(now.micros())))));
        }
        true
    }
}

impl Culprit {
    pub(crate) fn of(row: &Run) -> Culprit {
        let attempt = row.attempts.last().cloned().map(Box::new);
        Culprit { run: row.id.clone(), slot: row.slot, shard: row.shard, attempt }
    }
}
