//! What a host does about a job's cursor: which parts of a transaction are its to do.

use std::sync::Arc;

use wasmcron_model::{Change, Item, RecordId, Time, Version};

use super::definition::RECHECK;
use super::{Plan, Staged};
use crate::ids::spread;
use crate::job::{Claimant, Hosting, Inbox, Proposal, Transaction, Wanted};
use crate::node::entry::{Claim, Entry, Freshness, Known};
use crate::node::pace::INTERVAL;
use crate::node::registry::Standing;
use crate::node::{Effect, Node, YIELD_FOR};
use crate::stored::{Cursor, JobRecord, OVERDUE_AFTER, RunRecord, earliest};
use crate::write_limit::Contents;

impl Node {
    pub(super) fn plan_cursor(&mut self, id: &RecordId, entry: &mut Entry) -> Plan {
        let (Some(job), Known::Cursor(version, cursor)) = (entry.job_record().cloned(), &entry.known) else {
            return Plan::Nothing;
        };
        let (job, version, cursor) = (&job, *version, &**cursor);
        if entry.activity.is_in_doubt() && cursor.generation != job.generation {
            // An adoption can lose without the version having moved, so it would not settle the doubt.
            let (cursor, version) =
                (Cursor { serial: cursor.serial.wrapping_add(1), ..cursor.clone() }, self.tokens.version());
            let change = Change::Put(cursor.record(job, version, self.time()));
            return Staged::new(id, Some(Known::Cursor(version, Box::new(cursor)))).write(entry, change, Vec::new());
        }
        if self.is_store_full() {
            return self.plan_for_room(id, entry, job, version);
        }
        if let Some(inbox) = entry.inbox.take_if(|inbox| inbox.is_newer_than(cursor)) {
            entry.has_messages |= inbox.messages() > 0;
            entry.yields_until = if inbox.is_long() { self.now + YIELD_FOR } else { entry.yields_until };
            return Plan::Read(Freshness::Stale);
        }
        if cursor.rewound.is_some() && self.claimant().is_some() {
            self.effects.push(Effect::Maintain(id.key.clone()));
        }

        let ((_, saves), loans) = (entry.next_saves(), self.loans(job, entry));
        let transaction =
            Transaction::new(job, cursor, &self.pauses, self.time()).with_poll_delay(self.pace.poll_delay());
        let mut transaction = transaction.within(entry.limit.clone(), saves);
        let messages = entry.inbox.as_ref().map_or(0, |inbox| inbox.messages());
        let (has_read, drains) = (entry.inbox.is_some(), entry.inbox.as_ref().is_some_and(|inbox| inbox.is_long()));
        let delivered = entry.inbox.take().map_or(0, |inbox| transaction.read_inbox(*inbox));
        // A host that doubts the clock leaves messages to the others, since its own time may be the wrong one.
        let takes_messages = entry.limit.takes_messages() && !self.clock.is_doubted();
        entry.has_messages = (entry.has_messages || delivered < messages) && takes_messages;
        let mut notice = None;
        if let Some(closing) = self.closing(entry).filter(|_| !transaction.is_full()) {
            transaction.end_inline(closing.ending, closing.at);
            notice = closing.notice;
        }
        // Ends wait for the reads that are due and share their write, or a stream of ends would crowd those out.
        let may_read = self.now >= entry.yields_until;
        let will_read = || {
            let may_start = self.room() > 0 && cursor.next_start(job).is_some_and(|due| due <= self.time());
            may_read && !has_read && (entry.has_messages || may_start)
        };
        let returned = if !entry.returning.is_empty() && entry.takes_returns() && !will_read() {
            self.take_returns(&mut entry.returning, &mut transaction)
        } else {
            Vec::new()
        };
        // The smallest write carries one thing, so that a rejection tells what is at fault.
        let takes_more = entry.limit.bytes() > 0 || (saves == 0 && !transaction.is_changed());
        let own = self.claimant().filter(|_| takes_more);
        let is_ahead = self.clock.is_far_ahead(cursor.clock, self.now);
        entry.ahead_since = entry.ahead_since.or(Some(self.last_request)).filter(|_| is_ahead);
        if is_ahead && own.is_some() && self.is_clock_confirmed(entry) {
            transaction.rewind();
        }
        let is_keyed = job.parent.is_some();
        let hosting = own.filter(|_| !is_keyed).and_then(|_| self.hosting(job)).filter(|_| job.is_live());
        hosting.into_iter().for_each(|hosting| transaction.note_hosting(hosting));

        let host = own.filter(|_| self.is_eligible(job) && (!is_keyed || self.knows_parent(&id.key)));
        let preferred = host.is_some_and(|host| self.fleet.prefers(host, &id.key, &job.definition));
        let starter = host.filter(|_| !self.pauses.is_paused());
        let room = starter.map_or(0, |_| self.room_at(&id.key, job.policy(), entry));
        let parks = is_keyed && takes_more && self.parks(job, cursor);
        // Other hosts act only on what they have seen to be overdue, not on an old copy.
        let is_my_turn = |due: Option<Time>| {
            due.is_some_and(|due| if preferred { due <= self.time() } else { due + OVERDUE_AFTER <= entry.learned_at })
        };
        // A full host leaves a slot that could start to a host with room.
        let is_paused = job.pauses.is_paused() || self.pauses.is_paused();
        let has_room = if is_keyed { room > 0 || parks } else { self.room() > 0 };
        let can_settle_slot = has_room || is_paused || !transaction.cursor().admits(job);
        let is_my_slot = host.is_some() && is_my_turn(transaction.cursor().next_slot_due(job));
        if is_my_slot && can_settle_slot {
            transaction.account();
        }
        loans.held.iter().filter(|_| takes_more).for_each(|(host, permits)| transaction.note_loan(host, *permits));
        let mut borrows = 0;
        if let Some(host) = starter {
            let fleet = || self.fleet.candidates(host, self.running.len() as u32, job.job_name(), &job.definition);
            let claimant = Claimant { host, room, fleet: &fleet };
            // Where permits are short, the job's own runs and its keyed ones have equal chances to go first.
            if loans.wanted > 0 && spread("", cursor.serial).is_multiple_of(2) {
                borrows = transaction.lend(host, loans.wanted);
            }
            transaction.claim(claimant);
            if loans.wanted > borrows && !transaction.to_read(room).has_runs() {
                borrows += transaction.lend(host, loans.wanted - borrows);
            }
            if parks {
                transaction.wait_inline(&claimant);
            }
        }
        if is_keyed && takes_more {
            transaction.park(parks);
        }
        if own.is_some() && (transaction.is_changed() || is_my_turn(transaction.cursor().prune_overdue(job))) {
            transaction.prune(!self.clock.has_just_leapt(self.now));
        }
        let wanted = transaction.to_read(room);

        if transaction.is_changed() || borrows > 0 || entry.activity.is_in_doubt() {
            let closed = is_keyed.then(|| Box::new(transaction.take_rows()));
            let proposal = transaction.propose(version, &mut self.tokens);
            if is_keyed && proposal.detached.iter().any(|record| record.invitation.is_some()) {
                self.pass_permits_on(&id.key);
            }
            let (write, mut staged) = self.stage_proposal(id, cursor, proposal);
            (staged.borrows, staged.closed) = (borrows, closed);
            // Room is kept for the run that the queue will show, or a job of lower priority would take it meanwhile.
            (staged.reserved, staged.contents.has_messages) = (wanted.has_runs().into(), delivered > 0);
            (staged.returned, staged.drains) = (returned, drains);
            staged.notices.splice(..0, notice);
            return Plan::Write(Box::new(write), Box::new(staged));
        }
        if entry.has_saves() {
            let change = Change::Put(cursor.record(job, version, self.time()));
            return Staged::new(id, Some(entry.known.clone())).write(entry, change, Vec::new());
        }
        if may_read && (entry.has_messages || wanted.has_runs()) {
            let due_by = (room > 0 && job.may_start_runs()).then(|| self.time());
            let wanted = Wanted { messages: entry.has_messages, due_by, ..wanted };
            return Plan::ReadInbox(Box::new(Inbox::new(Arc::clone(job), wanted, entry.page_sizes)), wanted.has_runs());
        }
        if is_keyed {
            let wants_room = starter.is_some() && room == 0 && job.may_start_runs() && !cursor.is_parked();
            let is_due = is_my_slot || cursor.next_start(job).is_some_and(|due| due <= self.time());
            let wakes = [cursor.next_slot_due(job), cursor.next_start(job)].map(|due| due.filter(|_| preferred));
            self.wait_keyed(id, entry, wakes, wants_room && is_due, is_ahead);
            return Plan::Nothing;
        }
        let may_be_replaced = !job.is_live() && self.follows(id);
        let recheck = (may_be_replaced || self.is_preferred_standby(job)).then(|| entry.learned_at + RECHECK);
        if recheck.is_some_and(|due| due <= self.time()) {
            return Plan::Read(Freshness::Stale);
        }
        let wake = earliest([cursor.wake(job).filter(|_| preferred), recheck]);
        let is_due = |due: Option<Time>| due.is_some_and(|due| due <= self.time());
        let wants_room = starter.is_some() && (is_due(wake) || is_due(cursor.next_start(job)));
        // A run that is due but cannot start must not make the preferred host sleep through the next slot.
        let wake = wake.filter(|wake| *wake > self.time()).or_else(|| cursor.next_slot_due(job).filter(|_| preferred));
        let awaits_poll = is_ahead || (hosting == Some(Hosting::OtherRevision) && self.is_newcomer(job));
        let wake = earliest([wake.filter(|wake| *wake > self.time()), awaits_poll.then(|| self.time() + INTERVAL)]);
        let wake = earliest([wake, loans.wake(job, cursor).filter(|wake| *wake > self.time())]);
        self.wait(id, entry, wake, wants_room);
        Plan::Nothing
    }

    /// A full store takes only what helps to empty it: a change of the job's limits, and the announcement of a pruning.
    fn plan_for_room(&mut self, id: &RecordId, entry: &mut Entry, job: &JobRecord, version: Version) -> Plan {
        let (Known::Cursor(_, cursor), Some(full)) = (&entry.known, self.full) else { return Plan::Nothing };
        let mut transaction = Transaction::new(job, cursor, &self.pauses, self.time());
        if self.claimant().is_some() {
            transaction.prune_to_make_room(full.since);
        }
        if transaction.is_changed() || entry.activity.is_in_doubt() {
            let proposal = transaction.propose(version, &mut self.tokens);
            let (write, staged) = self.stage_proposal(id, cursor, proposal);
            return Plan::Write(Box::new(write), Box::new(staged));
        }
        self.wait_for_store(id, entry)
    }

    fn stage_proposal(&self, id: &RecordId, before: &Cursor, proposal: Proposal) -> (wasmcron_model::Write, Staged) {
        let Proposal { write, cursor, version, detached, prune, notices } = proposal;
        let is_new = |claim: &Claim| before.run.as_ref().is_none_or(|before| !claim.is_of(before));
        let is_mine = |record: &RunRecord| {
            record.invitation.as_ref().is_none_or(|invited| Some(&invited.host) == self.claimant())
        };
        let result_of = write.items.iter().find_map(|item| match item {
            Item::History(row) if row.result.is_some() => Some(row.id.clone()),
            _ => None,
        });
        let staged = Staged {
            claim: cursor.run.as_deref().and_then(Claim::of).filter(is_new),
            children: detached.into_iter().filter(is_mine).map(|record| (record, version)).collect(),
            contents: Contents { result_of, ..Contents::default() },
            prune,
            notices,
            ..Staged::new(id, Some(Known::Cursor(version, cursor)))
        };
        (write, staged)
    }

    /// Whether a cursor that is ahead of this host's clock shows that the clock was corrected. Otherwise the store's clock
    /// has jumped forward since this host last read it, or another host keeps another time.
    fn is_clock_confirmed(&self, entry: &Entry) -> bool {
        entry.ahead_since.is_some_and(|since| self.polling.answered > since)
            && self.fleet.live_renewals().all(|renewed| !self.clock.is_far_ahead(renewed, self.now))
    }

    fn is_newcomer(&self, job: &JobRecord) -> bool {
        self.registry.get(&job.name).is_some_and(|loaded| matches!(loaded.standing, Standing::Newcomer { .. }))
    }

    /// Whether this host would be the preferred one if its revision came back. No poll need tell it so: another host may
    /// take each overdue slot first, and all of them would start late.
    fn is_preferred_standby(&self, job: &JobRecord) -> bool {
        let loaded = self.registry.get(&job.name).filter(|loaded| loaded.standing.stands_by());
        loaded
            .zip(self.claimant())
            .is_some_and(|(loaded, host)| self.fleet.prefers(host, &job.name, &loaded.definition))
    }
}
