//! What a job remembers about a run's id for a stated time, whatever its `history` is.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use wasmcron_model::{Kind, Record, RecordId, RunId, Time, Version};

use super::encode;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Memo {
    /// The id has been used. If its run was queued, this was its place.
    Used(Option<Time>),
    Join(Join),
}

/// A slot for which not all upstream jobs have succeeded yet.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Join {
    pub tallies: Vec<Tally>,
    /// Whether the slot has a skipped row for now.
    pub skipped: bool,
}

/// The shards of one upstream run that have succeeded.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Tally {
    pub job: String,
    pub group: RunId,
    pub shards: u32,
    pub results: BTreeMap<u32, Part>,
    /// A shard whose result is not what its handler returned.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub altered: Option<u32>,
}

/// One upstream result, as the dependent's input has it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(untagged)]
pub(crate) enum Part {
    Result(Option<String>),
    /// It did not fit; this run's history row has it.
    Omitted {
        omitted: RunId,
    },
}

impl Part {
    pub fn size(&self) -> usize {
        if let Part::Result(Some(text)) = self { text.len() } else { 0 }
    }
}

impl Memo {
    pub fn id(run: &RunId) -> RecordId {
        RecordId::new(Kind::Key, run.0.as_str())
    }

    /// Roughly what it weighs on the wire.
    pub fn size(&self) -> usize {
        let Memo::Join(join) = self else { return 0 };
        join.tallies.iter().flat_map(|tally| tally.results.values()).map(Part::size).sum()
    }

    pub fn record(&self, run: &RunId, version: Version, expires: Option<Time>) -> Record {
        Record { due: expires, ..Record::plain(Memo::id(run), version, encode(self)) }
    }
}
