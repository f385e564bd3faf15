//! Holding a lease: join, renew, and give up in time.
//!
//! The holder counts its deadline from when it *sent* the last acknowledged renewal, less a margin.
//! An observer counts a whole lease from when it *saw* that renewal. So the holder always stops first.
//!
//! A lease tells the fleet to leave a host's runs alone. So it is only renewed while the rest of the host works.

use std::time::Duration;

use wasmcron_model::{Change, Record, RecordId, Time, Version, Write};

use crate::stored::{LeaseRecord, LeaseState, decode};
use crate::{HostId, Tokens, Uptime};

/// Ask for [`Keeper::step`] after every input and at [`Keeper::next_wake`]. It has one request out
/// at a time; an answer must come for each, if only [`Keeper::failed`].
pub struct Keeper {
    name: String,
    lease: Duration,
    record: LeaseRecord,
    tokens: Tokens,
    term: Term,
    next_request: Uptime,
    /// The incarnation that the request in flight belongs to.
    asking: Option<HostId>,
    outputs: Vec<KeeperOutput>,
}

/// One incarnation.
struct Term {
    host: HostId,
    /// Set once a write is acknowledged: the version in the store, and how long it is good for.
    held: Option<(Version, Uptime)>,
    /// Writes that may have landed since, with the time that each was sent.
    sent: Vec<(Version, Uptime)>,
    /// Whether the latest of them gives the lease up.
    releasing: bool,
    must_read: bool,
    /// Whether a renewal is due, and is not sent because the host does not work.
    is_withheld: bool,
    over: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum KeeperOutput {
    Commit(Write),
    Get(RecordId),
    /// This incarnation may act until `deadline`. The first one for a host id means that it joined.
    Held {
        host: HostId,
        deadline: Uptime,
    },
    /// The incarnation is over. Unless the host is stopping, a new one follows.
    Lost {
        host: HostId,
        loss: Loss,
    },
    /// After [`Keeper::release`]: there is nothing left to do.
    Released,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Loss {
    /// No renewal was acknowledged in time.
    Expired,
    /// The host did not renew it, because its other requests had failed for a whole lease.
    Withheld,
    Revoked,
    /// The store no longer has a renewal that it acknowledged.
    Forgotten,
}

impl Term {
    fn new(name: &str, lease: Duration, tokens: &mut Tokens) -> Term {
        let host = HostId::new(name, tokens.token(), lease);
        Term { host, held: None, sent: Vec::new(), releasing: false, must_read: false, is_withheld: false, over: false }
    }
}

impl Keeper {
    pub fn new(name: &str, lease: Duration, record: LeaseRecord, seed: u64) -> Keeper {
        let mut tokens = Tokens::new(seed);
        let term = Term::new(name, lease, &mut tokens);
        let (name, next_request) = (name.to_owned(), Uptime::ZERO);
        Keeper { name, lease, record, tokens, term, next_request, asking: None, outputs: Vec::new() }
    }

    /// Tells the fleet that the host's catalog record now has this hash.
    pub fn advertise(&mut self, catalog: String) {
        self.record.catalog = Some(catalog);
        self.next_request = Uptime::ZERO;
    }

    /// Tells the fleet soon, but not at every change, how many attempts the host runs.
    pub fn report_load(&mut self, load: u32, now: Uptime) {
        self.record.load = load;
        self.next_request = self.next_request.min(now + Duration::from_millis(250));
    }

    /// Tells whoever paused or resumed the namespace that this host has seen it.
    pub fn report_held(&mut self, held: Option<Time>) {
        self.record.held = held;
        self.next_request = Uptime::ZERO;
    }

    /// Tells the fleet that the host claims nothing more.
    pub fn stop(&mut self) {
        self.enter(LeaseState::Stopping);
    }

    /// Gives the lease up. Call it only once no attempt of this host can act any more.
    pub fn release(&mut self) {
        self.enter(LeaseState::Released);
    }

    fn enter(&mut self, state: LeaseState) {
        self.record.state = self.record.state.max(state);
        self.next_request = Uptime::ZERO;
    }

    /// The answer to [`KeeperOutput::Commit`].
    pub fn committed(&mut self, won: bool, now: Uptime) {
        if !self.answered(now) {
            return;
        }
        match self.term.sent.last() {
            Some(&(version, sent)) if won => {
                self.confirm(version, sent, now);
                self.term.over |= self.term.releasing;
            }
            // An earlier write may have landed after all, or the lease is gone: the record tells.
            _ => (self.term.must_read, self.next_request) = (true, now),
        }
    }

    /// The answer to [`KeeperOutput::Get`].
    pub fn got(&mut self, record: Option<&Record>, now: Uptime) {
        if !self.answered(now) {
            return;
        }
        self.term.must_read = false;
        let state = record.and_then(|record| decode::<LeaseRecord>(record).ok()).map(|lease| lease.state);
        let own = self.term.sent.iter().find(|(version, _)| Some(*version) == record.map(|record| record.version));
        match (state, own) {
            (Some(LeaseState::Released), _) => self.term.over = true,
            (Some(LeaseState::Revoked), _) => self.lose(Loss::Revoked),
            (_, Some(&(version, sent))) => self.confirm(version, sent, now),
            _ => self.lose(Loss::Forgotten),
        }
        self.next_request = now;
    }

    /// The request failed. If it was a write, it may yet land.
    pub fn failed(&mut self, now: Uptime) {
        if self.answered(now) {
            self.retry_soon(now);
        }
    }

    fn retry_soon(&mut self, now: Uptime) {
        self.next_request = now + (self.lease / 20).min(Duration::from_millis(500));
    }

    /// Whether the answer concerns the incarnation that is still going.
    fn answered(&mut self, now: Uptime) -> bool {
        self.expire(now);
        self.asking.take().as_ref() == Some(&self.term.host) && !self.term.over
    }

    fn confirm(&mut self, version: Version, sent: Uptime, now: Uptime) {
        let deadline = sent + self.lease - self.lease / 10;
        if deadline <= now {
            return self.lose(Loss::Expired);
        }
        self.term.held = Some((version, deadline));
        self.term.sent.clear();
        self.outputs.push(KeeperOutput::Held { host: self.term.host.clone(), deadline });
    }

    fn expire(&mut self, now: Uptime) {
        let deadline = self.term.held.map(|(_, deadline)| deadline);
        // A join that gets no answer is given up too, so that `sent` stays short.
        let deadline = deadline.or(self.term.sent.first().map(|(_, sent)| *sent + self.lease));
        if !self.term.over && deadline.is_some_and(|deadline| now >= deadline) {
            self.lose(if self.term.is_withheld { Loss::Withheld } else { Loss::Expired });
        }
    }

    fn lose(&mut self, loss: Loss) {
        let next = Term::new(&self.name, self.lease, &mut self.tokens);
        let term = std::mem::replace(&mut self.term, next);
        if term.held.is_some() {
            self.outputs.push(KeeperOutput::Lost { host: term.host, loss });
            // The next incarnation writes a catalog record of its own.
            (self.record.catalog, self.record.joined) = (None, None);
        }
        self.term.over = self.record.state != LeaseState::Live;
        self.next_request = Uptime::ZERO;
    }

    /// `worked_at` is from [`Node::worked_at`](crate::Node::worked_at). `store_time` is only written down for people
    /// to read.
    pub fn step(&mut self, now: Uptime, worked_at: Uptime, store_time: Option<Time>) -> Vec<KeeperOutput> {
        self.expire(now);
        let is_broken = now >= worked_at + self.lease;
        if is_broken && now >= self.next_request && !self.record.state.is_over() {
            self.term.is_withheld = true;
            self.retry_soon(now);
        }
        if self.term.over && self.record.state.is_over() {
            self.outputs.push(KeeperOutput::Released);
        } else if !self.term.over && self.asking.is_none() && now >= self.next_request {
            (self.asking, self.term.is_withheld) = (Some(self.term.host.clone()), false);
            let request = match self.term.must_read {
                true => KeeperOutput::Get(LeaseRecord::id(&self.term.host)),
                false => KeeperOutput::Commit(self.renewal(now, store_time)),
            };
            self.outputs.push(request);
        }
        std::mem::take(&mut self.outputs)
    }

    fn renewal(&mut self, now: Uptime, store_time: Option<Time>) -> Write {
        let version = self.tokens.version();
        self.record.joined = self.record.joined.or(store_time);
        self.record.renewed = store_time;
        self.term.sent.push((version, now));
        self.term.releasing = self.record.state.is_over();
        self.next_request = now + self.lease / 3;
        let change = Change::Put(self.record.record(&self.term.host, version));
        Write::new(self.term.held.map(|(version, _)| version), change, Vec::new()).using_reserve()
    }

    pub fn next_wake(&self) -> Option<Uptime> {
        let request = self.asking.is_none().then_some(self.next_request);
        request.into_iter().chain(self.term.held.map(|(_, deadline)| deadline)).min().filter(|_| !self.term.over)
    }
}
