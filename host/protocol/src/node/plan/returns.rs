//! Ending detached attempts in a write to their job's cursor.
//!
//! An attempt can always end by a write to its own record, which leaves the cursor a message. But the host that has been
//! writing the cursor does better: its next write consumes the records of all its attempts that have ended meanwhile.
//! If that write does not win, each of them ends by itself after all, so no contention for the cursor holds up an end.

use wasmcron_model::{Item, RecordId, Time};

use crate::job::Transaction;
use crate::node::Node;
use crate::node::entry::{Activity, Entry, Freshness, Known, Return};
use crate::stored::{Ending, OpenRun, owner};
use crate::write_limit::WriteLimit;

impl Node {
    /// Leaves the end of the entry's attempt to its job's cursor, if that can take it.
    pub(super) fn return_with_cursor(&mut self, id: &RecordId, entry: &mut Entry) -> bool {
        if entry.way_back == Return::Alone || ended(entry).is_none() {
            return false;
        }
        if entry.way_back == Return::Undecided {
            let job = owner(id);
            if !self.cache.get(&job).is_some_and(Entry::takes_returns) {
                return false;
            }
            self.touch(&job).returning.push(id.clone());
            entry.way_back = Return::WithCursor;
        }
        true
    }

    /// Settles the attempts that wait for this write, as far as they fit. Returns their records.
    pub(super) fn take_returns(&self, returning: &mut Vec<RecordId>, transaction: &mut Transaction) -> Vec<RecordId> {
        let mut taken = Vec::new();
        returning.retain(|id| {
            let Some(entry) = self.cache.get(id).filter(|it| it.way_back == Return::WithCursor) else { return false };
            let Some((run, ending, at)) = ended(entry).filter(|_| !transaction.is_full()) else { return true };
            let logs = entry.next_saves().0.iter().map(|save| save.item.clone());
            transaction.take_back(logs.chain([Item::Consume(id.clone())]), run.clone(), ending.clone(), at);
            taken.push(id.clone());
            false
        });
        taken
    }

    /// Has these attempts end by writes of their own.
    pub(in crate::node) fn return_alone(&mut self, records: Vec<RecordId>) {
        for id in records {
            if self.cache.get(&id).is_some() {
                self.touch(&id).way_back = Return::Alone;
            }
        }
    }

    /// After a read for this cursor has failed.
    pub(in crate::node) fn stop_awaiting(&mut self, cursor: &RecordId) {
        let returning = self.cache.get_mut(cursor).map(|entry| std::mem::take(&mut entry.returning));
        self.return_alone(returning.unwrap_or_default());
    }
}

/// The entry's attempt, if it has ended and one write can take all that it has left, of which nobody awaits any.
fn ended(entry: &Entry) -> Option<(&OpenRun, &Ending, Time)> {
    let (Known::Run(_, record), local) = (&entry.known, entry.current_attempt()?) else { return None };
    let (ending, at) = local.ended.as_ref()?;
    let is_plain = (entry.activity, entry.freshness) == (Activity::Idle, Freshness::Current)
        && entry.limit == WriteLimit::default()
        && entry.next_saves().1 <= entry.limit.bytes() / 16
        && local.saves.iter().all(|save| save.ticket.is_none());
    is_plain.then_some((&record.run, ending, *at))
}
