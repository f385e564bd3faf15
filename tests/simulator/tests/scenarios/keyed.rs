//! A schedule for each customer.

use std::collections::BTreeSet;
use std::time::Duration;

use wasmcron_model::{Kind, Poll, Reason, Status, Time};
use wasmcron_protocol::client::ScheduleChange;
use wasmcron_protocol::stored::{Alert, Incident, Input, decode};
use wasmcron_protocol::{Missed, Overlap, Rate};
use wasmcron_simulator::{Branch, Checked, Command, Handler, HostSettings, Job, World, ms, secs};

use crate::{DAY, assert_consecutive, everywhere, fleet, obey, run_until, slots_started, working_for};

fn set(key: &str, schedule: &str) -> ScheduleChange {
    ScheduleChange::set(key, schedule, None, Some(format!("for {key}"))).unwrap()
}

fn change(world: &mut World, changes: impl IntoIterator<Item = ScheduleChange>) -> Checked<bool> {
    obey(world, "report", Command::Schedules(changes.into_iter().collect()))
}

fn customers(world: &mut World, count: usize, schedule: &str) -> Checked {
    world.run_for(secs(1))?;
    change(world, (0..count).map(|number| set(&format!("c{number}"), schedule))).map(drop)
}

fn once_in(world: &World, delay: Duration) -> String {
    format!("@at {}", Time::from_micros((world.time() + delay).micros() / 1_000_000 * 1_000_000))
}

fn slots_of(world: &World, key: &str) -> Vec<Time> {
    let starts = world.starts().iter().map(|started| &started.start);
    starts.filter(|start| start.key.as_deref() == Some(key)).map(|start| start.slot).collect()
}

fn due_cursors(world: &World) -> usize {
    let due = world.memory().poll(Poll { offset: 0, limit: u32::MAX }, world.time()).due;
    due.iter().filter(|record| record.id.kind == Kind::Schedule).count()
}

#[test]
fn each_key_runs_on_time_with_its_input_at_two_writes_a_slot() -> Checked {
    let mut world = fleet(1, &[Job::new("report", "")]);
    customers(&mut world, 30, "@every 5s")?;
    let writes = world.writes();
    world.run_for(secs(20))?;

    assert_consecutive(&slots_of(&world, "c7"), secs(5), 4);
    for started in world.starts() {
        assert_eq!(started.start.input, Input::Inline(format!("for {}", started.start.key.as_ref().unwrap()).into()));
        assert!(started.at.since(started.start.slot) < ms(50), "{started:?}");
    }
    let hosts = BTreeSet::from_iter(world.starts().iter().map(|started| &started.start.host));
    assert_eq!((hosts.len(), world.starts().len()), (3, 120));
    assert!(world.writes() - writes < 120 * 2 + 40, "{} writes", world.writes() - writes);
    Ok(())
}

#[test]
fn an_edit_at_any_moment_neither_doubles_nor_loses_a_slot() -> Checked {
    let job = Job::new("report", "").with_policy(|it| (it.overlap, it.missed) = (Overlap::Queue, Missed::All));
    let mut world = fleet(2, &[job]);
    customers(&mut world, 1, "@every 1s")?;
    for round in 0..300 {
        assert!(change(&mut world, [set("c0", ["* * * * * *", "@every 1s"][round % 2])])?);
        world.run_for(ms(round as u64 % 97))?;
    }
    assert!(!change(&mut world, [set("c0", "@every 1s")])?);
    assert_consecutive(&slots_of(&world, "c0"), secs(1), 14);
    Ok(())
}

#[test]
fn no_edit_from_afar_starves_on_a_key_that_runs_flat_out() -> Checked {
    let mut world = fleet(3, &[Job::new("report", "").with_policy(|it| it.overlap = Overlap::Queue)]);
    customers(&mut world, 1, "@every 100ms")?;
    world.move_operator(ms(80));
    assert!(change(&mut world, [ScheduleChange::pause("c0").unwrap()])?);
    world.run_for(ms(200))?;
    let started = world.starts().len();
    world.run_for(secs(1))?;
    assert_eq!((world.starts().len(), world.coverage().count(Branch::KeyEditedByMessage)), (started, 1));
    assert_eq!(world.history("report").last().unwrap().reason, Some(Reason::Paused));
    Ok(())
}

#[test]
fn jitter_spreads_the_keys_and_idle_ones_cost_nothing() -> Checked {
    let mut world = fleet(4, &[Job::new("report", "").with_policy(|it| it.jitter = secs(10))]);
    let schedule = once_in(&world, secs(8));
    customers(&mut world, 200, &schedule)?;
    world.run_for(secs(2))?;
    let requests = world.requests();
    world.run_for(secs(3))?;
    assert!(world.requests() - requests <= 3 * (3 * 8 + 1), "only polls, and not {}", world.requests() - requests);

    world.run_for(secs(14))?;
    let seconds = BTreeSet::from_iter(world.starts().iter().map(|it| it.at.since(it.start.slot).as_secs().min(9)));
    assert_eq!((world.starts().len(), seconds.len()), (200, 10));
    Ok(())
}

#[test]
fn a_burst_beyond_the_hosts_room_is_parked_loses_no_slot_and_delays_no_other_job() -> Checked {
    let report = Job::new("report", "").with_handler(working_for(secs(2))).with_policy(|it| it.missed = Missed::Skip);
    let (mut world, jobs) = (World::new(5), [report, Job::new("tick", "@every 1s")]);
    for _ in 0..2 {
        world.add_host(HostSettings { concurrency: 48, ..HostSettings::default() }, &jobs);
    }
    let schedule = once_in(&world, secs(3));
    customers(&mut world, 700, &schedule)?;
    world.run_for(secs(5))?;
    assert_eq!(due_cursors(&world), 0);

    run_until(&mut world, ms(500), |world| slots_started(world, "report").len() == 700)?;
    assert!(
        world
            .starts()
            .iter()
            .all(|it| it.at.since(it.start.slot) < if it.start.job == "tick" { ms(50) } else { secs(19) })
    );
    assert_consecutive(&slots_started(&world, "tick"), secs(1), 15);
    Ok(())
}

#[test]
fn concurrency_and_rate_hold_across_keys_and_a_dead_borrower() -> Checked {
    let limited = Job::new("report", "").with_handler(working_for(ms(300))).with_policy(|it| it.concurrency = Some(2));
    let mut world = fleet(6, &[limited]);
    let schedule = once_in(&world, secs(3));
    customers(&mut world, 20, &schedule)?;
    run_until(&mut world, ms(10), |world| world.starts().len() >= 4)?;
    let borrower = crate::last_runner(&world);
    world.crash(borrower);
    let has_succeeded =
        |world: &World| world.history("report").iter().filter(|row| row.status == Status::Succeeded).count();
    run_until(&mut world, ms(100), |world| has_succeeded(world) == 20)?;
    assert!(world.coverage().count(Branch::KeyAtConcurrency) >= 5);

    let mut world =
        fleet(7, &[Job::new("report", "").with_policy(|it| it.rate = Some(Rate { starts: 5, per: secs(1) }))]);
    let schedule = once_in(&world, secs(3));
    customers(&mut world, 30, &schedule)?;
    world.run_for(secs(11))?;
    let starts = Vec::from_iter(world.starts().iter().map(|started| started.at));
    assert!(starts.len() == 30 && starts.windows(6).all(|six| six[5].since(six[0]) > ms(980)), "{starts:?}");
    Ok(())
}

#[test]
fn keys_of_a_job_without_a_host_leave_the_due_records_and_catch_up() -> Checked {
    let job = Job::new("report", "");
    let mut world = fleet(8, &[job.clone(), Job::new("other", "")]);
    customers(&mut world, 100, "@every 30s")?;
    everywhere(&mut world, |world, host| world.remove(host, "report"));
    world.run_for(secs(65))?;
    let started = world.starts().len();
    assert_eq!(due_cursors(&world), 0);

    world.deploy(1, &job);
    world.run_for(secs(1))?;
    let keys = BTreeSet::from_iter(world.starts()[started..].iter().map(|started| &started.start.key));
    assert_eq!(keys.len(), 100);
    Ok(())
}

#[test]
fn failing_keys_flood_no_alerts_and_their_history_is_pruned() -> Checked {
    let job = Job::new("report", "").with_handler(Handler { failures: 100, ..Handler::QUICK });
    let mut world =
        fleet(9, &[job.with_policy(|it| (it.alert.to, it.history) = (vec!["https://ops.test".into()], 50))]);
    customers(&mut world, 100, "@every 2s")?;
    world.run_for(secs(7))?;
    change(&mut world, (0..100).map(|number| ScheduleChange::delete(&format!("c{number}")).unwrap()))?;
    world.run_for(secs(6))?;

    let due = world.memory().poll(Poll { offset: 0, limit: u32::MAX }, world.time()).due;
    let alerts =
        due.iter().filter(|record| record.id.kind == Kind::Alert).map(|record| decode::<Alert>(record).unwrap());
    let keys = Vec::from_iter(alerts.map(|it| if let Incident::Failing(run) = it.incident { run.key } else { None }));
    assert_eq!((keys.len(), BTreeSet::from_iter(keys.iter().flatten()).len()), (30, 30));
    assert!(world.starts().len() >= 300 && world.history("report").len() <= 55);
    world.run_for(secs(120))?;
    assert_eq!(world.memory().count(Kind::Schedule, ""), 0);
    Ok(())
}

#[test]
fn keys_go_on_after_a_clock_that_was_a_year_ahead() -> Checked {
    let mut world = fleet(10, &[Job::new("report", "")]);
    customers(&mut world, 5, "@every 2s")?;
    world.set_clock_ahead(DAY * 365, true, secs(45));
    world.run_for(secs(45 + 60))?;
    let (since, started) = (world.time(), world.starts().len());
    world.run_for(secs(4))?;
    assert!(world.starts().len() == started + 10 && slots_of(&world, "c3").last() > Some(&since));
    assert!(world.coverage().count(Branch::KeyRewound) >= 5);
    Ok(())
}

#[test]
fn a_key_that_is_edited_while_the_clock_is_corrected_goes_on() -> Checked {
    let mut world = fleet(11, &[Job::new("report", "")]);
    customers(&mut world, 1, "@every 2s")?;
    world.set_clock_ahead(DAY, true, secs(40));
    world.run_for(secs(40))?;
    // Hosts that start now have no copy of the key's cursor.
    crate::outage(&mut world, ms(1))?;
    world.move_operator(Duration::ZERO);
    world.run_for(secs(29))?;
    for round in 0..200 {
        change(&mut world, [ScheduleChange::set("c0", "@every 2s", None, Some(round.to_string())).unwrap()])?;
        world.run_for(ms(40))?;
    }
    let since = world.time();
    world.run_for(secs(10))?;
    assert!(slots_of(&world, "c0").last().is_some_and(|slot| since < *slot && *slot <= world.time()));
    Ok(())
}

#[test]
fn history_is_pruned_after_a_key_has_closed_a_row_by_a_wrong_clock() -> Checked {
    let mut world = fleet(13, &[Job::new("report", "@every 1s").with_policy(|it| it.history = 10)]);
    customers(&mut world, 1, "@every 2s")?;
    world.set_clock_ahead(DAY * 365, false, secs(5));
    change(&mut world, [set("c0", "@every 3s")])?;
    world.run_for(secs(90))?;
    assert!(world.history("report").len() < 20, "{}", world.history("report").len());
    Ok(())
}

#[test]
fn a_waiting_run_of_a_key_starts_within_a_poll_of_a_resume() -> Checked {
    for wait in 0..20 {
        let mut world = World::new(wait);
        let job = Job::new("report", "").with_handler(working_for(secs(60)));
        world.add_host(HostSettings::default(), &[job]);
        customers(&mut world, 1, "@every 1s")?;
        run_until(&mut world, ms(10), |world| world.starts().len() == 1)?;
        obey(&mut world, "report", Command::Hold)?;
        let grace = world.stop(0);
        world.run_for(grace + secs(1))?;
        world.boot(0);
        world.run_for(ms(300 + 20 * wait))?;

        world.command("report", Command::Resume);
        run_until(&mut world, ms(1), |world| world.stored_job("report").unwrap().job().unwrap().may_start_runs())?;
        world.run_for(ms(200))?;
        assert_eq!(world.starts().len(), 2, "after {wait}");
    }
    Ok(())
}

#[test]
fn a_host_that_froze_while_it_deleted_a_job_leaves_the_keys_of_the_next_job_alone() -> Checked {
    for wait in 0..400 {
        let mut world = fleet(12, &[Job::new("report", "")]);
        customers(&mut world, 1, "@every 1h")?;
        world.move_operator(ms(1));
        let deletion = world.command("report", Command::Delete);
        let is_live =
            |world: &World| world.stored_job("report").is_some_and(|it| it.job().is_some_and(|it| it.is_live()));
        run_until(&mut world, ms(1) / 20, |world| !is_live(world))?;
        world.interrupt(deletion);
        world.run_for(ms(wait) / 3)?;
        world.freeze(0, secs(3));

        run_until(&mut world, ms(10), is_live)?;
        change(&mut world, [set("c1", "@every 1h")])?;
        world.run_for(secs(3))?;
        assert_eq!(world.memory().count(Kind::Schedule, ""), 1);
    }
    Ok(())
}

#[test]
fn a_key_that_is_deleted_and_set_again_while_the_clock_is_ahead_runs_no_slot_twice() -> Checked {
    let mut world = fleet(14, &[Job::new("report", "")]);
    customers(&mut world, 1, "@every 2s")?;
    world.set_clock_ahead(secs(200), true, secs(60));
    world.run_for(secs(45))?;
    change(&mut world, [ScheduleChange::delete("c0").unwrap()])?;
    change(&mut world, [set("c0", "@every 2s")])?;
    world.run_for(secs(240))?;
    let mut slots = slots_of(&world, "c0");
    slots.sort();
    assert_consecutive(&slots, secs(2), 90);
    Ok(())
}
