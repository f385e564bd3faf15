//! Opening an ended run again.

use wasmcron_model::Run;

use super::{Order, Round};
use crate::control::{Control, Result};

/// Holds the run as it was before the order's latest write.
struct Retry(Run);

impl Control {
    pub async fn retry(&self, run: &str) -> Result<Run> {
        let run = self.run(run).await?;
        self.carry_out(&run.job.clone(), Retry(run)).await
    }
}

impl Order for Retry {
    type Done = Run;

    async fn attempt(&mut self, round: &Round<'_>) -> Result<Option<Run>> {
        let row = round.control.run(&self.0.id.0).await?;
        // Only a retry changes an ended row, though the run may have failed again since.
        if round.in_doubt && row != self.0 {
            return Ok(Some(row));
        }
        let mut draft = round.draft();
        let reopened = draft.retry(&row)?;
        self.0 = row;
        Ok(round.commit(draft).await?.then_some(reopened))
    }
}
