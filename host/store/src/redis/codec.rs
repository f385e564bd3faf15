//! Records and history rows as bytes. The scripts read the front of each.
//!
//! | value | is |
//! |---|---|
//! | id | kind, `:`, key |
//! | head | version (8 bytes); due time in decimal, or nothing; NUL; `+` and holder, or nothing; NUL |
//! | row | status (1 letter); slot (8 bytes); end (8 bytes); job; NUL; `+`, key and NUL, or nothing; its [`Tail`] as JSON |
//!
//! Instants are in microseconds. Numbers of 8 bytes are big-endian, so that they sort.

use std::io::Write as _;

use wasmcron_model::packed::Tail;
use wasmcron_model::{Kind, Record, RecordId, Run, RunId, Status, Time, Version};

use super::format_1;
use crate::{Result, StoreError};

/// The scripts find a run's id by its place in an index's member.
const RUN_ID_LENGTH: usize = 20;

/// Ids, heads and bodies.
pub type Records = (Vec<String>, Vec<Option<Vec<u8>>>, Vec<Option<Vec<u8>>>);

pub fn id(kind: Kind, key: &str) -> String {
    [kind.as_str(), ":", key].concat()
}

pub fn instant(time: Time) -> [u8; 8] {
    time.micros().to_be_bytes()
}

pub fn head(record: &Record) -> Vec<u8> {
    let mut head = Vec::with_capacity(96);
    head.extend(record.version.0.to_be_bytes());
    if let Some(due) = record.due {
        let _ = write!(head, "{}", due.micros());
    }
    head.push(0);
    if let Some(holder) = &record.holder {
        head.push(b'+');
        head.extend(holder.as_bytes());
    }
    head.push(0);
    head
}

/// One answer for each id.
pub fn records((ids, heads, bodies): Records) -> Result<Vec<Option<Record>>> {
    let read = |((id, head), body): ((String, Option<Vec<u8>>), _)| {
        let damaged = || StoreError::corrupt(format!("the record {id:?}"));
        head.map(|head| record(&id, &head, body).ok_or_else(damaged)).transpose()
    };
    ids.into_iter().zip(heads).zip(bodies).map(read).collect()
}

fn record(id: &str, head: &[u8], body: Option<Vec<u8>>) -> Option<Record> {
    let (kind, key) = id.split_once(':')?;
    let (version, rest) = head.split_first_chunk()?;
    let mut parts = rest.splitn(3, |byte| *byte == 0);
    let (due, holder) = (str::from_utf8(parts.next()?).ok()?, str::from_utf8(parts.next()?).ok()?);
    Some(Record {
        id: RecordId::new(kind.parse().ok()?, key),
        version: Version(i64::from_be_bytes(*version)),
        due: if due.is_empty() { None } else { Some(Time::from_micros(due.parse().ok()?)) },
        holder: holder.strip_prefix('+').map(str::to_owned),
        body: format_1::body(parts.next()?, body?),
    })
}

pub fn letter(status: Status) -> u8 {
    match status {
        Status::Waiting => b'w',
        Status::Running => b'r',
        Status::Succeeded => b's',
        Status::Failed => b'f',
        Status::Skipped => b'k',
        Status::Cancelled => b'c',
    }
}

pub fn row(run: &Run) -> Result<Vec<u8>> {
    let Run { id, job, slot, status, ended, key, .. } = run;
    if id.0.len() != RUN_ID_LENGTH || job.contains('\0') || key.as_ref().is_some_and(|key| key.contains('\0')) {
        return Err(StoreError::Invalid(format!("cannot store the run {:?} of the job {job:?}", id.0)));
    }
    let mut row = Vec::with_capacity(256);
    row.push(letter(*status));
    row.extend(instant(*slot));
    row.extend(ended.map_or(-1, Time::micros).to_be_bytes());
    row.extend(job.as_bytes());
    row.push(0);
    if let Some(key) = key {
        let _ = write!(row, "+{key}\0");
    }
    serde_json::to_writer(&mut row, &Tail::of(run)).map_err(StoreError::corrupt)?;
    Ok(row)
}

pub fn run(id: &str, row: &[u8]) -> Result<Run> {
    read_row(id, row).ok_or_else(|| StoreError::corrupt(format!("the run {id:?}")))
}

fn read_row(id: &str, row: &[u8]) -> Option<Run> {
    let (status, row) = row.split_first()?;
    let (slot, row) = row.split_first_chunk()?;
    let (ended, row) = row.split_first_chunk()?;
    let mut parts = str::from_utf8(row).ok()?.split('\0');
    let (job, tail) = (parts.next()?, parts.next_back()?);
    let status = *Status::ALL.iter().find(|known| letter(**known) == *status)?;
    let slot = Time::from_micros(i64::from_be_bytes(*slot));
    let ended = Some(i64::from_be_bytes(*ended)).filter(|micros| *micros >= 0).map(Time::from_micros);
    Some(serde_json::from_str::<Tail>(tail).ok()?.into_run(RunId(id.into()), job.into(), slot, status, ended))
}
