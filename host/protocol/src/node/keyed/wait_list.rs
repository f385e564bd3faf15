//! Keyed cursors that wait for room on this host. They get it in turn, after all else has had its chance.
//!
//! A wait list is short, and those that it has no place for stay due. Once it moves slowly, they are parked instead.

use std::time::Duration;

use wasmcron_model::{Name, RecordId};

use crate::job::Hosting;
use crate::node::Node;
use crate::node::entry::{Entry, Freshness};
use crate::stored::{Cursor, JobRecord, job_of};

const SHORT_LIST: usize = 256;
const MAX_LENGTH: usize = 2_048;
const CROWDED_AFTER: Duration = Duration::from_secs(1);
/// How long a cursor that no host may start stays among the due records.
const PARK_AFTER: Duration = Duration::from_secs(2);

impl Node {
    /// Whether only room could keep this host from starting a keyed run of the job.
    pub(in crate::node) fn can_start_keyed(&self, address: &str) -> bool {
        self.claimant().is_some()
            && !self.pauses.is_paused()
            && self.parent(address).is_some_and(|parent| {
                parent.job.may_start_runs() && !parent.job.policy().is_monitor() && self.is_eligible(&parent.job)
            })
    }

    /// How many more keyed attempts of a job this host may claim.
    pub(in crate::node) fn keyed_room(&self, address: &str) -> usize {
        let may_start = self.knows_parent(address) && self.can_start_keyed(address);
        let Some(job) = self.parent(address).map(|parent| &parent.job).filter(|_| may_start) else { return 0 };
        let room = self.room_for(&job.name, job.policy(), &Entry::default());
        if job.policy().limits_starts() { room.min(self.permits(&job.name)) } else { room }
    }

    pub(super) fn wait_list_length(&self, address: &str) -> usize {
        self.keyed.get(address).map_or(0, |job| job.wait_list.len())
    }

    pub(super) fn is_wait_list_short(&self, address: &str) -> bool {
        self.wait_list_length(address) < SHORT_LIST
    }

    pub(super) fn is_crowded(&self, address: &str) -> bool {
        let first = self.keyed.get(address).and_then(|job| job.wait_list.front());
        first.is_some_and(|(since, _)| self.now >= *since + CROWDED_AFTER)
    }

    pub(in crate::node) fn join_wait_list(&mut self, id: &RecordId, entry: &mut Entry) {
        if self.wait_list_length(&id.key) < MAX_LENGTH && !std::mem::replace(&mut entry.is_on_wait_list, true) {
            self.keyed.entry(&id.key).wait_list.push_back((self.now, id.clone()));
            self.keyed.with_wait_list.insert(job_of(&id.key).into());
            self.review_loan(&id.key);
        }
    }

    /// Marks as dirty the entry that has waited longest of those that have room by now. Priority is a head start.
    pub(in crate::node) fn call_next_waiting(&mut self) -> Option<()> {
        let rank = |name: &&Name| {
            let (since, id) = self.keyed.get(name)?.wait_list.front()?;
            Some(self.cache.get(id)?.rank(*since))
        };
        let name = self.keyed.with_wait_list.iter().filter(|name| self.keyed_room(name) > 0).min_by_key(rank)?.clone();
        let wait_list = &mut self.keyed.entry(&name).wait_list;
        let first = wait_list.pop_front();
        if wait_list.is_empty() {
            self.keyed.with_wait_list.remove(&name);
        }
        let (_, id) = first?;
        self.touch(&id).is_on_wait_list = false;
        Some(())
    }

    /// Keeps each wait list able to move, or dissolves it if this host cannot start the job any more.
    pub(super) fn review_wait_lists(&mut self) {
        for name in self.keyed.with_wait_list.clone() {
            self.keep_parent_current(&name);
            if !self.can_start_keyed(&name) {
                self.keyed.with_wait_list.remove(&name);
                for (_, id) in std::mem::take(&mut self.keyed.entry(&name).wait_list) {
                    self.touch(&id).is_on_wait_list = false;
                }
            } else if self.parent(&name).is_some_and(|parent| parent.job.policy().concurrency.is_some()) {
                // No poll tells when a run of the job's own ends on another host, and so frees a permit.
                self.touch(&Cursor::id(&name)).outdate(Freshness::Stale);
            }
        }
    }

    /// Whether to park a keyed cursor if it has work that this host leaves undone.
    pub(in crate::node) fn parks(&self, job: &JobRecord, cursor: &Cursor) -> bool {
        let Some(parent) = job.parent.as_ref().filter(|_| self.knows_parent(&job.name)) else { return false };
        if self.can_start_keyed(&job.name) {
            return self.is_crowded(&job.name) && self.keyed_room(&job.name) == 0;
        }
        let is_overdue = cursor.keyed_work(job, Duration::ZERO).is_some_and(|due| due + PARK_AFTER <= self.time());
        let has_no_host = || self.hosting(&parent.job).is_some_and(|hosting| hosting != Hosting::Current);
        is_overdue && self.claimant().is_some() && (!job.may_start_runs() || self.pauses.is_paused() || has_no_host())
    }
}
