//! An attempt's wait for what all attempts share. It is the host that is short of it, so the wait does not count toward
//! the job's timeout.

use std::sync::Arc;

use super::pool::{Share, Turn};
use crate::{Deadlines, Services};

#[derive(Clone)]
pub struct Waiting {
    pub deadlines: Deadlines,
    pub services: Arc<dyn Services>,
}

impl Waiting {
    /// Tells whether it had to wait.
    pub async fn grow(&self, share: &mut Share, size: u64) -> bool {
        let Some(turn) = share.grow_to(size) else { return false };
        self.wait(turn).await;
        true
    }

    async fn wait(&self, turn: Turn) {
        self.services.waits(true);
        let _ = self.deadlines.untimed(turn).await;
        self.services.waits(false);
    }
}
