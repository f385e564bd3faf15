//! An operator's order to retry or cancel many runs, and the pages that list them.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use wasmcron_model::{Kind, Record, RecordId, Run, RunId, Time, Version, keywords};

use super::{Command, encode};

keywords! {
    pub enum OrderKind {
        Retry = "retry",
        Cancel = "cancel",
    }
}

impl OrderKind {
    pub(crate) fn command(self, run: RunId) -> Command {
        match self {
            OrderKind::Retry => Command::Retry(run),
            OrderKind::Cancel => Command::Cancel(run),
        }
    }
}

/// The record is due once nobody has worked on it for a while, and any host then takes it up.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Order {
    pub kind: OrderKind,
    pub at: Time,
    /// Set by the write that stores the last page. An order that breaks off before that has no effect.
    pub is_given: bool,
    pub pages: u32,
    /// The pages before this one have been sent as commands, and deleted.
    pub next_page: u32,
}

/// A run of an order, with its end as it was then. A run that has another end by now is left alone.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Chosen(pub RunId, pub Option<Time>);

impl Chosen {
    pub fn of(row: &Run) -> Chosen {
        Chosen(row.id.clone(), row.ended)
    }
}

impl Order {
    const TAKEN_UP_AFTER: Duration = Duration::from_secs(2);
    const ABANDONED_AFTER: Duration = Duration::from_secs(600);

    pub(crate) fn id(key: &str) -> RecordId {
        RecordId::new(Kind::Order, key)
    }

    pub(crate) fn page_id(key: &str, page: u32) -> RecordId {
        RecordId::new(Kind::Order, format!("{key}/{page}"))
    }

    pub(crate) fn record(&self, key: &str, version: Version, now: Time) -> Record {
        let is_being_stored = !self.is_given && self.next_page == 0;
        let due = now + if is_being_stored { Order::ABANDONED_AFTER } else { Order::TAKEN_UP_AFTER };
        Record { due: Some(due), ..Record::plain(Order::id(key), version, encode(self)) }
    }
}
