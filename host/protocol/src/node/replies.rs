//! What a node learns from the store's replies.

use std::collections::BTreeMap;

use wasmcron_model::{Record, RecordId, Time};

use super::cell::{Cell, Known};
use super::plan::Staged;
use super::{Command, Node, Notice, Purpose, Reading, Reply, Request, RequestId, SaveError, Verdict};
use crate::Inbox;
use crate::stored::{Lane, Unreadable};

impl Node {
    /// A reply of the wrong shape counts as none.
    pub(super) fn replied(&mut self, request: RequestId, reply: Option<Reply>) {
        let Some(purpose) = self.pending.remove(&request) else { return };
        if matches!(purpose, Purpose::Commit(_) | Purpose::Get(_) | Purpose::Inbox(_)) {
            self.backoff.record(reply.is_some(), self.now);
        }
        if matches!(purpose, Purpose::Commit(_) | Purpose::Probe) {
            self.health.note_commit(reply.is_some(), self.now);
        }
        if let Purpose::Get(ids) = &purpose {
            ids.iter().for_each(|id| self.note_request(id, reply.is_some()));
        }
        match (purpose, reply) {
            (Purpose::Poll { sent }, Some(Reply::Snapshot(snapshot))) => self.polled(request, sent, snapshot),
            (Purpose::Poll { .. }, _) => self.polling.failed(self.now),
            (Purpose::Commit(staged), Some(Reply::Verdicts(verdicts))) if verdicts.len() == staged.len() => {
                staged.into_iter().zip(verdicts).for_each(|(staged, verdict)| self.committed(staged, Some(verdict)));
            }
            (Purpose::Commit(staged), _) => staged.into_iter().for_each(|staged| self.committed(staged, None)),
            (Purpose::Get(ids), Some(Reply::Records(records))) => {
                let found: BTreeMap<&RecordId, &Record> = records.iter().map(|record| (&record.id, record)).collect();
                for id in &ids {
                    self.touch(id).busy = false;
                    self.learn(id, found.get(id).copied(), self.time());
                }
            }
            (Purpose::Get(ids), _) => ids.iter().for_each(|id| self.forget(id)),
            (Purpose::Inbox(reading), Some(Reply::Records(records))) => self.read_inbox(reading, &records),
            (Purpose::Inbox(reading), _) => {
                let cell = self.touch(&reading.job);
                (cell.busy, cell.has_mail) = (false, cell.has_mail || reading.lane == Lane::Admitted);
                cell.resize_page(reading.lane, None);
            }
            (Purpose::Sweep(_), Some(Reply::Records(records))) => {
                records.iter().for_each(|record| self.overhear(request, record, self.time()));
            }
            (Purpose::Catalogs, Some(Reply::Records(records))) => {
                records.iter().for_each(|record| self.fleet.read_catalog(record));
                self.regroup();
            }
            (Purpose::Chores(revoked), Some(Reply::Verdicts(verdicts))) => {
                let revoked = revoked
                    .into_iter()
                    .zip(verdicts)
                    .filter_map(|(host, verdict)| host.filter(|_| verdict == Verdict::Won));
                for host in revoked {
                    self.commands.push(Command::Notice(Notice::Revoked { host }));
                    self.polling.hurry();
                }
            }
            // The next poll asks again.
            (Purpose::Sweep(_) | Purpose::Catalogs | Purpose::Chores(_) | Purpose::Probe, _) => {}
        }
    }

    /// `verdict` is `None` when the reply was lost.
    fn committed(&mut self, staged: Staged, verdict: Option<Verdict>) {
        self.reserved -= staged.reserved;
        let id = staged.id.clone();
        self.note_request(&id, verdict.is_some());
        if let Some(Verdict::Rejected(reason)) = &verdict {
            self.rejected(&staged, reason);
        }
        let cell = self.touch(&id);
        // A rejected write moves no version, so an earlier one that is in doubt stays so.
        let settles = |verdict: &Verdict| !cell.doubt || !matches!(verdict, Verdict::Rejected(_));
        let won = verdict.filter(settles).map(|verdict| verdict == Verdict::Won);
        (cell.busy, cell.doubt) = (false, won.is_none());
        cell.has_mail |= staged.contents.has_mail && won != Some(true);
        let Some(won) = won else { return };
        cell.lost_start = !won && staged.reserved > 0;
        let is_new_job = matches!((&cell.known, &staged.after), (Known::Missing, Known::Job(..)));

        // The version has moved, so no earlier write can land now, and reading settles their claims.
        let mut children = std::mem::take(&mut cell.children);
        if won {
            cell.limit.grow();
            for (record, version) in staged.children {
                let child = record.id();
                children.retain(|other| *other != child);
                self.touch(&child).busy = false;
                self.know(&child, Known::Run(version, Box::new(record)), self.time());
            }
            if let Some((attempt, count)) = staged.saves {
                self.saved(&id, attempt, count, Ok(()));
            }
            if is_new_job {
                // A dependent's subscription may be waiting, and must come before the first run ends.
                self.polling.hurry();
            }
            staged.recipients.iter().for_each(|job| self.touch(job).has_mail = true);
            self.commands.extend(staged.notices.into_iter().map(Command::Notice));
            self.commands.extend(staged.prune.map(Command::Prune));
            self.know(&id, staged.after, self.time());
        } else {
            self.forget(&id);
        }
        children.iter().for_each(|child| self.forget(child));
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
            self.commands.push(Command::Notice(Notice::Rejected { record: id.clone(), reason: reason.into() }));
        }
    }

    /// Only a read that is sent from now on can tell what the record holds.
    fn forget(&mut self, id: &RecordId) {
        let last_request = self.last_request;
        let cell = self.touch(id);
        (cell.busy, cell.stale, cell.learned) = (false, true, last_request);
    }

    /// Takes in a record that a poll or a sweep came across, unless the host knows better.
    pub(super) fn overhear(&mut self, request: RequestId, record: &Record, at: Time) {
        let is_new = self.cells.get(&record.id).is_none();
        let cell = self.touch(&record.id);
        cell.stale &= !is_new;
        if !cell.busy && !cell.doubt && request > cell.learned {
            self.learn(&record.id, Some(record), at);
        }
    }

    fn learn(&mut self, id: &RecordId, record: Option<&Record>, at: Time) {
        let refreshed = self.refreshed;
        let cell = self.touch(id);
        let known = match record {
            Some(record) if cell.known.version() == Some(record.version) => Ok(std::mem::take(&mut cell.known)),
            Some(record) => Known::decode(record),
            None => Ok(Known::Missing),
        };
        // What was learned before the last fresh start is no evidence of a further loss.
        let went_back = cell.learned > refreshed && known.as_ref().is_ok_and(|known| known.went_back_from(&cell.known));
        let mut known = known.unwrap_or_else(|unreadable| {
            self.report(unreadable);
            Known::Unreadable
        });
        // One copy serves both, and compares at once.
        if let (Known::Job(_, job), Some(offer)) = (&mut known, self.offers.get(&id.key))
            && job.definition == offer.definition
        {
            job.definition = offer.definition.clone();
        }
        if went_back {
            self.commands.push(Command::Notice(Notice::LostWrites));
            self.reread_all();
        }
        self.know(id, known, at);
    }

    /// Sets what a record is known to hold, now that no write to it is in doubt.
    fn know(&mut self, id: &RecordId, known: Known, at: Time) {
        // The catalog of an earlier incarnation is not the one that the lease points to.
        if let Known::Catalog(_, hash) = &known
            && self.follows(id)
        {
            self.commands.push(Command::Advertise(hash.clone()));
        }
        if let Known::Job(_, job) = &known
            && let Some(serial) = job.flow.replacing
        {
            self.replace(&job.name, serial);
        }
        let last_request = self.last_request;
        let cell = self.touch(id);
        (cell.known, cell.learned, cell.learned_at, cell.inbox) = (known, last_request, at, None);
        self.start_granted(id);
        self.review_attempts(id);
    }

    /// Takes in a page of the inbox, and goes on to the records that its messages refer to.
    fn read_inbox(&mut self, reading: Reading, records: &[Record]) {
        let inbox = match reading.so_far {
            None => {
                self.cells.get_or(&reading.job, Cell::default).resize_page(reading.lane, Some(records));
                Inbox::new(reading.lane, reading.letters, records).map(Box::new)
            }
            Some((mut inbox, asked)) => inbox.learn(&asked, records).map(|()| inbox),
        };
        let wanted = inbox.as_ref().map(|inbox| inbox.wanted(&self.settings.namespace)).unwrap_or_default();
        match inbox {
            Ok(inbox) if !wanted.is_empty() => {
                let reading = Reading { so_far: Some((inbox, wanted.clone())), ..reading };
                self.ask(Request::Get(wanted), Purpose::Inbox(reading));
            }
            Ok(inbox) => {
                let cell = self.touch(&reading.job);
                cell.has_mail |= inbox.is_all_mail();
                (cell.busy, cell.inbox) = (false, Some(inbox));
            }
            Err(unreadable) => {
                // Left for the next poll to bring up, or this would spin.
                let cell = self.cells.get_or(&reading.job, Cell::default);
                cell.busy = false;
                self.reserved -= std::mem::take(&mut cell.reserved);
                self.report(unreadable);
            }
        }
    }

    fn report(&mut self, unreadable: Unreadable) {
        if self.reported_unreadable.insert(unreadable.id.clone()) {
            self.commands.push(Command::Notice(Notice::Unreadable(unreadable)));
        }
    }
}
