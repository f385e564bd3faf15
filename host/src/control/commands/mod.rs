//! What changes a job or a run. The protocol's client carries each command out; this module checks what was typed, and
//! shapes the answer.

mod backfill;
mod cancel;
mod orders;
mod pause;
mod ping;
mod removal;
mod retry;
mod schedules;
mod sharing;
#[cfg(all(test, feature = "sqlite"))]
mod tests;
mod trigger;

use serde_json::value::RawValue;
use wasmcron_protocol::Refusal;
use wasmcron_protocol::client::Client;

pub use backfill::Backfilled;
pub use orders::Ordered;
pub use pause::Paused;
pub use removal::{Deleted, Renamed};
pub use schedules::{NewSchedule, ScheduleChanged, Sets};
pub use trigger::{Known, Triggered, Triggers};

use super::lookup::is_storable;
use super::{Control, Error, Result, StoreConnection};

/// An input that came as JSON. Only a string is parsed, since parsing any other value could round its numbers, and
/// reorder or drop its keys.
pub fn input_text(input: &RawValue) -> Result<String, String> {
    let text =
        if input.get().starts_with('"') { serde_json::from_str(input.get()) } else { Ok(input.get().to_owned()) };
    text.map_err(|why| format!("in `input`: {why}"))
}

impl Control {
    /// A client serves one command.
    pub fn client(&self) -> Client<StoreConnection> {
        Client::new(StoreConnection::new(self.store.clone()), &self.namespace, &self.origin)
    }

    /// Fails if the store takes no more runs or schedules, although it still takes other writes.
    pub async fn require_room(&self) -> Result<()> {
        StoreConnection::new(self.store.clone()).resend(|| self.store.require_room()).await
    }

    /// Runs a procedure on the job of this name, and says more than the protocol can if there is no such job.
    pub(super) async fn on_job<T>(&self, name: &str, procedure: impl Future<Output = Result<T>>) -> Result<T> {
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
