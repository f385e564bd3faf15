//! Jobs that run after others.
//!
//! A dependent subscribes to the jobs upstream. The write that ends one of their runs leaves it a
//! message, so no crash can come between the two. The dependent tallies the messages of each slot in
//! a memo, and queues its run with the last of them.

use std::collections::BTreeMap;
use std::time::Duration;

use wasmcron_model::{Attachment, Item, Origin, Reason, Run, RunId, Status, Time};
use wasmcron_schedule::Slots;

use super::slots::MAX_QUEUED_SLOTS;
use super::{Draft, one, slots_of};
use crate::ids::{follower_id, range_id};
use crate::slot_run_id;
use crate::stored::{INPUT, INPUT_ERROR, Join, Memo, Message, News, OpenRun, Part, Tally, Waiting, encode};

/// How long after the last news of a slot a retry upstream still completes it.
const JOIN_MEMORY: Duration = Duration::from_secs(30 * 86_400);
/// Upstream results beyond this are passed as references.
const MAX_RESULT_BYTES: usize = 512 << 10;
const SMALL_RESULT_BYTES: usize = 1 << 10;

/// A dependent's input, or why it cannot have the true one.
type Input = Result<Vec<u8>, String>;

/// The id of a dependent's run. A trigger for the instant of a slot is not that slot. With one job upstream each
/// of its triggers has a follower; with several, only the instant tells which of theirs belong together.
pub(super) fn joined_id(
    namespace: &str,
    job: &str,
    slot: Time,
    trigger: Option<&RunId>,
    has_one_parent: bool,
) -> RunId {
    match trigger {
        Some(_) => follower_id(namespace, job, slot, trigger.filter(|_| has_one_parent)),
        None => slot_run_id(namespace, job, slot, 0),
    }
}

fn trigger_of(row: &Run) -> Option<RunId> {
    (row.origin == Origin::Trigger).then(|| row.first_shard())
}

impl Draft<'_> {
    /// Tells the jobs upstream how this write changes `after`.
    pub(super) fn subscribe(&mut self, is_new: bool) {
        let before = if is_new { &[] } else { &self.job.before.policy().after[..] };
        if before == self.job.policy().after {
            return;
        }
        let after = self.job.policy().after.clone();
        for upstream in before.iter().chain(&after).filter(|job| before.contains(job) != after.contains(job)) {
            self.send(
                upstream,
                Message::Subscribe { job: self.job.name.to_string(), wanted: after.contains(upstream) },
            );
        }
    }

    pub(super) fn subscribed(&mut self, job: String, wanted: bool) {
        self.job.dependents.retain(|dependent| *dependent != job);
        self.job.dependents.extend(wanted.then_some(job));
    }

    pub(super) fn tell_dependents_of(&mut self, run: &OpenRun, status: Status) {
        let row = &run.row;
        if status != Status::Succeeded {
            self.tell_dependents_of_failure(row);
        } else if !self.job.dependents.is_empty() {
            let news = News::Succeeded {
                group: row.first_shard(),
                shard: row.shard,
                shards: run.shards,
                result: row.result.clone(),
                result_is_altered: run.result_is_altered,
            };
            self.tell_dependents(one(row.slot), trigger_of(row), news);
        }
    }

    pub(super) fn tell_dependents_of_failure(&mut self, row: &Run) {
        self.tell_dependents(slots_of(row), trigger_of(row), News::NotSucceeded);
    }

    pub(super) fn tell_dependents(&mut self, slots: Slots, trigger: Option<RunId>, news: News) {
        if !self.job.dependents.is_empty() {
            let message = Message::Upstream { job: self.job.name.to_string(), slots, trigger, news };
            self.send_to_all(&self.job.dependents.clone(), message);
        }
    }

    /// A large result is copied only until the write is full. The job's next writes tell the other dependents.
    pub(super) fn send_to_all(&mut self, dependents: &[String], message: Message) {
        let is_large = matches!(&message, Message::Upstream { news: News::Succeeded { result: Some(result), .. }, .. }
            if result.len() > SMALL_RESULT_BYTES);
        for (told, dependent) in dependents.iter().enumerate() {
            if is_large && told > 0 && self.is_full() {
                let relay = Message::Relay { to: dependents[told..].to_vec(), message: Box::new(message) };
                return self.send(&self.job.name.clone(), relay);
            }
            self.send(dependent, message.clone());
        }
    }

    /// `id` is the [`joined_id`], and `memo` what is remembered of it.
    pub(super) fn heard_from_upstream(
        &mut self,
        job: String,
        slots: Slots,
        triggered: bool,
        news: News,
        (id, memo): (RunId, Option<Memo>),
    ) {
        if !self.job.policy().after.contains(&job) || (!triggered && slots.last <= self.job.follows_from) {
            return;
        }
        if slots.count > 1 {
            // Jobs on one schedule mostly miss the same slots, and then their news makes the same row.
            let id = range_id(self.namespace, &self.job.name, slots.first, slots.last.micros().unsigned_abs());
            return self.skip_joined(self.job.waiting_row(id, slots, Origin::Upstream, self.now), Reason::Upstream);
        }
        let mut join = match memo {
            Some(Memo::Used(_)) => return,
            Some(Memo::Join(join)) => join,
            None => Join::default(),
        };
        let row = self.job.waiting_row(id, slots, if triggered { Origin::Trigger } else { Origin::Upstream }, self.now);
        match news {
            News::NotSucceeded if std::mem::replace(&mut join.skipped, true) => return,
            News::NotSucceeded => self.skip_joined(row.clone(), Reason::Upstream),
            News::Succeeded { group, shard, shards, result, result_is_altered } => {
                let altered = result_is_altered.then_some(shard);
                join.add(Tally { job, group, shards, results: BTreeMap::new(), altered }, shard, result);
            }
        }
        match join.input(&self.job.policy().after) {
            Some(input) => self.joined(row, input),
            // The failure of the only job upstream leaves nothing to remember.
            None if join.tallies.is_empty() && self.job.policy().after.len() == 1 => {}
            None => drop(self.memos.insert(row.id, Some((Memo::Join(join), Some(self.now + JOIN_MEMORY))))),
        }
    }

    /// All jobs upstream have succeeded for this row's slot.
    fn joined(&mut self, row: Run, input: Input) {
        // A slot succeeds once upstream, but the same instant may be triggered again.
        let is_slot = row.origin != Origin::Trigger;
        if is_slot {
            self.memos.insert(row.id.clone(), None);
        } else {
            self.remember_key(&row);
        }
        if self.job.paused.is_some() {
            self.release_key(&row);
            self.skip_joined(row, Reason::Paused);
        } else if is_slot && self.job.policy().except.contains(row.slot) {
            self.skip_joined(row, Reason::Calendar);
        } else if is_slot && self.job.queue.letters >= MAX_QUEUED_SLOTS {
            self.skip_joined(row, Reason::Overlap);
        } else {
            self.move_cursor_past(&row);
            let (name, body) = input.map_or_else(|why| (INPUT_ERROR, why.into_bytes()), |json| (INPUT, json));
            self.items.push(Item::Attach(Attachment { run: row.id.clone(), name: name.to_owned(), body }));
            self.enqueue(Waiting::Queued(OpenRun::new(row)));
        }
    }

    /// The row has the run's own id, so that the run replaces it if it comes after all.
    fn skip_joined(&mut self, row: Run, reason: Reason) {
        self.move_cursor_past(&row);
        self.tell_dependents_of_failure(&row);
        self.close(Run { reason: Some(reason), ..row }, Status::Skipped, self.now);
    }

    /// Or a schedule that the job gets later could run these slots again.
    fn move_cursor_past(&mut self, row: &Run) {
        if row.origin != Origin::Trigger {
            self.job.cursor = self.job.cursor.max(row.last_slot);
        }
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
