//! Orders race with the hosts for a job's record. Each is tried in rounds until its write wins.

mod backfill;
mod cancel;
mod pause;
mod ping;
mod retry;
#[cfg(all(test, feature = "sqlite"))]
mod tests;
mod trigger;

use std::hash::{BuildHasher, RandomState};
use std::time::Duration;

use tokio::time::Instant;
use wasmcron_model::{Time, Version, Write};
use wasmcron_protocol::stored::{JobRecord, decode};
use wasmcron_protocol::{Draft, Tokens};
use wasmcron_store::StoreError;

pub use backfill::Backfilled;
pub use pause::Paused;
pub use trigger::{Known, MAX_INPUT_BYTES, Trigger, Triggered, When};

use super::actions::Deed;
use super::{Control, Error, Result};

const GIVE_UP_AFTER: Duration = Duration::from_secs(15);
const MAX_PAUSE: Duration = Duration::from_millis(250);

trait Order {
    type Done;

    /// Reads what it needs, and commits. `None` asks for another round.
    async fn attempt(&mut self, round: &Round<'_>) -> Result<Option<Self::Done>>;
}

/// One try, from a fresh read of the job's record.
struct Round<'a> {
    control: &'a Control,
    job: JobRecord,
    version: Version,
    now: Time,
    /// An earlier round's commit got no reply. It has landed, or it competes with this round's for one version.
    in_doubt: bool,
}

impl Round<'_> {
    fn draft(&self) -> Draft<'_> {
        Draft::new(&self.control.namespace, &self.job, self.now)
    }

    /// Tells whether the draft won.
    async fn commit(&self, draft: Draft<'_>, deed: Option<Deed>) -> Result<bool> {
        self.send(draft.into_write(self.version, &mut tokens()), deed).await
    }

    async fn send(&self, mut write: Write, deed: Option<Deed>) -> Result<bool> {
        write.items.extend(deed.into_iter().flat_map(|deed| self.control.record_of(&self.job.name, deed, self.now)));
        match self.control.store.commit(&[write]).await {
            Ok(won) => Ok(won == [true]),
            Err(error @ StoreError::Unavailable(_)) => Err(Error::Unconfirmed(error)),
            Err(error) => Err(error.into()),
        }
    }
}

impl Control {
    async fn carry_out<O: Order>(&self, job: &str, mut order: O) -> Result<O::Done> {
        let deadline = Instant::now() + GIVE_UP_AFTER;
        let mut pause = Duration::from_millis(2);
        let mut doubt = None;
        loop {
            let setback = match self.play_round(job, &mut order, doubt.is_some()).await {
                Ok(Some(done)) => return Ok(done),
                Ok(None) => Error::Contended(job.to_owned()),
                Err(Error::Unconfirmed(cause)) => Error::Unconfirmed(doubt.insert(cause).clone()),
                Err(error) if error.may_pass() => error,
                Err(error) => return Err(error),
            };
            if Instant::now() >= deadline {
                return Err(doubt.map_or(setback, Error::Unconfirmed));
            }
            tokio::time::sleep(pause.mul_f64(fastrand::f64())).await;
            pause = (pause + pause / 2).min(MAX_PAUSE);
        }
    }

    async fn play_round<O: Order>(&self, job: &str, order: &mut O, in_doubt: bool) -> Result<Option<O::Done>> {
        let now = self.now().await?;
        let record = self.job_record(job).await?;
        order.attempt(&Round { control: self, job: decode(&record)?, version: record.version, now, in_doubt }).await
    }
}

/// Seeded by the operating system, so that commands which start together share none.
fn tokens() -> Tokens {
    Tokens::new(RandomState::new().hash_one(()))
}
