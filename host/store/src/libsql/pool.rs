//! The sessions of one handle. Each serves one call at a time.

use std::panic::AssertUnwindSafe;
use std::sync::{Mutex, MutexGuard, PoisonError};

use futures_util::FutureExt;
use libsql::Database;

use super::failure::Failure;
use super::session::{Request, Session};
use crate::sqlite::row::Row;

pub struct Pool {
    database: Database,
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
    pub fn new(database: Database) -> Pool {
        Pool { database, idle: Mutex::default() }
    }

    /// A session returns to the pool only with a whole reply, so a dropped call takes its connection along.
    pub async fn send(&self, request: Request<'_>) -> Result<Vec<Row>, Failure> {
        let idle = self.idle().pop();
        let mut session = idle.map_or_else(|| self.database.connect().map(Session::new), Ok)?;

        let suspicion = Suspicion(self);
        // The client panics on an error page that is not UTF-8.
        let answer = AssertUnwindSafe(session.send(request)).catch_unwind().await;
        let answer = answer.unwrap_or_else(|_| Err(Failure::Broken("the reply could not be read".to_owned())));
        if !answer.as_ref().is_err_and(Failure::is_fatal) {
            std::mem::forget(suspicion);
            self.idle().push(session);
        }
        answer
    }

    fn idle(&self) -> MutexGuard<'_, Vec<Session>> {
        self.idle.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
