//! What became of a slot, and why, in a sentence or two.
//!
//! `story` tells what a history row says. `absence` works out why there is none. `obstacle` finds what
//! keeps the hosts from a job, and `upstream` what the jobs before it did.

mod absence;
mod obstacle;
mod story;
mod upstream;

use std::sync::Arc;
use std::time::Duration;

use serde::Serialize;
use wasmcron_model::{Origin, Reason, Run, Status, Time, keywords};
use wasmcron_protocol::stored::{Cursor, JobRecord, Pauses};

use super::fleet::Fleet;
use super::runs::TICK;
use super::{Control, Error, Result, RunView};
use obstacle::Obstacle;
pub(super) use obstacle::standstill;

/// A healthy fleet claims a slot sooner than this.
const LATE: Duration = Duration::from_secs(1);

keywords! {
    pub enum Cause {
        /// The run says the rest.
        Recorded = "recorded",
        NoSlotYet = "no-slot-yet",
        NotASlot = "not-a-slot",
        Future = "future",
        BeforeFirstSeen = "before-first-seen",
        Pruned = "pruned",
        ScheduleChanged = "schedule-changed",
        Paused = "paused",
        /// No run of the job starts: it was paused with `--hold`, or it is being deleted or renamed.
        Held = "held",
        NamespacePaused = "namespace-paused",
        /// The slot has yet to be recorded as skipped for the job's calendar.
        Excepted = "excepted",
        /// The slot is due, and nothing stands in the way.
        Unclaimed = "unclaimed",
        NoHost = "no-host",
        /// Hosts hold the job, but none has its labels.
        NoEligibleHost = "no-eligible-host",
        /// The jobs that it runs after have not all succeeded yet.
        Upstream = "upstream",
        NotLoaded = "not-loaded",
        OtherRevision = "other-revision",
        HostsFull = "hosts-full",
    }
}

#[derive(Debug, Serialize, schemars::JsonSchema)]
pub struct Explanation {
    pub job: String,
    pub slot: Option<Time>,
    pub cause: Cause,
    pub explanation: String,
    pub run: Option<RunView>,
}

/// All that is known besides the slot's own row.
struct Situation {
    job: Arc<JobRecord>,
    cursor: Cursor,
    /// The pauses of the whole namespace.
    pauses: Pauses,
    fleet: Fleet,
    obstacle: Option<Obstacle>,
}

impl Control {
    /// Without an instant, it explains the latest slot.
    pub async fn why(&self, name: &str, instant: Option<Time>) -> Result<Explanation> {
        let explain =
            |slot, (cause, explanation), run| Explanation { job: name.to_owned(), slot, cause, explanation, run };
        let situation = match self.situation(name).await {
            Err(Error::NotLoaded { cause, .. }) => {
                let text = format!("{name} has never run, because its file does not load: {cause}.");
                return Ok(explain(instant, (Cause::NotLoaded, text), None));
            }
            other => other?,
        };
        let (slot, row) = match instant {
            Some(instant) => (Some(instant), self.row_at(&situation.job, &situation.cursor, instant).await?),
            None => self.latest_slot(&situation).await?,
        };
        Ok(match (slot, row) {
            (Some(slot), Some(row)) => {
                let slot = if row.count == 1 { row.slot } else { slot };
                let shards = self.shards(&row).await?;
                let row = story::most_telling(&shards).unwrap_or(&row);
                let mut text = situation.story(slot, row, shards.len()) + &story::tally(&shards);
                if row.reason == Some(Reason::Upstream) {
                    text += &self.upstream(&situation.job, slot).await?;
                }
                explain(Some(slot), (Cause::Recorded, text), Some(self.with_input(row.clone()).await?))
            }
            (Some(slot), None) if !situation.job.policy().after.is_empty() => {
                let upstream = self.upstream(&situation.job, slot).await?;
                let (cause, why) = match situation.cursor.created {
                    // A run upstream that ended within a moment of it was not followed either.
                    created if slot <= created + LATE => {
                        let created = super::words::second(created);
                        (
                            Cause::BeforeFirstSeen,
                            format!("it follows only runs that ended after it was first seen, at {created}"),
                        )
                    }
                    _ => (Cause::Upstream, "it waits for the jobs that it runs after".to_owned()),
                };
                explain(Some(slot), (cause, format!("{name} has no run at {slot}: {why}.{upstream}")), None)
            }
            (Some(slot), None) => explain(Some(slot), situation.absence(slot), None),
            (None, _) => explain(None, situation.no_slot_yet(), None),
        })
    }

    /// A sentence on what keeps every host from starting a run of this job.
    pub async fn obstacle(&self, job: &str) -> Result<Option<String>> {
        Ok(self.situation(job).await?.obstacle.map(|obstacle| obstacle.warning(job)))
    }

    async fn situation(&self, name: &str) -> Result<Situation> {
        let (fleet, pauses) = (self.fleet().await?, self.namespace_pauses().await?);
        let (job, cursor) = self.job(name).await?;
        Ok(Situation { obstacle: self.find_obstacle(&job, &pauses, &fleet).await?, job, cursor, pauses, fleet })
    }

    async fn latest_slot(&self, situation: &Situation) -> Result<(Option<Time>, Option<Run>)> {
        let Situation { job, cursor, fleet, obstacle, .. } = situation;
        let due_until = fleet.now - cursor.follows.delay - if obstacle.is_none() { LATE } else { Duration::ZERO };
        let unclaimed = job.policy().schedule.as_ref().and_then(|schedule| schedule.slots(cursor.position, due_until));
        let newest = self.rows(Some(&job.name), None, Some(fleet.now)).next().await?;
        // A row of skipped slots sorts by its first, and may have grown past a newer row.
        let skipped = self.rows(Some(&job.name), Some(Status::Skipped), Some(fleet.now)).next().await?;
        let row = skipped.into_iter().chain(newest).max_by_key(|row| row.last_slot);
        let slot = row.as_ref().map(|row| row.last_slot).max(unclaimed.map(|slots| slots.last));
        Ok((slot, row.filter(|row| Some(row.last_slot) == slot)))
    }

    async fn row_at(&self, job: &JobRecord, cursor: &Cursor, instant: Time) -> Result<Option<Run>> {
        // A slot from before a rename has the id that the job's name gave it then.
        let ids = Vec::from_iter(job.identities().map(|identity| identity.slot_run_id(instant, 0)));
        if let Some(run) = self.store.runs(&ids).await?.into_iter().flatten().next() {
            return Ok(Some(run));
        }
        if instant <= cursor.position
            && let Some(row) = self.row_spanning(&job.name, instant).await?
            && !falls_between_slots(job, &row, instant)
        {
            return Ok(Some(row));
        }
        // A trigger's slot has a fraction of a second, which tables leave out.
        let slack =
            if instant.micros() % 1_000_000 == 0 && !is_slot(job, instant) { Duration::from_secs(1) } else { TICK };
        let row = self.rows(Some(&job.name), None, Some(instant + slack - TICK)).next().await?;
        Ok(row.filter(|row| row.origin == Origin::Trigger && row.slot >= instant))
    }
}

fn is_slot(job: &JobRecord, instant: Time) -> bool {
    job.policy().schedule.as_ref().is_some_and(|schedule| schedule.next_after(instant - TICK) == Some(instant))
}

/// Of a row from an earlier schedule, that cannot be told.
fn falls_between_slots(job: &JobRecord, row: &Run, instant: Time) -> bool {
    let slots = || job.policy().schedule.as_ref()?.slots(row.slot - TICK, row.last_slot);
    !is_slot(job, instant)
        && slots().is_some_and(|slots| (slots.first, slots.last, slots.count) == (row.slot, row.last_slot, row.count))
}
