//! How attempts write to other jobs. A thousand of them may enqueue at once, so their writes share commits: one is in
//! flight at a time, which leaves the store's other connections to the node.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{mpsc, oneshot};
use wasmcron_attempt::{Lease, ServiceError};
use wasmcron_model::{Snapshot, Write};
use wasmcron_protocol::client::Connection;
use wasmcron_protocol::stored::Unreadable;
use wasmcron_protocol::{Found, Read, Refusal, Verdict};
use wasmcron_store::Store;

use super::Host;
use super::reader::RETRY_AFTER;
use crate::control::random_token;
use crate::coordinator::requests::commit;

const WRITES_PER_COMMIT: usize = 256;
/// A commit takes on no further write once it is past this size.
const BYTES_PER_COMMIT: usize = 512 << 10;

/// A write that waits for its turn. It gets no verdict if the store does not answer, or if the lease is lost first.
struct Queued {
    write: Write,
    lease: Lease,
    verdict: oneshot::Sender<Verdict>,
}

pub struct Writer(mpsc::UnboundedSender<Queued>);

impl Writer {
    /// Call it on the runtime that `store` belongs to.
    pub fn new(store: Arc<dyn Store>) -> Writer {
        let (sender, queue) = mpsc::unbounded_channel();
        tokio::spawn(commit_queued(store, queue));
        Writer(sender)
    }
}

async fn commit_queued(store: Arc<dyn Store>, mut queue: mpsc::UnboundedReceiver<Queued>) {
    let mut waiting: Vec<Queued> = Vec::new();
    while !waiting.is_empty() || queue.recv_many(&mut waiting, WRITES_PER_COMMIT).await > 0 {
        waiting.retain(|queued| queued.lease.is_held() && !queued.verdict.is_closed());
        // Two attempts may use the same key, and the writes of a commit must name distinct records.
        let (mut named, mut bytes) = (HashSet::new(), 0);
        let fits = |queued: &mut Queued| {
            let fits = bytes <= BYTES_PER_COMMIT && named.insert(queued.write.change.id().clone());
            bytes += if fits { queued.write.size() } else { 0 };
            fits
        };
        let (writes, senders): (Vec<_>, Vec<_>) = waiting.extract_if(.., fits).map(|it| (it.write, it.verdict)).unzip();
        for (sender, verdict) in senders.into_iter().zip(commit(&*store, &writes, drop).await.unwrap_or_default()) {
            let _ = sender.send(verdict);
        }
    }
}

/// The store, as the protocol's client uses it for an attempt. Like a save, each request waits out a store that is
/// away or full, and none is sent once the lease is lost.
pub struct AttemptConnection<'a> {
    pub host: &'a Host,
    pub lease: &'a Lease,
}

#[derive(Clone)]
pub struct Failure(pub ServiceError);

impl From<Refusal> for Failure {
    fn from(refusal: Refusal) -> Failure {
        Failure(ServiceError::Refused(refusal.to_string()))
    }
}

impl From<Unreadable> for Failure {
    fn from(unreadable: Unreadable) -> Failure {
        Failure(ServiceError::Refused(unreadable.to_string()))
    }
}

impl AttemptConnection<'_> {
    async fn while_held<T>(&self, request: impl Future<Output = T>) -> Result<T, Failure> {
        tokio::select! {
            biased;
            () = self.lease.lost() => Err(Failure(ServiceError::Superseded)),
            answer = request => Ok(answer),
        }
    }

    async fn commit_one(&self, write: Write) -> Result<bool, Failure> {
        loop {
            let (verdict, answer) = oneshot::channel();
            let _ = self.host.writer.0.send(Queued { write: write.clone(), lease: self.lease.clone(), verdict });
            match self.while_held(answer).await? {
                Ok(Verdict::Won) => return Ok(true),
                Ok(Verdict::Lost) => return Ok(false),
                Ok(Verdict::Rejected(reason)) => return Err(Failure(ServiceError::Refused(reason))),
                Ok(Verdict::Full) | Err(_) => tokio::time::sleep(RETRY_AFTER).await,
            }
        }
    }
}

impl Connection for AttemptConnection<'_> {
    type Error = Failure;

    async fn snapshot(&self) -> Result<Snapshot, Failure> {
        self.while_held(self.host.reader.snapshot()).await
    }

    async fn read(&self, query: Read) -> Result<Found, Failure> {
        self.while_held(self.host.reader.find(query)).await
    }

    async fn commit(&self, writes: Vec<Write>) -> Result<Vec<bool>, Failure> {
        futures_util::future::try_join_all(writes.into_iter().map(|write| self.commit_one(write))).await
    }

    async fn sleep(&self, duration: Duration) {
        tokio::time::sleep(duration).await;
    }

    fn token(&self) -> u64 {
        random_token()
    }
}
