//! A batch of writes as the arguments of `lua/commit.lua`.

use std::iter::once;

use wasmcron_model::{Attachment, Change, Item, Kind, Write};

use super::codec;
use super::scripts::Call;
use crate::Result;

/// For each write.
pub const USUAL_ARGUMENTS: usize = 4;

pub fn encode(writes: &[Write], call: &mut Call) -> Result<()> {
    call.arg(writes.iter().flat_map(steps).collect::<Vec<u8>>());
    call.arg(writes.iter().flat_map(expectation).collect::<Vec<u8>>());
    for write in writes {
        id(&write.change, call);
    }
    for write in writes {
        contents(&write.change, keeps_body(write), call);
        for item in &write.items {
            match item {
                Item::Record(record) => contents(record, false, id(record, call)),
                Item::History(run) => call.arg(run.id.0.as_str()).arg(codec::row(run)?),
                Item::Forget { run, .. } => call.arg(run.0.as_str()),
                Item::Attach(Attachment { run, name, body }) => call.arg(run.0.as_str()).arg(name).arg(body),
            };
        }
    }
    Ok(())
}

/// Whether all that changes is in the head.
fn keeps_body(write: &Write) -> bool {
    write.first_line_only && write.change.id().kind == Kind::Job
}

fn steps(write: &Write) -> impl Iterator<Item = u8> {
    let own = match write.change {
        Change::Put(_) if keeps_body(write) => b'H',
        Change::Put(_) => b'P',
        Change::Delete(_) => b'D',
    };
    once(own).chain(write.items.iter().map(|item| match item {
        Item::Record(Change::Put(_)) => b'p',
        Item::Record(Change::Delete(_)) => b'd',
        Item::History(_) => b'h',
        Item::Forget { .. } => b'f',
        Item::Attach(_) => b'a',
    }))
}

fn expectation(write: &Write) -> impl Iterator<Item = u8> {
    once(write.expect.is_some().into()).chain(write.expect.map_or(0, |version| version.0).to_be_bytes())
}

fn id<'a>(change: &Change, call: &'a mut Call) -> &'a mut Call {
    call.arg(codec::id(change.id().kind, &change.id().key))
}

fn contents<'a>(change: &Change, keeps_body: bool, call: &'a mut Call) -> &'a mut Call {
    let Change::Put(record) = change else { return call };
    let (front, body) = codec::split(record);
    call.arg(codec::head(record, front)).arg((!keeps_body).then_some(body))
}
