//! Pausing, holding, deleting and renaming jobs.

use std::collections::BTreeSet;

use wasmcron_model::Kind;
use wasmcron_protocol::Overlap;
use wasmcron_protocol::stored::StoredJob;
use wasmcron_simulator::{Branch, Cut, Keeps, Link};

use super::*;

fn counting(name: &str) -> Job {
    Job::new(name, "@every 1s").with_handler(Handler { keeps: Keeps::State, ..Handler::QUICK })
}

/// A job with history, state, a key and a waiting run.
fn in_use(seed: u64) -> Checked<World> {
    let mut world = fleet(seed, &[counting("old")]);
    world.run_for(secs(5))?;
    obey(&mut world, "old", trigger_in(secs(40), "reminder"))?;
    Ok(world)
}

fn rename_file(world: &mut World) {
    everywhere(world, |world, host| {
        world.remove(host, "old");
        world.deploy(host, &counting("new"));
    });
}

fn records_under(world: &World, job: &str) -> u64 {
    let kinds = [Kind::Inbox, Kind::State, Kind::Run];
    kinds.map(|kind| world.memory().count(kind, &format!("{job}/"))).iter().sum::<u64>()
        + world.history(job).len() as u64
}

#[test]
fn no_command_starves_on_a_job_that_is_written_far_more_often_than_a_round_trip_takes() -> Checked {
    let job = Job::new("busy", "@every 100ms").with_handler(Handler {
        failures: 20,
        steps: 9,
        streams: true,
        ..Handler::QUICK
    });
    let mut world = fleet(1, &[job.with_policy(|policy| policy.overlap = Overlap::Allow)]);
    let before = world.time();
    world.move_operator(ms(80));
    world.run_for(secs(2))?;

    assert!(obey(&mut world, "busy", trigger_in(secs(60), "later"))?);
    let row = |world: &World, status| world.history("busy").into_iter().rfind(|row| row.status == status).unwrap().id;
    let (waiting, failed) = (row(&world, Status::Waiting), row(&world, Status::Failed));
    for command in
        [Command::Cancel(waiting), Command::Retry(failed), Command::Backfill { from: before - secs(1), to: before }]
    {
        assert!(obey(&mut world, "busy", command)?);
    }
    assert!(obey(&mut world, "busy", Command::Pause)? && obey(&mut world, "busy", Command::Resume)?);

    assert!(world.answers().iter().all(|answer| answer.took < secs(3)), "{:?}", world.answers());
    Ok(())
}

#[test]
fn a_hold_starts_nothing_and_a_pause_only_skips_slots() -> Checked {
    for (brake, lift, is_held) in [
        (Command::Pause, Command::Resume, false),
        (Command::Hold, Command::Resume, true),
        (Command::PauseAll, Command::ResumeAll, true),
    ] {
        let mut world = fleet(2, &[Job::new("tick", "@every 1s")]);
        between_runs(&mut world)?;
        obey(&mut world, "tick", brake)?;
        let starts = world.starts().len();

        obey(&mut world, "tick", trigger_in(ms(0), ""))?;
        world.run_for(secs(5))?;
        assert_eq!(world.starts().len() - starts, usize::from(!is_held));

        obey(&mut world, "tick", lift)?;
        world.run_for(secs(2))?;
        let skipped = Vec::from_iter(world.history("tick").iter().filter_map(|row| Some((row.reason?, row.count))));
        assert_eq!((skipped, world.starts().len() - starts), (vec![(Reason::Paused, 5)], 3));
    }
    Ok(())
}

#[test]
fn a_deletion_leaves_nothing_wherever_the_operator_dies_and_the_name_gets_new_run_ids() -> Checked {
    let mut finished_by_hosts = 0;
    for (seed, millis) in (0..).zip((0..400).step_by(7)) {
        let mut world = in_use(seed)?;
        let (from, to) = (world.time() - secs(4), world.time() - secs(2));
        world.move_operator(ms(5));
        everywhere(&mut world, |world, host| world.remove(host, "old"));
        let command = world.command("old", Command::Delete);
        world.run_for(ms(millis))?;
        world.interrupt(command);
        world.run_for(secs(7))?;
        if matches!(world.stored_job("old"), Some(StoredJob::Job(job)) if job.is_live()) {
            continue;
        }
        assert_eq!(
            (records_under(&world, "old"), world.memory().count(Kind::Revision, "")),
            (0, 0),
            "after {millis} ms"
        );
        finished_by_hosts += world.coverage().count(Branch::RemovalFinishedByHost);

        world.deploy(0, &counting("old"));
        world.run_for(secs(1))?;
        assert!(
            obey(&mut world, "old", Command::Backfill { from, to })?
                && obey(&mut world, "old", trigger_in(ms(0), "reminder"))?
        );
        world.run_for(secs(1))?;
        let ids = BTreeSet::from_iter(world.starts().iter().map(|started| &started.start.run));
        assert_eq!(ids.len(), world.starts().len());
    }
    assert!(finished_by_hosts > 10);
    Ok(())
}

#[test]
fn a_rename_keeps_everything_whether_the_file_is_renamed_before_or_after() -> Checked {
    for (is_file_first, millis) in
        [true, false].into_iter().flat_map(|first| (60..700).step_by(20).map(move |at| (first, at)))
    {
        let mut world = in_use(millis)?;
        obey(&mut world, "old", Command::Pause)?;
        let rows = world.history("old").len();
        world.move_operator(ms(5));
        if is_file_first {
            rename_file(&mut world);
            world.run_for(secs(2))?;
        }
        let command = world.command("old", Command::Rename("new".into()));
        world.run_for(ms(millis))?;
        world.interrupt(command);
        world.run_for(secs(7))?;
        assert_eq!(records_under(&world, "old"), 0, "hosts with the old file do not bring the job back");
        rename_file(&mut world);

        assert!(world.history("new").len() >= rows && world.record("new").unwrap().job.pauses.is_paused());
        assert!(!obey(&mut world, "new", trigger_in(secs(40), "reminder"))?, "the key is still in use");
        world.run_for(secs(40))?;
        assert!(statuses(&world, "new").iter().all(|status| !status.is_open()));
        assert_eq!(world.starts().last().unwrap().start.origin, wasmcron_model::Origin::Trigger);
    }
    Ok(())
}

#[test]
fn a_renamed_dependent_follows_each_slot_once() -> Checked {
    for is_file_first in [true, false] {
        let child = |name| Job::new(name, "").with_policy(|policy| policy.after = vec!["parent".into()]);
        let mut world = fleet(3, &[Job::new("parent", "@every 1s"), child("old")]);
        world.run_for(secs(5))?;
        let rename_file = |world: &mut World| {
            everywhere(world, |world, host| {
                world.remove(host, "old");
                world.deploy(host, &child("new"));
            });
            world.run_for(secs(5))
        };
        if is_file_first {
            rename_file(&mut world)?;
        }
        obey(&mut world, "old", Command::Rename("new".into()))?;
        world.run_for(secs(5))?;
        rename_file(&mut world)?;

        let mut slots = [slots_started(&world, "old"), slots_started(&world, "new")].concat();
        slots.sort();
        assert_consecutive(&slots, secs(1), 14);
        assert_eq!(world.record("parent").unwrap().dependents, ["new"]);
    }
    Ok(())
}

#[test]
fn a_deleted_job_leaves_its_parent_and_keeps_its_dependents_for_the_next_job_of_its_name() -> Checked {
    let after = |name, parent: &str| Job::new(name, "").with_policy(|policy| policy.after = vec![parent.into()]);
    let mut world = fleet(4, &[Job::new("first", "@every 1s"), after("second", "first"), after("third", "second")]);
    world.run_for(secs(3))?;
    everywhere(&mut world, |world, host| world.remove(host, "second"));

    assert!(obey(&mut world, "second", Command::Delete)?);
    world.run_for(secs(3))?;
    assert_eq!((world.record("first").unwrap().dependents.len(), records_under(&world, "second")), (0, 0));

    let before = slots_started(&world, "third").len();
    world.deploy(0, &after("second", "first"));
    world.run_for(secs(3))?;
    assert!(slots_started(&world, "third").len() >= before + 2);
    Ok(())
}

#[test]
fn a_job_with_no_host_is_pruned_and_its_triggers_leave_nothing_but_what_waits() -> Checked {
    let job = Job::new("mail", "").with_policy(|policy| policy.keep_for = secs(100));
    let mut world = World::new(5);
    world.add_host(HostSettings::default(), &[job]);
    world.run_for(secs(1))?;
    (0..20).try_for_each(|_| obey(&mut world, "mail", trigger_in(ms(0), "")).map(drop))?;
    obey(&mut world, "mail", trigger_in(DAY, ""))?;
    world.run_for(secs(1))?;
    world.remove(0, "mail");

    world.run_for(secs(700))?;

    assert_eq!(statuses(&world, "mail"), [Status::Succeeded, Status::Waiting]);
    assert_eq!([Kind::Action, Kind::Receipt, Kind::Key].map(|kind| world.memory().count(kind, "")), [4, 0, 0]);
    Ok(())
}

#[test]
fn a_key_that_comes_again_after_a_week_has_a_new_run_id() -> Checked {
    let mut world = fleet(6, &[Job::new("mail", "").with_policy(|policy| policy.history = 0)]);
    world.run_for(secs(1))?;
    for key in ["weekly", "other"] {
        obey(&mut world, "mail", trigger_in(ms(0), key))?;
        world.run_for(secs(5))?;
    }
    outage(&mut world, 6 * DAY)?;
    assert!(!obey(&mut world, "mail", trigger_in(ms(0), "weekly"))?);

    outage(&mut world, 2 * DAY)?;
    assert!(obey(&mut world, "mail", trigger_in(ms(0), "weekly"))?);
    world.run_for(secs(1))?;

    assert_eq!(BTreeSet::from_iter(world.starts().iter().map(|started| &started.start.run)).len(), 3);
    Ok(())
}

#[test]
fn a_rename_goes_in_smaller_pages_if_the_store_rejects_large_ones() -> Checked {
    let mut world = fleet(7, &[Job::new("old", "@every 100ms")]);
    world.run_for(secs(30))?;
    world.limit_writes(8 << 10);

    assert!(obey(&mut world, "old", Command::Rename("new".into()))?);

    assert!(world.history("new").len() >= 299 && world.coverage().count(Branch::WriteRejected) > 0);
    Ok(())
}

#[test]
fn a_command_that_races_with_a_deletion_is_answered_at_once() -> Checked {
    for lead in (0..200).step_by(10) {
        let mut world = fleet(1, &[Job::new("remind", "")]);
        world.run_for(secs(1))?;
        obey(&mut world, "remind", trigger_in(DAY, "later"))?;
        everywhere(&mut world, World::crash);
        world.move_operator(ms(40));
        world.command("remind", Command::Cancel(world.history("remind")[0].id.clone()));
        world.run_for(ms(lead))?;
        world.command("remind", Command::Delete);
        world.run_for(secs(10))?;
        assert_eq!(world.answers().len(), 3, "after {lead} ms");
    }
    Ok(())
}

#[test]
fn a_host_that_is_between_two_leases_holds_like_the_others() -> Checked {
    let cut_off = |seed| {
        let mut world = World::new(seed);
        world.add_host(HostSettings::default(), &[Job::new("long", "").with_handler(working_for(secs(600)))]);
        world.move_operator(Duration::ZERO);
        world.run_for(secs(1))?;
        obey(&mut world, "long", trigger_in(Duration::ZERO, "only"))?;
        world.partition(0, Link::Lease, Cut::Drops, secs(10));
        world.run_for(secs(9)).map(|()| world)
    };
    for seed in 0..10 {
        let mut world = cut_off(seed)?;
        run_until(&mut world, ms(1), |world| world.starts().len() == 2)?;
        let rejoined = world.time();

        for lead in (0..120).step_by(15) {
            let mut world = cut_off(seed)?;
            world.run_for(rejoined.since(world.time()) - ms(lead))?;
            obey(&mut world, "", Command::PauseAll)?;
            let started = world.starts().len();
            world.run_for(secs(1))?;
            assert_eq!(world.starts().len(), started, "{lead} ms before");
        }
    }
    Ok(())
}
