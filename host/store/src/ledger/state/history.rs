//! History rows by id, by slot and by end, and their attachments.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ops::Bound::{Excluded, Included, Unbounded};
use std::sync::Arc;

use wasmcron_model::{Attachment, HistoryQuery, Retention, Run, RunId, Status, Time};

use super::Op;
use crate::{Result, StoreError};

type Id = Arc<str>;
type BySlot = BTreeSet<(Status, Time, Id)>;

/// A run with the fields that are indexed. Only a process that reads the row parses the rest.
pub struct Row {
    pub id: Id,
    pub job: String,
    pub status: Status,
    pub slot: Time,
    pub ended: Option<Time>,
    pub json: Vec<u8>,
}

impl Row {
    pub fn of(run: &Run) -> Result<Row> {
        let (id, json) = (run.id.0.as_str().into(), serde_json::to_vec(run).map_err(StoreError::corrupt)?);
        Ok(Row { id, job: run.job.to_string(), status: run.status, slot: run.slot, ended: run.ended, json })
    }

    pub fn run(&self) -> Result<Run> {
        serde_json::from_slice(&self.json).map_err(|error| StoreError::corrupt(format!("run {}: {error}", self.id)))
    }

    fn place(&self) -> (Status, Time, Id) {
        (self.status, self.slot, self.id.clone())
    }
}

#[derive(Default)]
pub struct History {
    rows: BTreeMap<Id, Arc<Row>>,
    by_slot: BySlot,
    jobs: HashMap<String, Job>,
    attachments: BTreeMap<(String, String), Arc<Attachment>>,
}

#[derive(Default)]
struct Job {
    by_slot: BySlot,
    by_end: BTreeMap<(Time, Id), Status>,
}

impl History {
    pub fn put(&mut self, row: Arc<Row>) {
        self.remove(&row.id);
        let job = self.jobs.entry(row.job.clone()).or_default();
        job.by_slot.insert(row.place());
        job.by_end.extend(row.ended.map(|ended| ((ended, row.id.clone()), row.status)));
        self.by_slot.insert(row.place());
        self.rows.insert(row.id.clone(), row);
    }

    fn remove(&mut self, id: &str) {
        let Some(row) = self.rows.remove(id) else { return };
        self.by_slot.remove(&row.place());
        let Some(job) = self.jobs.get_mut(&row.job) else { return };
        job.by_slot.remove(&row.place());
        if let Some(ended) = row.ended {
            job.by_end.remove(&(ended, row.id.clone()));
        }
        if job.by_slot.is_empty() {
            self.jobs.remove(&row.job);
        }
    }

    pub fn forget(&mut self, id: &str) {
        self.remove(id);
        // No string sorts between an id and that id with a NUL.
        let all = (id.to_owned(), String::new())..(format!("{id}\0"), String::new());
        self.attachments.extract_if(all, |_, _| true).for_each(drop);
    }

    pub fn attach(&mut self, attachment: Arc<Attachment>) {
        self.attachments.insert((attachment.run.0.to_string(), attachment.name.clone()), attachment);
    }

    pub fn prune(&mut self, retention: &Retention) {
        let Some(Job { by_end, .. }) = self.jobs.get(retention.job.as_str()) else { return };
        let surplus = by_end.len().saturating_sub(retention.keep as usize);
        let old =
            by_end.keys().enumerate().take_while(|(rank, (ended, _))| *rank < surplus || *ended < retention.before);
        let mut doomed: Vec<Id> = old.map(|(_, (_, id))| id.clone()).collect();
        if doomed.is_empty() {
            return;
        }
        for spared in [Status::Succeeded, Status::Failed] {
            if let Some(((_, latest), _)) = by_end.iter().rfind(|(_, status)| **status == spared) {
                doomed.retain(|id| id != latest);
            }
        }
        doomed.iter().for_each(|id| self.forget(id));
    }

    pub fn row(&self, id: &RunId) -> Option<Arc<Row>> {
        self.rows.get(id.0.as_str()).cloned()
    }

    pub fn query(&self, query: &HistoryQuery) -> Vec<Arc<Row>> {
        let index = query.job.as_ref().map_or(Some(&self.by_slot), |job| self.jobs.get(job).map(|job| &job.by_slot));
        let Some(index) = index else { return vec![] };
        let past_all = (Time::MAX, Id::from(char::MAX.to_string()));
        let (slot, id) = query.before.as_ref().map_or(past_all, |(slot, id)| (*slot, id.0.as_str().into()));
        let newest = |&status: &Status| {
            let before = index.range((status, Time::EPOCH, Id::default())..(status, slot, id.clone()));
            before.rev().take(query.limit as usize).map(|(_, slot, id)| (slot, id))
        };
        let statuses = Status::ALL.iter().filter(|status| query.status.is_none_or(|wanted| wanted == **status));
        let mut places: Vec<_> = statuses.flat_map(newest).collect();
        places.sort_by(|a, b| b.cmp(a));
        places.into_iter().take(query.limit as usize).filter_map(|(_, id)| self.rows.get(id).cloned()).collect()
    }

    pub fn attachments(&self, run: &RunId, prefix: &str, after: Option<&str>) -> Vec<Arc<Attachment>> {
        let from = after.filter(|after| *after >= prefix).map_or(Included(prefix), Excluded);
        let onwards = self.attachments.range((from.map(|name| (run.0.to_string(), name.to_owned())), Unbounded));
        let found = onwards.take_while(|((id, name), _)| *id == run.0 && name.starts_with(prefix));
        found.map(|(_, attachment)| attachment.clone()).collect()
    }

    pub fn ops(&self) -> impl Iterator<Item = Op> {
        self.rows.values().cloned().map(Op::Row).chain(self.attachments.values().cloned().map(Op::Attach))
    }
}
