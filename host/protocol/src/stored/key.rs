//! Records that make a request count once, however often it is made.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use wasmcron_model::{Kind, Name, Record, RecordId, RunId, Time, Version};

use super::{encode, is_default};
use crate::{Backfill, Refusal};

/// An idempotency key, and the run that it stands for.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct KeyRecord {
    pub run: RunId,
    /// The key is in use until then, even if its run has been pruned.
    pub until: Time,
    /// A digest of the request that gave the run its time, input and group.
    #[serde(default, skip_serializing_if = "is_default")]
    pub request: Option<Name>,
    /// The [edition](super::OpenRun::edition) that this request gave the run.
    #[serde(default, skip_serializing_if = "is_default")]
    pub edition: u32,
    /// The run has been cancelled, or a message to that effect is on its way.
    #[serde(default, skip_serializing_if = "is_default")]
    pub cancelled: bool,
}

impl KeyRecord {
    /// How long after its run was due, or has ended, a key is in use.
    pub const MEMORY: Duration = Duration::from_secs(7 * 86_400);

    pub fn new(run: RunId, until: Time) -> KeyRecord {
        KeyRecord { run, until, request: None, edition: 0, cancelled: false }
    }

    /// `digest` is from [`Identity::key_digest`](crate::Identity::key_digest) or [`child_key`](crate::child_key).
    pub fn id(digest: &str) -> RecordId {
        RecordId::new(Kind::Key, digest)
    }

    pub fn record(&self, id: RecordId, version: Version) -> Record {
        Record { due: Some(self.until), ..Record::plain(id, version, encode(self)) }
    }
}

/// The write that carries a request creates its receipt, so a second copy of that write loses.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Receipt {
    Sent,
    Done,
    Backfilled(Backfill),
    Edited(super::EditOutcome),
    Refused(Refusal),
}

impl Receipt {
    /// Far longer than any copy of a write is on its way.
    const KEEP_FOR: Duration = Duration::from_secs(600);

    pub(crate) fn id(token: u64) -> RecordId {
        RecordId::new(Kind::Receipt, format!("{token:016x}"))
    }

    pub(crate) fn record(&self, token: u64, now: Time) -> Record {
        let record = Record::plain(Receipt::id(token), Version(token.cast_signed() ^ now.micros()), encode(self));
        Record { due: Some(now + Receipt::KEEP_FOR), ..record }
    }
}
