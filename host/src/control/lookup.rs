//! From the name that someone typed to a job's record, or to the reason that there is none.

use wasmcron_model::{Kind, Record};
use wasmcron_protocol::stored::{JobRecord, decode};

use super::{Control, Error, Result};

/// No store keeps a longer key.
const MAX_KEY_BYTES: usize = 512;

impl Control {
    pub(super) async fn job(&self, name: &str) -> Result<JobRecord> {
        Ok(decode(&self.job_record(name).await?)?)
    }

    pub(super) async fn job_record(&self, name: &str) -> Result<Record> {
        match self.find_job(name).await? {
            Some(record) => Ok(record),
            None => Err(self.missing_job(name).await?),
        }
    }

    pub(super) async fn find_job(&self, name: &str) -> Result<Option<Record>> {
        if name.len() > MAX_KEY_BYTES || name.contains('\0') {
            return Ok(None);
        }
        self.record(JobRecord::id(name)).await
    }

    /// Looks for the most helpful thing to say about a name that has no record.
    pub(super) async fn missing_job(&self, name: &str) -> Result<Error> {
        if let Some(cause) = self.fleet().await?.load_error(name) {
            return Ok(Error::NotLoaded { name: name.to_owned(), cause: cause.to_owned() });
        }
        let name: String = name.chars().take(MAX_KEY_BYTES).collect();
        let typed = name.trim().to_lowercase();
        let typed = typed.trim_end_matches(".wasm").trim_end_matches(".toml");
        let mut allowed = (typed.len() / 3).clamp(1, 4);
        let mut nearest = None;
        self.each(Kind::Job, |record| {
            let known = record.id.key;
            if known.len().abs_diff(typed.len()) <= allowed {
                let distance = strsim::osa_distance(typed, &known.to_lowercase());
                if distance < allowed || (distance == allowed && nearest.is_none()) {
                    (allowed, nearest) = (distance, Some(known.into()));
                }
            }
        })
        .await?;
        Ok(Error::NoSuchJob { name, nearest })
    }
}
