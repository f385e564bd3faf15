//! Keyed schedules, as their cursors show them.

use schemars::JsonSchema;
use serde::Serialize;
use wasmcron_model::{Status, Time};
use wasmcron_protocol::client::{KeyedSchedule, check_schedule_key};
use wasmcron_protocol::stored::Latest;

use super::fleet::Fleet;
use super::{Control, Error, Result};

#[derive(Debug, Serialize, JsonSchema)]
pub struct ScheduleView {
    pub job: String,
    pub key: String,
    pub schedule: String,
    pub timezone: String,
    /// When it runs, in words.
    pub description: String,
    pub input: Option<String>,
    /// By a pause of its own, not of its job.
    pub paused: bool,
    /// A run has failed for good, or the schedule has stalled, and no run has succeeded since.
    pub failing: bool,
    /// The schedule is failing because slot after slot finds an earlier one unfinished.
    pub stalled: bool,
    /// A live host can run the job. Without one there is no next slot.
    pub hosted: bool,
    pub next: Option<Time>,
    /// When that slot starts, after the key's share of `jitter`.
    pub next_start: Option<Time>,
    pub running: u64,
    pub waiting: u64,
    pub latest: Option<Latest>,
    /// How the last few runs ended, oldest first.
    pub recent: Vec<Status>,
    pub last_success: Option<Time>,
    pub created: Time,
}

impl ScheduleView {
    fn new(stored: KeyedSchedule, fleet: &Fleet) -> ScheduleView {
        let hosted = fleet.eligible(&stored.job).next().is_some();
        let next = stored.next(fleet.now).filter(|_| hosted);
        let KeyedSchedule { key, schedule, input, paused, job, cursor } = stored;
        let running = u64::from(cursor.runs_at_work());
        ScheduleView {
            job: job.job_name().to_string(),
            key,
            schedule: schedule.expression().to_owned(),
            timezone: schedule.timezone().to_owned(),
            description: schedule.in_words(),
            input,
            paused,
            failing: cursor.health.is_failing(),
            stalled: cursor.health.stalled,
            hosted,
            next,
            next_start: next.map(|slot| slot + cursor.follows.delay),
            running,
            waiting: cursor.open_runs().saturating_sub(running).saturating_add(cursor.pending.waiting()),
            recent: cursor.recent().collect(),
            last_success: cursor.last_success,
            created: cursor.created,
            latest: cursor.latest,
        }
    }
}

impl Control {
    pub async fn schedule(&self, job: &str, key: &str) -> Result<ScheduleView> {
        let (stored, fleet) = tokio::try_join!(self.keyed_schedule(job, key), self.fleet_for(job))?;
        Ok(ScheduleView::new(stored, &fleet))
    }

    /// The schedules whose keys start with `prefix` and come after `after`, in the order of their keys.
    pub async fn schedules(
        &self,
        job: &str,
        prefix: &str,
        after: Option<&str>,
        limit: usize,
    ) -> Result<Vec<ScheduleView>> {
        for key in Some(prefix).filter(|prefix| !prefix.is_empty()).into_iter().chain(after) {
            check_schedule_key(key).map_err(Error::Invalid)?;
        }
        let client = self.client();
        let (stored, fleet) =
            tokio::try_join!(self.on_job(job, client.schedules(job, prefix, after, limit)), self.fleet_for(job))?;
        Ok(stored.into_iter().map(|stored| ScheduleView::new(stored, &fleet)).collect())
    }

    pub(super) async fn has_schedules(&self, job: &str) -> Result<bool> {
        Ok(!self.on_job(job, self.client().schedules(job, "", None, 1)).await?.is_empty())
    }

    pub(super) async fn keyed_schedule(&self, job: &str, key: &str) -> Result<KeyedSchedule> {
        check_schedule_key(key).map_err(Error::Invalid)?;
        let stored = self.on_job(job, self.client().schedule(job, key)).await?;
        stored.ok_or_else(|| Error::NoSuchSchedule { job: job.to_owned(), key: key.to_owned() })
    }
}
