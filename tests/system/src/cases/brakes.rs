//! `pause --hold` and `pause --all`, and commands that compete with busy hosts.

use serde_json::Value;

use super::{EVERY_SECOND, EVERY_SLOT};
use crate::harness::{Fleet, Host, MILLISECOND, Run, SECOND, now, wait_till, wait_until};

pub fn pause_all_holds_every_job_and_host_until_resume_all(fleet: &mut Fleet) {
    ["tick", "paused"].iter().for_each(|job| fleet.jobs.probe(job, "append:start", EVERY_SLOT));
    fleet.jobs.probe("long", "append:start until-file:go append:end", "");
    fleet.start(&["a"]);
    let (tick, long) = (fleet.journal("tick"), fleet.journal("long"));
    fleet.cli.trigger("long", &["--input", "running"]);
    [&tick, &long, &fleet.journal("paused")].iter().for_each(|journal| _ = journal.wait_for_count(1, "start"));
    fleet.cli.text(&["pause", "paused"]);

    fleet.cli.text(&["pause", "--all"]);

    let paused = now();
    fleet.cli.trigger("long", &["--input", "waiting"]);
    fleet.set_file("go", true);
    fleet.cli.wait_for_end("long");
    fleet.jobs.probe("added", "append:start", EVERY_SLOT);
    fleet.start(&["b"]);
    fleet.stop("a");
    fleet.cli.wait_for_job("added", |_| true);
    fleet.cli.wait_for_run("added", |run| run.is_skipped_as("paused") && run.count >= 2);
    assert_eq!((long.inputs(), fleet.journal("added").all()), (vec!["running".to_owned()], vec![]));

    let resumed = now();
    fleet.cli.text(&["resume", "--all"]);

    long.wait_for(|start| start.input.as_deref() == Some("waiting"));
    [&tick, &fleet.journal("added")]
        .iter()
        .for_each(|journal| _ = journal.wait_for(|start| start.slot > resumed + SECOND));
    assert_eq!(tick.slots().range(paused..resumed).next(), None, "a slot ran during the pause");
    assert_eq!(fleet.journal("paused").slots().range(paused..).next(), None, "the job's own pause was lifted");
    fleet.cli.assert_accounts_for("tick", &tick);
}

pub fn a_hold_starts_no_retry_step_or_shard(fleet: &mut Fleet) {
    let jobs = [
        ("retried", "append:start until-file:go 1@fail", "retries = 1\nbackoff = '10ms'"),
        ("stepped", "append:start until-file:go stream:2/1", ""),
        ("sharded", "append:start until-file:go", "shards = 2\nconcurrency = 1"),
    ];
    jobs.iter().for_each(|(job, steps, settings)| fleet.jobs.probe(job, steps, settings));
    fleet.jobs.probe("everywhere", "append:start", "broadcast = true");
    fleet.start(&["a"]);
    // The broadcast's second run waits for this host, whose only place is taken.
    let busy = fleet.other_jobs("busy");
    busy.probe("hog", "append:start until-file:go", "");
    busy.probe("everywhere", "append:start", "broadcast = true");
    fleet.start_host(Host { jobs: Some(&busy), flags: &["--concurrency", "1"], ..Host::named("busy") });
    fleet.cli.wait_for_hosts("everywhere", &["a", "busy"]);
    fleet.cli.trigger("hog", &[]);
    fleet.journal("hog").wait_for_count(1, "start");
    let names = ["retried", "stepped", "sharded", "everywhere"];
    for job in names {
        fleet.cli.trigger(job, &[]);
        fleet.journal(job).wait_for_count(1, "start");
        fleet.cli.text(&["pause", job, "--hold"]);
    }

    fleet.set_file("go", true);

    fleet.cli.wait_for_end("hog");
    wait_till(now() + SECOND * 2);
    assert_eq!(names.map(|job| fleet.journal(job).events("start").len()), [1; 4]);
    for job in names {
        fleet.cli.text(&["resume", job]);
        assert!(fleet.cli.wait_for_ends(job, 1).iter().all(|run| run.status == "succeeded"), "{job}");
        assert_eq!(fleet.journal(job).events("start").len(), 2, "{job}");
    }
}

pub fn no_command_from_afar_starves_on_a_job_that_runs_flat_out(fleet: &mut Fleet) {
    // Each run enqueues the next, so the hosts write to the job's cursor without a break.
    let steps = "append:start fail-if-file:is-{input} enqueue:busy";
    fleet.jobs.probe("busy", steps, &format!("{EVERY_SECOND}\noverlap = 'queue'\nhistory = 1000000"));
    fleet.set_file("is-broken", true);
    fleet.start(&["a", "b"]);
    let (journal, (far, _proxy)) = (fleet.journal("busy"), fleet.cli.at_a_distance(MILLISECOND * 80));
    let first = journal.wait_for_count(100, "start")[0].slot;
    let has_status = |id: &str, status| {
        let runs: Vec<Run> = fleet.cli.json(&["runs", "busy", "--status", status]);
        runs.iter().any(|run| run.id == id)
    };

    let broken = far.json::<Run>(&["trigger", "busy", "--input", "broken"]).id;
    wait_until("the run to fail", || has_status(&broken, "failed"));
    fleet.set_file("is-broken", false);
    far.text(&["retry", &broken]);
    journal.wait_for(|start| start.run == broken && start.attempt == 2);

    let delayed = far.json::<Run>(&["trigger", "busy", "--in", "1h"]).id;
    far.text(&["cancel", &delayed]);
    assert!(has_status(&delayed, "cancelled"));

    let past = first - SECOND * 3_600;
    assert_eq!(
        far.json::<Value>(&["backfill", "busy", "--from", &past.to_string(), "--to", &past.to_string()])["queued"],
        1
    );
    journal.wait_for(|start| start.slot == past);

    far.text(&["pause", "busy"]);
    wait_until("a slot to be skipped", || {
        fleet
            .cli
            .json::<Vec<Run>>(&["runs", "busy", "--status", "skipped"])
            .iter()
            .any(|run| run.is_skipped_as("paused"))
    });
    journal.wait_for_more(20, "start");

    for (brake, release) in [(&["busy", "--hold"][..], "busy"), (&["--all"], "--all")] {
        far.text(&[&["pause"], brake].concat());
        wait_until("the last attempt to end", || fleet.cli.list("jobs")[0]["running"] == 0);
        let starts = journal.all().len();
        wait_till(now() + SECOND);
        assert_eq!(journal.all().len(), starts, "a run started after pause {brake:?}");
        far.text(&["resume", release]);
        journal.wait_for_more(20, "start");
    }
}
