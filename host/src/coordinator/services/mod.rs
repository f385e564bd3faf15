//! What one attempt reads and writes. Reads go straight to the store. Its own checkpoint, state and log go through
//! the node, which lets them land only while the attempt is its run's latest. The runs that it enqueues go to their jobs.

mod output;
mod reader;
mod runs;
mod schedules;
mod writer;

use std::collections::HashSet;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use async_trait::async_trait;
use tokio::sync::{Notify, oneshot};
use wasmcron_attempt::{
    Checkpoint, Enqueue, KeyedSchedule, Lease, LogLine, MAX_STATE_KEYS, ScheduleEdit, ServiceError, Services, uptime,
};
use wasmcron_catalog::Job;
use wasmcron_model::{Change, Item, Origin, Progress, Record, Time, Version};
use wasmcron_protocol::stored::{self, CHECKPOINT, Input, state_id};
use wasmcron_protocol::{Event, SaveError, Start};
use wasmcron_trace::{AttemptFacts, AttemptSpan};

use super::{LoopSender, Message};
use output::Output;
pub use reader::Reader;
use runs::Enqueued;
pub use schedules::checked_change;
use writer::Failure;
pub use writer::Writer;

/// What all the attempts of a host share.
pub struct Host {
    pub reader: Reader,
    pub writer: Writer,
    pub namespace: String,
    pub to_loop: LoopSender,
    pub stopping: AtomicBool,
}

pub struct AttemptServices {
    pub start: Start,
    pub job: Arc<Job>,
    pub span: AttemptSpan,
    host: Arc<Host>,
    lease: Lease,
    /// What the store's clock read when [`uptime`] was zero.
    boot_time: Time,
    saw_stopping: AtomicBool,
    has_output: Notify,
    local: Mutex<Local>,
}

/// What the host keeps in memory for the length of one attempt.
#[derive(Default)]
struct Local {
    output: Output,
    enqueued: Enqueued,
    /// State keys that are known to count against the limit already.
    existing_keys: HashSet<String>,
    has_saved_checkpoint: bool,
}

impl AttemptServices {
    pub fn new(host: Arc<Host>, start: Start, job: Arc<Job>, lease: Lease, now: Time) -> AttemptServices {
        let (saw_stopping, has_output, local) = Default::default();
        let facts = AttemptFacts {
            namespace: &host.namespace,
            job: &start.job,
            revision: &start.revision,
            run: &start.run.0,
            origin: start.origin,
            slot: start.slot,
            shard: start.shard,
            number: start.number,
        };
        let span = AttemptSpan::start(&facts, start.trace);
        AttemptServices { start, job, span, host, lease, boot_time: now - uptime(), saw_stopping, has_output, local }
    }

    pub fn saw_stopping(&self) -> bool {
        self.saw_stopping.load(Ordering::Relaxed)
    }

    /// The latest progress, and the bytes of log that were stored.
    pub fn tally(&self) -> (Option<Progress>, u64) {
        let output = &self.local().output;
        (output.progress, output.logged)
    }

    pub async fn input(&self) -> Result<Option<String>, String> {
        let Start { run, shard, shards, origin, input, key, .. } = &self.start;
        match input {
            Input::Inline(input) => Ok(Some(input.to_string())),
            Input::Attached if key.is_some() || matches!(origin, Origin::Trigger | Origin::Upstream) => {
                self.host.reader.input(&run.with_shard(*shard), *shards > 1).await
            }
            Input::Attached | Input::Absent => Ok(None),
        }
    }

    pub fn now(&self) -> Time {
        self.boot_time + uptime()
    }

    fn local(&self) -> MutexGuard<'_, Local> {
        self.local.lock().unwrap_or_else(PoisonError::into_inner)
    }

    async fn save(&self, item: Item) -> Result<(), ServiceError> {
        let (answer, accepted) = oneshot::channel();
        self.host.to_loop.send(Message::Save(self.start.attempt, item, answer));
        accepted.await.unwrap_or(Err(SaveError::Superseded)).map_err(|error| match error {
            SaveError::Superseded => ServiceError::Superseded,
            SaveError::Rejected(reason) => ServiceError::Refused(reason),
        })
    }

    async fn check_room_for(&self, key: &str) -> Result<(), ServiceError> {
        if self.local().existing_keys.contains(key) || self.state(key).await?.is_some() {
            return Ok(());
        }
        let keys = self.host.reader.key_count(&self.start.job).await;
        if keys < MAX_STATE_KEYS as u64 { Ok(()) } else { Err(ServiceError::state_full()) }
    }
}

#[async_trait]
impl Services for AttemptServices {
    fn log(&self, line: LogLine) {
        self.add_line(line, self.now());
    }

    fn log_late(&self, line: LogLine, written: Duration) {
        self.add_line(line, self.boot_time + written);
    }

    fn progress(&self, progress: Progress) {
        self.set_progress(progress);
    }

    fn stopping(&self) -> bool {
        let stopping = self.host.stopping.load(Ordering::Relaxed);
        self.saw_stopping.store(stopping, Ordering::Relaxed);
        stopping
    }

    fn waits(&self, is_waiting: bool) {
        self.host.to_loop.send(Message::Event(Event::Waiting(self.start.attempt, is_waiting)));
    }

    async fn checkpoint(&self) -> Result<Option<Checkpoint>, ServiceError> {
        if self.start.number == 1 && !self.local().has_saved_checkpoint {
            return Ok(None);
        }
        let Some(attachment) = self.host.reader.attachment(&self.start.run, CHECKPOINT).await else { return Ok(None) };
        match stored::Checkpoint::decode(&attachment) {
            Some(stored::Checkpoint { revision, value }) => Ok(Some(Checkpoint { revision, value })),
            None => Err(ServiceError::Refused("the checkpoint in the store is damaged".to_owned())),
        }
    }

    async fn save_checkpoint(&self, value: Vec<u8>) -> Result<(), ServiceError> {
        self.local().has_saved_checkpoint = true;
        let checkpoint = stored::Checkpoint { revision: self.start.revision.to_string(), value };
        self.save(Item::Attach(checkpoint.attach(&self.start.run))).await
    }

    async fn state(&self, key: &str) -> Result<Option<Vec<u8>>, ServiceError> {
        let value = self.host.reader.record(state_id(&self.start.job, key)).await.map(|record| record.body);
        self.local().existing_keys.extend(value.is_some().then(|| key.to_owned()));
        Ok(value)
    }

    async fn save_state(&self, key: &str, value: Option<Vec<u8>>) -> Result<(), ServiceError> {
        let id = state_id(&self.start.job, key);
        let change = match value {
            Some(value) => {
                self.check_room_for(key).await?;
                self.local().existing_keys.insert(key.to_owned());
                // No write is conditional on a state record, so its version only tells who wrote it.
                Change::Put(Record::plain(id, Version(self.start.fence.cast_signed()), value))
            }
            None => {
                self.local().existing_keys.remove(key);
                Change::Delete(id)
            }
        };
        self.save(Item::Record(change)).await
    }

    async fn enqueue(&self, run: Enqueue) -> Result<String, ServiceError> {
        self.enqueue_run(run).await.map_err(|Failure(error)| error)
    }

    async fn cancel(&self, job: &str, key: &str) -> Result<(), ServiceError> {
        self.cancel_run(job, key).await.map_err(|Failure(error)| error)
    }

    async fn edit_schedule(&self, job: &str, key: &str, edit: ScheduleEdit) -> Result<bool, ServiceError> {
        self.edit_keyed(job, key, edit).await.map_err(|Failure(error)| error)
    }

    async fn schedule(&self, job: &str, key: &str) -> Result<Option<KeyedSchedule>, ServiceError> {
        self.read_keyed(job, key).await.map_err(|Failure(error)| error)
    }

    async fn schedules(
        &self,
        job: &str,
        prefix: &str,
        after: Option<&str>,
        limit: u32,
    ) -> Result<Vec<KeyedSchedule>, ServiceError> {
        self.list_keyed(job, prefix, after, limit).await.map_err(|Failure(error)| error)
    }
}
