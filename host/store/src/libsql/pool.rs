//! The sessions of one handle. Each serves one call at a time.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::failure::Failure;
use super::hrana::Request;
use super::session::{Server, Session};
use crate::StoreError;
use crate::sqlite::row::Row;

pub struct Pool {
    server: Arc<Server>,
    /// A stack, so that a quiet host keeps to one session. Each that is in recent use holds one of the server's
    /// connections, of which there are 128 by default.
    idle: Mutex<Vec<Session>>,
}

/// Unless it is forgotten it closes the idle sessions: what made one connection hang has likely hit them all.
struct Suspicion<'a>(&'a Pool);

impl Drop for Suspicion<'_> {
    fn drop(&mut self) {
        self.0.idle().clear();
    }
}

impl Pool {
    pub fn new(server: Server) -> Pool {
        Pool { server: Arc::new(server), idle: Mutex::default() }
    }

    /// A session returns to the pool only with a whole reply, so a dropped call takes its connection along.
    pub async fn send(&self, request: Request<'_>) -> Result<Vec<Row>, Failure> {
        let idle = self.idle().pop();
        let mut session = idle.unwrap_or_else(|| Session::new(self.server.clone()));

        let suspicion = Suspicion(self);
        let answer = session.send(request).await;
        if !answer.as_ref().is_err_and(Failure::is_fatal) {
            std::mem::forget(suspicion);
            self.idle().push(session);
        }
        answer
    }

    pub fn explain(&self, failure: Failure) -> StoreError {
        failure.explain(&self.server.address.token)
    }

    fn idle(&self) -> MutexGuard<'_, Vec<Session>> {
        self.idle.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
