//! What a host says in its own log, and counts in its metrics.

use std::time::Duration;

use tracing::{error, info, warn};
use wasmcron_catalog::Update;
use wasmcron_model::{Origin, Outcome, Time, duration};
use wasmcron_protocol::stored::Ending;
use wasmcron_protocol::{Loss, Notice, Policy, Start};

use super::registry::Registry;
use crate::control::words::span;
use crate::metrics::METRICS;

/// A larger update is summed up in one line.
const MAX_LISTED_JOBS: usize = 50;

pub fn reloaded(update: &Update, registry: &Registry) {
    if !update.removed.is_empty() {
        METRICS.keep_only(|job| registry.get(job).is_some());
    }
    if update.changed.len() + update.removed.len() > MAX_LISTED_JOBS {
        info!(loaded = update.changed.len(), removed = update.removed.len(), "jobs changed");
    } else {
        for job in &update.changed {
            let schedule = match &job.definition.policy {
                Policy { schedule: Some(schedule), .. } => schedule.to_string(),
                Policy { after, .. } if !after.is_empty() => format!("after {}", after.join(", ")),
                _ => "only when triggered".to_owned(),
            };
            info!(job = job.name, schedule, revision = %job.definition.revision, "job loaded");
        }
        for job in &update.removed {
            info!(job, "job removed");
        }
    }
    for problem in &update.problems {
        error!("{problem}");
    }
}

pub fn started(start: &Start, now: Time) {
    if start.origin == Origin::Schedule && start.number == 1 {
        METRICS.started(now.since(start.slot));
    }
    let shard = (start.shards > 1).then_some(start.shard);
    let key = start.key.as_deref().filter(|_| start.origin != Origin::Trigger);
    info!(job = &*start.job, key, slot = %start.slot, shard, run = %start.run, attempt = start.number, "started");
}

pub fn ended(start: &Start, policy: &Policy, ending: &Ending, took: Duration) {
    let Some(outcome) = ending.outcome else { return };
    let (job, run, attempt) = (&*start.job, &start.run, start.number);
    METRICS.ended(job, outcome, took, ending.fuel);
    match outcome {
        Outcome::Succeeded if ending.more => info!(job, %run, attempt, took = %duration::format(took), "more to do"),
        Outcome::HandedOver if policy.takeovers == 0 => {
            let error = "this host is stopping, and with takeovers = 0 no other starts the run again";
            warn!(job, %run, attempt, took = %duration::format(took), error, "failed");
        }
        Outcome::Succeeded | Outcome::HandedOver | Outcome::Replaced | Outcome::Cancelled => {
            info!(job, %run, attempt, took = %duration::format(took), "{outcome}");
        }
        _ => warn!(job, %run, attempt, took = %duration::format(took), error = ending.error, "{outcome}"),
    }
}

pub fn lease_lost(loss: Loss, aborted: usize) {
    let cause = match loss {
        Loss::Expired => "it could not be renewed in time",
        Loss::Withheld => "this host's other requests to the store have failed for as long as the lease",
        Loss::Revoked => "another host revoked it",
        Loss::Forgotten => "the store lost writes that it had acknowledged, and came back empty or rolled back",
    };
    METRICS.lost_lease();
    warn!(aborted, "lease lost: {cause}");
}

pub fn notice(notice: Notice) {
    match notice {
        Notice::Skipped { job, key, slots, reason, is_first } => {
            METRICS.skipped(&job, reason, slots.count);
            if is_first {
                info!(job = &*job, key, slot = %slots.first, count = slots.count, %reason, "skipped");
            }
        }
        Notice::Revised { job, revision } => {
            info!(job = &*job, %revision, "this host's revision is now the current one")
        }
        Notice::StandingBy { job, revision, current } => {
            info!(job = &*job, %revision, %current, "standing by: this host's revision has been superseded");
        }
        Notice::Renamed { job, to } => {
            warn!(job = &*job, to = &*to, "this job has been renamed, so its file does not run; rename the file too");
        }
        Notice::ClockDoubted { expected, read } => {
            let side = if read > expected { "ahead" } else { "back" };
            let jump = span(read.since(expected).max(expected.since(read)));
            error!(
                %expected,
                %read,
                "the store's clock has jumped {jump} {side}, so this host starts nothing; if the new time is wrong, correct \
                 the clock of the store's machine, and if it is right, see that this machine's clock agrees and wait 30s"
            );
        }
        Notice::ClockBelieved(time) => warn!(%time, "this host trusts the store's clock again, and goes on"),
        Notice::Held(true) => warn!("the namespace is paused, and no run starts until `wasmcron resume --all`"),
        Notice::Held(false) => info!("the namespace is resumed"),
        Notice::Revoked { host } => warn!(host = host.name(), "revoked the lease of a host that stopped renewing it"),
        Notice::Orphaned { job, run, host } => {
            METRICS.took_over();
            warn!(job = &*job, %run, host = host.name(), "closed the attempt of a lost host")
        }
        Notice::LostWrites => {
            warn!(
                "the store lost writes that it had acknowledged, and came back empty or rolled back; a slot may repeat"
            );
        }
        Notice::Unreadable(unreadable) => error!("{unreadable}"),
        Notice::Rejected { record, reason } => {
            error!(kind = %record.kind, record = &*record.key, error = reason, "the store rejected a write")
        }
    }
}
