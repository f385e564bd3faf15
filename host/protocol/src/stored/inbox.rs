//! A job's inbox: the runs that wait, and messages from other records.

use serde::{Deserialize, Serialize};
use wasmcron_model::{Kind, Record, RecordId, Run, RunId, Scan, Time, Version};
use wasmcron_schedule::Schedule;

use super::{Mail, OpenRun, encode};

/// Each lane is served in order, and neither holds up the other.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lane {
    /// Messages, then open runs that wait for an attempt.
    Admitted = 0,
    /// Runs that the overlap policy has yet to admit.
    Queue = 1,
}

impl Lane {
    pub const ALL: [Lane; 2] = [Lane::Admitted, Lane::Queue];
    /// The most letters that one write to a job considers.
    pub const PAGE: u32 = 64;

    pub fn first_page(self, job: &str, letters: u32) -> Scan {
        Scan::Prefix { kind: Kind::Inbox, prefix: format!("{job}/{}/", self as u8), after: None, limit: letters }
    }

    /// Where a waiting row is kept, if it is in this lane.
    pub fn id_of(self, row: &Run) -> RecordId {
        self.id_of_run(&row.job, place(row), &row.id)
    }

    pub(crate) fn id_of_run(self, job: &str, place: Time, run: &RunId) -> RecordId {
        // One past its place, so that no run sorts among the messages.
        RecordId::new(Kind::Inbox, format!("{job}/{}/{:016x}/{run}", self as u8, place.micros() + 1))
    }
}

pub(crate) fn place(row: &Run) -> Time {
    row.due.unwrap_or(row.slot)
}

/// Any write may leave a letter as one of its items. Only a write to the job removes one, so a
/// letter that was read after the job's version is consumed exactly once.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Letter {
    Waiting(Waiting),
    /// It is due at once, so any host delivers it.
    Mail(Mail),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Waiting {
    Admitted(OpenRun),
    Queued(OpenRun),
    /// Consecutive slots that are queued as one row, however many they are.
    Slots {
        row: Run,
        schedule: Schedule,
        turn_ends: Time,
    },
}

impl Waiting {
    pub(crate) fn lane(&self) -> Lane {
        if matches!(self, Waiting::Admitted(_)) { Lane::Admitted } else { Lane::Queue }
    }

    pub(crate) fn row(&self) -> &Run {
        match self {
            Waiting::Admitted(run) | Waiting::Queued(run) => &run.row,
            Waiting::Slots { row, .. } => row,
        }
    }

    pub(crate) fn id(&self) -> RecordId {
        self.lane().id_of(self.row())
    }
}

impl Letter {
    pub(crate) fn record(&self, version: Version) -> Record {
        let (id, due) = match self {
            Letter::Waiting(waiting) => (waiting.id(), None),
            Letter::Mail(mail) => (mail.id(), Some(Time::EPOCH)),
        };
        Record { id, version, due, holder: None, body: encode(self) }
    }
}
