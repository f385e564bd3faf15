//! A batch of writes as the arguments of `lua/commit.lua`.

use std::iter::once;

use wasmcron_model::{Attachment, Change, Item, LOG_PREFIX, RecordId, Write};

use super::codec;
use super::scripts::Call;
use crate::Result;

/// How many arguments a write has, as a rule.
pub const USUAL_ARGUMENTS: usize = 5;

pub fn encode(writes: &[Write], call: &mut Call) -> Result<()> {
    call.arg(writes.iter().flat_map(steps).collect::<Vec<u8>>());
    call.arg(writes.iter().flat_map(expectations).collect::<Vec<u8>>());
    for record in writes.iter().flat_map(|write| write.consumed().chain([write.change.id()])) {
        id(record, call);
    }
    for write in writes {
        contents(&write.change, call);
        for item in &write.items {
            match item {
                Item::Record(change) => contents(change, id(change.id(), call)),
                Item::Consume(record) => id(record, call),
                Item::History(run) => call.arg(run.id.0.as_str()).arg(codec::row(run)?),
                Item::Forget { run, .. } => call.arg(run.0.as_str()),
                Item::Attach(Attachment { run, name, body }) => call.arg(run.0.as_str()).arg(name).arg(body),
            };
        }
    }
    Ok(())
}

/// A record that is consumed has two steps: a condition before the write, and a deletion among its items.
fn steps(write: &Write) -> impl Iterator<Item = u8> {
    let own = if matches!(write.change, Change::Put(_)) { b'P' } else { b'D' };
    write.consumed().map(|_| b'C').chain([own]).chain(write.items.iter().map(|item| match item {
        Item::Record(Change::Put(_)) => b'p',
        Item::Record(Change::Delete(_)) | Item::Consume(_) => b'd',
        Item::History(_) => b'h',
        Item::Forget { .. } => b'f',
        Item::Attach(attachment) if attachment.name.starts_with(LOG_PREFIX) => b'l',
        Item::Attach(_) => b'a',
    }))
}

fn expectations(write: &Write) -> impl Iterator<Item = u8> {
    let own = once(write.expect.is_some().into()).chain(write.expect.map_or(0, |version| version.0).to_be_bytes());
    write.consumed().flat_map(|_| [1; 9]).chain(own)
}

fn id<'a>(id: &RecordId, call: &'a mut Call) -> &'a mut Call {
    call.arg(codec::id(id.kind, &id.key))
}

fn contents<'a>(change: &Change, call: &'a mut Call) -> &'a mut Call {
    let Change::Put(record) = change else { return call };
    call.arg(codec::head(record)).arg(&record.body)
}
