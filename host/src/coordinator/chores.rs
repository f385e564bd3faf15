//! The work that the node hands over because it takes many requests. The node asks again for whatever is dropped here.

use std::collections::HashSet;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use tokio::sync::Semaphore;
use tracing::{debug, warn};
use wasmcron_model::{Name, Record, Time};

use crate::control::{Control, Error, Result};

/// Each chore has one request in flight, so this many leave the store to the node.
const MAX_MAINTAINED: usize = 4;
/// A name rests after its turn, so that one which waits for a long attempt lets the others have theirs.
const REST: Duration = Duration::from_millis(500);
const REST_AFTER_ERROR: Duration = Duration::from_secs(10);

pub struct Chores {
    control: Control,
    expiring: Arc<Semaphore>,
    maintaining: Arc<Semaphore>,
    /// The jobs and the orders that are being worked on, or that rest.
    busy: Arc<Mutex<HashSet<(&'static str, Name)>>>,
}

impl Chores {
    pub fn new(control: Control) -> Chores {
        let [expiring, maintaining] = [1, MAX_MAINTAINED].map(|count| Arc::new(Semaphore::new(count)));
        Chores { control, expiring, maintaining, busy: Arc::default() }
    }

    pub fn expire(&self, records: Vec<Record>, now: Time) {
        let Ok(turn) = self.expiring.clone().try_acquire_owned() else { return };
        let client = self.control.client();
        tokio::spawn(async move {
            if let Err(error) = client.expire(records, now).await {
                debug!(%error, "expired records stay for now");
                tokio::time::sleep(REST_AFTER_ERROR).await;
            }
            drop(turn);
        });
    }

    pub fn maintain(&self, job: Name) {
        let (client, name) = (self.control.client(), job.clone());
        self.take_turn("job", job, async move { client.maintain(&name).await });
    }

    pub fn finish_order(&self, key: Name) {
        let (client, name) = (self.control.client(), key.clone());
        self.take_turn("order", key, async move { client.finish_order(&name).await.map(drop) });
    }

    fn take_turn(&self, noun: &'static str, name: Name, chore: impl Future<Output = Result<()>> + Send + 'static) {
        let Ok(turn) = self.maintaining.clone().try_acquire_owned() else { return };
        if !self.busy.lock().unwrap_or_else(PoisonError::into_inner).insert((noun, name.clone())) {
            return;
        }
        let busy = self.busy.clone();
        tokio::spawn(async move {
            let result = chore.await;
            drop(turn);
            match &result {
                Ok(()) => {}
                // The host has logged already that its store is away or full.
                Err(error @ (Error::Store(_) | Error::Unconfirmed(_))) => debug!(%error, "{noun} {name} waits"),
                Err(error) => warn!(%error, "cannot finish what is left to do for {noun} {name} for now"),
            }
            tokio::time::sleep(if result.is_ok() { REST } else { REST_AFTER_ERROR }).await;
            busy.lock().unwrap_or_else(PoisonError::into_inner).remove(&(noun, name));
        });
    }
}
