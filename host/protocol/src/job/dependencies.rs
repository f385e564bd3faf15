//! Jobs that run after others.
//!
//! A dependent subscribes to the jobs upstream. The write that ends one of their runs leaves it a
//! message, so no crash can come between the two. The dependent tallies the messages of each slot in
//! a join, and queues its run with the last of them.

use std::collections::BTreeMap;

use wasmcron_model::{Attachment, Item, Origin, Reason, RecordId, Run, RunId, Status, Time};
use wasmcron_schedule::Slots;

use super::slots::MAX_QUEUED_SLOTS;
use super::{Transaction, just_before, one, slots_of};
use crate::ids::digest;
use crate::stored::{
    INPUT, INPUT_ERROR, JobRecord, Join, JoinState, Message, OpenRun, Part, Tally, UpstreamOutcome, Waiting, encode,
};

/// Upstream results beyond this are passed as references.
const MAX_RESULT_BYTES: usize = 512 << 10;
const SMALL_RESULT_BYTES: usize = 1 << 10;

/// A dependent's input, or why it cannot have the true one.
type Input = Result<Vec<u8>, String>;

impl JobRecord {
    /// Where the join for an outcome upstream may be: under the job's present identity, or under a former one.
    pub(crate) fn join_ids(&self, slot: Time, trigger: Option<&RunId>) -> Vec<RecordId> {
        let has_one_parent = self.policy().after.len() == 1;
        self.identities().map(|identity| Join::id(&identity.join_key(slot, trigger, has_one_parent))).collect()
    }
}

fn trigger_of(row: &Run) -> Option<RunId> {
    (row.origin == Origin::Trigger).then(|| row.first_shard())
}

impl Transaction<'_> {
    pub(super) fn tell_dependents_of(&mut self, run: &OpenRun, status: Status) {
        let row = &run.row;
        if status != Status::Succeeded {
            self.tell_dependents_of_failure(row);
        } else if !self.cursor.dependents.is_empty() {
            let outcome = UpstreamOutcome::Succeeded {
                group: row.first_shard(),
                shard: row.shard,
                shards: run.shards,
                result: row.result.clone(),
                result_is_altered: run.result_is_altered,
            };
            self.tell_dependents(one(row.slot), trigger_of(row), outcome);
        }
    }

    pub(super) fn tell_dependents_of_failure(&mut self, row: &Run) {
        self.tell_dependents(slots_of(row), trigger_of(row), UpstreamOutcome::NotSucceeded);
    }

    pub(super) fn tell_dependents(&mut self, slots: Slots, trigger: Option<RunId>, outcome: UpstreamOutcome) {
        if !self.cursor.dependents.is_empty() {
            let message = Message::Upstream { job: self.job.name.to_string(), slots, trigger, outcome };
            self.send_to_all(&self.cursor.dependents.clone(), message);
        }
    }

    /// A large result is copied only until the write is full. The job's next writes tell the other dependents.
    pub(super) fn send_to_all(&mut self, dependents: &[String], message: Message) {
        let is_large = matches!(&message, Message::Upstream { outcome: UpstreamOutcome::Succeeded { result: Some(result), .. }, .. }
            if result.len() > SMALL_RESULT_BYTES);
        for (told, dependent) in dependents.iter().enumerate() {
            if is_large && told > 0 && self.is_full() {
                let relay = Message::Relay { to: dependents[told..].to_vec(), message: Box::new(message) };
                return self.send(&self.job.name.clone(), relay);
            }
            self.send(dependent, message.clone());
        }
    }

    /// `stored` holds the joins that the message refers to, as they were read.
    pub(super) fn hear_from_upstream(
        &mut self,
        job: String,
        slots: Slots,
        trigger: Option<RunId>,
        outcome: UpstreamOutcome,
        stored: &BTreeMap<RecordId, Join>,
    ) {
        let after = &self.job.policy().after;
        if !after.contains(&job) || (trigger.is_none() && slots.last <= self.cursor.follows_from) {
            return;
        }
        if slots.count > 1 {
            // Jobs on one schedule mostly miss the same slots, and then their messages make the same row.
            let id = self.job.identity.range_id(slots.first, slots.last.micros().unsigned_abs());
            return self.skip_joined(self.job.waiting_row(id, slots, Origin::Upstream, self.now), Reason::Upstream);
        }
        let (id, mut join) = self.join_for(slots.first, trigger.as_ref(), stored);
        let origin = if trigger.is_some() { Origin::Trigger } else { Origin::Upstream };
        let row = self.job.waiting_row(join.run.clone(), slots, origin, self.now);
        match (join.state, outcome) {
            (JoinState::Done, _) | (JoinState::Skipped, UpstreamOutcome::NotSucceeded) => return,
            (JoinState::Open, UpstreamOutcome::NotSucceeded) => {
                join.state = JoinState::Skipped;
                self.skip_joined(row.clone(), Reason::Upstream);
            }
            (_, UpstreamOutcome::Succeeded { group, shard, shards, result, result_is_altered }) => {
                let altered = result_is_altered.then_some(shard);
                join.add(Tally { job, group, shards, results: BTreeMap::new(), altered }, shard, result);
            }
        }
        if let Some(input) = join.input(after) {
            // A slot succeeds once upstream, but the same instant may be triggered again.
            let done = Join { state: JoinState::Done, tallies: Vec::new(), ..join };
            self.joins.insert(id, Some(done).filter(|_| trigger.is_some() && after.len() > 1));
            self.follow(row, input);
        } else if !join.tallies.is_empty() || after.len() > 1 {
            self.joins.insert(id, Some(join));
        }
    }

    fn join_for(&self, slot: Time, trigger: Option<&RunId>, stored: &BTreeMap<RecordId, Join>) -> (RecordId, Join) {
        // What this transaction has changed is newer than what was read.
        let find = |id: &RecordId| self.joins.get(id).map_or(stored.get(id), Option::as_ref).cloned();
        self.job.join_ids(slot, trigger).iter().find_map(|id| Some((id.clone(), find(id)?))).unwrap_or_else(|| {
            let has_one_parent = self.job.policy().after.len() == 1;
            let key = self.job.identity.join_key(slot, trigger, has_one_parent);
            // The key of a join by instant comes again once its record has expired, and a run's id must not.
            let unique = |trigger: &RunId| RunId(digest([key.0.as_bytes(), trigger.0.as_bytes()]));
            let run = trigger.filter(|_| !has_one_parent).map_or_else(|| key.clone(), unique);
            (Join::id(&key), Join { run, state: JoinState::Open, tallies: Vec::new() })
        })
    }

    /// All jobs upstream have succeeded for this row's slot.
    fn follow(&mut self, row: Run, input: Input) {
        let is_slot = row.origin != Origin::Trigger;
        if self.job.pauses.is_paused() {
            self.skip_joined(row, Reason::Paused);
        } else if is_slot && self.job.policy().except.contains(row.slot) {
            self.skip_joined(row, Reason::Calendar);
        } else if is_slot && self.cursor.pending.waiting() >= MAX_QUEUED_SLOTS {
            self.skip_joined(row, Reason::Overlap);
        } else {
            // The cursor moves past the slot, so that a schedule which the job gets later does not run it again.
            if is_slot {
                self.pass_over(just_before(row.slot));
                self.cursor.position = self.cursor.position.max(row.slot);
            }
            let (name, body) = input.map_or_else(|why| (INPUT_ERROR, why.into_bytes()), |json| (INPUT, json));
            self.items.push(Item::Attach(Attachment { run: row.id.clone(), name: name.to_owned(), body }));
            self.enqueue(Waiting::Pending(OpenRun { is_follower: !is_slot, ..OpenRun::new(row) }));
        }
    }

    /// The row has the run's own id, so that the run replaces it if it comes after all.
    fn skip_joined(&mut self, row: Run, reason: Reason) {
        if row.origin != Origin::Trigger {
            self.pass_over(row.last_slot);
        }
        self.tell_dependents_of_failure(&row);
        self.close(Run { reason: Some(reason), ..row }, Status::Skipped, self.now);
    }
}

impl Join {
    fn add(&mut self, empty: Tally, shard: u32, result: Option<String>) {
        let held: usize = self.tallies.iter().flat_map(|tally| tally.results.values()).map(Part::size).sum();
        let part = Some(Part::Result(result)).filter(|part| held + part.size() <= MAX_RESULT_BYTES);
        let part = part.unwrap_or_else(|| Part::Omitted { omitted: empty.group.with_shard(shard) });
        match self.tallies.iter_mut().find(|tally| tally.group == empty.group) {
            Some(tally) => {
                tally.results.insert(shard, part);
                tally.altered = tally.altered.or(empty.altered);
            }
            None => self.tallies.push(Tally { results: BTreeMap::from([(shard, part)]), ..empty }),
        }
    }

    /// Once all of `after` have succeeded: a JSON object with each one's result, or its shards' results.
    fn input(&self, after: &[String]) -> Option<Input> {
        let tally_of = |job: &String| {
            self.tallies.iter().find(|tally| tally.job == *job && tally.results.len() >= tally.shards as usize)
        };
        let all: Vec<&Tally> = after.iter().map(tally_of).collect::<Option<_>>()?;
        if let Some((job, run)) =
            all.iter().find_map(|tally| Some((&tally.job, tally.group.with_shard(tally.altered?))))
        {
            return Some(Err(format!(
                "not started, because the result of {job} (run {run}) held the text of one of that job's secrets, or a \
                 NUL, and neither can be stored; keep it out of the result, or if it is no secret, move it to [env]"
            )));
        }
        let value = |tally: &Tally| match Vec::from_iter(tally.results.values()).as_slice() {
            [only] => serde_json::json!(only),
            parts => serde_json::json!(parts),
        };
        Some(Ok(encode(&all.into_iter().map(|tally| (&tally.job, value(tally))).collect::<BTreeMap<_, _>>())))
    }
}
