//! The switch that holds every job, and what would start once it is off.

use std::collections::BTreeMap;
use std::time::Duration;

use schemars::JsonSchema;
use serde::Serialize;
use wasmcron_model::{Outcome, Run, Status, Time};
use wasmcron_protocol::client::NamespacePause;
use wasmcron_protocol::stored::{NamespaceRecord, Pauses, decode};

use super::{Control, Result};

/// Counting a long queue must not put off a resume for longer than this.
const COUNT_WITHIN: Duration = Duration::from_secs(3);

#[derive(Debug, Serialize, JsonSchema)]
pub struct NamespaceView {
    pub namespace: String,
    pub paused: bool,
    pub since: Option<Time>,
    /// While the namespace is paused, what resuming it would start.
    pub would_start: Vec<WouldStart>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct NamespacePaused {
    pub namespace: String,
    pub paused: bool,
    /// False if it was paused already.
    pub changed: bool,
    /// The live hosts that have not confirmed the pause. Each holds once it next reaches the store.
    pub unconfirmed: Vec<String>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct NamespaceResumed {
    pub namespace: String,
    pub paused: bool,
    /// False if it was not paused.
    pub changed: bool,
    /// What starts now, or `None` if that could not be counted in time.
    pub starting: Option<Vec<WouldStart>>,
}

/// What one job would start at once.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, JsonSchema)]
pub struct WouldStart {
    pub job: String,
    /// Waiting runs that are due.
    pub waiting: u64,
    /// Runs whose attempt was cut off, and that begin another.
    pub interrupted: u64,
    /// Slots from before the pause that the job's `missed` makes up.
    pub missed: u64,
}

impl Control {
    pub async fn pause_all(&self) -> Result<NamespacePaused> {
        let NamespacePause { changed, unconfirmed } = self.client().set_namespace_paused(true).await?;
        Ok(NamespacePaused { namespace: self.namespace.clone(), paused: true, changed, unconfirmed })
    }

    pub async fn resume_all(&self) -> Result<NamespaceResumed> {
        let before = tokio::time::timeout(COUNT_WITHIN, self.namespace_view()).await;
        let starting = before.ok().and_then(Result::ok).map(|view| view.would_start);
        let changed = self.client().set_namespace_paused(false).await?.changed;
        Ok(NamespaceResumed { namespace: self.namespace.clone(), paused: false, changed, starting })
    }

    pub async fn namespace_view(&self) -> Result<NamespaceView> {
        let since = self.namespace_pauses().await?.since();
        let would_start = if since.is_some() { self.would_start().await? } else { Vec::new() };
        Ok(NamespaceView { namespace: self.namespace.clone(), paused: since.is_some(), since, would_start })
    }

    /// The pauses of the whole namespace.
    pub(super) async fn namespace_pauses(&self) -> Result<Pauses> {
        let record = self.record(NamespaceRecord::id()).await?;
        Ok(record.as_ref().map(decode::<NamespaceRecord>).transpose()?.unwrap_or_default().pauses)
    }

    pub async fn is_namespace_paused(&self) -> Result<bool> {
        Ok(self.namespace_pauses().await?.is_paused())
    }

    /// What hosts would start if the namespace were resumed now, by job. It leaves out the jobs that would start nothing.
    pub async fn would_start(&self) -> Result<Vec<WouldStart>> {
        let (fleet, pauses) = (self.fleet().await?, self.namespace_pauses().await?);
        let mut jobs = BTreeMap::new();
        for (job, cursor) in self.all_jobs().await?.into_values().flatten().filter(|(job, _)| job.may_start_runs()) {
            let missed = cursor.slots_to_make_up(&job, &pauses, fleet.now);
            let starts = WouldStart { job: job.name.to_string(), missed, ..WouldStart::default() };
            jobs.insert(job.name.clone(), (starts, job.policy().takeovers > 0 && !job.policy().is_monitor()));
        }
        let is_alive = |host: &str| fleet.members.iter().any(|it| it.state.is_alive() && it.id.name() == host);
        // A run that is delayed has a slot in the future, so these lists leave it out.
        for status in [Status::Running, Status::Waiting] {
            let mut rows = self.rows(None, Some(status), Some(fleet.now));
            while let Some(Run { job, count, due, attempts, .. }) = rows.next().await? {
                let Some((starts, takes_over)) = jobs.get_mut(&job) else { continue };
                match attempts.last().map(|last| (last.outcome, &last.host)) {
                    _ if due > Some(fleet.now) => {}
                    Some((Outcome::Running, host)) => starts.interrupted += u64::from(*takes_over && !is_alive(host)),
                    Some((Outcome::LeaseLost | Outcome::HandedOver, _)) => starts.interrupted += 1,
                    _ => starts.waiting += count,
                }
            }
        }
        let starts = jobs.into_values().map(|(starts, _)| starts);
        Ok(starts.filter(|starts| starts.waiting + starts.interrupted + starts.missed > 0).collect())
    }
}
