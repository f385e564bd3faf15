//! What becomes of a request and of its reply.

use std::time::Duration;

use wasmcron_model::{Change, Name, Retention, Write};
use wasmcron_protocol::{LONGEST_REST, Reply, Request, RequestId, Verdict};

use super::process::Input;
use super::{Event, Pid, World, trace};
use crate::dice::Dice;
use crate::{Branch, Checked, ms, secs};

/// The longest that a node backs off in a short outage, on the slowest clock.
const BACKOFF: Duration = ms(550);
/// As `wasmcron_store` does it.
const ANNOUNCE_EVERY: Duration = ms(500);

/// The chance of each mishap to a request, in percent.
#[derive(Clone, Copy, Debug, Default)]
pub struct Weather {
    pub delayed: u32,
    pub lost_requests: u32,
    pub lost_replies: u32,
    /// The sender gives up, and the request arrives seconds later.
    pub late: u32,
    pub duplicated: u32,
}

/// Which of a host's connections.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Link {
    Main,
    /// Only the commits on the main one.
    Writes,
    Lease,
    Both,
}

impl Link {
    fn carries(self, other: Link) -> bool {
        self == other || self == Link::Both || (self, other) == (Link::Main, Link::Writes)
    }
}

/// How a partition treats requests.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cut {
    Drops,
    /// They all arrive when it ends.
    Holds,
    /// They arrive, but no reply does.
    OneWay,
}

pub(super) struct Partition {
    pub host: usize,
    pub line: Link,
    pub cut: Cut,
    pub until: Duration,
}

pub(crate) struct Network {
    /// The longest one-way trip on a calm network.
    latency: Duration,
    /// How much longer the operator's trips are.
    pub operator_distance: Duration,
    pub(super) timeout: Duration,
    /// Whether the store announces writes, so that hosts rest.
    pub wakes: bool,
    /// When each sender last did so.
    announced: Vec<(Pid, Duration)>,
    pub(super) weather: (Weather, Duration),
    pub(super) partitions: Vec<Partition>,
    /// When the last mishap so far is over, with all that follows from it.
    pub calm_from: Duration,
}

#[derive(Clone, Copy)]
pub(super) enum Asker {
    Node(RequestId),
    Keeper,
    Procedure(u64),
}

pub(super) struct Message {
    from: Pid,
    request: Request,
    /// Who gets the reply, and how long it takes. `None` if nobody does.
    reply: Option<(Asker, Duration)>,
    /// When the sender stops waiting.
    given_up: Duration,
}

impl Network {
    pub(super) fn new(dice: &mut Dice) -> Network {
        Network {
            latency: dice.pick(&[Duration::from_micros(200), ms(1), ms(4)]),
            operator_distance: dice.pick(&[ms(0), ms(0), ms(40)]),
            timeout: dice.pick(&[ms(300), secs(1), secs(3)]),
            wakes: false,
            announced: Vec::new(),
            weather: Default::default(),
            partitions: Vec::new(),
            calm_from: Duration::ZERO,
        }
    }

    pub(super) fn disturb(&mut self, until: Duration) {
        // The mishap may have cost a wake-up.
        let longest_wait = if self.wakes { LONGEST_REST * 11 / 10 } else { BACKOFF };
        self.calm_from = self.calm_from.max(until + longest_wait);
    }
}

impl World {
    pub(super) fn trip(&mut self) -> Duration {
        self.dice.between(self.network.latency / 4, self.network.latency)
    }

    /// How long a request and its reply take, or `None` for one that never arrives.
    fn fate(&mut self, from: Pid, line: Link) -> (Option<Duration>, Option<Duration>) {
        let distance = if from.is_operator() { self.network.operator_distance } else { Duration::ZERO };
        let (there, back) = (self.trip() + distance, self.trip() + distance);
        let (now, dice, network) = (self.now, &mut self.dice, &mut self.network);
        network.partitions.retain(|partition| partition.until > now);
        let cuts = |partition: &&Partition| partition.host == from.host && partition.line.carries(line);
        let weather = if now < network.weather.1 { network.weather.0 } else { Weather::default() };
        let partition = network.partitions.iter().find(cuts);
        let fate = match partition {
            Some(Partition { cut: Cut::Drops, .. }) => (None, None),
            Some(Partition { cut: Cut::Holds, until, .. }) => (Some(*until - now + there), Some(back)),
            Some(Partition { cut: Cut::OneWay, .. }) => (Some(there), None),
            None if dice.percent(weather.lost_requests) => (None, None),
            None if dice.percent(weather.lost_replies) => (Some(there), None),
            None if dice.percent(weather.late) => {
                let longest = dice.pick(&[ms(200), secs(2), secs(12)]);
                (Some(dice.between(there, longest)), None)
            }
            None if dice.percent(weather.delayed) => (Some(dice.between(there, ms(300))), Some(dice.up_to(ms(600)))),
            None => return (Some(there), Some(back)),
        };
        // A fault that never heals is no excuse for the healthy hosts.
        if partition.is_none_or(|partition| partition.until != Duration::MAX) {
            network.disturb(now + (fate.0.unwrap_or_default() + fate.1.unwrap_or_default()).max(network.timeout));
        }
        fate
    }

    pub(super) fn send(&mut self, from: Pid, asker: Asker, request: Request) {
        let (line, timeout) = match asker {
            Asker::Node(_) | Asker::Procedure(_) if matches!(request, Request::Commit(_) | Request::Probe(_)) => {
                (Link::Writes, self.network.timeout)
            }
            Asker::Node(_) | Asker::Procedure(_) => (Link::Main, self.network.timeout),
            Asker::Keeper => (Link::Lease, self.network.timeout.min(self.hosts[from.host].settings.lease / 3)),
        };
        if matches!(request, Request::Commit(_)) && !matches!(asker, Asker::Keeper) {
            self.announce_at_times(from);
        }
        let (there, back) = self.fate(from, line);
        let back = back.filter(|back| there.is_some_and(|there| there + *back < timeout));
        let mut given_up = Duration::MAX;
        if back.is_none() {
            // A connection that is reset fails at once, a silent one when its time is up.
            let wait = if self.dice.percent(50) { self.trip() } else { timeout };
            given_up = self.now + wait;
            self.answer(wait, from, asker, None);
        }
        let Some(there) = there else { return };
        if let Request::Commit(writes) = &request {
            self.duplicate(from, writes, there);
        }
        let reply = back.map(|back| (asker, back));
        self.schedule(there, Event::Arrival(Box::new(Message { from, request, reply, given_up })));
    }

    fn announce_at_times(&mut self, from: Pid) {
        let (now, announced) = (self.now, &mut self.network.announced);
        announced.retain(|(_, at)| now < *at + ANNOUNCE_EVERY);
        if announced.iter().all(|(sender, _)| *sender != from) {
            announced.push((from, now));
            self.announce(from);
        }
    }

    /// Wakes the hosts that rest. A wake-up meets the same mishaps as a request, on both of its ways.
    pub(super) fn announce(&mut self, from: Pid) {
        if !self.network.wakes {
            return;
        }
        let (there, _) = self.fate(from, Link::Main);
        for pid in Vec::from_iter(self.hosts.iter().filter_map(|host| Some(host.process.as_ref()?.pid))) {
            if let Some((there, back)) = there.zip(self.fate(pid, Link::Main).1) {
                self.input(there + back, pid, Input::Woken(Name::default()));
            }
        }
    }

    /// A copy that arrives first makes a write that won look lost. Copies that arrive later leave
    /// out the writes that keep their version, which a back end must never replay once answered.
    fn duplicate(&mut self, from: Pid, writes: &[Write], original: Duration) {
        let (weather, until) = self.network.weather;
        if self.now >= until || !self.dice.percent(weather.duplicated) {
            return;
        }
        let first = self.dice.percent(50);
        let delay = if first { original / 2 } else { original + self.dice.up_to(secs(3)) };
        let keeps_version =
            |write: &Write| matches!(&write.change, Change::Put(new) if Some(new.version) == write.expect);
        let request = Request::Commit(writes.iter().filter(|write| first || !keeps_version(write)).cloned().collect());
        self.judge.coverage.reach(Branch::Duplicate);
        self.network.disturb(self.now + delay);
        self.schedule(delay, Event::Arrival(Box::new(Message { from, request, reply: None, given_up: Duration::MAX })));
    }

    pub(super) fn send_prune(&mut self, from: Pid, retention: Retention) {
        if let (Some(there), _) = self.fate(from, Link::Writes) {
            let sent = self.now;
            self.later(there, move |world| world.prune(&retention, sent));
        }
    }

    pub(super) fn arrive(&mut self, Message { from, request, reply, given_up }: Message) -> Checked {
        let memory = &self.store.memory;
        let answer = match request {
            Request::Poll(poll) => Reply::Snapshot(memory.poll(poll, self.time()), self.store.wall_origin + self.now),
            Request::Read(read) => Reply::Found(read.from(memory)),
            Request::Commit(writes) if self.now < self.store.full_until && writes.iter().any(|it| !it.uses_reserve) => {
                self.judge.coverage.reach(Branch::StoreFull);
                Reply::Verdicts(vec![Verdict::Full; writes.len()])
            }
            Request::Probe(write) => Reply::Verdicts(vec![self.verdict_on(&write, from)?]),
            Request::Commit(writes) => {
                let verdicts: Vec<Verdict> =
                    writes.iter().map(|write| self.verdict_on(write, from)).collect::<Checked<_>>()?;
                if self.now > given_up && verdicts.contains(&Verdict::Won) {
                    trace!(self, "  which landed {:?} after its sender gave up", self.now - given_up);
                    self.judge.coverage.reach(Branch::LateLanding);
                }
                Reply::Verdicts(verdicts)
            }
        };
        if let Some((asker, back)) = reply {
            self.answer(back, from, asker, Some(answer));
        }
        Ok(())
    }

    fn answer(&mut self, delay: Duration, to: Pid, asker: Asker, reply: Option<Reply>) {
        let input = match asker {
            Asker::Node(request) => Input::NodeReply(request, reply),
            Asker::Keeper => Input::KeeperReply(reply),
            Asker::Procedure(id) => return self.schedule(delay, Event::Resume(id, reply.map(Box::new))),
        };
        self.input(delay, to, input);
    }
}
