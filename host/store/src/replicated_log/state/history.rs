//! History rows by id, by slot, by key and by end, and their attachments.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use wasmcron_model::{Attachment, HistoryQuery, LOG_DROPPED, LOG_PREFIX, Retention, Run, RunId, Status, Time};

use super::attachments::Attachments;
use super::{OP_BYTES, Op};
use crate::{Result, StoreError};

type Id = Arc<str>;
type BySlot = BTreeSet<(Status, Time, Id)>;

/// A run with the fields that are indexed. Only a process that reads the row parses the rest.
pub struct Row {
    pub id: Id,
    pub job: String,
    pub key: Option<Arc<str>>,
    pub status: Status,
    pub slot: Time,
    pub ended: Option<Time>,
    pub json: Vec<u8>,
}

impl Row {
    pub fn of(run: &Run) -> Result<Row> {
        let (id, json) = (run.id.0.as_str().into(), serde_json::to_vec(run).map_err(StoreError::corrupt)?);
        let (job, key) = (run.job.to_string(), run.key.as_deref().map(Arc::from));
        Ok(Row { id, job, key, status: run.status, slot: run.slot, ended: run.ended, json })
    }

    pub fn run(&self) -> Result<Run> {
        serde_json::from_slice(&self.json).map_err(|error| StoreError::corrupt(format!("run {}: {error}", self.id)))
    }

    fn place(&self) -> (Status, Time, Id) {
        (self.status, self.slot, self.id.clone())
    }

    fn place_by_key(&self) -> Option<(Arc<str>, Time, Id)> {
        Some((self.key.clone()?, self.slot, self.id.clone()))
    }

    fn snapshot_bytes(&self) -> u64 {
        (OP_BYTES + self.id.len() + self.job.len() + self.key.as_deref().map_or(0, str::len) + self.json.len()) as u64
    }
}

#[derive(Default)]
pub struct History {
    rows: BTreeMap<Id, Arc<Row>>,
    by_slot: BySlot,
    jobs: HashMap<String, Job>,
    attachments: Attachments,
    /// What the rows would take in a snapshot.
    row_bytes: u64,
}

#[derive(Default)]
struct Job {
    by_slot: BySlot,
    by_key: BTreeSet<(Arc<str>, Time, Id)>,
    by_end: BTreeMap<(Time, Id), Status>,
    /// The size of each ended row's log, if it has one, and the sum of those.
    logs: BTreeMap<(Time, Id), u64>,
    log_bytes: u64,
}

impl History {
    pub fn put(&mut self, row: Arc<Row>) {
        self.remove(&row.id);
        let job = self.jobs.entry(row.job.clone()).or_default();
        job.by_slot.insert(row.place());
        job.by_key.extend(row.place_by_key());
        job.by_end.extend(row.ended.map(|ended| ((ended, row.id.clone()), row.status)));
        self.by_slot.insert(row.place());
        self.row_bytes += row.snapshot_bytes();
        self.rows.insert(row.id.clone(), row.clone());
        self.count_log(&row.id);
    }

    fn remove(&mut self, id: &str) {
        let Some(row) = self.rows.remove(id) else { return };
        self.row_bytes -= row.snapshot_bytes();
        self.by_slot.remove(&row.place());
        let Some(job) = self.jobs.get_mut(&row.job) else { return };
        job.by_slot.remove(&row.place());
        if let Some(place) = row.place_by_key() {
            job.by_key.remove(&place);
        }
        if let Some(place) = row.ended.map(|ended| (ended, row.id.clone())) {
            job.by_end.remove(&place);
            job.log_bytes -= job.logs.remove(&place).unwrap_or(0);
        }
        if job.by_slot.is_empty() {
            self.jobs.remove(&row.job);
        }
    }

    /// Brings the job's account up to date with this run's log, if the run has ended.
    fn count_log(&mut self, id: &str) {
        let Some(row) = self.rows.get(id) else { return };
        let (Some(ended), Some(job)) = (row.ended, self.jobs.get_mut(&row.job)) else { return };
        let place = (ended, row.id.clone());
        job.log_bytes -= job.logs.remove(&place).unwrap_or(0);
        if let Some(bytes) = self.attachments.log_bytes(id) {
            job.logs.insert(place, bytes);
            job.log_bytes += bytes;
        }
    }

    pub fn forget(&mut self, id: &str) {
        self.remove(id);
        self.attachments.remove(id, "");
    }

    pub fn attach(&mut self, attachment: Arc<Attachment>) {
        let run = attachment.run.clone();
        self.attachments.put(attachment);
        self.count_log(&run.0);
    }

    pub fn prune(&mut self, retention: &Retention) {
        self.prune_rows(retention);
        while let Some(id) = retention.log_bytes.and_then(|limit| self.surplus_log(&retention.job, limit)) {
            self.attachments.remove(&id, LOG_PREFIX);
            self.attach(Arc::new(Attachment { run: RunId((*id).into()), name: LOG_DROPPED.into(), body: vec![] }));
        }
    }

    /// The run with the job's oldest log, if that must go.
    fn surplus_log(&self, job: &str, limit: u64) -> Option<Id> {
        let job = self.jobs.get(job).filter(|job| job.log_bytes > limit)?;
        let (oldest, latest) = (job.logs.keys().next()?, job.by_end.keys().next_back()?);
        (oldest != latest).then(|| oldest.1.clone())
    }

    fn prune_rows(&mut self, retention: &Retention) {
        let Some(Job { by_end, .. }) = self.jobs.get(retention.job.as_str()) else { return };
        let surplus = by_end.len().saturating_sub(retention.keep as usize);
        let failures = by_end.iter().rev().filter(|(_, status)| **status == Status::Failed);
        let oldest_kept_failure = failures.take(retention.keep_failed as usize).map(|(place, _)| place).min();
        let is_kept_failure = |place: &(Time, Id), status: Status| {
            status == Status::Failed && place.0 >= retention.before && oldest_kept_failure.is_some_and(|it| place >= it)
        };
        let old = (0..).zip(by_end).take_while(|(rank, ((ended, _), _))| *rank < surplus || *ended < retention.before);
        let old = old.map(|(_, row)| row).filter(|(place, status)| !is_kept_failure(place, **status));
        let mut doomed: Vec<Id> = old.map(|((_, id), _)| id.clone()).collect();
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
        let job = query.job.as_ref().map(|job| self.jobs.get(job));
        if let Some(None) = job {
            return vec![];
        }
        let (job, limit) = (job.flatten(), query.limit as usize);
        let past_all = (Time::MAX, Id::from(char::MAX.to_string()));
        let (slot, id) = query.before.as_ref().map_or(past_all, |(slot, id)| (*slot, id.0.as_str().into()));
        let is_wanted = |status: &Status| query.status.is_none_or(|wanted| wanted == *status);

        let mut rows: Vec<&Arc<Row>> = Vec::new();
        if let Some(key) = query.key.as_deref().map(Arc::<str>::from) {
            for job in job.map_or_else(|| Vec::from_iter(self.jobs.values()), |job| vec![job]) {
                let before =
                    job.by_key.range((key.clone(), Time::EPOCH, Id::default())..(key.clone(), slot, id.clone()));
                let found = before.rev().filter_map(|(_, _, id)| self.rows.get(id));
                rows.extend(found.filter(|row| is_wanted(&row.status)).take(limit));
            }
        } else {
            let index = job.map_or(&self.by_slot, |job| &job.by_slot);
            for status in Status::ALL.iter().copied().filter(is_wanted) {
                let before = index.range((status, Time::EPOCH, Id::default())..(status, slot, id.clone()));
                rows.extend(before.rev().filter_map(|(_, _, id)| self.rows.get(id)).take(limit));
            }
        }
        rows.sort_by(|a, b| (b.slot, &b.id).cmp(&(a.slot, &a.id)));
        rows.into_iter().take(limit).cloned().collect()
    }

    pub fn attachments(&self, run: &RunId, prefix: &str, after: Option<&str>) -> Vec<Arc<Attachment>> {
        self.attachments.of(&run.0, prefix, after).cloned().collect()
    }

    pub fn snapshot_bytes(&self) -> u64 {
        self.row_bytes + self.attachments.snapshot_bytes
    }

    /// Attachments come first, so that loading a snapshot counts each log once and not once for each piece.
    pub fn ops(&self) -> impl Iterator<Item = Op> {
        self.attachments.all().map(Op::Attach).chain(self.rows.values().cloned().map(Op::Row))
    }
}
