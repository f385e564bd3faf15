//! The records of a job's groups. Only a write to the job's cursor changes a [`Group`] or a [`Turn`].
//!
//! A group's pending runs wait in a queue of their own, and each group that may start one has a turn in the job's
//! *round robin*. So a write reads a few runs of each of the first few groups, however many wait.

use serde::{Deserialize, Serialize};
use wasmcron_model::{Change, Item, Kind, Name, Record, RecordId, Run, Scan, Time, Version};

use super::{encode, is_default};
use crate::ids::digest;

/// A group has a record while it has runs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Group {
    /// Its runs that have been admitted. One that has left counts until the message that says so is delivered.
    #[serde(skip_serializing_if = "is_default")]
    pub open: u32,
    /// No run in its queue is due before this, unless its message is still to come.
    #[serde(skip_serializing_if = "is_default")]
    pub head: Option<Time>,
    /// Its place in the round robin. It has none while it is at its limit.
    #[serde(skip_serializing_if = "is_default")]
    pub turn: Option<Time>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Turn {
    pub at: Time,
    pub group: Name,
}

impl Group {
    /// What stands for a row's group in keys and messages. The group itself is any text.
    pub fn of(row: &Run) -> Option<Name> {
        row.group.as_ref().map(|group| digest([group.as_bytes()]))
    }

    pub fn id(job: &str, group: &str) -> RecordId {
        RecordId::new(Kind::Inbox, format!("{job}/4/{group}"))
    }

    /// The group that a record with this id is of.
    pub(crate) fn named_by(id: &RecordId) -> Option<&str> {
        id.key.split_once('/')?.1.strip_prefix("4/")
    }

    pub(crate) fn queue_prefix(job: &str, group: &str) -> String {
        format!("{job}/2/{group}/")
    }

    pub(crate) fn first_in_queue(job: &str, group: &str, limit: u32) -> Scan {
        Scan::Prefix { kind: Kind::Inbox, prefix: Group::queue_prefix(job, group), after: None, limit }
    }

    /// The items that take a group from `before` to this state.
    pub(crate) fn items(self, before: Group, job: &str, group: &Name) -> impl Iterator<Item = Item> + use<> {
        let put = |id, body| Change::Put(Record::plain(id, Version(0), body));
        let id = Group::id(job, group);
        let own = if self == Group::default() { Change::Delete(id) } else { put(id, encode(&self)) };
        let turn = |at: Option<Time>| Some(Turn { at: at?, group: group.clone() }).filter(|_| self.turn != before.turn);
        let old = turn(before.turn).map(|turn| Change::Delete(turn.id(job)));
        let new = turn(self.turn).map(|turn| put(turn.id(job), encode(&turn)));
        [Some(own), old, new].into_iter().flatten().map(Item::Record)
    }
}

impl Turn {
    pub fn id(&self, job: &str) -> RecordId {
        RecordId::new(Kind::Inbox, format!("{job}/3/{:016x}/{}", self.at.micros(), self.group))
    }

    /// Like a queue's marker, this record holds the serial of the cursor's last write to any of the job's groups.
    pub(crate) fn marker_id(job: &str) -> RecordId {
        RecordId::new(Kind::Inbox, format!("{job}/3/"))
    }

    pub(crate) fn first(job: &str, limit: u32) -> Scan {
        let prefix = String::from(Turn::marker_id(job).key);
        Scan::Prefix { kind: Kind::Inbox, after: Some(prefix.clone()), prefix, limit }
    }
}
