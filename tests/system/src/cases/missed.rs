//! P3 for slots that come while no host is up.

use wasmcron_model::Time;

use super::{EVERY_SECOND, EVERY_SLOT};
use crate::harness::{Fleet, SECOND, now, wait_till};

/// Has a host learn the jobs that `write` makes for a slot in the near future, and stops it before that slot.
fn go_down_before_slot(fleet: &mut Fleet, write: impl Fn(&Fleet, Time) -> &'static [&'static str]) -> Time {
    fleet.jobs.probe("idle", "", "");
    fleet.start(&["a"]);
    let slot = Time::from_micros(now().micros() / 1_000_000 * 1_000_000) + SECOND * 6;
    write(fleet, slot).iter().for_each(|job| _ = fleet.cli.wait_for_job(job, |_| true));
    fleet.stop("a");
    assert!(now() < slot, "the machine is too busy: the host was to be down by {slot}");
    slot
}

pub fn a_slot_that_came_while_all_hosts_were_down_runs_once(fleet: &mut Fleet) {
    let slot = go_down_before_slot(fleet, |fleet, slot| {
        fleet.jobs.probe("once", "append:start", &format!("schedule = '@at {slot}'"));
        &["once"]
    });
    wait_till(slot + SECOND);

    fleet.start(&["a", "b", "c"]);

    assert_eq!(fleet.cli.wait_for_end("once").outcomes(), ["succeeded"]);
    assert_eq!(Vec::from_iter(fleet.journal("once").all().iter().map(|start| start.slot)), [slot]);
}

pub fn each_policy_makes_up_its_share_of_an_outage(fleet: &mut Fleet) {
    let first = go_down_before_slot(fleet, |fleet, first| {
        let seconds = [0, 1, 2].map(|later| ((first.micros() / 1_000_000 + later) % 60).to_string());
        for policy in ["all", "latest", "skip"] {
            let settings = format!("schedule = '{} * * * * *'\nmissed = '{policy}'", seconds.join(","));
            fleet.jobs.probe(policy, "append:start", &settings);
        }
        fleet.jobs.probe("recent", "append:start", &format!("{EVERY_SLOT}\ncatch_up = '5s'"));
        fleet.jobs.probe("frequent", "append:start", EVERY_SECOND);
        &["all", "latest", "skip", "recent", "frequent"]
    });
    let slots = [first, first + SECOND, first + SECOND * 2];
    // A slot is missed once it is ten seconds late.
    let up = slots[2] + SECOND * 10;
    wait_till(up);

    fleet.start(&["a", "b"]);

    for (job, made_up) in [("all", &slots[..]), ("latest", &slots[2..]), ("skip", &[])] {
        fleet.cli.wait_for_run(job, |run| run.slots().last() == Some(slots[2]) && run.is_over());
        assert_eq!(Vec::from_iter(fleet.journal(job).all().iter().map(|start| start.slot)), made_up, "{job}");
        let missed = fleet.cli.runs(job).into_iter().filter(|run| run.is_skipped_as("missed"));
        assert_eq!(Vec::from_iter(missed.flat_map(|run| run.slots())), slots[..3 - made_up.len()], "{job}");
    }

    // On a schedule of one second a newer slot is always due, so `latest` makes up nothing.
    for (job, window) in [("recent", SECOND * 5), ("frequent", SECOND)] {
        let journal = fleet.journal(job);
        let resumed = journal.wait_for(|start| start.slot >= first);
        assert!((up - window..=resumed.at() - (window - SECOND)).contains(&resumed.slot), "{job}: {resumed:?}");
        journal.wait_for(|start| start.slot > resumed.at());
        journal.assert_no_slot_doubled();
        fleet.cli.assert_accounts_for(job, &journal);
    }
}

pub fn a_slot_of_a_schedule_that_is_gone_is_recorded_and_not_made_up(fleet: &mut Fleet) {
    let slot = go_down_before_slot(fleet, |fleet, slot| {
        let jobs = &["kept", "moved", "reused"];
        jobs.iter().for_each(|job| fleet.jobs.probe(job, "append:start", &format!("schedule = '@at {slot}'")));
        jobs
    });
    fleet.jobs.probe("kept", "append:start log:edited", &format!("schedule = '@at {slot}'"));
    fleet.jobs.probe("moved", "append:start", &format!("schedule = '@at {}'", slot + SECOND * 3_600));
    fleet.jobs.remove("reused.toml");
    wait_till(slot + SECOND * 10);

    fleet.start(&["a", "b"]);
    assert_eq!(fleet.journal("kept").wait_for_attempt(1).slot, slot);
    fleet.jobs.probe("reused", "append:start", "");

    for job in ["moved", "reused"] {
        let row = fleet.cli.wait_for_end(job);
        assert!(row.is_skipped_as("missed") && row.slot == slot, "{job}: {row:#?}");
        let id = fleet.cli.trigger(job, &["--wait"]);
        assert_eq!(Vec::from_iter(fleet.journal(job).all().into_iter().map(|start| start.run)), [id], "{job}");
    }
}
