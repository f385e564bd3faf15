//! What a fleet is made of, and how a seed picks it.

use std::time::Duration;

use wasmcron_model::Time;
use wasmcron_protocol::stored::Retry;
use wasmcron_protocol::{Definition, Labels, Missed, Overlap, Policy, Rate, Route, Shards};
use wasmcron_schedule::{Options, Schedule};

use crate::dice::Dice;
use crate::{ms, secs};

/// The job for which handlers enqueue runs.
pub const SINK: &str = "sink";

#[derive(Clone, Copy, Debug)]
pub struct HostSettings {
    pub lease: Duration,
    pub concurrency: u32,
    pub grace: Duration,
    /// How much faster than true time the host's clock runs, in millionths.
    pub drift: i64,
    /// Its one label.
    pub zone: &'static str,
}

impl HostSettings {
    pub(crate) fn suits(&self, policy: &Policy) -> bool {
        policy.labels.values().all(|zone| zone == self.zone)
    }
}

pub fn in_zone(zone: &str) -> Labels {
    Labels::from([("zone".into(), zone.into())])
}

impl Default for HostSettings {
    fn default() -> HostSettings {
        HostSettings { lease: secs(3), concurrency: 1_024, grace: secs(1), drift: 0, zone: "east" }
    }
}

/// A job's file and its handler, as a host finds them in its directory.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Job {
    pub name: String,
    pub definition: Definition,
    pub handler: Handler,
}

/// A handler works in steps, and acts on the world at each.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Handler {
    pub steps: u64,
    pub step: Duration,
    pub keeps: Keeps,
    /// The bytes that it adds to each save.
    pub padding: usize,
    /// The chance that an attempt fails at its end, in percent.
    pub failures: u32,
    pub retry: Retry,
    /// Hands its run over at the first step at which its host is stopping.
    pub heeds_stop: bool,
    /// Ends with more to do after each step.
    pub streams: bool,
}

/// What a handler saves at each step.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Keeps {
    Nothing,
    /// Its progress, from which the next attempt goes on.
    Checkpoint,
    /// A counter in its job's state.
    State,
    /// Output and progress, for which it does not wait.
    Log,
    /// A run of [`SINK`], with no key.
    Children,
    /// A delayed run of [`SINK`] under a key, which its second step cancels.
    Timer,
}

impl Handler {
    pub const QUICK: Handler = Handler {
        steps: 1,
        step: ms(5),
        keeps: Keeps::Nothing,
        padding: 0,
        failures: 0,
        retry: Retry::ByPolicy,
        heeds_stop: false,
        streams: false,
    };

    fn random(dice: &mut Dice) -> Handler {
        let (steps, step) =
            dice.pick(&[(1, ms(1)), (1, ms(40)), (3, ms(100)), (4, ms(400)), (6, ms(900)), (5, secs(3))]);
        Handler {
            steps,
            step,
            keeps: dice.pick(&[Keeps::Nothing, Keeps::Nothing, Keeps::Checkpoint, Keeps::State, Keeps::Log]),
            padding: dice.pick(&[0, 0, 0, 12 << 10]),
            failures: dice.pick(&[0, 0, 30, 90]),
            retry: dice.pick(&[Retry::ByPolicy, Retry::ByPolicy, Retry::Never, Retry::After(ms(700))]),
            heeds_stop: dice.percent(30),
            streams: dice.percent(15),
        }
    }
}

impl Job {
    /// A quick job with the default policy. An empty `schedule` is none.
    pub fn new(name: &str, schedule: &str) -> Job {
        let policy = Policy { schedule: parse(schedule), ..Policy::default() };
        Job { name: name.into(), definition: Definition { revision: "r0".into(), policy }, handler: Handler::QUICK }
    }

    pub fn with_policy(mut self, change: impl FnOnce(&mut Policy)) -> Job {
        change(&mut self.definition.policy);
        self
    }

    pub fn with_handler(self, handler: Handler) -> Job {
        Job { handler, ..self }
    }

    pub fn with_revision(mut self, revision: &str) -> Job {
        self.definition.revision = revision.into();
        self
    }

    pub(crate) fn random(name: &str, now: Time, dice: &mut Dice) -> Job {
        let policy = Policy {
            schedule: random_schedule(now, dice),
            jitter: dice.pick(&[ms(0), ms(0), ms(300), secs(4)]),
            overlap: dice.pick(Overlap::ALL),
            missed: dice.pick(Missed::ALL),
            catch_up: dice.pick(&[ms(0), secs(4), secs(15), secs(40)]),
            retries: dice.pick(&[0, 1, 3]),
            backoff: dice.pick(&[ms(0), ms(200), secs(1)]),
            max_backoff: dice.pick(&[ms(500), secs(3)]),
            takeovers: dice.pick(&[0, 1, 2]),
            history: dice.pick(&[0, 2, 10, 1_000]),
            keep_for: dice.pick(&[secs(8), secs(86_400), secs(86_400)]),
            ..Policy::default()
        };
        Job::new(name, "").with_policy(|default| *default = policy).with_handler(Handler::random(dice))
    }

    /// Gives it some of the settings that spread work over a fleet. It may run after `earlier` jobs.
    pub(crate) fn spread(mut self, earlier: &[Job], now: Time, dice: &mut Dice) -> Job {
        let list = Shards::List(vec!["eu".into(), "us".into()]);
        let policy = &mut self.definition.policy;
        policy.shards = dice.pick(&[Shards::One, Shards::One, Shards::One, Shards::Count(3), list, Shards::Broadcast]);
        policy.route = dice.pick(Route::ALL);
        policy.labels = if dice.percent(20) { in_zone(dice.pick(&["east", "west"])) } else { Default::default() };
        policy.priority = dice.pick(&[0, 0, 1, 10, -1]);
        policy.concurrency = dice.pick(&[None, None, None, Some(1), Some(2)]);
        policy.per_host = dice.pick(&[None, None, None, Some(1), Some(2)]);
        policy.per_group = dice.pick(&[None, Some(1), Some(1), Some(2)]).filter(|_| policy.shards == Shards::One);
        let (starts, per) = dice.pick(&[(2, secs(1)), (3, secs(5)), (4, ms(100))]);
        policy.rate = dice.percent(20).then_some(Rate { starts, per });
        let window = |dice: &mut Dice| {
            let start = now + dice.up_to(secs(30));
            start..start + dice.up_to(secs(6))
        };
        policy.except = (0..dice.pick(&[0, 0, 0, 3])).map(|_| window(dice)).collect();
        policy.after = earlier.iter().filter(|_| dice.percent(45)).map(|job| job.name.clone()).collect();
        if !policy.after.is_empty() {
            policy.schedule = None;
        } else if let Some(first) = earlier.first().filter(|_| dice.percent(70)) {
            // Only jobs on one schedule can have a dependent in common.
            policy.schedule = first.definition.policy.schedule.clone();
        }
        self
    }

    pub(crate) fn enqueuing(mut self, dice: &mut Dice) -> Job {
        self.handler.keeps = dice.pick(&[Keeps::Children, Keeps::Timer]);
        self.handler.steps = self.handler.steps.min(2);
        self
    }

    /// A revision that this fleet can keep up with, if this one is not.
    pub(crate) fn within_reach(&self, hosts: &[HostSettings]) -> Job {
        let eased = self.clone().with_policy(|policy| {
            policy.rate = None;
            if policy.shards != Shards::One {
                (policy.concurrency, policy.per_host) = (None, None);
            }
            if !hosts.iter().any(|host| host.suits(policy)) {
                policy.labels.clear();
            }
        });
        if eased == *self { eased } else { eased.with_revision("eased") }
    }

    /// A later revision: of the handler alone, of the schedule, or of everything.
    pub(crate) fn revised(&self, revision: &str, now: Time, dice: &mut Dice) -> Job {
        let job = match dice.index(3) {
            0 => self.clone().with_handler(Handler::random(dice)),
            1 => self
                .clone()
                .with_policy(|policy| (policy.schedule, policy.after) = (random_schedule(now, dice), vec![])),
            _ => Job::random(&self.name, now, dice),
        };
        job.with_revision(revision)
    }
}

pub(crate) fn random_schedule(now: Time, dice: &mut Dice) -> Option<Schedule> {
    let once = format!("@at {}", now + secs(dice.index(20) as u64));
    let every = ["@every 700ms", "@every 1s", "@every 2s", "@every 2s", "@every 3s", "@every 5s", "@every 13s"];
    parse(dice.pick(&[&every[..], &["*/4 * * * * *", &once, ""]].concat()))
}

fn parse(schedule: &str) -> Option<Schedule> {
    (!schedule.is_empty()).then(|| Schedule::parse(schedule, Options::default()).expect("a valid schedule"))
}
