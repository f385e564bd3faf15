//! What became of a slot, and why, in a sentence or two.
//!
//! `story` tells what a history row says. `absence` works out why there is none. `obstacle` finds what
//! keeps the hosts from a job, and `upstream` what the jobs before it did. `run` asks about one run instead of a slot.

mod absence;
mod obstacle;
mod run;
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
pub use run::RunContext;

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
    /// Set if the slot is one of a keyed schedule.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub key: Option<String>,
    pub slot: Option<Time>,
    pub cause: Cause,
    pub explanation: String,
    pub run: Option<RunView>,
}

/// All that is known besides the slot's own row.
struct Situation {
    /// The job, and the schedule's key if it has one.
    name: String,
    job: Arc<JobRecord>,
    cursor: Cursor,
    /// The pauses of the whole namespace.
    pauses: Pauses,
    fleet: Fleet,
    obstacle: Option<Obstacle>,
}

impl Situation {
    fn has_only_keys(&self) -> bool {
        self.job.policy().schedule.is_none() && self.job.policy().after.is_empty() && self.cursor.pending.head.is_none()
    }

    /// Whose schedule it is.
    fn owner(&self) -> &'static str {
        if self.job.parent.is_some() { "the key" } else { "the job" }
    }
}

impl Control {
    /// Without an instant, it explains the latest slot. Without a key, it goes by the job's own schedule.
    pub async fn why(&self, name: &str, key: Option<&str>, instant: Option<Time>) -> Result<Explanation> {
        let explain = |slot, (cause, explanation), run| Explanation {
            job: name.to_owned(),
            key: key.map(str::to_owned),
            slot,
            cause,
            explanation,
            run,
        };
        let situation = match self.situation(name, key).await {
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
            (None, _) if key.is_none() && situation.has_only_keys() && self.has_schedules(name).await? => {
                let text = format!("{name} has no schedule of its own, but has keyed ones; name one with its key.");
                explain(None, (Cause::NoSlotYet, text), None)
            }
            (None, _) => explain(None, situation.no_slot_yet(), None),
        })
    }

    /// A sentence on what keeps every host from starting a run of this job.
    pub async fn obstacle(&self, job: &str) -> Result<Option<String>> {
        Ok(self.situation(job, None).await?.obstacle.map(|obstacle| obstacle.warning(job)))
    }

    async fn situation(&self, name: &str, key: Option<&str>) -> Result<Situation> {
        let (fleet, pauses, (job, cursor)) = tokio::try_join!(self.fleet(), self.namespace_pauses(), self.job(name))?;
        let obstacle = self.find_obstacle(&job, &pauses, &fleet).await?;
        let Some(key) = key else {
            return Ok(Situation { name: name.to_owned(), job, cursor, pauses, fleet, obstacle });
        };
        let mut keyed = self.keyed_schedule(name, key).await?;
        // History is pruned for the job as a whole.
        keyed.cursor.rows.pruned = cursor.rows.pruned.filter(|pruned| *pruned > keyed.cursor.created);
        let name = format!("{name} for {key:?}");
        Ok(Situation { name, job: Arc::new(keyed.job), cursor: keyed.cursor, pauses, fleet, obstacle })
    }

    async fn latest_slot(&self, situation: &Situation) -> Result<(Option<Time>, Option<Run>)> {
        let Situation { job, cursor, fleet, obstacle, .. } = situation;
        let due_until = fleet.now - cursor.follows.delay - if obstacle.is_none() { LATE } else { Duration::ZERO };
        let unclaimed =
            cursor.slots_of(job.policy().slot_schedule().as_ref()).and_then(|it| it.slots(cursor.position, due_until));
        let newest = self.newest_row(job, None, fleet.now, |_| true).await?;
        // A row of skipped slots sorts by its first, and may have grown past a newer row.
        let skipped = self.newest_row(job, Some(Status::Skipped), fleet.now, |_| true).await?;
        let row = skipped.into_iter().chain(newest).max_by_key(|row| row.last_slot);
        let slot = row.as_ref().map(|row| row.last_slot).max(unclaimed.map(|slots| slots.last));
        // The rows of keyed schedules may have buried this one, or pushed it out of history.
        if let Some(latest) = cursor.latest.as_ref().filter(|it| {
            Some(it.slot) > slot && it.slot <= fleet.now && (is_slot(job, it.slot) || has_fixed_delay(job))
        }) {
            return Ok((Some(latest.slot), self.row_at(job, cursor, latest.slot).await?));
        }
        Ok((slot, row.filter(|row| Some(row.last_slot) == slot)))
    }

    async fn row_at(&self, job: &JobRecord, cursor: &Cursor, instant: Time) -> Result<Option<Run>> {
        // A slot from before a rename has the id that the job's name gave it then.
        let ids = Vec::from_iter(job.identities().map(|identity| identity.slot_run_id(instant, 0)));
        if let Some(run) = self.store.runs(&ids).await?.into_iter().flatten().next() {
            return Ok(Some(run));
        }
        if instant <= cursor.position
            && let Some(row) = self.row_spanning(job, instant).await?
            && !falls_between_slots(job, &row, instant)
        {
            return Ok(Some(row));
        }
        // The slot of a trigger or of a fixed delay has a fraction of a second, which tables leave out.
        let slack =
            if instant.micros() % 1_000_000 == 0 && !is_slot(job, instant) { Duration::from_secs(1) } else { TICK };
        let row = self.newest_row(job, None, instant + slack - TICK, |_| true).await?;
        Ok(row.filter(|row| (row.origin == Origin::Trigger || has_fixed_delay(job)) && row.slot >= instant))
    }
}

fn has_fixed_delay(job: &JobRecord) -> bool {
    job.policy().slot_schedule().is_some_and(|schedule| schedule.fixed_delay().is_some())
}

fn is_slot(job: &JobRecord, instant: Time) -> bool {
    job.policy().slot_schedule().is_some_and(|schedule| schedule.next_after(instant - TICK) == Some(instant))
}

/// Of a row from an earlier schedule, that cannot be told.
fn falls_between_slots(job: &JobRecord, row: &Run, instant: Time) -> bool {
    let slots = || job.policy().schedule.as_ref()?.slots(row.slot - TICK, row.last_slot);
    !is_slot(job, instant)
        && slots().is_some_and(|slots| (slots.first, slots.last, slots.count) == (row.slot, row.last_slot, row.count))
}
