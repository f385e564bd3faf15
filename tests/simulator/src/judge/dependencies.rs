//! A dependent runs for a slot if, and only if, all that it runs after has succeeded for that slot.
//! That it runs only once is the accounts's rule for every row.

use std::collections::{BTreeMap, BTreeSet};

use wasmcron_model::{Item, Origin, Reason, Run, RunId, Status, Time};
use wasmcron_protocol::stored::INPUT;

use super::{Accounts, Book, JobState, Landing, RowChange};
use crate::violation::ensure;
use crate::{Branch, Checked, Coverage};

/// An instant, and whether it is a trigger's.
type Slot = (Time, bool);

#[derive(Clone, Default)]
pub(super) struct Links {
    /// For each run of a slot, by the id of its shard 0: how many shards it has, and which have succeeded.
    successes: BTreeMap<Slot, BTreeMap<RunId, (u32, BTreeSet<u32>)>>,
    /// The first and the last of slots that were skipped, or whose run failed or was cancelled.
    setbacks: BTreeSet<(Slot, Time)>,
    /// When each of those became known, which for a delayed run that is cancelled is before its instant.
    known: BTreeMap<Slot, Time>,
    /// Since when each dependent has been known to this job.
    dependents: BTreeMap<String, Time>,
    /// When this job's own `after` last changed.
    changed: Time,
    /// The slots for which it has had all that it runs after.
    followed: BTreeSet<Slot>,
    /// How many runs have followed triggers for each instant.
    followers: BTreeMap<Time, usize>,
}

fn slot_of(row: &Run) -> Slot {
    (row.slot, row.origin == Origin::Trigger)
}

impl Links {
    /// As JSON, for each of the slot's runs that has succeeded in full. A handler returns its run's id.
    fn results(&self, slot: Slot) -> impl Iterator<Item = String> {
        let runs = self.successes.get(&slot).into_iter().flatten();
        runs.filter(|(_, (shards, done))| done.iter().copied().eq(0..*shards)).map(|(group, (shards, _))| {
            let results: Vec<_> = (0..*shards).map(|shard| format!("\"{}\"", group.with_shard(shard))).collect();
            if *shards == 1 { results.concat() } else { format!("[{}]", results.join(",")) }
        })
    }

    fn had_setback(&self, (at, triggered): Slot) -> bool {
        self.setbacks.iter().any(|((first, kind), last)| *kind == triggered && (*first..=*last).contains(&at))
    }
}

pub(super) fn check(
    book: &mut Book,
    before: &JobState,
    rows: &[RowChange],
    accounts: &Accounts,
    landing: &Landing,
    coverage: &mut Coverage,
) -> Checked {
    // A write adopts the job's record before it delivers any message.
    let (job, ruling, links) = (&before.job.name, &book.record.job, &mut book.links);
    let after = &ruling.policy().after;
    links.dependents.retain(|dependent, _| book.record.dependents.contains(dependent));
    for dependent in &book.record.dependents {
        links.dependents.entry(dependent.clone()).or_insert(landing.latest_time);
    }
    if *after != before.policy().after {
        links.changed = landing.latest_time;
    }

    let upstream = |job: &String| accounts.books.get(job).map(|book| &book.links);
    for RowChange { old, new } in rows {
        let Some(row) = new else { continue };
        let (id, slot) = (&row.id, slot_of(row));
        if let Some(last) = row.attempts.last().filter(|_| row.status == Status::Succeeded) {
            let runs = links.successes.entry(slot).or_default();
            runs.entry(row.first_shard()).or_insert((last.shards, BTreeSet::new())).1.insert(row.shard);
        } else if !row.status.is_open() {
            links.setbacks.insert((slot, row.last_slot));
            links.known.entry(slot).or_insert(landing.latest_time);
        }

        let is_follower = row.origin == Origin::Trigger;
        let is_new = row.shard == 0 && old.as_ref().is_none_or(|old| old.status == Status::Skipped);
        if row.reason == Some(Reason::Upstream) {
            let has_cause = after.iter().filter_map(upstream).any(|links| links.had_setback(slot));
            ensure!(Dependencies, has_cause, "{job} skipped {}, though nothing upstream failed", row.slot);
            ensure!(
                Dependencies,
                row.count > 1 || slot.1 || !links.followed.contains(&slot),
                "{job} skipped {id} after it ran"
            );
        } else if is_new && (is_follower || row.origin == Origin::Upstream) {
            let followers = links.followers.entry(row.slot).or_default();
            *followers += usize::from(is_follower);
            let triggers: usize = accounts.books.values().map(|book| book.links.results(slot).count()).sum();
            let is_first = links.followed.insert(slot) || (is_follower && *followers <= triggers);
            ensure!(Dependencies, !after.is_empty() && is_first, "{job} follows {} again", row.slot);
            let input = landing.write.items.iter().find_map(|item| match item {
                Item::Attach(input) if input.run == *id && input.name == INPUT => str::from_utf8(&input.body).ok(),
                _ => None,
            });
            for parent in after {
                let results: Vec<_> = upstream(parent).into_iter().flat_map(|links| links.results(slot)).collect();
                ensure!(
                    Dependencies,
                    !results.is_empty(),
                    "{job} runs {}, for which {parent} has not succeeded",
                    row.slot
                );
                let is_given = |result| input.is_some_and(|input| input.contains(&format!("\"{parent}\":{result}")));
                ensure!(
                    Dependencies,
                    row.reason.is_some() || results.iter().any(is_given),
                    "{id} has the input {input:?}"
                );
            }
            let is_excepted = row.origin == Origin::Upstream && ruling.policy().except.contains(row.slot);
            let reason = ruling.pauses.since().map(|_| Reason::Paused).or(is_excepted.then_some(Reason::Calendar));
            ensure!(Dependencies, row.reason == reason, "{id} has the reason {:?} instead of {reason:?}", row.reason);
            coverage.reach(if is_follower { Branch::FollowedTrigger } else { Branch::Followed });
            coverage.reach_if(after.len() > 1, Branch::FollowedSeveral);
            coverage.reach_if(old.is_some(), Branch::FollowedRetry);
        }
    }
    Ok(())
}

/// Each slot since the jobs were linked has been followed, or has a row that says why not.
pub(super) fn settled(book: &Book, accounts: &Accounts) -> Checked {
    let (job, own) = (&book.record.job.name, &book.links);
    let parents: Vec<&Links> = book.record.policy().after.iter().map(|parent| &accounts.books[parent].links).collect();
    let mut since = own.changed;
    for parent in &parents {
        ensure!(Dependencies, parent.dependents.contains_key(job.as_str()), "a job upstream does not know of {job}");
        since = since.max(parent.dependents[job.as_str()]);
    }
    for parent in &parents {
        for slot in parent.successes.keys().filter(|(at, _)| *at > since) {
            let is_due = parents.iter().all(|parent| parent.results(*slot).next().is_some());
            ensure!(Dependencies, !is_due || own.followed.contains(slot), "{job} never followed {slot:?}");
        }
        for ((first, triggered), last) in
            parent.setbacks.iter().filter(|(slot, _)| !slot.1 || parent.known[slot] > since)
        {
            for slot in [(*first, *triggered), (*last, *triggered)].into_iter().filter(|(at, _)| *at > since) {
                let is_shown = own.followed.contains(&slot) || own.had_setback(slot);
                ensure!(Dependencies, is_shown, "{job} has no row for {slot:?}, which did not succeed upstream");
            }
        }
    }
    Ok(())
}
