//! P2 to P5 while hosts are killed and frozen.

use super::{EVERY_SECOND, EVERY_SLOT};
use crate::harness::{Fleet, LEASE, MILLISECOND, SECOND, now, wait_till, wait_until};

pub fn a_killed_hosts_run_resumes_elsewhere_within_the_lease_and_a_second(fleet: &mut Fleet) {
    fleet.jobs.probe("long", "append:start resume-count:20x100 1@sleep:60000", "");
    fleet.start(&["a", "b", "c"]);
    fleet.cli.trigger("long", &[]);
    let journal = fleet.journal("long");
    let first = journal.wait_for(|record| record.n == 5);

    let killed = fleet.kill(&first.host);

    let second = journal.wait_for_attempt(2);
    let limit = LEASE + SECOND + fleet.store.round_trip() * 10;
    assert!(second.at() <= killed + limit, "the takeover took {:?}", second.at().since(killed));
    assert!(second.host != first.host && second.run == first.run && second.fence > first.fence, "{second:?}");
    assert_eq!(fleet.cli.wait_for_end("long").outcomes(), ["lease-lost", "succeeded"]);
    journal.assert_counted_to(20);
    journal.assert_one_at_a_time();
}

pub fn a_host_frozen_past_its_lease_writes_nothing_more(fleet: &mut Fleet) {
    // The freeze comes in the pause after a record: a call that is already under way may always land.
    fleet.jobs.probe("long", "append:start 1@resume-count:100x900 resume-count:8x0 append:end", "");
    fleet.start(&["a", "b"]);
    fleet.cli.trigger("long", &[]);
    let journal = fleet.journal("long");
    let frozen = journal.wait_for_more(1, "count").remove(0).host;

    fleet.freeze(&frozen);
    let successor = journal.wait_for(|record| record.event == "end").host;
    let ended = fleet.cli.wait_for_end("long");
    let before = journal.all();
    fleet.thaw(&frozen);

    // By the time that the thawed host has run something new, its old attempt has had every chance.
    fleet.jobs.probe("next", "append:start", EVERY_SECOND);
    fleet.stop(&successor);
    fleet.journal("next").wait_for(|start| start.host == frozen);
    assert_eq!(journal.all(), before);
    journal.assert_counted_to(8);
    journal.assert_one_at_a_time();
    assert_eq!(ended.outcomes(), ["lease-lost", "succeeded"]);
    assert_eq!(fleet.cli.runs("long")[0].outcomes(), ended.outcomes(), "the thawed host rewrote the history");
}

pub fn a_bystanders_restart_disturbs_nothing(fleet: &mut Fleet) {
    fleet.jobs.probe("long", "append:start tick:1000x100", "");
    fleet.start(&["a", "b"]);
    fleet.cli.trigger("long", &[]);
    let journal = fleet.journal("long");
    let bystander = if journal.wait_for_attempt(1).host == "a" { "b" } else { "a" };

    fleet.stop(bystander);
    fleet.start(&[bystander]);
    let killed = fleet.kill(bystander);
    fleet.start(&[bystander]);

    journal.wait_for(|tick| tick.at() > killed + LEASE + SECOND);
    assert_eq!(journal.events("start").len(), 1);
    assert_eq!(fleet.cli.runs("long")[0].outcomes(), ["running"]);
}

pub fn a_run_resumes_after_all_hosts_restart(fleet: &mut Fleet) {
    fleet.jobs.probe("long", "append:start resume-count:20x100 1@sleep:60000", "");
    let hosts = ["a", "b", "c"];
    fleet.start(&hosts);
    fleet.cli.trigger("long", &[]);
    let journal = fleet.journal("long");
    journal.wait_for(|record| record.n == 5);

    hosts.iter().for_each(|host| _ = fleet.kill(host));
    fleet.start(&hosts);

    assert_eq!(fleet.cli.wait_for_end("long").outcomes(), ["lease-lost", "succeeded"]);
    journal.assert_counted_to(20);
    journal.assert_one_at_a_time();
}

pub fn kills_at_slot_boundaries_leave_no_unexplained_gap(fleet: &mut Fleet) {
    fleet.jobs.probe("tick", "append:start", EVERY_SECOND);
    fleet.start(&["a", "b", "c"]);
    let journal = fleet.journal("tick");

    // Just before the claim, about when it is written, and about when the attempt runs.
    for after_slot in [0, 3, 10].map(|milliseconds| MILLISECOND * milliseconds) {
        let latest = journal.wait_for_more(1, "start").pop().unwrap();
        let next_slot = (1..).map(|seconds| latest.slot + SECOND * seconds).find(|slot| *slot > now()).unwrap();
        wait_till(next_slot + after_slot);
        fleet.kill(&latest.host);
        fleet.start(&[&latest.host]);
    }

    let healed = now();
    fleet.cli.wait_for_run("tick", |run| run.slot > healed && run.status == "succeeded");
    journal.assert_no_slot_doubled();
    journal.assert_one_at_a_time();
    fleet.cli.assert_accounts_for("tick", &journal);
}

pub fn takeovers_zero_means_at_most_once(fleet: &mut Fleet) {
    fleet.jobs.probe("once", "append:start sleep:60000", "takeovers = 0\nretries = 3\nbackoff = '10ms'");
    fleet.start(&["a", "b", "c"]);
    let journal = fleet.journal("once");

    let killed = fleet.cli.trigger("once", &[]);
    fleet.kill(&journal.wait_for(|start| start.run == killed).host);
    let stopped = fleet.cli.trigger("once", &[]);
    fleet.stop(&journal.wait_for(|start| start.run == stopped).host);

    for (id, outcome) in [(killed, "lease-lost"), (stopped, "handed-over")] {
        let run = fleet.cli.wait_for_run("once", |run| run.id == id && run.status == "failed");
        assert_eq!(run.outcomes(), [outcome]);
        assert!(run.last_error().contains("may have acted"), "{run:?}");
    }
    assert_eq!(journal.all().len(), 2);
}

pub fn state_survives_from_run_to_run_and_host_to_host(fleet: &mut Fleet) {
    fleet.jobs.probe("counter", "state-increment", EVERY_SLOT);
    let journal = fleet.journal("counter");

    for host in ["a", "b"] {
        fleet.start(&[host]);
        wait_until("two runs", || journal.all().iter().filter(|record| record.host == host).count() >= 2);
        fleet.stop(host);
    }

    let counted: Vec<_> = journal.all().iter().map(|record| record.n).collect();
    assert_eq!(counted, Vec::from_iter(1..=counted.len() as u64));
}
