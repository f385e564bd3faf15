//! The file descriptors of one attempt, for its files and its connections, which it draws from the host's.
//!
//! The attempt's share grows to the most that it has held at once, and goes back when the attempt ends.

use std::future::pending;
use std::pin::pin;
use std::sync::Arc;

use futures_util::future::BoxFuture;
use tokio::sync::{Mutex, OwnedSemaphorePermit, Semaphore};
use wasmcron_net::Descriptors;

use super::pool::Share;

pub struct OpenFiles {
    /// The descriptors of the share that are not in use.
    free: Arc<Semaphore>,
    /// The share, and its size.
    share: Mutex<(Share, u64)>,
    limit: u64,
}

impl OpenFiles {
    /// `share` has `size` already, and `spare` of those are free.
    pub(crate) fn new(share: Share, size: u64, spare: u64, limit: u64) -> OpenFiles {
        let (free, limit) = (Arc::new(Semaphore::new(spare as usize)), limit.min(share.largest()));
        OpenFiles { free, share: Mutex::new((share, size)), limit }
    }

    /// Adds one descriptor to the share. At the limit it never returns, and the attempt has to close one of its own.
    async fn grow(&self) {
        let (share, size) = &mut *self.share.lock().await;
        if *size >= self.limit {
            return pending().await;
        }
        if let Some(turn) = share.grow_to(*size + 1) {
            let _ = turn.await;
        }
        *size += 1;
        self.free.add_permits(1);
    }
}

impl Descriptors for OpenFiles {
    fn take(&self) -> BoxFuture<'_, OwnedSemaphorePermit> {
        Box::pin(async {
            let mut free = pin!(self.free.clone().acquire_owned());
            loop {
                tokio::select! {
                    biased;
                    Ok(permit) = &mut free => return permit,
                    () = self.grow() => {}
                }
            }
        })
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use wasmcron_model::Name;

    use super::*;
    use crate::FairPool;

    fn attempt(pool: &Arc<FairPool>, limit: u64) -> OpenFiles {
        OpenFiles::new(pool.share(&Name::from("job"), limit), 0, 0, limit)
    }

    async fn waits(files: &OpenFiles) -> bool {
        tokio::time::timeout(Duration::from_millis(50), files.take()).await.is_err()
    }

    #[tokio::test]
    async fn an_attempt_waits_for_the_descriptors_of_another_and_reuses_its_own() {
        let pool = FairPool::new(7, String::new());
        let (first, second) = (attempt(&pool, 5), attempt(&pool, 5));
        let mut held = Vec::new();
        for _ in 0..5 {
            held.push(first.take().await);
        }
        assert!(waits(&first).await && waits(&second).await);

        held.pop();
        held.push(first.take().await);
        drop((held, first));

        let _both = (second.take().await, second.take().await);
    }
}
