//! Whether this host works, which is what its lease must mean.
//!
//! The lease has a connection of its own, so it can outlive the host's ability to poll, or to record how an attempt
//! ended. Only failures count here. A store that is slow costs no host its lease.

use std::collections::BTreeMap;

use wasmcron_model::{Change, Kind, RecordId, Write};

use super::{Node, Purpose, Request};
use crate::Uptime;

#[derive(Default)]
pub(super) struct Health {
    /// When the last poll was answered, or else when the first one was sent.
    pub polled: Option<Uptime>,
    /// When a commit failed, if none has been answered since.
    unwritable_since: Option<Uptime>,
    /// The records in which this incarnation has an attempt to close, and since when the requests for each have failed.
    unrecorded: BTreeMap<RecordId, Uptime>,
}

impl Health {
    pub fn note_commit(&mut self, is_answered: bool, now: Uptime) {
        self.unwritable_since = (!is_answered).then(|| self.unwritable_since.unwrap_or(now));
    }

    /// Other hosts close the attempts of an incarnation that is over.
    pub fn lease_lost(&mut self) {
        self.unrecorded.clear();
    }
}

impl Node {
    /// The last time at which this host is known to have worked.
    pub fn worked_at(&self) -> Uptime {
        let Health { polled, unwritable_since, unrecorded } = &self.health;
        unrecorded.values().chain(unwritable_since).fold(polled.unwrap_or(self.now), |time, since| time.min(*since))
    }

    /// After a read or a write of one record.
    pub(super) fn note_request(&mut self, id: &RecordId, is_answered: bool) {
        let has_ending = || {
            let local = self.cache.get(id).and_then(|entry| entry.current_attempt());
            local
                .zip(self.lease.as_ref())
                .is_some_and(|(local, (own, _))| local.ended.is_some() && local.claim.holder == *own)
        };
        if !is_answered && has_ending() {
            self.health.unrecorded.entry(id.clone()).or_insert(self.now);
        } else {
            self.health.unrecorded.remove(id);
        }
    }

    /// Commits may fail for the sake of one record, as when someone holds a lock on it, or there may be no further
    /// commit to tell that the trouble is over. A probe tells whether this host can write at all.
    pub(super) fn probe_if_in_doubt(&mut self) {
        if self.health.unwritable_since.is_some()
            && !self.pending.values().any(|purpose| matches!(purpose, Purpose::Probe))
        {
            let nothing = Change::Delete(RecordId::new(Kind::Key, "probe"));
            let write = Write::new(Some(self.tokens.version()), nothing, Vec::new()).using_reserve();
            self.ask(Request::Probe(write), Purpose::Probe);
        }
    }
}
