//! Hosts that poll seldom while nothing happens.

use std::time::Duration;

use wasmcron_protocol::client::ScheduleChange;
use wasmcron_simulator::{Checked, Command, HostSettings, Job, World, ms, secs};

use super::{HOSTS, everywhere, last_runner, obey, run_until, trigger_in, working_for};

const LEASE: Duration = secs(15);

fn at_rest(seed: u64, jobs: &[Job]) -> Checked<World> {
    let mut world = World::new(seed);
    world.carry_wake_ups();
    for _ in 0..HOSTS {
        world.add_host(HostSettings { lease: LEASE, grace: ms(0), ..HostSettings::default() }, jobs);
    }
    world.run_for(secs(10) + ms(173 * seed))?;
    Ok(world)
}

#[test]
fn an_idle_host_polls_24_times_a_minute() -> Checked {
    let mut world = at_rest(0, &[Job::new("report", "@yearly")])?;
    let before = world.requests_of(0);
    world.run_for(secs(600))?;
    assert!((235..=240).contains(&(world.requests_of(0) - before)), "{}", world.requests_of(0) - before);
    Ok(())
}

#[test]
fn slots_triggers_and_delayed_runs_start_as_soon_as_in_a_busy_fleet() -> Checked {
    for seed in 0..20 {
        let mut world = at_rest(seed, &[Job::new("report", "@every 30s"), Job::new("work", "")])?;
        world.move_operator(ms(0));
        obey(&mut world, "work", trigger_in(secs(8), "later"))?;
        world.run_for(secs(14))?;
        obey(&mut world, "work", trigger_in(ms(0), "now"))?;
        world.run_for(secs(40))?;
        let lags = Vec::from_iter(world.starts().iter().map(|started| started.at.since(started.start.slot)));
        assert!(lags.len() >= 4 && lags.iter().all(|lag| *lag < ms(175)), "{lags:?}");
    }
    Ok(())
}

#[test]
fn a_host_that_dies_as_it_starts_a_slot_is_taken_over_within_the_lease_and_a_second() -> Checked {
    for seed in 0..20 {
        let mut world = at_rest(seed, &[Job::new("report", "@every 5m").with_handler(working_for(secs(60)))])?;
        while world.starts().is_empty() {
            world.run_for(ms(5))?;
        }
        let died = world.time();
        world.crash(last_runner(&world));
        run_until(&mut world, ms(10), |world| world.starts().len() == 2)?;
        assert!(world.starts()[1].at.since(died) < LEASE + secs(1));
    }
    Ok(())
}

#[test]
fn a_parked_schedule_keeps_no_host_awake() -> Checked {
    let mut world = at_rest(0, &[Job::new("report", "")])?;
    let set = ScheduleChange::set("customer", "@every 5s", None, None).unwrap();
    obey(&mut world, "report", Command::Schedules(vec![set]))?;
    everywhere(&mut world, |world, host| world.remove(host, "report"));
    // After a minute the hosts note that the job has no host.
    world.run_for(secs(90))?;
    let before = world.requests_of(0);
    world.run_for(secs(60))?;
    assert!(world.requests_of(0) - before <= 24, "{}", world.requests_of(0) - before);
    Ok(())
}
