//! The permits that this host has borrowed for keyed attempts, and its count of those attempts.

use std::time::Duration;

use wasmcron_model::{RecordId, Time};

use crate::HostId;
use crate::node::Node;
use crate::node::entry::Entry;
use crate::stored::{Cursor, JobRecord, is_keyed, job_of};

/// A permit that was kept for longer would let starts bunch up beyond the job's `rate`.
const PERMIT_LASTS: Duration = Duration::from_millis(250);

/// What this host has to settle with a job's cursor.
#[derive(Default)]
pub(in crate::node) struct Loans {
    /// How many permits each of these hosts still has.
    pub held: Vec<(HostId, u32)>,
    pub wanted: usize,
}

impl Loans {
    /// When `rate` lets this host have a permit that it wants.
    pub fn wake(&self, job: &JobRecord, cursor: &Cursor) -> Option<Time> {
        (self.wanted > 0).then(|| cursor.next_permit(job)).flatten()
    }
}

impl Node {
    pub(super) fn permits(&self, job: &str) -> usize {
        self.keyed.get(job).map(|job| job.permits).filter(|(_, until)| self.now < *until).map_or(0, |(count, _)| count)
    }

    pub(in crate::node) fn loans(&mut self, job: &JobRecord, entry: &Entry) -> Loans {
        let is_lender = |cursor: &&Cursor| job.policy().limits_starts() || !cursor.lent.is_empty();
        let Some(cursor) = entry.cursor().filter(is_lender).filter(|_| job.parent.is_none()) else {
            return Loans::default();
        };
        let (name, own) = (&job.name, self.lease.as_ref().map(|(host, _)| host.clone()));
        let (gone, permits) = (self.gone_borrowers(name, cursor), self.permits(name));
        let own = own.map(|own| (own, (self.keyed.load(name) + permits) as u32));
        let waiting = if job.policy().limits_starts() { self.wait_list_length(name) } else { 0 };
        let wanted = if waiting > 0 { waiting.min(self.room_for(name, job.policy(), entry)) } else { 0 };
        let held = gone.into_iter().map(|host| (host, 0)).chain(own).collect();
        Loans { held, wanted: wanted.saturating_sub(permits) }
    }

    /// A borrower without a lease may have joined since the last poll, so only a later poll shows it to be gone.
    fn gone_borrowers(&mut self, job: &str, cursor: &Cursor) -> Vec<HostId> {
        if cursor.lent.is_empty() {
            return Vec::new();
        }
        let strangers = &mut self.keyed.entry(job).strangers;
        strangers.retain(|host, _| cursor.lent.contains_key(host));
        let is_gone = |host: &&HostId| match self.fleet.is_over(host) {
            Some(is_over) => is_over,
            None => self.polling.answered > *strangers.entry((*host).clone()).or_insert(self.last_request),
        };
        cursor.lent.keys().filter(is_gone).cloned().collect()
    }

    /// A write that borrowed this many permits has won.
    pub(in crate::node) fn borrowed(&mut self, job: &str, count: usize) {
        if count > 0 {
            self.keyed.entry(job).permits = (self.permits(job) + count, self.now + PERMIT_LASTS);
        }
    }

    pub(in crate::node) fn forfeit_permits(&mut self) {
        self.keyed.jobs.values_mut().for_each(|job| job.permits.0 = 0);
    }

    /// A host that is invited to a run needs a permit of its own, so this one gives back those that nothing here waits for.
    pub(in crate::node) fn pass_permits_on(&mut self, address: &str) {
        if self.wait_list_length(address) == 0 && std::mem::take(&mut self.keyed.entry(address).permits.0) > 0 {
            self.review_loan(address);
        }
    }

    /// Has the job's cursor planned again if it lends permits.
    pub(super) fn review_loan(&mut self, address: &str) {
        if self.parent(address).is_some_and(|parent| parent.job.policy().limits_starts()) {
            self.touch(&Cursor::id(job_of(address)));
        }
    }

    /// A write claims an attempt in this record. `is_first` is false if an earlier claim there is still unsettled.
    pub(in crate::node) fn note_claim(&mut self, id: &RecordId, is_first: bool) {
        if is_keyed(&id.key) {
            let job = self.keyed.entry(&id.key);
            (job.load, job.permits.0) = (job.load + usize::from(is_first), job.permits.0.saturating_sub(1));
        }
    }

    /// The claims in this record have come to nothing, or the attempt that came of them has ended.
    pub(in crate::node) fn note_release(&mut self, id: &RecordId) {
        if is_keyed(&id.key) {
            self.keyed.entry(&id.key).load -= 1;
            self.review_loan(&id.key);
        }
    }
}
