//! Carries the node's requests to the store, and the replies back.

use std::sync::Arc;

use tokio::sync::mpsc;
use tracing::debug;
use wasmcron_attempt::uptime;
use wasmcron_model::{Retention, Write};
use wasmcron_protocol::{Event, Reply, Request, RequestId, StoreFailed, Verdict};
use wasmcron_store::{Store, StoreError};

use super::{LoopSender, Message, RequestKind};
use crate::control::read;
use crate::metrics::METRICS;

const PRUNE_BATCH: usize = 256;
/// Past this backlog a job goes unpruned until it next asks.
const MAX_PRUNES_WAITING: usize = 100_000;

pub struct Requests {
    store: Arc<dyn Store>,
    to_loop: LoopSender,
    prunes: mpsc::Sender<Retention>,
}

impl Requests {
    pub fn new(store: Arc<dyn Store>, to_loop: LoopSender) -> Requests {
        let (prunes, waiting) = mpsc::channel(MAX_PRUNES_WAITING);
        tokio::spawn(prune(store.clone(), waiting));
        Requests { store, to_loop, prunes }
    }

    pub fn ask(&self, id: RequestId, request: Request) {
        let (store, to_loop) = (self.store.clone(), self.to_loop.clone());
        tokio::spawn(async move {
            let (began, is_probe) = (uptime(), matches!(request, Request::Probe(_)));
            let (kind, reply) = perform(&*store, request, &to_loop).await;
            METRICS.store_answered(kind.as_str(), uptime() - began, reply.is_ok());
            // A probe writes nothing, so a store whose disk is full answers it, and is not back for that.
            if !is_probe {
                to_loop.send(Message::StoreAnswered(kind, reply.as_ref().map(drop).map_err(Clone::clone)));
            }
            to_loop.send(Message::Event(Event::Replied(id, reply.map_err(|_| StoreFailed))));
        });
    }

    pub fn prune(&self, retention: Retention) {
        let _ = self.prunes.try_send(retention);
    }
}

async fn perform(
    store: &dyn Store,
    request: Request,
    to_loop: &LoopSender,
) -> (RequestKind, Result<Reply, StoreError>) {
    match request {
        Request::Poll(poll) => {
            (RequestKind::Poll, store.poll(poll).await.map(|it| Reply::Snapshot(it, jiff::Timestamp::now().into())))
        }
        Request::Commit(writes) => {
            let verdicts = commit(store, &writes, |error| to_loop.send(Message::StoreFull(error))).await;
            let took_room = |(write, verdict): (&Write, &Verdict)| !write.uses_reserve && *verdict == Verdict::Won;
            if writes.iter().zip(verdicts.iter().flatten()).any(took_room) {
                to_loop.send(Message::StoreHasRoom);
            }
            (RequestKind::Write, verdicts.map(Reply::Verdicts))
        }
        Request::Probe(write) => (RequestKind::Write, commit(store, &[write], drop).await.map(Reply::Verdicts)),
        Request::Read(query) => (RequestKind::Read, read(store, &query).await.map(Reply::Found)),
    }
}

/// Halves a batch that is rejected until each write that is at fault stands alone, so that it holds up no other.
/// A write that had landed all the same loses when it is sent again, which the node takes as it takes a lost reply.
pub async fn commit(store: &dyn Store, writes: &[Write], on_full: impl Fn(String)) -> Result<Vec<Verdict>, StoreError> {
    let (mut verdicts, mut parts) = (Vec::with_capacity(writes.len()), vec![writes]);
    while let Some(part) = parts.pop() {
        match store.commit(part).await {
            Err(StoreError::Rejected(reason)) if part.len() == 1 => verdicts.push(Verdict::Rejected(reason)),
            Err(StoreError::Rejected(_)) => {
                let (first, second) = part.split_at(part.len() / 2);
                parts.extend([second, first]);
            }
            Err(StoreError::Full(error)) => {
                verdicts.extend(part.iter().map(|_| Verdict::Full));
                on_full(error);
            }
            won => verdicts.extend(won?.into_iter().map(Verdict::from)),
        }
    }
    Ok(verdicts)
}

/// Prunes one batch at a time, so that pruning never crowds out a claim.
async fn prune(store: Arc<dyn Store>, mut waiting: mpsc::Receiver<Retention>) {
    let mut batch = Vec::new();
    while waiting.recv_many(&mut batch, PRUNE_BATCH).await > 0 {
        if let Err(error) = store.prune(&batch).await {
            debug!(%error, "history stays unpruned for now");
        }
        batch.clear();
    }
}
