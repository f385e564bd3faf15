//! Format 1 kept a job's messages in the queue of its admitted runs, and a handler's requests were messages too.

use std::collections::BTreeSet;

use serde::Deserialize;
use wasmcron_model::{Attachment, Change, Item, Origin, RecordId, Run, RunId, Status, Time, Version};
use wasmcron_schedule::{Schedule, Slots};

use super::memos::is_follower;
use crate::stored::{self, Command, Ending, Envelope, INPUT, KeyRecord, OpenRun, RunRef, UpstreamOutcome, Waiting};

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Letter {
    Waiting(Entry),
    Mail { to: String, tag: String, message: Message },
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Entry {
    Admitted(OpenRun),
    Queued(OpenRun),
    Slots { row: Run, schedule: Schedule, turn_ends: Time },
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Message {
    Returned {
        run: Box<OpenRun>,
        ending: Ending,
        at: Time,
    },
    Subscribe {
        job: String,
        wanted: bool,
    },
    Upstream {
        job: String,
        slots: Slots,
        trigger: Option<RunId>,
        news: UpstreamOutcome,
    },
    Relay {
        to: Vec<String>,
        message: Box<Message>,
    },
    Slow(RunRef),
    /// The run's id is the digest of its key.
    Enqueue {
        run: RunId,
        at: Time,
        input: Option<String>,
    },
    Cancel {
        run: RunId,
    },
}

/// Turns the letters of one page into items, in the order in which format 1 would have delivered them.
pub(super) struct Delivery<'a> {
    pub namespace: &'a str,
    /// Those of the letters' keys that have a record, in the store or in this page.
    pub used_keys: BTreeSet<RecordId>,
    pub now: Time,
    pub version: Version,
}

impl Letter {
    /// The record of the key that a handler's request is about.
    pub fn key(&self) -> Option<RecordId> {
        match self {
            Letter::Mail { message: Message::Enqueue { run, .. } | Message::Cancel { run }, .. } => {
                Some(KeyRecord::id(&run.0))
            }
            _ => None,
        }
    }
}

impl Message {
    /// `None` for a handler's request, which is no message in format 2.
    fn converted(self) -> Option<stored::Message> {
        Some(match self {
            Message::Returned { run, ending, at } => stored::Message::Returned { run, ending, at },
            Message::Subscribe { job, wanted } => stored::Message::Subscribe { job, wanted },
            Message::Upstream { job, slots, trigger, news } => {
                stored::Message::Upstream { job, slots, trigger, outcome: news }
            }
            Message::Relay { to, message } => stored::Message::Relay { to, message: Box::new(message.converted()?) },
            Message::Slow(run) => stored::Message::Slow(run),
            Message::Enqueue { .. } | Message::Cancel { .. } => return None,
        })
    }
}

impl Delivery<'_> {
    pub fn items(&mut self, letter: Letter) -> Vec<Item> {
        let is_new_key = letter.key().is_some_and(|key| self.used_keys.insert(key));
        match letter {
            Letter::Waiting(entry) => {
                // The entry's history row is there already.
                let [_, entry] = self.entry(entry).items();
                vec![entry]
            }
            Letter::Mail { to, tag, message } => match message {
                Message::Enqueue { run, at, input } if is_new_key => self.enqueue(&to, run, at, input),
                Message::Cancel { run } if is_new_key => vec![self.key(run, self.now)],
                Message::Cancel { run } => vec![Envelope::command(&to, Command::Withdraw(run), 0).item()],
                other => Vec::from_iter(other.converted().map(|message| Envelope { to, tag, message }.item())),
            },
        }
    }

    fn entry(&self, entry: Entry) -> Waiting {
        match entry {
            Entry::Admitted(run) => Waiting::Admitted(run),
            Entry::Queued(run) => Waiting::Pending(self.pending(run)),
            Entry::Slots { row, schedule, turn_ends } => Waiting::Slots { row, schedule, turn_ends, queued_by: None },
        }
    }

    fn pending(&self, run: OpenRun) -> OpenRun {
        let row = &run.row;
        let is_delayed = row.origin == Origin::Trigger && row.due == Some(row.slot) && row.slot > self.now;
        OpenRun { is_delayed, is_follower: is_follower(self.namespace, row), ..run }
    }

    /// The run keeps the id that its handler was given.
    fn enqueue(&self, job: &str, id: RunId, at: Time, input: Option<String>) -> Vec<Item> {
        let row = Run {
            id: id.clone(),
            job: job.into(),
            slot: at,
            last_slot: at,
            count: 1,
            shard: 0,
            origin: Origin::Trigger,
            status: Status::Waiting,
            reason: None,
            due: Some(at),
            ended: None,
            result: None,
            attempts: Vec::new(),
            key: None,
            group: None,
        };
        // A run that had this key long ago had this id too, and may have left a checkpoint.
        let mut items = vec![Item::Forget { job: job.into(), run: id.clone() }];
        let attach = |input: String| Attachment { run: id.clone(), name: INPUT.into(), body: input.into_bytes() };
        items.extend(input.map(attach).map(Item::Attach));
        items.extend(Envelope::added([&row], self.now).map(|added| added.item()));
        items.extend(Waiting::Pending(self.pending(OpenRun::new(row))).items());
        items.push(self.key(id, at.max(self.now)));
        items
    }

    fn key(&self, run: RunId, from: Time) -> Item {
        let id = KeyRecord::id(&run.0);
        Item::Record(Change::Put(KeyRecord::new(run, from + KeyRecord::MEMORY).record(id, self.version)))
    }
}
