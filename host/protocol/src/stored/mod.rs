//! The bodies of records, as JSON. This is the store format: what one release wrote, every later
//! one must read.

mod action;
mod alert;
mod attachments;
mod deployments;
mod host;
mod inbox;
mod job;
mod memo;
mod message;
mod pulse;
mod run;

use std::fmt;

use serde::Serialize;
use serde::de::DeserializeOwned;
use wasmcron_model::{Kind, Record, RecordId};

pub use action::Action;
pub use alert::{Alert, Culprit, Incident};
pub use attachments::{CHECKPOINT, Checkpoint, INPUT, INPUT_ERROR, LOG_PREFIX, LogEntry};
pub use deployments::{Blob, DEPLOYED, Deployments, Release};
pub use host::{CatalogRecord, LeaseRecord, LeaseState, LoadError};
pub(crate) use inbox::place;
pub use inbox::{Lane, Letter, Waiting};
pub(crate) use job::{BRIEF, FALLBACK_AFTER, OVERDUE_AFTER, Skipping, Started, earliest};
pub use job::{JobRecord, Latest};
pub(crate) use memo::{Join, Memo, Part, Tally};
pub use message::{Mail, Message, News};
pub use run::{Ending, Invitation, OpenRun, Retry, RunRecord};

const USUAL_BODY_BYTES: usize = 512;

/// Where one key of a job's state is kept. An empty key gives the prefix of them all.
pub fn state_id(job: &str, key: &str) -> RecordId {
    RecordId::new(Kind::State, format!("{job}/{key}"))
}

/// The job that owns a record of kind `Job`, `Run`, `Inbox` or `State`. Job names hold no slash.
pub fn owner(id: &RecordId) -> RecordId {
    JobRecord::id(id.key.split('/').next().unwrap_or_default())
}

/// A record whose body is not what its kind promises.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Unreadable {
    pub id: RecordId,
    pub cause: String,
}

impl fmt::Display for Unreadable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Unreadable { id: RecordId { kind, key }, cause } = self;
        write!(f, "the store's {kind} record {key:?} is unreadable ({cause}); restore it from a backup or delete it")
    }
}

impl std::error::Error for Unreadable {}

/// What a record of some kind holds.
pub trait Body: Sized {
    fn read(record: &Record) -> serde_json::Result<Self>;
    fn written(&self) -> Vec<u8>;
}

impl<T: Serialize + DeserializeOwned> Body for T {
    fn written(&self) -> Vec<u8> {
        encode(self)
    }

    fn read(record: &Record) -> serde_json::Result<T> {
        serde_json::from_slice(&record.body)
    }
}

pub fn decode<T: Body>(record: &Record) -> Result<T, Unreadable> {
    T::read(record).map_err(|cause| Unreadable { id: record.id.clone(), cause: cause.to_string() })
}

pub(crate) fn encode(body: &impl Serialize) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(USUAL_BODY_BYTES);
    serde_json::to_writer(&mut bytes, body).expect("bodies have string keys only, so JSON can express them");
    bytes
}

pub(crate) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
