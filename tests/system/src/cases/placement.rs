//! Which hosts get a job's runs.

use std::collections::BTreeSet;

use crate::harness::{Fleet, Host, now};

fn start_in_zones(fleet: &mut Fleet, job: &str, eligible: &[&str]) {
    for (name, zone) in [("a", "zone=eu"), ("b", "zone=eu"), ("c", "zone=us")] {
        fleet.start_host(Host { flags: &["--label", zone], ..Host::named(name) });
    }
    fleet.cli.wait_for_hosts(job, eligible);
}

/// Runs the job so often, one run after the other, and tells where.
fn hosts_of(fleet: &Fleet, job: &str, runs: usize) -> Vec<String> {
    let journal = fleet.journal(job);
    let before = journal.all().len();
    (0..runs).for_each(|_| drop(fleet.cli.text(&["trigger", job, "--wait"])));
    journal.all().into_iter().skip(before).map(|start| start.host).collect()
}

pub fn labels_choose_the_hosts_and_a_broadcast_runs_on_each(fleet: &mut Fleet) {
    fleet.jobs.probe("flush", "append:start until-file:go", "broadcast = true\nlabels.zone = 'eu'");
    fleet.jobs.probe("american", "append:start", "shards = 3\nlabels.zone = 'us'");
    fleet.jobs.probe("asian", "append:start", "labels.zone = 'asia'");
    start_in_zones(fleet, "flush", &["a", "b"]);
    assert_eq!(hosts_of(fleet, "american", 1), ["c", "c", "c"]);

    fleet.cli.trigger("asian", &[]);
    assert!(
        fleet
            .cli
            .text(&["jobs"])
            .contains("no eligible host: asian needs one that holds its files, with --label zone=asia")
    );
    assert!(fleet.cli.text(&["why", "asian"]).contains("no host is eligible"));

    fleet.cli.trigger("flush", &[]);
    let starts = fleet.journal("flush").wait_for_count(2, "start");
    let seen = BTreeSet::from_iter(starts.iter().map(|start| (start.host.as_str(), start.shard, start.shards)));
    assert_eq!(seen, BTreeSet::from([("a", 0, 2), ("b", 1, 2)]));
    fleet.kill("b");
    fleet.set_file("go", true);
    fleet.start_host(Host { flags: &["--label", "zone=asia"], ..Host::named("d") });
    assert_eq!(fleet.journal("asian").wait_for_attempt(1).host, "d");

    let ended = BTreeSet::from_iter(fleet.cli.wait_for_ends("flush", 2).into_iter().map(|run| (run.shard, run.status)));
    assert_eq!(ended, BTreeSet::from([(0, "succeeded".into()), (1, "failed".into())]));
    assert_eq!(fleet.journal("flush").all().len(), 2, "the dead host's run moved");
}

pub fn each_route_picks_its_host(fleet: &mut Fleet) {
    for route in ["sticky", "round-robin", "least-busy"] {
        fleet.jobs.probe(route, "append:start", &format!("route = '{route}'"));
    }
    let spread = Vec::from_iter((0..24).map(|number| format!("spread-{number}")));
    // Two, because the idle host may be counted while it has its last run.
    let busy = ["busy-1", "busy-2"];
    for job in busy {
        fleet.jobs.probe(job, "append:start sleep:60000", "broadcast = true\nlabels.zone = 'eu'");
    }
    start_in_zones(fleet, "sticky", &["a", "b", "c"]);

    let turns = hosts_of(fleet, "round-robin", 6);
    assert!(BTreeSet::from_iter(&turns).len() == 3 && turns[..3] == turns[3..], "{turns:?}");

    for job in busy {
        fleet.cli.trigger(job, &[]);
        fleet.journal(job).wait_for_count(2, "start");
    }
    fleet.cli.wait_for_hosts("least-busy", &["a", "b", "c"]);
    assert_eq!(hosts_of(fleet, "least-busy", 3), ["c", "c", "c"]);

    spread.iter().for_each(|job| fleet.jobs.probe(job, "append:start", "schedule = '@every 2s'"));
    // Until it hears of the others, the host that loads them first rightly runs them all.
    fleet.cli.wait_for_hosts(spread.last().unwrap(), &["a", "b", "c"]);
    let since = now();
    let used =
        BTreeSet::from_iter(spread.iter().map(|job| fleet.journal(job).wait_for(|start| start.slot > since).host));
    assert!(used.len() > 1, "all jobs went to {used:?}");
    spread.iter().for_each(|job| fleet.jobs.remove(&format!("{job}.toml")));

    let stuck = hosts_of(fleet, "sticky", 3);
    assert_eq!(stuck, [stuck[0].as_str(); 3]);
    fleet.stop(&stuck[0]);
    let heir = hosts_of(fleet, "sticky", 1).remove(0);
    fleet.start(&[&stuck[0]]);
    fleet.cli.wait_for_hosts("sticky", &["a", "b", "c"]);
    assert_eq!(hosts_of(fleet, "sticky", 2), [heir.as_str(); 2], "it went back");
}
