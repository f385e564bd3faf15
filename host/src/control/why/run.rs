//! What a run's row does not say about it.

use wasmcron_model::{Outcome, Reason, Run, Status};
use wasmcron_protocol::stored::{Cursor, JobRecord, schedule_key};

use crate::control::{Control, Error, Result};

#[derive(Default)]
pub struct RunContext {
    /// Why the run waits, was skipped or is still at work.
    pub explanation: Option<String>,
    /// An operator has cancelled the run, and its host has yet to stop it.
    pub is_cancelling: bool,
    /// The zone of the schedule that the run belongs to.
    pub timezone: Option<String>,
}

impl Control {
    /// `shards` counts the rows of the run's slot. A run can outlive its schedule, and then has no context.
    pub async fn run_context(&self, run: &Run, shards: usize) -> Result<RunContext> {
        match self.read_context(run, shards).await {
            Err(error) if error.is_not_found() => Ok(RunContext::default()),
            Err(Error::NotLoaded { .. } | Error::Unreadable(_) | Error::Outdated(_) | Error::Refused(_)) => {
                Ok(RunContext::default())
            }
            context => context,
        }
    }

    async fn read_context(&self, run: &Run, shards: usize) -> Result<RunContext> {
        if !run.status.is_open() && run.status != Status::Skipped {
            let timezone = match schedule_key(run) {
                Some(key) => timezone(&self.keyed_schedule(&run.job, key).await?.job),
                None => timezone(&self.job(&run.job).await?.0),
            };
            return Ok(RunContext { timezone, ..RunContext::default() });
        }
        let situation = self.situation(&run.job, schedule_key(run)).await?;
        let mut text = situation.story(run.slot, run, shards);
        if run.reason == Some(Reason::Upstream) {
            text += &self.upstream(&situation.job, run.slot).await?;
        }
        let is_cancelling = is_cancelling(&situation.cursor, run);
        Ok(RunContext { explanation: Some(text), is_cancelling, timezone: timezone(&situation.job) })
    }
}

fn timezone(job: &JobRecord) -> Option<String> {
    job.policy().schedule.as_ref().map(|schedule| schedule.timezone().to_owned())
}

fn is_cancelling(cursor: &Cursor, run: &Run) -> bool {
    cursor.cancelling.contains(&run.id)
        || cursor.run.as_ref().is_some_and(|inline| inline.row.id == run.id && inline.mark == Some(Outcome::Cancelled))
}
