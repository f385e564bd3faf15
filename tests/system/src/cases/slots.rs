//! P1: a slot becomes one run, however many hosts want it and whatever their clocks say.

use std::time::Duration;

use wasmcron_model::Time;

use super::EVERY_SLOT;
use crate::harness::{Fleet, Host, LEASE, MILLISECOND, SECOND, now, wait_till};

pub fn three_hosts_run_each_slot_once(fleet: &mut Fleet) {
    let jobs = ["one", "two", "three", "four"];
    jobs.iter().for_each(|job| fleet.jobs.probe(job, "append:start", EVERY_SLOT));
    fleet.start(&["a", "b", "c"]);

    fleet.journal("one").wait_for_more(8, "start");
    for job in jobs {
        let journal = fleet.journal(job);
        let starts = journal.wait_for_count(8, "start");
        journal.assert_each_slot_once();
        journal.assert_one_at_a_time();
        assert_eq!(starts.iter().find(|start| start.at() < start.slot), None, "a slot started early");
        fleet.cli.assert_accounts_for(job, &journal);
    }
}

pub fn ten_hosts_start_at_once_on_an_empty_store(fleet: &mut Fleet) {
    fleet.jobs.probe("tick", "append:start", EVERY_SLOT);
    fleet.start(&["a", "b", "c", "d", "e", "f", "g", "h", "i", "j"]);

    fleet.journal("tick").wait_for_more(2, "start");
    fleet.journal("tick").assert_each_slot_once();
}

pub fn clocks_minutes_apart_double_no_slot_and_steal_no_lease(fleet: &mut Fleet) {
    let skews = [("slow", -240), ("true", 0), ("fast", 300)];
    for (name, skew) in skews {
        let jobs = fleet.other_jobs(name);
        jobs.probe("tick", "append:start", &format!("{EVERY_SLOT}\ncatch_up = '10s'"));
        jobs.probe(name, "append:start sleep:60000", EVERY_SLOT);
        let launched = now();
        fleet.start_host(Host { jobs: Some(&jobs), skew, ..Host::named(name) });

        // Only this host has the job of its name, whose record shows that its clock really is off.
        let start = fleet.journal(name).wait_for_attempt(1);
        let true_time = Time::from_micros(start.at().micros() - skew * 1_000_000);
        assert!((launched..now() + SECOND).contains(&true_time), "the clock of {name} is not off by {skew} s");
        assert!(!fleet.store.has_clock() || (launched..=true_time).contains(&start.slot), "{start:?}");
    }
    wait_till(now() + LEASE * 2);

    for (name, skew) in skews {
        assert_eq!(fleet.log(name).contains("this machine's clock is"), skew != 0 && fleet.store.has_clock());
        assert_eq!(fleet.cli.runs(name)[0].outcomes(), ["running"], "{name} lost its lease");
    }
    let journal = fleet.journal("tick");
    journal.wait_for_more(2, "start");
    journal.assert_no_slot_doubled();
    journal.assert_one_at_a_time();
    fleet.cli.assert_accounts_for("tick", &journal);
    // Where the hosts' clocks are all there is, the fastest one takes the minutes that it is ahead for an outage.
    if fleet.store.has_clock() {
        journal.assert_each_slot_once();
        assert!(journal.slots().last() <= Some(&now()), "a slot started early");
    }
}

pub fn jitter_delays_a_job_by_the_same_on_every_host(fleet: &mut Fleet) {
    const JITTER: Duration = Duration::from_secs(2);
    const TOLERANCE: Duration = Duration::from_millis(400);
    let jobs = ["one", "two", "three", "four", "five"];
    jobs.iter().for_each(|job| fleet.jobs.probe(job, "append:start", &format!("{EVERY_SLOT}\njitter = '2s'")));

    // A busy machine can only add to a delay, so the shortest is the one to go by.
    let [on_a, on_b] = ["a", "b"].map(|host| {
        fleet.start(&[host]);
        let ready = now();
        let delays = jobs.map(|job| {
            fleet.journal(job).wait_for(|start| start.slot > ready + SECOND * 2);
            let starts = fleet.journal(job).all().into_iter().filter(|start| start.host == host);
            starts.map(|start| start.at().since(start.slot)).min().unwrap()
        });
        fleet.stop(host);
        delays
    });

    assert!(on_a.iter().all(|delay| *delay < JITTER + TOLERANCE), "{on_a:?}");
    assert!(on_a.iter().any(|delay| delay.abs_diff(on_a[0]) > MILLISECOND * 500), "jobs do not spread: {on_a:?}");
    assert!(on_a.iter().zip(on_b).all(|(a, b)| a.abs_diff(b) < TOLERANCE), "{on_a:?} and {on_b:?}");
}
