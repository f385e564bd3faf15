//! The bodies of entries. Each is a row of values in [postcard](https://postcard.jamesmunns.com/wire-format)'s encoding.
//!
//! The order of the fields and variants below is stored. Instants are in microseconds.

use std::sync::Arc;

use serde::{Deserialize, Serialize, Serializer};
use wasmcron_model::{Attachment, Change, Item, Record, RecordId, Retention, RunId, Time, Version, Write};

use super::format_1;
use super::state::{Guarded, Op, Row};
use crate::{FORMAT, Result, StoreError};

/// A commit is a row of these.
#[derive(Serialize, Deserialize)]
struct StoredWrite<'a> {
    #[serde(borrow)]
    id: StoredId<'a>,
    expect: Option<i64>,
    consumed: Vec<StoredId<'a>>,
    ops: Vec<StoredOp<'a>>,
}

/// A snapshot is a row of these.
#[derive(Serialize, Deserialize)]
enum StoredOp<'a> {
    Put {
        id: StoredId<'a>,
        version: i64,
        due: Option<i64>,
        holder: Option<&'a str>,
        body: Bytes<'a>,
    },
    Delete(StoredId<'a>),
    Row {
        id: &'a str,
        job: &'a str,
        key: Option<&'a str>,
        status: &'a str,
        slot: i64,
        ended: Option<i64>,
        json: Bytes<'a>,
    },
    Forget(&'a str),
    Attach {
        run: &'a str,
        name: &'a str,
        body: Bytes<'a>,
    },
}

/// A prune is a row of these.
#[derive(Serialize, Deserialize)]
struct StoredRetention<'a> {
    job: &'a str,
    keep: u32,
    keep_failed: u32,
    before: i64,
    log_bytes: Option<u64>,
}

#[derive(Serialize, Deserialize)]
struct StoredId<'a> {
    kind: &'a str,
    key: &'a str,
}

/// Serde would write a plain slice one byte at a time.
#[derive(Deserialize)]
struct Bytes<'a>(&'a [u8]);

impl Serialize for Bytes<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_bytes(self.0)
    }
}

pub fn encode_write(out: &mut Vec<u8>, write: &Write) -> Result<()> {
    let runs = write.items.iter().filter_map(|item| if let Item::History(run) = item { Some(run) } else { None });
    let rows: Vec<Row> = runs.map(Row::of).collect::<Result<_>>()?;
    let mut rows = rows.iter();
    let items = write.items.iter().filter_map(|item| match item {
        Item::Record(change) => Some(change.into()),
        Item::Consume(id) => Some(StoredOp::Delete(id.into())),
        Item::History(_) => rows.next().map(StoredOp::from),
        Item::Forget { run, .. } => Some(StoredOp::Forget(&run.0)),
        Item::Attach(attachment) => Some(attachment.into()),
    });
    let stored = StoredWrite {
        id: write.change.id().into(),
        expect: write.expect.map(|version| version.0),
        consumed: write.consumed().map(StoredId::from).collect(),
        ops: std::iter::once((&write.change).into()).chain(items).collect(),
    };
    postcard::to_io(&stored, out).map(drop).map_err(StoreError::corrupt)
}

pub fn encode_retentions(retentions: &[Retention]) -> Result<Vec<u8>> {
    encode_all(retentions.iter().map(|Retention { job, keep, keep_failed, before, log_bytes }| StoredRetention {
        job,
        keep: *keep,
        keep_failed: *keep_failed,
        before: before.micros(),
        log_bytes: *log_bytes,
    }))
}

pub fn encode_snapshot(ops: &[Op]) -> Result<Vec<u8>> {
    encode_all(ops.iter().map(|op| match op {
        Op::Put(record) => StoredOp::from(&**record),
        Op::Delete(id) => StoredOp::Delete(id.into()),
        Op::Row(row) => StoredOp::from(&**row),
        Op::Forget(run) => StoredOp::Forget(&run.0),
        Op::Attach(attachment) => StoredOp::from(&**attachment),
    }))
}

pub fn decode_writes(format: i64, body: &[u8]) -> Result<Vec<Guarded>> {
    if format < FORMAT {
        return format_1::writes(body);
    }
    decode_all(body, |StoredWrite { id, expect, consumed, ops }| {
        Ok(Guarded {
            id: id.load()?,
            expect: expect.map(Version),
            consumed: consumed.into_iter().map(StoredId::load).collect::<Result<_>>()?,
            ops: ops.into_iter().map(StoredOp::load).collect::<Result<_>>()?,
        })
    })
}

pub fn decode_retentions(format: i64, body: &[u8]) -> Result<Vec<Retention>> {
    if format < FORMAT {
        return format_1::retentions(body);
    }
    decode_all(body, |StoredRetention { job, keep, keep_failed, before, log_bytes }| {
        Ok(Retention { job: job.into(), keep, keep_failed, before: Time::from_micros(before), log_bytes })
    })
}

pub fn decode_snapshot(format: i64, body: &[u8]) -> Result<Vec<Op>> {
    if format < FORMAT { format_1::snapshot(body) } else { decode_all(body, StoredOp::load) }
}

fn encode_all(mut values: impl Iterator<Item = impl Serialize>) -> Result<Vec<u8>> {
    values.try_fold(vec![], |out, value| postcard::to_io(&value, out)).map_err(StoreError::corrupt)
}

fn decode_all<'a, S: Deserialize<'a>, T>(mut body: &'a [u8], load: impl Fn(S) -> Result<T>) -> Result<Vec<T>> {
    let mut values = vec![];
    while !body.is_empty() {
        let (stored, rest) = postcard::take_from_bytes(body).map_err(StoreError::corrupt)?;
        values.push(load(stored)?);
        body = rest;
    }
    Ok(values)
}

impl<'a> From<&'a RecordId> for StoredId<'a> {
    fn from(id: &'a RecordId) -> Self {
        StoredId { kind: id.kind.as_str(), key: &id.key }
    }
}

impl<'a> From<&'a Change> for StoredOp<'a> {
    fn from(change: &'a Change) -> Self {
        match change {
            Change::Put(record) => record.into(),
            Change::Delete(id) => StoredOp::Delete(id.into()),
        }
    }
}

impl<'a> From<&'a Record> for StoredOp<'a> {
    fn from(Record { id, version, due, holder, body }: &'a Record) -> Self {
        let (due, holder) = (due.map(Time::micros), holder.as_deref());
        StoredOp::Put { id: id.into(), version: version.0, due, holder, body: Bytes(body) }
    }
}

impl<'a> From<&'a Row> for StoredOp<'a> {
    fn from(Row { id, job, key, status, slot, ended, json }: &'a Row) -> Self {
        let (slot, ended) = (slot.micros(), ended.map(Time::micros));
        StoredOp::Row { id, job, key: key.as_deref(), status: status.as_str(), slot, ended, json: Bytes(json) }
    }
}

impl<'a> From<&'a Attachment> for StoredOp<'a> {
    fn from(Attachment { run, name, body }: &'a Attachment) -> Self {
        StoredOp::Attach { run: &run.0, name, body: Bytes(body) }
    }
}

impl StoredId<'_> {
    fn load(self) -> Result<RecordId> {
        Ok(RecordId::new(self.kind.parse().map_err(|_| StoreError::corrupt("an unknown kind of record"))?, self.key))
    }
}

impl StoredOp<'_> {
    fn load(self) -> Result<Op> {
        Ok(match self {
            StoredOp::Put { id, version, due, holder, body } => Op::Put(Arc::new(Record {
                id: id.load()?,
                version: Version(version),
                due: due.map(Time::from_micros),
                holder: holder.map(str::to_owned),
                body: body.0.to_vec(),
            })),
            StoredOp::Delete(id) => Op::Delete(id.load()?),
            StoredOp::Row { id, job, key, status, slot, ended, json } => Op::Row(Arc::new(Row {
                id: id.into(),
                job: job.to_owned(),
                key: key.map(Arc::from),
                status: status.parse().map_err(|_| StoreError::corrupt("an unknown status"))?,
                slot: Time::from_micros(slot),
                ended: ended.map(Time::from_micros),
                json: json.0.to_vec(),
            })),
            StoredOp::Forget(run) => Op::Forget(RunId(run.into())),
            StoredOp::Attach { run, name, body } => Op::Attach(Arc::new(Attachment {
                run: RunId(run.into()),
                name: name.to_owned(),
                body: body.0.to_vec(),
            })),
        })
    }
}
