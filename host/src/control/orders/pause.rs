//! Pausing and resuming a job's schedule.

use serde::Serialize;

use super::{Deed, Order, Round};
use crate::control::{Control, Result};

#[derive(Debug, Serialize, schemars::JsonSchema)]
pub struct Paused {
    pub job: String,
    pub paused: bool,
    /// False if the job was that way already.
    pub changed: bool,
}

struct SetPaused(bool);

impl Control {
    pub async fn set_paused(&self, job: &str, paused: bool) -> Result<Paused> {
        let changed = self.carry_out(job, SetPaused(paused)).await?;
        Ok(Paused { job: job.to_owned(), paused, changed })
    }
}

impl Order for SetPaused {
    type Done = bool;

    async fn attempt(&mut self, round: &Round<'_>) -> Result<Option<bool>> {
        let mut draft = round.draft();
        if self.0 {
            draft.pause()
        } else {
            draft.resume()
        }
        if !draft.is_changed() {
            return Ok(Some(round.in_doubt));
        }
        let deed = Deed { action: if self.0 { "pause" } else { "resume" }, ..Deed::default() };
        Ok(round.commit(draft, Some(deed)).await?.then_some(true))
    }
}
