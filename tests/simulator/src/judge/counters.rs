//! A cursor only counts what is kept elsewhere. The counts must be true after every write.

use wasmcron_model::{Kind, Memory, Origin, RunId, Time};
use wasmcron_protocol::stored::{Cursor, Envelope, Message, Queue, decode};

use super::removals::records_of;
use super::{Book, groups, read};
use crate::Checked;
use crate::violation::{ensure, fail};

/// What one queue holds.
#[derive(Debug)]
struct Found {
    entries: i64,
    slots: u64,
    head: Time,
}

pub(super) fn check(book: &Book, memory: &Memory) -> Checked {
    let (name, Cursor { admitted, pending, detached, run, .. }) = (&book.record.job.name, &book.record.cursor);
    let mut queues = Queue::ALL.map(|_| Found { entries: 0, slots: 0, head: Time::MAX });
    let (mut returned, mut announced, mut announced_head) = (0, 0, Time::MAX);
    let records = records_of(name, Kind::Inbox, memory);
    groups::check(book, &records)?;
    for record in records.iter().filter(|record| !Queue::is_marker(&record.id)) {
        let (list, rest) = record.id.key[name.len() + 1..].split_once('/').unwrap_or_default();
        let open_row = |id: &str| book.rows.get(&RunId(id.into())).filter(|row| row.status.is_open());
        match (list, rest.as_bytes()) {
            ("m", [b'!', b'!', ..]) | ("g" | "3" | "4", _) => {}
            ("m", [b'!', ..]) => {
                ensure!(Records, open_row(&rest[1..]).is_some(), "{rest} returns to {name}, and is not open");
                returned += 1;
            }
            ("m", [b'+', ..]) => {
                if let Message::Added { count, head, .. } = read(decode::<Envelope>(record))?.message {
                    (announced, announced_head) =
                        (announced + i64::from(count), announced_head.min(head.unwrap_or(Time::MAX)));
                }
            }
            ("m", _) => {}
            _ => {
                let Some(row) = rest.rsplit('/').next().and_then(|id| open_row(id.split('~').next()?)) else {
                    fail!(Records, "a queue of {name} holds {rest}, which is not open");
                };
                let found = &mut queues[usize::from(list != "0")];
                let is_slot = list == "1" && row.origin == Origin::Schedule && row.attempts.is_empty();
                found.entries += 1;
                found.slots += u64::from(is_slot && row.due == Some(row.slot));
                found.head = found.head.min(row.due.filter(|_| list != "2").unwrap_or(Time::MAX));
            }
        }
    }
    for ((summary, announced, announced_head), found) in
        [(admitted, 0, Time::MAX), (pending, announced, announced_head)].into_iter().zip(&queues)
    {
        let is_true = (summary.entries + announced, summary.slots) == (found.entries, found.slots)
            && summary.head.unwrap_or(Time::MAX).min(announced_head) <= found.head;
        ensure!(Records, is_true, "{name} has {summary:?} and {announced} more announced, but {found:?}");
    }
    let away = memory.count(Kind::Run, &format!("{name}/"));
    let is_true = u64::from(*detached) == away + returned;
    ensure!(Records, is_true, "{name} counts {detached} detached runs, not {away} + {returned}");
    let kept = u64::from(run.is_some()) + away + returned + (queues[0].entries + queues[1].entries).unsigned_abs();
    ensure!(Records, book.open_rows == kept, "{name} has {} open rows, but its records hold {kept}", book.open_rows);
    Ok(())
}
