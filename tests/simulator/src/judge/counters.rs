//! A job's record only counts what is kept elsewhere. The counts must be true after every write.

use wasmcron_model::{Kind, Memory, Origin, RunId, Scan, Time};
use wasmcron_protocol::stored::JobRecord;

use super::Book;
use crate::Checked;
use crate::violation::{ensure, fail};

pub(super) fn check(book: &Book, memory: &Memory) -> Checked {
    let JobRecord { name, queue, detached, run, .. } = &book.record;
    let prefix = format!("{name}/");
    let away = memory.count(Kind::Run, &prefix);
    let (mut returned, mut waiting, mut slots, mut head) = (0, 0, 0, Time::MAX);
    for letter in memory.scan(&Scan::Prefix { kind: Kind::Inbox, prefix, after: None, limit: u32::MAX }) {
        let id = RunId(letter.id.key.rsplit('/').next().unwrap_or_default().into());
        let Some(row) = book.rows.get(&id).filter(|row| row.status.is_open()) else {
            fail!(Records, "the inbox of {name} holds {id}, which is not open");
        };
        if letter.due.is_some() {
            returned += 1;
        } else {
            waiting += 1;
            slots += u64::from(row.origin == Origin::Schedule && row.attempts.is_empty());
            head = head.min(row.due.unwrap_or_default());
        }
    }
    ensure!(
        Records,
        u64::from(*detached) == away + returned,
        "{name} counts {detached} detached runs, not {away} + {returned}"
    );
    let is_true = (queue.letters, queue.slots) == (waiting, slots) && queue.head.unwrap_or(Time::MAX) <= head;
    ensure!(Records, is_true, "{name} has {queue:?}, but {waiting} letters and {slots} slots wait from {head}");
    let kept = u64::from(run.is_some()) + away + returned + waiting;
    ensure!(Records, book.open_rows == kept, "{name} has {} open rows, but its records hold {kept}", book.open_rows);
    Ok(())
}
