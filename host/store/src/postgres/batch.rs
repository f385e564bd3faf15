//! A batch of writes, as a call of `wasmcron_commit`.
//!
//! The function takes five tables: the conditional writes, the records that they consume, and three of what
//! lands with them. A row of the last four starts with the number of its write, and of two rows for one key
//! the later counts. Bodies lie end to end in one argument, and rows point into it.

use std::fmt::{self, Display};

use wasmcron_model::{Attempt, Change, Item, Reason, Record, RecordId, Run, Time, Version, Write};

use super::literal::{Array, Bytes, Text};
use crate::{Result, StoreError};

/// Appends one value to each column of a table.
macro_rules! push {
    ($columns:expr; $($value:expr),+) => {{
        let mut columns = $columns.iter_mut();
        $(columns.next().expect("a column for each value").push($value);)+
    }};
}

#[derive(Default)]
pub struct Batch<'a> {
    /// For each write, its number among those sent, counted from 1.
    numbers: Vec<usize>,
    bodies: Vec<u8>,
    writes: [Array; 8],
    /// The records that must exist. Each is among the items too, to be deleted.
    consumed: [Array; 3],
    /// Items that change a record. One without a version deletes it.
    items: [Array; 8],
    /// History rows. One without a status deletes the row.
    runs: [Array; 15],
    attempts: Vec<&'a [Attempt]>,
    /// One without a name deletes all that its run has so far.
    attachments: [Array; 5],
}

impl<'a> Batch<'a> {
    pub fn new(writes: &'a [Write]) -> Batch<'a> {
        let mut batch = Batch { numbers: vec![0; writes.len()], ..Batch::default() };
        // Batches that lock their records in one order do not deadlock over them.
        let mut sorted: Vec<_> = writes.iter().enumerate().collect();
        sorted.sort_unstable_by_key(|(_, write)| write.change.id());
        for (number, (place, write)) in (1..).zip(sorted) {
            batch.numbers[place] = number;
            batch.write(write);
        }
        let mut consumed = vec![];
        for (place, write) in writes.iter().enumerate() {
            let number = batch.numbers[place] as i64;
            if let Change::Delete(_) = write.change {
                batch.change(number, &write.change);
            }
            write.items.iter().for_each(|item| batch.item(number, item));
            consumed.extend(write.consumed().map(|id| (id, number)));
        }
        consumed.sort_unstable();
        for (RecordId { kind, key }, number) in consumed {
            push!(batch.consumed; number, kind.as_str(), key.as_str());
        }
        batch
    }

    pub fn sql(&self, namespace: &str) -> Result<String> {
        let attempts = serde_json::to_string(&self.attempts)
            .map_err(|error| StoreError::Refused(format!("cannot encode a request: {error}")))?;
        Ok(format!(
            "SELECT wasmcron_commit({}, {}{}{}{}{}, {}{})",
            Text(namespace),
            Bytes(&self.bodies),
            Columns(&self.writes),
            Columns(&self.consumed),
            Columns(&self.items),
            Columns(&self.runs),
            Text(&attempts),
            Columns(&self.attachments),
        ))
    }

    /// From the function's reply, such as `{t,f}`, to the order in which the writes were given.
    pub fn verdicts(&self, reply: &str) -> Result<Vec<bool>> {
        let won: Vec<&str> = reply.trim_matches(['{', '}']).split(',').collect();
        let verdict = |number: &usize| match won.get(number - 1) {
            Some(&"t") => Ok(true),
            Some(&"f") => Ok(false),
            _ => Err(StoreError::corrupt("bad list of winners")),
        };
        self.numbers.iter().map(verdict).collect()
    }

    /// A delete goes as the put of a stand-in, which an item then deletes. So it holds its key like any
    /// other write, even where there was no row to lock.
    fn write(&mut self, write: &Write) {
        let record = match &write.change {
            Change::Put(record) => record,
            Change::Delete(id) => &Record::plain(id.clone(), Version(0), vec![]),
        };
        let (start, length) = self.keep(&record.body);
        let (RecordId { kind, key }, expect) = (&record.id, write.expect.map(|version| version.0));
        let (due, holder) = (record.due.map(Time::micros), record.holder.as_deref());
        push!(self.writes; expect, kind.as_str(), key.as_str(), record.version.0, due, holder, start, length);
    }

    fn item(&mut self, write: i64, item: &'a Item) {
        match item {
            Item::Record(change) => self.change(write, change),
            Item::Consume(id) => self.change(write, &Change::Delete(id.clone())),
            Item::History(run) => self.run(write, run),
            Item::Forget { run, .. } => {
                push!(self.runs; write, run.0.as_str());
                self.runs[2..].iter_mut().for_each(|column| column.push(None::<i64>));
                self.attempts.push(&[]);
                push!(self.attachments; write, run.0.as_str(), None::<&str>, 1, 0);
            }
            Item::Attach(attachment) => {
                let (start, length) = self.keep(&attachment.body);
                push!(self.attachments; write, attachment.run.0.as_str(), attachment.name.as_str(), start, length);
            }
        }
    }

    fn change(&mut self, write: i64, change: &Change) {
        let (version, due, holder, body) = match change {
            Change::Put(record) => (Some(record.version.0), record.due, record.holder.as_deref(), &record.body[..]),
            Change::Delete(_) => (None, None, None, &[][..]),
        };
        let (RecordId { kind, key }, (start, length)) = (change.id(), self.keep(body));
        push!(self.items; write, kind.as_str(), key.as_str(), version, due.map(Time::micros), holder, start, length);
    }

    fn run(&mut self, write: i64, run: &'a Run) {
        push!(self.runs;
            write, run.id.0.as_str(), run.job.as_str(), run.slot.micros(), run.last_slot.micros(),
            run.count.cast_signed(), i64::from(run.shard), run.origin.as_str(), run.status.as_str(),
            run.reason.map(Reason::as_str), run.due.map(Time::micros), run.ended.map(Time::micros),
            run.result.as_deref(), run.key.as_deref(), run.group.as_deref()
        );
        self.attempts.push(&run.attempts);
    }

    /// Where the body starts, counted from 1, and its length.
    fn keep(&mut self, body: &[u8]) -> (i64, i64) {
        let start = self.bodies.len() + 1;
        self.bodies.extend_from_slice(body);
        (start as i64, body.len() as i64)
    }
}

/// Arguments, each after a comma.
struct Columns<'a>(&'a [Array]);

impl Display for Columns<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|column| write!(f, ", {column}"))
    }
}
