//! The runs that a handler starts and cancels. Each is a message to its job, saved like a checkpoint.

use std::collections::HashMap;

use wasmcron_attempt::{Enqueue, ServiceError};
use wasmcron_model::RunId;
use wasmcron_protocol::stored::{JobRecord, Mail, decode};
use wasmcron_protocol::{MAX_WAITING, Refusal, child_run_id, keyed_run_id};

use super::AttemptServices;

const MAX_ENQUEUED: u32 = 100_000;
/// How many runs go to a job between two looks at the length of its queue.
const RECHECK_AFTER: u64 = 1_000;

#[derive(Default)]
pub struct Enqueued {
    count: u32,
    /// For each job, how many more runs it is known to take.
    room: HashMap<String, u64>,
    /// How often each job and input were asked for, by the id that they got the first time.
    repeats: HashMap<RunId, u32>,
}

impl AttemptServices {
    pub(super) async fn enqueue_run(&self, Enqueue { job, input, at, key }: Enqueue) -> Result<String, ServiceError> {
        self.check_granted(&job)?;
        self.take_room_in(&job).await?;
        let run = match key {
            Some(key) => keyed_run_id(&self.host.namespace, &job, &key),
            None => self.child_id(&job, input.as_deref()),
        };
        let now = self.now();
        self.save(Mail::enqueue(&job, run.clone(), at.unwrap_or(now), input, now)).await?;
        Ok(run.0.into())
    }

    pub(super) async fn cancel_run(&self, job: &str, key: &str) -> Result<(), ServiceError> {
        self.check_granted(job)?;
        if !self.memo().enqueued.room.contains_key(job) {
            self.look_at(job).await?;
        }
        self.save(Mail::cancel(job, keyed_run_id(&self.host.namespace, job, key), self.now())).await
    }

    fn check_granted(&self, job: &str) -> Result<(), ServiceError> {
        if self.job.may_enqueue(job) { Ok(()) } else { Err(ServiceError::job_not_granted(job)) }
    }

    fn child_id(&self, job: &str, input: Option<&str>) -> RunId {
        let id = |repeat| child_run_id(&self.start.run, self.start.step, job, input, repeat);
        let first = id(0);
        let repeats = &mut self.memo().enqueued.repeats;
        match *repeats.entry(first.clone()).and_modify(|repeat| *repeat += 1).or_default() {
            0 => first,
            repeat => id(repeat),
        }
    }

    async fn take_room_in(&self, job: &str) -> Result<(), ServiceError> {
        if self.memo().enqueued.room.get(job).is_none_or(|room| *room == 0) {
            self.look_at(job).await?;
        }
        let Enqueued { count, room, .. } = &mut self.memo().enqueued;
        if *count >= MAX_ENQUEUED {
            let fix = "save a checkpoint, and ask for more";
            return Err(ServiceError::Refused(format!("one attempt may enqueue {MAX_ENQUEUED} runs; {fix}")));
        }
        let room = room.get_mut(job).filter(|room| **room > 0);
        *room.ok_or_else(|| ServiceError::Refused(Refusal::QueueFull.to_string()))? -= 1;
        *count += 1;
        Ok(())
    }

    /// Makes sure that the job exists, since mail to no job would wait for ever.
    async fn look_at(&self, job: &str) -> Result<(), ServiceError> {
        let missing = || ServiceError::Refused(format!("there is no job {job:?}; no host has ever loaded it"));
        let record = self.host.reader.record(JobRecord::id(job)).await.ok_or_else(missing)?;
        let target: JobRecord = decode(&record).map_err(|error| ServiceError::Refused(error.to_string()))?;
        let room = MAX_WAITING.saturating_sub(target.queue.letters).min(RECHECK_AFTER);
        self.memo().enqueued.room.insert(job.to_owned(), room);
        Ok(())
    }
}
