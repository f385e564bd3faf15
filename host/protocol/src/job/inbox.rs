//! Reading a job's messages, the front of one of its queues, and all that the messages refer to.
//!
//! All of it is read after the job's cursor, so that the condition of the write vouches for it too.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use wasmcron_model::{HistoryQuery, Origin, Record, RecordId, Run, RunId, Status, Time};

use super::round_robin::{GroupQueue, GroupsPage};
use crate::stored::{
    Command, Cursor, Envelope, Group, JobRecord, Join, Message, Queue, Turn, Unreadable, Waiting, address_of, decode,
    is_movable,
};
use crate::{Found, Read};

/// About the most that is worth reading at once. One write does not consume more.
const PAGE_BYTES: usize = 1 << 20;
/// Pages are longer than this only while there is a backlog.
const SHORT_PAGE: u32 = 64;
const HISTORY_PAGE: u32 = 1_000;
/// Each group's queue takes a request of its own.
const MAX_GROUP_QUEUES: u32 = 64;
/// A page of messages ends once they name this many groups.
const MAX_GROUPS: usize = 1_000;

/// Ask for [`Inbox::next_read`] and give its answer to [`Inbox::learn`], until no read is left.
pub(crate) struct Inbox {
    job: Arc<JobRecord>,
    step: Step,
    wanted: Wanted,
    pub sizes: PageSizes,
    pub(super) envelopes: Vec<Envelope>,
    /// Whether messages are left beyond `envelopes`.
    pub has_more: bool,
    pub(super) page: Option<Page>,
    pub(super) groups: GroupsPage,
    /// How many runs are read of each group's queue.
    group_page: u32,
    /// The rows that the commands name, or that reach into a backfill's range.
    pub(super) rows: Vec<Run>,
    /// The queries that a backfill still needs, the next one last.
    queries: Vec<HistoryQuery>,
    pub(super) entries: Vec<Waiting>,
    pub(super) joins: BTreeMap<RecordId, Join>,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Wanted {
    pub messages: bool,
    pub queue: Option<Queue>,
    /// If a message announces a run that is due by then, and no other queue is wanted, the pending one is read.
    pub due_by: Option<Time>,
    /// The groups whose turn has come by then are read, with their queues.
    pub turns_by: Option<Time>,
    /// How many runs the write could start.
    pub starts: u32,
}

impl Wanted {
    pub fn has_runs(&self) -> bool {
        self.queue.is_some() || self.turns_by.is_some()
    }
}

/// How many records to read next of each queue, and of the messages.
#[derive(Clone, Copy)]
pub(crate) struct PageSizes([u32; 3]);

pub(super) struct Page {
    pub queue: Queue,
    pub waiting: Vec<Waiting>,
    pub more_follow: bool,
    /// From the queue's marker.
    serial: u64,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Step {
    Messages,
    Queue,
    Turns,
    GroupQueues,
    Rows,
    History,
    Records,
    /// The entries of runs that `replace` has moved.
    Moved,
    /// The rows of those that were still not found, since they may have moved again.
    Unmoved,
    Done,
}

impl Default for PageSizes {
    fn default() -> PageSizes {
        PageSizes([SHORT_PAGE; 3])
    }
}

impl PageSizes {
    const MESSAGES: usize = 2;

    /// A read that failed may have been too large.
    pub fn halve(&mut self) {
        self.0 = self.0.map(|size| size.div_ceil(2));
    }

    /// Fits the next page to the size of the records on this one, and tells whether this one was full.
    fn fit(&mut self, list: usize, page: &[Record]) -> bool {
        let bytes: usize = page.iter().map(|record| record.body.len()).sum();
        let fitting = if bytes == 0 { usize::MAX } else { (PAGE_BYTES * page.len()).div_ceil(bytes) };
        let is_full = page.len() >= self.0[list] as usize;
        let wanted = if is_full { Queue::PAGE } else { SHORT_PAGE.max(2 * page.len() as u32).min(Queue::PAGE) };
        self.0[list] = fitting.min(wanted as usize) as u32;
        is_full
    }
}

impl Inbox {
    pub fn new(job: Arc<JobRecord>, wanted: Wanted, mut sizes: PageSizes) -> Inbox {
        let pending = &mut sizes.0[Queue::Pending as usize];
        *pending = wanted.starts.max(SHORT_PAGE).min(*pending);
        let (envelopes, has_more, page, rows, queries, entries, joins) = Default::default();
        let (step, groups, group_page) = (Step::Messages, GroupsPage::default(), 0);
        Inbox { job, step, wanted, sizes, envelopes, has_more, page, groups, group_page, rows, queries, entries, joins }
    }

    pub fn messages(&self) -> usize {
        self.envelopes.len()
    }

    pub fn is_long(&self) -> bool {
        let queues = self.groups.queues.iter().flatten().map(|(_, queue)| queue.waiting.len());
        let pending = self.page.iter().filter(|page| page.queue == Queue::Pending).map(|page| page.waiting.len());
        self.envelopes.len().max(pending.chain(queues).sum()) > SHORT_PAGE as usize + 1
    }

    pub fn reads_messages(&self) -> bool {
        self.wanted.messages
    }

    /// Whether a later write than this cursor's had changed the queue or the groups when they were read.
    pub fn is_newer_than(&self, cursor: &Cursor) -> bool {
        self.page.as_ref().is_some_and(|page| page.serial > cursor.serial) || self.groups.serial > cursor.serial
    }

    pub fn next_read(&mut self) -> Option<Read> {
        loop {
            let (name, PageSizes(sizes)) = (&self.job.name, self.sizes);
            let (read, next) = match self.step {
                Step::Messages => {
                    let page = || Read::Scan(Envelope::first_page(name, sizes[PageSizes::MESSAGES]));
                    (self.wanted.messages.then(page), Step::Queue)
                }
                Step::Queue => {
                    let page = |queue: Queue| Read::Scan(queue.first_page(name, sizes[queue as usize]));
                    (self.wanted.queue.map(page), Step::Turns)
                }
                Step::Turns => {
                    let page = |_| Read::Scan(Turn::first(name, self.turns_to_take() as u32 + 1));
                    (self.wanted.turns_by.map(page), Step::GroupQueues)
                }
                Step::GroupQueues => {
                    let queues = self.groups.queues.iter().flatten();
                    let scans =
                        Vec::from_iter(queues.map(|(it, _)| Group::first_in_queue(name, &it.group, self.group_page)));
                    ((!scans.is_empty()).then_some(Read::Scans(scans)), Step::Rows)
                }
                Step::Rows => {
                    let runs = Vec::from_iter(self.commands().filter_map(Command::run).cloned());
                    ((!runs.is_empty()).then_some(Read::Runs(runs)), Step::History)
                }
                Step::History => (self.queries.last().cloned().map(Read::History), Step::Records),
                Step::Records => {
                    (Some(self.records_to_read()).filter(|ids| !ids.is_empty()).map(Read::Get), Step::Moved)
                }
                Step::Moved => {
                    let scans = Vec::from_iter(self.unfound().map(Queue::find_pending));
                    ((!scans.is_empty()).then_some(Read::Scans(scans)), Step::Unmoved)
                }
                Step::Unmoved => {
                    let runs = Vec::from_iter(self.unfound().map(|row| row.id.clone()));
                    ((!runs.is_empty()).then_some(Read::Runs(runs)), Step::Done)
                }
                Step::Done => return None,
            };
            match read {
                Some(read) => return Some(read),
                None => self.step = next,
            }
        }
    }

    pub fn learn(&mut self, Found { records, rows }: Found) -> Result<(), Unreadable> {
        self.step = match self.step {
            Step::Messages => self.learn_messages(&records).map(|()| Step::Queue)?,
            Step::Queue => self.learn_queue(&records).map(|()| Step::Turns)?,
            Step::Turns => self.learn_turns(&records).map(|()| Step::GroupQueues)?,
            Step::GroupQueues => self.learn_group_queues(&records).map(|()| Step::Rows)?,
            Step::Rows => {
                self.rows = rows.into_iter().filter(|row| address_of(row) == self.job.name).collect();
                Step::History
            }
            Step::History => {
                self.learn_history(rows);
                Step::History
            }
            Step::Records => self.learn_records(&records).map(|()| Step::Moved)?,
            Step::Moved => self.learn_records(&records).map(|()| Step::Unmoved)?,
            Step::Unmoved if rows.iter().any(|row| !self.rows.contains(row)) => {
                self.entries.clear();
                Step::Rows
            }
            Step::Unmoved | Step::Done => Step::Done,
        };
        Ok(())
    }

    fn commands(&self) -> impl Iterator<Item = &Command> {
        self.envelopes.iter().filter_map(|envelope| match &envelope.message {
            Message::Command { command, .. } => Some(command),
            _ => None,
        })
    }

    /// A command goes by the rows as they were read, so the page ends before one whose rows an earlier command may change.
    fn learn_messages(&mut self, records: &[Record]) -> Result<(), Unreadable> {
        let (is_full, mut named) = (self.sizes.fit(PageSizes::MESSAGES, records), BTreeSet::new());
        for record in records {
            let envelope: Envelope = decode(record)?;
            match &envelope.message {
                Message::Command { command: Command::Backfill { from, to }, .. } => {
                    if self.envelopes.is_empty() {
                        self.queries = self.queries_for(*from, *to);
                        self.envelopes.push(envelope);
                    }
                    break;
                }
                Message::Command { command, .. } if command.run().is_some_and(|run| !named.insert(run.clone())) => {
                    break;
                }
                Message::Added { .. } | Message::Left(_) if self.groups.records.len() >= MAX_GROUPS => break,
                Message::Added { head, groups, .. } => {
                    if head.is_some() && *head <= self.wanted.due_by {
                        self.wanted.queue.get_or_insert(Queue::Pending);
                    }
                    self.groups.records.extend(groups.keys().map(|group| (group.clone(), Group::default())));
                }
                Message::Left(groups) => {
                    self.groups.records.extend(groups.iter().map(|it| (it.clone(), Group::default())))
                }
                _ => {}
            }
            self.envelopes.push(envelope);
        }
        self.has_more = is_full || self.envelopes.len() < records.len();
        Ok(())
    }

    fn learn_queue(&mut self, records: &[Record]) -> Result<(), Unreadable> {
        let Some(queue) = self.wanted.queue else { return Ok(()) };
        let (marker, entries) = records.split_at(records.iter().take_while(|it| Queue::is_marker(&it.id)).count());
        let serial = marker.first().map(decode).transpose()?.unwrap_or(0);
        let waiting = entries.iter().map(decode).collect::<Result<_, _>>()?;
        self.page = Some(Page { queue, waiting, more_follow: self.sizes.fit(queue as usize, entries), serial });
        Ok(())
    }

    fn turns_to_take(&self) -> usize {
        self.wanted.starts.clamp(1, MAX_GROUP_QUEUES) as usize
    }

    /// While further groups wait for their turn, each of these starts one run. One more is read to learn when it is due.
    fn learn_turns(&mut self, records: &[Record]) -> Result<(), Unreadable> {
        let mut turns: Vec<Turn> = records.iter().map(decode).collect::<Result<_, _>>()?;
        let due = turns.iter().take_while(|turn| Some(turn.at) <= self.wanted.turns_by).count();
        let taken = due.min(self.turns_to_take());
        let share = if taken < due { 1 } else { self.wanted.starts.min(Queue::PAGE).div_ceil(taken.max(1) as u32) };
        self.group_page = share.clamp(1, self.job.policy().per_group.unwrap_or(u32::MAX).max(1)) + 1;
        self.groups.next = turns.drain(taken..).next().map(|turn| turn.at);
        self.groups.records.extend(turns.iter().map(|turn| (turn.group.clone(), Group::default())));
        self.groups.queues = Some(turns.into_iter().map(|turn| (turn, GroupQueue::default())).collect());
        Ok(())
    }

    fn learn_group_queues(&mut self, mut records: &[Record]) -> Result<(), Unreadable> {
        for (turn, queue) in self.groups.queues.iter_mut().flatten() {
            let prefix = Group::queue_prefix(&self.job.name, &turn.group);
            let own = records.iter().take(self.group_page as usize).take_while(|it| it.id.key.starts_with(&prefix));
            queue.waiting = own.map(decode).collect::<Result<_, _>>()?;
            queue.more_follow = queue.waiting.len() == self.group_page as usize;
            records = &records[queue.waiting.len()..];
        }
        Ok(())
    }

    /// The rows that begin in the range, and before that, the last row of each status that can span several slots.
    fn queries_for(&self, from: Time, to: Time) -> Vec<HistoryQuery> {
        let query = |status, before| HistoryQuery {
            job: Some(self.job.name.to_string()),
            status,
            before: Some((before, RunId("".into()))),
            limit: if status.is_some() { SHORT_PAGE } else { HISTORY_PAGE },
            ..HistoryQuery::default()
        };
        let spanning = [Status::Skipped, Status::Waiting, Status::Cancelled].map(|status| query(Some(status), from));
        spanning.into_iter().chain([query(None, to + Duration::from_micros(1))]).collect()
    }

    fn learn_history(&mut self, rows: Vec<Run>) {
        let Some(Command::Backfill { from, .. }) = self.commands().next().cloned() else { return self.queries.clear() };
        let Some(mut query) = self.queries.pop() else { return };
        let is_spanning = query.status.is_some();
        // After a merge, waiting rows may overlap, so one that begins earlier may reach further.
        let may_overlap = query.status == Some(Status::Waiting) && !self.job.former.is_empty();
        query.before = rows.last().filter(|_| rows.len() >= query.limit as usize).map(|row| (row.slot, row.id.clone()));
        for mut row in rows {
            if !is_spanning && row.slot < from {
                return;
            }
            if row.origin != Origin::Trigger && row.key.is_none() {
                // A backfill only asks whether a row has an attempt, and there may be 100,000 rows.
                row.result = None;
                row.attempts.truncate(1);
                self.rows.extend(Some(row).filter(|row| row.last_slot >= from));
                if is_spanning && !may_overlap {
                    return;
                }
            }
        }
        self.queries.extend(Some(query).filter(|query| query.before.is_some()));
    }

    /// The waiting rows that the commands name.
    fn named(&self) -> impl Iterator<Item = &Run> {
        let named = BTreeSet::from_iter(self.commands().filter_map(Command::run));
        self.rows.iter().filter(move |row| row.status == Status::Waiting && named.contains(&row.id))
    }

    fn unfound(&self) -> impl Iterator<Item = &Run> {
        self.named().filter(|row| is_movable(row) && self.entries.iter().all(|entry| entry.row().id != row.id))
    }

    fn records_to_read(&self) -> Vec<RecordId> {
        let entries = self.named().flat_map(|row| Queue::ALL.map(|queue| queue.id_of(row, 0)));
        let joins = self.envelopes.iter().flat_map(|envelope| match &envelope.message {
            Message::Upstream { slots, trigger, .. } => self.job.join_ids(slots.first, trigger.as_ref()),
            _ => Vec::new(),
        });
        let groups = self.groups.records.keys().map(|group| Group::id(&self.job.name, group));
        let marker =
            (!self.groups.records.is_empty() || self.groups.queues.is_some()).then(|| Turn::marker_id(&self.job.name));
        entries.chain(joins).chain(groups).chain(marker).collect::<BTreeSet<_>>().into_iter().collect()
    }

    fn learn_records(&mut self, records: &[Record]) -> Result<(), Unreadable> {
        for record in records {
            if record.id.kind == wasmcron_model::Kind::Join {
                self.joins.insert(record.id.clone(), decode(record)?);
            } else if let Some(group) = Group::named_by(&record.id) {
                self.groups.records.insert(group.into(), decode(record)?);
            } else if Queue::is_marker(&record.id) {
                self.groups.serial = decode(record)?;
            } else {
                self.entries.push(decode(record)?);
            }
        }
        Ok(())
    }
}
