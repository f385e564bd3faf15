//! The bodies of records, as JSON. This is the store format: what one release wrote, every later
//! one must read.

mod action;
mod address;
mod alert;
mod attachments;
mod catalog;
mod cursor;
mod deployments;
mod due;
mod group;
mod host;
mod job;
mod join;
mod key;
mod keyed;
mod message;
mod order;
mod outbox;
mod packed_cursor;
mod pauses;
mod queue;
mod run;
mod setup;
mod sparse;

use std::fmt;

use serde::Serialize;
use serde::de::DeserializeOwned;
use wasmcron_model::{Kind, Record, RecordId, Time};

pub use action::Action;
pub use address::{address, address_of, is_keyed, job_of, key_of, readdress, schedule_key};
pub use alert::{Alert, Incident, RunRef};
pub use attachments::{CHECKPOINT, Checkpoint, INPUT, INPUT_ERROR, LogEntry};
pub use catalog::{Catalog, CatalogRecord, LoadError};
pub(crate) use cursor::{Alarms, Flow, Recent, Skipping, Started};
pub use cursor::{Cursor, Follows, Health, Latest, QueueSummary, RowSummary, Span};
pub use deployments::{Blob, DEPLOYED, DeploymentChange, DeploymentsHead, LogPosition, Release, Releases};
pub(crate) use deployments::{FileRecord, Upload};
pub(crate) use due::{FALLBACK_AFTER, OVERDUE_AFTER, earliest};
pub use group::{Group, Turn};
pub use host::{LeaseRecord, LeaseState};
pub use job::{Generation, JobRecord, Life, RevisionRecord, StoredJob, Tombstone};
pub use join::{Join, JoinState, Part, Tally};
pub use key::{KeyRecord, Receipt};
pub(crate) use keyed::READ_AHEAD;
pub use keyed::{Edit, EditOutcome, Keyed, Parent};
pub use message::{Command, Envelope, Message, Sender, UpstreamOutcome};
pub use order::{Chosen, Order, OrderKind};
pub use outbox::{OutboxBatch, RowId};
pub use pauses::{NamespaceRecord, Pauses};
pub use queue::{Queue, Waiting};
pub(crate) use queue::{is_movable, place};
pub use run::{Ending, Input, Invitation, OpenRun, Retry, RunRecord};
pub use setup::Setup;
pub use sparse::Sparse;

/// The due time of what needs a host at once. Only the namespace's record and changes to jobs come before it.
pub(crate) const AT_ONCE: Time = Time::from_micros(2);
const USUAL_BODY_BYTES: usize = 1_024;

/// Where one key of a job's state is kept. An empty key gives the prefix of them all.
pub fn state_id(job: &str, key: &str) -> RecordId {
    RecordId::new(Kind::State, format!("{job}/{key}"))
}

/// The cursor that owns a record of kind `Cursor`, `Schedule`, `Run`, `Inbox` or `State`. An address holds no slash.
pub fn owner(id: &RecordId) -> RecordId {
    Cursor::id(id.key.split('/').next().unwrap_or_default())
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

pub fn decode<T: DeserializeOwned>(record: &Record) -> Result<T, Unreadable> {
    serde_json::from_slice(&record.body).map_err(|cause| Unreadable { id: record.id.clone(), cause: cause.to_string() })
}

pub(crate) fn encode(body: &impl Serialize) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(USUAL_BODY_BYTES);
    serde_json::to_writer(&mut bytes, body).expect("bodies have string keys only, so JSON can express them");
    bytes
}

pub(crate) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
