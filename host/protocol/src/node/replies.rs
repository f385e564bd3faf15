//! What a node learns from the store's replies.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use wasmcron_model::{Name, Record, RecordId};

use super::entry::{Activity, Entry, Freshness, Known, KnownJob, Reservation};
use super::plan::Staged;
use super::{Effect, Full, Node, Notice, Purpose, Refresh, Reply, Request, RequestId, SaveError, Verdict, YIELD_FOR};
use crate::Found;
use crate::job::Inbox;
use crate::stored::{JobRecord, RevisionRecord, StoredJob, Unreadable, decode};
use crate::write_limit::WriteLimit;

/// How long a host waits before it offers a full store another ordinary write.
const FULL_RETRY: Duration = Duration::from_secs(1);
const FULL_SEARCH: Duration = Duration::from_secs(5);
/// A store that has not been full for this long has recovered.
const FULL_FORGOTTEN: Duration = Duration::from_secs(60);

impl Node {
    /// A reply of the wrong shape counts as none.
    pub(super) fn replied(&mut self, request: RequestId, reply: Option<Reply>) {
        let Some(purpose) = self.pending.remove(&request) else { return };
        if matches!(purpose, Purpose::Commit(_) | Purpose::Get(_) | Purpose::Inbox(..) | Purpose::Parents(_)) {
            self.backoff.record(reply.is_some(), self.now);
        }
        if matches!(purpose, Purpose::Commit(_) | Purpose::Probe) {
            self.health.note_commit(reply.is_some(), self.now);
        }
        if let Purpose::Get(refreshes) = &purpose {
            refreshes.iter().for_each(|refresh| self.note_request(&refresh.id, reply.is_some()));
        }
        match (purpose, reply) {
            (Purpose::Poll { sent }, Some(Reply::Snapshot(snapshot, wall))) => {
                self.polled(request, sent, snapshot, wall)
            }
            (Purpose::Poll { .. }, _) => self.polling.failed(self.now),
            (Purpose::Commit(staged), Some(Reply::Verdicts(verdicts))) if verdicts.len() == staged.len() => {
                staged.into_iter().zip(verdicts).for_each(|(staged, verdict)| self.committed(staged, Some(verdict)));
            }
            (Purpose::Commit(staged), _) => staged.into_iter().for_each(|staged| self.committed(staged, None)),
            (Purpose::Get(refreshes), Some(Reply::Found(Found { records, .. }))) => {
                let found = records.iter().map(|record| (&record.id, record)).collect();
                refreshes.into_iter().for_each(|refresh| self.refreshed(refresh, &found));
            }
            (Purpose::Get(refreshes), _) => {
                for Refresh { id, .. } in &refreshes {
                    self.stop_awaiting(id);
                    self.forget(id, Freshness::AllStale);
                }
            }
            (Purpose::Inbox(id, inbox), Some(Reply::Found(found))) => self.learn_inbox(id, inbox, found),
            (Purpose::Inbox(id, inbox), _) => {
                self.stop_awaiting(&id);
                let entry = self.touch(&id);
                (entry.activity, entry.has_messages) = (Activity::Idle, entry.has_messages || inbox.reads_messages());
                entry.page_sizes.halve();
            }
            (Purpose::Sweep(_), Some(Reply::Found(Found { records, .. }))) => {
                records.iter().for_each(|record| self.overhear(request, record));
            }
            (Purpose::CatalogRoots, Some(Reply::Found(found))) => self.read_catalog_roots(&found.records),
            (Purpose::CatalogPages(catalogs), Some(Reply::Found(found))) => {
                self.read_catalog_pages(catalogs, &found.records)
            }
            (Purpose::Chores(revoked), Some(Reply::Verdicts(verdicts))) => {
                let revoked = revoked
                    .into_iter()
                    .zip(verdicts)
                    .filter_map(|(host, verdict)| host.filter(|_| verdict == Verdict::Won));
                for host in revoked {
                    self.effects.push(Effect::Notice(Notice::Revoked { host }));
                    self.poll_at_once();
                }
            }
            (Purpose::Parents(names), Some(Reply::Found(found))) => self.learn_parents(names, &found),
            (Purpose::Parked(_), Some(Reply::Found(found))) => self.learn_parked(request, &found.records),
            (Purpose::Backlog, Some(Reply::Snapshot(snapshot, _))) => self.learn_backlog(request, Some(&snapshot)),
            (Purpose::Backlog, _) => self.learn_backlog(request, None),
            // The next poll asks again.
            (
                Purpose::Sweep(_)
                | Purpose::CatalogRoots
                | Purpose::CatalogPages(_)
                | Purpose::Chores(_)
                | Purpose::Spare
                | Purpose::Parents(_)
                | Purpose::Parked(_)
                | Purpose::Report
                | Purpose::Probe,
                _,
            ) => {}
        }
    }

    /// `verdict` is `None` when the reply was lost.
    fn committed(&mut self, mut staged: Staged, verdict: Option<Verdict>) {
        self.reserved -= staged.reserved;
        let id = staged.id.clone();
        self.note_request(&id, verdict.is_some());
        match &verdict {
            Some(Verdict::Rejected(reason)) => self.rejected(&staged, reason),
            Some(Verdict::Full) => self.found_full(&staged),
            _ => {}
        }
        if verdict != Some(Verdict::Won) {
            self.return_alone(std::mem::take(&mut staged.returned));
        }
        let Some(after) = staged.after else {
            // A write to a job's record starts nothing, so reading again is all that any outcome needs.
            if verdict == Some(Verdict::Won) {
                self.effects.extend(staged.notices.into_iter().map(Effect::Notice));
                staged.recipients.iter().for_each(|job| self.touch(job).has_messages = true);
                // A dependent's subscription may be waiting, and must come before the first run ends.
                self.poll_at_once();
            }
            return self.forget(&id, Freshness::AllStale);
        };
        let (yields_until, entry) = (self.now + YIELD_FOR, self.touch(&id));
        // A write that the store did not take moves no version, so an earlier one that is in doubt stays so.
        let settles =
            |verdict: &Verdict| !entry.activity.is_in_doubt() || matches!(verdict, Verdict::Won | Verdict::Lost);
        let won = verdict.filter(settles).map(|verdict| verdict == Verdict::Won);
        entry.activity = if won.is_some() { Activity::Idle } else { Activity::InDoubt };
        entry.has_messages |= staged.contents.has_messages && won != Some(true);
        let Some(won) = won else { return };
        entry.wrote_last = won;
        entry.yields_until = if staged.drains && !won { yields_until } else { entry.yields_until };
        entry.reservation = if !won && staged.reserved > 0 { Reservation::Wanted } else { Reservation::None };
        let adopts = entry.job_record().zip(entry.cursor()).is_some_and(|(job, it)| job.generation != it.generation);

        // The version has moved, so no earlier write can land now, and reading settles their claims.
        let mut children = BTreeSet::from_iter(std::mem::take(&mut entry.children));
        if won {
            entry.limit.grow();
            staged.returned.iter().for_each(|record| self.know(record, Known::Missing));
            for (record, version) in staged.children {
                let child = record.id();
                children.remove(&child);
                self.touch(&child).activity = Activity::Idle;
                self.know(&child, Known::Run(version, Box::new(record)));
            }
            if let Some((attempt, count)) = staged.saves {
                self.saved(&id, attempt, count, Ok(()));
            }
            staged.recipients.iter().for_each(|job| self.touch(job).has_messages = true);
            self.effects.extend(staged.notices.into_iter().map(Effect::Notice));
            self.effects.extend(staged.prune.map(Effect::Prune));
            self.borrowed(&id.key, staged.borrows);
            if let (Some(rows), Known::Cursor(_, cursor)) = (&staged.closed, &after) {
                self.note_rows(&id.key, rows, cursor.last_success);
            }
            self.know(&id, after);
        } else {
            self.forget(&id, if adopts { Freshness::AllStale } else { Freshness::Stale });
        }
        children.iter().for_each(|child| self.forget(child, Freshness::Stale));
    }

    fn found_full(&mut self, staged: &Staged) {
        let (time, now) = (self.time(), self.now);
        if staged.uses_reserve {
            self.touch(&staged.id).limit = WriteLimit::Held { until: time + FULL_RETRY };
        }
        let earlier = self.full.filter(|full| now < full.until + FULL_FORGOTTEN);
        let searched = earlier.map(|full| full.searched).filter(|searched| now < *searched + FULL_SEARCH);
        let since = earlier.map_or(time, |full| full.since);
        self.full = Some(Full { since, until: now + FULL_RETRY, searched: searched.unwrap_or(now) });
        if searched.is_none() {
            self.touch_all();
        }
    }

    /// Makes the next write smaller. Once that cannot be done, the one thing that this write carried is at fault.
    fn rejected(&mut self, staged: &Staged, reason: &str) {
        let (id, time) = (&staged.id, self.time());
        let limit = &mut self.touch(id).limit;
        let was_smallest = limit.bytes() == 0;
        match staged.saves {
            Some((attempt, 1)) if was_smallest => self.saved(id, attempt, 1, Err(SaveError::Rejected(reason.into()))),
            _ => limit.shrink(&staged.contents, reason, time),
        }
        if was_smallest {
            self.effects.push(Effect::Notice(Notice::Rejected { record: id.clone(), reason: reason.into() }));
        }
    }

    /// Only a read that is sent from now on can tell what the record holds.
    fn forget(&mut self, id: &RecordId, freshness: Freshness) {
        let last_request = self.last_request;
        let entry = self.touch(id);
        (entry.activity, entry.learned) = (Activity::Idle, last_request);
        entry.outdate(freshness);
    }

    /// Takes in a record that a poll or a sweep came across, unless the host knows better.
    pub(super) fn overhear(&mut self, request: RequestId, record: &Record) {
        self.cache.get_or(&record.id, Entry::default);
        let entry = self.touch(&record.id);
        if entry.activity == Activity::Idle && request > entry.learned {
            self.learn(&record.id, Some(record));
        }
    }

    fn refreshed(&mut self, Refresh { id, job }: Refresh, found: &BTreeMap<&RecordId, &Record>) {
        self.touch(&id).activity = Activity::Idle;
        match job.map_or(Ok(()), |own_revision| self.learn_job(&id, own_revision, found)) {
            Ok(()) => self.learn(&id, found.get(&id).copied()),
            Err(unreadable) => {
                self.report(unreadable);
                self.know(&id, Known::Unreadable);
            }
        }
    }

    fn learn_job(
        &mut self,
        id: &RecordId,
        own_revision: Option<Name>,
        found: &BTreeMap<&RecordId, &Record>,
    ) -> Result<(), Unreadable> {
        let record = found.get(&JobRecord::id(&id.key));
        let revision = own_revision.as_ref().and_then(|revision| found.get(&RevisionRecord::id(&id.key, revision)));
        let mut known = KnownJob {
            version: record.map(|record| record.version),
            stored: None,
            // Any revision that has a record has been current, even if that record is damaged.
            own_place: revision.map(|record| decode(record).map_or(0, |revision: RevisionRecord| revision.place)),
            own_revision,
            cursor: found.get(id).map(|cursor| cursor.version),
            learned: self.last_request,
        };
        let stored = record.map(|record| decode::<StoredJob>(record)).transpose();
        known.stored = stored.clone().unwrap_or_default();
        let result = stored.map(drop);
        // The host's own copy of the definition serves both, which saves memory and compares at once.
        if let (Some(StoredJob::Job(job)), Some(loaded)) = (&mut known.stored, self.registry.get(&id.key))
            && job.definition == loaded.definition
        {
            Arc::make_mut(job).definition = loaded.definition.clone();
        }
        let (refreshed, entry) = (self.refreshed, self.touch(id));
        let went_back =
            entry.job.as_ref().is_some_and(|earlier| earlier.learned > refreshed && known.went_back_from(earlier));
        entry.job = Some(Box::new(known));
        if went_back && result.is_ok() {
            self.lost_writes();
        }
        result
    }

    fn lost_writes(&mut self) {
        self.effects.push(Effect::Notice(Notice::LostWrites));
        self.reread_all();
    }

    fn learn(&mut self, id: &RecordId, record: Option<&Record>) {
        let refreshed = self.refreshed;
        let entry = self.touch(id);
        entry.wrote_last &= entry.known.version() == record.map(|record| record.version);
        let known = match record {
            Some(record) if entry.known.version() == Some(record.version) => Ok(std::mem::take(&mut entry.known)),
            Some(record) => Known::decode(record).map(|known| entry.with_shared_schedule(known)),
            None => Ok(Known::Missing),
        };
        // What was learned before the last fresh start is no evidence of a further loss.
        let went_back =
            entry.learned > refreshed && known.as_ref().is_ok_and(|known| known.went_back_from(&entry.known));
        let known = known.unwrap_or_else(|unreadable| {
            self.report(unreadable);
            Known::Unreadable
        });
        if went_back {
            self.lost_writes();
        }
        self.know(id, known);
    }

    /// Sets what a record is known to hold, now that no write to it is in doubt.
    fn know(&mut self, id: &RecordId, known: Known) {
        // The catalog of an earlier incarnation is not the one that the lease points to.
        if let Known::Catalog(_, root) = &known
            && self.follows(id)
        {
            self.effects.push(Effect::Advertise(root.hash().into()));
        }
        if let Known::Cursor(_, cursor) = &known {
            self.interrupt_detached(&id.key, cursor);
        }
        let (last_request, at) = (self.last_request, self.time());
        let entry = self.touch(id);
        entry.has_messages |= entry.inbox.take().is_some_and(|inbox| inbox.messages() > 0);
        (entry.known, entry.learned, entry.learned_at) = (known, last_request, at);
        self.start_granted(id);
        self.review_attempts(id);
    }

    /// Asks for what the inbox still needs, or hands it to the cursor's entry.
    pub(super) fn read_on(&mut self, id: RecordId, mut inbox: Box<Inbox>) {
        if let Some(read) = inbox.next_read() {
            return self.ask(Request::Read(read), Purpose::Inbox(id, inbox));
        }
        let entry = self.touch(&id);
        entry.has_messages |= inbox.has_more;
        (entry.activity, entry.page_sizes, entry.inbox) = (Activity::Idle, inbox.sizes, Some(inbox));
    }

    fn learn_inbox(&mut self, id: RecordId, mut inbox: Box<Inbox>, found: Found) {
        let Err(unreadable) = inbox.learn(found) else { return self.read_on(id, inbox) };
        // The entry is left for the next poll to bring up, since planning it now would only read the same again.
        let entry = self.cache.get_or(&id, Entry::default);
        entry.activity = Activity::Idle;
        self.reserved -= usize::from(std::mem::take(&mut entry.reservation) == Reservation::Kept);
        self.stop_awaiting(&id);
        self.report(unreadable);
    }

    pub(super) fn report(&mut self, unreadable: Unreadable) {
        if self.reported_unreadable.insert(unreadable.id.clone()) {
            self.effects.push(Effect::Notice(Notice::Unreadable(unreadable)));
        }
    }
}
