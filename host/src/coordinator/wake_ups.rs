//! Carries wake-ups between the store and the node.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use tokio::sync::mpsc;
use tokio::time::sleep;
use tracing::debug;
use wasmcron_model::Name;
use wasmcron_protocol::{Event, Idling};
use wasmcron_store::Store;

use super::{LoopSender, Message};
use crate::control::wake_ups_in_process;

/// A connection that only listens cannot tell that it has gone dead, so it is opened anew after this long.
const RENEW_AFTER: Duration = Duration::from_secs(300);
const RETRY_AFTER: Duration = Duration::from_secs(10);
/// Past this backlog a job is left to the polls.
const MAX_WAITING: usize = 1_024;

/// Wakes other hosts.
pub struct Waker(mpsc::Sender<Name>);

impl Waker {
    /// Also begins to listen. Call it on the runtime that `store` belongs to. On a store that `is_metered`, the host
    /// rests although no wake-up can reach it.
    pub fn start(store: Arc<dyn Store>, is_metered: bool, to_loop: LoopSender) -> Waker {
        if is_metered {
            to_loop.send(Message::Event(Event::Idling(Idling::RestsRegardless)));
        }
        let (sender, jobs) = mpsc::channel(MAX_WAITING);
        tokio::spawn(send(store.clone(), jobs));
        tokio::spawn(listen(store, to_loop));
        Waker(sender)
    }

    pub fn wake(&self, job: Name) {
        let _ = self.0.try_send(job);
    }
}

async fn send(store: Arc<dyn Store>, mut jobs: mpsc::Receiver<Name>) {
    let mut batch = Vec::new();
    while jobs.recv_many(&mut batch, MAX_WAITING).await > 0 {
        for job in BTreeSet::from_iter(batch.drain(..)) {
            let _ = store.wake(&job).await;
        }
    }
}

/// While the store brings wake-ups, they include this process's own.
async fn listen(store: Arc<dyn Store>, to_loop: LoopSender) {
    let mut pause = Duration::ZERO;
    loop {
        let opening = async {
            sleep(pause).await;
            loop {
                match store.listen().await {
                    Ok(Some(jobs)) => return jobs,
                    Ok(None) => sleep(RENEW_AFTER).await,
                    Err(error) => {
                        debug!(%error, "wake-ups from other processes wait for a poll for now");
                        sleep(RETRY_AFTER).await;
                    }
                }
            }
        };
        let jobs = tokio::select! {
            jobs = opening => jobs,
            () = listen_in_process(&to_loop) => return,
        };
        to_loop.send(Message::Event(Event::Idling(Idling::RestsUntilWoken)));
        let forward = jobs.for_each(|job| {
            to_loop.send(Message::Event(Event::Woken(job.into())));
            std::future::ready(())
        });
        let has_broken = tokio::time::timeout(RENEW_AFTER, forward).await.is_ok();
        to_loop.send(Message::Event(Event::Idling(Idling::Polls)));
        pause = if has_broken { RETRY_AFTER } else { Duration::ZERO };
    }
}

async fn listen_in_process(to_loop: &LoopSender) {
    let mut jobs = wake_ups_in_process();
    while !jobs.is_closed() {
        if let Ok(job) = jobs.recv().await {
            to_loop.send(Message::Event(Event::Messages(job.into())));
        }
    }
}
