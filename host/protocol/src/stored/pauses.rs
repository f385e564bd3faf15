//! When a job, or the whole namespace, was paused.

use serde::{Deserialize, Serialize};
use wasmcron_model::{Kind, Record, RecordId, Time, Version};

use super::encode;
use crate::CLOCK_TOLERANCE;

/// Older pauses matter only to a cursor that has not been written since.
const MAX_PAUSES: usize = 16;

/// The start and the end of the latest pauses, oldest first. A cursor that accounts for slots late learns from them
/// which slots fell in a pause.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pauses(Vec<(Time, Option<Time>)>);

impl Pauses {
    /// When the present pause began.
    pub fn since(&self) -> Option<Time> {
        self.0.last().filter(|(_, until)| until.is_none()).map(|(from, _)| *from)
    }

    pub fn is_paused(&self) -> bool {
        self.since().is_some()
    }

    pub fn pause(&mut self, now: Time) {
        if !self.is_paused() {
            self.0.push((now, None));
            self.0.drain(..self.0.len().saturating_sub(MAX_PAUSES));
        }
    }

    pub fn resume(&mut self, now: Time) {
        if let Some((_, until @ None)) = self.0.last_mut() {
            *until = Some(now);
        }
    }

    /// The pauses of both, with one that is in force last.
    pub(crate) fn with(&self, other: &Pauses) -> Pauses {
        let mut both = [&self.0[..], &other.0].concat();
        both.sort_by_key(|(from, until)| (until.is_none(), *from));
        Pauses(both)
    }

    /// Each pause as `(after, until]`. An instant far in the future was read from a clock that was wrong: a pause that
    /// began then is in force now, and one that ended then is over.
    pub fn spans(&self, now: Time) -> impl Iterator<Item = (Time, Time)> {
        let is_wrong = move |time| time > now + CLOCK_TOLERANCE;
        self.0.iter().filter_map(move |(from, until)| match *until {
            None => Some((if is_wrong(*from) { Time::EPOCH } else { *from }, Time::MAX)),
            Some(until) => (!is_wrong(until)).then_some((*from, until)),
        })
    }
}

/// The switch that holds every job: while it is on, slots are skipped as paused and no run starts.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct NamespaceRecord {
    pub pauses: Pauses,
}

impl NamespaceRecord {
    pub fn id() -> RecordId {
        RecordId::new(Kind::Namespace, "pauses")
    }

    /// The record is due before any other, so every poll brings it.
    pub fn record(&self, version: Version) -> Record {
        Record { due: Some(Time::EPOCH), ..Record::plain(NamespaceRecord::id(), version, encode(self)) }
    }
}
