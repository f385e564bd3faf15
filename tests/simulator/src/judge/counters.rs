//! A job's record only counts what is kept elsewhere. The counts must be true after every write.

use wasmcron_model::{Kind, Memory, Origin, RunId, Scan, Time};
use wasmcron_protocol::stored::{JobRecord, Lane};

use super::Book;
use crate::Checked;
use crate::violation::{ensure, fail};

pub(super) fn check(book: &Book, memory: &Memory) -> Checked {
    let JobRecord { name, admitted, queue, detached, run, .. } = &book.record;
    let away = memory.count(Kind::Run, &format!("{name}/"));
    let (mut returned, mut all_waiting) = (0, 0);
    for (lane, summary) in [(Lane::Admitted, admitted), (Lane::Queue, queue)] {
        let (mut waiting, mut slots, mut head) = (0, 0, Time::MAX);
        let prefix = format!("{name}/{}/", lane as u8);
        for letter in memory.scan(&Scan::Prefix { kind: Kind::Inbox, prefix, after: None, limit: u32::MAX }) {
            let last_part = letter.id.key.rsplit('/').next().unwrap_or_default();
            let is_returned = last_part.starts_with('!');
            if letter.due.is_some() && !is_returned {
                continue;
            }
            let id = RunId(last_part.trim_start_matches('!').into());
            let Some(row) = book.rows.get(&id).filter(|row| row.status.is_open()) else {
                fail!(Records, "the inbox of {name} holds {id}, which is not open");
            };
            if is_returned {
                returned += 1;
            } else {
                waiting += 1;
                let is_fresh = row.attempts.is_empty() && row.due == Some(row.slot);
                slots += u64::from(lane == Lane::Queue && row.origin == Origin::Schedule && is_fresh);
                head = head.min(row.due.unwrap_or_default());
            }
        }
        let is_true = (summary.letters, summary.slots) == (waiting, slots) && summary.head.unwrap_or(Time::MAX) <= head;
        ensure!(Records, is_true, "{name} has {summary:?}, but {waiting} letters and {slots} slots wait from {head}");
        all_waiting += waiting;
    }
    ensure!(
        Records,
        u64::from(*detached) == away + returned,
        "{name} counts {detached} detached runs, not {away} + {returned}"
    );
    let kept = u64::from(run.is_some()) + away + returned + all_waiting;
    ensure!(Records, book.open_rows == kept, "{name} has {} open rows, but its records hold {kept}", book.open_rows);
    Ok(())
}
