//! Finding the run that a key stands for, and cancelling it.
//!
//! Whatever changes what a key stands for is conditional on the key's record. So requests for one key take effect in
//! one order, whoever sends them.

use std::collections::{BTreeMap, BTreeSet};

use wasmcron_model::{Change, Item, Kind, Name, Origin, RecordId, Run, RunId, Status, Time, Version, Write};

use super::{Client, Connection, Result, Tries};
use crate::Read;
use crate::stored::{Command, Envelope, JobRecord, KeyRecord, Queue, Receipt, Waiting, decode};

/// Rows may hold large results, so few are read at once.
pub(super) const ROWS_PER_READ: usize = 64;

/// What the store holds about some keys.
#[derive(Default)]
pub(super) struct Keys {
    records: BTreeMap<RecordId, (Version, KeyRecord)>,
    rows: BTreeMap<RunId, Run>,
    /// The receipts and the queue entries that were looked for, and exist.
    others: BTreeSet<RecordId>,
}

/// A key that is in use. It may be remembered for longer than its run's row.
pub(super) struct Used<'a> {
    pub key: &'a KeyRecord,
    pub row: Option<&'a Run>,
}

/// A key's record under the job's present identity, and then under its former ones.
pub(super) fn key_ids(job: &JobRecord, key: &str) -> Vec<RecordId> {
    job.identities().map(|identity| KeyRecord::id(&identity.key_digest(key))).collect()
}

impl Keys {
    pub fn version(&self, id: &RecordId) -> Option<Version> {
        self.records.get(id).map(|(version, _)| *version)
    }

    pub fn has(&self, id: &RecordId) -> bool {
        self.others.contains(id)
    }

    /// With `goes_by_history`, a key counts for as long as history has its run.
    pub fn used(&self, ids: &[RecordId], goes_by_history: bool, now: Time) -> Option<Used<'_>> {
        let is_recent = |row: &Run| goes_by_history || row.ended.is_none_or(|ended| now < ended + KeyRecord::MEMORY);
        let keys = ids.iter().filter_map(|id| self.records.get(id));
        keys.map(|(_, key)| Used { key, row: self.rows.get(&key.run) })
            .find(|used| now < used.key.until || used.row.is_some_and(is_recent))
    }

    /// The queue entry of a key's run, if that can still be moved.
    pub fn entry(&self, used: &Used) -> Option<RecordId> {
        used.places().into_iter().find(|id| self.has(id))
    }
}

impl Used<'_> {
    pub fn is_cancelled(&self) -> bool {
        self.key.cancelled || self.row.is_some_and(|row| row.status == Status::Cancelled)
    }

    /// An operator's retry puts a run back under its first edition.
    fn places(&self) -> Vec<RecordId> {
        let row =
            self.row.filter(|row| row.status == Status::Waiting && row.attempts.is_empty() && !self.key.cancelled);
        let editions = BTreeSet::from([0, self.key.edition]);
        row.map_or_else(Vec::new, |row| editions.into_iter().map(|it| Queue::Pending.id_of(row, it)).collect())
    }
}

impl<C: Connection> Client<C> {
    /// The run that a key stands for.
    pub async fn keyed_run(&self, job: &JobRecord, key: &str) -> Result<Option<RunId>, C> {
        let ids = key_ids(job, key);
        Ok(self.read_keys(ids.clone()).await?.used(&ids, true, Time::EPOCH).map(|used| used.key.run.clone()))
    }

    /// Cancels a key's run unless its turn has come, and does not wait for that. `once` names a handler's request. Such
    /// a request uses up a key that has no run yet, so that the order of the handler's two calls does not matter.
    pub async fn withdraw(&self, job: &JobRecord, key: &str, once: Option<Name>, now: Time) -> Result<(), C> {
        let (ids, once, mut tokens) = (key_ids(job, key), once.map(|once| KeyRecord::id(&once)), self.tokens());
        let (mut tries, receipt) = (Tries::new(), tokens.token());
        loop {
            let wanted = ids.iter().chain(&once).cloned().chain([Receipt::id(receipt)]).collect();
            let keys = self.read_keys(wanted).await?;
            if keys.has(&Receipt::id(receipt)) || keys.used(once.as_slice(), false, now).is_some() {
                return Ok(());
            }
            let mut items = vec![Item::Record(Change::Put(Receipt::Done.record(receipt, now)))];
            let record = match keys.used(&ids, once.is_none(), now) {
                Some(Used { key, row: Some(row) }) if row.status == Status::Waiting => {
                    let command = Command::Withdraw(row.id.clone());
                    items.push(Envelope::command(&job.name, command, now.micros().unsigned_abs()).item());
                    KeyRecord { cancelled: true, ..key.clone() }
                }
                _ if once.is_none() => return Ok(()),
                Some(used) => used.key.clone(),
                None => KeyRecord { cancelled: true, ..KeyRecord::new(tokens.run_id(), now + KeyRecord::MEMORY) },
            };
            let done = KeyRecord::new(record.run.clone(), now + KeyRecord::MEMORY);
            items.extend(once.clone().map(|id| Item::Record(Change::Put(done.record(id, tokens.version())))));
            let change = Change::Put(record.record(ids[0].clone(), tokens.version()));
            if self.commit(Write::new(keys.version(&ids[0]), change, items)).await? {
                return Ok(());
            }
            self.try_again(&mut tries, "the key").await?;
        }
    }

    /// Notes an operator's cancel or retry in the runs' keys, which must know of it when the rows have been pruned. A
    /// write that loses has found its key taken by a later request.
    pub(super) async fn mark_keys(&self, job: &JobRecord, rows: &[Run], cancelled: bool) -> Result<(), C> {
        let keys = rows.iter().filter(|row| row.origin == Origin::Trigger).filter_map(|row| row.key.as_deref());
        let ids = Vec::from_iter(BTreeSet::from_iter(keys.flat_map(|key| key_ids(job, key))));
        if ids.is_empty() {
            return Ok(());
        }
        let mut writes = Vec::new();
        for record in self.connection.read(Read::Get(ids)).await?.records {
            let key: KeyRecord = decode(&record)?;
            if key.cancelled != cancelled && rows.iter().any(|row| row.id == key.run) {
                let marked = KeyRecord { cancelled, ..key }.record(record.id, self.tokens().version());
                writes.push(Write::new(Some(record.version), Change::Put(marked), Vec::new()).using_reserve());
            }
        }
        if !writes.is_empty() {
            self.connection.commit(writes).await?;
        }
        Ok(())
    }

    /// Reads keys and receipts, and then the rows of the keys' runs.
    pub(super) async fn read_keys(&self, ids: Vec<RecordId>) -> Result<Keys, C> {
        let mut keys = Keys::default();
        if ids.is_empty() {
            return Ok(keys);
        }
        for record in self.connection.read(Read::Get(ids)).await?.records {
            if record.id.kind == Kind::Key {
                keys.records.insert(record.id.clone(), (record.version, decode(&record)?));
            } else {
                keys.others.insert(record.id);
            }
        }
        let runs = Vec::from_iter(BTreeSet::from_iter(keys.records.values().map(|(_, key)| key.run.clone())));
        for runs in runs.chunks(ROWS_PER_READ) {
            let rows = self.connection.read(Read::Runs(runs.to_vec())).await?.rows;
            keys.rows.extend(rows.into_iter().map(|row| (row.id.clone(), row)));
        }
        Ok(keys)
    }

    /// Looks for the queue entries of the keys' runs.
    pub(super) async fn read_entries(&self, keys: &mut Keys) -> Result<(), C> {
        let places = |(_, key): &(Version, KeyRecord)| Used { key, row: keys.rows.get(&key.run) }.places();
        let ids = Vec::from_iter(BTreeSet::from_iter(keys.records.values().flat_map(places)));
        if ids.is_empty() {
            return Ok(());
        }
        for record in self.connection.read(Read::Get(ids)).await?.records {
            // A rename makes the shards of a run pending again, and one of them must not move without the others.
            if !matches!(decode::<Waiting>(&record)?, Waiting::Pending(run) if run.shards > 1) {
                keys.others.insert(record.id);
            }
        }
        Ok(())
    }
}
