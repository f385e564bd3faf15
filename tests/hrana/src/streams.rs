//! Streams: database connections that a client keeps from one request to the next by passing on a baton.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use serde_json::json;

use crate::Settings;
use crate::http::Rejection;
use crate::sqlite::Database;

const MAX_OPEN: usize = 128;

/// A cursor gives out its baton before it has run, so the next request may have to wait for the database.
pub type Stream = Arc<Mutex<Database>>;

/// By the one baton that is valid for each.
#[derive(Default)]
pub struct Streams(Mutex<HashMap<String, Waiting>>);

struct Waiting {
    /// `None` once it has expired.
    stream: Option<Stream>,
    until: Instant,
}

impl Streams {
    /// Uses the baton up. Without one it opens a stream.
    pub fn take(&self, baton: Option<&str>, settings: &Settings) -> Result<Stream, Rejection> {
        let is_full = self.open() >= MAX_OPEN;
        let Some(baton) = baton else {
            return match is_full {
                true => Err(Rejection::error(429, "Timed out while opening database connection")),
                false => Ok(Arc::new(Mutex::new(Database::open(settings)))),
            };
        };
        let waiting = self.0.lock().unwrap().remove(baton).ok_or(Rejection::violation("Received an invalid baton"))?;
        let expired = json!({ "message": "The stream has expired due to inactivity", "code": "STREAM_EXPIRED" });
        waiting.stream.ok_or(Rejection::violation(expired))
    }

    /// Returns the next baton.
    pub fn keep(&self, stream: Stream, settings: &Settings) -> String {
        let baton = format!("{:032x}", fastrand::u128(..));
        let waiting = Waiting { stream: Some(stream), until: Instant::now() + settings.stream_expiry };
        self.0.lock().unwrap().insert(baton.clone(), waiting);
        baton
    }

    /// Closes the streams that have expired, which rolls them back, and counts the others that wait.
    pub fn open(&self) -> usize {
        let mut all = self.0.lock().unwrap();
        all.values_mut().filter(|waiting| waiting.until <= Instant::now()).for_each(|waiting| waiting.stream = None);
        all.values().filter(|waiting| waiting.stream.is_some()).count()
    }
}
