//! P2 and P7 while the store is out of reach.

use super::{EVERY_SECOND, EVERY_SLOT};
use crate::harness::{Cut, Fleet, LEASE, MILLISECOND, SECOND, now, wait_till, wait_until};

const GONE: &str = "the store is away";
const BACK: &str = "the store is back";

pub fn a_host_that_is_refused_stops_before_another_takes_over(fleet: &mut Fleet) {
    cut_off_the_runner(fleet, Cut::Refuse);
}

pub fn a_host_whose_calls_hang_stops_before_another_takes_over(fleet: &mut Fleet) {
    cut_off_the_runner(fleet, Cut::Hang);
}

/// The first attempt never asks the store for anything, so only its own host can stop it.
fn cut_off_the_runner(fleet: &mut Fleet, how: Cut) {
    fleet.jobs.probe("long", "append:start 1@tick:2000x50 tick:10x50", "");
    fleet.start(&["a", "b"]);
    fleet.cli.trigger("long", &[]);
    let journal = fleet.journal("long");
    let runner = journal.wait_for_attempt(1).host;

    fleet.store.cut_off(&runner, how);
    let successor = journal.wait_for_attempt(2).host;
    assert_ne!(successor, runner);
    assert_eq!(fleet.cli.wait_for_end("long").outcomes(), ["lease-lost", "succeeded"]);

    fleet.store.restore();
    fleet.jobs.probe("next", "append:start", EVERY_SECOND);
    fleet.stop(&successor);
    fleet.journal("next").wait_for(|start| start.host == runner);
    journal.assert_one_at_a_time();
    assert_eq!(fleet.cli.runs("long")[0].outcomes(), ["lease-lost", "succeeded"]);
}

pub fn nothing_starts_while_the_store_is_away(fleet: &mut Fleet) {
    fleet.jobs.probe("tick", "append:start", EVERY_SLOT);
    fleet.jobs.probe("long", "append:start 1@tick:2000x50", "");
    let hosts = ["a", "b", "c"];
    fleet.start(&hosts);
    fleet.cli.trigger("long", &[]);
    let (tick, long) = (fleet.journal("tick"), fleet.journal("long"));
    long.wait_for_attempt(1);
    tick.wait_for_count(1, "start");
    let lines = |fleet: &Fleet, text| hosts.map(|host| fleet.log(host).matches(text).count());
    let (gone, back) = (lines(fleet, GONE), lines(fleet, BACK));

    fleet.store.cut_off_all(Cut::Refuse);
    let cut = now();
    wait_till(cut + LEASE * 2);
    let last_act = long.all().pop().unwrap();
    assert!(last_act.at() < cut + LEASE, "an attempt outlived its lease: {last_act:?}");
    assert!(tick.slots().last() <= Some(&cut), "a slot started without the store");
    assert_eq!((lines(fleet, GONE), lines(fleet, BACK)), (gone.map(|count| count + 1), back));
    fleet.store.restore();

    let restored = now();
    tick.wait_for(|start| start.slot > restored + SECOND);
    tick.assert_no_slot_dropped();
    fleet.cli.assert_accounts_for("tick", &tick);
    assert_eq!(fleet.cli.wait_for_end("long").outcomes(), ["lease-lost", "succeeded"]);
    wait_until("each host to say that the store is back", || lines(fleet, GONE) == lines(fleet, BACK));
}

pub fn hosts_ride_out_a_restart_of_the_store(fleet: &mut Fleet) {
    fleet.jobs.probe("tick", "append:start", EVERY_SLOT);
    fleet.jobs.probe("long", "append:start resume-count:30x100", "retries = 3\nbackoff = '100ms'");
    fleet.start(&["a", "b", "c"]);
    fleet.cli.trigger("long", &[]);
    let (tick, long) = (fleet.journal("tick"), fleet.journal("long"));
    tick.wait_for_count(1, "start");
    long.wait_for_count(3, "count");

    fleet.store.restart();

    let restarted = now();
    tick.wait_for(|start| start.slot > restarted + SECOND * 2);
    tick.assert_no_slot_dropped();
    tick.assert_one_at_a_time();
    fleet.cli.assert_accounts_for("tick", &tick);
    assert_eq!(fleet.cli.wait_for_end("long").status, "succeeded");
    long.assert_counted_to(30);
}

/// A commit whose fate is unknown must not leave a run open for good, which would make every later slot an overlap.
pub fn a_flapping_connection_blocks_no_job(fleet: &mut Fleet) {
    fleet.jobs.probe("tick", "append:start sleep:200 append:end", EVERY_SECOND);
    fleet.start(&["a", "b", "c"]);
    let journal = fleet.journal("tick");
    let mut random = fastrand::Rng::with_seed(13);

    for round in 0..6 {
        // Each cut begins just before a claim or just before a run's end is written.
        let first_slot = journal.wait_for_attempt(1).slot;
        let slot = (1..).map(|seconds| first_slot + SECOND * seconds).find(|slot| *slot > now()).unwrap();
        wait_till(if round % 2 == 0 { slot - MILLISECOND * 5 } else { slot + MILLISECOND * 195 });
        for host in fleet.hosts() {
            fleet.store.cut_off(&host, if round % 3 == 2 { Cut::Refuse } else { Cut::LoseReplies });
        }
        wait_till(now() + MILLISECOND * random.u32(50..700));
        fleet.store.restore();
    }

    let restored = now();
    let fresh = journal.wait_for(|record| record.slot > restored && record.event == "end");
    assert!(fresh.slot <= restored + LEASE * 2, "the job was blocked for {:?}", fresh.slot.since(restored));
    journal.assert_no_slot_doubled();
    journal.assert_one_at_a_time();
    fleet.cli.assert_accounts_for("tick", &journal);
}
