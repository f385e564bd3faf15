//! The thread that keeps a replica, so that no caller's runtime can hold up another's.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::time::{Instant, sleep_until};

use super::join::join;
use super::outage::Outage;
use super::pending::Request;
use super::replica::Replica;
use super::session::Session;
use super::wire::{Server, unless_stalled};
use crate::{Result, StoreError};

/// A stream that another host is just creating may fail its first readers.
const PAUSES_BETWEEN_JOINS: [Duration; 3] =
    [Duration::from_millis(50), Duration::from_millis(250), Duration::from_millis(750)];
/// In an outage, a call waits at most this long for the next attempt. Otherwise it fails at once with the latest cause,
/// which its timeout would hide.
const LONGEST_WAIT: Duration = Duration::from_millis(250);

/// By namespace. The clones of a URL share these, so that a host holds one replica however often it opens its store,
/// and a load that outlasts one attempt to open serves the next.
#[derive(Clone, Default)]
pub struct Workers(Arc<Mutex<BTreeMap<String, Worker>>>);

/// The thread ends with the last of these. Each caller waits for its answer, which bounds the queue.
#[derive(Clone)]
pub struct Worker(UnboundedSender<Request>);

struct Thread<S> {
    server: S,
    calls: UnboundedReceiver<Request>,
    /// Outlives a connection.
    replica: Option<Replica>,
    outage: Option<Outage>,
}

impl Workers {
    pub(super) fn get_or_start<S: Server>(&self, url: &str, namespace: &str) -> Result<Worker> {
        let mut workers = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if !workers.contains_key(namespace) {
            workers.insert(namespace.to_owned(), Worker::start(S::new(url, namespace)?)?);
        }
        Ok(workers[namespace].clone())
    }
}

impl Worker {
    fn start(server: impl Server) -> Result<Worker> {
        let (sender, calls) = unbounded_channel();
        let thread = Thread { server, calls, replica: None, outage: None };
        // A runtime must not be dropped within another, as it would be here if the thread could not start.
        let run = || {
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
            runtime.map(|runtime| runtime.block_on(thread.run()))
        };
        std::thread::Builder::new().name("replica".into()).spawn(run).map_err(no_resources)?;
        Ok(Worker(sender))
    }

    pub fn send(&self, call: Request) {
        let _ = self.0.send(call);
    }
}

impl<S: Server> Thread<S> {
    /// Connects only when there is a call.
    async fn run(mut self) {
        while let Some(call) = self.calls.recv().await {
            if let Some(Outage { cause, retry_at, .. }) = &self.outage {
                if *retry_at > Instant::now() + LONGEST_WAIT {
                    let _ = call.reply.send(Err(cause.clone()));
                    continue;
                }
                sleep_until(*retry_at).await;
            }
            if call.reply.is_closed() {
                continue;
            }
            let Err(error) = self.connect_and_serve(call).await else { continue };
            if matches!(error, StoreError::Refused(_) | StoreError::Absent(_)) {
                // A damaged message may have been applied in part.
                self.replica = None;
            }
            // A missing stream is no outage: the next call may be the one that creates it.
            let is_outage = !matches!(error, StoreError::Absent(_));
            self.outage = is_outage.then(|| Outage::after(self.outage.take(), error));
        }
    }

    async fn connect_and_serve(&mut self, call: Request) -> Result<()> {
        let mut pauses = PAUSES_BETWEEN_JOINS.iter().copied().take(if self.outage.is_some() { 0 } else { usize::MAX });
        let error = loop {
            let mut wire = match unless_stalled(self.server.connect(call.is_host)).await {
                Ok(wire) => wire,
                Err(error) => break error,
            };
            let joined = match join(&mut *wire, &mut self.replica).await {
                Ok(joined) => unless_stalled(wire.measure()).await.map(|space| (joined, space)),
                Err(error) => Err(error),
            };
            match (joined, &mut self.replica, pauses.next()) {
                (Ok(((feed, has_clock), space)), replica, _) => {
                    self.outage = None;
                    let session = Session::new(wire, feed, replica.get_or_insert_default(), has_clock, space);
                    return session.serve(call, &mut self.calls).await;
                }
                (Err(StoreError::Unavailable(_)), _, Some(pause)) => tokio::time::sleep(pause).await,
                (Err(error), ..) => break error,
            }
        };
        self.fail(call, &error);
        Err(error)
    }

    /// Also fails the calls that have queued up, unless one of them could create what is missing.
    fn fail(&mut self, call: Request, error: &StoreError) {
        let count = if matches!(error, StoreError::Absent(_)) { 0 } else { self.calls.len() };
        for call in std::iter::from_fn(|| self.calls.try_recv().ok()).take(count).chain([call]) {
            let _ = call.reply.send(Err(error.clone()));
        }
    }
}

fn no_resources(error: std::io::Error) -> StoreError {
    StoreError::Unavailable(format!("cannot start its replica ({error}); raise the limits on threads and open files"))
}
