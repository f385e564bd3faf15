//! What others tell a job. This is how work crosses records without a transaction: a message lands with the
//! sender's write, and is consumed by a write to the job's cursor.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use wasmcron_model::{Change, Item, Kind, Name, Record, RecordId, Run, RunId, Scan, Time, Version};
use wasmcron_schedule::Slots;

use super::{
    AT_ONCE, Action, Cursor, Edit, Ending, Group, Incident, OpenRun, RowSummary, RunRef, address_of, earliest, encode,
    is_default,
};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Envelope {
    pub to: String,
    /// Tells the message from others to the same job, which are delivered in the order of their tags.
    pub tag: String,
    pub message: Message,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Message {
    Command {
        command: Command,
        /// Set if an operator waits for the answer.
        sender: Option<Sender>,
    },
    /// From a run's own record, as that is deleted.
    Returned { run: Box<OpenRun>, ending: Ending, at: Time },
    /// From whoever put `count` runs into the pending queue at the instant `at`. The first of each group is due as in
    /// `groups`, and the first that has no group at `head`.
    Added {
        count: u32,
        head: Option<Time>,
        at: Time,
        #[serde(default, skip_serializing_if = "is_default")]
        groups: BTreeMap<Name, Time>,
    },
    /// From the job to itself: a run of each of these groups no longer counts against it.
    Left(Vec<Name>),
    /// From a job that now runs after this one, or no longer does.
    Subscribe { job: String, wanted: bool },
    /// From a job that this one runs after. `trigger` is the id of its shard 0, unless it is for slots of a schedule.
    Upstream { job: String, slots: Slots, trigger: Option<RunId>, outcome: UpstreamOutcome },
    /// From a job that this one runs after, as it is deleted. A later job of its name may run the same slots again.
    UpstreamDeleted,
    /// From the job to itself: these dependents are still to get a message that was too large to send to all at once.
    Relay { to: Vec<String>, message: Box<Message> },
    /// From a host whose attempt has outlasted `alert.slow`.
    Slow(RunRef),
    /// The last state of the cursor of a job that is renamed to this one.
    Inherited(Box<Cursor>),
    /// To a keyed cursor that was too busy for the sender to write. The outcome goes into the receipt.
    Edit { edit: Edit, receipt: u64 },
    /// From the job's keyed cursors: they have closed these rows, and were written at the instant `at`.
    KeyedRows { rows: RowSummary, last_success: Option<Time>, at: Time },
    /// From one of the job's keyed cursors, which leaves it to the job whether to alert.
    KeyedIncident(Incident),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Command {
    Cancel(RunId),
    /// Cancels a run only if it has not been admitted, which is all that a handler may do.
    Withdraw(RunId),
    Retry(RunId),
    Backfill {
        from: Time,
        to: Time,
    },
    /// Corrects what a clock that was ahead has left in this row.
    Repair(RunId),
    /// Follows the last `Repair` for the rewind to this instant.
    Repaired(Time),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Sender {
    /// Names the [`Receipt`](super::Receipt) that takes the answer.
    pub receipt: u64,
    /// The audit entry that lands if the command is carried out.
    pub action: Action,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum UpstreamOutcome {
    /// One shard succeeded, which it does once at most. `group` is the id of shard 0.
    Succeeded {
        group: RunId,
        shard: u32,
        shards: u32,
        result: Option<String>,
        #[serde(default, skip_serializing_if = "is_default")]
        result_is_altered: bool,
    },
    /// A shard failed or was cancelled, or the slots were skipped.
    NotSucceeded,
}

impl Command {
    pub(crate) fn run(&self) -> Option<&RunId> {
        match self {
            Command::Cancel(run) | Command::Withdraw(run) | Command::Retry(run) | Command::Repair(run) => Some(run),
            Command::Backfill { .. } | Command::Repaired(_) => None,
        }
    }
}

impl Envelope {
    /// An operator's command sorts first, and a returned run next, so that no flood of other messages holds them up.
    pub(crate) fn from_operator(to: &str, command: Command, sender: Sender) -> Envelope {
        let tag = format!("!!{:016x}/{:016x}", sender.action.at.micros(), sender.receipt);
        Envelope { to: to.to_owned(), tag, message: Message::Command { command, sender: Some(sender) } }
    }

    pub(crate) fn edit(to: &str, edit: Edit, receipt: u64, at: Time) -> Envelope {
        let tag = format!("!!{:016x}/{receipt:016x}", at.micros());
        Envelope { to: to.to_owned(), tag, message: Message::Edit { edit, receipt } }
    }

    pub(crate) fn keyed_rows(to: &str, rows: RowSummary, last_success: Option<Time>, at: Time, token: u64) -> Envelope {
        let tag = format!("~{:016x}/{token:x}", at.micros());
        Envelope { to: to.to_owned(), tag, message: Message::KeyedRows { rows, last_success, at } }
    }

    pub(crate) fn returned(run: OpenRun, ending: Ending, at: Time) -> Envelope {
        let (to, tag) = (address_of(&run.row).into(), format!("!{}", run.row.id));
        Envelope { to, tag, message: Message::Returned { run: Box::new(run), ending, at } }
    }

    /// A command that nobody waits for. These are delivered in the order of `rank`.
    pub fn command(to: &str, command: Command, rank: u64) -> Envelope {
        let tag = format!("#{rank:016x}/{}", command.run().map_or("", |run| &run.0));
        Envelope { to: to.to_owned(), tag, message: Message::Command { command, sender: None } }
    }

    /// Announces rows that the same write puts into their job's pending queue.
    pub fn added<'a>(rows: impl IntoIterator<Item = &'a Run>, at: Time) -> Option<Envelope> {
        let rows = Vec::from_iter(rows);
        let first = rows.iter().min_by_key(|row| row.due)?;
        let (mut head, mut groups) = (None, BTreeMap::<Name, Time>::new());
        for row in &rows {
            let due = row.due?;
            match Group::of(row) {
                Some(group) => drop(groups.entry(group).and_modify(|first| *first = due.min(*first)).or_insert(due)),
                None => head = earliest([head, Some(due)]),
            }
        }
        let message = Message::Added { count: rows.len() as u32, head, at, groups };
        Some(Envelope { to: address_of(first).into(), tag: format!("+{:016x}/{}", at.micros(), first.id), message })
    }

    /// Announces the new place of a run that the same write moves within its job's pending queue.
    pub(crate) fn moved(row: &Run, edition: u32, at: Time) -> Option<Envelope> {
        let mut envelope = Envelope::added([row], at)?;
        if let Message::Added { count, .. } = &mut envelope.message {
            *count = 0;
        }
        Some(Envelope { tag: format!("{}~{edition:08x}", envelope.tag), ..envelope })
    }

    /// The message sorts before those of new runs, so that no flood of them keeps a group from its places.
    pub(crate) fn left(job: &str, groups: Vec<Name>, serial: u64) -> Envelope {
        Envelope { to: job.to_owned(), tag: format!("${serial:016x}"), message: Message::Left(groups) }
    }

    /// The message sorts before all others. A job receives from one other at a time, so one tag is enough.
    pub(crate) fn inherited(to: &str, cursor: Cursor) -> Envelope {
        Envelope { to: to.to_owned(), tag: " ".to_owned(), message: Message::Inherited(Box::new(cursor)) }
    }

    pub(crate) fn slow(row: &Run) -> Envelope {
        Envelope { to: row.job.to_string(), tag: format!("{}/slow", row.id), message: Message::Slow(RunRef::of(row)) }
    }

    pub fn prefix(job: &str) -> String {
        format!("{job}/m/")
    }

    pub(crate) fn first_page(job: &str, messages: u32) -> Scan {
        Scan::Prefix { kind: Kind::Inbox, prefix: Envelope::prefix(job), after: None, limit: messages }
    }

    /// The oldest of the messages that [`Envelope::added`] has left for a job.
    pub fn first_added(job: &str, limit: u32) -> Scan {
        Scan::Prefix { kind: Kind::Inbox, prefix: Envelope::prefix(job) + "+", after: None, limit }
    }

    /// The job whose cursor is to count the runs, if this is the id of a message from [`Envelope::added`].
    pub fn added_to(id: &RecordId) -> Option<&str> {
        id.key.split_once("/m/+").filter(|_| Envelope::is_id(id)).map(|(job, _)| job)
    }

    pub(crate) fn is_id(id: &RecordId) -> bool {
        id.kind == Kind::Inbox && id.key.split('/').nth(1) == Some("m")
    }

    pub fn id(&self) -> RecordId {
        RecordId::new(Kind::Inbox, Envelope::prefix(&self.to) + &self.tag)
    }

    /// A message is due at once, so that any host delivers it. No write is conditional on its version.
    pub fn item(&self) -> Item {
        Item::Record(Change::Put(Record { due: Some(AT_ONCE), ..Record::plain(self.id(), Version(0), encode(self)) }))
    }
}
