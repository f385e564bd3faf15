//! What is done to all of a job's keyed cursors at once: they go with the job, and are woken after a wrong clock.

use std::collections::BTreeSet;
use std::sync::Arc;

use wasmcron_model::{Change, Item, Record, Time, Write};

use super::{Client, Connection, Result, Step};
use crate::Read;
use crate::job::Transaction;
use crate::stored::{AT_ONCE, Cursor, JobRecord, Parent, Pauses, StoredJob, Waiting, decode, encode, readdress};

const PAGE: usize = 512;

impl<C: Connection> Client<C> {
    /// Deletes the keyed cursors of a job that is leaving, or moves them to `receiver`, each once its attempts have ended.
    /// Their queues and rows follow with the job's own.
    pub(super) async fn retire_schedules(
        &self,
        job: &JobRecord,
        receiver: Option<&JobRecord>,
        awaits_attempts: bool,
        now: Time,
    ) -> Result<Step, C> {
        let parent_of = |job: &JobRecord| Parent::new(Arc::new(job.clone()), None);
        let (parent, receiver) = (parent_of(job), receiver.map(parent_of));
        let (mut step, mut after) = (Step::Finished, None);
        while let records @ [_, ..] = &self.keyed_cursors(&job.name, "", &mut after, PAGE).await?[..] {
            // If another host has finished the removal meanwhile, the page may be that of a later job of this name.
            let stored = self.get::<StoredJob>(JobRecord::id(&job.name)).await?;
            if stored.is_none_or(|(_, stored)| stored.job().is_none_or(|it| it.generation != job.generation)) {
                return Ok(Step::Blocked);
            }
            // Where two jobs become one and both have a key, the receiver's schedule stays.
            let new_id = |record: &Record, to: &Parent| Cursor::id(&readdress(&record.id.key, &to.job.name));
            let taken = match &receiver {
                Some(to) => {
                    self.connection.read(Read::Get(records.iter().map(|it| new_id(it, to)).collect())).await?.records
                }
                None => Vec::new(),
            };
            let taken = BTreeSet::from_iter(taken.into_iter().map(|record| record.id));
            let (mut writes, mut tokens) = (Vec::new(), self.tokens());
            for record in records {
                let (address, mut items) = (&record.id.key, Vec::new());
                match (decode::<Cursor>(record), &receiver) {
                    (Ok(cursor), _) if awaits_attempts && cursor.runs_at_work() > 0 => {
                        let (job, pauses) = (parent.job_for(address, &cursor), Pauses::default());
                        let stop = Transaction::new(&job, &cursor, &pauses, now);
                        if stop.is_changed() {
                            writes.push(stop.propose(record.version, &mut tokens).write.using_reserve());
                        } else if cursor.detached > 0 {
                            self.call_back(address).await?;
                        }
                        continue;
                    }
                    (Ok(mut cursor), Some(to)) => {
                        items.extend(cursor.run.take().into_iter().flat_map(|run| Waiting::Admitted(*run).items()));
                        let (id, cursor) = (new_id(record, to), cursor.without_runs());
                        let moved = cursor.record(&to.job_for(&id.key, &cursor), tokens.version(), now);
                        items.extend((!taken.contains(&id)).then_some(Item::Record(Change::Put(moved))));
                    }
                    _ => {}
                }
                writes.push(Write::new(Some(record.version), Change::Delete(record.id.clone()), items).using_reserve());
            }
            let has_won = self.commit_in_parts(writes).await?.contains(&true);
            step = Step::from(has_won || step == Step::Taken);
        }
        Ok(step)
    }

    /// If this job has keyed cursors, returns once no host goes by an older copy of any job's record.
    pub(super) async fn outwait_copies(&self, job: &str) -> Result<(), C> {
        if !self.keyed_cursors(job, "", &mut None, 1).await?.is_empty() {
            self.connection.sleep(Parent::CURRENT_FOR + Parent::CURRENT_FOR / 5).await;
        }
        Ok(())
    }

    /// Makes the keyed cursors due that a clock which was ahead has written, so that hosts find and rewind them.
    pub(super) async fn wake_schedules(&self, job: &str) -> Result<(), C> {
        let mut after = None;
        loop {
            let start = after.clone();
            let (now, records) = (self.now().await?, self.keyed_cursors(job, "", &mut after, PAGE).await?);
            let wake = |record: &Record| {
                let cursor = decode::<Cursor>(record).ok().filter(|cursor| cursor.awaits_rewind(now))?;
                let body = encode(&Cursor { serial: cursor.serial.wrapping_add(1), ..cursor });
                let woken = Record { version: self.tokens().version(), due: Some(AT_ONCE), body, ..record.clone() };
                Some(Write::new(Some(record.version), Change::Put(woken), Vec::new()))
            };
            let writes = records.iter().filter(|record| record.due != Some(AT_ONCE)).filter_map(wake).collect();
            if self.commit_in_parts(writes).await?.contains(&false) {
                after = start;
            } else if records.len() < PAGE {
                return Ok(());
            }
        }
    }
}
