//! How a cursor takes on the next generation of its job's record, and notes whether any host can run it.

use wasmcron_model::{Item, Outcome, Time};

use super::Transaction;
use crate::stored::{FALLBACK_AFTER, Follows, Life, Message};

/// What the live hosts hold of a job.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Hosting {
    /// One of them is eligible: it holds the current revision, and has the labels.
    Current,
    /// None holds the current revision, but some hold another.
    OtherRevision,
    /// None can run the job, nor could under another revision.
    Nothing,
}

impl Transaction<'_> {
    pub(super) fn adopt(&mut self) {
        self.items.push(Item::Consume(self.job.change_id()));
        let mut next = Follows::of(self.job);
        if matches!(self.job.life, Life::Deleting { .. }) {
            next.after.clear();
            self.stop_runs();
        }
        if next.schedule != self.cursor.follows.schedule {
            self.close_schedule();
        }
        if next.after != self.cursor.follows.after {
            self.resubscribe(&next.after);
        }
        if next.rate != self.cursor.follows.rate {
            self.cursor.flow.rate_free = Time::EPOCH;
        }
        let cursor = &mut *self.cursor;
        cursor.unhosted.take_if(|_| next.place != cursor.follows.place);
        (cursor.generation, cursor.follows, cursor.dormant) = (self.job.generation, next, false);
    }

    /// Has every attempt end, because the job is being deleted.
    pub(super) fn stop_runs(&mut self) {
        self.interrupt_inline(Outcome::Cancelled);
        let replacing = self.cursor.flow.replacing.filter(|_| self.job.parent.is_some());
        self.cursor.flow.replacing = (self.cursor.detached > 0).then(|| replacing.unwrap_or(self.cursor.serial));
    }

    /// Tells the jobs upstream how `after` changes.
    fn resubscribe(&mut self, after: &[String]) {
        let before = self.cursor.follows.after.clone();
        for upstream in before.iter().chain(after).filter(|job| before.contains(job) != after.contains(job)) {
            let wanted = after.contains(upstream);
            self.send(upstream, Message::Subscribe { job: self.job.name.to_string(), wanted });
        }
        if !after.is_empty() {
            self.cursor.follows_from = self.cursor.position;
        }
    }

    pub(crate) fn note_hosting(&mut self, hosting: Hosting) {
        let is_long = self.cursor.unhosted.is_some_and(|since| self.now >= since + FALLBACK_AFTER);
        let dormant = hosting == Hosting::Nothing && is_long;
        let unhosted = (hosting != Hosting::Current).then(|| self.cursor.unhosted.unwrap_or(self.now));
        if (dormant, unhosted) != (self.cursor.dormant, self.cursor.unhosted) {
            (self.cursor.dormant, self.cursor.unhosted) = (dormant, unhosted);
        }
        if unhosted.is_none() || is_long {
            self.alert_on_hosting(unhosted);
        }
    }
}
