use wasmcron_attempt::{KeyedSchedule, ScheduleEdit};

use super::wit::schedules::{Entry, Host};
use super::{Guest, Reply, reply};

impl Host for Guest {
    async fn set(
        &mut self,
        job: String,
        key: String,
        schedule: String,
        timezone: Option<String>,
        input: Option<String>,
    ) -> Reply<()> {
        Ok(self.edit_schedule(&job, &key, ScheduleEdit::Set { schedule, timezone, input }).await?.map(drop))
    }

    async fn get(&mut self, job: String, key: String) -> Reply<Option<Entry>> {
        Ok(reply(self.services.schedule(&job, &key)).await?.map(|found| found.map(entry)))
    }

    async fn page(&mut self, job: String, prefix: String, after: Option<String>, limit: u32) -> Reply<Vec<Entry>> {
        let page = reply(self.services.schedules(&job, &prefix, after.as_deref(), limit)).await?;
        Ok(page.map(|schedules| schedules.into_iter().map(entry).collect()))
    }

    async fn pause(&mut self, job: String, key: String) -> Reply<bool> {
        self.edit_schedule(&job, &key, ScheduleEdit::Pause).await
    }

    async fn resume(&mut self, job: String, key: String) -> Reply<bool> {
        self.edit_schedule(&job, &key, ScheduleEdit::Resume).await
    }

    async fn delete(&mut self, job: String, key: String) -> Reply<bool> {
        self.edit_schedule(&job, &key, ScheduleEdit::Delete).await
    }
}

impl Guest {
    async fn edit_schedule(&mut self, job: &str, key: &str, edit: ScheduleEdit) -> Reply<bool> {
        reply(self.services.edit_schedule(job, key, edit)).await
    }
}

fn entry(KeyedSchedule { key, schedule, timezone, input, paused, next }: KeyedSchedule) -> Entry {
    (key, schedule, timezone, input, paused, next.map(|slot| slot.micros().unsigned_abs() / 1_000))
}
