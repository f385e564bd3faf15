//! The chores that a node hands to its host, because they take more than one request.

use std::collections::BTreeSet;

use wasmcron_model::{Change, HistoryQuery, Item, Kind, Record, Run, RunId, Scan, Status, Time, Write};

use super::{Client, Connection, Result, Tries};
use crate::stored::{
    Action, Alert, Command, Cursor, Envelope, KeyRecord, Receipt, RunRecord, address_of, decode, job_of, key_of,
};
use crate::{CLOCK_TOLERANCE, Read};

const PAGE: u32 = 256;

impl<C: Connection> Client<C> {
    /// Does what is left to do for a name: a deletion, a rename, messages to no job, or a repair.
    pub async fn maintain(&self, name: &str) -> Result<(), C> {
        match self.cursor_at(name).await? {
            Some((job, _, cursor)) if job.is_live() => {
                if let Some(rewound) = cursor.rewound {
                    if job.parent.is_none() {
                        self.wake_schedules(name).await?;
                    }
                    self.repair_records(name, Kind::Alert).await?;
                    self.repair_records(name, Kind::Run).await?;
                    self.repair_rows(name, rewound).await?;
                }
                Ok(())
            }
            _ => self.finish_removal(job_of(name)).await.map(drop),
        }
    }

    /// Deletes records that are due. A key, and a trigger's audit entry, stay for as long as their run's row does.
    pub async fn expire(&self, records: Vec<Record>, now: Time) -> Result<(), C> {
        let lasts_with = |record: &Record| -> Option<(RunId, Time)> {
            match record.id.kind {
                Kind::Key => decode(record).ok().map(|key: KeyRecord| (key.run, now + KeyRecord::MEMORY)),
                Kind::Action => {
                    let action: Action = decode(record).ok()?;
                    Some((action.lasts_with()?.clone(), action.next_check(now))).filter(|(_, next)| *next > now)
                }
                _ => None,
            }
        };
        let records = Vec::from_iter(records.into_iter().map(|record| (lasts_with(&record), record)));
        let runs = BTreeSet::from_iter(records.iter().filter_map(|(run, _)| Some(run.as_ref()?.0.clone())));
        let mut kept = BTreeSet::new();
        // Rows may hold large results, so few are read at once.
        for runs in Vec::from_iter(runs).chunks(64) {
            kept.extend(self.connection.read(Read::Runs(runs.to_vec())).await?.rows.into_iter().map(|row| row.id));
        }
        let mut tokens = self.tokens();
        let writes = records.into_iter().map(|(run, record)| {
            let expect = Some(record.version);
            let change = match run.filter(|(run, _)| kept.contains(run)) {
                Some((_, next)) => Change::Put(Record { version: tokens.version(), due: Some(next), ..record }),
                None => Change::Delete(record.id),
            };
            Write::new(expect, change, Vec::new()).using_reserve()
        });
        self.connection.commit(writes.collect()).await.map(drop)
    }

    /// An alert or an invitation that waits for a time which a wrong clock gave it would hold up all that follows it.
    async fn repair_records(&self, name: &str, kind: Kind) -> Result<(), C> {
        let (now, mut after) = (self.now().await?, None);
        loop {
            let scan = Scan::Prefix { kind, prefix: format!("{name}/"), after, limit: PAGE };
            let records = self.connection.read(Read::Scan(scan)).await?.records;
            let Some(last) = records.last() else { return Ok(()) };
            after = Some(last.id.key.to_string());
            for record in records.iter().filter(|record| record.due > Some(now + CLOCK_TOLERANCE)) {
                let version = self.tokens().version();
                let repaired = if kind == Kind::Alert {
                    let alert: Alert = decode(record)?;
                    Alert { at: alert.at.min(now), due: now, ..alert }.record(version)
                } else {
                    let mut run: RunRecord = decode(record)?;
                    run.invitation.iter_mut().for_each(|invitation| invitation.expires = now);
                    run.record(version)
                };
                self.commit(Write::new(Some(record.version), Change::Put(repaired), Vec::new())).await?;
            }
        }
    }

    /// Leaves the cursor a command for each row that the wrong clock may have touched.
    async fn repair_rows(&self, name: &str, rewound: Time) -> Result<(), C> {
        let command = |command, rank| Envelope::command(name, command, rank).item();
        for status in [Status::Skipped, Status::Waiting] {
            let (job, key) = (Some(job_of(name).to_owned()), key_of(name));
            let mut query = HistoryQuery { job, key, status: Some(status), limit: PAGE, ..HistoryQuery::default() };
            loop {
                let rows = self.connection.read(Read::History(query.clone())).await?.rows;
                let Some(last) = rows.last() else { break };
                query.before = Some((last.slot, last.id.clone()));
                let is_suspect = |row: &Run| row.due.or(row.ended) > Some(rewound) || row.group.is_some();
                let suspects = rows.into_iter().filter(|row| is_suspect(row) && address_of(row) == name);
                self.send(suspects.map(|row| command(Command::Repair(row.id), 0)).collect(), rewound).await?;
            }
        }
        self.send(vec![command(Command::Repaired(rewound), u64::MAX)], rewound).await?;
        // The host would begin another repair as soon as this one returns.
        let mut tries = Tries::new();
        let is_unrepaired = |(_, cursor): (_, Cursor)| cursor.rewound == Some(rewound);
        while self.get(Cursor::id(name)).await?.is_some_and(is_unrepaired) && tries.wait(&self.connection).await {}
        Ok(())
    }

    async fn send(&self, messages: Vec<Item>, now: Time) -> Result<(), C> {
        if !messages.is_empty() {
            let receipt = Change::Put(Receipt::Done.record(self.connection.token(), now));
            self.commit(Write::new(None, receipt, messages)).await?;
        }
        Ok(())
    }
}
