//! What follows a failed attempt.

use crate::harness::{Fleet, SECOND};

pub fn backoff_doubles_and_survives_a_restart(fleet: &mut Fleet) {
    fleet.jobs.probe("flaky", "append:start fail", "retries = 2\nbackoff = '2s'");
    fleet.start(&["a"]);
    fleet.cli.trigger("flaky", &[]);
    fleet.cli.wait_for_run("flaky", |run| run.status == "waiting" && !run.attempts.is_empty());

    fleet.stop("a");
    fleet.start(&["b"]);

    let run = fleet.cli.wait_for_end("flaky");
    assert_eq!((run.status.as_str(), run.outcomes()), ("failed", vec!["failed"; 3]));
    let starts = fleet.journal("flaky").all();
    let waits: Vec<_> = starts.windows(2).map(|pair| pair[1].at().since(pair[0].at())).collect();
    assert!(waits.len() == 2 && waits[0] >= SECOND * 2 && waits[1] >= SECOND * 4, "{waits:?}");
    assert_eq!(starts[2].host, "b");
}

pub fn a_handler_can_refuse_or_time_its_retry(fleet: &mut Fleet) {
    fleet.jobs.probe("hopeless", "append:start no-retry", "retries = 3\nbackoff = '10ms'");
    fleet.jobs.probe("throttled", "append:start 1@retry-after:1500", "retries = 3\nbackoff = '1h'");
    fleet.start(&["a", "b"]);

    fleet.cli.trigger("throttled", &[]);
    fleet.cli.wait_for_job("hopeless", |_| true);
    let waited_for = fleet.cli.output(&["trigger", "hopeless", "--wait"]);

    assert_eq!(waited_for.status.code(), Some(1));
    assert_eq!(fleet.cli.wait_for_end("throttled").outcomes(), ["failed", "succeeded"]);
    let starts = fleet.journal("throttled").all();
    assert!(starts[1].at().since(starts[0].at()) >= SECOND * 3 / 2, "{starts:#?}");
    assert_eq!(fleet.cli.wait_for_end("hopeless").last_error(), "the probe failed for good");
    assert_eq!(fleet.journal("hopeless").all().len(), 1);
}

pub fn a_timeout_ends_the_attempt(fleet: &mut Fleet) {
    let settings = "timeout = '2s'\nretries = 1\nbackoff = '10ms'";
    fleet.jobs.probe("stuck", "append:start 1@sleep:600000 append:end", settings);
    fleet.start(&["a"]);

    fleet.cli.trigger("stuck", &[]);

    let run = fleet.cli.wait_for_end("stuck");
    assert_eq!(run.outcomes(), ["timeout", "succeeded"]);
    assert!(run.attempts[0].ended >= Some(run.slot + SECOND * 2), "{run:#?}");
    assert_eq!(Vec::from_iter(fleet.journal("stuck").events("end").iter().map(|end| end.attempt)), [2]);
}
