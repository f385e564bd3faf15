//! Short ways to write the data of a test.

use wasmcron_model::{
    Attachment, Change, Item, Kind, Origin, Record, RecordId, Retention, Run, RunId, Scan, Status, Time, Version, Write,
};

/// Text that some store would fold, trim, match as a pattern, read as a number or take for syntax.
#[rustfmt::skip]
pub const AWKWARD: &[&str] = &[
    "", " ", "a", "A", "a ", "a/", "a/b", "a0", "ab", "a%", "a_", "a*", "a?", "a[b]", "a\\", "a:b", "a\n", "a\u{1}",
    "a\u{7f}", "a\u{ffff}", "a\u{10ffff}", "a\u{10ffff}z", "{a}", "}{", "'", "\"", "'); --", "$1", "7", "007", "7.0",
    "null", "[1]", "é", "e\u{301}", "É", "z", "\u{ff5e}", "🕰",
];

pub fn at(micros: i64) -> Time {
    Time::from_micros(micros)
}

pub fn id(key: &str) -> RecordId {
    RecordId::new(Kind::Job, key)
}

pub fn record(key: &str, version: i64) -> Record {
    Record::plain(id(key), Version(version), format!("{key} at {version}").into_bytes())
}

pub fn put(expect: Option<i64>, record: Record) -> Write {
    Write::new(expect.map(Version), Change::Put(record), vec![])
}

pub fn delete(expect: Option<i64>, key: &str) -> Write {
    Write::new(expect.map(Version), Change::Delete(id(key)), vec![])
}

pub fn with(write: Write, items: impl IntoIterator<Item = Item>) -> Write {
    Write { items: items.into_iter().collect(), ..write }
}

pub fn set(record: Record) -> Item {
    Item::Record(Change::Put(record))
}

pub fn unset(key: &str) -> Item {
    Item::Record(Change::Delete(id(key)))
}

pub fn consume(key: &str) -> Item {
    Item::Consume(id(key))
}

pub fn prefix(kind: Kind, prefix: &str, after: Option<&str>, limit: u32) -> Scan {
    Scan::Prefix { kind, prefix: prefix.to_owned(), after: after.map(str::to_owned), limit }
}

pub fn run_id(number: u64) -> RunId {
    RunId(format!("{number:020x}").into())
}

/// Unless it is open, the run ended at its slot.
pub fn run(number: u64, job: &str, slot: i64, status: Status) -> Run {
    Run {
        id: run_id(number),
        job: job.into(),
        slot: at(slot),
        last_slot: at(slot),
        count: 1,
        shard: 0,
        origin: Origin::Schedule,
        status,
        reason: None,
        due: None,
        ended: (!status.is_open()).then_some(at(slot)),
        result: None,
        attempts: vec![],
        key: None,
        group: None,
    }
}

pub fn attach(run: u64, name: &str, body: impl Into<Vec<u8>>) -> Item {
    Item::Attach(Attachment { run: run_id(run), name: name.to_owned(), body: body.into() })
}

pub fn forget(run: u64, job: &str) -> Item {
    Item::Forget { job: job.into(), run: run_id(run) }
}

pub fn retention(job: &str, keep: u32, before: i64) -> Retention {
    Retention { job: job.into(), keep, keep_failed: 0, before: at(before), log_bytes: None }
}

/// Keeps every row.
pub fn log_limit(job: &str, bytes: u64) -> Retention {
    Retention { log_bytes: Some(bytes), ..retention(job, u32::MAX, 0) }
}

pub fn keys(records: &[Record]) -> Vec<&str> {
    records.iter().map(|record| record.id.key.as_str()).collect()
}

/// The inverse of [`run_id`].
pub fn numbers(runs: &[Run]) -> Vec<u64> {
    runs.iter().map(|run| u64::from_str_radix(&run.id.0, 16).unwrap()).collect()
}
