//! The rows of a reply. Nothing in them is trusted.

use std::str::FromStr;

use sqlx::{ColumnIndex, Decode};
use wasmcron_model::{Attachment, Record, RecordId, Run, RunId, Time, Version};

use crate::{Result, StoreError};

/// Read from left to right: each method takes the next column, and names it in its error.
pub struct Row<R> {
    row: R,
    next: usize,
}

impl<R> From<R> for Row<R> {
    fn from(row: R) -> Row<R> {
        Row { row, next: 0 }
    }
}

pub fn only<R>(mut rows: Vec<Row<R>>) -> Result<Row<R>> {
    rows.pop().ok_or_else(|| StoreError::corrupt("an empty reply"))
}

fn bad(column: &str) -> StoreError {
    StoreError::corrupt(format!("bad {column}"))
}

impl<R: sqlx::Row> Row<R>
where
    usize: ColumnIndex<R>,
    for<'r> &'r str: Decode<'r, R::Database>,
    for<'r> Vec<u8>: Decode<'r, R::Database>,
{
    pub fn take<'r, T: Decode<'r, R::Database>>(&'r mut self, column: &str) -> Result<T> {
        self.next += 1;
        self.row.try_get_unchecked(self.next - 1).map_err(|_| bad(column))
    }

    /// Every value comes as text.
    pub fn parse<T: FromStr>(&mut self, column: &str) -> Result<T> {
        self.optional(column)?.ok_or_else(|| bad(column))
    }

    pub fn optional<T: FromStr>(&mut self, column: &str) -> Result<Option<T>> {
        self.take::<Option<&str>>(column)?.map(str::parse).transpose().map_err(|_| bad(column))
    }

    pub fn skip(&mut self, columns: usize) -> &mut Self {
        self.next += columns;
        self
    }

    pub fn record(mut self) -> Result<Record> {
        Ok(Record {
            id: RecordId { kind: self.parse("wasmcron_records.kind")?, key: self.parse("wasmcron_records.key")? },
            version: Version(self.parse("wasmcron_records.version")?),
            due: self.optional("wasmcron_records.due")?.map(Time::from_micros),
            holder: self.optional("wasmcron_records.holder")?,
            body: self.take("wasmcron_records.body")?,
        })
    }

    pub fn run(mut self) -> Result<Run> {
        Ok(Run {
            id: RunId(self.parse("wasmcron_runs.id")?),
            job: self.parse("wasmcron_runs.job")?,
            slot: Time::from_micros(self.parse("wasmcron_runs.slot")?),
            last_slot: Time::from_micros(self.parse("wasmcron_runs.last_slot")?),
            count: self.parse::<i64>("wasmcron_runs.count")?.cast_unsigned(),
            shard: self.parse("wasmcron_runs.shard")?,
            origin: self.parse("wasmcron_runs.origin")?,
            status: self.parse("wasmcron_runs.status")?,
            reason: self.optional("wasmcron_runs.reason")?,
            due: self.optional("wasmcron_runs.due")?.map(Time::from_micros),
            ended: self.optional("wasmcron_runs.ended")?.map(Time::from_micros),
            result: self.optional("wasmcron_runs.result")?,
            attempts: serde_json::from_str(self.take::<&str>("wasmcron_runs.attempts")?)
                .map_err(|_| bad("wasmcron_runs.attempts"))?,
            key: self.optional("run_key")?,
            group: self.optional("run_group")?,
        })
    }

    /// A run that pruning has chosen, by its id and its end in microseconds.
    pub fn chosen_run(mut self) -> Result<(String, i64)> {
        Ok((self.parse("wasmcron_runs.id")?, self.parse("wasmcron_runs.ended")?))
    }

    /// Sorts rows that each start with the place of the question that they answer, counted from 0.
    pub fn answers<T: Clone>(
        rows: Vec<Self>,
        questions: usize,
        decode: fn(Self) -> Result<T>,
    ) -> Result<Vec<Option<T>>> {
        let mut answers = vec![None; questions];
        for mut row in rows {
            let entry = answers.get_mut(row.parse::<usize>("reply to a read")?);
            *entry.ok_or_else(|| StoreError::corrupt("more answers than questions"))? = Some(decode(row)?);
        }
        Ok(answers)
    }

    pub fn attachment(mut self) -> Result<Attachment> {
        Ok(Attachment {
            run: RunId(self.parse("wasmcron_attachments.run")?),
            name: self.parse("wasmcron_attachments.name")?,
            body: self.take("wasmcron_attachments.body")?,
        })
    }
}
