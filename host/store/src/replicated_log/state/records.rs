//! Records by id, by due time and by holder.

use std::collections::BTreeMap;
use std::ops::Bound::{Excluded, Included, Unbounded};
use std::sync::Arc;

use wasmcron_model::{Kind, Poll, Record, RecordId, Scan, Time};

use super::OP_BYTES;

type ById = BTreeMap<RecordId, Arc<Record>>;

#[derive(Default)]
pub struct Records {
    by_id: ById,
    by_due: BTreeMap<(Time, RecordId), Arc<Record>>,
    by_holder: BTreeMap<String, ById>,
    pub(super) snapshot_bytes: u64,
}

fn snapshot_bytes(record: &Record) -> u64 {
    (OP_BYTES + record.id.key.len() + record.holder.as_ref().map_or(0, String::len) + record.body.len()) as u64
}

impl Records {
    pub fn put(&mut self, record: Arc<Record>) {
        self.snapshot_bytes += snapshot_bytes(&record);
        if let Some(old) = self.by_id.insert(record.id.clone(), record.clone()) {
            self.unindex(&old);
        }
        if let Some(due) = record.due {
            self.by_due.insert((due, record.id.clone()), record.clone());
        }
        if let Some(holder) = &record.holder {
            self.by_holder.entry(holder.clone()).or_default().insert(record.id.clone(), record.clone());
        }
    }

    pub fn delete(&mut self, id: &RecordId) {
        if let Some(old) = self.by_id.remove(id) {
            self.unindex(&old);
        }
    }

    fn unindex(&mut self, record: &Record) {
        self.snapshot_bytes -= snapshot_bytes(record);
        if let Some(due) = record.due {
            self.by_due.remove(&(due, record.id.clone()));
        }
        if let Some(holder) = &record.holder
            && let Some(held) = self.by_holder.get_mut(holder)
        {
            held.remove(&record.id);
            if held.is_empty() {
                self.by_holder.remove(holder);
            }
        }
    }

    pub fn get(&self, id: &RecordId) -> Option<&Arc<Record>> {
        self.by_id.get(id)
    }

    pub fn all(&self) -> impl Iterator<Item = Arc<Record>> {
        self.by_id.values().cloned()
    }

    pub fn due(&self, poll: Poll, now: Time) -> Vec<Arc<Record>> {
        let due = self.by_due.values().take_while(|record| record.due <= Some(now));
        due.skip(poll.offset as usize).take(poll.limit as usize).cloned().collect()
    }

    pub fn next_due(&self, now: Time) -> Option<Time> {
        let from = (now, RecordId::new(Kind::Job, ""));
        self.by_due.range(from..).map(|((due, _), _)| *due).find(|due| *due > now)
    }

    pub fn leases(&self) -> Vec<Arc<Record>> {
        self.with_prefix(Kind::Lease, "", None).cloned().collect()
    }

    pub fn holders(&self) -> Vec<String> {
        self.by_holder.keys().cloned().collect()
    }

    pub fn scan(&self, scan: &Scan) -> Vec<Arc<Record>> {
        match scan {
            Scan::Prefix { kind, prefix, after, limit } => {
                self.with_prefix(*kind, prefix, after.as_deref()).take(*limit as usize).cloned().collect()
            }
            Scan::Holder { holder, limit } => {
                self.by_holder.get(holder).into_iter().flat_map(ById::values).take(*limit as usize).cloned().collect()
            }
        }
    }

    pub fn count(&self, kind: Kind, prefix: &str) -> u64 {
        self.with_prefix(kind, prefix, None).count() as u64
    }

    fn with_prefix(&self, kind: Kind, prefix: &str, after: Option<&str>) -> impl Iterator<Item = &Arc<Record>> {
        let from = after.filter(|after| *after >= prefix).map_or(Included(prefix), Excluded);
        let onwards = self.by_id.range((from.map(|key| RecordId::new(kind, key)), Unbounded)).map(|(_, record)| record);
        onwards.take_while(move |record| record.id.kind == kind && record.id.key.starts_with(prefix))
    }
}
