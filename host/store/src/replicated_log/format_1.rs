//! Reads the bodies of format 1's entries. Numbers are little-endian, bytes follow their length, and an option follows
//! a flag.
//!
//! A stream is upgraded by a snapshot barrier of format 2. Hosts of format 1 stop at the first message of a newer
//! format, and what they still append names an old epoch, so it is void.

use std::str::FromStr;
use std::sync::Arc;

use wasmcron_model::{Attachment, Record, RecordId, Retention, RunId, Time, Version};

use super::state::{Guarded, Op, Row};
use crate::{Result, StoreError};

const PUT: u8 = 0;
const DELETE: u8 = 1;
const ROW: u8 = 2;
const FORGET: u8 = 3;
const ATTACH: u8 = 4;

pub fn writes(body: &[u8]) -> Result<Vec<Guarded>> {
    Reader(body).all(Reader::write)
}

pub fn retentions(body: &[u8]) -> Result<Vec<Retention>> {
    Reader(body).all(Reader::retention)
}

pub fn snapshot(body: &[u8]) -> Result<Vec<Op>> {
    Reader(body).all(Reader::op)
}

/// What is left to read.
struct Reader<'a>(&'a [u8]);

impl<'a> Reader<'a> {
    fn all<T>(mut self, read: impl Fn(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        std::iter::from_fn(|| (!self.0.is_empty()).then(|| read(&mut self))).collect()
    }

    fn write(&mut self) -> Result<Guarded> {
        let (expect, id) = (self.option(Self::version)?, self.id()?);
        Ok(Guarded { id, expect, consumed: vec![], ops: (0..self.u32()?).map(|_| self.op()).collect::<Result<_>>()? })
    }

    fn retention(&mut self) -> Result<Retention> {
        Ok(Retention {
            job: self.string()?.into(),
            keep: self.u32()?,
            keep_failed: 0,
            before: self.time()?,
            log_bytes: None,
        })
    }

    fn op(&mut self) -> Result<Op> {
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
                key: None,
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

    fn array<const N: usize>(&mut self) -> Result<[u8; N]> {
        let (array, rest) = self.0.split_first_chunk().ok_or_else(cut_short)?;
        self.0 = rest;
        Ok(*array)
    }

    fn u32(&mut self) -> Result<u32> {
        self.array().map(u32::from_le_bytes)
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
