//! Long queues, and the groups in them.

use std::collections::BTreeSet;

use wasmcron_model::Status;
use wasmcron_protocol::client::{Caller, NewRun};
use wasmcron_protocol::{Overlap, Policy};
use wasmcron_simulator::{Checked, Command, Handler, Job, World, ms, secs};

use super::{fleet, last_runner, obey, run_until, statuses, trigger_in, working_for};

fn queue(handler: Handler, change: impl FnOnce(&mut Policy)) -> Checked<World> {
    let job = Job::new("work", "").with_policy(|policy| policy.overlap = Overlap::Allow);
    let mut world = fleet(1, &[job.with_policy(change).with_handler(handler)]);
    world.run_for(secs(1))?;
    Ok(world)
}

fn enqueue(world: &mut World, group: Option<&str>, count: usize) -> Checked {
    let run = NewRun { group: group.map(str::to_owned), ..NewRun::new(Caller::Application) };
    obey(world, "work", Command::Enqueue(vec![run; count])).map(drop)
}

fn groups_started(world: &World) -> Vec<Option<&str>> {
    world.starts().iter().map(|started| started.start.group.as_deref()).collect()
}

#[test]
fn a_tenant_with_a_backlog_delays_the_others_by_a_turn() -> Checked {
    let mut world = queue(working_for(ms(100)), |policy| policy.concurrency = Some(1))?;
    enqueue(&mut world, Some("large"), 300)?;
    world.run_for(secs(1))?;
    for group in [Some("small"), None] {
        enqueue(&mut world, group, 10)?;
    }
    world.run_for(ms(300))?;
    let before = world.starts().len();
    run_until(&mut world, ms(50), |world| world.starts().len() >= before + 18)?;
    let started = &groups_started(&world)[before..before + 18];
    assert!(started.windows(3).all(|turns| BTreeSet::from_iter(turns).len() == 3), "{started:?}");
    Ok(())
}

#[test]
fn a_group_keeps_to_its_limit_through_a_takeover_and_a_rename() -> Checked {
    let mut world = queue(working_for(secs(2)), |policy| policy.per_group = Some(2))?;
    for group in ["a", "b"] {
        enqueue(&mut world, Some(group), 6)?;
    }
    world.run_for(secs(1))?;
    assert_eq!(groups_started(&world), [Some("a"), Some("a"), Some("b"), Some("b")]);
    world.crash(last_runner(&world));
    run_until(&mut world, ms(100), |world| statuses(world, "work") == [Status::Succeeded; 12])?;

    obey(&mut world, "work", Command::Hold)?;
    enqueue(&mut world, Some("a"), 3)?;
    obey(&mut world, "work", Command::Rename("labour".into()))?;
    world.run_for(secs(1))?;
    assert_eq!(world.record("labour").map(|it| (it.pending.entries, it.turns.is_some())), Some((3, true)));
    Ok(())
}

#[test]
fn a_run_that_waits_for_its_retry_leaves_its_place_to_the_next() -> Checked {
    let failing = Handler { failures: 100, ..Handler::QUICK };
    let mut world = queue(failing, |it| (it.per_group, it.retries, it.backoff) = (Some(1), 1, secs(10)))?;
    enqueue(&mut world, Some("a"), 3)?;
    world.run_for(secs(2))?;
    assert_eq!((world.starts().len(), statuses(&world, "work")), (3, vec![Status::Waiting; 3]));
    world.run_for(secs(12))?;
    assert_eq!((world.starts().len(), statuses(&world, "work")), (6, vec![Status::Failed; 3]));
    Ok(())
}

#[test]
fn the_runs_of_a_backlog_share_their_writes() -> Checked {
    let mut world = queue(Handler::QUICK, |_| ())?;
    let writes = world.writes();
    enqueue(&mut world, None, 2_000)?;
    run_until(&mut world, ms(100), |world| {
        world.record("work").is_some_and(|it| it.rows.newest.is_some() && it.open_runs() == 0)
    })?;
    assert_eq!(world.starts().len(), 2_000);
    assert!(world.writes() - writes < 1_000, "{} writes", world.writes() - writes);
    Ok(())
}

#[test]
fn a_wake_up_spares_most_runs_the_wait_for_a_poll() -> Checked {
    let median_lag = |command: Command| -> Checked<_> {
        let mut world = queue(Handler::QUICK, |_| ())?;
        world.move_operator(ms(0));
        for _ in 0..41 {
            obey(&mut world, "work", command.clone())?;
            world.run_for(ms(333))?;
        }
        let mut lags = Vec::from_iter(world.starts().iter().map(|started| started.at.since(started.start.slot)));
        lags.sort();
        Ok(lags[20])
    };
    // In the simulator only an application's requests are followed by a wake-up.
    let woken = median_lag(Command::Enqueue(vec![NewRun::new(Caller::Application)]))?;
    let polled = median_lag(trigger_in(ms(0), ""))?;
    assert!(woken + ms(15) < polled, "{woken:?} against {polled:?}");
    Ok(())
}
