//! Work that is spread over a fleet: shards, routes, flow control, dependents and enqueued runs.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use wasmcron_model::{Kind, Status, Time};
use wasmcron_protocol::{Overlap, Rate, Route, Shards};
use wasmcron_simulator::{
    Branch, Checked, Command, Handler, HostSettings, Job, Keeps, SINK, Started, World, in_zone, ms, secs,
};

const SINGLE: HostSettings = HostSettings { lease: secs(3), concurrency: 1, grace: secs(1), drift: 0, zone: "east" };

/// The hosts have had time to hear of each other.
fn fleet(seed: u64, hosts: usize, settings: HostSettings, jobs: &[Job]) -> Checked<World> {
    let mut world = World::new(seed);
    for _ in 0..hosts {
        world.add_host(settings, jobs);
    }
    world.run_for(secs(1))?;
    Ok(world)
}

fn working_for(step: Duration) -> Handler {
    Handler { step, ..Handler::QUICK }
}

fn after(name: &str, parents: &[&str]) -> Job {
    Job::new(name, "").with_policy(|policy| policy.after = parents.iter().map(|parent| parent.to_string()).collect())
}

fn trigger(world: &mut World, job: &str) {
    world.command(job, Command::Trigger { key: world.time().to_string(), delay: ms(0) });
}

fn trigger_many(world: &mut World, job: &str, count: usize) -> Checked {
    (0..count).try_for_each(|_| {
        trigger(world, job);
        world.run_for(ms(10))
    })
}

fn starts<'a>(world: &'a World, job: &'a str) -> impl Iterator<Item = &'a Started> {
    world.starts().iter().filter(move |started| started.start.job == job)
}

fn slots(world: &World, job: &str) -> Vec<Time> {
    starts(world, job).map(|started| started.start.slot).collect()
}

fn host_of(started: &Started) -> usize {
    started.start.host.name()[1..].parse().unwrap()
}

/// Triggers the job, and returns the host of each shard that starts within two seconds.
fn placement(world: &mut World, job: &str) -> Checked<BTreeMap<u32, usize>> {
    let seen = world.starts().len();
    trigger(world, job);
    world.run_for(secs(2))?;
    Ok(world.starts()[seen..].iter().map(|started| (started.start.shard, host_of(started))).collect())
}

fn hosts_of_runs(world: &mut World, job: &str, runs: usize) -> Checked<Vec<usize>> {
    (0..runs).map(|_| Ok(placement(world, job)?[&0])).collect()
}

fn all_succeeded(world: &World, job: &str, runs: usize) -> bool {
    let rows = world.history(job);
    rows.len() == runs && rows.iter().all(|row| row.status == Status::Succeeded)
}

#[test]
fn ten_hosts_share_1024_shards_evenly_and_few_move_when_one_joins_or_leaves() -> Checked {
    let jobs = [Job::new("batch", "").with_policy(|policy| policy.shards = Shards::Count(1_024))];
    let mut world = fleet(1, 10, HostSettings::default(), &jobs)?;
    let mut run = |change: &dyn Fn(&mut World)| {
        change(&mut world);
        world.run_for(secs(2))?;
        placement(&mut world, "batch")
    };
    let ten = run(&|_| {})?;
    let eleven = run(&|world| _ = world.add_host(HostSettings::default(), &jobs))?;
    let ten_again = run(&|world| _ = world.stop(3))?;

    for (placed, hosts) in [(&ten, 10), (&eleven, 11), (&ten_again, 10)] {
        let mut loads = BTreeMap::<usize, usize>::new();
        placed.values().for_each(|host| *loads.entry(*host).or_default() += 1);
        assert_eq!((placed.len(), loads.len()), (1_024, hosts));
        assert!(loads.values().all(|load| load.abs_diff(1_024 / hosts) <= 1_024 / hosts / 4), "{loads:?}");
    }
    // The share of the host that joins or leaves is 93.
    for other in [&ten, &ten_again] {
        let moved = eleven.iter().filter(|(shard, host)| other[shard] != **host).count();
        assert!(moved < 140, "{moved} shards moved");
    }
    Ok(())
}

#[test]
fn the_shards_of_a_dead_host_resume_from_their_checkpoints_and_no_others_restart() -> Checked {
    let handler = Handler { steps: 3, keeps: Keeps::Checkpoint, ..working_for(secs(3)) };
    let job = Job::new("batch", "").with_handler(handler).with_policy(|policy| policy.shards = Shards::Count(256));
    let mut world = fleet(2, 10, HostSettings::default(), &[job])?;
    let placed = placement(&mut world, "batch")?;
    world.crash(4);
    world.run_for(secs(15))?;

    let lost: Vec<u32> = placed.iter().filter(|(_, host)| **host == 4).map(|(shard, _)| *shard).collect();
    let mut resumed: Vec<u32> = world.starts()[256..].iter().map(|started| started.start.shard).collect();
    resumed.sort_unstable();
    assert!(lost.len() >= 25 && resumed == lost && all_succeeded(&world, "batch", 256));
    let counts = [Branch::TimedTakeover, Branch::ResumedFromCheckpoint].map(|branch| world.coverage().count(branch));
    assert_eq!(counts, [lost.len() as u64; 2]);
    Ok(())
}

#[test]
fn a_broadcast_runs_on_the_labelled_hosts_and_fails_with_one_that_dies() -> Checked {
    let job = Job::new("flush", "").with_handler(working_for(secs(3)));
    let jobs = [job.with_policy(|policy| (policy.shards, policy.labels) = (Shards::Broadcast, in_zone("west")))];
    let mut world = fleet(3, 2, HostSettings::default(), &jobs)?;
    assert!(placement(&mut world, "flush")?.is_empty() && world.record("flush").unwrap().unhosted.is_some());
    world.command("flush", Command::Cancel(world.history("flush")[0].id.clone()));
    world.run_for(secs(1))?;
    for _ in 0..3 {
        world.add_host(HostSettings { zone: "west", ..HostSettings::default() }, &jobs);
    }
    world.run_for(secs(1))?;

    assert_eq!(placement(&mut world, "flush")?, [(0, 2), (1, 3), (2, 4)].into());
    world.crash(3);
    world.run_for(secs(6))?;
    let mut rows = world.history("flush").split_off(1);
    rows.sort_by_key(|row| row.shard);
    let statuses: Vec<Status> = rows.iter().map(|row| row.status).collect();
    assert_eq!((world.starts().len(), statuses), (3, vec![Status::Succeeded, Status::Failed, Status::Succeeded]));
    Ok(())
}

#[test]
fn a_shard_that_waited_through_a_deploy_does_not_start_on_a_host_that_lacks_the_new_labels() -> Checked {
    let job = Job::new("batch", "").with_handler(working_for(secs(1)));
    let job = job.with_policy(|policy| (policy.shards, policy.concurrency) = (Shards::Count(8), Some(1)));
    let mut world = fleet(13, 1, HostSettings::default(), std::slice::from_ref(&job))?;
    world.add_host(HostSettings { zone: "west", ..HostSettings::default() }, std::slice::from_ref(&job));
    world.run_for(secs(1))?;
    placement(&mut world, "batch")?;
    let labelled = job.with_revision("r1").with_policy(|policy| policy.labels = in_zone("west"));
    (0..2).for_each(|host| world.deploy(host, &labelled));
    world.run_for(secs(15))?;
    assert!(all_succeeded(&world, "batch", 8));
    Ok(())
}

fn routed(route: Route) -> Job {
    Job::new("routed", "").with_policy(|policy| (policy.route, policy.overlap) = (route, Overlap::Allow))
}

#[test]
fn round_robin_goes_round_the_live_hosts() -> Checked {
    let mut world = fleet(4, 3, HostSettings::default(), &[routed(Route::RoundRobin)])?;
    assert_eq!(hosts_of_runs(&mut world, "routed", 4)?, [0, 1, 2, 0]);
    world.stop(1);
    world.run_for(secs(1))?;
    assert_eq!(hosts_of_runs(&mut world, "routed", 3)?, [2, 0, 2]);
    Ok(())
}

#[test]
fn sticky_stays_with_a_host_until_that_is_gone() -> Checked {
    let jobs = [routed(Route::Sticky)];
    let mut world = fleet(5, 2, HostSettings::default(), &jobs)?;
    let first = placement(&mut world, "routed")?[&0];
    for _ in 0..4 {
        world.add_host(HostSettings::default(), &jobs);
        assert_eq!(hosts_of_runs(&mut world, "routed", 2)?, [first; 2]);
    }
    world.stop(first);
    world.run_for(secs(1))?;
    let second = placement(&mut world, "routed")?[&0];
    world.boot(first);
    assert!(second != first && hosts_of_runs(&mut world, "routed", 3)? == [second; 3]);
    Ok(())
}

#[test]
fn least_busy_avoids_a_host_until_the_others_are_as_busy() -> Checked {
    let slow = working_for(secs(60));
    let jobs = [routed(Route::LeastBusy).with_handler(slow)];
    let mut world = fleet(6, 3, HostSettings::default(), &jobs)?;
    world.deploy(1, &Job::new("hog", "").with_handler(slow).with_policy(|policy| policy.shards = Shards::Count(3)));
    world.run_for(secs(1))?;
    placement(&mut world, "hog")?;
    assert_eq!(hosts_of_runs(&mut world, "routed", 8)?, [0, 2, 0, 2, 0, 2, 0, 1]);
    Ok(())
}

#[test]
fn a_backlog_drains_under_each_limit_and_no_faster() -> Checked {
    let rate = Some(Rate { starts: 5, per: secs(1) });
    // Thirty runs of half a second, on three hosts.
    for (limits, least) in [((Some(2), None, None), 6_300), ((None, Some(1), None), 4_000), ((None, None, rate), 5_800)]
    {
        let job = Job::new("limited", "").with_handler(working_for(ms(500))).with_policy(|policy| {
            (policy.overlap, policy.shards) = (Overlap::Allow, Shards::Count(3));
            (policy.concurrency, policy.per_host, policy.rate) = limits;
        });
        let mut world = fleet(7, 3, HostSettings::default(), &[job])?;
        let began = world.time();
        trigger_many(&mut world, "limited", 10)?;
        world.run_for(secs(12))?;
        assert!(all_succeeded(&world, "limited", 30), "{limits:?}");
        assert!(world.starts()[29].at.since(began) >= ms(least), "{limits:?}");
    }
    Ok(())
}

#[test]
fn priority_goes_first_on_a_full_host_and_starves_nothing() -> Checked {
    let job = |name, priority| {
        Job::new(name, "").with_handler(working_for(secs(1))).with_policy(|policy| policy.priority = priority)
    };
    let mut world = fleet(8, 1, SINGLE, &[job("low", 0), job("high", 10)])?;
    trigger_many(&mut world, "high", 60)?;
    trigger_many(&mut world, "low", 2)?;
    world.run_for(secs(45))?;
    let mut turns = (0..).zip(world.starts()).filter(|(_, started)| started.start.job == "low").map(|(turn, _)| turn);
    let (first, second) = (turns.next().unwrap(), turns.next().unwrap());
    assert!((15..22).contains(&first) && (15..22).contains(&(second - first)), "{first}, {second}");
    Ok(())
}

#[test]
fn jobs_that_wait_for_the_same_place_do_not_take_it_from_each_other() -> Checked {
    let names = ["a", "b", "c"];
    let mut world = fleet(9, 1, SINGLE, &names.map(|name| Job::new(name, "")))?;
    world.deploy(0, &Job::new("slow", "").with_handler(working_for(secs(3))));
    world.run_for(secs(1))?;
    placement(&mut world, "slow")?;
    // One poll finds all three, so none has waited longer than another.
    world.freeze(0, ms(500));
    names.iter().try_for_each(|name| trigger_many(&mut world, name, 2))?;
    world.run_for(secs(3))?;
    assert!(names.iter().all(|name| all_succeeded(&world, name, 2)));
    Ok(())
}

#[test]
fn a_dependent_runs_once_a_slot_whichever_write_the_hosts_die_after() -> Checked {
    let sharded = Job::new("b", "@every 5s").with_policy(|policy| policy.shards = Shards::Count(2));
    let jobs = [Job::new("a", "@every 5s"), sharded, after("child", &["a", "b"])];
    for writes in 1..=24 {
        let mut world = fleet(writes, 2, HostSettings::default(), &jobs)?;
        let limit = world.writes() + writes;
        while world.writes() < limit {
            world.run_for(ms(1))?;
        }
        (0..2).for_each(|host| world.crash(host));
        world.settle(&jobs)?;
        assert!(world.coverage().count(Branch::FollowedSeveral) > 0);
    }
    Ok(())
}

#[test]
fn a_dependent_that_is_deployed_with_its_parent_follows_the_very_first_slot() -> Checked {
    for seed in 0..40 {
        let jobs = [after("child", &["parent"]), Job::new("parent", "@every 100ms").with_handler(working_for(ms(50)))];
        let mut world = World::new(seed);
        // On one host, or each on its own.
        jobs.chunks(1 + seed as usize % 2).for_each(|jobs| _ = world.add_host(HostSettings::default(), jobs));
        world.run_for(secs(1))?;
        let created = world.record("child").unwrap().created;
        let first_since = |job| slots(&world, job).into_iter().find(|slot| *slot > created);
        assert!(first_since("parent").is_some() && first_since("child") == first_since("parent"), "seed {seed}");
    }
    Ok(())
}

#[test]
fn each_slot_of_a_growing_skipped_row_is_skipped_downstream_once() -> Checked {
    let jobs = [Job::new("parent", "@every 1s"), after("child", &["parent"]), after("grandchild", &["child"])];
    let mut world = fleet(10, 2, HostSettings::default(), &jobs)?;
    world.command("parent", Command::Pause);
    world.run_for(secs(10))?;
    world.settle(&jobs)?;
    let skipped = |job| -> Vec<u64> {
        world.history(job).iter().filter(|row| row.status == Status::Skipped).map(|row| row.count).collect()
    };
    let [count] = skipped("parent")[..] else { panic!("one row") };
    assert!(count >= 10);
    assert_eq!(["child", "grandchild"].map(|job| skipped(job).iter().sum::<u64>()), [count; 2]);
    Ok(())
}

#[test]
fn subscriptions_to_a_missing_job_leave_the_due_index_and_count_when_the_job_comes() -> Checked {
    let mut jobs: Vec<Job> = (0..600).map(|n| after(&format!("child{n}"), &["missing"])).collect();
    jobs.push(Job::new("other", ""));
    let mut world = fleet(11, 1, HostSettings::default(), &jobs)?;
    assert_eq!(world.memory().count(Kind::Inbox, "missing/"), 0);
    trigger(&mut world, "other");
    world.run_for(ms(500))?;
    assert!(all_succeeded(&world, "other", 1));

    world.deploy(0, &Job::new("missing", ""));
    world.run_for(secs(1))?;
    assert_eq!(
        (world.record("missing").unwrap().dependents.len(), world.memory().count(Kind::Inbox, "missing/")),
        (600, 0)
    );
    Ok(())
}

#[test]
fn a_run_that_waits_longer_than_keys_are_kept_is_not_doubled_by_a_takeover() -> Checked {
    let handler = Handler { steps: 2, keeps: Keeps::Children, ..working_for(secs(3)) };
    let jobs = [Job::new("parent", "").with_handler(handler), Job::new(SINK, "")];
    let mut world = fleet(12, 1, HostSettings::default(), &jobs)?;
    world.remove(0, SINK);
    world.run_for(secs(1))?;
    placement(&mut world, "parent")?;
    world.crash(0);
    world.run_for(secs(10 * 86_400))?;
    world.boot(0);
    world.run_for(secs(12))?;
    world.settle(&jobs)?;
    let runs: BTreeSet<_> = starts(&world, SINK).map(|started| &started.start.run).collect();
    assert_eq!((runs.len(), slots(&world, SINK).len(), world.coverage().count(Branch::EnqueuedAgain)), (2, 2, 1));
    Ok(())
}

#[test]
fn a_job_with_more_runs_than_the_host_has_places_delays_no_other() -> Checked {
    let hog = Job::new("hog", "")
        .with_policy(|policy| (policy.overlap, policy.shards) = (Overlap::Allow, Shards::Count(750)))
        .with_handler(working_for(secs(25)));
    let mut world = fleet(1, 1, HostSettings::default(), &[hog, Job::new("tick", "@every 1s")])?;

    trigger_many(&mut world, "hog", 2)?;
    world.run_for(secs(15))?;
    assert_eq!(starts(&world, "hog").count(), 1_016);
    world.run_for(secs(45))?;

    assert_eq!(starts(&world, "hog").count(), 1_500);
    let ticks = Vec::from_iter(starts(&world, "tick").skip(1));
    assert!(ticks.len() >= 59 && ticks.iter().all(|tick| tick.at.since(tick.start.slot) < ms(50)), "{ticks:#?}");
    Ok(())
}

#[test]
fn large_inputs_arrive_whatever_the_store_takes_in_a_write() -> Checked {
    for limit in [5_000_000, 300_000] {
        let handler = Handler { keeps: Keeps::Children, padding: 100_000, ..Handler::QUICK };
        let fan = Job::new("fan", "").with_policy(|policy| policy.shards = Shards::Count(64)).with_handler(handler);
        let mut world = fleet(2, 1, HostSettings::default(), &[fan, Job::new(SINK, "")])?;
        world.limit_writes(limit);

        trigger(&mut world, "fan");
        world.run_for(secs(5))?;

        assert_eq!(Vec::from_iter(world.history(SINK).iter().map(|row| row.status)), [Status::Succeeded; 64]);
        assert_eq!(world.coverage().count(Branch::WriteRejected), 0);
    }
    Ok(())
}
