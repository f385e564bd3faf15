//! Running past slots that never ran.

use serde::Serialize;
use wasmcron_model::{Origin, Run, Time};
use wasmcron_protocol::Backfill;

use super::{Deed, Order, Round};
use crate::control::{Control, Error, Result};

#[derive(Debug, Serialize, schemars::JsonSchema)]
pub struct Backfilled {
    pub job: String,
    pub from: Time,
    pub to: Time,
    #[serde(flatten)]
    pub slots: Backfill,
}

struct Fill {
    from: Time,
    to: Time,
    /// What the order's latest write would do.
    sent: Backfill,
}

impl Control {
    /// Both ends are included.
    pub async fn backfill(&self, job: &str, from: Time, to: Time) -> Result<Backfilled> {
        if from > to {
            return Err(Error::Invalid(format!("the range starts at {from}, after its end at {to}; swap them")));
        }
        let slots = self.carry_out(job, Fill { from, to, sent: Backfill::default() }).await?;
        Ok(Backfilled { job: job.to_owned(), from, to, slots })
    }
}

impl Fill {
    async fn rows_in_range(&self, round: &Round<'_>) -> Result<Vec<Run>> {
        let (control, job) = (round.control, round.job.name.as_str());
        let mut found = Vec::from_iter(control.row_spanning(job, self.from).await?.filter(|row| row.slot < self.from));
        let mut rows = control.rows(Some(job), None, Some(self.to));
        while let Some(row) = rows.next().await?.filter(|row| row.slot >= self.from) {
            found.extend(Some(row).filter(|row| row.origin != Origin::Trigger));
        }
        Ok(found)
    }
}

impl Order for Fill {
    type Done = Backfill;

    async fn attempt(&mut self, round: &Round<'_>) -> Result<Option<Backfill>> {
        let mut draft = round.draft();
        draft.check_backfill(self.from, self.to)?;
        let slots = draft.backfill(self.from, self.to, self.rows_in_range(round).await?)?;
        if slots.queued == 0 {
            return Ok(Some(if round.in_doubt { self.sent } else { slots }));
        }
        self.sent = slots;
        let deed = Deed { action: "backfill", run: None, detail: Some(format!("{} to {}", self.from, self.to)) };
        Ok(round.commit(draft, Some(deed)).await?.then_some(slots))
    }
}
