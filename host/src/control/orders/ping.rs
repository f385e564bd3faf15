//! A sign of life from a job that runs elsewhere.

use wasmcron_protocol::{Ping, Signal, keyed_run_id};

use super::{Order, Round, tokens};
use crate::control::{Control, Result};

struct Report {
    ping: Ping,
    /// The job's serial after this order's latest write.
    sent: u64,
}

impl Control {
    pub async fn ping(&self, job: &str, signal: Signal, pair: Option<String>, log: Vec<String>) -> Result<()> {
        let spare_id = keyed_run_id(&self.namespace, job, &format!("ping {:016x}", tokens().token()));
        let ping = Ping { signal, pair, from: self.origin.to_string(), log, spare_id };
        self.carry_out(job, Report { ping, sent: 0 }).await
    }
}

impl Order for Report {
    type Done = ();

    async fn attempt(&mut self, round: &Round<'_>) -> Result<Option<()>> {
        // Little else writes to a monitor, so that write was most likely this ping.
        if round.in_doubt && round.job.serial == self.sent {
            return Ok(Some(()));
        }
        let mut draft = round.draft();
        draft.ping(self.ping.clone())?;
        self.sent = round.job.serial.wrapping_add(1);
        Ok(round.commit(draft, None).await?.then_some(()))
    }
}
