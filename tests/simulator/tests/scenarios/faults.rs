//! Crashes, outages and stores that lose writes or fill up.

use std::collections::BTreeSet;
use std::time::Duration;

use wasmcron_model::{Kind, Origin, Outcome, Status};
use wasmcron_protocol::{Missed, Overlap};
use wasmcron_simulator::{Branch, Checked, Command, Cut, Handler, HostSettings, Job, Keeps, Link, World, ms, secs};

use super::*;

#[test]
fn a_host_that_can_only_renew_its_lease_blocks_its_job_for_two_leases_at_most() -> Checked {
    for line in [Link::Main, Link::Writes] {
        let mut world =
            fleet(1, &[Job::new("job", "@every 1s").with_handler(Handler { step: ms(300), ..Handler::QUICK })]);
        between_runs(&mut world)?;
        let (broken, started) = (last_runner(&world), world.starts().len());

        world.break_for_good(broken, line, Cut::Drops);
        // Its first request may take three seconds to fail.
        world.run_for(secs(3) + HostSettings::default().lease * 2 + secs(1))?;

        assert_eq!((world.starts()[started].start.number, world.coverage().count(Branch::LeaseWithheld)), (2, 1));
        let recovered = world.starts().len();
        world.run_for(secs(60))?;
        assert_consecutive(&slots_started(&world, "job")[recovered + 1..], secs(1), 58);
        assert_ne!(last_runner(&world), broken);
    }
    Ok(())
}

#[test]
fn a_common_run_costs_exactly_two_writes_and_starts_on_time() -> Checked {
    let mut world = fleet(1, &[Job::new("tick", "@every 1s")]);
    world.run_for(secs(2))?;
    between_runs(&mut world)?;
    let (writes, starts) = (world.writes(), world.starts().len());
    world.run_for(secs(100))?;
    assert_eq!((world.starts().len() - starts, world.writes() - writes), (100, 200));
    assert!(world.starts()[starts..].iter().all(|started| started.at.since(started.start.slot) < ms(15)));
    Ok(())
}

#[test]
fn later_slots_fire_whichever_write_the_hosts_die_after() -> Checked {
    let handler = Handler { steps: 2, keeps: Keeps::Checkpoint, ..Handler::QUICK };
    let jobs = [Job::new("tick", "@every 1s").with_handler(handler)];
    for writes in 1..=16 {
        let mut world = fleet(writes, &jobs);
        run_until(&mut world, Duration::from_micros(50), |world| world.writes() >= writes)?;
        outage(&mut world, ms(100))?;
        let restarted = world.time();
        world.run_for(secs(8))?;
        assert!(slots_started(&world, "tick").last() > Some(&(restarted + secs(6))), "after write {writes}");
        world.settle(&jobs)?;
    }
    Ok(())
}

#[test]
fn restarts_more_often_than_the_interval_starve_no_slot() -> Checked {
    let mut world = fleet(2, &[Job::new("minutely", "@every 60s")]);
    for _ in 0..31 {
        world.run_for(secs(18))?;
        everywhere(&mut world, |world, host| _ = world.stop(host));
        world.run_for(secs(2))?;
        everywhere(&mut world, World::boot);
    }
    assert_consecutive(&slots_started(&world, "minutely"), secs(60), 10);
    Ok(())
}

#[test]
fn scheduling_resumes_after_a_night_of_downtime_and_the_gap_is_recorded() -> Checked {
    let mut world = fleet(3, &[Job::new("minutely", "* * * * *")]);
    between_runs(&mut world)?;
    outage(&mut world, DAY / 2 + secs(30))?;
    world.run_for(secs(120))?;
    assert_eq!(missed(&world, "minutely"), [719]);
    let origins: Vec<Origin> = world.starts().iter().map(|started| started.start.origin).collect();
    assert_eq!(origins, [Origin::Schedule, Origin::CatchUp, Origin::Schedule, Origin::Schedule]);
    Ok(())
}

#[test]
fn two_weeks_offline_bring_a_bounded_catch_up_that_does_not_starve_fresh_slots() -> Checked {
    let job = Job::new("sync", "@every 5s").with_policy(|policy| policy.missed = Missed::All);
    let mut world = fleet(4, &[job.with_handler(working_for(ms(200)))]);
    between_runs(&mut world)?;
    world.run_for(secs(1))?;
    outage(&mut world, 14 * DAY)?;
    let back = world.time();
    world.run_for(secs(62))?;

    assert_eq!(missed(&world, "sync"), [13 * 17_280]);
    assert!(slots_started(&world, "sync")[1..].iter().all(|slot| *slot >= back - DAY));
    let fresh: Vec<_> = world.starts().iter().filter(|started| started.start.slot > back).collect();
    assert!(fresh.iter().all(|started| started.at.since(started.start.slot) < secs(11)));
    assert_consecutive(&fresh.iter().map(|started| started.start.slot).collect::<Vec<_>>(), secs(5), 10);
    assert!(world.starts().len() > 200 && world.memory().count(Kind::Inbox, "") < 7);
    Ok(())
}

#[test]
fn a_connection_dropped_around_any_commit_blocks_a_job_for_less_than_two_leases() -> Checked {
    let jobs = [Job::new("alone", "@every 1s").with_handler(working_for(ms(300)))];
    let lease = HostSettings::default().lease;
    for cut in [Cut::Drops, Cut::OneWay, Cut::Holds] {
        // Just before the claim, during the attempt, and around the write that ends it.
        for (seed, offset) in (0..).zip([980, 1_000, 1_002, 1_200, 1_300, 1_320]) {
            let mut world = fleet(seed, &jobs);
            world.run_for(secs(2))?;
            between_runs(&mut world)?;
            let slot = world.starts().last().unwrap().start.slot;
            world.run_for((slot + ms(offset)).since(world.time()))?;
            world.partition(last_runner(&world), Link::Both, cut, if seed % 2 == 0 { ms(400) } else { secs(20) });
            world.run_for(2 * lease)?;
            let latest = world.record("alone").unwrap().latest.clone().unwrap();
            assert!(latest.status == Status::Succeeded && latest.slot > slot + secs(2), "{cut:?} at {offset}");
        }
    }
    Ok(())
}

#[test]
fn each_job_runs_wherever_its_handler_exists() -> Checked {
    let jobs = ["a", "b", "c"].map(|name| Job::new(name, "@every 2s"));
    let mut world = World::new(7);
    for job in &jobs {
        world.add_host(HostSettings::default(), std::slice::from_ref(job));
    }
    for old in 0..HOSTS {
        world.run_for(secs(5))?;
        world.add_host(HostSettings::default(), &jobs[old..=old]);
        world.run_for(secs(1))?;
        world.stop(old);
    }
    world.run_for(secs(6))?;
    for (old, job) in jobs.iter().enumerate() {
        assert_consecutive(&slots_started(&world, &job.name), secs(2), 11);
        let starts = world.starts().iter().filter(|started| started.start.job == job.name);
        let hosts: BTreeSet<String> = starts.map(|started| started.start.host.name().into()).collect();
        assert_eq!(hosts, [old, old + HOSTS].map(|host| format!("h{host}")).into());
    }
    Ok(())
}

#[test]
fn a_pending_run_outlives_the_removal_of_its_job() -> Checked {
    let job = Job::new("mail", "");
    let mut world = fleet(8, std::slice::from_ref(&job));
    world.run_for(secs(1))?;
    world.command("mail", Command::Trigger { key: "welcome".into(), delay: secs(30) });
    everywhere(&mut world, |world, host| world.remove(host, "mail"));
    world.run_for(secs(100))?;
    outage(&mut world, 20 * DAY)?;
    world.run_for(secs(5))?;
    assert!(world.record("mail").is_some_and(|record| record.unhosted.is_some() && record.dormant));
    assert_eq!(world.history("mail").iter().map(|row| row.status).collect::<Vec<_>>(), [Status::Waiting]);

    world.deploy(1, &job);
    world.run_for(ms(250))?;
    assert_eq!(world.history("mail").iter().map(|row| row.status).collect::<Vec<_>>(), [Status::Succeeded]);
    Ok(())
}

#[test]
fn history_plateaus_keeps_its_failures_and_reruns_no_pruned_slot() -> Checked {
    let job = Job::new("tick", "@every 100ms").with_policy(|policy| policy.history = 200);
    let mut world = fleet(9, &[job.clone().with_handler(Handler { failures: 100, ..Handler::QUICK })]);
    let from = world.time() - secs(3);
    between_runs(&mut world)?;
    everywhere(&mut world, |world, host| world.deploy(host, &job.clone().with_revision("fixed")));
    let mut failures = Vec::new();
    for _ in 0..30 {
        world.run_for(secs(10))?;
        failures.push(world.history("tick").iter().filter(|row| row.status == Status::Failed).count());
        assert!(world.history("tick").len() <= 225);
        world.command("tick", Command::Backfill { from, to: world.time() });
    }
    world.run_for(secs(1))?;
    let slots = slots_started(&world, "tick");
    assert!(slots.len() > 3_000 && slots.iter().collect::<BTreeSet<_>>().len() == slots.len());
    assert!(failures[0] > 1 && failures.iter().all(|count| *count == failures[0]), "{failures:?}");
    Ok(())
}

#[test]
fn a_frozen_runner_is_succeeded_from_its_checkpoint_and_does_nothing_when_it_thaws() -> Checked {
    let handler = Handler { keeps: Keeps::Checkpoint, ..working_for(secs(10)) };
    let mut world = fleet(11, &[Job::new("import", "@every 60s").with_handler(handler)]);
    between_runs(&mut world)?;
    world.run_for(secs(5))?;
    world.freeze(last_runner(&world), secs(5));
    world.run_for(secs(10))?;
    let outcomes: Vec<Outcome> = world.history("import")[0].attempts.iter().map(|attempt| attempt.outcome).collect();
    assert_eq!(outcomes, [Outcome::LeaseLost, Outcome::Succeeded]);
    assert_eq!(
        [Branch::TimedTakeover, Branch::ResumedFromCheckpoint].map(|branch| world.coverage().count(branch)),
        [1, 1]
    );
    Ok(())
}

#[test]
fn a_deploy_that_forbids_overlap_holds_retries_back_until_the_other_runs_have_ended() -> Checked {
    let job = Job::new("busy", "@every 1s").with_handler(Handler { failures: 100, ..working_for(secs(4)) });
    let job = job.with_policy(|policy| (policy.overlap, policy.retries, policy.backoff) = (Overlap::Allow, 1, ms(0)));
    let mut world = fleet(12, std::slice::from_ref(&job));
    world.run_for(ms(3_500))?;
    let alone = job.with_revision("r1").with_policy(|policy| policy.overlap = Overlap::Skip);
    everywhere(&mut world, |world, host| world.deploy(host, &alone));
    world.run_for(secs(10))?;
    assert!(world.coverage().count(Branch::Detached) >= 2 && world.coverage().count(Branch::Retry) >= 1);
    world.settle(&[alone])
}

#[test]
fn fences_keep_growing_after_the_store_comes_back_empty() -> Checked {
    let mut world = fleet(13, &[Job::new("tick", "@every 1s")]);
    world.run_for(secs(5))?;
    world.empty_store();
    world.run_for(secs(5))?;
    let fences: Vec<u64> = world.starts().iter().map(|started| started.start.fence).collect();
    assert!(fences.len() >= 8 && fences.is_sorted_by(|earlier, later| earlier < later), "{fences:?}");
    Ok(())
}

/// A host has read a message, and the store forgets the write that left it. The cursor's version does not tell.
#[test]
fn a_write_that_rests_on_a_message_which_the_store_has_lost_does_not_land() -> Checked {
    // The rollback comes later each time, until the dependent's write has landed before it.
    for micros in (0..).step_by(500) {
        let jobs = [Job::new("parent", ""), Job::new("child", "").with_policy(|it| it.after = vec!["parent".into()])];
        let mut world = fleet(1, &jobs);
        world.run_for(secs(1))?;
        world.command("parent", trigger_in(ms(0), "once"));
        run_until(&mut world, Duration::from_micros(50), |world| !world.starts().is_empty())?;
        let durable = world.durable_moment();
        run_until(&mut world, Duration::from_micros(50), |world| statuses(world, "parent") == [Status::Succeeded])?;
        world.run_for(Duration::from_micros(micros))?;
        let has_landed = !world.history("child").is_empty();

        world.roll_back_store(durable);
        let rolled_back = world.time();
        // The parent's attempt is taken over in the end, and only its new success may start the child.
        while statuses(&world, "parent") != [Status::Succeeded] && world.time() < rolled_back + ms(50) {
            assert_eq!(statuses(&world, "child"), [], "after {micros} µs");
            world.run_for(Duration::from_micros(50))?;
        }
        if has_landed {
            assert!(micros > 0);
            return world.settle(&jobs);
        }
    }
    Ok(())
}

/// The mirror image: a host has read a queue that a run has left, and the store forgets that it left.
#[test]
fn a_run_that_a_rollback_puts_back_into_its_queue_is_not_overlooked() -> Checked {
    for (seed, micros) in (0..40).flat_map(|seed| [0, 500, 1_000, 2_000, 4_000, 8_000].map(|micros| (seed, micros))) {
        let jobs = [Job::new("mail", "")];
        let mut world = fleet(seed, &jobs);
        world.run_for(secs(1))?;
        obey(&mut world, "mail", trigger_in(secs(1), "once"))?;
        world.run_for(ms(800))?;
        let durable = world.durable_moment();
        run_until(&mut world, Duration::from_micros(50), |world| statuses(world, "mail") != [Status::Waiting])?;
        world.run_for(Duration::from_micros(micros))?;

        world.roll_back_store(durable);
        world.run_for(secs(12))?;

        assert_eq!(statuses(&world, "mail"), [Status::Succeeded], "seed {seed}, after {micros} µs");
    }
    Ok(())
}

#[test]
fn a_full_store_is_pruned_at_once_and_the_lower_limit_stays() -> Checked {
    let job = Job::new("tick", "@every 100ms");
    let mut world = fleet(14, std::slice::from_ref(&job));
    world.run_for(secs(20))?;
    world.fill_store(secs(10));
    world.run_for(secs(2))?;
    let (rows, starts) = (world.history("tick").len(), world.starts().len());

    let lean = job.with_revision("lean").with_policy(|policy| policy.history = 10);
    everywhere(&mut world, |world, host| world.deploy(host, &lean));
    world.run_for(secs(3))?;

    assert!(rows > 190 && world.history("tick").len() <= 11 && world.starts().len() == starts);
    assert_eq!(world.coverage().count(Branch::LeaseWithheld) + world.coverage().count(Branch::LeaseExpired), 0);
    world.run_for(secs(30))?;
    assert!(world.starts().len() > starts + 200 && world.history("tick").len() < 40);
    Ok(())
}
