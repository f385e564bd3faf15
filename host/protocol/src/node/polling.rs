//! The regular poll, which is how a host finds work and failures that it was not expecting.

use std::time::Duration;

use wasmcron_model::{Change, Kind, Poll, Record, Scan, Snapshot, Time, Write};

use super::clock::{PROVEN_AFTER, Reading};
use super::entry::{Entry, Freshness};
use super::pace::INTERVAL;
use super::{Backoff, Effect, Node, Notice, Phase, Purpose, Request, RequestId};
use crate::stored::{
    AT_ONCE, Cursor, JobRecord, NamespaceRecord, Pauses, StoredJob, Tombstone, decode, is_keyed, job_of, owner,
};
use crate::{HostId, Read, Uptime};

const PAGE: u32 = 512;
/// A host that is behind with its work asks only for the most urgent, since the store is busy enough.
const SHORT_PAGE: u32 = 32;
const SWEEP_PAGE: u32 = 2_048;
/// How often a host checks that it really runs what the store says it does.
const OWN_SWEEP_INTERVAL: Duration = Duration::from_secs(10);

#[derive(Default)]
pub(super) struct Polling {
    /// The last poll that was answered.
    pub answered: RequestId,
    /// `pause --all` does not wait for a host that has no lease. So one that has just got its lease claims nothing until
    /// a poll that is later than this request has brought the namespace's pauses.
    pub awaits_pauses: Option<RequestId>,
    due: Uptime,
    backoff: Backoff,
    /// The poll in flight.
    asking: Option<Poll>,
    /// When more is due than a page holds, every other poll walks through the rest, so that work
    /// which this host cannot take never hides work that it can.
    further: u32,
    next_offset: u32,
    next_own_sweep: Uptime,
}

impl Polling {
    pub fn failed(&mut self, now: Uptime) {
        self.asking = None;
        self.backoff.record(false, now);
    }

    fn note_answer(&mut self, request: RequestId, due: usize, now: Uptime) {
        self.answered = request;
        self.backoff.record(true, now);
        self.next_offset = match self.asking.take().filter(|asked| due >= asked.limit as usize) {
            Some(Poll { offset: 0, limit }) => self.further + limit,
            full => {
                self.further = full.map_or(0, |asked| asked.offset);
                0
            }
        };
    }
}

impl Node {
    pub(super) fn next_poll(&self) -> Option<Uptime> {
        let Polling { asking, due, backoff, .. } = &self.polling;
        asking.is_none().then(|| (*due).max(backoff.until).max(self.pace.rests_until))
    }

    pub(super) fn poll_at_once(&mut self) {
        (self.polling.due, self.pace.rests_until) = (Uptime::ZERO, Uptime::ZERO);
        self.pace.stay_awake(self.now);
    }

    pub(super) fn poll_if_due(&mut self) {
        if self.next_poll().is_some_and(|due| self.now >= due) {
            self.health.polled.get_or_insert(self.now);
            let poll =
                Poll { offset: self.polling.next_offset, limit: if self.work.is_behind() { SHORT_PAGE } else { PAGE } };
            (self.polling.due, self.polling.asking) = (self.now + INTERVAL, Some(poll));
            self.ask(Request::Poll(poll), Purpose::Poll { sent: self.now });
        }
    }

    pub(super) fn polled(&mut self, request: RequestId, sent: Uptime, snapshot: Snapshot, wall: Time) {
        let first_page = self.polling.asking.filter(|asked| asked.offset == 0);
        self.polling.note_answer(request, snapshot.due.len(), self.now);
        self.backoff = Backoff::default();
        self.health.polled = Some(self.now);
        self.probe_if_in_doubt();
        self.fleet.observe(&snapshot, sent, self.now);
        self.read_clock(Reading { time: snapshot.now, sent, received: self.now }, wall);
        if first_page.is_some() {
            self.read_namespace(snapshot.due.first().filter(|record| record.id.kind == Kind::Namespace));
            if self.polling.awaits_pauses.take_if(|before| request > *before).is_some() {
                self.touch_all();
            }
        }
        self.set_pace(&snapshot);
        if self.phase != Phase::Working {
            // A host on its way out only listens for marks on what it still runs.
            for record in &snapshot.due {
                let concerns = |entry: &Entry| record.id.kind == Kind::Cursor || !entry.attempts.is_empty();
                if self.cache.get(&record.id).is_some_and(concerns)
                    || (record.id.kind == Kind::Schedule && self.cache.runs_of(&record.id.key).next().is_some())
                {
                    self.overhear(request, record);
                }
            }
            return;
        }

        // A clock that is ahead makes everything due, so only what is due by the time that is believed counts.
        let (time, mut expired, mut spared) = (self.time(), Vec::new(), Vec::new());
        for record in snapshot.due.iter().filter(|record| record.due <= Some(time)) {
            match record.id.kind {
                Kind::Cursor if self.leaves_to_others(record) => {}
                Kind::Cursor | Kind::Run => self.overhear(request, record),
                Kind::Inbox => self.hear_of_inbox(record),
                _ if self.clock.is_doubted() => {}
                Kind::Job => self.hear_of_removal(record),
                Kind::Key | Kind::Join | Kind::Action if self.clock.has_just_leapt_far(self.now) => {}
                Kind::Receipt if !self.clock.is_proven(self.now) => spared.push(record),
                Kind::Key | Kind::Join | Kind::Receipt | Kind::Action => expired.push(record.clone()),
                Kind::Order => self.effects.push(Effect::FinishOrder(record.id.key.clone())),
                Kind::Alert => self.effects.push(Effect::Deliver(Box::new(record.clone()))),
                _ => {}
            }
        }
        self.effects.extend((!expired.is_empty()).then_some(Effect::Expire(expired)));
        self.spare(spared);
        let chores = self.fleet.chores(self.now, &mut self.tokens);
        self.do_chores(chores);
        self.read_catalogs();
        self.hear_of_keyed(
            request,
            &snapshot,
            first_page.is_some_and(|asked| snapshot.due.len() >= asked.limit as usize),
        );
        self.sweep(&snapshot);
    }

    /// A receipt that only a wrong clock makes old may still have to stop a second copy of its write. It gets a later due
    /// time, since records that stay due would hide others from the polls.
    fn spare(&mut self, receipts: Vec<&Record>) {
        if !receipts.is_empty() && !self.pending.values().any(|purpose| matches!(purpose, Purpose::Spare)) {
            let due = Some(self.time() + PROVEN_AFTER);
            let writes = Vec::from_iter(receipts.into_iter().map(|receipt| {
                let later = Record { version: self.tokens.version(), due, ..receipt.clone() };
                Write::new(Some(receipt.version), Change::Put(later), Vec::new()).using_reserve()
            }));
            self.ask(Request::Commit(writes), Purpose::Spare);
        }
    }

    fn read_clock(&mut self, reading: Reading, wall: Time) {
        let was_doubted = self.clock.is_doubted();
        self.clock.read(reading, wall, self.fleet.renewals());
        match (was_doubted, self.clock.is_doubted()) {
            (false, true) => {
                self.effects.push(Effect::Notice(Notice::ClockDoubted { expected: self.time(), read: reading.time }));
            }
            (true, false) => {
                self.effects.push(Effect::Notice(Notice::ClockBelieved(reading.time)));
                self.reread_all();
            }
            _ => {}
        }
    }

    fn read_namespace(&mut self, record: Option<&Record>) {
        let pauses = match record.map(decode::<NamespaceRecord>).transpose() {
            Ok(namespace) => namespace.map_or_else(Pauses::default, |namespace| namespace.pauses),
            Err(unreadable) => return self.report(unreadable),
        };
        let since = pauses.since();
        if std::mem::replace(&mut self.pauses, pauses).since() != since {
            self.effects.extend([Effect::ReportHeld(since), Effect::Notice(Notice::Held(since.is_some()))]);
            self.touch_all();
        }
    }

    /// The record is a message, or tells of a generation of its job's record that is yet to be adopted.
    fn hear_of_inbox(&mut self, record: &Record) {
        let entry = self.touch(&owner(&record.id));
        if !JobRecord::is_change_id(&record.id) {
            entry.has_messages = true;
        } else if entry.job_record().is_none_or(|job| job.change_id() != record.id) {
            entry.outdate(Freshness::AllStale);
        }
    }

    /// One host answers a wake-up, so that none races with it, and the next poll makes up for one that does not. The
    /// hosts take turns of one interval, which spreads the runs as the polls would.
    pub(super) fn woken(&mut self, job: &str) {
        self.pace.stay_awake(self.now);
        let (Some(loaded), Some(own)) = (self.registry.get(job), self.claimant()) else { return };
        let turn = self.time().micros().unsigned_abs() / INTERVAL.as_micros() as u64;
        let (id, is_mine) = (Cursor::id(job), self.fleet.prefers_in_turn(own, job, &loaded.definition, turn));
        if is_mine && loaded.definition.policy.accepts(&self.settings.labels) {
            let entry = self.touch(&id);
            entry.has_messages = true;
            entry.outdate(if entry.wrote_last { Freshness::Current } else { Freshness::Stale });
        } else if let Some(entry) = self.cache.get_mut(&id) {
            entry.wrote_last = false;
        }
    }

    /// A job's record is due during its deletion or rename, and for a while afterwards.
    fn hear_of_removal(&mut self, record: &Record) {
        let (name, cursor) = (&record.id.key, Cursor::id(&record.id.key));
        let is_news = |entry: &Entry| entry.job.as_ref().is_none_or(|known| known.version != Some(record.version));
        if self.cache.get(&cursor).is_some_and(is_news) {
            self.touch(&cursor).outdate(Freshness::AllStale);
        }
        let keyed = self.running.values().filter(|id| is_keyed(&id.key) && job_of(&id.key) == name);
        for run in Vec::from_iter(self.cache.runs_of(name).map(|(id, _)| id).chain(keyed).cloned()) {
            self.touch(&run).outdate(Freshness::Stale);
        }
        let tombstone = decode::<StoredJob>(record).ok().and_then(|stored| stored.tombstone().cloned());
        let until = tombstone.filter(|tombstone| !tombstone.clearing).and_then(|tombstone| tombstone.announced_until);
        if !until.is_some_and(|until| Tombstone::is_announced(until, self.time())) {
            self.effects.push(Effect::Maintain(name.clone()));
        }
    }

    /// A host that is behind with its own jobs would only get in the way of another's. Marks are due at once, and
    /// concern whoever runs the attempt.
    fn leaves_to_others(&self, job: &Record) -> bool {
        let (loaded, own) = (self.registry.get(&job.id.key), self.claimant());
        self.work.is_behind()
            && job.due > Some(AT_ONCE)
            && loaded.zip(own).is_some_and(|(loaded, own)| !self.fleet.prefers(own, &job.id.key, &loaded.definition))
    }

    fn do_chores(&mut self, chores: Vec<Write>) {
        if !chores.is_empty() && !self.pending.values().any(|purpose| matches!(purpose, Purpose::Chores(_))) {
            let revokes = |write: &Write| {
                matches!(write.change, Change::Put(_)).then(|| HostId::from(write.change.id().key.as_str()))
            };
            let purpose = Purpose::Chores(chores.iter().map(revokes).collect());
            self.ask(Request::Commit(chores), purpose);
        }
    }

    /// Looks for this host's invitations, and for the records of dead holders. That repeats for as
    /// long as any names them, because a claim can land after its host died.
    fn sweep(&mut self, snapshot: &Snapshot) {
        let mut holders: Vec<String> = self.fleet.dead().iter().map(HostId::to_string).collect();
        if let Some((own, _)) = &self.lease {
            holders.extend(Some(own.as_invitee()).filter(|invitee| snapshot.holders.contains(invitee)));
            if self.now >= self.polling.next_own_sweep && snapshot.holders.iter().any(|holder| holder == own.as_str()) {
                self.polling.next_own_sweep = self.now + OWN_SWEEP_INTERVAL;
                holders.push(own.to_string());
            }
        }
        for holder in holders {
            if !self.pending.values().any(|purpose| matches!(purpose, Purpose::Sweep(asked) if *asked == holder)) {
                self.ask(
                    Request::Read(Read::Scan(Scan::Holder { holder: holder.clone(), limit: SWEEP_PAGE })),
                    Purpose::Sweep(holder),
                );
            }
        }
    }
}
