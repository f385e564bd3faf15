//! One seed's fleet, and the faults that it suffers.
//!
//! Each seed turns on only some kinds of fault. With all of them at once, hosts would rarely get far
//! enough to meet the deep cases.

use std::time::Duration;

use wasmcron_model::{Run, Status, Time};
use wasmcron_protocol::client::{Caller, NewRun, ScheduleChange, When};
use wasmcron_protocol::outbox::Row;

use crate::dice::Dice;
use crate::setup::random_schedule;
use crate::world::trace;
use crate::{Checked, Command, Cut, HostSettings, Job, Link, SINK, Weather, World, ms, secs};

/// Two clocks that drift this much in opposite ways stay just within the keeper's margin of a tenth.
const MAX_DRIFT: i64 = 50_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Fault {
    Crash,
    Stop,
    Freeze,
    Storm,
    Partition,
    Blackout,
    ClockStep,
    Downtime,
    Deploy,
    Removal,
    Command,
    Amnesia,
    WrongClock,
    FullStore,
    Delete,
    Rename,
    Application,
    Keys,
    Outbox,
}

/// Each fault, the percentage of seeds that have it, and its weight in those.
const FAULTS: [(Fault, u32, usize); 19] = [
    (Fault::Crash, 60, 3),
    (Fault::Stop, 50, 3),
    (Fault::Freeze, 50, 3),
    (Fault::Storm, 55, 3),
    (Fault::Partition, 40, 3),
    (Fault::Blackout, 20, 1),
    (Fault::ClockStep, 20, 1),
    (Fault::Downtime, 15, 1),
    (Fault::Deploy, 45, 3),
    (Fault::Removal, 20, 1),
    (Fault::Command, 60, 10),
    (Fault::Amnesia, 10, 1),
    (Fault::WrongClock, 12, 1),
    (Fault::FullStore, 15, 1),
    (Fault::Delete, 15, 1),
    (Fault::Rename, 20, 1),
    (Fault::Application, 30, 10),
    (Fault::Keys, 30, 8),
    (Fault::Outbox, 15, 10),
];

pub(crate) struct Chaos<'a> {
    world: &'a mut World,
    lease: Duration,
    /// Every revision of each job. The last is the one that the fleet is meant to have.
    revisions: Vec<Vec<Job>>,
    /// When the last thing that was put off has been done.
    busy_until: Duration,
    downtimes: u32,
    had_wrong_clock: bool,
    /// Whether jobs have the settings that spread work over a fleet.
    spread: bool,
}

impl<'a> Chaos<'a> {
    pub fn new(world: &'a mut World) -> Chaos<'a> {
        let now = world.time();
        let dice = &mut world.dice;
        let spread = dice.percent(50);
        let jobs = random_jobs(spread, now, dice);
        let lease = dice.pick(&[secs(1), secs(1), secs(2), secs(2), secs(3), secs(6), secs(15)]);
        let (skewed, mixed) = (dice.percent(40), dice.percent(20));
        let concurrencies = dice.pick(&[[1, 1], [1, 3], [2, 1_024], [1_024, 1_024], [1_024, 1_024]]);
        if dice.percent(30) {
            // Two large saves do not fit in one write.
            world.limit_writes(24 << 10);
        }
        jobs.iter().for_each(|job| trace!(world, "{job:?}"));
        for _ in 0..world.dice.pick(&[1, 2, 2, 2, 3, 3, 3, 5]) {
            let dice = &mut world.dice;
            let settings = HostSettings {
                lease: if mixed {
                    dice.between(secs(1), lease * 2).as_millis().try_into().map_or(lease, ms)
                } else {
                    lease
                },
                concurrency: dice.pick(&concurrencies),
                grace: dice.pick(&[ms(0), ms(300), secs(2)]),
                drift: if skewed { dice.pick(&[-MAX_DRIFT, -100, 100, MAX_DRIFT]) } else { 0 },
                zone: dice.pick(&["east", "west"]),
            };
            world.add_host(settings, &jobs);
        }
        let revisions = jobs.into_iter().map(|job| vec![job]).collect();
        Chaos { world, lease, revisions, busy_until: Duration::ZERO, downtimes: 0, had_wrong_clock: false, spread }
    }

    /// Returns the jobs that the fleet is meant to have in the end.
    pub fn run(mut self) -> Checked<Vec<Job>> {
        let dice = &mut self.world.dice;
        let chosen = FAULTS.iter().filter(|(_, seeds, _)| dice.percent(*seeds));
        let faults: Vec<Fault> = chosen.flat_map(|(fault, _, weight)| vec![*fault; *weight]).collect();
        let (count, gap) = dice.pick(&[(40, ms(700)), (25, secs(2)), (25, secs(2)), (10, secs(6)), (8, secs(20))]);
        for _ in 0..count {
            let pause = self.world.dice.up_to(gap);
            self.world.run_for(pause)?;
            if !faults.is_empty() {
                let fault = self.world.dice.pick(&faults);
                self.inject(fault)?;
            }
        }
        self.finish_what_was_put_off()?;
        // A deploy that was under way during a rename has brought back a file under the old name.
        for host in 0..self.world.hosts.len() {
            let is_old = |name: &&String| self.revisions.iter().all(|revisions| revisions[0].name != **name);
            for name in Vec::from_iter(self.world.hosts[host].files.keys().filter(is_old).cloned()) {
                self.world.remove(host, &name);
            }
        }
        self.maybe_break_a_host();
        Ok(self.revisions.into_iter().filter_map(|mut revisions| revisions.pop()).collect())
    }

    /// The other hosts must then settle without it.
    fn maybe_break_a_host(&mut self) {
        let (hosts, dice) = (self.world.hosts.len(), &mut self.world.dice);
        if hosts > 1 && dice.percent(25) {
            let line = dice.pick(&[Link::Main, Link::Writes, Link::Lease, Link::Both]);
            // A lease whose every renewal lands unacknowledged is joined anew for ever, and holds nothing.
            let cut = if matches!(line, Link::Main | Link::Writes) {
                dice.pick(&[Cut::Drops, Cut::OneWay])
            } else {
                Cut::Drops
            };
            let host = dice.index(hosts);
            self.world.break_for_good(host, line, cut);
            if line == Link::Writes {
                // A host finds this fault only when it has something to write, and a changed directory is that.
                self.world.remove(host, &self.revisions[0][0].name);
            }
        }
    }

    fn later(&mut self, delay: Duration, action: impl FnOnce(&mut World) + 'static) {
        self.busy_until = self.busy_until.max(self.world.now + delay);
        self.world.later(delay, action);
    }

    fn finish_what_was_put_off(&mut self) -> Checked {
        self.world.run_for(self.busy_until.saturating_sub(self.world.now))
    }

    /// Well within the lease, about as long as the lease, or well past it.
    fn a_while(&mut self) -> Duration {
        let (least, most) = self.world.dice.pick(&[(0, 5), (5, 12), (12, 25)]);
        self.world.dice.between(self.lease * least / 10, self.lease * most / 10)
    }

    fn inject(&mut self, fault: Fault) -> Checked {
        let (duration, hosts, is_linked) = (self.a_while(), self.world.hosts.len(), self.is_linked());
        let world = &mut *self.world;
        let (host, job) = (world.dice.index(hosts), world.dice.index(self.revisions.len()));
        let cut = world.dice.pick(&[Cut::Drops, Cut::Holds, Cut::OneWay]);
        match fault {
            Fault::Crash => {
                world.crash(host);
                self.later(duration, move |world| world.boot(host));
            }
            Fault::Stop if world.dice.percent(50) => world.restart(host),
            Fault::Stop => {
                let limit = world.stop(host);
                self.later(limit + ms(1), move |world| world.boot(host));
            }
            Fault::Freeze => {
                world.freeze(host, duration);
                self.later(duration, |_| {});
            }
            Fault::Storm => {
                let [delayed, lost_requests, lost_replies, late, duplicated] =
                    [(); 5].map(|()| world.dice.pick(&[0, 0, 5, 30]));
                let duration = world.dice.up_to(secs(8));
                world.storm(Weather { delayed, lost_requests, lost_replies, late, duplicated }, duration);
            }
            Fault::Partition => {
                let line = world.dice.pick(&[Link::Main, Link::Writes, Link::Lease, Link::Both]);
                world.partition(host, line, cut, duration);
            }
            Fault::Blackout => (0..hosts).for_each(|host| world.partition(host, Link::Both, cut, duration)),
            Fault::ClockStep if world.dice.percent(50) => world.step_clock_back(duration.min(secs(5))),
            Fault::ClockStep => world.step_clock_forward(duration * 4),
            Fault::Downtime => return self.downtime(),
            Fault::Deploy => self.deploy(job),
            Fault::Removal => self.remove(job, host),
            Fault::Command => self.command(job),
            Fault::Application => self.application(job),
            Fault::Keys => self.keys(job),
            Fault::Outbox => self.outbox(job),
            Fault::WrongClock => self.wrong_clock(),
            Fault::FullStore => world.fill_store(duration),
            Fault::Delete | Fault::Rename if is_linked => {}
            Fault::Delete => self.give_up_on(job, Command::Delete),
            Fault::Rename => self.rename(job),
            Fault::Amnesia if world.dice.percent(30) => world.empty_store(),
            Fault::Amnesia => {
                world.roll_back_store_after(duration);
                self.later(duration, |_| {});
            }
        }
        Ok(())
    }

    /// Whether jobs know each other by name, which a deletion or a rename would break.
    fn is_linked(&self) -> bool {
        self.spread && self.revisions.len() > 1
    }

    fn wrong_clock(&mut self) {
        // A handler that is taken over after the store has forgotten its keys may rightly double its runs.
        if self.is_linked() || std::mem::replace(&mut self.had_wrong_clock, true) {
            return;
        }
        let dice = &mut self.world.dice;
        let (error, duration) =
            (dice.pick(&[secs(3_600), secs(365 * 86_400)]), dice.pick(&[secs(5), secs(20), secs(45)]));
        let is_shared = dice.percent(60);
        self.world.store.may_be_spared |= error > secs(86_400);
        self.world.set_clock_ahead(error, is_shared, duration);
        self.later(duration, |_| {});
    }

    /// Gives a command, and often kills it half-way.
    fn give_up_on(&mut self, job: usize, command: Command) {
        let command = self.world.command(&self.revisions[job][0].name, command);
        if self.world.dice.percent(50) {
            let delay = self.world.dice.up_to(ms(40) + self.world.network.operator_distance * 40);
            self.later(delay, move |world| world.interrupt(command));
        }
    }

    /// Renames a job's file on every host, before or after the job itself.
    fn rename(&mut self, job: usize) {
        let (old, new) = (self.revisions[job][0].name.clone(), format!("{}+", self.revisions[job][0].name));
        let delay = self.world.dice.pick(&[ms(0), secs(1), secs(8)]);
        self.give_up_on(job, Command::Rename(new.clone()));
        self.revisions[job].iter_mut().for_each(|revision| revision.name = new.clone());
        for host in 0..self.world.hosts.len() {
            let (old, new) = (old.clone(), new.clone());
            self.later(delay, move |world| {
                if let Some(file) = world.hosts[host].files.get(&old).cloned() {
                    world.remove(host, &old);
                    world.deploy(host, &Job { name: new, ..file });
                }
            });
        }
    }

    fn downtime(&mut self) -> Checked {
        if self.downtimes == 2 {
            return Ok(());
        }
        self.downtimes += 1;
        self.finish_what_was_put_off()?;
        // Twice, because a host that was restarting comes back by itself.
        for _ in 0..2 {
            (0..self.world.hosts.len()).for_each(|host| self.world.crash(host));
            self.world.run_for(ms(250))?;
        }
        // A handler that is taken over after the store has forgotten its keys may rightly double its runs.
        let enqueues = self.revisions.iter().any(|revisions| revisions[0].name == SINK);
        let downtime =
            self.world.dice.pick(&[secs(12), secs(90), secs(3_600), secs(86_400) * if enqueues { 3 } else { 8 }]);
        self.world.store.may_be_spared |= downtime > secs(7 * 86_400);
        self.world.run_for(downtime)?;
        for host in 0..self.world.hosts.len() {
            let delay = self.world.dice.up_to(secs(2));
            self.later(delay, move |world| world.boot(host));
        }
        Ok(())
    }

    /// Rolls a new or an earlier revision out to some hosts or all, in place or by restarting them.
    fn deploy(&mut self, job: usize) {
        let earlier: Vec<Job> =
            self.revisions[..job].iter().filter_map(|revisions| revisions.last().cloned()).collect();
        let (now, dice, revisions) = (self.world.time(), &mut self.world.dice, &mut self.revisions[job]);
        let (latest, name) = (&revisions[revisions.len() - 1], format!("r{}", revisions.len()));
        let revision = match dice.percent(35) {
            true => dice.pick(revisions),
            false if self.spread && dice.percent(60) => latest.clone().spread(&earlier, now, dice).with_revision(&name),
            false => latest.revised(&name, now, dice),
        };
        revisions.push(revision.clone());
        let (spread, reach, restart) = (dice.pick(&[ms(50), secs(6)]), dice.pick(&[50, 100]), dice.percent(30));
        trace!(self.world, "{revision:?}");
        for host in 0..self.world.hosts.len() {
            let (delay, revision) = (self.world.dice.up_to(spread), revision.clone());
            if self.world.dice.percent(reach) {
                self.later(delay, move |world| {
                    if restart {
                        world.crash(host);
                    }
                    world.deploy(host, &revision);
                    world.boot(host);
                });
            }
        }
    }

    /// Takes a job's file from one host or from all, and puts it back later, if at all.
    fn remove(&mut self, job: usize, host: usize) {
        let hosts = if self.world.dice.percent(50) { host..host + 1 } else { 0..self.world.hosts.len() };
        let absence = self.world.dice.pick(&[Some(ms(100)), Some(secs(5)), None]);
        for host in hosts {
            let Some(file) = self.world.hosts[host].files.get(&self.revisions[job][0].name).cloned() else { continue };
            self.world.remove(host, &file.name);
            if let Some(absence) = absence {
                self.later(absence, move |world| world.deploy(host, &file));
            }
        }
    }

    /// A few requests at nearly the same time, so that they race with each other and with the hosts.
    fn application(&mut self, job: usize) {
        let (soon, downtimes) = (self.world.time() + ms(300), self.downtimes);
        for _ in 0..self.world.dice.pick(&[1, 2, 3]) {
            let dice = &mut self.world.dice;
            let key = |dice: &mut Dice| format!("{downtimes}-{}", dice.index(3));
            let run = |dice: &mut Dice| {
                let key = dice.percent(60).then(|| key(dice));
                NewRun {
                    when: dice.pick(&[When::In(ms(0)), When::In(ms(0)), When::At(soon), When::In(secs(3))]),
                    input: dice.percent(80).then(|| dice.index(1_000).to_string()),
                    replace: key.is_some() && dice.percent(80),
                    key,
                    group: dice.pick(&[None, Some("a"), Some("a"), Some("b")]).map(str::to_owned),
                    ..NewRun::new(Caller::Application)
                }
            };
            let command = match dice.pick(&[0, 1, 1, 1, 4]) {
                0 => Command::Withdraw(key(dice)),
                count => Command::Enqueue((0..count).map(|_| run(dice)).collect()),
            };
            let (name, delay) = (self.revisions[job][0].name.clone(), dice.up_to(ms(450)));
            self.later(delay, move |world| _ = world.command(&name, command));
        }
    }

    /// Changes a few keyed schedules, in one request or in two that race.
    fn keys(&mut self, job: usize) {
        for _ in 0..self.world.dice.pick(&[1, 1, 2]) {
            let (now, dice) = (self.world.time(), &mut self.world.dice);
            let count = dice.pick(&[1, 1, 3]);
            let change = |_| {
                let (key, input) = (dice.pick(&["a", "b", "c/d"]), dice.percent(50).then(|| "input".to_owned()));
                let change = match (dice.index(8), random_schedule(now, dice)) {
                    (0, _) => ScheduleChange::pause(key),
                    (1, _) => ScheduleChange::resume(key),
                    (_, None) => ScheduleChange::delete(key),
                    (_, Some(schedule)) => ScheduleChange::set(key, schedule.expression(), None, input),
                };
                change.expect("a valid change")
            };
            let changes = (0..count).map(change).collect();
            self.world.command(&self.revisions[job][0].name, Command::Schedules(changes));
        }
    }

    /// Inserts a few rows, whose commits may overtake each other.
    fn outbox(&mut self, job: usize) {
        for _ in 0..self.world.dice.pick(&[1, 2, 6]) {
            let dice = &mut self.world.dice;
            let operation =
                dice.pick(&["enqueue", "enqueue", "enqueue", "replace", "cancel", "schedule", "unschedule"]);
            let key = if operation.ends_with("schedule") { "a".to_owned() } else { format!("{}-0", self.downtimes) };
            let row = Row {
                job: self.revisions[job][0].name.clone(),
                operation: Some(operation.to_owned()),
                job_key: (operation != "enqueue").then_some(key),
                schedule: (operation == "schedule").then(|| dice.pick(&["@every 2s", "@every 5s"]).to_owned()),
                ..Row::default()
            };
            let commit_in = dice.up_to(ms(300));
            self.world.insert(row, commit_in);
            self.later(commit_in, |_| {});
        }
    }

    fn command(&mut self, job: usize) {
        let (world, job) = (&mut *self.world, &self.revisions[job][0].name);
        let (now, rows) = (world.time(), world.history(job));
        let dice = &mut world.dice;
        let kind = dice.index(14);
        let mut any = |wanted: fn(&&Run) -> bool| {
            let ids: Vec<_> = rows.iter().filter(wanted).map(|row| row.id.clone()).collect();
            (!ids.is_empty()).then(|| dice.pick(&ids))
        };
        let command = match kind {
            10 => Some(Command::Hold),
            11 => Some(Command::PauseAll),
            12 | 13 => Some(Command::ResumeAll),
            0 => Some(Command::Pause),
            1 | 2 => Some(Command::Resume),
            3 | 4 => any(|row| row.status.is_open()).map(Command::Cancel),
            5 => any(|row| matches!(row.status, Status::Failed | Status::Cancelled)).map(Command::Retry),
            6 | 7 => {
                let from = now - dice.up_to(secs(25));
                Some(Command::Backfill { from, to: from + dice.up_to(secs(15)) })
            }
            // Keys repeat, but not across a downtime that outlasts the store's memory of them.
            _ => Some(Command::Trigger {
                key: if dice.percent(30) { String::new() } else { format!("{}-{}", self.downtimes, dice.index(8)) },
                delay: dice.pick(&[ms(0), ms(0), secs(3)]),
            }),
        };
        command.into_iter().for_each(|command| _ = world.command(job, command));
    }
}

fn random_jobs(spread: bool, now: Time, dice: &mut Dice) -> Vec<Job> {
    if !spread {
        return (0..dice.pick(&[1, 1, 2, 2, 3, 5])).map(|n| Job::random(&format!("j{n}"), now, dice)).collect();
    }
    let names = dice.pick(&[&["j0"][..], &["j0"], &["j0", "j1"], &["j0", SINK], &["j0", "j1", "j2"]]);
    let mut jobs = Vec::new();
    for name in names {
        let job = Job::random(name, now, dice).spread(&jobs, now, dice);
        jobs.push(if names.contains(&SINK) && *name != SINK { job.enqueuing(dice) } else { job });
    }
    jobs
}
