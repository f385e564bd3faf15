//! The reads that the protocol asks of a store, besides polls.

use wasmcron_model::{HistoryQuery, Memory, Record, RecordId, Run, RunId, Scan};

#[derive(Clone, Debug)]
pub enum Read {
    Get(Vec<RecordId>),
    Scan(Scan),
    /// The records of several scans, one after the other. They are not read at one instant.
    Scans(Vec<Scan>),
    Runs(Vec<RunId>),
    History(HistoryQuery),
}

/// The records or the rows that a read found. What does not exist is left out.
#[derive(Clone, Debug, Default)]
pub struct Found {
    pub records: Vec<Record>,
    pub rows: Vec<Run>,
}

impl Read {
    /// What the reference store answers.
    pub fn from(&self, memory: &Memory) -> Found {
        match self {
            Read::Get(ids) => Found::records(ids.iter().filter_map(|id| memory.get(id)).cloned()),
            Read::Scan(scan) => Found::records(memory.scan(scan)),
            Read::Scans(scans) => Found::records(scans.iter().flat_map(|scan| memory.scan(scan))),
            Read::Runs(ids) => Found::rows(ids.iter().filter_map(|id| memory.run(id)).cloned()),
            Read::History(query) => Found::rows(memory.history(query)),
        }
    }
}

impl Found {
    pub fn records(records: impl IntoIterator<Item = Record>) -> Found {
        Found { records: Vec::from_iter(records), rows: Vec::new() }
    }

    pub fn rows(rows: impl IntoIterator<Item = Run>) -> Found {
        Found { records: Vec::new(), rows: Vec::from_iter(rows) }
    }

    pub fn record(&self, id: &RecordId) -> Option<&Record> {
        self.records.iter().find(|record| record.id == *id)
    }
}
