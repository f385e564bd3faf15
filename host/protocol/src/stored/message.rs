//! What one record tells a job. This is how work crosses records without a transaction: the message
//! lands with the sender's write, and goes with the receiver's.

use serde::{Deserialize, Serialize};
use wasmcron_model::{Change, Item, Kind, RecordId, Run, RunId, Time, Version};
use wasmcron_schedule::Slots;

use super::{Culprit, Ending, Letter, OpenRun, is_default};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Mail {
    pub to: String,
    /// Tells it from other mail to the same job, which is delivered in the order of its tags.
    pub tag: String,
    pub message: Message,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Message {
    /// From a run's own record, as that is deleted.
    Returned {
        run: Box<OpenRun>,
        ending: Ending,
        at: Time,
    },
    /// From a job that now runs after this one, or no longer does.
    Subscribe {
        job: String,
        wanted: bool,
    },
    /// From a job that this one runs after. `trigger` is the id of its shard 0, unless it is for slots of a schedule.
    Upstream {
        job: String,
        slots: Slots,
        trigger: Option<RunId>,
        news: News,
    },
    /// From the job to itself: these dependents are still to get a message that was too large to send to all at once.
    Relay {
        to: Vec<String>,
        message: Box<Message>,
    },
    /// From handlers. A run's id is its idempotency key, so these may come twice.
    Enqueue {
        run: RunId,
        at: Time,
        input: Option<String>,
    },
    Cancel {
        run: RunId,
    },
    /// From a host whose attempt has outlasted `alert.slow`.
    Slow(Culprit),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum News {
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

impl Mail {
    /// For a handler to save. `now` only orders the mail.
    pub fn enqueue(job: &str, run: RunId, at: Time, input: Option<String>, now: Time) -> Item {
        let tag = format!("{:016x}/{run}/enqueue", now.micros());
        Mail { to: job.to_owned(), tag, message: Message::Enqueue { run, at, input } }.into_item()
    }

    pub fn cancel(job: &str, run: RunId, now: Time) -> Item {
        let tag = format!("{:016x}/{run}/cancel", now.micros());
        Mail { to: job.to_owned(), tag, message: Message::Cancel { run } }.into_item()
    }

    pub(crate) fn slow(row: &Run) -> Item {
        let message = Message::Slow(Culprit::of(row));
        Mail { to: row.job.to_string(), tag: format!("{}/slow", row.id), message }.into_item()
    }

    /// It sorts first, so that no flood of other mail keeps a run open.
    pub(crate) fn returned(run: OpenRun, ending: Ending, at: Time) -> Item {
        let (to, tag) = (run.row.job.to_string(), format!("!{}", run.row.id));
        Mail { to, tag, message: Message::Returned { run: Box::new(run), ending, at } }.into_item()
    }

    pub(crate) fn id(&self) -> RecordId {
        RecordId::new(Kind::Inbox, format!("{}/0/{:016x}/{}", self.to, 0, self.tag))
    }

    /// No write is conditional on a letter, so its version means nothing.
    pub(crate) fn into_item(self) -> Item {
        Item::Record(Change::Put(Letter::Mail(self).record(Version(0))))
    }
}
