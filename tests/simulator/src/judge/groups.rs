//! After every write, each group's count is true, and each that has a run to start has a turn or a message on its way.

use std::collections::{BTreeMap, BTreeSet};

use wasmcron_model::{Name, Record, Time};
use wasmcron_protocol::stored::{Envelope, Group, Message, Queue, Turn, Waiting, decode};

use super::{Book, read};
use crate::Checked;
use crate::violation::ensure;

/// What the job's other records say of a group.
#[derive(Debug, Default)]
struct Found {
    stored: Group,
    /// Its open rows that are not in its queue, and the runs that have left by a message that is still to come.
    open: i64,
    due: BTreeSet<Time>,
    announced: BTreeSet<Time>,
    turns: Vec<Time>,
}

/// `records` are the job's, of kind `Inbox`.
pub(super) fn check(book: &Book, records: &[Record]) -> Checked {
    let (job, mut groups) = (&book.record.job.name, BTreeMap::<Name, Found>::new());
    // The round robin has a marker from the first write to any group.
    if !records.iter().any(|record| matches!(&record.id.key.as_bytes()[job.len() + 1..], [b'2' | b'3', ..])) {
        return Ok(());
    }
    for group in book.rows.values().filter(|row| row.status.is_open()).filter_map(Group::of) {
        groups.entry(group).or_default().open += 1;
    }
    for record in records.iter().filter(|record| !Queue::is_marker(&record.id)) {
        match record.id.key[job.len() + 1..].split_once('/').unwrap_or_default() {
            ("2", _) => {
                let waiting: Waiting = read(decode(record))?;
                let found = groups.entry(waiting.group().unwrap_or_default()).or_default();
                found.open -= 1;
                found.due.extend(waiting.row().due);
            }
            ("3", _) => {
                read(decode(record)).map(|Turn { at, group }| groups.entry(group).or_default().turns.push(at))?
            }
            ("4", group) => groups.entry(group.into()).or_default().stored = read(decode(record))?,
            ("m", _) => match read(decode::<Envelope>(record))?.message {
                Message::Left(left) => left.into_iter().for_each(|group| groups.entry(group).or_default().open += 1),
                Message::Added { groups: added, .. } => {
                    added.into_iter().for_each(|(it, due)| _ = groups.entry(it).or_default().announced.insert(due));
                }
                _ => {}
            },
            _ => {}
        }
    }
    for (name, found) in &groups {
        let Group { open, head, turn } = found.stored;
        let known = head.into_iter().chain(found.announced.first().copied()).min();
        let is_true = i64::from(open) == found.open
            && found.due.first().is_none_or(|first| known.is_some_and(|known| known <= *first))
            && found.turns == Vec::from_iter(turn)
            && (turn.is_some() || head.is_none() || open > 0)
            && turn.is_none_or(|turn| book.record.turns.is_some_and(|first| first <= turn));
        ensure!(
            Records,
            is_true,
            "the group {name} of {job} has {found:?}, with the first turn at {:?}",
            book.record.turns
        );
    }
    Ok(())
}
