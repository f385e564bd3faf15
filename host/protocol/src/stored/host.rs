//! What a host tells the fleet about itself.

use serde::{Deserialize, Serialize};
use wasmcron_model::{Kind, Record, RecordId, Time, Version, keywords};

use super::{encode, is_default};
use crate::{HostId, Labels};

keywords! {
    pub enum LeaseState {
        Live = "live",
        /// It finishes what it runs and claims nothing more.
        Stopping = "stopping",
        /// Given up by its holder, for good.
        Released = "released",
        /// Taken away by another host, for good.
        Revoked = "revoked",
    }
}

impl LeaseState {
    pub fn is_over(self) -> bool {
        matches!(self, LeaseState::Released | LeaseState::Revoked)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LeaseRecord {
    pub state: LeaseState,
    /// The hash of the host's [`Catalog`](super::Catalog), once it has written one.
    pub catalog: Option<String>,
    pub labels: Labels,
    pub concurrency: u32,
    /// Its running attempts, kept up only while it holds a job that goes to the least busy host.
    pub load: u32,
    /// It takes the jobs that are deployed through the store.
    #[serde(default, skip_serializing_if = "is_default")]
    pub deployed: bool,
    /// The host has seen that the whole namespace is paused since this instant, and starts nothing.
    #[serde(default, skip_serializing_if = "is_default")]
    pub held: Option<Time>,
    /// The release of wasmcron that the host runs.
    pub release: String,
    /// For people only: expiry never reads a wall clock.
    pub joined: Option<Time>,
    pub renewed: Option<Time>,
}

impl LeaseRecord {
    pub fn id(host: &HostId) -> RecordId {
        RecordId::new(Kind::Lease, host.as_str())
    }

    pub(crate) fn record(&self, host: &HostId, version: Version) -> Record {
        Record::plain(LeaseRecord::id(host), version, encode(self))
    }
}
