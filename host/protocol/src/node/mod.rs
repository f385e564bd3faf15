//! One host's part in the protocol.
//!
//! A node keeps a [`Cell`] for each record that concerns it. Whatever happens, be it a timer, a
//! reply or the end of an attempt, only marks cells as dirty. [`Node::step`] then compares each
//! dirty cell with what should be, and writes the difference. So no step depends on knowing what
//! became of an earlier write, and a lost reply needs no code of its own beyond reading again.

mod agenda;
mod attempts;
mod backoff;
mod cell;
mod cells;
mod fleet;
mod health;
mod io;
mod offers;
mod plan;
mod polling;
mod replies;
mod room;

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use wasmcron_model::{Kind, Outcome, RecordId, Time};

use agenda::{Agenda, List};
use backoff::Backoff;
pub use backoff::retry_delay;
use cell::Cell;
use cells::Cells;
use fleet::Fleet;
use health::Health;
pub use io::{
    AttemptId, Command, Event, Notice, Reply, Request, RequestId, Save, SaveError, Start, StoreFailed, Verdict,
};
use offers::Offers;
use plan::{Plan, Staged};
use polling::Polling;
use room::Loads;
pub use room::kept_places;

use crate::stored::{CatalogRecord, JobRecord, Lane};
use crate::{HostId, Inbox, Labels, Tokens, Uptime};

const MAX_BATCH_WRITES: usize = 256;
const MAX_BATCH_BYTES: usize = 2 << 20;
const MAX_BATCH_READS: usize = 512;
const MAX_COMMITS_IN_FLIGHT: usize = 2;
const MAX_READS_IN_FLIGHT: usize = 16;

pub struct NodeSettings {
    pub namespace: String,
    pub labels: Labels,
    /// The most attempts that run at once.
    pub concurrency: u32,
    /// Must differ between processes.
    pub seed: u64,
}

/// Give it events through [`Node::handle`], then call [`Node::step`] and perform the commands.
/// Call `step` again no later than [`Node::next_wake`].
pub struct Node {
    settings: NodeSettings,
    tokens: Tokens,
    now: Uptime,
    /// The last reading of the store's clock, and when it arrived.
    clock: Option<(Time, Uptime)>,
    lease: Option<(HostId, Uptime)>,
    phase: Phase,
    offers: Offers,
    fleet: Fleet,
    polling: Polling,
    health: Health,

    cells: Cells,
    agenda: Agenda,
    /// The last request that had gone out when every cell was last marked stale.
    refreshed: RequestId,
    reported_unreadable: BTreeSet<RecordId>,

    running: BTreeMap<AttemptId, RecordId>,
    loads: Loads,
    last_attempt: AttemptId,
    /// Attempts that may have no history row yet, and when each must get one.
    unlisted: VecDeque<(Uptime, AttemptId)>,
    /// Room that is promised to the claims in flight.
    reserved: usize,
    reported_load: usize,

    pending: BTreeMap<RequestId, Purpose>,
    last_request: RequestId,
    /// Holds back reads and writes after one failed, until a poll finds the store well. Polls have their own.
    backoff: Backoff,
    commands: Vec<Command>,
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
    Get(Vec<RecordId>),
    Inbox(Reading),
    /// Finds the records that name a holder.
    Sweep(String),
    Catalogs,
    /// Writes that the next poll would propose again; for each, the host that it revokes.
    Chores(Vec<Option<HostId>>),
}

/// A job's inbox on its way in.
struct Reading {
    job: RecordId,
    lane: Lane,
    letters: u32,
    /// The page, and the further records that were asked for.
    so_far: Option<(Box<Inbox>, Vec<RecordId>)>,
}

impl Node {
    pub fn new(settings: NodeSettings) -> Node {
        Node {
            tokens: Tokens::new(settings.seed),
            settings,
            now: Uptime::ZERO,
            clock: None,
            lease: None,
            phase: Phase::Working,
            offers: Offers::default(),
            fleet: Fleet::default(),
            polling: Polling::default(),
            health: Health::default(),
            cells: Cells::default(),
            agenda: Agenda::default(),
            refreshed: RequestId::default(),
            reported_unreadable: BTreeSet::new(),
            running: BTreeMap::new(),
            loads: Loads::default(),
            last_attempt: AttemptId(0),
            unlisted: VecDeque::new(),
            reserved: 0,
            reported_load: 0,
            pending: BTreeMap::new(),
            last_request: RequestId::default(),
            backoff: Backoff::default(),
            commands: Vec::new(),
        }
    }

    /// The store's clock as of `now`, never ahead of it. `None` before the first poll.
    pub fn store_time(&self, now: Uptime) -> Option<Time> {
        self.clock.map(|(time, read)| time + now.saturating_sub(read))
    }

    fn time(&self) -> Time {
        self.store_time(self.now).unwrap_or_default()
    }

    pub fn handle(&mut self, event: Event, now: Uptime) {
        self.now = now;
        match event {
            Event::Catalog { changed, removed, errors } => {
                let ids: Vec<_> =
                    changed.iter().map(|(name, _)| name).chain(&removed).map(|name| JobRecord::id(name)).collect();
                self.offers.update(changed, &removed, errors);
                for id in &ids {
                    let priority = self.offers.get(&id.key).map_or(0, |offer| offer.definition.policy.priority);
                    let cell = self.touch(id);
                    (cell.stale, cell.priority) = (true, priority);
                }
                self.publish_catalog();
            }
            Event::LeaseHeld { host, deadline } => {
                let joined = self.lease.as_ref().is_none_or(|(held, _)| *held != host);
                let lapsed = self.claimant().is_none();
                self.lease = Some((host, deadline));
                if joined {
                    self.fleet.regroup(self.lease.as_ref().map(|(host, _)| host));
                    self.reread_all();
                    self.publish_catalog();
                } else if lapsed {
                    self.touch_all();
                }
            }
            Event::LeaseLost => {
                self.lease = None;
                self.health.lease_lost();
                self.abort_all(Outcome::LeaseLost);
            }
            Event::Replied(request, reply) => self.replied(request, reply.ok()),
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

    pub fn step(&mut self, now: Uptime) -> Vec<Command> {
        self.now = now;
        if matches!(self.phase, Phase::Stopping { hand_over } if now >= hand_over) {
            self.phase = Phase::HandingOver;
            self.abort_all(Outcome::HandedOver);
        }
        self.poll_if_due();
        if self.clock.is_some() {
            self.fire_timers();
            self.list_attempts();
            while self.may_ask() && self.send_batch() {}
        }
        if self.offers.any_least_busy
            && std::mem::replace(&mut self.reported_load, self.running.len()) != self.running.len()
        {
            self.commands.push(Command::ReportLoad(self.running.len() as u32));
        }
        if !matches!(self.phase, Phase::Working | Phase::Stopped) && self.is_drained() {
            self.phase = Phase::Stopped;
            self.commands.push(Command::Stopped);
        }
        std::mem::take(&mut self.commands)
    }

    pub fn next_wake(&self) -> Option<Uptime> {
        let timer = self.agenda.next_timer().map(|due| self.now + due.since(self.time()));
        let retry = Some(self.backoff.until).filter(|until| *until > self.now);
        let hand_over = if let Phase::Stopping { hand_over } = self.phase { Some(hand_over) } else { None };
        let listing = self.unlisted.front().map(|(due, _)| *due);
        [self.polling.next(), timer, retry, hand_over, listing].into_iter().flatten().min()
    }

    /// This host's incarnation, if it may take on work now.
    fn claimant(&self) -> Option<&HostId> {
        let (host, deadline) = self.lease.as_ref()?;
        (self.phase == Phase::Working && self.now < *deadline).then_some(host)
    }

    fn is_drained(&self) -> bool {
        let at_stake = |id: &RecordId| {
            self.cells.get(id).is_some_and(|cell| {
                cell.doubt
                    || cell.has_mail
                    || cell.inbox.is_some()
                    || !cell.claims.is_empty()
                    || !cell.attempts.is_empty()
            })
        };
        let is_awaited = |purpose: &Purpose| match purpose {
            Purpose::Commit(_) | Purpose::Inbox(_) => true,
            Purpose::Get(ids) => ids.iter().any(at_stake),
            _ => false,
        };
        self.running.is_empty() && !self.pending.values().any(is_awaited) && !self.agenda.dirty().any(at_stake)
    }

    fn ask(&mut self, request: Request, purpose: Purpose) {
        self.last_request.0 += 1;
        self.pending.insert(self.last_request, purpose);
        self.commands.push(Command::Ask(self.last_request, request));
    }

    fn may_ask(&self) -> bool {
        let count = |matches: fn(&Purpose) -> bool| self.pending.values().filter(|purpose| matches(purpose)).count();
        self.now >= self.backoff.until
            && count(|purpose| matches!(purpose, Purpose::Commit(_))) < MAX_COMMITS_IN_FLIGHT
            && count(|purpose| matches!(purpose, Purpose::Get(_) | Purpose::Inbox(_))) < MAX_READS_IN_FLIGHT
    }

    /// Plans dirty cells until a batch is full. Returns false once none is left.
    fn send_batch(&mut self) -> bool {
        let (mut writes, mut staged, mut reads, mut bytes) = (Vec::new(), Vec::new(), Vec::new(), 0);
        let mut more = true;
        while writes.len() < MAX_BATCH_WRITES && bytes < MAX_BATCH_BYTES && reads.len() < MAX_BATCH_READS {
            let Some(id) = self.next_dirty() else {
                more = false;
                break;
            };
            match self.plan(&id) {
                Plan::Nothing => {}
                Plan::Read => reads.push(id),
                Plan::Write(write, stage) => {
                    bytes += stage.contents.bytes;
                    writes.push(*write);
                    staged.push(*stage);
                }
                Plan::ReadInbox(lane, _) => {
                    let letters = self.cells.get(&id).map_or(Lane::PAGE, |cell| cell.page_size(lane));
                    let page = Request::Scan(lane.first_page(&id.key, letters));
                    self.ask(page, Purpose::Inbox(Reading { job: id, lane, letters, so_far: None }));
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
            self.ask(Request::Get(reads.clone()), Purpose::Get(reads));
        }
        more
    }

    fn next_dirty(&mut self) -> Option<RecordId> {
        let (list, id) = self.agenda.pop(self.room() > 0)?;
        if let Some(cell) = self.cells.get_mut(&id) {
            *(if list == List::Starved { &mut cell.starved } else { &mut cell.dirty }) = false;
        }
        Some(id)
    }

    /// Has the next step look at a record, reading it first if it is new to this host.
    fn touch(&mut self, id: &RecordId) -> &mut Cell {
        let cell = self.cells.get_or(id, Cell::unread);
        if !std::mem::replace(&mut cell.dirty, true) {
            self.agenda.push(List::Dirty, cell.rank(self.now), id.clone());
        }
        cell
    }

    fn touch_all(&mut self) {
        for (id, cell) in self.cells.iter_mut().filter(|(_, cell)| !cell.dirty) {
            cell.dirty = true;
            self.agenda.push(List::Dirty, cell.rank(self.now), id.clone());
        }
    }

    /// Comes back to a cell at `wake`, and, if it has something to start, when there is room.
    fn wait(&mut self, id: &RecordId, cell: &mut Cell, wake: Option<Time>, wants_room: bool) {
        let timer = wake.filter(|wake| *wake > self.time());
        self.agenda.set_timer(&mut cell.timer, timer, id);
        cell.waiting_since = (wants_room && self.room() == 0).then(|| cell.waiting_since.unwrap_or(self.now));
        if cell.waiting_since.is_some() && !std::mem::replace(&mut cell.starved, true) {
            self.agenda.push(List::Starved, cell.rank(self.now), id.clone());
        }
    }

    fn reread_all(&mut self) {
        self.refreshed = self.last_request;
        self.cells.iter_mut().for_each(|(_, cell)| cell.stale = true);
        self.touch_all();
    }

    fn publish_catalog(&mut self) {
        if let Some((host, _)) = &self.lease {
            self.touch(&CatalogRecord::id(host));
        }
    }

    fn fire_timers(&mut self) {
        let time = self.time();
        while let Some(id) = self.agenda.pop_timer(time) {
            self.touch(&id).timer = None;
        }
    }

    /// Whether a cell is worth keeping when nothing is going on in it.
    fn follows(&self, id: &RecordId) -> bool {
        match id.kind {
            Kind::Job => self.offers.get(&id.key).is_some(),
            Kind::Catalog => self.lease.as_ref().is_some_and(|(host, _)| host.as_str() == id.key),
            _ => false,
        }
    }
}
