//! How `concurrency` and `rate` hold across a job's keyed schedules, whose runs never pass through the job's cursor.
//!
//! A host borrows a permit from that cursor for each keyed attempt. The cursor counts the permit against `concurrency`
//! until the host says that it is free again, or until the host's lease is over.

use super::Transaction;
use crate::HostId;

impl Transaction<'_> {
    /// Notes how many permits a host still has. For a host that is gone, that is none.
    pub(crate) fn note_loan(&mut self, host: &HostId, permits: u32) {
        let permits = Some(permits).filter(|permits| *permits > 0 && self.job.policy().concurrency.is_some());
        if self.cursor.lent.get(host) != permits.as_ref() {
            self.cursor.lent.remove(host);
            self.cursor.lent.extend(permits.map(|permits| (host.clone(), permits)));
        }
    }

    /// Returns how many of the wanted permits the host gets.
    pub(crate) fn lend(&mut self, host: &HostId, wanted: usize) -> usize {
        let mut lent = 0;
        while lent < wanted && self.cursor.next_permit(self.job).is_some_and(|free| free <= self.now) {
            self.note_loan(host, self.cursor.lent.get(host).map_or(1, |permits| permits.saturating_add(1)));
            self.count_start();
            lent += 1;
        }
        lent
    }
}
