//! Values on their way to and from a driver. Nothing that comes back is trusted.

use std::str::FromStr;

use serde::Serialize;
use serde::de::DeserializeOwned;
use wasmcron_model::{Attachment, Record, RecordId, Run, RunId, Time, Version};

use crate::{Result, StoreError};

#[derive(Debug)]
pub enum Value {
    Null,
    Integer(i64),
    Text(String),
    Blob(Vec<u8>),
}

impl Value {
    pub fn json(value: &impl Serialize) -> Result<Value> {
        to_json(value).map(Value::Text)
    }

    #[cfg(feature = "sqlite")]
    pub fn size(&self) -> usize {
        match self {
            Value::Null | Value::Integer(_) => 0,
            Value::Text(text) => text.len(),
            Value::Blob(bytes) => bytes.len(),
        }
    }
}

impl From<&str> for Value {
    fn from(text: &str) -> Value {
        Value::Text(text.to_owned())
    }
}

impl From<u32> for Value {
    fn from(number: u32) -> Value {
        Value::Integer(number.into())
    }
}

impl From<Time> for Value {
    fn from(time: Time) -> Value {
        Value::Integer(time.micros())
    }
}

impl<T: Into<Value>> From<Option<T>> for Value {
    fn from(option: Option<T>) -> Value {
        option.map_or(Value::Null, Into::into)
    }
}

pub fn to_json(value: &impl Serialize) -> Result<String> {
    serde_json::to_string(value).map_err(|error| StoreError::Refused(format!("cannot encode a request: {error}")))
}

/// Read from left to right: each method takes the next column, and names it in its error.
pub struct Row(std::vec::IntoIter<Value>);

impl From<Vec<Value>> for Row {
    fn from(values: Vec<Value>) -> Row {
        Row(values.into_iter())
    }
}

fn bad(column: &str) -> StoreError {
    StoreError::corrupt(format!("bad {column}"))
}

impl Row {
    pub fn integer<T: TryFrom<i64>>(&mut self, column: &str) -> Result<T> {
        match self.0.next() {
            Some(Value::Integer(number)) => T::try_from(number).map_err(|_| bad(column)),
            _ => Err(bad(column)),
        }
    }

    pub fn text(&mut self, column: &str) -> Result<String> {
        match self.0.next() {
            Some(Value::Text(text)) => Ok(text),
            _ => Err(bad(column)),
        }
    }

    fn blob(&mut self, column: &str) -> Result<Vec<u8>> {
        match self.0.next() {
            Some(Value::Blob(bytes)) => Ok(bytes),
            Some(Value::Text(text)) => Ok(text.into_bytes()),
            _ => Err(bad(column)),
        }
    }

    pub fn time(&mut self, column: &str) -> Result<Time> {
        self.integer(column).map(Time::from_micros)
    }

    pub fn json<T: DeserializeOwned>(&mut self, column: &str) -> Result<T> {
        serde_json::from_slice(&self.blob(column)?).map_err(|_| bad(column))
    }

    fn keyword<T: FromStr>(&mut self, column: &str) -> Result<T> {
        self.text(column)?.parse().map_err(|_| bad(column))
    }

    fn optional<T>(&mut self, column: &str, read: fn(&mut Row, &str) -> Result<T>) -> Result<Option<T>> {
        if let [Value::Null, ..] = self.0.as_slice() {
            self.0.next();
            return Ok(None);
        }
        read(self, column).map(Some)
    }

    pub fn record(mut self) -> Result<Record> {
        Ok(Record {
            id: RecordId::new(self.keyword("wasmcron_records.kind")?, self.text("wasmcron_records.key")?),
            version: Version(self.integer("wasmcron_records.version")?),
            due: self.optional("wasmcron_records.due", Row::time)?,
            holder: self.optional("wasmcron_records.holder", Row::text)?,
            body: self.blob("wasmcron_records.body")?,
        })
    }

    pub fn run(mut self) -> Result<Run> {
        Ok(Run {
            id: RunId(self.text("wasmcron_runs.id")?.into()),
            job: self.text("wasmcron_runs.job")?.into(),
            slot: self.time("wasmcron_runs.slot")?,
            last_slot: self.time("wasmcron_runs.last_slot")?,
            count: self.integer::<i64>("wasmcron_runs.count")?.cast_unsigned(),
            shard: self.integer("wasmcron_runs.shard")?,
            origin: self.keyword("wasmcron_runs.origin")?,
            status: self.keyword("wasmcron_runs.status")?,
            reason: self.optional("wasmcron_runs.reason", Row::keyword)?,
            due: self.optional("wasmcron_runs.due", Row::time)?,
            ended: self.optional("wasmcron_runs.ended", Row::time)?,
            result: self.optional("wasmcron_runs.result", Row::text)?,
            attempts: self.json("wasmcron_runs.attempts")?,
            key: self.optional("wasmcron_runs.run_key", Row::text)?,
            group: self.optional("wasmcron_runs.run_group", Row::text)?,
        })
    }

    pub fn attachment(mut self) -> Result<Attachment> {
        Ok(Attachment {
            run: RunId(self.text("wasmcron_attachments.run")?.into()),
            name: self.text("wasmcron_attachments.name")?,
            body: self.blob("wasmcron_attachments.body")?,
        })
    }
}
