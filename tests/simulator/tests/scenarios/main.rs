//! Stories that users of other schedulers met in production, and a few of our own. The judge watches these as it
//! watches every seed, so each test only adds what is special to it.

mod clocks;
mod faults;
mod fixed_delay;
mod keyed;
mod life_cycle;
mod queues;
mod resting;
mod revisions;
mod spreading;

use std::time::Duration;

use wasmcron_model::{Reason, Status, Time};
use wasmcron_simulator::{Checked, Command, Handler, HostSettings, Job, World, ms, secs};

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

fn statuses(world: &World, job: &str) -> Vec<Status> {
    world.history(job).iter().map(|row| row.status).collect()
}

/// Gives a command, waits for its answer, and tells whether it did something.
fn obey(world: &mut World, job: &str, command: Command) -> Checked<bool> {
    let answers = world.answers().len();
    world.command(job, command);
    run_until(world, ms(5), |world| world.answers().len() > answers)?;
    Ok(world.answers()[answers].result.clone().expect("the command is carried out"))
}

fn trigger_in(delay: Duration, key: &str) -> Command {
    Command::Trigger { key: key.into(), delay }
}
