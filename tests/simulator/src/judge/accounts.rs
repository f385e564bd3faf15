//! The judge's own account of each job.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Deref;
use std::sync::Arc;
use std::time::Duration;

use wasmcron_model::{Item, Memory, Origin, Outcome, Reason, Run, RunId, Status, Time};
use wasmcron_protocol::Policy;
use wasmcron_protocol::stored::{Command, Cursor, JobRecord, Life, Message, address_of};

use super::Landing;
use super::dependencies::Links;
use super::enqueued::Requests;
use super::flow::Flow;
use super::removals::{Departure, rows_of};
use super::shards::Shares;
use super::slots::Calendar;
use crate::violation::ensure;
use crate::{Branch, Checked, Coverage};

/// What follows from the writes in the store. It goes back in time whenever the store does.
#[derive(Clone, Default)]
pub(crate) struct Accounts {
    pub(super) books: BTreeMap<String, Book>,
    pub(super) requests: Requests,
    /// The jobs that are being deleted or renamed.
    pub(super) departures: BTreeMap<String, Departure>,
    /// Runs that were added to no job.
    pub(super) strays: BTreeSet<RunId>,
    /// The jobs that have ever been pruned.
    pub(super) pruned: BTreeSet<String>,
}

/// A job's cursor, and the generation of its record that the cursor has adopted.
#[derive(Clone, Debug)]
pub struct JobState {
    pub job: Arc<JobRecord>,
    pub cursor: Cursor,
}

impl JobState {
    pub fn policy(&self) -> &Policy {
        self.job.policy()
    }
}

impl Deref for JobState {
    type Target = Cursor;

    fn deref(&self) -> &Cursor {
        &self.cursor
    }
}

/// One job's part of the accounts.
#[derive(Clone)]
pub(super) struct Book {
    pub record: JobState,
    /// The job's record as the store holds it.
    pub latest: Arc<JobRecord>,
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
    pub policies: Vec<Policy>,
    /// When each revision last ceased to be the current one.
    pub superseded: BTreeMap<String, Duration>,
    /// The run that each slot and shard has started as, also under the job's earlier names.
    pub started: BTreeMap<(Time, u32), RunId>,
    /// It ran beside another job before the two became one.
    pub was_merged: bool,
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
    /// Runs may have been added before the job was created.
    pub fn new(record: JobState, memory: &Memory) -> Book {
        let rows = BTreeMap::from_iter(
            rows_of(record.job.job_name(), memory)
                .into_iter()
                .filter(|row| address_of(row) == record.job.name)
                .map(|row| (row.id.clone(), row)),
        );
        Book {
            latest: record.job.clone(),
            calendar: Calendar::new(&record),
            open_rows: rows.values().filter(|row| row.status.is_open()).count() as u64,
            rows,
            claims: BTreeMap::new(),
            shares: Shares::default(),
            flow: Flow::default(),
            links: Links::default(),
            last_fence: 0,
            shard_fences: BTreeMap::new(),
            last_claim: Time::EPOCH,
            marked: BTreeSet::new(),
            retried: BTreeMap::new(),
            policies: vec![record.policy().clone()],
            superseded: BTreeMap::new(),
            started: BTreeMap::new(),
            was_merged: false,
            revised: Duration::ZERO,
            owes_pruning: None,
            record,
        }
    }

    /// Takes over the account of a job that is renamed to this one. Its rows come as they are moved.
    pub fn inherit(&mut self, old: &Book) {
        self.shares.inherit(&old.shares);
        self.policies.extend(old.policies.iter().cloned());
        self.retried.extend(old.retried.clone());
        self.was_merged = old.was_merged || !matches!(self.latest.life, Life::Receiving { created: None, .. });
        self.started.extend(old.started.clone());
    }

    /// Takes in the rows of this job that a write changes.
    pub fn take_in_rows(&mut self, landing: &Landing) -> Checked<Vec<RowChange>> {
        let is_reopening = |message: &Message| {
            matches!(message, Message::Command { command: Command::Retry(_) | Command::Backfill { .. }, .. })
        };
        let (mut changes, may_reopen) = (Vec::new(), landing.consumed.iter().any(is_reopening));
        for item in &landing.write.items {
            let (id, new) = match item {
                Item::History(row) if address_of(row) == self.record.job.name => (&row.id, Some(row.clone())),
                Item::Forget { job, run } if job == self.record.job.job_name() => (run, None),
                _ => continue,
            };
            let old = self.rows.remove(id);
            let is_open = |row: &Option<Run>| u64::from(row.as_ref().is_some_and(|row| row.status.is_open()));
            self.open_rows = self.open_rows + is_open(&new) - is_open(&old);
            if let Some(old) = old.as_ref().filter(|old| !old.status.is_open() && old.reason.is_none()) {
                // A backfill of a slot whose shards never started makes all of them anew.
                let is_made_up = old.shard > 0 && new.as_ref().is_some_and(|new| new.origin == Origin::Backfill);
                let is_allowed = may_reopen || (is_made_up && old.attempts.is_empty());
                ensure!(P1, is_allowed, "no command changed {id}, which had ended");
                let kept = new.as_ref().map_or(&[][..], |new| &new.attempts);
                let is_first = is_made_up && old.attempts.is_empty();
                ensure!(
                    P1,
                    kept.starts_with(&old.attempts) || is_first,
                    "{id} had run, and was opened as if it had not"
                );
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
