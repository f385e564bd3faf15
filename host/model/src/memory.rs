//! A store in memory: the simulator's store, and the reference that back ends are compared with.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use crate::{
    Attachment, Change, HistoryQuery, Item, Kind, LOG_DROPPED, LOG_PREFIX, Poll, Record, RecordId, Retention, Run,
    RunId, Scan, Snapshot, Status, Time, Write,
};

/// Written to be plainly right, not fast: polls and queries walk all that it holds.
#[derive(Clone, Debug, Default)]
pub struct Memory {
    records: BTreeMap<RecordId, Record>,
    history: BTreeMap<RunId, Run>,
    attachments: BTreeMap<RunId, BTreeMap<String, Vec<u8>>>,
}

impl Memory {
    /// Applies one write, and tells whether it won.
    pub fn commit(&mut self, write: &Write) -> bool {
        if self.get(write.change.id()).map(|record| record.version) != write.expect {
            return false;
        }
        if write.consumed().any(|id| self.get(id).is_none()) {
            return false;
        }
        self.change(&write.change);
        for item in &write.items {
            match item {
                Item::Record(change) => self.change(change),
                Item::Consume(id) => drop(self.records.remove(id)),
                Item::History(run) => drop(self.history.insert(run.id.clone(), run.clone())),
                Item::Forget { run, .. } => self.forget(run),
                Item::Attach(Attachment { run, name, body }) => {
                    self.attachments.entry(run.clone()).or_default().insert(name.clone(), body.clone());
                }
            }
        }
        true
    }

    fn change(&mut self, change: &Change) {
        match change {
            Change::Put(record) => self.records.insert(record.id.clone(), record.clone()),
            Change::Delete(id) => self.records.remove(id),
        };
    }

    fn forget(&mut self, run: &RunId) {
        self.history.remove(run);
        self.attachments.remove(run);
    }

    pub fn get(&self, id: &RecordId) -> Option<&Record> {
        self.records.get(id)
    }

    pub fn poll(&self, poll: Poll, now: Time) -> Snapshot {
        let is_due = |record: &&Record| record.due.is_some_and(|due| due <= now);
        let mut due: Vec<&Record> = self.records.values().filter(is_due).collect();
        due.sort_by_key(|record| record.due);
        let holders: BTreeSet<&String> = self.records.values().filter_map(|record| record.holder.as_ref()).collect();
        Snapshot {
            now,
            due: due.into_iter().skip(poll.offset as usize).take(poll.limit as usize).map(Record::as_polled).collect(),
            next_due: self.records.values().filter_map(|record| record.due).filter(|due| *due > now).min(),
            leases: self.with_prefix(Kind::Lease, "").cloned().collect(),
            holders: holders.into_iter().cloned().collect(),
        }
    }

    pub fn scan(&self, scan: &Scan) -> Vec<Record> {
        match scan {
            Scan::Prefix { kind, prefix, after, limit } => self
                .with_prefix(*kind, prefix)
                .filter(|record| after.as_ref().is_none_or(|after| record.id.key > *after))
                .take(*limit as usize)
                .cloned()
                .collect(),
            Scan::Holder { holder, limit } => self
                .records
                .values()
                .filter(|record| record.holder.as_ref() == Some(holder))
                .take(*limit as usize)
                .cloned()
                .collect(),
        }
    }

    pub fn count(&self, kind: Kind, prefix: &str) -> u64 {
        self.with_prefix(kind, prefix).count() as u64
    }

    fn with_prefix<'a>(&'a self, kind: Kind, prefix: &'a str) -> impl Iterator<Item = &'a Record> {
        let from_prefix = self.records.range(RecordId::new(kind, prefix)..).map(|(_, record)| record);
        from_prefix.take_while(move |record| record.id.kind == kind && record.id.key.starts_with(prefix))
    }

    pub fn run(&self, id: &RunId) -> Option<&Run> {
        self.history.get(id)
    }

    pub fn history(&self, query: &HistoryQuery) -> Vec<Run> {
        let mut runs: Vec<&Run> = self
            .history
            .values()
            .filter(|run| query.job.as_ref().is_none_or(|job| run.job == *job))
            .filter(|run| query.status.is_none_or(|status| run.status == status))
            .filter(|run| query.key.is_none() || run.key == query.key)
            .filter(|run| query.before.as_ref().is_none_or(|(slot, id)| (run.slot, &run.id) < (*slot, id)))
            .collect();
        runs.sort_by_key(|run| Reverse((run.slot, &run.id)));
        runs.into_iter().take(query.limit as usize).cloned().collect()
    }

    /// A run's attachments whose name starts with `prefix` and sorts after `after`, in name order.
    pub fn attachments(&self, run: &RunId, prefix: &str, after: Option<&str>) -> Vec<Attachment> {
        let all = self.attachments.get(run).into_iter().flatten();
        all.filter(|(name, _)| name.starts_with(prefix) && after.is_none_or(|after| name.as_str() > after))
            .map(|(name, body)| Attachment { run: run.clone(), name: name.clone(), body: body.clone() })
            .collect()
    }

    pub fn prune(&mut self, retention: &Retention) {
        let ended = self.ended_rows(&retention.job);
        let latest = |status| ended.iter().position(|run| run.status == status);
        let spared = [latest(Status::Succeeded), latest(Status::Failed)];
        let failures = ended.iter().filter(|run| run.status == Status::Failed);
        let kept_failures: BTreeSet<&RunId> =
            failures.take(retention.keep_failed as usize).map(|run| &run.id).collect();
        let is_surplus = |rank: usize, run: &Run| rank >= retention.keep as usize && !kept_failures.contains(&run.id);
        let doomed: Vec<RunId> = (0..)
            .zip(&ended)
            .filter(|(rank, run)| is_surplus(*rank, run) || run.ended < Some(retention.before))
            .filter(|(rank, _)| !spared.contains(&Some(*rank)))
            .map(|(_, run)| run.id.clone())
            .collect();
        for run in &doomed {
            self.forget(run);
        }
        if let Some(limit) = retention.log_bytes {
            self.drop_logs(&retention.job, limit);
        }
    }

    /// The one that ended last comes first.
    fn ended_rows(&self, job: &str) -> Vec<&Run> {
        let mut ended: Vec<&Run> = self.history.values().filter(|run| run.job == job && run.ended.is_some()).collect();
        ended.sort_by_key(|run| Reverse((run.ended, &run.id)));
        ended
    }

    fn drop_logs(&mut self, job: &str, limit: u64) {
        let ended: Vec<RunId> = self.ended_rows(job).into_iter().map(|run| run.id.clone()).collect();
        let mut total = 0;
        for (rank, run) in ended.iter().enumerate() {
            let log = self.attachments(run, LOG_PREFIX, None);
            total += log.iter().map(|piece| piece.body.len() as u64).sum::<u64>();
            if rank > 0 && total > limit && !log.is_empty() {
                let attachments = self.attachments.entry(run.clone()).or_default();
                attachments.retain(|name, _| !name.starts_with(LOG_PREFIX));
                attachments.insert(LOG_DROPPED.to_owned(), Vec::new());
            }
        }
    }
}
