//! Whether a namespace is ready for hosts, and how far a migration or a restore has come.

use serde::{Deserialize, Serialize};
use wasmcron_model::{Change, Item, Kind, Record, RecordId, Version, Write};

use super::encode;
use crate::migration::Progress;

/// Each write of a migration or a restore is conditional on this record and moves it on. So no write lands twice or
/// late, however many processes work at once, and any of them can go on where another has died.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Setup {
    Ready,
    Migrating(Progress),
    Restoring {
        /// The checksum of the file.
        export: String,
        /// How many of its lines are in the store.
        lines: u64,
    },
}

impl Setup {
    pub fn id() -> RecordId {
        RecordId::new(Kind::Namespace, "setup")
    }

    pub(crate) fn write(&self, expect: Option<Version>, version: Version, items: Vec<Item>) -> Write {
        Write::new(expect, Change::Put(Record::plain(Setup::id(), version, encode(self))), items)
    }
}
