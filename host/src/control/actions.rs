//! The record of what operators did.

use wasmcron_model::{Item, RunId, Time, Version};
use wasmcron_protocol::stored::{Action, decode};

use super::{Control, Result};

/// An order, as its record tells it.
#[derive(Clone, Default)]
pub(super) struct Deed {
    pub action: &'static str,
    pub run: Option<RunId>,
    pub detail: Option<String>,
}

impl Control {
    /// Newest first.
    pub async fn actions(&self, job: Option<&str>, before: Option<Time>, limit: u32) -> Result<Vec<Action>> {
        if job.is_some_and(|job| wasmcron_catalog::check_name(job).is_err()) {
            return Ok(Vec::new());
        }
        let records = self.store.scan(&Action::newest(job, before, limit)).await?;
        Ok(records.iter().map(decode).collect::<Result<_, _>>()?)
    }

    /// For the write that does the deed, so that neither lands without the other.
    pub(super) fn record_of(&self, job: &str, Deed { action, run, detail }: Deed, at: Time) -> [Item; 2] {
        let (action, job, origin) = (action.to_owned(), job.to_owned(), self.origin.to_string());
        Action { at, action, job, run, detail, origin }.items(Version(fastrand::i64(..)))
    }
}
