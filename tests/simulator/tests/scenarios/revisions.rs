//! Which revision runs, while hosts hold different files.

use wasmcron_model::{Kind, Origin};
use wasmcron_simulator::Branch;

use super::*;

fn report(revision: &str) -> Job {
    Job::new("report", "@every 1s").with_revision(revision)
}

fn current(world: &World) -> &str {
    &world.record("report").unwrap().job.definition.revision
}

/// Host 0 has the new revision, and the two others have seen theirs being superseded.
fn half_deployed() -> Checked<World> {
    let mut world = fleet(10, &[report("r0")]);
    world.run_for(secs(5))?;
    world.deploy(0, &report("r1"));
    world.run_for(secs(5))?;
    Ok(world)
}

#[test]
fn a_host_that_has_stood_by_all_along_waits_a_minute() -> Checked {
    let mut world = half_deployed()?;
    between_runs(&mut world)?;
    let stopped = world.starts().len();

    world.stop(0);
    world.run_for(secs(59))?;
    assert_eq!(world.starts().len(), stopped);
    world.run_for(secs(4))?;

    assert!(current(&world) == "r0" && world.starts().len() >= stopped + 2);
    Ok(())
}

#[test]
fn new_hosts_with_old_files_take_over_within_a_second_of_the_last_newer_hosts_stop() -> Checked {
    let mut world = half_deployed()?;
    (1..HOSTS).for_each(|host| world.restart(host));
    world.run_for(secs(20))?;
    assert_eq!(current(&world), "r1");

    world.stop(0);
    world.run_for(ms(500))?;
    assert_eq!(current(&world), "r0");

    world.run_for(secs(5))?;
    assert_consecutive(&slots_started(&world, "report"), secs(1), 34);
    // The job and the whole fleet each list the deploy and the rollback.
    assert_eq!(world.memory().count(Kind::Action, ""), 4);
    Ok(())
}

#[test]
fn a_newer_host_that_was_only_restarting_takes_its_revision_back() -> Checked {
    let mut world = half_deployed()?;
    world.restart(1);
    world.run_for(secs(5))?;
    world.stop(0);
    world.run_for(secs(5))?;
    assert_eq!(current(&world), "r0");

    world.boot(0);
    world.run_for(secs(1))?;
    assert_eq!((current(&world), world.coverage().count(Branch::Returned)), ("r1", 1));

    world.restart(0);
    world.run_for(secs(30))?;
    assert_eq!(world.coverage().count(Branch::RollbackByRestart), 1, "the old host is no newcomer any more");
    Ok(())
}

#[test]
fn a_stale_host_downgrades_nothing_after_any_number_of_edits() -> Checked {
    let mut world = fleet(11, &[report("r0")]);
    world.run_for(secs(1))?;
    world.crash(2);
    for edit in 1..=50 {
        (0..2).for_each(|host| world.deploy(host, &report(&format!("r{edit}"))));
        world.run_for(ms(300))?;
    }

    world.boot(2);
    world.run_for(secs(70))?;

    assert_eq!(current(&world), "r50");
    Ok(())
}

#[test]
fn of_the_hosts_that_stood_by_the_one_with_the_latest_revision_takes_over() -> Checked {
    for seed in 0..6 {
        let mut world = fleet(seed, &[report("r0")]);
        for (host, revision) in [(1, "r1"), (2, "r2")] {
            world.run_for(secs(2))?;
            world.deploy(host, &report(revision));
        }
        world.run_for(secs(2))?;
        world.stop(2);
        world.run_for(secs(70))?;
        assert_eq!(current(&world), "r1");
    }
    Ok(())
}

#[test]
fn a_slot_of_a_schedule_that_was_moved_while_the_hosts_were_down_is_not_made_up() -> Checked {
    let mut world = fleet(12, &[Job::new("report", "30 9 * * *")]);
    world.run_for(secs(1))?;
    everywhere(&mut world, World::crash);
    everywhere(&mut world, |world, host| world.deploy(host, &Job::new("report", "0 17 * * *").with_revision("r1")));

    outage(&mut world, secs(3_600))?;
    world.run_for(secs(5))?;

    let rows = Vec::from_iter(world.history("report").into_iter().map(|row| (row.origin, row.reason)));
    assert_eq!((rows, world.starts().len()), (vec![(Origin::Schedule, Some(Reason::Missed))], 0));
    Ok(())
}

#[test]
fn a_lowered_history_deletes_nothing_for_an_hour() -> Checked {
    let job = Job::new("report", "");
    let mut world = World::new(13);
    world.add_host(HostSettings::default(), std::slice::from_ref(&job));
    world.run_for(secs(1))?;
    (0..20).try_for_each(|_| obey(&mut world, "report", trigger_in(ms(0), "")).map(drop))?;
    world.deploy(0, &job.with_revision("staging").with_policy(|policy| policy.history = 2));
    world.run_for(secs(5))?;
    world.crash(0);
    world.run_for(secs(3_580))?;
    world.boot(0);

    world.run_for(secs(10))?;
    assert_eq!(world.history("report").len(), 20);
    world.run_for(secs(10))?;
    assert_eq!(world.history("report").len(), 2);
    Ok(())
}
