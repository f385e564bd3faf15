//! Lets the requests for one job that come while a commit is in flight share the next one.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tokio::sync::{mpsc, oneshot};

/// A client that sends one request after another finds the task still there, with all that it has read.
const LINGER: Duration = Duration::from_millis(2);

pub type Request<Q, A> = (Q, oneshot::Sender<A>);
type Senders<Q, A> = HashMap<String, mpsc::UnboundedSender<Request<Q, A>>>;

/// A job is listed for as long as a task serves it.
pub struct Shared<Q, A>(Arc<Mutex<Senders<Q, A>>>);

/// The requests of one job, as its task gets them.
pub struct Requests<Q, A> {
    pub job: String,
    shared: Shared<Q, A>,
    waiting: mpsc::UnboundedReceiver<Request<Q, A>>,
}

impl<Q, A> Default for Shared<Q, A> {
    fn default() -> Shared<Q, A> {
        Shared(Arc::default())
    }
}

impl<Q, A> Clone for Shared<Q, A> {
    fn clone(&self) -> Shared<Q, A> {
        Shared(self.0.clone())
    }
}

impl<Q, A> Shared<Q, A> {
    fn lock(&self) -> MutexGuard<'_, Senders<Q, A>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// `serve` makes the job's task if it has none. The task must answer each request, until there are no more.
    pub async fn ask<F>(&self, job: &str, question: Q, serve: impl FnOnce(Requests<Q, A>) -> F) -> A
    where
        F: Future<Output = ()> + Send + 'static,
    {
        let (answer, answered) = oneshot::channel();
        let start = || {
            let (sender, waiting) = mpsc::unbounded_channel();
            tokio::spawn(serve(Requests { job: job.to_owned(), shared: self.clone(), waiting }));
            sender
        };
        drop(self.lock().entry(job.to_owned()).or_insert_with(start).send((question, answer)));
        answered.await.expect("the task answers each request")
    }
}

impl<Q, A> Requests<Q, A> {
    pub fn is_empty(&self) -> bool {
        self.waiting.is_empty()
    }

    /// All the requests that wait. `None` ends the task.
    pub async fn take(&mut self) -> Option<Vec<Request<Q, A>>> {
        let mut taken = Vec::new();
        while tokio::time::timeout(LINGER, self.waiting.recv_many(&mut taken, usize::MAX)).await.is_err() {
            let mut jobs = self.shared.lock();
            if self.waiting.is_empty() {
                jobs.remove(&self.job);
                return None;
            }
        }
        Some(taken)
    }
}
