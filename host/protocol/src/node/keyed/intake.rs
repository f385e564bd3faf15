//! How keyed cursors reach a host: polls bring those that are due, and sweeps those that are parked.
//!
//! All hosts read the same page, so each takes its own share of it. That only saves work, as the store decides each race.

use wasmcron_model::{Kind, Name, Poll, Record, Scan, Snapshot};

use crate::Read;
use crate::node::{Node, Purpose, Request, RequestId};
use crate::stored::{AT_ONCE, Keyed, OVERDUE_AFTER, READ_AHEAD, job_of};

const PAGE: u32 = 2_048;
/// So few cursors are not worth sharing out. A host with a share this small helps the others with theirs.
const FEW: usize = 64;
const MAX_HELPED: usize = 256;

impl Node {
    /// Takes in a regular poll. `has_more` says that its page was the first, and full.
    pub(in crate::node) fn hear_of_keyed(&mut self, request: RequestId, snapshot: &Snapshot, has_more: bool) {
        let due = self.keyed_due(snapshot);
        if let Some(last) = due.last().filter(|_| has_more) {
            self.keyed.backlog = Some(job_of(&last.id.key).into());
        }
        let sated = self.keyed.backlog.clone().filter(|job| !self.wants_more_of(job));
        let is_wanted =
            |record: &&Record| record.due <= Some(AT_ONCE) || sated.as_deref() != Some(job_of(&record.id.key));
        self.take_in(request, due.into_iter().filter(is_wanted).collect());
        self.review_wait_lists();
        snapshot.holders.iter().filter_map(|holder| Keyed::parked_job(holder)).for_each(|job| self.sweep_parked(job));
    }

    fn keyed_due<'a>(&self, snapshot: &'a Snapshot) -> Vec<&'a Record> {
        let time = Some(self.time());
        snapshot.due.iter().filter(|record| record.id.kind == Kind::Schedule && record.due <= time).collect()
    }

    fn wants_more_of(&self, job: &str) -> bool {
        !self.work.is_behind() && (self.is_wait_list_short(job) || self.is_crowded(job))
    }

    /// Regular polls would take long over a burst, so further ones follow as fast as the host gets through their pages.
    pub(super) fn read_backlog(&mut self) {
        if self.keyed.backlog.as_ref().is_some_and(|job| self.wants_more_of(job))
            && self.claimant().is_some()
            && !self.pending.values().any(|purpose| matches!(purpose, Purpose::Backlog))
        {
            self.ask(Request::Poll(Poll { offset: 0, limit: PAGE }), Purpose::Backlog);
        }
    }

    pub(in crate::node) fn learn_backlog(&mut self, request: RequestId, snapshot: Option<&Snapshot>) {
        let taken = snapshot.map_or(0, |snapshot| self.take_in(request, self.keyed_due(snapshot)));
        self.keyed.backlog.take_if(|_| taken < FEW);
    }

    fn sweep_parked(&mut self, job: &str) {
        if self.registry.get(job).is_none() {
            return;
        }
        self.keep_parent_current(job);
        let is_sweeping = |purpose: &Purpose| matches!(purpose, Purpose::Parked(other) if other == job);
        let may_start = self.can_start_keyed(job) || !self.knows_parent(job);
        if may_start && self.is_wait_list_short(job) && !self.pending.values().any(is_sweeping) {
            let scan = Scan::Holder { holder: Keyed::parked_holder(job), limit: PAGE };
            self.ask(Request::Read(Read::Scan(scan)), Purpose::Parked(Name::from(job)));
        }
    }

    pub(in crate::node) fn learn_parked(&mut self, request: RequestId, records: &[Record]) {
        for record in self.share_of(records.iter().collect()) {
            self.overhear(request, record);
            if let Some(mut entry) = self.cache.get_mut(&record.id).map(std::mem::take) {
                self.join_wait_list(&record.id, &mut entry);
                *self.cache.get_or(&record.id, Default::default) = entry;
            }
        }
    }

    /// Returns how many of the cursors are new to this host.
    fn take_in(&mut self, request: RequestId, records: Vec<&Record>) -> usize {
        let (is_burst, mut taken) = (records.len() > FEW, 0);
        for record in self.share_of(records) {
            let entry = self.cache.get(&record.id);
            taken += usize::from(entry.is_none());
            // An entry that is on the wait list needs another look only to be parked.
            let is_waiting = entry.is_some_and(|it| it.is_on_wait_list && it.known.version() == Some(record.version));
            if !(is_burst && is_waiting) || self.is_crowded(&record.id.key) {
                self.overhear(request, record);
            }
        }
        taken
    }

    fn share_of<'a>(&self, mut records: Vec<&'a Record>) -> Vec<&'a Record> {
        // A mark concerns whoever runs the attempt. All else is for the hosts of the job, if it has any.
        let is_marked = |record: &Record| record.due.is_some_and(|due| due <= AT_ONCE);
        let loaded = |record: &Record| self.registry.get(job_of(&record.id.key));
        records.retain(|it| is_marked(it) || loaded(it).is_some() || !self.fleet.is_held(job_of(&it.id.key)));
        let Some(own) = self.claimant().filter(|_| records.len() > FEW) else { return records };
        let (mut share, others): (Vec<_>, Vec<_>) = records.into_iter().partition(|record| {
            is_marked(record) || loaded(record).is_none_or(|it| self.fleet.prefers(own, &record.id.key, &it.definition))
        });
        if share.len() < FEW {
            // The other hosts begin at the front of the page.
            let overdue = Some(self.time() - READ_AHEAD - OVERDUE_AFTER);
            share.extend(others.into_iter().rev().filter(|record| record.due <= overdue).take(MAX_HELPED));
        }
        share
    }
}
