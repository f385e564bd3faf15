//! Acting on a job's messages.

use wasmcron_model::{Item, Origin, Outcome, Reason, Run, Status, Time};

use super::{Inbox, Transaction};
use crate::stored::{Cursor, Ending, Message, OpenRun, Queue};

impl Transaction<'_> {
    /// Call it before anything else that touches the queues. Returns how many of the messages fitted into the write.
    pub(crate) fn read_inbox(&mut self, Inbox { envelopes, page, rows, entries, joins, groups, .. }: Inbox) -> usize {
        self.round_robin.read(groups);
        self.note_turns();
        // The page was read after the messages, so it shows all that they announce.
        let has_read_pending = page.as_ref().is_some_and(|page| page.queue == Queue::Pending);
        if let Some(page) = page {
            self.read_front(page.queue, page.waiting, page.more_follow);
        }
        let (mut delivered, mut has_edited) = (0, false);
        for envelope in envelopes {
            if (delivered > 0 && self.is_full()) || self.saves > self.limit.bytes() || !self.limit.takes_messages() {
                break;
            }
            // A command goes by rows that were read before an adoption in this write may have changed them.
            if matches!(envelope.message, Message::Command { .. })
                && self.cursor.before.generation != self.job.generation
            {
                break;
            }
            // An edit goes by the schedule and the pauses as they were read, so it is the only one in its write.
            if matches!(envelope.message, Message::Edit { .. }) && std::mem::replace(&mut has_edited, true) {
                break;
            }
            delivered += 1;
            self.items.push(Item::Consume(envelope.id()));
            match envelope.message {
                Message::Command { command, sender } => self.obey(command, sender, &rows, &entries),
                Message::Returned { run, ending, at } => self.take_back([], *run, ending, at),
                Message::Added { count, head, at, groups } => {
                    self.cursor.clock = self.cursor.clock.max(at);
                    self.note_added(count, head.filter(|_| !has_read_pending));
                    groups.into_iter().for_each(|(group, due)| self.round_robin.hear_of(&group, due));
                    self.note_turns();
                }
                Message::Left(groups) => groups.iter().for_each(|group| self.count_open(group, -1)),
                Message::Subscribe { job, wanted } => {
                    self.cursor.dependents.retain(|dependent| *dependent != job);
                    self.cursor.dependents.extend(wanted.then_some(job));
                }
                Message::Upstream { job, slots, trigger, outcome } => {
                    self.hear_from_upstream(job, slots, trigger, outcome, &joins);
                }
                Message::UpstreamDeleted => self.cursor.follows_from = self.cursor.position,
                Message::Relay { to, message } => self.send_to_all(&to, *message),
                Message::Slow(run) => self.alert_on_slow(run),
                Message::Inherited(old) => self.inherit(*old),
                Message::Edit { edit, receipt } => self.obey_edit(&edit, receipt),
                Message::KeyedRows { rows, last_success, at } => {
                    let cursor = &mut *self.cursor;
                    cursor.rows.add(&rows);
                    (cursor.last_success, cursor.clock) = (cursor.last_success.max(last_success), cursor.clock.max(at));
                }
                Message::KeyedIncident(incident) => self.alert_on_keyed(incident),
            }
        }
        delivered
    }

    /// Settles a detached run whose record is gone, or goes with these items.
    pub(crate) fn take_back(
        &mut self,
        items: impl IntoIterator<Item = Item>,
        mut run: OpenRun,
        ending: Ending,
        at: Time,
    ) {
        self.items.extend(items);
        self.cursor.detached = self.cursor.detached.saturating_sub(1);
        run.mark = run.mark.or(self.cursor.cancelling.remove(&run.row.id).then_some(Outcome::Cancelled));
        if self.cursor.detached == 0 {
            self.cursor.cancelling.clear();
        }
        self.cursor.clock = self.cursor.clock.max(at);
        if let Some(run) = self.settle(run, ending, at) {
            self.requeue(run, at);
        }
    }

    /// Takes over the account of a job that is renamed to this one. Its rows and waiting runs come separately.
    fn inherit(&mut self, old: Cursor) {
        let between =
            old.slots_of(old.follows.schedule.as_ref()).and_then(|it| it.slots(old.position, self.cursor.created));
        if let Some(slots) = between {
            let id = self.job.identity.range_id(slots.first, self.cursor.serial);
            let row = self.job.waiting_row(id, slots, Origin::Schedule, self.now);
            self.close(Run { reason: Some(Reason::Missed), ..row }, Status::Skipped, self.now);
        }
        let new = &mut *self.cursor;
        if old.follows.schedule == new.follows.schedule && old.position >= new.position {
            (new.position, new.skipping, new.gaps, new.ahead) = (old.position, None, old.gaps, old.ahead);
        }
        if new.latest.is_none() {
            (new.latest, new.recent, new.health, new.alarms) = (old.latest, old.recent, old.health, old.alarms);
        }
        let span = |(first, last): (Time, Time), other: (Time, Time)| (first.min(other.0), last.max(other.1));
        new.before_creation = new.before_creation.into_iter().chain(old.before_creation).reduce(span);
        new.created = new.created.min(old.created);
        // If the old job met a clock that was ahead, this one is rewound and repaired in its place.
        new.clock = new.clock.max(old.clock);
        new.rewound = new.rewound.or(old.rewound);
        new.fence = new.fence.max(old.fence);
        new.follows_from = new.follows_from.max(old.follows_from);
        new.last_success = new.last_success.max(old.last_success);
        new.flow.ever_sharded |= old.flow.ever_sharded;
        new.rows.add(&old.rows);
        new.rows.pruned = new.rows.pruned.max(old.rows.pruned);
        new.rows.surplus = new.rows.surplus.max(old.rows.surplus);
        for mut started in old.started.iter().cloned() {
            started.run.row.job = self.job.name.clone();
            let place = new.started.partition_point(|other| other.since <= started.since);
            new.started.insert(place, started);
        }
    }
}
