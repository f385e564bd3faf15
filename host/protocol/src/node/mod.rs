//! One host's part in the protocol.
//!
//! A node caches an [`Entry`] for each record that concerns it. Whatever happens, be it a timer, a
//! reply or the end of an attempt, only marks entries as dirty. [`Node::step`] then compares each
//! dirty entry with what should be, and writes the difference. So no step depends on knowing what
//! became of an earlier write, and a lost reply needs no code of its own beyond reading again.

mod attempts;
mod backoff;
mod cache;
mod catalogs;
mod clock;
mod entry;
mod fleet;
mod health;
mod io;
mod keyed;
mod pace;
mod plan;
mod polling;
mod registry;
mod replies;
mod room;
mod work_queue;

use std::collections::{BTreeMap, BTreeSet};

use wasmcron_model::{Kind, Name, Outcome, RecordId, Time};

use backoff::Backoff;
pub use backoff::retry_delay;
use cache::Cache;
use clock::Clock;
use entry::{Entry, Freshness};
use fleet::Fleet;
use health::Health;
pub use io::{
    AttemptId, Effect, Event, Notice, Reply, Request, RequestId, Save, SaveError, Start, StoreFailed, Verdict,
};
use keyed::KeyedJobs;
use pace::Pace;
pub use pace::{Idling, LONGEST_REST};
use plan::{Plan, Staged};
use polling::Polling;
use registry::Registry;
use room::Loads;
pub use room::kept_places;
use work_queue::{List, WorkQueue};

use crate::job::Inbox;
use crate::stored::{Catalog, CatalogRecord, Cursor, JobRecord, Pauses, RevisionRecord};
use crate::{HostId, Labels, Read, Tokens, Uptime};

const MAX_BATCH_WRITES: usize = 256;
const MAX_BATCH_BYTES: usize = 2 << 20;
const MAX_BATCH_READS: usize = 768;
const MAX_COMMITS_IN_FLIGHT: usize = 2;
const MAX_READS_IN_FLIGHT: usize = 16;
/// Two hosts that drain one inbox only undo each other's work, so the loser of a race leaves it alone for this long.
const YIELD_FOR: Uptime = Uptime::from_millis(200);

pub struct NodeSettings {
    pub namespace: String,
    pub labels: Labels,
    /// The most attempts that run at once.
    pub concurrency: u32,
    /// Must differ between processes.
    pub seed: u64,
}

/// Give it events through [`Node::handle`], then call [`Node::step`] and perform the effects.
/// Call `step` again no later than [`Node::next_wake`].
pub struct Node {
    settings: NodeSettings,
    tokens: Tokens,
    now: Uptime,
    clock: Clock,
    /// The pauses of the whole namespace.
    pauses: Pauses,
    /// Set once the store has been full.
    full: Option<Full>,
    lease: Option<(HostId, Uptime)>,
    phase: Phase,
    registry: Registry,
    fleet: Fleet,
    polling: Polling,
    pace: Pace,
    health: Health,
    keyed: KeyedJobs,

    cache: Cache,
    work: WorkQueue,
    /// The last request that had gone out when every entry was last marked stale.
    refreshed: RequestId,
    reported_unreadable: BTreeSet<RecordId>,

    running: BTreeMap<AttemptId, RecordId>,
    loads: Loads,
    last_attempt: AttemptId,
    /// Room that is promised to the claims in flight.
    reserved: usize,
    reported_load: usize,

    pending: BTreeMap<RequestId, Purpose>,
    last_request: RequestId,
    /// Holds back reads and writes after one failed, until a poll finds the store well. Polls have their own.
    backoff: Backoff,
    effects: Vec<Effect>,
}

#[derive(Clone, Copy)]
struct Full {
    since: Time,
    /// Until then only writes that use the store's reserve are sent.
    until: Uptime,
    /// When every job was last looked at for something to prune.
    searched: Uptime,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Phase {
    Working,
    Stopping { hand_over: Uptime },
    HandingOver,
    Stopped,
}

/// Why a request in flight was sent.
enum Purpose {
    Poll {
        sent: Uptime,
    },
    Commit(Vec<Staged>),
    Probe,
    Get(Vec<Refresh>),
    /// The inbox of this cursor on its way in.
    Inbox(RecordId, Box<Inbox>),
    /// Finds the records that name a holder.
    Sweep(String),
    CatalogRoots,
    /// For each host, the part of its catalog that need not be read.
    CatalogPages(Vec<(HostId, Catalog)>),
    /// Writes that the next poll would propose again; for each, the host that it revokes.
    Chores(Vec<Option<HostId>>),
    /// Puts off the expiry of receipts.
    Spare,
    /// The records of these jobs, for their keyed schedules.
    Parents(Vec<Name>),
    /// A further poll, for keyed cursors alone.
    Backlog,
    /// Finds the parked cursors of this job.
    Parked(Name),
    /// Tells jobs of the rows that their keyed cursors have closed.
    Report,
}

/// An entry that is being read again.
struct Refresh {
    id: RecordId,
    /// Set if the job's record is read too, with the revision that this host holds.
    job: Option<Option<Name>>,
}

impl Refresh {
    fn ids(&self) -> impl Iterator<Item = RecordId> {
        let job = self.job.as_ref().map(|_| JobRecord::id(&self.id.key));
        let revision = self.job.iter().flatten().map(|revision| RevisionRecord::id(&self.id.key, revision));
        job.into_iter().chain(revision).chain([self.id.clone()])
    }
}

impl Node {
    pub fn new(settings: NodeSettings) -> Node {
        Node {
            tokens: Tokens::new(settings.seed),
            settings,
            now: Uptime::ZERO,
            clock: Clock::default(),
            pauses: Pauses::default(),
            full: None,
            lease: None,
            phase: Phase::Working,
            registry: Registry::default(),
            fleet: Fleet::default(),
            polling: Polling::default(),
            pace: Pace::default(),
            health: Health::default(),
            keyed: KeyedJobs::default(),
            cache: Cache::default(),
            work: WorkQueue::default(),
            refreshed: RequestId::default(),
            reported_unreadable: BTreeSet::new(),
            running: BTreeMap::new(),
            loads: Loads::default(),
            last_attempt: AttemptId(0),
            reserved: 0,
            reported_load: 0,
            pending: BTreeMap::new(),
            last_request: RequestId::default(),
            backoff: Backoff::default(),
            effects: Vec::new(),
        }
    }

    /// The store's clock as of `now`, never ahead of it. `None` before the first poll.
    pub fn store_time(&self, now: Uptime) -> Option<Time> {
        self.clock.time(now)
    }

    fn time(&self) -> Time {
        self.store_time(self.now).unwrap_or_default()
    }

    pub fn handle(&mut self, event: Event, now: Uptime) {
        self.now = now;
        match event {
            Event::Catalog { changed, removed, errors } => {
                let ids: Vec<_> =
                    changed.iter().map(|(name, _)| name).chain(&removed).map(|name| Cursor::id(name)).collect();
                self.registry.update(changed, &removed, errors);
                for id in &ids {
                    let priority = self.registry.get(&id.key).map_or(0, |loaded| loaded.definition.policy.priority);
                    let entry = self.touch(id);
                    (entry.freshness, entry.priority) = (Freshness::AllStale, priority);
                }
                self.publish_catalog();
            }
            Event::LeaseHeld { host, deadline } => {
                let joined = self.lease.as_ref().is_none_or(|(held, _)| *held != host);
                if joined || self.lease.as_ref().is_some_and(|(_, until)| now >= *until) {
                    self.polling.awaits_pauses = Some(self.last_request);
                    self.poll_at_once();
                }
                self.lease = Some((host, deadline));
                if joined {
                    self.fleet.regroup(self.lease.as_ref().map(|(host, _)| host));
                    self.reread_all();
                    self.publish_catalog();
                }
            }
            Event::LeaseLost => {
                self.lease = None;
                self.health.lease_lost();
                self.forfeit_permits();
                self.abort_all(Outcome::LeaseLost);
            }
            Event::Replied(request, reply) => self.replied(request, reply.ok()),
            Event::Messages(job) => self.touch(&Cursor::id(&job)).has_messages = true,
            Event::Woken(job) => self.woken(&job),
            Event::Idling(idling) => {
                self.pace.idling = idling;
                self.pace.stay_awake(now);
            }
            Event::Save(attempt, save) => self.save(attempt, save),
            Event::Progress(attempt, progress) => self.progress(attempt, progress),
            Event::Slow(attempt) => self.slow(attempt),
            Event::Waiting(attempt, is_waiting) => self.set_waiting(attempt, is_waiting),
            Event::Ended(attempt, ending) => self.ended(attempt, ending),
            Event::Stop { grace } => match self.phase {
                Phase::Working => self.phase = Phase::Stopping { hand_over: now + grace },
                Phase::Stopping { hand_over } => self.phase = Phase::Stopping { hand_over: hand_over.min(now + grace) },
                Phase::HandingOver | Phase::Stopped => {}
            },
        }
    }

    pub fn step(&mut self, now: Uptime) -> Vec<Effect> {
        self.now = now;
        if matches!(self.phase, Phase::Stopping { hand_over } if now >= hand_over) {
            self.phase = Phase::HandingOver;
            self.abort_all(Outcome::HandedOver);
        }
        self.poll_if_due();
        if self.clock.time(now).is_some() {
            self.fire_timers();
            while self.may_ask() && self.send_batch() {}
            self.ask_for_keyed();
        }
        if self.registry.any_least_busy()
            && std::mem::replace(&mut self.reported_load, self.running.len()) != self.running.len()
        {
            self.effects.push(Effect::ReportLoad(self.running.len() as u32));
        }
        if !matches!(self.phase, Phase::Working | Phase::Stopped) && self.is_drained() {
            self.phase = Phase::Stopped;
            self.effects.push(Effect::Stopped);
        }
        std::mem::take(&mut self.effects)
    }

    pub fn next_wake(&self) -> Option<Uptime> {
        let timer = self.work.next_timer().map(|due| self.now + due.since(self.time()));
        let retry = Some(self.backoff.until).filter(|until| *until > self.now);
        let hand_over = if let Phase::Stopping { hand_over } = self.phase { Some(hand_over) } else { None };
        [self.next_poll(), timer, retry, hand_over].into_iter().flatten().min()
    }

    /// This host's incarnation, if it may take on work now.
    fn claimant(&self) -> Option<&HostId> {
        let (host, deadline) = self.lease.as_ref()?;
        let is_informed = !self.clock.is_doubted() && self.polling.awaits_pauses.is_none();
        (self.phase == Phase::Working && self.now < *deadline && is_informed).then_some(host)
    }

    fn is_store_full(&self) -> bool {
        self.full.is_some_and(|full| self.now < full.until)
    }

    fn is_drained(&self) -> bool {
        let at_stake = |id: &RecordId| {
            self.cache.get(id).is_some_and(|entry| {
                entry.activity.is_in_doubt()
                    || entry.has_messages
                    || entry.inbox.is_some()
                    || !entry.claims.is_empty()
                    || !entry.returning.is_empty()
                    || !entry.attempts.is_empty()
            })
        };
        let is_awaited = |purpose: &Purpose| match purpose {
            Purpose::Commit(_) | Purpose::Inbox(..) | Purpose::Report => true,
            Purpose::Get(refreshes) => refreshes.iter().any(|refresh| at_stake(&refresh.id)),
            _ => false,
        };
        self.running.is_empty() && !self.pending.values().any(is_awaited) && !self.work.dirty().any(at_stake)
    }

    fn ask(&mut self, request: Request, purpose: Purpose) {
        if matches!(request, Request::Commit(_)) {
            self.pace.stay_awake(self.now);
        }
        self.last_request.0 += 1;
        self.pending.insert(self.last_request, purpose);
        self.effects.push(Effect::Ask(self.last_request, request));
    }

    fn may_ask(&self) -> bool {
        let count = |matches: fn(&Purpose) -> bool| self.pending.values().filter(|purpose| matches(purpose)).count();
        self.now >= self.backoff.until
            && count(|purpose| matches!(purpose, Purpose::Commit(_))) < MAX_COMMITS_IN_FLIGHT
            && count(|purpose| matches!(purpose, Purpose::Get(_) | Purpose::Inbox(..))) < MAX_READS_IN_FLIGHT
    }

    /// Plans dirty entries until a batch is full. Returns false once none is left.
    fn send_batch(&mut self) -> bool {
        let expected = self.work.dirty().len().min(MAX_BATCH_WRITES);
        let (mut writes, mut staged) = (Vec::with_capacity(expected), Vec::with_capacity(expected));
        let (mut reads, mut refreshes, mut bytes, mut more) = (Vec::new(), Vec::new(), 0, true);
        while writes.len() < MAX_BATCH_WRITES && bytes < MAX_BATCH_BYTES && reads.len() < MAX_BATCH_READS {
            let Some(id) = self.next_dirty() else {
                more = false;
                break;
            };
            match self.plan(&id) {
                Plan::Nothing => {}
                Plan::Read(freshness) => {
                    let own = || self.registry.get(&id.key).map(|loaded| Name::new(&loaded.definition.revision));
                    let refresh =
                        Refresh { job: (id.kind == Kind::Cursor && freshness == Freshness::AllStale).then(own), id };
                    reads.extend(refresh.ids());
                    refreshes.push(refresh);
                }
                Plan::Write(write, stage) => {
                    bytes += stage.contents.bytes;
                    writes.push(*write);
                    staged.push(*stage);
                }
                Plan::ReadInbox(inbox, _) => {
                    self.read_on(id, inbox);
                    if !self.may_ask() {
                        break;
                    }
                }
            }
        }
        if !writes.is_empty() {
            self.ask(Request::Commit(writes), Purpose::Commit(staged));
        }
        if !reads.is_empty() {
            self.ask(Request::Read(Read::Get(reads)), Purpose::Get(refreshes));
        }
        more
    }

    fn next_dirty(&mut self) -> Option<RecordId> {
        let id =
            self.work.pop(self.room() > 0).or_else(|| self.call_next_waiting().and_then(|()| self.work.pop(false)))?;
        self.cache.get_mut(&id).into_iter().for_each(|entry| entry.position = None);
        Some(id)
    }

    /// Has the next step look at a record, reading it first if it is new to this host.
    fn touch(&mut self, id: &RecordId) -> &mut Entry {
        let entry = self.cache.get_or(id, Entry::unread);
        let rank = entry.rank(self.now);
        self.work.push(&mut entry.position, List::Dirty, rank, id);
        entry
    }

    fn touch_all(&mut self) {
        for (id, entry) in self.cache.iter_mut() {
            let rank = entry.rank(self.now);
            self.work.push(&mut entry.position, List::Dirty, rank, id);
        }
    }

    /// Comes back to an entry at `wake`, and, if it has something to start, when there is room.
    fn wait(&mut self, id: &RecordId, entry: &mut Entry, wake: Option<Time>, wants_room: bool) {
        let timer = wake.filter(|wake| *wake > self.time());
        self.work.set_timer(&mut entry.timer, timer, id);
        entry.waiting_since = (wants_room && self.room() == 0).then(|| entry.waiting_since.unwrap_or(self.now));
        if entry.waiting_since.is_some() {
            let rank = entry.rank(self.now);
            self.work.push(&mut entry.position, List::Starved, rank, id);
        }
    }

    fn reread_all(&mut self) {
        self.refreshed = self.last_request;
        self.cache.iter_mut().for_each(|(_, entry)| entry.freshness = Freshness::AllStale);
        self.touch_all();
    }

    fn publish_catalog(&mut self) {
        if let Some((host, _)) = &self.lease {
            self.touch(&CatalogRecord::id(host));
        }
    }

    fn fire_timers(&mut self) {
        let time = self.time();
        while let Some(id) = self.work.pop_timer(time) {
            self.touch(&id).timer = None;
        }
    }

    /// Whether an entry is worth keeping when nothing is going on in it.
    fn follows(&self, id: &RecordId) -> bool {
        match id.kind {
            Kind::Cursor => self.registry.get(&id.key).is_some(),
            Kind::Catalog => self.lease.as_ref().is_some_and(|(host, _)| host.as_str() == id.key),
            _ => false,
        }
    }
}
