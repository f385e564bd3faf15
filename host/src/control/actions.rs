//! The audit log.

use wasmcron_model::{Item, Time, Version};
use wasmcron_protocol::stored::{Action, decode};

use super::{Control, Result};

impl Control {
    /// Newest first.
    pub async fn actions(&self, job: Option<&str>, before: Option<Time>, limit: u32) -> Result<Vec<Action>> {
        if job.is_some_and(|job| wasmcron_catalog::check_name(job).is_err()) {
            return Ok(Vec::new());
        }
        let records = self.store.scan(&Action::newest(job, before, limit)).await?;
        Ok(records.iter().map(decode).collect::<Result<_, _>>()?)
    }

    /// The items of an entry. They go into the write that they tell of, so that neither lands without the other.
    pub(super) fn audit_entry(&self, action: &str, job: &str, detail: Option<String>, at: Time) -> Vec<Item> {
        let (action, job, origin) = (action.to_owned(), job.to_owned(), self.origin.to_string());
        Action { at, action, job, run: None, detail, origin }.items(Version(fastrand::i64(..))).collect()
    }
}
