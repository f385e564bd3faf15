//! When a job's current revision may change.

use std::sync::Arc;

use wasmcron_protocol::stored::JobRecord;

use super::{Book, Landing};
use crate::violation::ensure;
use crate::{Branch, Checked, Coverage, secs};

/// Judges a write to a job's record.
pub(super) fn check(book: &mut Book, after: Arc<JobRecord>, landing: &Landing, coverage: &mut Coverage) -> Checked {
    let (before, fleet) = (std::mem::replace(&mut book.latest, after.clone()), &landing.fleet);
    let (job, old, new) = (&before.name, &before.definition.revision, &after.definition.revision);
    book.revised = fleet.now;
    if old == new {
        ensure!(Revisions, before.definition == after.definition, "{job} changed within revision {old}");
        return Ok(());
    }
    coverage.reach_if(before.policy().schedule != after.policy().schedule, Branch::ScheduleChanged);
    let loaded = landing.from.map(|pid| fleet.loaded(pid, job)).unwrap_or_default();
    ensure!(Revisions, loaded.contains(&new.as_str()), "{job} went to {new}, which the writer never held");
    book.policies.push(after.policy().clone());
    book.superseded.insert(old.clone(), fleet.now);
    let Some(superseded) = book.superseded.get(new).copied() else { return Ok(()) };

    let is_recent = |since| since + secs(1) > superseded;
    let writer = landing.from.map(|pid| fleet.host_of(pid));
    let is_newcomer = writer.is_some_and(|host| fleet.host_able_since(host, job, new, false).is_none_or(is_recent));
    let last_claim = book.last_claim - fleet.stepped_back;
    let is_long_unhosted =
        book.record.unhosted.is_some_and(|since| since.max(last_claim) + secs(60) <= landing.latest_time);
    let has_host = fleet.able_since(job, old, false).is_some_and(|since| since + secs(1) < fleet.now);
    let cause = match () {
        () if loaded.windows(2).any(|pair| pair[0] != new && pair[1] == new) => Some(Branch::Rollback),
        () if before.displaced.as_deref().is_some_and(|(displaced, _)| displaced == new) => Some(Branch::Returned),
        () if has_host => None,
        () if is_long_unhosted => Some(Branch::Fallback),
        () => is_newcomer.then_some(Branch::RollbackByRestart),
    };
    ensure!(Revisions, cause.is_some(), "{job} went back from {old} to {new} without cause");
    cause.into_iter().for_each(|cause| coverage.reach(cause));
    Ok(())
}
