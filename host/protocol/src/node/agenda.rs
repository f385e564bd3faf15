//! The order in which a node looks at its cells, which is what decides who starts on a full host.

use std::collections::BTreeMap;
use std::time::Duration;

use wasmcron_model::{RecordId, Time};

use super::{MAX_BATCH_WRITES, MAX_COMMITS_IN_FLIGHT};
use crate::Uptime;

/// First come, first served, but priority is a head start. So whatever has waited long enough goes
/// before anything newer, and nothing starves.
#[derive(Default)]
pub(super) struct Agenda {
    dirty: BTreeMap<(Rank, u64), RecordId>,
    /// Cells that have something to start, and are worth a look only once there is room.
    starved: BTreeMap<(Rank, u64), RecordId>,
    timers: BTreeMap<Timer, RecordId>,
    serial: u64,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Timer(Time, u64);

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Rank(i64);

#[derive(PartialEq, Eq)]
pub(super) enum List {
    Dirty,
    Starved,
}

impl Timer {
    pub fn due(self) -> Time {
        self.0
    }
}

impl Rank {
    /// Each doubling of priority is worth five more seconds: 5 s at 1, 17 s at 10, 33 s at 100.
    pub fn new(waiting_since: Uptime, priority: i32) -> Rank {
        let head_start = Duration::from_secs(5).mul_f64((1.0 + f64::from(priority.unsigned_abs())).log2());
        Rank(waiting_since.as_micros() as i64 - i64::from(priority.signum()) * head_start.as_micros() as i64)
    }
}

impl Agenda {
    pub fn push(&mut self, list: List, rank: Rank, id: RecordId) {
        self.serial += 1;
        let list = if list == List::Dirty { &mut self.dirty } else { &mut self.starved };
        list.insert((rank, self.serial), id);
    }

    pub fn pop(&mut self, has_room: bool) -> Option<(List, RecordId)> {
        let starved = self.starved.keys().next().filter(|_| has_room);
        if starved.is_some_and(|starved| self.dirty.keys().next().is_none_or(|dirty| starved < dirty)) {
            self.starved.pop_first().map(|(_, id)| (List::Starved, id))
        } else {
            self.dirty.pop_first().map(|(_, id)| (List::Dirty, id))
        }
    }

    /// Moves a cell's timer to `due`.
    pub fn set_timer(&mut self, timer: &mut Option<Timer>, due: Option<Time>, id: &RecordId) {
        if timer.map(Timer::due) != due {
            timer.and_then(|old| self.timers.remove(&old));
            self.serial += 1;
            *timer = due.map(|due| Timer(due, self.serial));
            self.timers.extend(timer.map(|timer| (timer, id.clone())));
        }
    }

    pub fn next_timer(&self) -> Option<Time> {
        self.timers.first_key_value().map(|(Timer(due, _), _)| *due)
    }

    pub fn pop_timer(&mut self, time: Time) -> Option<RecordId> {
        Some(self.timers.first_entry().filter(|first| first.key().0 <= time)?.remove())
    }

    /// Whether more cells are waiting for a look than the next few writes can take.
    pub fn is_behind(&self) -> bool {
        self.dirty.len() > MAX_BATCH_WRITES * MAX_COMMITS_IN_FLIGHT
    }

    pub fn dirty(&self) -> impl Iterator<Item = &RecordId> {
        self.dirty.values()
    }
}
