//! Which revision of a job is current, while hosts hold different files.

use std::sync::Arc;

use wasmcron_model::Time;

use super::Draft;
use crate::stored::FALLBACK_AFTER;
use crate::{Definition, Notice};

const MAX_SUPERSEDED: usize = 32;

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

impl Draft<'_> {
    /// Makes a host's revision the current one if it is new, if the host saw its file change back
    /// to it, or if the current one has been without a host for too long.
    pub(crate) fn offer(&mut self, definition: &Arc<Definition>, changed_to: bool, hosting: Option<Hosting>) {
        let revision = &definition.revision;
        let abandoned = hosting == Some(Hosting::OtherRevision) && self.is_long_unhosted();
        let is_new = !self.job.superseded.contains(revision);
        if *revision == self.job.definition.revision || !(is_new || changed_to || abandoned) {
            return;
        }
        if definition.policy.schedule != self.job.policy().schedule {
            self.account_until_now();
            self.job.skipping = None;
        }
        if !definition.policy.after.is_empty() && definition.policy.after != self.job.policy().after {
            self.job.follows_from = self.job.cursor;
        }
        if definition.policy.rate != self.job.policy().rate {
            self.job.flow.rate_free = Time::EPOCH;
        }
        let replaced = std::mem::replace(&mut self.job.definition, definition.clone()).revision.clone();
        self.job.superseded.retain(|superseded| superseded != revision);
        self.job.superseded.insert(0, replaced);
        self.job.superseded.truncate(MAX_SUPERSEDED);
        self.notices.push(Notice::Revised { job: self.job.name.clone(), revision: revision.clone() });
    }

    pub(crate) fn note_hosting(&mut self, hosting: Hosting) {
        let parked = hosting == Hosting::Nothing && self.is_long_unhosted();
        let unhosted = (hosting != Hosting::Current).then(|| self.job.unhosted.unwrap_or(self.now));
        if (parked, unhosted) != (self.job.parked, self.job.unhosted) {
            (self.job.parked, self.job.unhosted) = (parked, unhosted);
        }
        if self.job.unhosted.is_none() || self.is_long_unhosted() {
            self.alert_on_hosting(self.job.unhosted);
        }
    }

    fn is_long_unhosted(&self) -> bool {
        self.job.unhosted.is_some_and(|since| self.now >= since + FALLBACK_AFTER)
    }
}
