//! A store whose clock steps, or is wrong for a while.

use std::collections::BTreeSet;

use wasmcron_model::{Kind, Poll};
use wasmcron_protocol::client::{Caller, NewRun};
use wasmcron_protocol::{Missed, Shards};
use wasmcron_simulator::Branch;

use super::*;

const YEAR: Duration = secs(365 * 86_400);

/// A fleet with some history, and a run that is due in three days.
fn settled_fleet(job: &Job) -> Checked<World> {
    let mut world = fleet(1, &[job.clone(), Job::new("reminder", "")]);
    world.run_for(secs(10))?;
    obey(&mut world, "reminder", trigger_in(3 * DAY, "later"))?;
    between_runs(&mut world)?;
    Ok(world)
}

#[test]
fn a_year_of_downtime_on_a_one_second_schedule_is_one_row_and_one_write() -> Checked {
    for schedule in ["@every 1s", "* * * * * *"] {
        let mut world = fleet(5, &[Job::new("tick", schedule)]);
        between_runs(&mut world)?;
        let serial = world.record("tick").unwrap().serial;
        outage(&mut world, YEAR)?;
        run_until(&mut world, ms(1), |world| world.record("tick").unwrap().serial > serial)?;

        let [slots] = missed(&world, "tick")[..] else { panic!("one row") };
        assert!((YEAR.as_secs() + 28..YEAR.as_secs() + 32).contains(&slots), "the hosts doubt such a date for 30 s");
    }
    Ok(())
}

#[test]
fn clock_steps_of_five_minutes_repeat_no_slot_and_steal_no_lease() -> Checked {
    let mut world = World::new(6);
    for drift in [-40_000, 0, 40_000] {
        world.add_host(HostSettings { drift, ..HostSettings::default() }, &[Job::new("minutely", "* * * * *")]);
    }
    between_runs(&mut world)?;
    world.step_clock_back(secs(300));
    world.run_for(secs(350))?;
    between_runs(&mut world)?;
    world.step_clock_forward(secs(300));
    world.run_for(secs(65))?;

    let slots = slots_started(&world, "minutely");
    assert_eq!((BTreeSet::from_iter(&slots).len(), missed(&world, "minutely")), (slots.len(), vec![4]));
    assert_eq!([Branch::LeaseExpired, Branch::LeaseRevoked].map(|branch| world.coverage().count(branch)), [0, 0]);
    Ok(())
}

#[test]
fn hosts_hold_while_the_clock_is_a_year_ahead_and_go_on_as_soon_as_it_is_right() -> Checked {
    // A jump that the hosts' own clocks do not share is never believed.
    for (is_shared, duration) in [(true, secs(5)), (false, secs(5)), (false, secs(100))] {
        let mut world = settled_fleet(&Job::new("tick", "@every 1s"))?;
        let (rows, starts) = (world.history("tick"), world.starts().len());

        world.set_clock_ahead(YEAR, is_shared, duration);
        world.run_for(duration - ms(1))?;
        assert_eq!((world.starts().len(), world.history("tick")), (starts, rows.clone()));
        world.run_for(secs(3))?;

        assert!(world.starts().len() >= starts + 3 && world.history("tick").starts_with(&rows));
        assert_eq!(statuses(&world, "reminder"), [Status::Waiting]);
    }
    Ok(())
}

#[test]
fn one_start_a_year_ahead_does_nothing() -> Checked {
    let mut world = settled_fleet(&Job::new("tick", "@every 1s"))?;
    let (rows, starts) = (world.history("tick"), world.starts().len());
    everywhere(&mut world, World::crash);

    world.set_clock_ahead(YEAR, true, secs(10));
    world.boot(0);
    world.run_for(secs(9))?;
    world.crash(0);
    assert_eq!((world.starts().len(), world.history("tick")), (starts, rows));

    world.run_for(secs(2))?;
    world.boot(0);
    world.run_for(secs(3))?;
    assert!(world.starts().len() >= starts + 3 && statuses(&world, "reminder") == [Status::Waiting]);
    Ok(())
}

#[test]
fn after_a_wrong_clock_was_believed_jobs_go_on_within_a_minute_and_no_slot_runs_again() -> Checked {
    for (missed, failures) in [(Missed::Latest, 0), (Missed::All, 0), (Missed::Skip, 50)] {
        let job = Job::new("tick", "@every 1s").with_handler(Handler { failures, ..Handler::QUICK });
        let job =
            job.with_policy(|it| (it.missed, it.catch_up, it.retries, it.backoff) = (missed, secs(20), 1, secs(2)));
        let mut world = settled_fleet(&job)?;
        world.set_clock_ahead(secs(600), true, secs(50));
        world.run_for(secs(50 + 40))?;
        let (corrected, starts) = (world.time(), world.starts().len());

        world.run_for(secs(700))?;

        let first = |started: &&wasmcron_simulator::Started| started.start.number == 1;
        assert!(world.starts()[starts..].iter().find(first).unwrap().start.slot < corrected + secs(5), "{missed}");
        let slots = Vec::from_iter(world.starts().iter().filter(first).map(|started| started.start.slot));
        assert_eq!(BTreeSet::from_iter(&slots).len(), slots.len(), "{missed}");
        // The slots that ran early keep their rows, and every other has one of its own.
        let rows = world.history("tick");
        assert!(rows.windows(2).all(|pair| pair[1].slot == pair[0].last_slot + secs(1)), "{missed}: {rows:#?}");
    }
    Ok(())
}

#[test]
fn a_believed_leap_prunes_nothing_for_its_age() -> Checked {
    let mut world = settled_fleet(&Job::new("tick", "@every 1s"))?;
    let rows = world.history("tick");

    world.set_clock_ahead(YEAR, true, secs(60));
    world.run_for(secs(60 + 45))?;

    assert!(world.coverage().count(Branch::Rewound) > 0 && world.history("tick").starts_with(&rows));
    Ok(())
}

#[test]
fn a_run_that_was_triggered_by_a_wrong_clock_starts_after_the_correction() -> Checked {
    let mut world = settled_fleet(&Job::new("tick", "@every 1s"))?;
    world.set_clock_ahead(YEAR, false, secs(5));
    world.run_for(secs(1))?;
    obey(&mut world, "reminder", trigger_in(ms(0), "now"))?;

    world.run_for(secs(6))?;

    assert_eq!(statuses(&world, "reminder"), [Status::Succeeded, Status::Waiting]);
    Ok(())
}

#[test]
fn a_deletion_that_was_begun_and_cut_off_under_a_wrong_clock_is_finished() -> Checked {
    let mut world = settled_fleet(&Job::new("tick", "@every 1s"))?;
    everywhere(&mut world, |world, host| world.remove(host, "tick"));
    world.set_clock_ahead(YEAR, false, secs(5));
    world.move_operator(ms(20));
    let command = world.command("tick", Command::Delete);
    run_until(&mut world, ms(1), |world| {
        world.stored_job("tick").is_some_and(|it| it.job().is_none_or(|job| !job.is_live()))
    })?;
    world.interrupt(command);

    world.run_for(secs(7))?;

    assert_eq!((world.history("tick"), world.coverage().count(Branch::Deleted)), (Vec::new(), 1));
    Ok(())
}

#[test]
fn a_jump_that_comes_while_another_is_in_doubt_is_doubted_as_long() -> Checked {
    let mut world = settled_fleet(&Job::new("tick", "@every 1s"))?;
    world.step_clock_forward(secs(70));
    world.run_for(secs(20))?;
    let started = world.starts().len();
    world.set_clock_ahead(7 * DAY, true, secs(20));
    world.run_for(secs(19))?;
    assert_eq!((world.starts().len(), statuses(&world, "reminder")), (started, vec![Status::Waiting]));

    world.run_for(secs(35))?;
    assert!(world.starts().len() > started);
    Ok(())
}

#[test]
fn a_host_that_starts_on_a_wrong_clock_deletes_no_receipt_for_a_minute() -> Checked {
    let mut world = settled_fleet(&Job::new("tick", "@every 10s"))?;
    obey(&mut world, "reminder", Command::Enqueue(vec![NewRun::new(Caller::Application)]))?;
    outage(&mut world, secs(3_600))?;

    world.run_for(secs(55))?;
    let due = world.memory().poll(Poll { offset: 0, limit: u32::MAX }, world.time()).due;
    assert!(world.memory().count(Kind::Receipt, "") == 1 && due.iter().all(|it| it.id.kind != Kind::Receipt));
    world.run_for(secs(10))?;
    assert_eq!(world.memory().count(Kind::Receipt, ""), 0);
    Ok(())
}

#[test]
fn a_rename_ends_though_a_wrong_clock_has_invited_a_host_that_is_gone() -> Checked {
    let mut world = fleet(2, &[Job::new("old", "@every 1s").with_policy(|it| it.shards = Shards::Broadcast)]);
    world.run_for(secs(2))?;
    world.set_clock_ahead(DAY, true, secs(40));
    world.run_for(ms(38_800))?;
    world.crash(2);
    world.run_for(secs(2))?;
    assert_eq!(world.memory().count(Kind::Run, "old/"), 1);

    assert!(obey(&mut world, "old", Command::Rename("new".into()))?);
    Ok(())
}
