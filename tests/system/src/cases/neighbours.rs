//! P6: a hostile handler harms only its own attempt.

use std::thread::available_parallelism;

use super::EVERY_SECOND;
use crate::harness::{Fleet, Host, Journal, LEASE, SECOND, now};

pub fn each_abuse_ends_with_its_outcome_while_a_neighbour_keeps_its_slots(fleet: &mut Fleet) {
    let abuses = [
        ("spin", "limits.fuel = 1_000_000_000", "out-of-fuel", "limits.fuel"),
        ("spin-calls", "timeout = '1s'", "timeout", "timeout"),
        ("alloc", "limits.memory = '64MiB'", "out-of-memory", "limits.memory"),
        ("recurse", "", "trapped", "stack overflow"),
        ("panic", "", "trapped", "the probe panicked"),
        ("hoard-files", "", "trapped", "are open"),
        ("flood", "", "succeeded", ""),
    ];
    abuses.iter().for_each(|(step, settings, ..)| fleet.jobs.probe(step, step, settings));
    fleet.jobs.probe("neighbour", "append:start", EVERY_SECOND);
    fleet.start(&["a"]);
    let neighbour = fleet.journal("neighbour");
    neighbour.wait_for_count(1, "start");

    abuses.iter().for_each(|(job, ..)| _ = fleet.cli.trigger(job, &[]));

    for (job, _, outcome, error) in abuses {
        let run = fleet.cli.wait_for_end(job);
        assert!(run.outcomes() == [outcome] && run.last_error().contains(error), "{job}: {run:#?}");
    }
    let kept = fleet.cli.text(&["logs", "flood"]).len();
    assert!((1..2 << 20).contains(&kept), "{kept} bytes were kept of a log of 4 MiB");
    neighbour.wait_for_more(1, "start");
    assert_punctual(&neighbour);
}

pub fn no_lease_is_lost_while_handlers_fill_every_core(fleet: &mut Fleet) {
    let hogs = available_parallelism().unwrap().get() * 2;
    let hosts = ["a", "b"];
    for host in hosts {
        let jobs = fleet.other_jobs(host);
        jobs.probe(host, "append:start spin", "overlap = 'allow'");
        jobs.probe("neighbour", "append:start", EVERY_SECOND);
        fleet.start_host(Host { jobs: Some(&jobs), ..Host::named(host) });
    }
    let neighbour = fleet.journal("neighbour");

    for host in hosts {
        (0..hogs).for_each(|_| _ = fleet.cli.trigger(host, &[]));
        fleet.journal(host).wait_for_count(hogs, "start");
    }
    let full = now();
    neighbour.wait_for(|start| start.slot > full + LEASE * 2);

    for host in hosts {
        assert_eq!(fleet.journal(host).all().len(), hogs, "an attempt on {host} started again");
        assert!(fleet.cli.runs(host).iter().all(|run| run.outcomes() == ["running"]));
    }
    assert_punctual(&neighbour);
}

#[track_caller]
pub fn assert_punctual(neighbour: &Journal) {
    neighbour.assert_each_slot_once();
    assert_eq!(neighbour.all().iter().find(|start| start.at() > start.slot + SECOND), None, "it started late");
}
