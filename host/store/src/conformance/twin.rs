//! A back end and the reference, side by side.

use std::collections::BTreeSet;
use std::sync::Arc;

use wasmcron_model::{
    Attachment, HistoryQuery, Item, Kind, Memory, Poll, Record, RecordId, Retention, Run, RunId, Scan, Snapshot, Time,
    Write,
};

use super::samples::{delete, id, prefix, with};
use crate::Store;

/// Sends each request to both, asserts that the answers agree, and returns the back end's.
pub struct Twin {
    store: Arc<dyn Store>,
    memory: Memory,
    /// Every run that a write has named, won or lost.
    runs: BTreeSet<RunId>,
}

impl Twin {
    pub fn new(store: Arc<dyn Store>) -> Twin {
        Twin { store, memory: Memory::default(), runs: BTreeSet::new() }
    }

    /// Goes on with another handle to the same namespace.
    pub fn on(self, store: Arc<dyn Store>) -> Twin {
        Twin { store, ..self }
    }

    pub async fn commit(&mut self, writes: &[Write]) -> Vec<bool> {
        let won = self.store.commit(writes).await.unwrap();
        assert_eq!(won, writes.iter().map(|write| self.memory.commit(write)).collect::<Vec<_>>());
        self.runs.extend(writes.iter().flat_map(|write| &write.items).filter_map(|item| match item {
            Item::History(Run { id, .. }) | Item::Attach(Attachment { run: id, .. }) => Some(id.clone()),
            Item::Record(_) | Item::Consume(_) | Item::Forget { .. } => None,
        }));
        won
    }

    /// Lands items with a write that changes nothing itself.
    pub async fn land(&mut self, items: impl IntoIterator<Item = Item>) {
        assert_eq!(self.commit(&[with(delete(None, "never there"), items)]).await, [true]);
    }

    pub async fn prune(&mut self, retentions: &[Retention]) {
        self.store.prune(retentions).await.unwrap();
        retentions.iter().for_each(|retention| self.memory.prune(retention));
    }

    pub async fn get(&self, ids: &[RecordId]) -> Vec<Option<Record>> {
        let records = self.store.get(ids).await.unwrap();
        assert_eq!(records, ids.iter().map(|id| self.memory.get(id).cloned()).collect::<Vec<_>>());
        records
    }

    pub async fn record(&self, key: &str) -> Option<Record> {
        self.get(&[id(key)]).await.remove(0)
    }

    /// The leases and holders come back sorted.
    pub async fn poll(&self, offset: u32, limit: u32) -> Snapshot {
        let mut snapshot = self.store.poll(Poll { offset, limit }).await.unwrap();
        snapshot.leases.sort_by(|a, b| a.id.cmp(&b.id));
        snapshot.holders.sort();
        let expected = self.memory.poll(Poll { offset, limit }, snapshot.now);
        assert_eq!(snapshot.leases, expected.leases);
        assert_eq!(snapshot.holders, expected.holders);
        // Redis sorts by floating-point numbers, which are not exact after the year 2255.
        let roughly = |due: Option<Time>| due.map(|due| due.micros() as f64);
        assert_eq!(roughly(snapshot.next_due), roughly(expected.next_due));
        let times = |records: &[Record]| records.iter().map(|record| record.due).collect::<Vec<_>>();
        assert_eq!(times(&snapshot.due), times(&expected.due));
        self.assert_distinct_and_current(&snapshot.due, Record::as_polled);
        snapshot
    }

    pub async fn scan(&self, scan: &Scan) -> Vec<Record> {
        let (records, expected) = (self.store.scan(scan).await.unwrap(), self.memory.scan(scan));
        match scan {
            Scan::Prefix { .. } => assert_eq!(records, expected, "{scan:?}"),
            Scan::Holder { holder, .. } => {
                assert_eq!(records.len(), expected.len(), "{scan:?}");
                assert!(records.iter().all(|record| record.holder.as_ref() == Some(holder)), "{scan:?}");
                self.assert_distinct_and_current(&records, Record::clone);
            }
        }
        records
    }

    /// For answers in which the back end may choose among records.
    fn assert_distinct_and_current(&self, records: &[Record], copy: fn(&Record) -> Record) {
        let mut seen = BTreeSet::new();
        for record in records {
            assert_eq!(Some(record), self.memory.get(&record.id).map(copy).as_ref());
            assert!(seen.insert(&record.id), "{:?} came twice", record.id);
        }
    }

    pub async fn count(&self, kind: Kind, prefix: &str) -> u64 {
        let count = self.store.count(kind, prefix).await.unwrap();
        assert_eq!(count, self.memory.count(kind, prefix), "{kind} {prefix:?}");
        count
    }

    pub async fn run(&self, id: &RunId) -> Option<Run> {
        let run = self.store.run(id).await.unwrap();
        assert_eq!(run.as_ref(), self.memory.run(id));
        run
    }

    pub async fn runs(&self, ids: &[RunId]) -> Vec<Option<Run>> {
        let runs = self.store.runs(ids).await.unwrap();
        assert_eq!(runs, ids.iter().map(|id| self.memory.run(id).cloned()).collect::<Vec<_>>());
        runs
    }

    pub async fn history(&self, query: &HistoryQuery) -> Vec<Run> {
        let runs = self.store.history(query).await.unwrap();
        assert_eq!(runs, self.memory.history(query), "{query:?}");
        runs
    }

    pub async fn all_runs(&self) -> Vec<Run> {
        self.history(&HistoryQuery { limit: u32::MAX, ..HistoryQuery::default() }).await
    }

    pub async fn attachments(&self, run: &RunId, prefix: &str, after: Option<&str>) -> Vec<Attachment> {
        let attachments = self.store.attachments(run, prefix, after).await.unwrap();
        assert_eq!(attachments, self.memory.attachments(run, prefix, after), "{run} {prefix:?} {after:?}");
        attachments
    }

    /// Compares all that the two hold.
    pub async fn audit(&self) {
        for &kind in Kind::ALL {
            self.scan(&prefix(kind, "", None, u32::MAX)).await;
            self.count(kind, "").await;
        }
        for holder in self.poll(0, u32::MAX).await.holders {
            self.scan(&Scan::Holder { holder, limit: u32::MAX }).await;
        }
        self.all_runs().await;
        self.runs(&Vec::from_iter(self.runs.iter().cloned())).await;
        for run in &self.runs {
            self.attachments(run, "", None).await;
        }
    }
}
