//! Records and history rows as bytes. The scripts read the front of each.
//!
//! | value | is |
//! |---|---|
//! | id | kind, `:`, key |
//! | head | version (8 bytes); due time in decimal, or nothing; NUL; `+` and holder, or nothing; NUL |
//! | row | status (1 letter); slot (8 bytes); end (8 bytes); job; NUL; the rest as a JSON array |
//!
//! Instants are in microseconds. Numbers of 8 bytes are big-endian, so that they sort.

use std::borrow::Cow;
use std::io::Write as _;

use wasmcron_model::{
    Attempt, Kind, Origin, Outcome, Progress, Reason, Record, RecordId, Run, RunId, Status, Time, Version,
};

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
    let (due, holder) = str::from_utf8(rest).ok()?.strip_suffix('\0')?.split_once('\0')?;
    Some(Record {
        id: RecordId::new(kind.parse().ok()?, key),
        version: Version(i64::from_be_bytes(*version)),
        due: if due.is_empty() { None } else { Some(Time::from_micros(due.parse().ok()?)) },
        holder: holder.strip_prefix('+').map(str::to_owned),
        body: body?,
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

// Arrays, not objects: the server copies, hashes and keeps each byte of each row.
type Text<'a> = Cow<'a, str>;
type Rest<'a> = (i64, u64, u32, Origin, Option<Reason>, Option<i64>, Option<Text<'a>>, Vec<Try<'a>>);
type Try<'a> = (u32, Text<'a>, Text<'a>, u64, i64, Option<i64>, Outcome, Option<Text<'a>>, u64, u64, Option<Part<'a>>);
/// What only some attempts have: shards, parameter, progress and step.
type Part<'a> = (u32, Option<Text<'a>>, Option<Progress>, u32);

pub fn row(run: &Run) -> Result<Vec<u8>> {
    let Run { id, job, slot, last_slot, count, shard, origin, status, reason, due, ended, result, attempts } = run;
    if id.0.len() != RUN_ID_LENGTH || job.contains('\0') {
        return Err(StoreError::Invalid(format!("cannot store the run {:?} of the job {job:?}", id.0)));
    }
    let mut row = Vec::with_capacity(256);
    row.push(letter(*status));
    row.extend(instant(*slot));
    row.extend(ended.map_or(-1, Time::micros).to_be_bytes());
    row.extend(job.as_bytes());
    row.push(0);
    let (due, result) = (due.map(Time::micros), result.as_deref().map(Text::from));
    let attempts = attempts.iter().map(flatten).collect();
    let rest: Rest = (last_slot.micros(), *count, *shard, *origin, *reason, due, result, attempts);
    serde_json::to_writer(&mut row, &rest).map_err(StoreError::corrupt)?;
    Ok(row)
}

fn flatten(attempt: &Attempt) -> Try<'_> {
    let Attempt {
        number,
        host,
        revision,
        fence,
        started,
        ended,
        outcome,
        error,
        fuel,
        memory,
        shards,
        parameter,
        progress,
        step,
    } = attempt;
    let part = Some((*shards, parameter.as_deref().map(Text::from), *progress, *step))
        .filter(|part| *part != (1, None, None, 0));
    let (ended, error) = (ended.map(Time::micros), error.as_deref().map(Text::from));
    (*number, host.into(), revision.into(), *fence, started.micros(), ended, *outcome, error, *fuel, *memory, part)
}

pub fn run(id: &str, row: &[u8]) -> Result<Run> {
    read_row(id, row).ok_or_else(|| StoreError::corrupt(format!("the run {id:?}")))
}

fn read_row(id: &str, row: &[u8]) -> Option<Run> {
    let (status, row) = row.split_first()?;
    let (slot, row) = row.split_first_chunk()?;
    let (ended, row) = row.split_first_chunk()?;
    let (job, rest) = str::from_utf8(row).ok()?.split_once('\0')?;
    let (last_slot, count, shard, origin, reason, due, result, attempts): Rest = serde_json::from_str(rest).ok()?;
    Some(Run {
        id: RunId(id.to_owned()),
        job: job.to_owned(),
        slot: Time::from_micros(i64::from_be_bytes(*slot)),
        last_slot: Time::from_micros(last_slot),
        count,
        shard,
        origin,
        status: *Status::ALL.iter().find(|known| letter(**known) == *status)?,
        reason,
        due: due.map(Time::from_micros),
        ended: Some(i64::from_be_bytes(*ended)).filter(|micros| *micros >= 0).map(Time::from_micros),
        result: result.map(Text::into_owned),
        attempts: attempts.into_iter().map(attempt).collect(),
    })
}

fn attempt((number, host, revision, fence, started, ended, outcome, error, fuel, memory, part): Try) -> Attempt {
    let (shards, parameter, progress, step) = part.unwrap_or((1, None, None, 0));
    let parameter = parameter.map(Text::into_owned);
    let (host, revision, error) = (host.into_owned(), revision.into_owned(), error.map(Text::into_owned));
    let (started, ended) = (Time::from_micros(started), ended.map(Time::from_micros));
    Attempt {
        number,
        host,
        revision,
        fence,
        started,
        ended,
        outcome,
        error,
        fuel,
        memory,
        shards,
        parameter,
        progress,
        step,
    }
}
