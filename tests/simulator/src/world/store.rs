//! The store: the reference one, with a clock that can step and a memory that can fail.

use std::collections::BTreeMap;
use std::fmt::Write as _;
use std::time::Duration;

use wasmcron_model::{Change, Item, Kind, Memory, Retention, Time, Write};
use wasmcron_protocol::Verdict;
use wasmcron_protocol::stored::{Envelope, decode};

use super::{Fleet, Note, Pid, World, trace};
use crate::dice::Dice;
use crate::judge::Landing;
use crate::{Branch, Checked, secs};

/// 2027-01-04T09:00:00Z.
const BEGINNING: Duration = secs(1_799_053_200);

pub(crate) struct Store {
    pub memory: Memory,
    /// What its clock would have shown at true time zero, and the latest that this has ever been.
    pub(super) origin: Time,
    pub(super) latest_origin: Time,
    /// The same for the hosts' wall clocks.
    pub(super) wall_origin: Time,
    /// The steps forward that those have not shared.
    pub(super) skew: Duration,
    pub(super) full_until: Duration,
    pub(super) stepped_back: Duration,
    /// When each host with a fast clock last read the store's, and how fast it is.
    readers: BTreeMap<usize, (Duration, u32)>,
    /// The most that such a host has run ahead between two readings.
    gain: Duration,
    pub losses: u32,
    /// The clock has leapt by days, after which hosts prune nothing for its age for an hour.
    pub may_be_spared: bool,
    pub(super) max_write: usize,
    /// The writes to cursors and runs that hosts have sent.
    pub writes: u64,
}

impl Store {
    pub(super) fn new(dice: &mut Dice) -> Store {
        let origin = Time::EPOCH + BEGINNING + dice.up_to(secs(60));
        let (memory, stepped_back, readers, gain) = Default::default();
        Store {
            memory,
            origin,
            latest_origin: origin,
            wall_origin: origin,
            skew: Duration::ZERO,
            full_until: Duration::ZERO,
            stepped_back,
            readers,
            gain,
            losses: 0,
            may_be_spared: false,
            max_write: 5_000_000,
            writes: 0,
        }
    }

    pub(super) fn time(&self, now: Duration) -> Time {
        self.origin + now
    }

    /// The latest that a host can rightly take the time to be. It cannot know of a step back before
    /// it has read the clock again, nor that its own clock has gained since the last reading.
    pub(super) fn latest_time(&self, now: Duration) -> Time {
        let gain = self.readers.values().map(|reader| gained(*reader, now)).fold(self.gain, Duration::max);
        self.latest_origin + now + gain
    }

    /// Someone has had no reason to doubt this reading, even if the clock was wrong.
    pub(super) fn believe(&mut self, reading: Time, now: Duration) {
        if reading > self.latest_time(now) {
            // The reading may have been on its way for as long as a process can be frozen.
            self.latest_origin = reading - now + secs(60);
        }
    }

    pub(super) fn was_read_by(&mut self, pid: Pid, drift: i64, now: Duration) {
        if drift > 0 {
            self.stops_reading(pid.host, now);
            self.readers.insert(pid.host, (now, drift as u32));
        }
    }

    pub(super) fn stops_reading(&mut self, host: usize, now: Duration) {
        self.gain = self.readers.remove(&host).map_or(self.gain, |reader| gained(reader, now).max(self.gain));
    }
}

fn gained((read, drift): (Duration, u32), now: Duration) -> Duration {
    (now - read) * drift / 1_000_000 + Duration::from_micros(1)
}

impl World {
    pub(super) fn verdict_on(&mut self, write: &Write, from: Pid) -> Checked<Verdict> {
        if write.size() <= self.store.max_write {
            return self.commit(write, Some(from).filter(|pid| !pid.is_operator())).map(Verdict::from);
        }
        trace!(self, "the store rejects {} bytes for {}", write.size(), write.change.id().key);
        self.judge.coverage.reach(Branch::WriteRejected);
        Ok(Verdict::Rejected("the write is too large".into()))
    }

    /// Every write that fits goes through here. `from` is `None` for the operator's.
    pub(super) fn commit(&mut self, write: &Write, from: Option<Pid>) -> Checked<bool> {
        let messages = write.consumed().filter_map(|id| self.store.memory.get(id)).filter(|it| it.due.is_some());
        let consumed = messages.filter_map(|record| decode(record).ok()).map(|it: Envelope| it.message).collect();
        let won = self.store.memory.commit(write);
        let id = write.change.id();
        let is_work = id.kind.is_cursor() || id.kind == Kind::Run;
        self.store.writes += u64::from(is_work && from.is_some());
        let writer = from.map_or("operator", |pid| &self.hosts[pid.host].name);
        trace!(self, "{writer} {} {} {}", if won { "writes" } else { "loses" }, id.kind, describe(write, won));
        if won {
            let landing = Landing {
                write,
                consumed,
                from,
                sender_is_dead: from.is_some_and(|pid| !self.is_alive(pid)),
                latest_time: self.store.latest_time(self.now),
                memory: &self.store.memory,
                fleet: Fleet::new(self.now, &self.hosts, &self.network, &self.store),
            };
            self.judge.landed(&landing)?;
        }
        Ok(won)
    }

    pub(super) fn prune(&mut self, retention: &Retention, sent: Duration) {
        trace!(self, "the store prunes {retention:?}");
        self.store.memory.prune(retention);
        self.judge.coverage.reach(Branch::Pruned);
        self.judge.pruned(&retention.job, sent, &self.store.memory);
    }

    /// How many writes to cursors and runs the hosts have sent, won or lost.
    pub fn writes(&self) -> u64 {
        self.store.writes
    }
}

fn describe(write: &Write, won: bool) -> String {
    let id = write.change.id();
    let mut text = id.key.to_string();
    let _ = match &write.change {
        _ if !won => return text,
        Change::Put(record) if id.kind != Kind::Lease => {
            write!(text, " {}", String::from_utf8_lossy(&record.body))
        }
        Change::Put(record) => write!(text, " {:.60}", String::from_utf8_lossy(&record.body)),
        Change::Delete(_) => write!(text, " (deleted)"),
    };
    for item in &write.items {
        text += "\n                ";
        let _ = match (item, Note::of(item)) {
            (_, Some(note)) => write!(text, "save {note:?}"),
            (Item::History(row), _) => {
                let outcomes: Vec<_> = row.attempts.iter().map(|attempt| attempt.outcome.as_str()).collect();
                let status = row.reason.map_or(row.status.as_str(), |reason| reason.as_str());
                write!(text, "row {} {} {} x{} {status} {outcomes:?}", row.id, row.origin, row.slot, row.count)
            }
            (Item::Record(Change::Put(record)), _) => write!(text, "put {} {}", record.id.kind, record.id.key),
            (Item::Record(Change::Delete(id)), _) => write!(text, "delete {} {}", id.kind, id.key),
            (Item::Consume(id), _) => write!(text, "consume {} {}", id.kind, id.key),
            (Item::Forget { run, .. }, _) => write!(text, "forget {run}"),
            (Item::Attach(attachment), _) => write!(text, "attach {} to {}", attachment.name, attachment.run),
        };
    }
    text
}
