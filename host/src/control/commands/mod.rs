//! What changes a job or a run. The protocol's client carries each command out; this module checks what was typed, and
//! shapes the answer.

mod backfill;
mod cancel;
mod pause;
mod ping;
mod removal;
mod retry;
#[cfg(all(test, feature = "sqlite"))]
mod tests;
mod trigger;

use wasmcron_protocol::Refusal;
use wasmcron_protocol::client::Client;

pub use backfill::Backfilled;
pub use pause::Paused;
pub use removal::{Deleted, Renamed};
pub use trigger::{Known, Triggered, Triggers};

use super::lookup::is_storable;
use super::{Control, Error, Result, StoreConnection};

impl Control {
    /// A client serves one command.
    pub fn client(&self) -> Client<StoreConnection> {
        Client::new(StoreConnection::new(self.store.clone()), &self.namespace, &self.origin)
    }

    /// Runs a procedure on the job of this name, and says more than the protocol can if there is no such job.
    async fn on_job<T>(&self, name: &str, procedure: impl Future<Output = Result<T>>) -> Result<T> {
        if !is_storable(name) {
            return Err(self.missing_job(name).await?);
        }
        match procedure.await {
            Err(Error::Refused(Refusal::NoSuchJob(_))) => Err(self.missing_job(name).await?),
            Err(Error::Unreadable(unreadable)) => Err(self.require_format().await.err().unwrap_or(unreadable.into())),
            done => done,
        }
    }
}
