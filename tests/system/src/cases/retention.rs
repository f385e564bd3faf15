//! Pruning.

use serde_json::Value;
use wasmcron_model::Kind;

use super::EVERY_SLOT;
use crate::harness::{Fleet, Host, SECOND, now, wait_till, wait_until};

pub fn history_and_keep_for_bound_the_rows(fleet: &mut Fleet) {
    let limits = [("few", "history = 2"), ("recent", "keep_for = '2s'")];
    limits.iter().for_each(|(job, limit)| fleet.jobs.probe(job, "fail", limit));
    fleet.start(&["a", "b"]);
    for (job, limit) in limits {
        fleet.cli.trigger(job, &[]);
        fleet.cli.wait_for_end(job);
        fleet.jobs.probe(job, "append:start", &format!("{EVERY_SLOT}\n{limit}"));
    }

    for (job, _) in limits {
        let journal = fleet.journal(job);
        let starts = journal.wait_for_count(7, "start");
        wait_until("old rows to go", || fleet.cli.runs(job)[1].slot > starts[2].slot);
        let runs = fleet.cli.runs(job);
        assert_eq!(runs[0].status, "failed", "the latest failure must stay");
        assert!(runs.iter().any(|run| run.status == "succeeded" && run.slot >= starts[5].slot), "{runs:#?}");
        // A slot whose row is gone must not look as if it never ran.
        journal.assert_each_slot_once();
    }
}

/// The store's clock must be that of its host.
pub fn lower_limits_delete_nothing_for_an_hour(fleet: &mut Fleet) {
    let (staging, limits) = (fleet.other_jobs("staging"), [("few", "history = 1"), ("recent", "keep_for = '1s'")]);
    for (job, limit) in limits {
        fleet.jobs.probe(job, "append:start", "");
        staging.probe(job, "append:start", limit);
    }
    fleet.start(&["production"]);
    for (job, _) in [limits; 4].concat() {
        fleet.cli.trigger(job, &["--wait"]);
    }
    fleet.stop("production");

    for (skew, rows) in [(0, 5), (55 * 60, 6)] {
        fleet.start_host(Host { jobs: Some(&staging), skew, ..Host::named("staging") });
        limits.iter().for_each(|(job, _)| _ = fleet.cli.trigger(job, &["--wait"]));
        // A pruning that is due happens within this time.
        wait_till(now() + SECOND * 4);
        assert_eq!(limits.map(|(job, _)| fleet.cli.runs(job).len()), [rows; 2]);
        fleet.stop("staging");
    }

    fleet.start_host(Host { jobs: Some(&staging), skew: 61 * 60, ..Host::named("staging") });
    wait_until("the lower limits to apply", || limits.iter().all(|(job, _)| fleet.cli.runs(job).len() == 1));
}

pub fn keep_logs_drops_the_oldest_logs_and_keeps_their_rows(fleet: &mut Fleet) {
    // Each run logs between 10 and 16 KiB.
    fleet.jobs.probe("chatty", &format!("repeat:10:log:{{input}}-{}", "x".repeat(1_024)), "keep_logs = '32KiB'");
    fleet.start(&["a"]);

    let ids = Vec::from_iter((0..6).map(|n| fleet.cli.trigger("chatty", &["--input", &format!("run{n}"), "--wait"])));

    let lines = |n: usize| fleet.cli.text(&["logs", &ids[n]]).matches(&format!("run{n}-x")).count();
    wait_until("the oldest logs to go", || (0..3).all(|n| lines(n) == 0));
    assert_eq!([4, 5].map(lines), [10, 10]);
    assert_eq!(Vec::from_iter(fleet.cli.runs("chatty").into_iter().map(|run| run.id)), ids);
    let output = fleet.cli.output(&["logs", &ids[0]]);
    assert!(String::from_utf8([output.stdout, output.stderr].concat()).unwrap().contains("keep_logs"));
}

/// The store's clock must be that of its host.
pub fn triggers_leave_no_records_once_their_rows_are_pruned(fleet: &mut Fleet) {
    fleet.jobs.probe("mail", "append:start", "history = 2");
    fleet.start(&["a"]);
    fleet.cli.wait_for_job("mail", |_| true);
    fleet.cli.text(&["pause", "mail"]);
    let ids = Vec::from_iter((0..12).map(|_| fleet.cli.json::<Value>(&["trigger", "mail"])["id"].clone()));
    fleet.journal("mail").wait_for_count(12, "start");
    wait_until("old rows to go", || fleet.cli.runs("mail").len() == 2);

    // By then the triggers' receipts have expired too.
    fleet.stop("a");
    fleet.start_host(Host { skew: 15 * 60, ..Host::named("a") });
    // A host deletes no receipt until it has watched the clock for a minute.
    wait_till(now() + SECOND * 60);

    // An entry of the audit log is two records.
    let left = || [Kind::Action, Kind::Receipt, Kind::Key].map(|kind| fleet.cli.records(kind, ""));
    wait_until("the triggers' records to go", || left() == [6, 0, 0]);
    let actions: Vec<Value> = fleet.cli.json(&["actions", "mail"]);
    assert_eq!(Vec::from_iter(actions.iter().map(|action| &action["run"])), [&ids[11], &ids[10], &Value::Null]);
    assert_eq!(fleet.cli.records(Kind::Inbox, "mail/m/"), 0);
}
