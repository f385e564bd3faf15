//! The keyed schedules that a handler changes and reads. Each change is idempotent, so another attempt may repeat it.

use wasmcron_attempt::{KeyedSchedule, ScheduleEdit, ServiceError};
use wasmcron_protocol::client::{self, MAX_SCHEDULE_CHANGES, ScheduleChange, check_schedule_key};
use wasmcron_protocol::stored::EditOutcome;

use super::AttemptServices;
use super::writer::Failure;

/// The error is a sentence for the handler.
pub fn checked_change(key: &str, edit: ScheduleEdit) -> Result<ScheduleChange, ServiceError> {
    let change = match edit {
        ScheduleEdit::Set { schedule, timezone, input } => {
            ScheduleChange::set(key, &schedule, timezone.as_deref(), input)
        }
        ScheduleEdit::Pause => ScheduleChange::pause(key),
        ScheduleEdit::Resume => ScheduleChange::resume(key),
        ScheduleEdit::Delete => ScheduleChange::delete(key),
    };
    change.map_err(ServiceError::Refused)
}

fn refused(why: String) -> Failure {
    Failure(ServiceError::Refused(why))
}

impl AttemptServices {
    pub(super) async fn edit_keyed(&self, job: &str, key: &str, edit: ScheduleEdit) -> Result<bool, Failure> {
        self.require_grant(job)?;
        let change = checked_change(key, edit).map_err(Failure)?;
        if change.is_set() {
            self.host.reader.require_room().await.map_err(refused)?;
        }
        let outcomes = self.client().change_schedules(job, &[change]).await?;
        Ok(matches!(outcomes[..], [EditOutcome::Changed | EditOutcome::Unchanged]))
    }

    pub(super) async fn read_keyed(&self, job: &str, key: &str) -> Result<Option<KeyedSchedule>, Failure> {
        self.require_grant(job)?;
        check_schedule_key(key).map_err(refused)?;
        Ok(self.client().schedule(job, key).await?.map(|stored| self.view(stored)))
    }

    pub(super) async fn list_keyed(
        &self,
        job: &str,
        prefix: &str,
        after: Option<&str>,
        limit: u32,
    ) -> Result<Vec<KeyedSchedule>, Failure> {
        self.require_grant(job)?;
        for key in Some(prefix).filter(|prefix| !prefix.is_empty()).into_iter().chain(after) {
            check_schedule_key(key).map_err(refused)?;
        }
        if limit as usize > MAX_SCHEDULE_CHANGES {
            return Err(refused(format!("a page holds at most {MAX_SCHEDULE_CHANGES} schedules; ask for fewer")));
        }
        let stored = self.client().schedules(job, prefix, after, limit as usize).await?;
        Ok(stored.into_iter().map(|stored| self.view(stored)).collect())
    }

    fn view(&self, stored: client::KeyedSchedule) -> KeyedSchedule {
        let next = stored.next(self.now());
        let client::KeyedSchedule { key, schedule, input, paused, .. } = stored;
        let (schedule, timezone) = (schedule.expression().to_owned(), schedule.timezone().to_owned());
        KeyedSchedule { key, schedule, timezone, input, paused, next }
    }
}
