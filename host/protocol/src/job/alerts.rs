//! When a job alerts. Its cursor remembers what it has said, so the whole fleet says it once.

use std::time::Duration;

use wasmcron_model::{Change, Item, Run, Time, Version};
use wasmcron_schedule::Slots;

use super::Transaction;
use crate::Alerting;
use crate::ids::digest;
use crate::stored::{Alert, Incident, Message, Parent, RunRef, schedule_key};

/// Missed slots, slow runs and bad counts have no recovery to wait for, so they are told this often at most.
const REMINDER: Duration = Duration::from_secs(3_600);
/// A job that flaps gets a burst of alerts, and then one in each interval.
const BURST: u32 = 30;
const INTERVAL: Duration = Duration::from_secs(60);

impl Transaction<'_> {
    /// Tells of an incident that leaves the job failing, or healthy, if that is so and is news. What could not be told
    /// is not remembered, so the next incident tries again.
    pub(super) fn alert_on_health(&mut self, is_failing: bool, incident: impl FnOnce() -> Incident) {
        let is_news = is_failing == self.cursor.health.is_failing() && is_failing != self.cursor.alarms.failing;
        if is_news && self.alert(incident) {
            self.cursor.alarms.failing = is_failing;
        }
    }

    /// A run that has succeeded and reported nothing has done no item.
    pub(super) fn alert_on_counts(&mut self, row: &Run) {
        let Alerting { max_failed, min_done, .. } = self.job.policy().alert;
        let reported = row.attempts.last().and_then(|attempt| attempt.progress);
        let (done, failed) = reported.map_or((0, 0), |progress| (progress.done, progress.failed));
        if (failed > max_failed || done < min_done)
            && self.is_reminder_due(self.cursor.alarms.counts)
            && self.alert(|| Incident::Counts { about: RunRef::of(row), min_done })
        {
            self.cursor.alarms.counts = Some(self.now);
        }
    }

    pub(super) fn alert_on_missed(&mut self, slots: Slots, made_up: u64) {
        if self.is_reminder_due(self.cursor.alarms.missed) && self.alert(|| Incident::Missed { slots, made_up }) {
            self.cursor.alarms.missed = Some(self.now);
        }
    }

    pub(super) fn alert_on_slow(&mut self, run: RunRef) {
        if self.is_reminder_due(self.cursor.alarms.slow) && self.alert(|| Incident::Slow(run)) {
            self.cursor.alarms.slow = Some(self.now);
        }
    }

    /// `since` is when the job lost its last host, once that is long enough ago to matter.
    pub(super) fn alert_on_hosting(&mut self, since: Option<Time>) {
        let incident = || since.map_or(Incident::HostBack, |since| Incident::NoHost { since });
        if since.is_some() != self.cursor.alarms.no_host && self.alert(incident) {
            self.cursor.alarms.no_host = since.is_some();
        }
    }

    fn is_reminder_due(&self, last: Option<Time>) -> bool {
        last.is_none_or(|last| self.now.since(last) >= REMINDER)
    }

    /// Tells whether anyone will hear of the incident.
    fn alert(&mut self, incident: impl FnOnce() -> Incident) -> bool {
        if let Some(parent) = &self.job.parent {
            return self.alert_through(parent, incident);
        }
        // A pause does not stop what a monitor watches, so its only use is to silence the monitor.
        if self.job.policy().is_monitor() && (self.job.pauses.is_paused() || self.pauses.is_paused()) {
            return false;
        }
        let Some(spent) = self.spend(self.cursor.alarms.spent) else { return false };
        self.cursor.alarms.spent = spent;
        self.raise(&incident());
        true
    }

    /// What `spent` becomes with one more alert, if there may be one.
    fn spend(&self, spent: Time) -> Option<Time> {
        let is_allowed = !self.job.policy().alert.to.is_empty() && spent <= self.now + INTERVAL * (BURST - 1);
        is_allowed.then(|| spent.max(self.now) + INTERVAL)
    }

    /// A keyed schedule tells its job's cursor, which bounds the alerts of all keys together. One key that flaps must
    /// not use those up, so it tells of a failure as seldom as of missed slots.
    fn alert_through(&mut self, parent: &Parent, incident: impl FnOnce() -> Incident) -> bool {
        let Some(incident) = self.spend(parent.alarms.spent_by_keys).map(|_| incident()) else { return false };
        match incident {
            Incident::Missed { .. } if !self.is_reminder_due(parent.alarms.missed) => return false,
            Incident::Failing(_) | Incident::Stalled { .. } if self.now < self.cursor.alarms.spent => return false,
            Incident::Failing(_) | Incident::Stalled { .. } => self.cursor.alarms.spent = self.now + REMINDER,
            _ => {}
        }
        self.tell_parent(Message::KeyedIncident(incident));
        true
    }

    pub(super) fn alert_on_keyed(&mut self, incident: Incident) {
        if let Incident::Missed { slots, made_up } = incident {
            self.alert_on_missed(slots, made_up);
        } else if let Some(spent) = self.spend(self.cursor.alarms.spent_by_keys) {
            self.cursor.alarms.spent_by_keys = spent;
            self.raise(&incident);
        }
    }

    fn raise(&mut self, incident: &Incident) {
        let (job, now, settings) = (self.job, self.now, &self.job.policy().alert);
        for to in &settings.to {
            let serial = (self.cursor.serial, self.items.len() as u32);
            let place = format!("{}/{}/{}/{serial:?}", job.identity.namespace, job.name, now.micros());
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
    }
}

impl RunRef {
    pub(crate) fn of(row: &Run) -> RunRef {
        let attempt = row.attempts.last().cloned().map(Box::new);
        RunRef {
            run: row.id.clone(),
            slot: row.slot,
            shard: row.shard,
            key: schedule_key(row).map(str::to_owned),
            attempt,
        }
    }
}
