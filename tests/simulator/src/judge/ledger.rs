//! The judge's own account of each job.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use wasmcron_model::{Item, Origin, Outcome, Reason, Run, RunId, Status, Time};
use wasmcron_protocol::Policy;
use wasmcron_protocol::stored::JobRecord;

use super::Landing;
use super::dependencies::Links;
use super::enqueued::Requests;
use super::flow::Flow;
use super::shards::Shares;
use super::slots::Calendar;
use crate::violation::ensure;
use crate::{Branch, Checked, Coverage};

/// What follows from the writes in the store. It goes back in time whenever the store does.
#[derive(Clone, Default)]
pub(crate) struct Ledger {
    pub(super) books: BTreeMap<String, Book>,
    pub(super) requests: Requests,
}

/// One job's part of the ledger.
#[derive(Clone)]
pub(super) struct Book {
    pub record: JobRecord,
    pub calendar: Calendar,
    /// Every history row, pruned or not.
    pub rows: BTreeMap<RunId, Run>,
    pub open_rows: u64,
    /// The fence of each open attempt.
    pub claims: BTreeMap<RunId, u64>,
    pub shares: Shares,
    pub flow: Flow,
    pub links: Links,
    /// Of the attempts that a write to the job opened, and of all attempts by shard.
    pub last_fence: u64,
    pub shard_fences: BTreeMap<u32, u64>,
    /// The store time of the latest claim, which shows that the current revision had a host then.
    pub last_claim: Time,
    /// Runs that were told to end.
    pub marked: BTreeSet<RunId>,
    /// For runs that the operator retried: how many attempts they had before.
    pub retried: BTreeMap<RunId, u32>,
    /// Of every revision that has been current.
    pub policies: BTreeMap<String, Policy>,
    pub revised: Duration,
    /// When a write announced a pruning that has not come yet.
    pub owes_pruning: Option<Duration>,
}

/// A history row before and after a write.
pub(super) struct RowChange {
    pub old: Option<Run>,
    pub new: Option<Run>,
}

impl Book {
    pub fn new(record: &JobRecord) -> Book {
        Book {
            record: record.clone(),
            calendar: Calendar::new(record),
            rows: BTreeMap::new(),
            open_rows: 0,
            claims: BTreeMap::new(),
            shares: Shares::default(),
            flow: Flow::default(),
            links: Links::default(),
            last_fence: 0,
            shard_fences: BTreeMap::new(),
            last_claim: Time::EPOCH,
            marked: BTreeSet::new(),
            retried: BTreeMap::new(),
            policies: BTreeMap::from([(record.definition.revision.clone(), record.policy().clone())]),
            revised: Duration::ZERO,
            owes_pruning: None,
        }
    }

    /// A run that only its job's record holds counts as a row, which some later write must close.
    pub fn take_in_rows(&mut self, landing: &Landing, unlisted: Option<&Run>) -> Checked<Vec<RowChange>> {
        let is_written =
            |run: &Run| landing.write.items.iter().any(|item| matches!(item, Item::History(row) if row.id == run.id));
        let unlisted =
            unlisted.filter(|run| !self.rows.contains_key(&run.id) && !is_written(run)).cloned().map(Item::History);
        let mut changes = Vec::new();
        for item in landing.write.items.iter().chain(&unlisted) {
            let (id, new) = match item {
                Item::History(row) => (&row.id, Some(row.clone())),
                Item::Forget { run, .. } => (run, None),
                _ => continue,
            };
            let old = self.rows.remove(id);
            let is_open = |row: &Option<Run>| u64::from(row.as_ref().is_some_and(|row| row.status.is_open()));
            self.open_rows = self.open_rows + is_open(&new) - is_open(&old);
            if let Some(old) = old.as_ref().filter(|old| !old.status.is_open() && old.reason.is_none()) {
                // A backfill of a slot whose shards never started makes all of them anew.
                let is_made_up = old.shard > 0 && new.as_ref().is_some_and(|new| new.origin == Origin::Backfill);
                let is_allowed = landing.from.is_none() || (is_made_up && old.attempts.is_empty());
                ensure!(P1, is_allowed, "a host changed {id}, which had ended");
                let kept = new.as_ref().map_or(&[][..], |new| &new.attempts);
                let is_first = is_made_up && old.attempts.is_empty();
                ensure!(P1, kept == old.attempts || is_first, "{id} had run, and was opened as if it had not");
                self.retried.insert(id.clone(), old.attempts.last().map_or(0, |attempt| attempt.number));
                self.marked.remove(id);
                self.shares.reopened(old, self.record.policy());
            }
            self.rows.extend(new.clone().map(|new| (id.clone(), new)));
            changes.push(RowChange { old, new });
        }
        Ok(changes)
    }
}

impl Coverage {
    pub(super) fn count_row(&mut self, RowChange { old, new }: &RowChange) {
        let Some(new) = new else { return };
        let outcome = new.attempts.last().map(|attempt| attempt.outcome);
        let previous = new.attempts.iter().rev().nth(1).filter(|_| new.status == Status::Running);
        let previous = previous.map(|attempt| attempt.outcome);
        for (reached, branch) in [
            (previous == Some(Outcome::LeaseLost), Branch::Takeover),
            (previous == Some(Outcome::HandedOver), Branch::HandOver),
            (previous == Some(Outcome::Failed), Branch::Retry),
            (outcome == Some(Outcome::LeaseLost) && new.status == Status::Failed, Branch::TakeoversSpent),
            (outcome == Some(Outcome::Replaced), Branch::Replaced),
            (outcome == Some(Outcome::Cancelled), Branch::Cancelled),
            (old.as_ref().is_some_and(|old| old.attempts.len() > new.attempts.len()), Branch::GivenBack),
            (old.is_none() && new.origin == Origin::CatchUp, Branch::CaughtUp),
            (new.reason == Some(Reason::Missed), Branch::SkippedMissed),
            (new.reason == Some(Reason::Overlap), Branch::SkippedOverlap),
            (new.reason == Some(Reason::Paused), Branch::SkippedPaused),
            (new.reason == Some(Reason::Calendar), Branch::SkippedCalendar),
            (new.reason == Some(Reason::Upstream), Branch::SkippedUpstream),
            (previous == Some(Outcome::Succeeded), Branch::NextStep),
        ] {
            self.reach_if(reached, branch);
        }
    }
}
