//! Commands that need a job's cursor. Each is left as a message, and carried out by whoever next writes that cursor.

use std::sync::Arc;

use wasmcron_model::{Change, Item, Run, RunId, Time, Version, Write};

use super::{Client, Connection, Result, Step, Tries};
use crate::job::{Inbox, PageSizes, Transaction, Wanted};
use crate::stored::{
    Action, Command, Cursor, Envelope, JobRecord, Life, NamespaceRecord, Pauses, Receipt, Sender, StoredJob,
    address_of, job_of,
};
use crate::{Backfill, Ping, Refusal};

impl<C: Connection> Client<C> {
    /// Returns the run's row as it then is. A run that is at work stays open until its host has stopped it.
    pub async fn cancel(&self, row: &Run) -> Result<Run, C> {
        self.command_on(row, "cancel", Command::Cancel).await
    }

    pub async fn retry(&self, row: &Run) -> Result<Run, C> {
        self.command_on(row, "retry", Command::Retry).await
    }

    /// Both ends are included.
    pub async fn backfill(&self, name: &str, from: Time, to: Time) -> Result<Backfill, C> {
        self.live_job(name).await?.0.check_backfill(from, to)?;
        let action =
            Action { detail: Some(format!("{from} to {to}")), ..self.action("backfill", name, self.now().await?) };
        match self.command(name, Command::Backfill { from, to }, action).await? {
            Receipt::Backfilled(slots) => Ok(slots),
            _ => Err(Refusal::Unanswered.into()),
        }
    }

    /// Little else writes a monitor's cursor, so a ping does that itself.
    pub async fn ping(&self, name: &str, ping: Ping) -> Result<(), C> {
        let (mut tries, receipt, spare_id) = (Tries::new(), self.connection.token(), self.tokens().run_id());
        loop {
            let (now, pauses) = (self.now().await?, self.namespace_pauses().await?);
            let (stored, cursor) = self.job_and_cursor(name).await?;
            let (_, job) = super::live(name, stored)?;
            let (version, cursor) = cursor.ok_or_else(|| Refusal::NoSuchJob(name.to_owned()))?;
            // The receipt is read after the cursor, so that the next write vouches for its absence.
            if tries.count > 0 && self.get::<Receipt>(Receipt::id(receipt)).await?.is_some() {
                return Ok(());
            }
            let mut transaction = Transaction::new(&job, &cursor, &pauses, now);
            transaction.ping(ping.clone(), spare_id.clone())?;
            let mut write = transaction.propose(version, &mut self.tokens()).write;
            write.items.push(Item::Record(Change::Put(Receipt::Done.record(receipt, now))));
            if self.commit(write).await? {
                return Ok(());
            }
            self.try_again(&mut tries, name).await?;
        }
    }

    async fn command_on(&self, row: &Run, action: &str, command: fn(RunId) -> Command) -> Result<Run, C> {
        // A rename waits for the job's attempts, so they can still be cancelled.
        let stored = self.get::<StoredJob>(JobRecord::id(&row.job)).await?;
        let is_moving =
            |(_, it): &(Version, StoredJob)| it.job().is_some_and(|job| matches!(job.life, Life::Moving { .. }));
        let job = stored.as_ref().and_then(|(_, stored)| stored.job().cloned());
        if !stored.as_ref().is_some_and(is_moving) {
            super::live(&row.job, stored)?;
        }
        let action = Action { run: Some(row.id.clone()), ..self.action(action, &row.job, self.now().await?) };
        let command = command(row.id.clone());
        let is_cancel = matches!(command, Command::Cancel(_));
        self.command(&address_of(row), command, action).await?;
        if let Some(job) = job {
            self.mark_keys(&job, std::slice::from_ref(row), is_cancel).await?;
        }
        Ok(self.row(&row.id).await?.unwrap_or_else(|| row.clone()))
    }

    async fn command(&self, address: &str, command: Command, action: Action) -> Result<Receipt, C> {
        let (now, receipt) = (action.at, self.connection.token());
        // Cancelling is how a store that is full of waiting runs is emptied.
        let uses_reserve = matches!(command, Command::Cancel(_));
        let message = Envelope::from_operator(address, command, Sender { receipt, action });
        let write = Write::new(None, Change::Put(Receipt::Sent.record(receipt, now)), vec![message.item()]);
        self.commit(Write { uses_reserve, ..write }).await?;
        self.await_answer(address, receipt, uses_reserve).await
    }

    pub(super) async fn await_answer(&self, address: &str, receipt: u64, uses_reserve: bool) -> Result<Receipt, C> {
        let mut tries = Tries::new();
        loop {
            // There may be no host to deliver the message. If there is, it does not matter which of the two wins.
            let step = self.deliver_once(address, uses_reserve).await?;
            match self.get(Receipt::id(receipt)).await?.map(|(_, receipt)| receipt) {
                Some(Receipt::Sent) if tries.wait(&self.connection).await => {
                    // The job has gone, and clearing up after it answers the message.
                    if step == Step::Finished {
                        self.finish_removal(job_of(address)).await?;
                    }
                }
                Some(Receipt::Sent) | None => return Err(Refusal::Unanswered.into()),
                Some(Receipt::Refused(refusal)) => return Err(refusal.into()),
                Some(answer) => return Ok(answer),
            }
        }
    }

    /// Delivers a page of the job's messages, for when no host is there to do it.
    pub async fn deliver(&self, name: &str) -> Result<(), C> {
        self.deliver_once(name, false).await.map(drop)
    }

    pub(super) async fn deliver_once(&self, address: &str, uses_reserve: bool) -> Result<Step, C> {
        let Some((job, version, cursor)) = &self.cursor_at(address).await? else { return Ok(Step::Finished) };
        let wanted = Wanted { messages: true, ..Wanted::default() };
        let mut inbox = Inbox::new(Arc::clone(job), wanted, PageSizes::default());
        while let Some(read) = inbox.next_read() {
            inbox.learn(self.connection.read(read).await?)?;
        }
        if inbox.messages() == 0 && cursor.generation == job.generation {
            return Ok(Step::Finished);
        }
        let Some(version) = *version else {
            let vacant = Change::Put(cursor.record(job, self.tokens().version(), cursor.clock));
            return self.commit(Write { uses_reserve, ..Write::new(None, vacant, Vec::new()) }).await.map(Step::from);
        };
        self.write_cursor(job, (version, cursor), Some(inbox), uses_reserve).await.map(Step::from)
    }

    /// Adopts the job's record if the cursor has not, and delivers the messages that were read.
    pub(super) async fn write_cursor(
        &self,
        job: &JobRecord,
        (version, cursor): (Version, &Cursor),
        inbox: Option<Inbox>,
        uses_reserve: bool,
    ) -> Result<bool, C> {
        if cursor.generation != job.generation && cursor.generation.0 >= job.generation.0 {
            return Ok(false);
        }
        // Only a change of schedule makes such a write account for slots.
        let is_rescheduled = cursor.follows.schedule != job.policy().slot_schedule() || job.parent.is_some();
        let pauses = if is_rescheduled { self.namespace_pauses().await? } else { Pauses::default() };
        let mut transaction = Transaction::new(job, cursor, &pauses, self.now().await?);
        inbox.map(|inbox| transaction.read_inbox(inbox));
        let write = transaction.propose(version, &mut self.tokens()).write;
        self.commit(Write { uses_reserve, ..write }).await
    }

    async fn namespace_pauses(&self) -> Result<Pauses, C> {
        Ok(self.get::<NamespaceRecord>(NamespaceRecord::id()).await?.map(|(_, it)| it.pauses).unwrap_or_default())
    }
}
