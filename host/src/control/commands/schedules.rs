//! Setting, pausing and deleting keyed schedules.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use wasmcron_protocol::client::{MAX_SCHEDULE_CHANGES, ScheduleChange};
use wasmcron_protocol::stored::EditOutcome;

use super::sharing::{Requests, Shared};
use crate::control::{Control, Error, Result, input_text};

/// A schedule to set, as an item of a batch.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NewSchedule {
    pub key: String,
    pub schedule: String,
    /// An IANA name. The default is UTC.
    pub timezone: Option<String>,
    /// A string is passed as it is, and any other value as the JSON text that was sent.
    #[schemars(with = "Option<serde_json::Value>")]
    pub input: Option<Box<RawValue>>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct ScheduleChanged {
    pub job: String,
    pub key: String,
    pub outcome: EditOutcome,
}

/// The single schedules that wait to be set.
pub type Sets = Shared<ScheduleChange, Result<EditOutcome>>;

impl NewSchedule {
    pub fn parse(json: &str) -> Result<ScheduleChange, String> {
        if !json.trim_start().starts_with('{') {
            return Err(r#"a schedule is an object, as in {"key": "acme", "schedule": "@daily"}"#.to_owned());
        }
        serde_json::from_str::<NewSchedule>(json).map_err(|error| error.to_string())?.check()
    }

    pub fn check(self) -> Result<ScheduleChange, String> {
        let input = self.input.as_deref().map(input_text).transpose()?;
        ScheduleChange::set(&self.key, &self.schedule, self.timezone.as_deref(), input)
    }
}

impl Control {
    /// It is an error to pause, resume or delete a schedule that does not exist.
    pub async fn change_schedule(&self, job: &str, change: ScheduleChange) -> Result<ScheduleChanged> {
        let (job, key) = (job.to_owned(), change.key().to_owned());
        let outcome = if change.is_set() {
            self.sets.ask(&job, change, |requests| self.clone().serve_sets(requests)).await?
        } else {
            self.change_schedules(&job, &[change]).await?.remove(0)
        };
        if outcome == EditOutcome::Missing {
            return Err(Error::NoSuchSchedule { job, key });
        }
        Ok(ScheduleChanged { job, key, outcome })
    }

    async fn serve_sets(self, mut requests: Requests<ScheduleChange, Result<EditOutcome>>) {
        while let Some(waiting) = requests.take().await {
            let (changes, answers): (Vec<_>, Vec<_>) = waiting.into_iter().unzip();
            let outcomes = self.store_changes(&requests.job, &changes).await;
            for (index, answer) in answers.into_iter().enumerate() {
                drop(answer.send(outcomes.as_ref().map(|outcomes| outcomes[index]).map_err(Clone::clone)));
            }
        }
    }

    /// Returns an outcome for each change. After an error, any of them may have been stored.
    pub async fn change_schedules(&self, job: &str, changes: &[ScheduleChange]) -> Result<Vec<EditOutcome>> {
        if changes.len() > MAX_SCHEDULE_CHANGES {
            return Err(Error::Invalid(format!(
                "a batch holds at most {MAX_SCHEDULE_CHANGES} schedules, and this has {}; split it",
                changes.len()
            )));
        }
        self.store_changes(job, changes).await
    }

    async fn store_changes(&self, job: &str, changes: &[ScheduleChange]) -> Result<Vec<EditOutcome>> {
        if changes.iter().any(ScheduleChange::is_set) {
            self.require_room().await?;
        }
        self.on_job(job, self.client().change_schedules(job, changes)).await
    }
}
