//! Whether a run may have the attempt that was just claimed.

use wasmcron_model::{Attempt, Outcome, Run, Time};
use wasmcron_protocol::Policy;
use wasmcron_protocol::stored::Retry;

use super::{Attempts, Book};
use crate::Checked;
use crate::violation::{ensure, fail};

/// A deploy can change the policy between two attempts, so the most lenient revision counts.
pub(super) fn check(book: &Book, row: &Run, attempts: &Attempts, latest_time: Time) -> Checked {
    let id = &row.id;
    ensure!(Retries, !book.marked.contains(id), "{id} got another attempt after it was told to end");
    let earlier_rounds = book.retried.get(id).copied().unwrap_or(0);
    let round: Vec<&Attempt> = row.attempts.iter().filter(|attempt| attempt.number > earlier_rounds).collect();
    let [.., previous, _] = round[..] else { return Ok(()) };

    // Each step has retries and takeovers of its own.
    let step = round.rsplit(|attempt| attempt.outcome == Outcome::Succeeded).next().unwrap_or_default();
    let count = |outcome| step.iter().filter(|attempt| attempt.outcome == outcome).count() as u32;
    let most = |limit: fn(&Policy) -> u32| book.policies.iter().map(limit).max().unwrap_or(0);
    let (failures, losses) = (count(Outcome::Failed), count(Outcome::LeaseLost));
    ensure!(Retries, failures <= most(|policy| policy.retries), "{id} goes on after {failures} failures");
    ensure!(Retries, losses <= most(|policy| policy.takeovers), "{id} goes on after {losses} lost hosts");

    let backoff =
        |policy: &Policy| (policy.backoff * (1 << (failures - 1))).min(policy.max_backoff.max(policy.backoff));
    let wait = match (previous.outcome, attempts.ending(id, previous.fence).map(|ending| ending.retry)) {
        (Outcome::LeaseLost | Outcome::HandedOver, _) => return Ok(()),
        (Outcome::Succeeded, _) if attempts.ending(id, previous.fence).is_some_and(|ending| ending.more) => {
            return Ok(());
        }
        (Outcome::Failed, Some(Retry::After(wait))) => wait,
        (Outcome::Failed, Some(Retry::ByPolicy)) => book.policies.iter().map(backoff).min().unwrap_or_default(),
        (outcome, retry) => fail!(Retries, "{id} goes on after an attempt that ended {outcome}, with {retry:?}"),
    };
    // Then the recorded end is later than the one that the wait counts from.
    let clock_went_back = previous.ended == Some(previous.started);
    // Not the attempt's own start: a host that accepts a run may read the clock otherwise than the one that sent it.
    let waited = latest_time.since(previous.ended.unwrap_or_default());
    ensure!(Retries, waited >= wait || clock_went_back, "{id} was retried after {waited:?} instead of {wait:?}");
    Ok(())
}
