//! A job's inbox: the runs that wait their turn, and messages from other records.

use serde::{Deserialize, Serialize};
use wasmcron_model::{Kind, Record, RecordId, Run, Scan, Time, Version};
use wasmcron_schedule::Schedule;

use super::{Ending, OpenRun, encode};

/// Any write may leave a letter as one of its items. Only a write to the job removes one, so a
/// letter that was read after the job's version is consumed exactly once.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Letter {
    /// One waiting run.
    Run(OpenRun),
    /// Consecutive slots that wait as one row, however many they are.
    Slots { row: Run, schedule: Schedule, turn_ends: Time },
    /// A detached run whose attempt is over. It is due at once, so any host delivers it.
    Returned { run: OpenRun, ending: Ending, at: Time },
}

impl Letter {
    /// How many letters one write to a job considers.
    pub(crate) const PAGE: u32 = 64;

    /// Reads the first letters of a job's inbox: messages, then runs in the order of their turn.
    pub fn first_page(job: &str) -> Scan {
        Scan::Prefix { kind: Kind::Inbox, prefix: format!("{job}/"), after: None, limit: Letter::PAGE }
    }

    /// Where a waiting row is kept, if it is in the inbox.
    pub fn id_of_waiting(row: &Run) -> RecordId {
        Letter::id_at(row, row.due.unwrap_or(row.slot))
    }

    fn id_at(row: &Run, place: Time) -> RecordId {
        RecordId::new(Kind::Inbox, format!("{}/{:016x}/{}", row.job, place.micros(), row.id))
    }

    pub(crate) fn row(&self) -> &Run {
        match self {
            Letter::Run(run) | Letter::Returned { run, .. } => &run.row,
            Letter::Slots { row, .. } => row,
        }
    }

    pub(crate) fn place(&self) -> Time {
        match self {
            Letter::Returned { .. } => Time::EPOCH,
            waiting => waiting.row().due.unwrap_or(waiting.row().slot),
        }
    }

    pub(crate) fn id(&self) -> RecordId {
        Letter::id_at(self.row(), self.place())
    }

    pub(crate) fn record(&self, version: Version) -> Record {
        let due = matches!(self, Letter::Returned { .. }).then_some(Time::EPOCH);
        Record { id: self.id(), version, due, holder: None, body: encode(self) }
    }
}
