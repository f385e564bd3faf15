//! The order in which a node looks at its cache entries, which is what decides who starts on a full host.

use std::collections::BTreeMap;
use std::time::Duration;

use wasmcron_model::{RecordId, Time};

use super::{MAX_BATCH_WRITES, MAX_COMMITS_IN_FLIGHT};
use crate::Uptime;

/// First come, first served, but priority is a head start. So whatever has waited long enough goes before anything
/// newer, and nothing starves.
#[derive(Default)]
pub(super) struct WorkQueue {
    lists: [BTreeMap<(Rank, u64), RecordId>; 2],
    timers: BTreeMap<Timer, RecordId>,
    serial: u64,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum List {
    /// Entries that need a look.
    Dirty = 0,
    /// Entries that have something to start, and are worth a look only once there is room.
    Starved = 1,
}

/// An entry's place in one of the lists.
#[derive(Clone, Copy)]
pub(super) struct Position(List, (Rank, u64));

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Timer(Time, u64);

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Rank(i64);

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

impl WorkQueue {
    /// Puts an entry into a list. One that is dirty already keeps its place.
    pub fn push(&mut self, position: &mut Option<Position>, list: List, rank: Rank, id: &RecordId) {
        if position.is_some_and(|Position(old, _)| old == list || old == List::Dirty) {
            return;
        }
        self.serial += 1;
        let old = position.replace(Position(list, (rank, self.serial)));
        old.and_then(|Position(list, key)| self.lists[list as usize].remove(&key));
        self.lists[list as usize].insert((rank, self.serial), id.clone());
    }

    pub fn pop(&mut self, has_room: bool) -> Option<RecordId> {
        let [dirty, starved] = &mut self.lists;
        let first_starved = starved.keys().next().filter(|_| has_room);
        let is_first = first_starved.is_some_and(|starved| dirty.keys().next().is_none_or(|dirty| starved < dirty));
        (if is_first { starved } else { dirty }).pop_first().map(|(_, id)| id)
    }

    /// Moves an entry's timer to `due`.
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

    /// Whether more entries are waiting for a look than the next few writes can take.
    pub fn is_behind(&self) -> bool {
        self.dirty().len() > MAX_BATCH_WRITES * MAX_COMMITS_IN_FLIGHT
    }

    pub fn dirty(&self) -> impl ExactSizeIterator<Item = &RecordId> {
        self.lists[List::Dirty as usize].values()
    }
}
