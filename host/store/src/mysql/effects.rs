//! What a write does if it wins, sorted into what it removes and what it then puts.

use std::collections::HashSet;

use wasmcron_model::{Attachment, Change, Item, Record, RecordId, Run, RunId, Write};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Target<'a> {
    Record(&'a RecordId),
    /// A history row with its attachments.
    Run(&'a RunId),
}

#[derive(Clone, Copy)]
pub enum Put<'a> {
    Record(&'a Record),
    Run(&'a Run),
    Attachment(&'a Attachment),
}

impl<'a> Put<'a> {
    pub fn target(self) -> Target<'a> {
        match self {
            Put::Record(record) => Target::Record(&record.id),
            Put::Run(run) => Target::Run(&run.id),
            Put::Attachment(attachment) => Target::Run(&attachment.run),
        }
    }
}

#[derive(Default)]
pub struct Effects<'a> {
    pub removals: Vec<Target<'a>>,
    /// In order, without those that the write removes again.
    pub puts: Vec<Put<'a>>,
}

impl<'a> Effects<'a> {
    pub fn of(write: &'a Write) -> Effects<'a> {
        let of_change = |change: &'a Change| match change {
            Change::Put(record) => Ok(Put::Record(record)),
            Change::Delete(id) => Err(Target::Record(id)),
        };
        let of_item = |item: &'a Item| match item {
            Item::Record(change) => of_change(change),
            Item::History(run) => Ok(Put::Run(run)),
            Item::Attach(attachment) => Ok(Put::Attachment(attachment)),
            Item::Forget { run, .. } => Err(Target::Run(run)),
        };
        let (mut effects, mut removed_later) = (Effects::default(), HashSet::new());
        for effect in write.items.iter().rev().map(of_item).chain([of_change(&write.change)]) {
            match effect {
                Ok(put) if !removed_later.contains(&put.target()) => effects.puts.push(put),
                Err(target) if removed_later.insert(target) => effects.removals.push(target),
                _ => {}
            }
        }
        effects.puts.reverse();
        effects
    }
}
