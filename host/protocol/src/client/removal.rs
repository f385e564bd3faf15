//! Deleting and renaming a job.
//!
//! One write to the job's record decides either. All that follows is a series of steps, each of which goes by what the
//! store holds, so any host can finish what an operator began:
//!
//! 1. The cursor adopts the decision, and its attempts end.
//! 2. For a rename, the new name gets a job that receives.
//! 3. The keyed cursors are deleted or moved. Then the job's own is deleted, and what it knew leaves as messages.
//! 4. A tombstone replaces the job's record, and [`clearing`](super::clearing) deletes or moves the rest in pages.

use std::time::Duration;

use wasmcron_model::{Change, Item, Kind, Name, Record, RecordId, Time, Version, Write};

use super::clearing::PAGE_BYTES;
use super::{Client, Connection, Result, Step, Tries, live};
use crate::Refusal;
use crate::stored::{Action, Cursor, Envelope, JobRecord, Life, Message, StoredJob, Tombstone, Waiting};

/// How long a deletion waits for the job's attempts to stop. Their hosts may be gone.
const STOP_WITHIN: Duration = Duration::from_secs(5);
/// Keys that were used under older names than these are forgotten.
const MAX_FORMER_IDENTITIES: usize = 8;

/// The record that step 2 consumes, so that it is taken once only.
fn ticket(name: &str) -> RecordId {
    RecordId::new(Kind::Receipt, format!("{name}/rename"))
}

impl<C: Connection> Client<C> {
    /// Deletes the job with its history, state and waiting runs. Tells whether that is finished; if not, hosts finish it.
    pub async fn delete(&self, name: &str) -> Result<bool, C> {
        let mut tries = Tries::new();
        loop {
            let now = self.now().await?;
            let mut write = match self.get(JobRecord::id(name)).await? {
                Some((_, StoredJob::Job(job))) if matches!(job.life, Life::Deleting { .. }) => break,
                Some((_, StoredJob::Tombstone(it))) if it.renamed_to.is_none() && (it.clearing || tries.count > 0) => {
                    break;
                }
                // The name of a renamed job is freed for the files that it had.
                Some((version, StoredJob::Tombstone(tombstone)))
                    if tombstone.renamed_to.is_some() && !tombstone.clearing =>
                {
                    let freed = StoredJob::Tombstone(
                        Tombstone { renamed_to: None, merged: None, clearing: true, ..*tombstone }.into(),
                    );
                    Write::new(Some(version), Change::Put(freed.record(name, self.tokens().version())), Vec::new())
                }
                stored => {
                    let (version, job) = live(name, stored)?;
                    let job = JobRecord { life: Life::Deleting { since: now }, ..JobRecord::clone(&job) };
                    job.into_write(Some(version), &mut self.tokens())
                }
            };
            write.items.extend(self.action("delete", name, now).items(self.tokens().version()));
            if self.commit(write.using_reserve()).await? {
                break;
            }
            self.try_again(&mut tries, name).await?;
        }
        self.finish_removal(name).await
    }

    /// If a job has the new name already, the two become one. Tells whether that is finished; if not, hosts finish it
    /// when the job's attempts have ended.
    pub async fn rename(&self, old: &str, new: &str) -> Result<bool, C> {
        let mut tries = Tries::new();
        loop {
            let now = self.now().await?;
            let (version, job) = match self.get(JobRecord::id(old)).await? {
                Some((_, StoredJob::Job(job))) if job.life == (Life::Moving { to: new.into() }) => break,
                Some((_, StoredJob::Tombstone(it)))
                    if it.renamed_to.as_deref() == Some(new) && (it.clearing || tries.count > 0) =>
                {
                    break;
                }
                stored => live(old, stored)?,
            };
            if old == new || !can_receive(self.get(JobRecord::id(new)).await?.map(|(_, stored)| stored).as_ref()) {
                return Err(Refusal::Busy(new.to_owned()).into());
            }
            let job = JobRecord { life: Life::Moving { to: new.into() }, ..JobRecord::clone(&job) };
            let mut write = job.into_write(Some(version), &mut self.tokens());
            write.items.push(Item::Record(Change::Put(Record::plain(ticket(old), Version(0), Vec::new()))));
            let action = Action { detail: Some(format!("{old} to {new}")), ..self.action("rename", new, now) };
            write.items.extend(action.items(self.tokens().version()));
            if self.commit(write).await? {
                break;
            }
            self.try_again(&mut tries, old).await?;
        }
        let is_finished = self.finish_removal(old).await?;
        match self.get::<StoredJob>(JobRecord::id(old)).await? {
            Some((_, StoredJob::Job(job))) if job.is_live() && !is_finished => {
                Err(Refusal::Busy(new.to_owned()).into())
            }
            _ => self.await_adoption(new).await.map(|()| is_finished),
        }
    }

    /// Takes steps for as long as they can be taken, and tells whether the job is gone.
    pub(super) async fn finish_removal(&self, name: &str) -> Result<bool, C> {
        let (mut tries, mut incarnation, mut limit) = (Tries::new(), None, PAGE_BYTES);
        loop {
            let now = self.now().await?;
            let step = match self.job_and_cursor(name).await? {
                (Some((version, StoredJob::Job(job))), cursor) => {
                    let first = *incarnation.get_or_insert(job.identity.incarnation);
                    if !matches!(job.life, Life::Deleting { .. } | Life::Moving { .. }) {
                        return Ok(job.identity.incarnation != first);
                    }
                    match cursor {
                        Some(cursor) => self.retire((version, &job), cursor, now).await,
                        None => self.bury(version, &job).await,
                    }
                }
                (_, Some(_)) => return Ok(false),
                (Some((version, StoredJob::Tombstone(tombstone))), None) => {
                    incarnation.get_or_insert(tombstone.incarnation.wrapping_sub(1));
                    self.clear_page(name, Some(version), *tombstone, now, limit).await
                }
                (None, None) => self.clear_page(name, None, Tombstone::default(), now, limit).await,
            };
            match step {
                Err(error) if C::is_rejection(&error) && limit > 0 => limit /= 16,
                Err(error) => return Err(error),
                Ok(Step::Taken) => tries = Tries::new(),
                Ok(Step::Blocked) if tries.wait(&self.connection).await => {}
                Ok(Step::Blocked) => return Ok(false),
                Ok(Step::Finished) => return Ok(true),
            }
        }
    }

    pub(super) async fn take_step(&self, write: Write) -> Result<Step, C> {
        self.commit(write.using_reserve()).await.map(Step::from)
    }

    /// Steps 1 to 3.
    async fn retire(
        &self,
        (own, job): (Version, &JobRecord),
        (version, cursor): (Version, Cursor),
        now: Time,
    ) -> Result<Step, C> {
        let is_overdue =
            matches!(job.life, Life::Deleting { since } if now.since(since).max(since.since(now)) >= STOP_WITHIN);
        let awaits_attempts = cursor.runs_at_work() > 0 && !is_overdue;
        if cursor.generation != job.generation {
            return self.write_cursor(job, (version, &cursor), None, true).await.map(Step::from);
        }
        if awaits_attempts {
            self.call_back(&job.name).await?;
            if matches!(job.life, Life::Deleting { .. }) {
                self.retire_schedules(job, None, true, now).await?;
            }
            return Ok(Step::Blocked);
        }
        if matches!(job.life, Life::Deleting { .. })
            && let step @ (Step::Taken | Step::Blocked) = self.retire_schedules(job, None, !is_overdue, now).await?
        {
            return Ok(step);
        }

        let mut items = Vec::new();
        let mut send = |to: &str, tag: String, message| items.push(Envelope { to: to.to_owned(), tag, message }.item());
        for dependent in &cursor.dependents {
            if matches!(job.life, Life::Deleting { .. }) {
                send(dependent, cursor.tag(&job.name, usize::from(u16::MAX)), Message::UpstreamDeleted);
            }
            // The tombstone collects this message, which sorts before any later one from the dependent.
            send(&job.name, format!(" {dependent}"), Message::Subscribe { job: dependent.clone(), wanted: true });
        }
        if let Life::Moving { to } = &job.life {
            let Some(receiver) = self.receiver(job, to).await? else {
                return self.prepare_receiver((own, job), to, &cursor, now).await;
            };
            // The receiver must have stopped before anything arrives, or it would start runs without their state.
            if let Some((version, its_cursor)) = self.get::<Cursor>(Cursor::id(to)).await?
                && its_cursor.generation != receiver.generation
            {
                return self.write_cursor(&receiver, (version, &its_cursor), None, true).await.map(Step::from);
            }
            let is_fresh = matches!(receiver.life, Life::Receiving { created: None, .. });
            if !is_fresh {
                self.outwait_copies(&job.name).await?;
            }
            if let step @ (Step::Taken | Step::Blocked) = self.retire_schedules(job, Some(&receiver), true, now).await?
            {
                return Ok(step);
            }
            for (index, upstream) in cursor.follows.after.iter().enumerate() {
                let subscribe = |job: &Name, wanted| Message::Subscribe { job: job.to_string(), wanted };
                send(upstream, cursor.tag(&job.name, 2 * index + 1), subscribe(&job.name, false));
                if is_fresh {
                    send(upstream, cursor.tag(&job.name, 2 * index + 2), subscribe(to, true));
                }
            }
            items.push(Envelope::inherited(to, Cursor { run: None, ..cursor.clone() }).item());
            items.extend(cursor.run.into_iter().flat_map(|run| Waiting::Admitted(*run).items()));
        }
        self.take_step(Write::new(Some(version), Change::Delete(Cursor::id(&job.name)), items)).await
    }

    /// Brings back to a cursor the runs that are away but not at work: those that have only been sent to a host, and those
    /// whose end is on its way as a message.
    pub(super) async fn call_back(&self, address: &str) -> Result<(), C> {
        self.call_off_invitations(&format!("{address}/")).await?;
        self.deliver_once(address, true).await.map(drop)
    }

    /// The job under the new name, if it is ready to receive this one.
    async fn receiver(&self, job: &JobRecord, to: &str) -> Result<Option<JobRecord>, C> {
        let stored = self.get::<StoredJob>(JobRecord::id(to)).await?;
        let is_ready =
            |it: &&std::sync::Arc<JobRecord>| matches!(&it.life, Life::Receiving { from, .. } if *from == job.name);
        Ok(stored.as_ref().and_then(|(_, stored)| stored.job()).filter(is_ready).map(|it| JobRecord::clone(it)))
    }

    /// Step 2. If the new name has been taken for another deletion or rename meanwhile, this one is called off.
    async fn prepare_receiver(
        &self,
        (own, job): (Version, &JobRecord),
        to: &str,
        cursor: &Cursor,
        now: Time,
    ) -> Result<Step, C> {
        let (stored, its_cursor) = self.job_and_cursor(to).await?;
        let (expect, stored) = stored.unzip();
        let former = |receiver: &JobRecord| {
            job.identities().chain(&receiver.former).take(MAX_FORMER_IDENTITIES).cloned().collect()
        };
        let life = |created| Life::Receiving { from: job.name.clone(), created };
        let mut write = match stored {
            _ if !can_receive(stored.as_ref()) => {
                JobRecord { life: Life::Live, ..job.clone() }.into_write(Some(own), &mut self.tokens())
            }
            Some(StoredJob::Job(existing)) => {
                let created = its_cursor.map_or(now, |(_, cursor)| cursor.created);
                let mut receiver =
                    JobRecord { former: former(&existing), life: life(Some(created)), ..JobRecord::clone(&existing) };
                if job.pauses.is_paused() {
                    receiver.pauses.pause(now);
                    receiver.held |= job.held;
                }
                // The history that is about to arrive is not cut to the new job's limits at once.
                receiver.retain(job.keep(now), now);
                receiver.into_write(expect, &mut self.tokens())
            }
            stored => {
                let tombstone = stored.as_ref().and_then(StoredJob::tombstone).cloned().unwrap_or_default();
                let fresh = JobRecord::after(&tombstone, &self.namespace, to, job.definition.clone());
                let (pauses, held, retained) = (job.pauses.clone(), job.held, job.retained.clone());
                let receiver = JobRecord { former: former(&fresh), life: life(None), pauses, held, retained, ..fresh };
                receiver.create(expect, &tombstone.dependents, cursor.position, &mut self.tokens())
            }
        };
        write.items.push(Item::Consume(ticket(&job.name)));
        self.take_step(write).await
    }

    /// Step 4.
    async fn bury(&self, version: Version, job: &JobRecord) -> Result<Step, C> {
        let (incarnation, generation) = (job.identity.incarnation.wrapping_add(1), job.generation.0);
        let mut tombstone = Tombstone { incarnation, generation, clearing: true, ..Tombstone::default() };
        if let Life::Moving { to } = &job.life {
            let life = self.receiver(job, to).await?.map(|receiver| receiver.life);
            tombstone.merged = if let Some(Life::Receiving { created, .. }) = life { created } else { None };
            tombstone.renamed_to = Some(to.clone());
        }
        let record = StoredJob::Tombstone(tombstone.into()).record(&job.name, self.tokens().version());
        self.take_step(Write::new(Some(version), Change::Put(record), Vec::new())).await
    }
}

fn can_receive(stored: Option<&StoredJob>) -> bool {
    match stored {
        Some(StoredJob::Job(job)) => job.is_live(),
        Some(StoredJob::Tombstone(tombstone)) => !tombstone.clearing,
        None => true,
    }
}
