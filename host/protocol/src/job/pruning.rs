//! When history is pruned. A write to the cursor announces that, so that a backfill knows of it, and pruning follows.

use wasmcron_model::{Retention, Time};

use super::Transaction;
use crate::Keep;

impl Transaction<'_> {
    pub(crate) fn prune(&mut self) {
        if self.cursor.prune_due(self.job).is_some_and(|due| due <= self.now) {
            self.announce_pruning(self.job.keep(self.now));
        }
    }

    /// A store that has been full since this instant cannot wait for a lowered limit to take effect. An earlier pruning
    /// may also have failed, so it is repeated once.
    pub(crate) fn prune_to_make_room(&mut self, full_since: Time) {
        let (keep, rows) = (self.job.policy().keep(), &self.cursor.rows);
        let is_due = self.cursor.prune_due_under(self.job, keep).is_some_and(|due| due <= self.now);
        if is_due || rows.count > self.cursor.rows_to_keep(self.job, keep).into() || rows.pruned.is_some_and(|at| at < full_since) {
            self.announce_pruning(keep);
        }
    }

    fn announce_pruning(&mut self, keep: Keep) {
        self.cursor.rows.surplus.take_if(|(_, until)| *until <= self.now);
        let (count, before) = (self.cursor.rows_to_keep(self.job, keep), self.now - keep.time);
        let rows = &mut self.cursor.rows;
        let log_bytes = (rows.log_bytes > keep.log_bytes).then_some(keep.log_bytes);
        let any_left = rows.newest >= Some(before);
        rows.count = if any_left { rows.count.min(count.into()) } else { 0 };
        rows.oldest = rows.oldest.max(Some(before)).filter(|_| any_left);
        rows.log_bytes = rows.log_bytes.min(keep.log_bytes);
        rows.pruned = Some(self.now);
        self.pruning = Some(Retention { job: self.job.name.clone(), keep: count, before, log_bytes });
    }
}
