//! A batch of writes, as the arguments of the one statement that commits it.

use serde::Serialize;
use wasmcron_model::{Change, Item, Kind, Origin, Reason, Status, Time, Write};

use super::row::{Value, to_json};
use crate::Result;

/// One change or item. The triggers in `schema.sql` read these fields by name.
#[derive(Serialize)]
struct Step<'a> {
    /// The place in the batch of the write that must win.
    write: usize,
    /// Where its bytes lie among the bodies, counted from 1.
    start: usize,
    length: usize,
    #[serde(flatten)]
    action: Action<'a>,
}

#[derive(Serialize)]
#[serde(tag = "verb", rename_all = "lowercase")]
enum Action<'a> {
    Put {
        kind: Kind,
        key: &'a str,
        version: i64,
        due: Option<i64>,
        holder: Option<&'a str>,
    },
    Delete {
        kind: Kind,
        key: &'a str,
    },
    /// Its bytes are the attempts.
    History {
        id: &'a str,
        job: &'a str,
        slot: i64,
        last_slot: i64,
        count: i64,
        shard: u32,
        origin: Origin,
        status: Status,
        reason: Option<Reason>,
        due: Option<i64>,
        ended: Option<i64>,
        result: Option<&'a str>,
        key: Option<&'a str>,
        group: Option<&'a str>,
    },
    Forget {
        run: &'a str,
    },
    Attach {
        run: &'a str,
        name: &'a str,
    },
}

struct Batch<'a> {
    steps: Vec<Step<'a>>,
    /// All bytes end to end, so that none need escaping.
    bodies: Vec<u8>,
}

/// The conditions, the records that must exist, the steps and the bodies.
pub fn encode(writes: &[Write]) -> Result<[Value; 4]> {
    let (mut conditions, mut consumed) = (Vec::with_capacity(writes.len()), vec![]);
    // The spare byte is there because a substring of an empty blob is NULL.
    let mut batch = Batch { steps: vec![], bodies: vec![0] };
    for (place, write) in writes.iter().enumerate() {
        let id = write.change.id();
        conditions.push((id.kind, &id.key, write.expect.map(|version| version.0)));
        consumed.extend(write.consumed().map(|id| (id.kind, &id.key, place)));
        batch.change(place, &write.change);
        for item in &write.items {
            batch.item(place, item)?;
        }
    }
    Ok([Value::json(&conditions)?, Value::json(&consumed)?, Value::json(&batch.steps)?, Value::Blob(batch.bodies)])
}

impl<'a> Batch<'a> {
    fn change(&mut self, write: usize, change: &'a Change) {
        let (kind, key) = (change.id().kind, change.id().key.as_str());
        match change {
            Change::Put(record) => {
                let (due, holder) = (record.due.map(Time::micros), record.holder.as_deref());
                self.push(write, Action::Put { kind, key, version: record.version.0, due, holder }, &record.body);
            }
            Change::Delete(_) => self.push(write, Action::Delete { kind, key }, &[]),
        }
    }

    fn item(&mut self, write: usize, item: &'a Item) -> Result<()> {
        match item {
            Item::Record(change) => self.change(write, change),
            Item::Consume(id) => self.push(write, Action::Delete { kind: id.kind, key: &id.key }, &[]),
            Item::History(run) => {
                let action = Action::History {
                    id: &run.id.0,
                    job: &run.job,
                    slot: run.slot.micros(),
                    last_slot: run.last_slot.micros(),
                    count: run.count.cast_signed(),
                    shard: run.shard,
                    origin: run.origin,
                    status: run.status,
                    reason: run.reason,
                    due: run.due.map(Time::micros),
                    ended: run.ended.map(Time::micros),
                    result: run.result.as_deref(),
                    key: run.key.as_deref(),
                    group: run.group.as_deref(),
                };
                self.push(write, action, to_json(&run.attempts)?.as_bytes());
            }
            Item::Forget { run, .. } => self.push(write, Action::Forget { run: &run.0 }, &[]),
            Item::Attach(attachment) => {
                self.push(write, Action::Attach { run: &attachment.run.0, name: &attachment.name }, &attachment.body);
            }
        }
        Ok(())
    }

    fn push(&mut self, write: usize, action: Action<'a>, body: &[u8]) {
        self.steps.push(Step { write, start: self.bodies.len() + 1, length: body.len(), action });
        self.bodies.extend_from_slice(body);
    }
}
