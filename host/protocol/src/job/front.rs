//! A queue as a transaction sees it: only its front, so that its length costs nothing.

use std::collections::BTreeMap;

use wasmcron_model::{Item, RecordId, RunId, Time};

use crate::stored::{Waiting, earliest, place};

pub(super) struct Front {
    /// The entries are boxed, since the map makes room for many at once, and there is usually one.
    known: BTreeMap<(Time, RunId), Box<Entry>>,
    /// No run outside `known` has an earlier place. `None` if there is no such run.
    horizon: Option<Time>,
    removed: Vec<RecordId>,
    /// The size of the rows of the runs that have joined the queue in this transaction.
    unstored_bytes: usize,
}

struct Entry {
    waiting: Waiting,
    stored: bool,
}

impl Entry {
    fn unstored_bytes(&self) -> usize {
        if self.stored { 0 } else { self.waiting.row().size() }
    }
}

impl Front {
    pub fn unread(head: Option<Time>) -> Front {
        Front { known: BTreeMap::new(), horizon: head, removed: Vec::new(), unstored_bytes: 0 }
    }

    /// Learns the first entries of the queue.
    pub fn read(&mut self, page: Vec<Waiting>, more_follow: bool) {
        self.horizon = page.last().map(|waiting| place(waiting.row())).filter(|_| more_follow);
        page.into_iter().for_each(|waiting| self.insert(waiting, true));
    }

    /// Learns that the queue has an entry at this place.
    pub fn hear_of(&mut self, place: Option<Time>) {
        self.horizon = earliest([self.horizon, place]);
    }

    pub fn insert(&mut self, waiting: Waiting, stored: bool) {
        let (key, entry) = ((place(waiting.row()), waiting.row().id.clone()), Box::new(Entry { waiting, stored }));
        self.unstored_bytes += entry.unstored_bytes();
        self.unstored_bytes -= self.known.insert(key, entry).map_or(0, |old| old.unstored_bytes());
    }

    fn first_known(&self) -> Option<Time> {
        self.known.first_key_value().map(|((place, _), _)| *place)
    }

    pub fn head(&self) -> Option<Time> {
        earliest([self.first_known(), self.horizon])
    }

    /// Whether the run whose turn is next can only be learned from the store.
    pub fn hides_head(&self) -> bool {
        self.head() != self.first_known()
    }

    pub fn first(&self) -> Option<&Waiting> {
        self.known.first_key_value().filter(|_| !self.hides_head()).map(|(_, entry)| &entry.waiting)
    }

    pub fn remove(&mut self, place: Time, run: &RunId) -> Option<Waiting> {
        let entry = self.known.remove(&(place, run.clone()))?;
        self.unstored_bytes -= entry.unstored_bytes();
        let Entry { waiting, stored } = *entry;
        self.removed.extend(stored.then(|| waiting.id()));
        Some(waiting)
    }

    /// The cursor's count says that nothing is left.
    pub fn clear_horizon(&mut self) {
        self.horizon = None;
    }

    pub fn is_changed(&self) -> bool {
        !self.removed.is_empty() || self.unstored_bytes > 0
    }

    pub fn unstored_bytes(&self) -> usize {
        self.unstored_bytes
    }

    /// A run that joined and left the queue within one transaction never reaches the store.
    pub fn write_to(self, items: &mut Vec<Item>) {
        items.extend(self.removed.into_iter().map(Item::Consume));
        items.extend(self.known.into_values().filter(|entry| !entry.stored).flat_map(|entry| entry.waiting.items()));
    }
}
