//! The runs that a handler starts and cancels. Each has a key, so another attempt at the same step adds none twice.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use wasmcron_attempt::{Enqueue, ServiceError, uptime};
use wasmcron_model::Name;
use wasmcron_protocol::client::{Caller, Client, Connection, NewRun, When};
use wasmcron_protocol::stored::{Cursor, JobRecord, Life, StoredJob, decode};
use wasmcron_protocol::{MAX_WAITING, Read, Refusal, child_key};

use super::AttemptServices;
use super::writer::{AttemptConnection, Failure};
use crate::coordinator::Message;

const MAX_ENQUEUED: u32 = 100_000;
/// A job's records are read again after this many runs have gone to it, or after this long.
const REREAD_AFTER_RUNS: u64 = 1_000;
const REREAD_AFTER: Duration = Duration::from_secs(5);
/// The store is asked whether it has room before the first run, and after this many more.
const CHECK_STORE_AFTER_RUNS: u32 = 64;

#[derive(Default)]
pub struct Enqueued {
    count: u32,
    targets: HashMap<String, Target>,
    /// How often each job and input were asked for, by the key that they got the first time.
    repeats: HashMap<Name, u32>,
}

/// A job that the attempt sends runs to.
struct Target {
    job: Arc<JobRecord>,
    /// How many more runs it is known to take.
    room: u64,
    read_at: Duration,
}

impl AttemptServices {
    pub(super) async fn enqueue_run(&self, run: Enqueue) -> Result<String, Failure> {
        let Enqueue { job, input, at, key, replace, group } = run;
        let when = at.map_or(When::In(Duration::ZERO), When::At);
        let trace = self.span.as_parent();
        let mut run = NewRun { when, input, key, replace, group, trace, ..NewRun::new(Caller::Handler) };
        run.check().map_err(|why| Failure(ServiceError::Refused(why)))?;
        let target = self.target(&job).await?;
        if self.local().enqueued.count.is_multiple_of(CHECK_STORE_AFTER_RUNS) {
            self.host.reader.require_room().await.map_err(|why| Failure(ServiceError::Refused(why)))?;
        }
        self.take_room_in(&job)?;
        // Without `replace`, the key itself makes a repeat do nothing. No job has a slash in its name.
        run.once = match (&run.key, &run.group) {
            (Some(key), _) => replace.then(|| self.child_key(&format!("{job}/replace/{key}"), run.input.as_deref())),
            (None, Some(group)) => Some(self.child_key(&format!("{job}/group/{group}"), run.input.as_deref())),
            (None, None) => Some(self.child_key(&job, run.input.as_deref())),
        };
        let enqueued = self.client().enqueue(&target, run, self.now()).await?;
        self.announce_message(&target);
        Ok(enqueued.id.0.into())
    }

    pub(super) async fn cancel_run(&self, job: &str, key: &str) -> Result<(), Failure> {
        let target = self.target(job).await?;
        let once = self.child_key(&format!("{job}/cancel/{key}"), None);
        self.client().withdraw(&target, key, Some(once), self.now()).await?;
        self.announce_message(&target);
        Ok(())
    }

    fn connection(&self) -> AttemptConnection<'_> {
        AttemptConnection { host: &self.host, lease: &self.lease }
    }

    pub(super) fn client(&self) -> Client<AttemptConnection<'_>> {
        Client::new(self.connection(), &self.host.namespace, "")
    }

    pub(super) fn require_grant(&self, job: &str) -> Result<(), Failure> {
        if self.job.may_enqueue(job) { Ok(()) } else { Err(Failure(ServiceError::job_not_granted(job))) }
    }

    fn announce_message(&self, job: &JobRecord) {
        self.host.to_loop.send(Message::Enqueued(job.name.clone()));
    }

    /// `subject` is the job, with whatever else tells the call from others.
    fn child_key(&self, subject: &str, input: Option<&str>) -> Name {
        let key = |repeat| child_key(&self.start.run, self.start.step, subject, input, repeat);
        let first = key(0);
        let repeats = &mut self.local().enqueued.repeats;
        match *repeats.entry(first.clone()).and_modify(|repeat| *repeat += 1).or_default() {
            0 => first,
            repeat => key(repeat),
        }
    }

    fn take_room_in(&self, job: &str) -> Result<(), Failure> {
        let Enqueued { count, targets, .. } = &mut self.local().enqueued;
        if *count >= MAX_ENQUEUED {
            let fix = "save a checkpoint, and ask for more";
            return Err(Failure(ServiceError::Refused(format!("one attempt may enqueue {MAX_ENQUEUED} runs; {fix}"))));
        }
        targets.get_mut(job).filter(|target| target.room > 0).ok_or(Refusal::QueueFull)?.room -= 1;
        *count += 1;
        Ok(())
    }

    async fn target(&self, name: &str) -> Result<Arc<JobRecord>, Failure> {
        self.require_grant(name)?;
        let is_fresh = |target: &&Target| target.room > 0 && uptime() < target.read_at + REREAD_AFTER;
        if let Some(target) = self.local().enqueued.targets.get(name).filter(is_fresh) {
            return Ok(target.job.clone());
        }
        let (job_id, cursor_id) = (JobRecord::id(name), Cursor::id(name));
        let found = self.connection().read(Read::Get(vec![job_id.clone(), cursor_id.clone()])).await?;
        let job = match found.record(&job_id).map(decode).transpose()? {
            // A rename waits for the job's attempts, and takes along the runs that they enqueue meanwhile.
            Some(StoredJob::Job(job)) if !matches!(job.life, Life::Deleting { .. }) => job,
            Some(StoredJob::Tombstone(ref tombstone)) if let Some(new) = &tombstone.renamed_to => {
                return Err(Refusal::Renamed { old: name.to_owned(), new: new.to_string() }.into());
            }
            _ => {
                let text = format!("there is no job {name:?}; no host has ever loaded it, or it was deleted");
                return Err(Failure(ServiceError::Refused(text)));
            }
        };
        let cursor: Option<Cursor> = found.record(&cursor_id).map(decode).transpose()?;
        let room = cursor.map_or(MAX_WAITING, |cursor| cursor.room());
        let target = Target { job: job.clone(), room: room.min(REREAD_AFTER_RUNS), read_at: uptime() };
        self.local().enqueued.targets.insert(name.to_owned(), target);
        Ok(job)
    }
}
