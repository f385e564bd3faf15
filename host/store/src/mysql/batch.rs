//! A batch of writes, as calls of `wasmcron_commit_2`: nearly always one.
//!
//! The procedure takes nine tables as JSON: the conditions and the records that must exist; the records, runs and
//! runs' keys to delete; and the records, runs, runs' keys and attachments to put. A row names its write by that
//! write's place, counted from 1.
//! Bodies lie end to end in one argument, and rows point into it.

use std::collections::{BTreeSet, HashSet};

use serde::Serialize;
use wasmcron_model::{RecordId, Run, Time, Write};

use super::effects::{Effects, Put, Target};
use super::literal::Hex;
use crate::{Result, StoreError};

/// What a packet holds besides the tables and the bodies.
const OVERHEAD: usize = 1024;

pub struct Call {
    pub namespace: String,
    pub bytes: Vec<u8>,
    pub tables: [String; 9],
    writes: usize,
}

impl Call {
    pub fn empty(namespace: &str) -> Call {
        Call { namespace: namespace.to_owned(), bytes: vec![], tables: ["[]"; 9].map(str::to_owned), writes: 0 }
    }

    /// From the procedure's reply, such as `101`.
    pub fn verdicts(&self, reply: &str) -> Result<Vec<bool>> {
        if reply.len() != self.writes || reply.bytes().any(|digit| !b"01".contains(&digit)) {
            return Err(StoreError::corrupt("bad list of winners"));
        }
        Ok(reply.bytes().map(|digit| digit == b'1').collect())
    }

    fn size(&self) -> usize {
        OVERHEAD + self.bytes.len() + self.tables.iter().map(String::len).sum::<usize>()
    }
}

/// The calls to make, in order. None is larger than `max_packet`.
pub fn calls(namespace: &str, writes: &[Write], max_packet: usize) -> Result<Vec<Call>> {
    let effects: Vec<Effects> = writes.iter().map(Effects::of).collect();
    let (writes, later) = writes.split_at(how_many_go_together(&effects));
    let call = encode(namespace, writes, &effects)
        .map_err(|error| StoreError::Refused(format!("cannot encode a request: {error}")))?;
    let mut all = if call.size() <= max_packet {
        vec![call]
    } else if writes.len() > 1 {
        let (first, second) = writes.split_at(writes.len() / 2);
        calls(namespace, first, max_packet)?.into_iter().chain(calls(namespace, second, max_packet)?).collect()
    } else {
        let size = call.size();
        return Err(StoreError::Rejected(format!(
            "a write takes {size} bytes and the server accepts {max_packet}; raise its max_allowed_packet"
        )));
    };
    if !later.is_empty() {
        all.extend(calls(namespace, later, max_packet)?);
    }
    Ok(all)
}

/// A call removes before it puts, so a write that removes what an earlier one puts must go in the next.
fn how_many_go_together(writes: &[Effects]) -> usize {
    let mut put = HashSet::new();
    let clash = writes.iter().position(|write| {
        let clashes = write.removals.iter().any(|target| put.contains(target));
        put.extend(write.puts.iter().map(|put| put.target()));
        clashes
    });
    clash.unwrap_or(writes.len())
}

fn encode(namespace: &str, writes: &[Write], effects: &[Effects]) -> serde_json::Result<Call> {
    let mut call = Call { writes: writes.len(), ..Call::empty(namespace) };
    let Call { bytes, tables, .. } = &mut call;
    let [conditions, consumed, deleted, forgotten, unkeyed, records, runs, run_keys, attachments] = tables;

    // Batches that lock their records in one order do not deadlock over them.
    let mut sorted: Vec<(usize, &Write)> = (1..).zip(writes).collect();
    sorted.sort_unstable_by_key(|(_, write)| write.change.id());
    for (place, write) in sorted {
        let RecordId { kind, key } = write.change.id();
        push(conditions, (kind, Hex(key), write.expect.map(|version| version.0), place))?;
    }
    let needs = (1_usize..).zip(writes).flat_map(|(place, write)| write.consumed().map(move |id| (id, place)));
    for (id, place) in needs.collect::<BTreeSet<_>>() {
        push(consumed, (place, id.kind, Hex(&id.key)))?;
    }

    for (place, effects) in (1..=writes.len()).zip(effects) {
        for removal in &effects.removals {
            match removal {
                Target::Record(id) => push(deleted, (place, id.kind, Hex(&id.key)))?,
                Target::Run(id) => push(forgotten, (place, Hex(&id.0)))?,
                Target::RunKey(id) => push(unkeyed, (place, Hex(&id.0)))?,
            }
        }
        for put in &effects.puts {
            match put {
                Put::Record(record) => {
                    let (RecordId { kind, key }, (start, length)) = (&record.id, keep(bytes, &record.body));
                    let (due, holder) = (record.due.map(Time::micros), record.holder.as_deref().map(Hex));
                    push(records, (place, kind, Hex(key), record.version.0, due, holder, start, length))?;
                }
                Put::Run(run) => push_run(runs, bytes, place, run)?,
                Put::RunKey(run) => {
                    let (key, group) = (run.key.as_deref().map(Hex), run.group.as_deref().map(Hex));
                    push(run_keys, (place, Hex(&run.id.0), Hex(&run.job), run.slot.micros(), key, group))?;
                }
                Put::Attachment(attachment) => {
                    let (start, length) = keep(bytes, &attachment.body);
                    push(attachments, (place, Hex(&attachment.run.0), Hex(&attachment.name), start, length))?;
                }
            }
        }
    }
    Ok(call)
}

#[rustfmt::skip]
fn push_run(table: &mut String, bytes: &mut Vec<u8>, place: usize, run: &Run) -> serde_json::Result<()> {
    let (result, result_length) = run.result.as_ref().map(|result| keep(bytes, result.as_bytes())).unzip();
    let (attempts, attempts_length) = keep(bytes, &serde_json::to_vec(&run.attempts)?);
    push(table, (
        place, Hex(&run.id.0), Hex(&run.job), run.slot.micros(), run.last_slot.micros(), run.count.cast_signed(),
        run.shard, run.origin, run.status, run.reason, run.due.map(Time::micros), run.ended.map(Time::micros),
        result, result_length, attempts, attempts_length,
    ))
}

/// Adds a row to a JSON array.
fn push(table: &mut String, row: impl Serialize) -> serde_json::Result<()> {
    table.pop();
    let comma = if table == "[" { "" } else { "," };
    table.extend([comma, &serde_json::to_string(&row)?, "]"]);
    Ok(())
}

/// Where the body starts, counted from 1, and its length.
fn keep(bytes: &mut Vec<u8>, body: &[u8]) -> (usize, usize) {
    let start = bytes.len() + 1;
    bytes.extend_from_slice(body);
    (start, body.len())
}
