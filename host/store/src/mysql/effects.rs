//! What a write does if it wins, sorted into what it removes and what it then puts.

use std::collections::HashSet;

use wasmcron_model::{Attachment, Change, Item, Record, RecordId, Run, RunId, Write};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Target<'a> {
    Record(&'a RecordId),
    /// A history row with its attachments.
    Run(&'a RunId),
    /// A history row's key and group, which have a table of their own.
    RunKey(&'a RunId),
}

#[derive(Clone, Copy)]
pub enum Put<'a> {
    Record(&'a Record),
    Run(&'a Run),
    RunKey(&'a Run),
    Attachment(&'a Attachment),
}

impl<'a> Put<'a> {
    pub fn target(self) -> Target<'a> {
        match self {
            Put::Record(record) => Target::Record(&record.id),
            Put::Run(run) => Target::Run(&run.id),
            Put::RunKey(run) => Target::RunKey(&run.id),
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
        let mut steps = vec![Step::of(&write.change)];
        for item in &write.items {
            match item {
                Item::Record(change) => steps.push(Step::of(change)),
                Item::Consume(id) => steps.push(Step::Remove(Target::Record(id))),
                Item::History(run) if run.key.is_none() && run.group.is_none() => {
                    steps.extend([Step::Put(Put::Run(run)), Step::Remove(Target::RunKey(&run.id))]);
                }
                Item::History(run) => steps.extend([Put::Run(run), Put::RunKey(run)].map(Step::Put)),
                Item::Attach(attachment) => steps.push(Step::Put(Put::Attachment(attachment))),
                Item::Forget { run, .. } => steps.extend([Target::Run(run), Target::RunKey(run)].map(Step::Remove)),
            }
        }
        let (mut effects, mut removed_later) = (Effects::default(), HashSet::new());
        for step in steps.into_iter().rev() {
            match step {
                Step::Put(put) if !removed_later.contains(&put.target()) => effects.puts.push(put),
                Step::Remove(target) if removed_later.insert(target) => effects.removals.push(target),
                _ => {}
            }
        }
        effects.puts.reverse();
        effects
    }
}

enum Step<'a> {
    Put(Put<'a>),
    Remove(Target<'a>),
}

impl<'a> Step<'a> {
    fn of(change: &'a Change) -> Step<'a> {
        match change {
            Change::Put(record) => Step::Put(Put::Record(record)),
            Change::Delete(id) => Step::Remove(Target::Record(id)),
        }
    }
}
