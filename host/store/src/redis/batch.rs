//! A batch of writes as the arguments of `lua/commit.lua`.

use std::iter::once;

use wasmcron_model::{Attachment, Change, Item, Write};

use super::codec;
use super::scripts::Call;
use crate::Result;

/// For each write.
pub const USUAL_ARGUMENTS: usize = 6;

pub fn encode(writes: &[Write], call: &mut Call) -> Result<()> {
    call.arg(writes.iter().flat_map(steps).collect::<Vec<u8>>()).arg(writes.len());
    for write in writes {
        id(&write.change, call);
    }
    for write in writes {
        match write.expect {
            Some(version) => call.arg(&version.0.to_be_bytes()[..]),
            None => call.arg(""),
        };
        contents(&write.change, call);
        for item in &write.items {
            match item {
                Item::Record(record) => contents(record, id(record, call)),
                Item::History(run) => call.arg(&run.id.0).arg(codec::row(run)?),
                Item::Forget { run, .. } => call.arg(&run.0),
                Item::Attach(Attachment { run, name, body }) => call.arg(&run.0).arg(name).arg(body),
            };
        }
    }
    Ok(())
}

fn steps(write: &Write) -> impl Iterator<Item = u8> {
    let of_change = |change: &Change| if matches!(change, Change::Put(_)) { b'p' } else { b'd' };
    once(of_change(&write.change).to_ascii_uppercase()).chain(write.items.iter().map(move |item| match item {
        Item::Record(change) => of_change(change),
        Item::History(_) => b'h',
        Item::Forget { .. } => b'f',
        Item::Attach(_) => b'a',
    }))
}

fn id<'a>(change: &Change, call: &'a mut Call) -> &'a mut Call {
    call.arg(codec::id(change.id().kind, &change.id().key))
}

fn contents<'a>(change: &Change, call: &'a mut Call) -> &'a mut Call {
    match change {
        Change::Put(record) => call.arg(codec::head(record)).arg(&record.body),
        Change::Delete(_) => call,
    }
}
