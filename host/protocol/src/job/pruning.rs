//! When history is pruned. A write to the cursor announces that, so that a backfill knows of it, and pruning follows.

use std::time::Duration;

use wasmcron_model::{Retention, Time};

use super::Transaction;
use crate::Keep;

impl Transaction<'_> {
    pub(crate) fn prune(&mut self, by_age: bool) {
        if self.cursor.prune_due(self.job).is_none_or(|due| due > self.now) {
            return;
        }
        let mut keep =
            if self.cursor.has_waived(self.job) { self.job.policy().keep() } else { self.job.keep(self.now) };
        keep.time = if by_age { keep.time } else { Duration::MAX };
        if self.cursor.prune_due_under(self.job, keep).is_some_and(|due| due <= self.now) {
            self.announce_pruning(keep);
        }
    }

    /// A store that has been full since this instant cannot wait for a lowered limit to take effect. An earlier pruning
    /// may also have failed, so it is repeated once.
    pub(crate) fn prune_to_make_room(&mut self, full_since: Time) {
        let (keep, rows) = (self.job.policy().keep(), &self.cursor.rows);
        let is_due = self.cursor.prune_due_under(self.job, keep).is_some_and(|due| due <= self.now);
        let is_over = rows.count > self.cursor.rows_to_keep(self.job, keep).into();
        if self.job.prunes() && (is_due || is_over || rows.pruned.is_some_and(|at| at < full_since)) {
            self.cursor.rows.waived = self.job.retained.as_deref().map(|(_, until)| *until);
            self.announce_pruning(keep);
            self.pruning.iter_mut().for_each(|pruning| pruning.log_bytes = Some(keep.log_bytes));
        }
    }

    fn announce_pruning(&mut self, keep: Keep) {
        self.cursor.rows.surplus.take_if(|(_, until)| *until <= self.now);
        let (count, before) = (self.cursor.rows_to_keep(self.job, keep), self.now - keep.time);
        let rows = &mut self.cursor.rows;
        // Adding up a job's logs costs the store more than the rest, so it is asked for only when they are well past the limit.
        let log_bytes = (rows.log_bytes > keep.log_bytes.saturating_add(keep.log_bytes / 10)).then_some(keep.log_bytes);
        let any_left = rows.newest >= Some(before);
        rows.count = if any_left { rows.count.min(count.into()) } else { 0 };
        rows.oldest = rows.oldest.max(Some(before)).filter(|_| any_left);
        rows.log_bytes = log_bytes.unwrap_or(rows.log_bytes);
        rows.pruned = Some(self.now);
        self.pruning =
            Some(Retention { job: self.job.name.clone(), keep: count, keep_failed: count, before, log_bytes });
    }
}
