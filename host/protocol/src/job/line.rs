//! One lane of the inbox as a draft sees it: only its front, so that its length costs nothing.

use std::collections::BTreeMap;

use wasmcron_model::{Change, Item, RecordId, Run, RunId, Time, Version};

use crate::stored::{Letter, Waiting, place};

pub(super) struct Line {
    /// Boxed, since the map makes room for many entries at once, and there is usually one.
    known: BTreeMap<(Time, RunId), Box<Entry>>,
    /// No run outside `known` has an earlier place. `None` if there is no such run.
    horizon: Option<Time>,
    removed: Vec<RecordId>,
}

struct Entry {
    waiting: Waiting,
    stored: bool,
}

impl Line {
    pub fn unread(head: Option<Time>) -> Line {
        Line { known: BTreeMap::new(), horizon: head, removed: Vec::new() }
    }

    /// Learns the runs at the front of the lane.
    pub fn read(&mut self, front: Vec<Waiting>, more_follow: bool) {
        let last_place = front.last().map(|waiting| place(waiting.row()));
        self.horizon = self.horizon.filter(|_| more_follow).and_then(|horizon| last_place.max(Some(horizon)));
        front.into_iter().for_each(|waiting| self.insert(waiting, true));
    }

    pub fn insert(&mut self, waiting: Waiting, stored: bool) {
        self.known.insert((place(waiting.row()), waiting.row().id.clone()), Box::new(Entry { waiting, stored }));
    }

    fn first_known(&self) -> Option<Time> {
        self.known.first_key_value().map(|((place, _), _)| *place)
    }

    pub fn head(&self) -> Option<Time> {
        self.first_known().into_iter().chain(self.horizon).min()
    }

    /// Whether the run whose turn is next can only be learned from the store.
    pub fn hides_head(&self) -> bool {
        self.head() != self.first_known()
    }

    pub fn first(&self) -> Option<&Waiting> {
        self.known.first_key_value().filter(|_| !self.hides_head()).map(|(_, entry)| &entry.waiting)
    }

    pub fn remove(&mut self, place: Time, run: &RunId) -> Option<Waiting> {
        let Entry { waiting, stored } = *self.known.remove(&(place, run.clone()))?;
        self.removed.extend(stored.then(|| waiting.id()));
        Some(waiting)
    }

    /// The job's counter says that nothing is left.
    pub fn clear_horizon(&mut self) {
        self.horizon = None;
    }

    pub fn is_changed(&self) -> bool {
        !self.removed.is_empty() || self.unstored().next().is_some()
    }

    /// The rows of the runs that have joined the line in this draft.
    pub fn unstored(&self) -> impl Iterator<Item = &Run> {
        self.known.values().filter(|entry| !entry.stored).map(|entry| entry.waiting.row())
    }

    /// A run that joined and left the line within one draft never reaches the store.
    pub fn write_to(self, items: &mut Vec<Item>, version: Version) {
        items.extend(self.removed.into_iter().map(|id| Item::Record(Change::Delete(id))));
        for waiting in self.known.into_values().filter(|entry| !entry.stored).map(|entry| entry.waiting) {
            items.push(Item::History(waiting.row().clone()));
            items.push(Item::Record(Change::Put(Letter::Waiting(waiting).record(version))));
        }
    }
}
