//! From the name that someone typed to a job's records, or to the reason that there are none.

use std::sync::Arc;

use wasmcron_model::{Kind, Record, RecordId};
use wasmcron_protocol::Refusal;
use wasmcron_protocol::stored::{Cursor, Envelope, JobRecord, StoredJob, decode};
use wasmcron_store::StoreError;

use super::{Control, Error, Result};

/// No store keeps a record with a longer key.
const MAX_RECORD_KEY_BYTES: usize = 512;
/// Past this many undelivered messages, the count of waiting runs lags until the hosts have caught up.
pub(super) const MAX_FORESEEN: u32 = 256;

impl Control {
    pub(super) async fn job(&self, name: &str) -> Result<(Arc<JobRecord>, Cursor)> {
        match self.find_job(name).await? {
            Some(job) => Ok(job),
            None => Err(self.missing_job(name).await?),
        }
    }

    /// A job that is being deleted or renamed counts for as long as it has a cursor. The cursor comes with the runs that
    /// it has yet to hear of, so that whoever triggers a run sees it waiting at once.
    pub(super) async fn find_job(&self, name: &str) -> Result<Option<(Arc<JobRecord>, Cursor)>> {
        if !is_storable(name) {
            return Ok(None);
        }
        let added = self.store.scan(&Envelope::first_added(name, MAX_FORESEEN)).await?;
        self.read_job(name, added.into_iter().map(|message| message.id).collect()).await
    }

    /// As [`Control::find_job`], but in one read, for a caller that does not count waiting runs.
    pub(super) async fn find_job_as_stored(&self, name: &str) -> Result<Option<(Arc<JobRecord>, Cursor)>> {
        if is_storable(name) { self.read_job(name, Vec::new()).await } else { Ok(None) }
    }

    /// The messages in `added` are read again with the cursor, so one that is delivered meanwhile counts once.
    async fn read_job(&self, name: &str, added: Vec<RecordId>) -> Result<Option<(Arc<JobRecord>, Cursor)>> {
        let ids = Vec::from_iter([JobRecord::id(name), Cursor::id(name)].into_iter().chain(added));
        let records = self.store.get(&ids).await?;
        let [Some(job), cursor, added @ ..] = &records[..] else { return Ok(None) };
        match (decode(job), cursor) {
            (Ok(StoredJob::Job(job)), Some(cursor)) => {
                let mut cursor: Cursor = decode(cursor)?;
                for envelope in added.iter().flatten().flat_map(decode::<Envelope>) {
                    cursor.pending.foresee(&envelope.message);
                }
                Ok(Some((job, cursor)))
            }
            (Ok(_), _) => Ok(None),
            (Err(unreadable), _) => self.require_format().await.and(Err(unreadable.into())),
        }
    }

    /// Whether the name is a job's, even one whose record is damaged or has an older format. Its history can be read.
    pub(super) async fn is_job(&self, name: &str) -> Result<bool> {
        Ok(is_storable(name) && self.record(JobRecord::id(name)).await?.is_some_and(|record| !is_tombstone(&record)))
    }

    pub(super) async fn is_deployed(&self, name: &str) -> Result<bool> {
        Ok(self.releases(name).await?.current().is_some())
    }

    pub async fn require_job(&self, name: &str) -> Result<()> {
        if self.is_job(name).await? { Ok(()) } else { Err(self.missing_job(name).await?) }
    }

    /// Refuses a store whose records are those of an older release, or are being migrated or restored.
    pub(super) async fn require_format(&self) -> Result<()> {
        match super::require_ready(&self.store).await {
            Err(not_ready @ StoreError::Refused(_)) => Err(Error::Outdated(not_ready)),
            other => Ok(other.map(drop)?),
        }
    }

    /// What the job that had this name is called now.
    pub async fn renamed_to(&self, name: &str) -> Result<Option<String>> {
        let record = if is_storable(name) { self.record(JobRecord::id(name)).await? } else { None };
        Ok(match record.as_ref().map(decode) {
            Some(Ok(StoredJob::Tombstone(tombstone))) => tombstone.renamed_to.map(String::from),
            _ => None,
        })
    }

    /// Looks for the most helpful thing to say about a name that is no job's.
    pub(super) async fn missing_job(&self, name: &str) -> Result<Error> {
        if let Some(new) = self.renamed_to(name).await? {
            return Ok(Refusal::Renamed { old: name.to_owned(), new }.into());
        }
        if let Some(cause) = self.fleet_for(name).await?.load_error(name) {
            return Ok(Error::NotLoaded { name: name.to_owned(), cause: cause.to_owned() });
        }
        if self.is_deployed(name).await? {
            return Ok(Error::NotRolledOut(name.to_owned()));
        }
        let name: String = name.chars().take(MAX_RECORD_KEY_BYTES).collect();
        let typed = name.trim().to_lowercase();
        let typed = typed.trim_end_matches(".wasm").trim_end_matches(".toml");
        let mut allowed = (typed.len() / 3).clamp(1, 4);
        let mut nearest = None;
        self.each(Kind::Job, |record| {
            let known = &record.id.key;
            if known.len().abs_diff(typed.len()) <= allowed && *known != name {
                let distance = strsim::osa_distance(typed, &known.to_lowercase());
                if (distance < allowed || (distance == allowed && nearest.is_none())) && !is_tombstone(&record) {
                    (allowed, nearest) = (distance, Some(known.to_string()));
                }
            }
        })
        .await?;
        Ok(Error::NoSuchJob { name, nearest })
    }
}

/// Whether a store can be asked for this name at all. A control character could also make it a keyed schedule's address.
pub(super) fn is_storable(name: &str) -> bool {
    name.len() <= MAX_RECORD_KEY_BYTES && !name.contains(char::is_control)
}

fn is_tombstone(record: &Record) -> bool {
    matches!(decode(record), Ok(StoredJob::Tombstone(_)))
}
