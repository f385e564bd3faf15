//! One attempt's log, checkpoint and state. Reads go straight to the store. Writes go through the
//! node, which lets them land only while the attempt is its run's latest.

use std::collections::HashSet;
use std::convert::Infallible;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use async_trait::async_trait;
use tokio::runtime::Handle;
use tokio::sync::{Notify, oneshot};
use tracing::info;
use wasmcron_model::{Attachment, Change, Item, Record, Time, Version};
use wasmcron_protocol::stored::{self, CHECKPOINT, INPUT, LogEntry, state_id};
use wasmcron_protocol::{Event, Save, Start};
use wasmcron_sandbox::{Checkpoint, LogLine, ServiceError, Services, uptime};
use wasmcron_store::{Store, StoreError};

use super::{Mailbox, Message};

const MAX_STATE_KEYS: u64 = 1_000;

/// What all the attempts of a host share.
pub struct Host {
    pub store: Arc<dyn Store>,
    /// Store calls run there, where busy handlers cannot hold up a connection.
    pub store_runtime: Handle,
    pub mailbox: Mailbox,
    pub stopping: AtomicBool,
}

pub struct AttemptServices {
    pub start: Start,
    host: Arc<Host>,
    /// What the store's clock read when [`uptime`] was zero.
    boot_time: Time,
    saw_stopping: AtomicBool,
    logged: Notify,
    memo: Mutex<Memo>,
}

#[derive(Default)]
struct Memo {
    unflushed: Vec<LogEntry>,
    pieces: u32,
    /// State keys that are known to count against the limit already.
    existing_keys: HashSet<String>,
}

impl AttemptServices {
    pub fn new(host: Arc<Host>, start: Start, now: Time) -> AttemptServices {
        let (saw_stopping, logged, memo) = Default::default();
        AttemptServices { start, host, boot_time: now - uptime(), saw_stopping, logged, memo }
    }

    pub fn saw_stopping(&self) -> bool {
        self.saw_stopping.load(Ordering::Relaxed)
    }

    pub async fn input(&self) -> Option<String> {
        self.attachment(INPUT).await.map(|input| String::from_utf8_lossy(&input.body).into_owned())
    }

    /// Lets `logs --follow` see lines soon, yet keeps a long attempt's log in few pieces.
    pub async fn keep_flushing_log(&self) -> Infallible {
        loop {
            self.logged.notified().await;
            let pieces = self.memo().pieces;
            tokio::time::sleep(Duration::from_millis(100) + Duration::from_millis(10) * pieces.min(1_000)).await;
            self.flush_log();
        }
    }

    pub fn flush_log(&self) {
        let mut memo = self.memo();
        if !memo.unflushed.is_empty() {
            memo.pieces += 1;
            let piece = LogEntry::attach(&memo.unflushed, &self.start.run, self.start.number, memo.pieces);
            memo.unflushed.clear();
            let save = Save { item: Item::Attach(piece), ticket: None };
            self.host.mailbox.send(Message::Event(Event::Save(self.start.attempt, save)));
        }
    }

    fn memo(&self) -> MutexGuard<'_, Memo> {
        self.memo.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Waits out a store that is away. If that takes too long, the lease ends the attempt.
    async fn read<T, F>(&self, read: impl Fn(Arc<dyn Store>) -> F) -> T
    where
        T: Send + 'static,
        F: Future<Output = Result<T, StoreError>> + Send + 'static,
    {
        loop {
            if let Ok(Ok(value)) = self.host.store_runtime.spawn(read(self.host.store.clone())).await {
                return value;
            }
            tokio::time::sleep(Duration::from_millis(250)).await;
        }
    }

    async fn attachment(&self, name: &'static str) -> Option<Attachment> {
        let read = |store: Arc<dyn Store>| {
            let run = self.start.run.clone();
            async move { store.attachments(&run, name, None).await }
        };
        self.read(read).await.into_iter().find(|attachment| attachment.name == name)
    }

    async fn save(&self, item: Item) -> Result<(), ServiceError> {
        let (answer, accepted) = oneshot::channel();
        self.host.mailbox.send(Message::Save(self.start.attempt, item, answer));
        if accepted.await == Ok(true) { Ok(()) } else { Err(ServiceError::Superseded) }
    }

    async fn check_room_for(&self, key: &str) -> Result<(), ServiceError> {
        if self.memo().existing_keys.contains(key) || self.state(key).await?.is_some() {
            return Ok(());
        }
        let count = |store: Arc<dyn Store>| {
            let all = state_id(&self.start.job, "");
            async move { store.count(all.kind, &all.key).await }
        };
        if self.read(count).await >= MAX_STATE_KEYS {
            return Err(ServiceError::Refused(format!(
                "a job's state holds at most {MAX_STATE_KEYS} keys; delete some"
            )));
        }
        Ok(())
    }
}

#[async_trait]
impl Services for AttemptServices {
    fn log(&self, LogLine { level, text }: LogLine) {
        info!(target: "handler", job = self.start.job, run = %self.start.run, "{level}: {text}");
        let entry =
            LogEntry { at: self.boot_time + uptime(), attempt: self.start.number, level: level.to_string(), text };
        self.memo().unflushed.push(entry);
        self.logged.notify_one();
    }

    fn stopping(&self) -> bool {
        let stopping = self.host.stopping.load(Ordering::Relaxed);
        self.saw_stopping.store(stopping, Ordering::Relaxed);
        stopping
    }

    async fn checkpoint(&self) -> Result<Option<Checkpoint>, ServiceError> {
        let Some(attachment) = self.attachment(CHECKPOINT).await else { return Ok(None) };
        match stored::Checkpoint::decode(&attachment) {
            Some(stored::Checkpoint { revision, value }) => Ok(Some(Checkpoint { revision, value })),
            None => Err(ServiceError::Refused("the checkpoint in the store is damaged".to_owned())),
        }
    }

    async fn save_checkpoint(&self, value: Vec<u8>) -> Result<(), ServiceError> {
        let checkpoint = stored::Checkpoint { revision: self.start.revision.clone(), value };
        self.save(Item::Attach(checkpoint.attach(&self.start.run))).await
    }

    async fn state(&self, key: &str) -> Result<Option<Vec<u8>>, ServiceError> {
        let get = |store: Arc<dyn Store>| {
            let id = state_id(&self.start.job, key);
            async move { store.get(&[id]).await }
        };
        let value = self.read(get).await.pop().flatten().map(|record| record.body);
        self.memo().existing_keys.extend(value.is_some().then(|| key.to_owned()));
        Ok(value)
    }

    async fn save_state(&self, key: &str, value: Option<Vec<u8>>) -> Result<(), ServiceError> {
        let id = state_id(&self.start.job, key);
        let change = match value {
            Some(value) => {
                self.check_room_for(key).await?;
                self.memo().existing_keys.insert(key.to_owned());
                // No write is conditional on a state record, so its version only tells who wrote it.
                Change::Put(Record::plain(id, Version(self.start.fence.cast_signed()), value))
            }
            None => {
                self.memo().existing_keys.remove(key);
                Change::Delete(id)
            }
        };
        self.save(Item::Record(change)).await
    }
}
