//! What a host does about a keyed cursor before it treats it as any other: it derives the job that the cursor follows.

use std::sync::Arc;
use std::time::Duration;

use wasmcron_model::{Change, Item, Kind, RecordId, Time, Write};

use super::definition::RECHECK;
use super::{Plan, Staged};
use crate::node::entry::{Entry, Freshness, Known, KnownJob};
use crate::node::pace::INTERVAL;
use crate::node::{Effect, Node};
use crate::stored::{Cursor, Life, Queue, StoredJob, earliest, job_of};

const SOON: Duration = Duration::from_millis(1_500);

impl Node {
    pub(super) fn plan_keyed(&mut self, id: &RecordId, entry: &mut Entry) -> Plan {
        self.require_parent(id, entry);
        let may_tidy = self.claimant().is_some() && self.knows_parent(&id.key);
        let Some(parent) = self.parent(&id.key).cloned() else { return self.plan_stray(id, entry, may_tidy) };
        let Some(cursor) = entry.cursor() else {
            let stays = matches!(parent.job.life, Life::Live | Life::Receiving { .. });
            if !(entry.has_messages && may_tidy && stays && matches!(entry.known, Known::Missing)) {
                return Plan::Nothing;
            }
            // The messages have come after their cursor had gone, and need one to be delivered to.
            let cursor = Cursor::vacant(self.time());
            let record = cursor.record(&parent.job_for(&id.key, &cursor), self.tokens.version(), self.time());
            let write = Write::new(None, Change::Put(record), Vec::new());
            return Plan::Write(Box::new(write), Box::new(Staged::new(id, None)));
        };
        let is_quiet = !entry.has_messages && entry.inbox.is_none() && !entry.activity.is_in_doubt();
        if may_tidy && is_quiet && cursor.expiry().is_some_and(|expiry| expiry <= self.time()) {
            let markers = Queue::ALL.map(|queue| RecordId::new(Kind::Inbox, queue.prefix(&id.key)));
            let items = markers.map(Change::Delete).map(Item::Record).into();
            return Staged::new(id, Some(Known::Missing)).write(entry, Change::Delete(id.clone()), items);
        }
        let stored = Some(StoredJob::Job(Arc::new(parent.job_for(&id.key, cursor))));
        entry.priority = parent.job.policy().priority;
        entry.job = Some(Box::new(KnownJob { stored, ..KnownJob::default() }));
        self.plan_cursor(id, entry)
    }

    /// The entry is kept for what comes soon. For all that is later, a poll brings the cursor again.
    pub(super) fn wait_keyed(
        &mut self,
        id: &RecordId,
        entry: &mut Entry,
        wakes: [Option<Time>; 2],
        wants_room: bool,
        is_ahead: bool,
    ) {
        let time = self.time();
        let wake = earliest(wakes.map(|wake| wake.filter(|wake| time < *wake && *wake <= time + SOON)));
        self.wait(id, entry, earliest([wake, is_ahead.then(|| time + INTERVAL)]), false);
        if wants_room {
            self.join_wait_list(id, entry);
        }
    }

    /// What is kept under a name that is no job is cleared up with the rest of that name.
    fn plan_stray(&mut self, id: &RecordId, entry: &mut Entry, may_tidy: bool) -> Plan {
        if may_tidy && (std::mem::take(&mut entry.has_messages) || entry.cursor().is_some()) {
            self.effects.push(Effect::Maintain(job_of(&id.key).into()));
        }
        let recheck = (!entry.attempts.is_empty()).then(|| entry.learned_at + RECHECK);
        if recheck.is_some_and(|due| due <= self.time()) {
            return Plan::Read(Freshness::Stale);
        }
        self.wait(id, entry, recheck, false);
        Plan::Nothing
    }
}
