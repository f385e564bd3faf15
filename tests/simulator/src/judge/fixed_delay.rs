//! P3 for a fixed delay: slots come a delay after the last end or skipped slot, and never while a run is open.

use std::cmp::Reverse;
use std::time::Duration;

use wasmcron_model::{Origin, Run, Status, Time};

use super::{JobState, RowChange};
use crate::Checked;
use crate::violation::ensure;

/// `delay` is that of a schedule which the write did not change.
pub(super) fn check(before: &JobState, after: &JobState, rows: &[RowChange], delay: Duration) -> Checked {
    let job = &before.job.name;
    let is_slot = |row: &Run| matches!(row.origin, Origin::Schedule | Origin::CatchUp) && row.shard == 0;
    let is_fresh = |change: &&RowChange| change.old.as_ref().is_none_or(|old| old.status == Status::Skipped);
    let mut fresh =
        Vec::from_iter(rows.iter().filter(is_fresh).flat_map(|change| &change.new).filter(|row| is_slot(row)));
    fresh.retain(|row| row.last_slot > before.position);
    // A row of skipped slots may grow within one write.
    fresh.sort_by_key(|row| (row.slot, Reverse(row.last_slot)));
    fresh.dedup_by(|a, b| a.id == b.id);
    let ended = rows.iter().flat_map(|change| &change.new).filter(|row| row.status != Status::Skipped);
    let ends = Vec::from_iter(ended.filter_map(|row| row.ended));

    let Some(first) = fresh.first() else {
        let is_explained = after.position == before.position || ends.contains(&after.position);
        ensure!(P3, is_explained, "the cursor of {job} passed to {} with neither a slot nor an end", after.position);
        let worked = rows.iter().flat_map(|change| &change.new).filter(|row| !row.attempts.is_empty());
        let latest = worked.filter_map(|row| row.ended).max();
        ensure!(P3, latest <= Some(after.position), "a run of {job} ended, and its delay did not start over");
        return Ok(());
    };
    ensure!(P1, before.open_runs() <= ends.len() as u64, "{job} has the slot {} while a run is open", first.last_slot);
    ensure!(P1, fresh.iter().filter(|row| row.status != Status::Skipped).count() <= 1, "{job} runs two slots at once");
    let from = ends.into_iter().filter(|end| *end < first.last_slot).fold(before.position, Time::max);
    let mut previous = Time::from_micros((from.micros() + 999) / 1_000 * 1_000);
    for row in fresh {
        let slots = row.last_slot.since(row.slot).as_micros() / delay.as_micros() + 1;
        let goes_on = row.slot <= before.position && row.last_slot.since(previous).as_micros() % delay.as_micros() == 0;
        ensure!(P3, row.slot == previous + delay || goes_on, "{} is not one delay after {previous}", row.id);
        ensure!(P3, u128::from(row.count) == slots, "{} counts {} slots, but spans {slots}", row.id, row.count);
        previous = row.last_slot;
    }
    Ok(())
}
