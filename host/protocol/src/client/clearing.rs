//! Deleting, or moving to another name, whatever is stored under a name that is no job.
//!
//! Each page is one write on condition of the name's tombstone, so no page lands twice, or after the name is a job again.
//! The same pages clear up what comes late, such as a message to a job that never existed.

use std::time::Duration;

use wasmcron_model::{
    Change, HistoryQuery, Item, Kind, Origin, Record, RecordId, Run, Scan, Status, Time, Version, Write,
};

use super::{Client, Connection, Result, Step};
use crate::stored::{
    Cursor, Envelope, JobRecord, Life, Message, Queue, Receipt, Sender, StoredJob, Tombstone, Waiting, address,
    address_of, decode, is_movable, job_of, readdress, schedule_key, state_id,
};
use crate::{Identity, Read, Refusal};

/// Entries and state may be large, and rows may be many.
const RECORD_PAGE: u32 = 64;
const ROW_PAGE: u32 = 256;
/// A page takes on nothing more once it is past this size.
pub(super) const PAGE_BYTES: usize = 256 << 10;

/// The items of one page, and the tombstone as they leave it.
struct Page<'a> {
    namespace: &'a str,
    tombstone: Tombstone,
    items: Vec<Item>,
    bytes: usize,
    limit: usize,
}

impl<C: Connection> Client<C> {
    pub(super) async fn clear_page(
        &self,
        name: &str,
        expect: Option<Version>,
        tombstone: Tombstone,
        now: Time,
        limit: usize,
    ) -> Result<Step, C> {
        let (was_clearing, is_renamed) = (tombstone.clearing, tombstone.renamed_to.is_some());
        let mut page = Page { namespace: &self.namespace, tombstone, items: Vec::new(), bytes: 0, limit };
        let keyed: &[Kind] = &[Kind::Schedule, Kind::Run, Kind::Inbox];
        let own: &[Kind] = match (was_clearing, is_renamed) {
            (false, _) => &[Kind::Inbox],
            // Run records go first, since an attempt can save and return through one. The revisions of a renamed job
            // stay, so that a host which still has one of them knows it for a leftover.
            (true, true) => &[Kind::Run, Kind::Inbox, Kind::State],
            (true, false) => &[Kind::Run, Kind::Inbox, Kind::State, Kind::Revision],
        };
        let keyed = keyed.iter().map(|kind| (kind, address(name, "").to_string()));
        for (kind, prefix) in keyed.chain(own.iter().map(|kind| (kind, format!("{name}/")))) {
            let scan = Scan::Prefix { kind: *kind, prefix, after: None, limit: RECORD_PAGE };
            let records = self.connection.read(Read::Scan(scan)).await?.records;
            let count = records.len();
            let taken = records.into_iter().map_while(|record| page.has_room().then(|| page.take(record, now))).count();
            if count > 0 {
                // An entry and the message that announces it must both be gone before the name is free.
                page.tombstone.clearing |= taken < count || count >= RECORD_PAGE as usize;
                return self.write_page(name, expect, page).await;
            }
        }
        if !was_clearing {
            let lapsed = page.tombstone.announced_until.take_if(|until| !Tombstone::is_announced(*until, now));
            return if lapsed.is_some() { self.write_page(name, expect, page).await } else { Ok(Step::Finished) };
        }
        let query = HistoryQuery { job: Some(name.to_owned()), limit: ROW_PAGE, ..HistoryQuery::default() };
        let rows = self.connection.read(Read::History(query)).await?.rows;
        // A run that was enqueued since the scans must move together with its entry.
        if rows.iter().any(|row| row.status == Status::Waiting) {
            let scan = Scan::Prefix { kind: Kind::Inbox, prefix: format!("{name}/"), after: None, limit: 1 };
            if !self.connection.read(Read::Scan(scan)).await?.records.is_empty() {
                return Ok(Step::Taken);
            }
        }
        for row in rows {
            if page.has_room() {
                page.take_row(row);
            }
        }
        if page.items.is_empty() {
            (page.tombstone.clearing, page.tombstone.announced_until) = (false, Some(now + Tombstone::ANNOUNCE_FOR));
            if let Some(to) = &page.tombstone.renamed_to {
                // The new cursor takes over the old job's account before it can account for a slot itself.
                let account = Envelope::inherited(to, Cursor::default()).id();
                if !self.connection.read(Read::Get(vec![account])).await?.records.is_empty()
                    && let step @ (Step::Taken | Step::Blocked) = self.deliver_once(to, true).await?
                {
                    return Ok(step);
                }
                page.items = self.release_receiver(name, to).await?;
            }
        }
        self.write_page(name, expect, page).await
    }

    async fn write_page(&self, name: &str, expect: Option<Version>, page: Page<'_>) -> Result<Step, C> {
        let record = StoredJob::Tombstone(page.tombstone.into()).record(name, self.tokens().version());
        self.take_step(Write::new(expect, Change::Put(record), page.items)).await
    }

    /// Lets the job under the new name go to work. Nothing else writes its record while it receives.
    async fn release_receiver(&self, name: &str, to: &str) -> Result<Vec<Item>, C> {
        match self.get(JobRecord::id(to)).await? {
            Some((_, StoredJob::Job(job))) if matches!(&job.life, Life::Receiving { from, .. } if from == name) => {
                let write =
                    JobRecord { life: Life::Live, ..JobRecord::clone(&job) }.into_write(None, &mut self.tokens());
                Ok(write.items.into_iter().chain([Item::Record(write.change)]).collect())
            }
            _ => Ok(Vec::new()),
        }
    }
}

impl Page<'_> {
    fn has_room(&self) -> bool {
        self.bytes <= self.limit
    }

    fn push(&mut self, items: impl IntoIterator<Item = Item>) {
        for item in items {
            self.bytes += item.size();
            self.items.push(item);
        }
    }

    /// A record that cannot be read is deleted like one that has no further use.
    fn take(&mut self, record: Record, now: Time) {
        self.push([Item::Record(Change::Delete(record.id.clone()))]);
        let RecordId { kind, key } = &record.id;
        match (kind, self.tombstone.renamed_to.clone()) {
            (Kind::Inbox, _) if Envelope::is_id(&record.id) => {
                decode(&record).into_iter().for_each(|it| self.take_message(it, now))
            }
            (Kind::Inbox, _) if Queue::is_marker(&record.id) || JobRecord::is_change_id(&record.id) => {}
            (Kind::Inbox, _) => decode(&record).into_iter().for_each(|waiting| self.take_entry(waiting, now)),
            (Kind::State, Some(to)) => {
                let id = state_id(&to, key.split_once('/').map_or("", |(_, key)| key));
                self.push([Item::Record(Change::Put(Record { id, ..record }))]);
            }
            _ => {}
        }
    }

    fn take_message(&mut self, envelope: Envelope, now: Time) {
        match (&envelope.message, &self.tombstone.renamed_to) {
            (Message::Subscribe { job, wanted }, _) => {
                self.tombstone.dependents.retain(|dependent| dependent != job);
                self.tombstone.dependents.extend(wanted.then(|| job.clone()));
            }
            (Message::Upstream { .. }, Some(_)) if self.tombstone.merged.is_some() => {}
            (
                Message::Upstream { .. }
                | Message::Relay { .. }
                | Message::Command { .. }
                | Message::Edit { .. }
                | Message::KeyedRows { .. },
                Some(to),
            ) => {
                self.push([Envelope { to: readdress(&envelope.to, to).into(), ..envelope }.item()]);
            }
            (Message::Command { sender: Some(Sender { receipt, .. }), .. } | Message::Edit { receipt, .. }, None) => {
                let refusal = Receipt::Refused(Refusal::NoSuchJob(job_of(&envelope.to).to_string()));
                self.push([Item::Record(Change::Put(refusal.record(*receipt, now)))]);
            }
            _ => {}
        }
    }

    /// A waiting run joins the pending queue of the new name, as if it had been enqueued there.
    fn take_entry(&mut self, waiting: Waiting, now: Time) {
        // The page must lose if a `replace` has moved the run since it was read.
        self.push(is_movable(waiting.row()).then(|| Item::Consume(waiting.id())));
        let (row, is_follower) = (waiting.row(), matches!(&waiting, Waiting::Pending(run) if run.is_follower));
        // Since a job has had the new name, it has made its own runs for slots and for what succeeded upstream.
        let is_doubled = (row.origin != Origin::Trigger || is_follower)
            && schedule_key(row).is_none()
            && row.attempts.is_empty()
            && self.tombstone.merged.is_some_and(|since| row.slot > since);
        let Some(to) = self.tombstone.renamed_to.clone().filter(|_| !is_doubled) else {
            return self.push([Item::Forget { job: row.job.clone(), run: row.id.clone() }]);
        };
        let mut waiting = if let Waiting::Admitted(run) = waiting { Waiting::Pending(run) } else { waiting };
        if let (Waiting::Slots { row, schedule, .. }, Some(since)) = (&mut waiting, self.tombstone.merged)
            && row.key.is_none()
            && let Some(own) = schedule.slots(row.slot - Duration::from_micros(1), since.min(row.last_slot))
        {
            (row.last_slot, row.count) = (own.last, own.count);
        }
        if let Waiting::Slots { row, queued_by: queued_by @ None, .. } = &mut waiting
            && self.tombstone.merged.is_some()
        {
            let incarnation = self.tombstone.incarnation.wrapping_sub(1);
            *queued_by = Some(Identity::new(self.namespace, &address_of(row), incarnation));
        }
        let row = waiting.row_mut();
        row.job = to;
        // A slot that is due at its very instant counts as an overlap, and only the cursor can keep that count.
        if row.origin == Origin::Schedule && row.due == Some(row.slot) {
            row.due = Some(row.slot + Duration::from_micros(1));
        }
        self.push(waiting.items());
        self.push(Envelope::added([waiting.row()], now).map(|added| added.item()));
    }

    fn take_row(&mut self, row: Run) {
        self.push([match self.tombstone.renamed_to.clone() {
            Some(job) => Item::History(Run { job, ..row }),
            None => Item::Forget { job: row.job, run: row.id },
        }]);
    }
}
