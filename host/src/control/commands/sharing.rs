//! Lets the requests for one job that come while a commit is in flight share the next one.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

/// The requests that wait for a commit. A job is listed for as long as a task serves it.
pub struct Shared<T>(Arc<Mutex<HashMap<String, Vec<T>>>>);

impl<T> Default for Shared<T> {
    fn default() -> Shared<T> {
        Shared(Arc::default())
    }
}

impl<T> Clone for Shared<T> {
    fn clone(&self) -> Shared<T> {
        Shared(self.0.clone())
    }
}

impl<T> Shared<T> {
    fn lock(&self) -> MutexGuard<'_, HashMap<String, Vec<T>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Tells whether the job needs a task to serve it.
    pub fn push(&self, job: &str, request: T) -> bool {
        let mut jobs = self.lock();
        let is_new = !jobs.contains_key(job);
        jobs.entry(job.to_owned()).or_default().push(request);
        is_new
    }

    pub fn has_waiting(&self, job: &str) -> bool {
        self.lock().get(job).is_some_and(|waiting| !waiting.is_empty())
    }

    /// With no request left, the job's task must end.
    pub fn take(&self, job: &str) -> Option<Vec<T>> {
        let mut jobs = self.lock();
        let waiting = jobs.get_mut(job).map(std::mem::take).filter(|waiting| !waiting.is_empty());
        if waiting.is_none() {
            jobs.remove(job);
        }
        waiting
    }
}
