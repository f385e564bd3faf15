//! Cancelling a run, wherever it is kept.

use wasmcron_model::{Change, Outcome, Record, Run, RunId, Status, Write};
use wasmcron_protocol::stored::{Letter, OpenRun, decode};

use super::{Order, Round, tokens};
use crate::control::{Control, Error, Result};

struct Cancel(RunId);

impl Control {
    /// A run that is at work is only marked: it stays open until its host has stopped it.
    pub async fn cancel(&self, run: &str) -> Result<Run> {
        let run = self.run(run).await?;
        self.carry_out(&run.job, Cancel(run.id.clone())).await
    }

    pub async fn cancel_keyed(&self, job: &str, key: &str) -> Result<Run> {
        match self.carry_out(job, Cancel(self.keyed_id(job, key)?)).await {
            Err(Error::NoSuchRun(_)) => Err(Error::NoSuchKey { job: job.to_owned(), key: key.to_owned() }),
            other => other,
        }
    }
}

impl Order for Cancel {
    type Done = Run;

    async fn attempt(&mut self, round: &Round<'_>) -> Result<Option<Run>> {
        let control = round.control;
        let row = control.run(&self.0.0).await?;
        match row.status {
            Status::Cancelled => return Ok(Some(row)),
            Status::Waiting | Status::Running => {}
            status => return Err(Error::Ended { run: row.id, status }),
        }

        let mut draft = round.draft();
        let done = if draft.cancel_seated(&row.id) {
            // Even a run that is marked already takes a write, which vouches for what was read.
            round.commit(draft).await?
        } else if let Some(letter) = control.record(Letter::id_of_waiting(&row)).await? {
            draft.cancel_waiting(&decode(&letter)?);
            round.commit(draft).await?
        } else if let Some(detached) = control.record(OpenRun::detached_id(&row)).await? {
            round.send(mark_cancelled(&detached)?).await?
        } else {
            // It is on its way back to its job, and there may be no host to deliver it.
            let page = control.store.scan(&Letter::first_page(&row.job)).await?;
            draft.read_inbox(page.iter().map(decode).collect::<Result<_, _>>()?);
            if draft.is_changed() {
                round.commit(draft).await?;
            }
            false
        };
        Ok(if done { Some(control.store.run(&row.id).await?.unwrap_or(row)) } else { None })
    }
}

fn mark_cancelled(record: &Record) -> Result<Write> {
    let run = OpenRun { mark: Some(Outcome::Cancelled), ..decode(record)? };
    Ok(Write { expect: Some(record.version), change: Change::Put(run.detached(tokens().version())), items: Vec::new() })
}
