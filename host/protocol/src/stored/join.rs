//! Which upstream jobs have succeeded for one of a dependent's slots.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use wasmcron_model::{Kind, Record, RecordId, RunId, Time, Version};

use super::{encode, is_default};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Join {
    /// The id of the run that follows.
    pub run: RunId,
    pub state: JoinState,
    pub tallies: Vec<Tally>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum JoinState {
    Open,
    /// The slot has a skipped row for now, which a retry upstream may yet replace.
    Skipped,
    /// The run has followed, and further triggers upstream for the same instant start no other.
    Done,
}

/// The shards of one upstream run that have succeeded.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tally {
    pub job: String,
    pub group: RunId,
    pub shards: u32,
    pub results: BTreeMap<u32, Part>,
    /// A shard whose result is not what its handler returned.
    #[serde(default, skip_serializing_if = "is_default")]
    pub altered: Option<u32>,
}

/// One upstream result, as the dependent's input has it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Part {
    Result(Option<String>),
    /// The result did not fit; this run's history row has it.
    Omitted {
        omitted: RunId,
    },
}

impl Part {
    pub(crate) fn size(&self) -> usize {
        if let Part::Result(Some(text)) = self { text.len() } else { 0 }
    }
}

impl Join {
    /// `key` is from [`Identity::join_key`](crate::Identity::join_key).
    pub fn id(key: &RunId) -> RecordId {
        RecordId::new(Kind::Join, key.0.as_str())
    }

    /// Roughly what the record weighs on the wire.
    pub(crate) fn size(&self) -> usize {
        self.tallies.iter().flat_map(|tally| tally.results.values()).map(Part::size).sum()
    }

    /// A retry upstream completes a join for 30 days after its last message.
    pub fn record(&self, id: RecordId, version: Version, now: Time) -> Record {
        let days = if self.state == JoinState::Done { 7 } else { 30 };
        Record { due: Some(now + Duration::from_secs(days * 86_400)), ..Record::plain(id, version, encode(self)) }
    }
}
