//! Cancelling a run, wherever it is kept.

use wasmcron_model::{Change, Outcome, Record, Run, RunId, Status, Write};
use wasmcron_protocol::Inbox;
use wasmcron_protocol::stored::{Lane, Letter, RunRecord, Waiting, decode};

use super::{Deed, Order, Round, tokens};
use crate::control::{Control, Error, Result};

struct Cancel(RunId);

impl Control {
    /// A run that is at work is only marked: it stays open until its host has stopped it.
    pub async fn cancel(&self, run: &str) -> Result<Run> {
        let run = self.run(run).await?;
        self.carry_out(&run.job, Cancel(run.id.clone())).await
    }

    /// Cancels every shard of the run that has this key.
    pub async fn cancel_keyed(&self, job: &str, key: &str) -> Result<Run> {
        self.cancel_group(job, self.keyed_id(job, key)?).await.map_err(|error| match error {
            Error::NoSuchRun(_) => Error::NoSuchKey { job: job.to_owned(), key: key.to_owned() },
            error => error,
        })
    }

    /// Cancels every shard of this run's slot or trigger.
    pub async fn cancel_shards(&self, run: &str) -> Result<Run> {
        let run = self.run(run).await?;
        self.cancel_group(&run.job, run.id).await
    }

    /// Returns the first shard that was still open.
    async fn cancel_group(&self, job: &str, first: RunId) -> Result<Run> {
        let mut outcome = match self.carry_out(job, Cancel(first.clone())).await {
            outcome @ (Ok(_) | Err(Error::Ended { .. })) => outcome,
            Err(error) => return Err(error),
        };
        let Some(first) = self.store.run(&first).await? else { return outcome };
        let mut others = self.shards(&first).await?;
        others.retain(|row| row.id != first.id && row.status.is_open());
        // Those that wait go first, or each would start in the place of one that was stopped.
        others.sort_by_key(|row| row.status == Status::Running);
        for shard in others {
            match self.carry_out(job, Cancel(shard.id)).await {
                Ok(run) => outcome = outcome.or(Ok(run)),
                Err(Error::Ended { .. } | Error::NoSuchRun(_)) => {}
                Err(error) => return Err(error),
            }
        }
        outcome
    }

    async fn waiting(&self, row: &Run) -> Result<Option<Waiting>> {
        let found = self.store.get(&Lane::ALL.map(|lane| lane.id_of(row))).await?;
        Ok(match found.iter().flatten().next().map(decode).transpose()? {
            Some(Letter::Waiting(waiting)) => Some(waiting),
            _ => None,
        })
    }
}

impl Round<'_> {
    /// There may be no host to do it. Tells whether there was any mail.
    async fn deliver_mail(&self) -> Result<bool> {
        let Control { store, namespace, .. } = self.control;
        let page = store.scan(&Lane::Admitted.first_page(&self.job.name, Lane::PAGE)).await?;
        let mut inbox = Inbox::new(Lane::Admitted, Lane::PAGE, &page)?;
        loop {
            let wanted = inbox.wanted(namespace);
            if wanted.is_empty() {
                break;
            }
            inbox.learn(&wanted, &store.get(&wanted).await?.into_iter().flatten().collect::<Vec<_>>())?;
        }
        let mut draft = self.draft();
        draft.read_inbox(inbox);
        let has_mail = draft.is_changed();
        if has_mail {
            self.commit(draft, None).await?;
        }
        Ok(has_mail)
    }
}

impl Order for Cancel {
    type Done = Run;

    async fn attempt(&mut self, round: &Round<'_>) -> Result<Option<Run>> {
        let control = round.control;
        let row = match control.store.run(&self.0).await? {
            Some(row) => row,
            // A handler may just have enqueued it.
            None if round.deliver_mail().await? => return Ok(None),
            None => control.run(&self.0.0).await?,
        };
        match row.status {
            Status::Cancelled => return Ok(Some(row)),
            Status::Waiting | Status::Running => {}
            status => return Err(Error::Ended { run: row.id, status }),
        }

        let mut draft = round.draft();
        let deed = Some(Deed { action: "cancel", run: Some(row.id.clone()), detail: None });
        let done = if draft.cancel_seated(&row.id) {
            // Even a run that is marked already takes a write, which vouches for what was read.
            round.commit(draft, deed).await?
        } else if let Some(waiting) = control.waiting(&row).await? {
            draft.cancel_waiting(waiting);
            round.commit(draft, deed).await?
        } else if let Some(detached) = control.store.scan(&RunRecord::find(&row)).await?.first() {
            round.send(mark_cancelled(detached)?, deed).await?
        } else {
            // It is on its way back to its job.
            round.deliver_mail().await?;
            false
        };
        Ok(if done { Some(control.store.run(&row.id).await?.unwrap_or(row)) } else { None })
    }
}

fn mark_cancelled(record: &Record) -> Result<Write> {
    let mut marked: RunRecord = decode(record)?;
    marked.run.mark = Some(Outcome::Cancelled);
    Ok(Write::new(Some(record.version), Change::Put(marked.record(tokens().version())), Vec::new()))
}
