//! Stories that users of other schedulers met in production, and a few of our own. The judge watches
//! these as it watches every seed, so each test only adds what is special to it.

use std::collections::BTreeSet;
use std::time::Duration;

use wasmcron_model::{Kind, Origin, Outcome, Reason, Status, Time};
use wasmcron_protocol::{Missed, Overlap};
use wasmcron_simulator::{Branch, Checked, Cut, Handler, HostSettings, Job, Keeps, Link, Command, World, ms, secs};

const HOSTS: usize = 3;
const DAY: Duration = secs(86_400);

fn fleet(seed: u64, jobs: &[Job]) -> World {
    let mut world = World::new(seed);
    for _ in 0..HOSTS {
        world.add_host(HostSettings::default(), jobs);
    }
    world
}

fn everywhere(world: &mut World, action: impl Fn(&mut World, usize)) {
    (0..HOSTS).for_each(|host| action(world, host));
}

fn outage(world: &mut World, duration: Duration) -> Checked {
    everywhere(world, World::crash);
    world.run_for(duration)?;
    everywhere(world, World::boot);
    Ok(())
}

fn run_until(world: &mut World, tick: Duration, condition: impl Fn(&World) -> bool) -> Checked {
    let deadline = world.time() + secs(120);
    while !condition(world) {
        assert!(world.time() < deadline, "it never happened");
        world.run_for(tick)?;
    }
    Ok(())
}

/// Runs to just after the next run has ended, so that nothing is under way.
fn between_runs(world: &mut World) -> Checked {
    let started = world.starts().len();
    run_until(world, ms(10), |world| world.starts().len() > started)?;
    world.run_for(ms(100))
}

fn last_runner(world: &World) -> usize {
    world.starts().last().unwrap().start.host.name()[1..].parse().unwrap()
}

fn slots_started(world: &World, job: &str) -> Vec<Time> {
    world.starts().iter().filter(|started| started.start.job == job).map(|started| started.start.slot).collect()
}

fn assert_consecutive(slots: &[Time], interval: Duration, at_least: usize) {
    assert!(slots.len() >= at_least && slots.windows(2).all(|pair| pair[1] == pair[0] + interval), "{slots:?}");
}

fn missed(world: &World, job: &str) -> Vec<u64> {
    world.history(job).iter().filter(|row| row.reason == Some(Reason::Missed)).map(|row| row.count).collect()
}

fn working_for(duration: Duration) -> Handler {
    Handler { steps: 10, step: duration / 10, ..Handler::QUICK }
}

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

/// A fleet whose job has been quick so far, just after the start of a run that takes three seconds.
fn unexpectedly_long() -> Checked<(World, Time)> {
    let job = Job::new("tick", "@every 10s");
    let mut world = fleet(1, std::slice::from_ref(&job));
    between_runs(&mut world)?;
    let slow = job.with_handler(working_for(secs(3))).with_revision("slow");
    everywhere(&mut world, |world, host| world.deploy(host, &slow));
    between_runs(&mut world)?;
    let slot = world.starts().last().unwrap().start.slot;
    Ok((world, slot))
}

fn outcomes(world: &World, slot: Time) -> Vec<Outcome> {
    let rows = world.history("tick").into_iter().filter(|row| row.slot == slot);
    rows.flat_map(|row| row.attempts).map(|attempt| attempt.outcome).collect()
}

#[test]
fn a_run_that_was_expected_to_be_brief_gets_its_row_when_it_is_not() -> Checked {
    let (mut world, slot) = unexpectedly_long()?;
    assert_eq!(outcomes(&world, slot), []);
    world.run_for(ms(200))?;
    assert_eq!(outcomes(&world, slot), [Outcome::Running]);
    Ok(())
}

#[test]
fn an_attempt_whose_host_dies_before_its_row_is_written_still_shows() -> Checked {
    let (mut world, slot) = unexpectedly_long()?;
    world.crash(last_runner(&world));
    assert_eq!(outcomes(&world, slot), []);
    world.run_for(secs(8))?;
    assert_eq!(outcomes(&world, slot), [Outcome::LeaseLost, Outcome::Succeeded]);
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
    assert!(world.starts().len() > 200 && world.memory().count(Kind::Inbox, "") < 5);
    Ok(())
}

#[test]
fn a_year_of_downtime_on_a_one_second_schedule_is_one_row_and_one_write() -> Checked {
    for schedule in ["@every 1s", "* * * * * *"] {
        let mut world = fleet(5, &[Job::new("tick", schedule)]);
        between_runs(&mut world)?;
        let serial = world.record("tick").unwrap().serial;
        outage(&mut world, 365 * DAY)?;
        world.run_for(ms(700))?;
        assert_eq!(missed(&world, "tick"), [365 * 86_400 - 1]);
        assert_eq!((world.starts().len(), world.record("tick").unwrap().serial - serial), (2, 2));
    }
    Ok(())
}

/// A host reads no wall clock at all, so the store's is the only one that can step.
#[test]
fn clock_steps_of_ten_minutes_repeat_no_slot_and_steal_no_lease() -> Checked {
    let mut world = World::new(6);
    for drift in [-40_000, 0, 40_000] {
        world.add_host(HostSettings { drift, ..HostSettings::default() }, &[Job::new("minutely", "* * * * *")]);
    }
    between_runs(&mut world)?;
    world.step_clock_back(secs(600));
    world.run_for(secs(650))?;
    assert_eq!(world.starts().len(), 1);
    between_runs(&mut world)?;
    world.step_clock_forward(secs(600));
    world.run_for(secs(65))?;

    assert_eq!((world.starts().len(), missed(&world, "minutely")), (4, vec![9]));
    assert!(world.starts().iter().all(|started| started.at + ms(6) >= started.start.slot));
    assert_eq!([Branch::LeaseExpired, Branch::LeaseRevoked].map(|branch| world.coverage().count(branch)), [0, 0]);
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
fn history_plateaus_keeps_the_last_failure_and_reruns_no_pruned_slot() -> Checked {
    let job = Job::new("tick", "@every 100ms").with_policy(|policy| policy.history = 200);
    let mut world = fleet(9, &[job.clone().with_handler(Handler { failures: 100, ..Handler::QUICK })]);
    let from = world.time() - secs(3);
    between_runs(&mut world)?;
    everywhere(&mut world, |world, host| world.deploy(host, &job.clone().with_revision("fixed")));
    for _ in 0..30 {
        world.run_for(secs(10))?;
        assert!(world.history("tick").len() <= 225);
        world.command("tick", Command::Backfill { from, to: world.time() });
    }
    world.run_for(secs(1))?;
    let slots = slots_started(&world, "tick");
    assert!(slots.len() > 3_000 && slots.iter().collect::<BTreeSet<_>>().len() == slots.len());
    assert_eq!(world.history("tick").iter().filter(|row| row.status == Status::Failed).count(), 1);
    Ok(())
}

#[test]
fn a_restarted_old_host_stands_by_until_the_new_revision_has_had_no_host_for_a_minute() -> Checked {
    let mut world = fleet(10, &[Job::new("report", "@every 2s")]);
    world.run_for(secs(5))?;
    world.deploy(0, &Job::new("report", "@every 3s").with_revision("r1"));
    world.run_for(secs(1))?;
    let deployed = world.starts().len();
    for _ in 0..4 {
        world.restart(1);
        world.crash(2);
        world.run_for(secs(20))?;
        world.boot(2);
    }
    assert_consecutive(&slots_started(&world, "report")[deployed..], secs(3), 26);
    assert!(world.starts()[deployed..].iter().all(|started| started.start.revision == "r1"));

    between_runs(&mut world)?;
    let stopped = world.starts().len();
    world.stop(0);
    world.run_for(secs(59))?;
    assert_eq!(world.starts().len(), stopped);
    world.run_for(secs(6))?;
    assert_eq!(world.record("report").unwrap().definition.revision, "r0");
    assert!(world.starts().len() >= stopped + 2);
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
