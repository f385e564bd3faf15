//! When a job's current revision may change.

use wasmcron_protocol::stored::JobRecord;

use super::{Book, Landing};
use crate::violation::ensure;
use crate::{Branch, Checked, Coverage, secs};

pub(super) fn check(book: &mut Book, before: &JobRecord, landing: &Landing, coverage: &mut Coverage) -> Checked {
    let (job, fleet) = (&before.name, &landing.fleet);
    let (old, new) = (&before.definition.revision, &book.record.definition.revision);
    coverage.reach_if(book.record.parked && !before.parked, Branch::Parked);
    if old == new {
        ensure!(Revisions, before.definition == book.record.definition, "{job} changed within revision {old}");
        return Ok(());
    }
    coverage.reach_if(before.policy().schedule != book.record.policy().schedule, Branch::ScheduleChanged);
    if before.policy().rate != book.record.policy().rate {
        book.flow.rate_changed();
    }
    let loaded = landing.from.map(|pid| fleet.loaded(pid, job)).unwrap_or_default();
    ensure!(Revisions, loaded.contains(&new.as_str()), "{job} went to {new}, which the writer never held");

    if book.policies.insert(new.clone(), book.record.policy().clone()).is_some() {
        let saw_change = loaded.windows(2).any(|pair| pair[0] != new && pair[1] == new);
        let last_claim = book.last_claim - fleet.stepped_back;
        let long_unhosted =
            before.unhosted.is_some_and(|since| since.max(last_claim) + secs(60) <= landing.latest_time);
        let has_host = fleet.able_since(job, old, false).is_some_and(|since| since + secs(1) < fleet.now);
        ensure!(
            Revisions,
            saw_change || (long_unhosted && !has_host),
            "{job} went back from {old} to {new} without cause"
        );
        coverage.reach(if saw_change { Branch::Rollback } else { Branch::Fallback });
    }
    book.revised = fleet.now;
    Ok(())
}
