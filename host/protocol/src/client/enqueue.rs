//! Adding runs, and moving those that wait. A run goes straight into its job's pending queue.
//!
//! A run with a key is one write, on condition of that key alone. Runs without one share a write and its receipt.

use std::collections::BTreeSet;

use wasmcron_model::{Attachment, Change, Item, Origin, RecordId, Run, RunId, Time, Write};
use wasmcron_schedule::Slots;

use super::keys::{Keys, key_ids};
use super::{Caller, Client, Connection, NewRun, Result, Tries};
use crate::stored::{Action, Envelope, INPUT, Input, JobRecord, KeyRecord, OpenRun, Receipt, Waiting};
use crate::{Refusal, Tokens};

/// A commit takes on no more runs than this, and none that would take its inputs past the size.
pub(crate) const RUNS_PER_COMMIT: usize = 1_000;
pub(crate) const INPUT_BYTES_PER_COMMIT: usize = 512 << 10;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Enqueued {
    pub id: RunId,
    /// `None` if the key is remembered for longer than its run's row.
    pub row: Option<Run>,
    /// The request had been made before, so this is its earlier run.
    pub duplicate: bool,
    /// The key's run was waiting, and has been given the request's time, input and group.
    pub replaced: bool,
}

/// One of the runs that were asked for, until it has its answer.
struct Request<E> {
    new: NewRun,
    /// The id that a new run gets.
    id: RunId,
    /// The records of its key. Without a key, the record that names the request takes their place.
    keys: Vec<RecordId>,
    receipt: u64,
    /// What its last write came to, if that has landed although it read as lost.
    sent: Option<Enqueued>,
    /// The store has rejected a commit that it shared.
    goes_alone: bool,
    answer: Option<std::result::Result<Enqueued, E>>,
}

enum Plan {
    Answer(std::result::Result<Enqueued, Refusal>),
    Write(Write),
}

/// What all the requests of one call have in common.
struct Writer<'a> {
    job: &'a JobRecord,
    /// How many more runs the job takes.
    room: u64,
    now: Time,
    tokens: Tokens,
}

impl<C: Connection<Error: Clone>> Client<C> {
    /// The caller has checked the request, and that the job has room.
    pub async fn enqueue(&self, job: &JobRecord, new: NewRun, now: Time) -> Result<Enqueued, C> {
        self.enqueue_all(job, vec![new], 1, now).await.remove(0)
    }

    /// Answers each request, in order. Requests for one key take effect in that order, and runs that are due at the
    /// same instant start in it. If the store fails, all that have no answer yet get its error.
    pub async fn enqueue_all(
        &self,
        job: &JobRecord,
        runs: Vec<NewRun>,
        room: u64,
        now: Time,
    ) -> Vec<Result<Enqueued, C>> {
        let mut writer = Writer { job, room, now, tokens: self.tokens() };
        let ids = writer.tokens.run_ids(runs.len());
        let mut requests = Vec::from_iter(runs.into_iter().zip(ids).map(|(new, id)| writer.request(new, id)));
        let failure = self.answer_all(&mut writer, &mut requests).await.err();
        requests.into_iter().filter_map(|request| request.answer.or_else(|| failure.clone().map(Err))).collect()
    }

    async fn answer_all(&self, writer: &mut Writer<'_>, requests: &mut [Request<C::Error>]) -> Result<(), C> {
        writer.job.refuse_if_monitor()?;
        let mut tries = Tries::new();
        loop {
            let mut named = BTreeSet::new();
            let (mut keyless, mut keyed) = (Vec::new(), Vec::new());
            for request in requests.iter_mut().filter(|request| request.answer.is_none()) {
                match request.keys.first() {
                    None => keyless.push(request),
                    Some(key) if named.insert(key.clone()) => keyed.push(request),
                    Some(_) => {}
                }
            }
            if keyless.is_empty() && keyed.is_empty() {
                return Ok(());
            }
            let is_repeat = keyless.is_empty() && keyed.iter().all(|request| request.sent.is_some());
            for share in into_commits(keyless) {
                self.add_keyless(writer, share).await?;
            }
            let mut has_moved_on = false;
            for share in into_commits(keyed) {
                has_moved_on |= self.add_keyed(writer, share).await?;
            }
            if is_repeat && !has_moved_on {
                self.try_again(&mut tries, "the key").await?;
            }
        }
    }

    async fn add_keyless(&self, writer: &mut Writer<'_>, mut share: Vec<&mut Request<C::Error>>) -> Result<(), C> {
        let room = usize::try_from(writer.room).unwrap_or(usize::MAX).min(share.len());
        share.drain(room..).for_each(|request| request.answer = Some(Err(Refusal::QueueFull.into())));
        if share.is_empty() {
            return Ok(());
        }
        let write = writer.shared_write(&mut share);
        match self.commit(write).await {
            // Only a copy of this write can have created the receipt, so the runs are there whether it wins or loses.
            Ok(_) => {
                writer.room -= room as u64;
                share.into_iter().for_each(|request| request.answer = request.sent.take().map(Ok));
                Ok(())
            }
            Err(error) => {
                let can_part = share.len() > 1 && share.iter().all(|request| request.new.consumes.is_none());
                Self::note_rejection(share, can_part, error)
            }
        }
    }

    /// Tells whether any of the requests has got its answer.
    async fn add_keyed(&self, writer: &mut Writer<'_>, share: Vec<&mut Request<C::Error>>) -> Result<bool, C> {
        let has_room = writer.room >= share.len() as u64;
        let wanted = BTreeSet::from_iter(share.iter().flat_map(|request| request.records_to_read(has_room)));
        let mut keys = self.read_keys(Vec::from_iter(wanted)).await?;
        if share.iter().any(|request| request.new.replace) {
            self.read_entries(&mut keys).await?;
        }
        let (count, mut writes, mut senders) = (share.len(), Vec::new(), Vec::new());
        for request in share {
            match writer.plan(request, &keys) {
                Plan::Answer(answer) => request.answer = Some(answer.map_err(Into::into)),
                Plan::Write(write) => {
                    writes.push(write);
                    senders.push(request);
                }
            }
        }
        let has_answered = senders.len() < count;
        if senders.is_empty() {
            return Ok(has_answered);
        }
        let verdicts = match self.connection.commit(writes).await {
            Ok(verdicts) => verdicts,
            Err(error) => {
                let can_part = senders.len() > 1;
                return Self::note_rejection(senders, can_part, error).map(|()| true);
            }
        };
        for (request, _) in senders.into_iter().zip(&verdicts).filter(|(_, won)| **won) {
            request.answer = request.sent.take().map(Ok);
        }
        Ok(has_answered || verdicts.contains(&true))
    }

    /// Requests that the store has rejected together are sent again one by one, so that only those at fault fail.
    fn note_rejection(share: Vec<&mut Request<C::Error>>, can_part: bool, error: C::Error) -> Result<(), C> {
        if !C::is_rejection(&error) {
            return Err(error);
        }
        for request in share {
            (request.goes_alone, request.answer) = (true, (!can_part).then(|| Err(error.clone())));
        }
        Ok(())
    }
}

fn into_commits<E>(requests: Vec<&mut Request<E>>) -> Vec<Vec<&mut Request<E>>> {
    let (mut commits, mut bytes) = (Vec::<Vec<&mut Request<E>>>::new(), 0);
    for request in requests {
        let size = request.new.input.as_ref().map_or(0, String::len);
        bytes += size;
        let is_shared = !request.goes_alone && bytes <= INPUT_BYTES_PER_COMMIT;
        match commits.last_mut().filter(|last| is_shared && !last[0].goes_alone && last.len() < RUNS_PER_COMMIT) {
            Some(last) => last.push(request),
            None => {
                commits.push(vec![request]);
                bytes = size;
            }
        }
    }
    commits
}

impl<E> Request<E> {
    /// The record that names a request which has a key too.
    fn once(&self) -> Option<RecordId> {
        self.new.once.as_ref().filter(|_| self.new.key.is_some()).map(|once| KeyRecord::id(once))
    }

    /// Most keys are new, so with only one place to look the write comes first.
    fn records_to_read(&self, has_room: bool) -> Vec<RecordId> {
        if has_room && self.sent.is_none() && self.keys.len() == 1 && !self.new.replace && self.once().is_none() {
            return Vec::new();
        }
        let receipt = (self.new.replace && self.sent.is_some()).then(|| Receipt::id(self.receipt));
        self.keys.iter().cloned().chain(self.once()).chain(receipt).collect()
    }
}

impl Writer<'_> {
    fn request<E>(&mut self, new: NewRun, id: RunId) -> Request<E> {
        let keys = match (&new.key, &new.once) {
            (Some(key), _) => key_ids(self.job, key),
            (None, once) => once.iter().map(|once| KeyRecord::id(once)).collect(),
        };
        Request { new, id, keys, receipt: self.tokens.token(), sent: None, goes_alone: false, answer: None }
    }

    fn shared_write<E>(&mut self, share: &mut [&mut Request<E>]) -> Write {
        let mut items = Vec::with_capacity(3 * share.len() + 3);
        let rows = Vec::from_iter(share.iter().map(|request| self.add(&request.new, &request.id, 0, &mut items)));
        items.extend(Envelope::added(&rows, self.now).map(|added| added.item()));
        let is_one_batch = |a: &Caller, b: &Caller| matches!(a, Caller::Batch(_)) && a == b;
        for batch in share.chunk_by(|a, b| is_one_batch(&a.new.caller, &b.new.caller)) {
            let last = &batch[batch.len() - 1];
            let detail = (batch.len() > 1).then(|| format!("{} runs", batch.len()));
            self.audit(&last.new, &last.id, detail, &mut items);
        }
        for (request, row) in share.iter_mut().zip(rows) {
            request.sent = Some(Enqueued { id: row.id.clone(), row: Some(row), duplicate: false, replaced: false });
        }
        Write::new(None, Change::Put(Receipt::Done.record(self.tokens.token(), self.now)), items)
    }

    fn plan<E>(&mut self, request: &mut Request<E>, keys: &Keys) -> Plan {
        let (new, now, once) = (&request.new, self.now, request.once());
        let used = keys.used(&request.keys, new.caller != Caller::Handler, now);
        let has_landed =
            keys.has(&Receipt::id(request.receipt)) || used.as_ref().is_some_and(|used| used.key.run == request.id);
        match request.sent.take() {
            Some(sent) if has_landed => return Plan::Answer(Ok(sent)),
            lost => self.room += u64::from(lost.is_some_and(|lost| !lost.replaced)),
        }
        let earlier = |run: &RunId, row: Option<&Run>| {
            Ok(Enqueued { id: run.clone(), row: row.cloned(), duplicate: true, replaced: false })
        };
        if let Some(done) = keys.used(once.as_slice(), false, now) {
            return Plan::Answer(earlier(&done.key.run, done.row));
        }
        let digest = new.key.as_ref().map(|_| new.digest());
        if let Some(used) = used.as_ref().filter(|_| !new.replace) {
            let (key, run) = (new.key.clone().unwrap_or_default(), used.key.run.clone());
            return Plan::Answer(match new.caller {
                Caller::Handler => earlier(&run, used.row),
                _ if used.is_cancelled() => Err(Refusal::KeyCancelled { key, run }),
                // The last release did not store the requests of its keys.
                _ if used.key.request.is_some() && used.key.request != digest => Err(Refusal::KeyTaken { key, run }),
                _ => earlier(&run, used.row),
            });
        }

        // A rename has taken the run to another name than the one that the caller knows.
        if used.as_ref().and_then(|used| used.row).is_some_and(|row| row.status.is_open() && row.job != self.job.name) {
            return Plan::Answer(Err(Refusal::Busy(self.job.name.to_string())));
        }
        let moved = used.and_then(|used| Some((used.key.run.clone(), keys.entry(&used)?)));
        let (mut items, replaced) = (Vec::new(), moved.is_some());
        let (id, edition) = match moved {
            Some((run, entry)) => {
                // Forgetting the run drops its old input.
                items.extend([Item::Consume(entry), Item::Forget { job: self.job.name.clone(), run: run.clone() }]);
                (run, self.tokens.token() as u32 | 1)
            }
            None if self.room == 0 => return Plan::Answer(Err(Refusal::QueueFull)),
            None => (request.id.clone(), 0),
        };
        self.room -= u64::from(!replaced);
        let row = self.add(new, &id, edition, &mut items);
        let message = if replaced { Envelope::moved(&row, edition, now) } else { Envelope::added([&row], now) };
        items.extend(message.map(|message| message.item()));
        self.audit(new, &id, replaced.then(|| format!("moved to {}", row.slot)), &mut items);
        if new.replace {
            items.push(Item::Record(Change::Put(Receipt::Done.record(request.receipt, now))));
        }
        let done = KeyRecord::new(id.clone(), row.slot.max(now) + KeyRecord::MEMORY);
        items.extend(once.map(|once| Item::Record(Change::Put(done.record(once, self.tokens.version())))));
        let key = KeyRecord { request: digest, edition, ..done }.record(request.keys[0].clone(), self.tokens.version());
        request.sent = Some(Enqueued { id, row: Some(row), duplicate: false, replaced });
        Plan::Write(Write::new(keys.version(&key.id), Change::Put(key), items))
    }

    /// Adds the items of a waiting run, and returns its row.
    fn add(&self, new: &NewRun, id: &RunId, edition: u32, items: &mut Vec<Item>) -> Run {
        let at = new.slot(self.now);
        let due = if new.caller == Caller::Handler { at } else { at.max(self.now) };
        let mut row = self.job.waiting_row(id.clone(), Slots { first: at, last: at, count: 1 }, Origin::Trigger, due);
        (row.key, row.group) = (new.key.as_ref().map(|key| key.replace('\0', "\u{fffd}")), new.group.clone());
        let (input, is_delayed, trace) = (Input::of(new.input.as_deref()), at > self.now, new.trace.map(Box::new));
        let run = OpenRun { input, edition, is_delayed, trace, ..OpenRun::new(row.clone()) };
        items.extend(Waiting::Pending(run).items());
        let attach =
            |body: &String| Attachment { run: id.clone(), name: INPUT.into(), body: body.clone().into_bytes() };
        items.extend(new.input.as_ref().map(attach).map(Item::Attach));
        items.extend(new.consumes.clone().map(Item::Consume));
        row
    }

    fn audit(&mut self, new: &NewRun, run: &RunId, detail: Option<String>, items: &mut Vec<Item>) {
        let (Caller::Operator(origin) | Caller::Batch(origin)) = &new.caller else { return };
        let (at, slot) = (self.now, new.slot(self.now));
        let (action, job, origin) = (Action::TRIGGER.to_owned(), self.job.name.to_string(), origin.to_string());
        let detail = detail.or_else(|| (slot != at).then(|| format!("for {slot}")));
        items.extend(Action { at, action, job, run: Some(run.clone()), detail, origin }.items(self.tokens.version()));
    }
}
