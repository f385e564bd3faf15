//! What attempts read from the store. A thousand of them may ask at once, of a store that is far away, so their
//! reads share round trips where they can.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::{Arc, Mutex, PoisonError, Weak};
use std::time::Duration;

use futures_util::future::join_all;
use tokio::runtime::Handle;
use tokio::sync::{OnceCell, mpsc, oneshot};
use wasmcron_model::{Attachment, Name, Poll, Record, RecordId, RunId, Snapshot};
use wasmcron_protocol::stored::{INPUT, INPUT_ERROR, state_id};
use wasmcron_protocol::{Found, Read};
use wasmcron_store::{Store, StoreError};

pub const RETRY_AFTER: Duration = Duration::from_millis(250);
const RECORDS_PER_READ: usize = 64;

type Wanted = (RecordId, oneshot::Sender<Option<Record>>);

/// Each read waits out a store that is away. If that takes too long, the lease or the timeout ends the attempt.
pub struct Reader {
    store: Arc<dyn Store>,
    /// Store calls run there, where busy handlers cannot hold up a connection.
    runtime: Handle,
    records: mpsc::UnboundedSender<Wanted>,
    inputs: InFlight<RunId, Input>,
    key_counts: InFlight<Name, u64>,
}

/// A run's input if it has one, or why it cannot have it.
type Input = Result<Option<String>, String>;

impl Reader {
    /// Call it on the runtime that `store` belongs to.
    pub fn new(store: Arc<dyn Store>) -> Reader {
        let (records, wanted) = mpsc::unbounded_channel();
        tokio::spawn(read_records(store.clone(), wanted));
        Reader {
            store,
            runtime: Handle::current(),
            records,
            inputs: InFlight::default(),
            key_counts: InFlight::default(),
        }
    }

    pub async fn record(&self, id: RecordId) -> Option<Record> {
        loop {
            let (answer, record) = oneshot::channel();
            let _ = self.records.send((id.clone(), answer));
            match record.await {
                Ok(record) => return record,
                Err(_) => tokio::time::sleep(RETRY_AFTER).await,
            }
        }
    }

    pub async fn find(&self, query: Read) -> Found {
        if let Read::Get(ids) = query {
            return Found::records(join_all(ids.into_iter().map(|id| self.record(id))).await.into_iter().flatten());
        }
        let read = |store: Arc<dyn Store>| {
            let query = query.clone();
            async move { crate::control::read(&*store, &query).await }
        };
        self.read(read).await
    }

    pub async fn snapshot(&self) -> Snapshot {
        self.read(|store: Arc<dyn Store>| async move { store.poll(Poll { offset: 0, limit: 0 }).await }).await
    }

    /// The error says why the store takes no further runs.
    pub async fn require_room(&self) -> Result<(), String> {
        let ask = |store: Arc<dyn Store>| async move {
            match store.require_room().await {
                Err(StoreError::Full(why)) => Ok(Err(why)),
                answer => answer.map(Ok),
            }
        };
        self.read(ask).await
    }

    /// The first whose name starts with `name`.
    pub async fn attachment(&self, run: &RunId, name: &'static str) -> Option<Attachment> {
        let read = |store: Arc<dyn Store>| {
            let run = run.clone();
            async move { store.attachments(&run, name, None).await }
        };
        self.read(read).await.into_iter().next()
    }

    /// All shards of a run share the input of the first.
    pub async fn input(&self, first: &RunId, is_sharded: bool) -> Input {
        let row = |store: Arc<dyn Store>| {
            let first = first.clone();
            async move { store.run(&first).await }
        };
        let text = |attachment: Attachment| String::from_utf8_lossy(&attachment.body).into_owned();
        let read = async {
            match self.attachment(first, INPUT).await {
                Some(error) if error.name == INPUT_ERROR => Err(text(error)),
                None if is_sharded && self.read(row).await.is_none() => Err(format!(
                    "the run's input was pruned with run {first}, its shard 0; raise `history` in the job file"
                )),
                input => Ok(input.map(text)),
            }
        };
        if is_sharded { self.inputs.share(first, read).await } else { read.await }
    }

    /// How many keys a job's state had a moment ago.
    pub async fn key_count(&self, job: &Name) -> u64 {
        let count = |store: Arc<dyn Store>| {
            let all = state_id(job, "");
            async move { store.count(all.kind, &all.key).await }
        };
        self.key_counts.share(job, self.read(count)).await
    }

    async fn read<T, F>(&self, read: impl Fn(Arc<dyn Store>) -> F) -> T
    where
        T: Send + 'static,
        F: Future<Output = Result<T, StoreError>> + Send + 'static,
    {
        loop {
            if let Ok(Ok(value)) = self.runtime.spawn(read(self.store.clone())).await {
                return value;
            }
            tokio::time::sleep(RETRY_AFTER).await;
        }
    }
}

/// Sends one read at a time, for all that was asked for meanwhile. A read that fails drops its senders.
async fn read_records(store: Arc<dyn Store>, mut wanted: mpsc::UnboundedReceiver<Wanted>) {
    let mut batch: Vec<Wanted> = Vec::new();
    while wanted.recv_many(&mut batch, RECORDS_PER_READ).await > 0 {
        batch.retain(|(_, answer)| !answer.is_closed());
        let mut ids: Vec<RecordId> = batch.iter().map(|(id, _)| id.clone()).collect();
        ids.sort_unstable();
        ids.dedup();
        if let Ok(found) = store.get(&ids).await {
            let found: HashMap<RecordId, Option<Record>> = ids.into_iter().zip(found).collect();
            for (id, answer) in batch.drain(..) {
                let _ = answer.send(found.get(&id).cloned().flatten());
            }
        }
        batch.clear();
    }
}

/// The reads that are on their way. Whoever wants the same meanwhile takes their answer.
struct InFlight<K, V>(Mutex<HashMap<K, Weak<OnceCell<V>>>>);

impl<K, V> Default for InFlight<K, V> {
    fn default() -> InFlight<K, V> {
        InFlight(Mutex::default())
    }
}

impl<K: Clone + Eq + Hash, V: Clone> InFlight<K, V> {
    async fn share(&self, key: &K, read: impl Future<Output = V>) -> V {
        self.join(key).get_or_init(|| read).await.clone()
    }

    fn join(&self, key: &K) -> Arc<OnceCell<V>> {
        let mut reads = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(read) = reads.get(key).and_then(Weak::upgrade).filter(|read| !read.initialized()) {
            return read;
        }
        // Reads that are over go before the map would grow.
        if reads.len() == reads.capacity() {
            reads.retain(|_, read| read.strong_count() > 0);
        }
        let read = Arc::default();
        reads.insert(key.clone(), Arc::downgrade(&read));
        read
    }
}
