//! The bodies of entries. Numbers are little-endian, bytes follow their length, and an option follows a flag.

use std::str::FromStr;
use std::sync::Arc;

use wasmcron_model::{Attachment, Change, Item, Record, RecordId, Retention, RunId, Time, Version, Write};

use super::state::{Guarded, Op, Row};
use crate::{Result, StoreError};

const PUT: u8 = 0;
const DELETE: u8 = 1;
const ROW: u8 = 2;
const FORGET: u8 = 3;
const ATTACH: u8 = 4;

pub fn put_write(out: &mut Vec<u8>, write: &Write) -> Result<()> {
    put_option(out, write.expect, |out, version| out.extend(version.0.to_le_bytes()));
    put_id(out, write.change.id());
    out.extend((1 + write.items.len() as u32).to_le_bytes());
    put_change(out, &write.change);
    for item in &write.items {
        match item {
            Item::Record(change) => put_change(out, change),
            Item::History(run) => put_row(out, &Row::of(run)?),
            Item::Forget { run, .. } => put_forget(out, run),
            Item::Attach(attachment) => put_attachment(out, attachment),
        }
    }
    Ok(())
}

pub fn retentions(retentions: &[Retention]) -> Vec<u8> {
    let mut out = vec![];
    for Retention { job, keep, before } in retentions {
        put_bytes(&mut out, job);
        out.extend(keep.to_le_bytes());
        put_time(&mut out, *before);
    }
    out
}

pub fn snapshot(ops: &[Op]) -> Vec<u8> {
    let mut out = vec![];
    for op in ops {
        match op {
            Op::Put(record) => put_record(&mut out, record),
            Op::Delete(id) => put_change(&mut out, &Change::Delete(id.clone())),
            Op::Row(row) => put_row(&mut out, row),
            Op::Forget(run) => put_forget(&mut out, run),
            Op::Attach(attachment) => put_attachment(&mut out, attachment),
        }
    }
    out
}

fn put_change(out: &mut Vec<u8>, change: &Change) {
    match change {
        Change::Put(record) => put_record(out, record),
        Change::Delete(id) => {
            out.push(DELETE);
            put_id(out, id);
        }
    }
}

fn put_record(out: &mut Vec<u8>, Record { id, version, due, holder, body }: &Record) {
    out.push(PUT);
    put_id(out, id);
    out.extend(version.0.to_le_bytes());
    put_option(out, *due, put_time);
    put_option(out, holder.as_ref(), put_bytes);
    put_bytes(out, body);
}

fn put_row(out: &mut Vec<u8>, Row { id, job, status, slot, ended, json }: &Row) {
    out.push(ROW);
    [&**id, job, status.as_str()].into_iter().for_each(|text| put_bytes(out, text));
    put_time(out, *slot);
    put_option(out, *ended, put_time);
    put_bytes(out, json);
}

fn put_forget(out: &mut Vec<u8>, run: &RunId) {
    out.push(FORGET);
    put_bytes(out, &run.0);
}

fn put_attachment(out: &mut Vec<u8>, Attachment { run, name, body }: &Attachment) {
    out.push(ATTACH);
    [run.0.as_bytes(), name.as_bytes(), body].into_iter().for_each(|bytes| put_bytes(out, bytes));
}

fn put_id(out: &mut Vec<u8>, id: &RecordId) {
    put_bytes(out, id.kind.as_str());
    put_bytes(out, &id.key);
}

fn put_time(out: &mut Vec<u8>, time: Time) {
    out.extend(time.micros().to_le_bytes());
}

fn put_bytes(out: &mut Vec<u8>, bytes: impl AsRef<[u8]>) {
    out.extend_from_slice(&(bytes.as_ref().len() as u32).to_le_bytes());
    out.extend_from_slice(bytes.as_ref());
}

fn put_option<T>(out: &mut Vec<u8>, value: Option<T>, put: impl FnOnce(&mut Vec<u8>, T)) {
    out.push(value.is_some().into());
    if let Some(value) = value {
        put(out, value);
    }
}

/// What is left to read.
pub struct Reader<'a>(pub &'a [u8]);

impl<'a> Reader<'a> {
    pub fn all<T>(mut self, read: impl Fn(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        std::iter::from_fn(|| (!self.0.is_empty()).then(|| read(&mut self))).collect()
    }

    pub fn write(&mut self) -> Result<Guarded> {
        let (expect, id) = (self.option(Self::version)?, self.id()?);
        Ok(Guarded { id, expect, ops: (0..self.u32()?).map(|_| self.op()).collect::<Result<_>>()? })
    }

    pub fn retention(&mut self) -> Result<Retention> {
        Ok(Retention { job: self.string()?.into(), keep: self.u32()?, before: self.time()? })
    }

    pub fn op(&mut self) -> Result<Op> {
        Ok(match self.array()? {
            [PUT] => Op::Put(Arc::new(Record {
                id: self.id()?,
                version: self.version()?,
                due: self.option(Self::time)?,
                holder: self.option(Self::string)?,
                body: self.bytes()?.to_vec(),
            })),
            [DELETE] => Op::Delete(self.id()?),
            [ROW] => Op::Row(Arc::new(Row {
                id: self.text()?.into(),
                job: self.string()?,
                status: self.keyword()?,
                slot: self.time()?,
                ended: self.option(Self::time)?,
                json: self.bytes()?.to_vec(),
            })),
            [FORGET] => Op::Forget(RunId(self.string()?.into())),
            [ATTACH] => {
                let (run, name) = (RunId(self.string()?.into()), self.string()?);
                Op::Attach(Arc::new(Attachment { run, name, body: self.bytes()?.to_vec() }))
            }
            _ => return Err(StoreError::corrupt("an unknown kind of change")),
        })
    }

    pub fn array<const N: usize>(&mut self) -> Result<[u8; N]> {
        let (array, rest) = self.0.split_first_chunk().ok_or_else(cut_short)?;
        self.0 = rest;
        Ok(*array)
    }

    pub fn u32(&mut self) -> Result<u32> {
        self.array().map(u32::from_le_bytes)
    }

    pub fn u64(&mut self) -> Result<u64> {
        self.array().map(u64::from_le_bytes)
    }

    fn version(&mut self) -> Result<Version> {
        self.array().map(i64::from_le_bytes).map(Version)
    }

    fn time(&mut self) -> Result<Time> {
        self.array().map(i64::from_le_bytes).map(Time::from_micros)
    }

    fn id(&mut self) -> Result<RecordId> {
        Ok(RecordId { kind: self.keyword()?, key: self.string()?.into() })
    }

    fn bytes(&mut self) -> Result<&'a [u8]> {
        let length = self.u32()? as usize;
        self.0.split_off(..length).ok_or_else(cut_short)
    }

    fn text(&mut self) -> Result<&'a str> {
        str::from_utf8(self.bytes()?).map_err(StoreError::corrupt)
    }

    fn string(&mut self) -> Result<String> {
        self.text().map(str::to_owned)
    }

    fn keyword<T: FromStr>(&mut self) -> Result<T> {
        self.text()?.parse().map_err(|_| StoreError::corrupt("an unknown kind or status"))
    }

    fn option<T>(&mut self, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<Option<T>> {
        (self.array()? != [0]).then(|| read(self)).transpose()
    }
}

fn cut_short() -> StoreError {
    StoreError::corrupt("a message that is cut short")
}
