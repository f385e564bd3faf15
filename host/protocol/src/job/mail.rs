//! Reading a job's inbox, and acting on the messages in it.

use std::collections::BTreeMap;

use wasmcron_model::{Change, Item, Kind, Record, RecordId, RunId, Time};

use super::Draft;
use super::dependencies::joined_id;
use crate::stored::{Lane, Letter, Mail, Memo, Message, Unreadable, Waiting, decode};

/// The front of one lane, and the records that its messages refer to. All of it must be read after
/// the job's record: [`Lane::first_page`], and then [`Inbox::wanted`] until that is empty.
pub struct Inbox {
    lane: Lane,
    /// Whether the page was full.
    more_follow: bool,
    mail: Vec<Mail>,
    waiting: Vec<Waiting>,
    /// Each id that was looked for, with what was found.
    memos: BTreeMap<RecordId, Option<Memo>>,
    letters: BTreeMap<RecordId, Option<Waiting>>,
}

impl Inbox {
    /// `letters` is how many were asked for.
    pub fn new(lane: Lane, letters: u32, page: &[Record]) -> Result<Inbox, Unreadable> {
        let (mut mail, mut waiting) = (Vec::new(), Vec::new());
        for record in page {
            match decode(record)? {
                Letter::Mail(letter) => mail.push(letter),
                Letter::Waiting(letter) => waiting.push(letter),
            }
        }
        let more_follow = page.len() >= letters as usize;
        Ok(Inbox { lane, more_follow, mail, waiting, memos: BTreeMap::new(), letters: BTreeMap::new() })
    }

    pub(crate) fn messages(&self) -> usize {
        self.mail.len()
    }

    /// Whether more messages may follow those on this page.
    pub(crate) fn is_all_mail(&self) -> bool {
        self.more_follow && self.waiting.is_empty()
    }

    pub fn wanted(&self, namespace: &str) -> Vec<RecordId> {
        let mut wanted = Vec::new();
        for Mail { to, message, .. } in &self.mail {
            let run = match message {
                Message::Enqueue { run, .. } | Message::Cancel { run } => run.clone(),
                Message::Upstream { slots, trigger, .. } => {
                    // The job's record tells which of the two counts.
                    let id = |has_one_parent| {
                        Memo::id(&joined_id(namespace, to, slots.first, trigger.as_ref(), has_one_parent))
                    };
                    wanted.extend([id(true), id(false)].into_iter().filter(|id| !self.memos.contains_key(id)));
                    continue;
                }
                Message::Returned { .. } | Message::Subscribe { .. } | Message::Relay { .. } | Message::Slow(_) => {
                    continue;
                }
            };
            match (self.memos.get(&Memo::id(&run)), message) {
                (None, _) => wanted.push(Memo::id(&run)),
                (Some(Some(Memo::Used(Some(place)))), Message::Cancel { .. }) => {
                    wanted.extend(
                        Some(Lane::Queue.id_of_run(to, *place, &run)).filter(|id| !self.letters.contains_key(id)),
                    );
                }
                _ => {}
            }
        }
        wanted.sort_unstable();
        wanted.dedup();
        wanted
    }

    /// Takes in the records that exist of those that were `asked` for.
    pub fn learn(&mut self, asked: &[RecordId], found: &[Record]) -> Result<(), Unreadable> {
        for id in asked {
            let record = found.iter().find(|record| record.id == *id);
            if id.kind == Kind::Key {
                self.memos.insert(id.clone(), record.map(decode).transpose()?);
            } else {
                let letter = record.map(decode).transpose()?;
                self.letters
                    .insert(id.clone(), if let Some(Letter::Waiting(waiting)) = letter { Some(waiting) } else { None });
            }
        }
        Ok(())
    }
}

impl Draft<'_> {
    /// Call it before anything else that touches the lanes. Returns how many of the messages fitted into the write.
    pub fn read_inbox(&mut self, Inbox { lane, more_follow, mail, waiting, memos, letters }: Inbox) -> usize {
        self.read_lane(lane, waiting, more_follow);
        letters.into_values().flatten().for_each(|waiting| self.learn_waiting(waiting));

        let mut delivered = 0;
        for mail in mail {
            if self.is_full() || !self.limit.takes_mail() {
                break;
            }
            delivered += 1;
            self.items.push(Item::Record(Change::Delete(mail.id())));
            // What this draft has remembered is newer than what was read.
            let memo = |draft: &Draft, run: &RunId| match draft.memos.get(run) {
                Some(changed) => changed.as_ref().map(|(memo, _)| memo.clone()),
                None => memos.get(&Memo::id(run)).cloned().flatten(),
            };
            match mail.message {
                Message::Returned { run, ending, at } => {
                    self.job.detached = self.job.detached.saturating_sub(1);
                    if let Some(run) = self.settle(*run, ending, at) {
                        self.enqueue(Waiting::Admitted(run));
                    }
                }
                Message::Subscribe { job, wanted } => self.subscribed(job, wanted),
                Message::Upstream { job, slots, trigger, news } => {
                    let has_one_parent = self.job.policy().after.len() == 1;
                    let id = joined_id(self.namespace, &self.job.name, slots.first, trigger.as_ref(), has_one_parent);
                    let memo = memo(self, &id);
                    self.heard_from_upstream(job, slots, trigger.is_some(), news, (id, memo));
                }
                Message::Enqueue { run, at, input } if memo(self, &run).is_none() => self.enqueued(run, at, input),
                Message::Enqueue { .. } => {}
                Message::Relay { to, message } => self.send_to_all(&to, *message),
                Message::Slow(culprit) => self.alert_on_slow(culprit),
                Message::Cancel { run } => self.cancelled(&run, memo(self, &run)),
            }
        }
        delivered
    }

    /// Takes in a waiting run that was read by its key.
    pub(super) fn learn_waiting(&mut self, waiting: Waiting) {
        self.lines[waiting.lane() as usize].insert(waiting, true);
    }

    fn enqueued(&mut self, id: RunId, at: Time, input: Option<String>) {
        // Its key may have been used long ago, by a run whose row and checkpoint are still kept.
        self.items.push(Item::Forget { job: self.job.name.clone(), run: id.clone() });
        let row = self.add_run(id, at, at, input.map(String::into_bytes));
        self.remember_key(&row);
    }

    /// A key that is cancelled before it was used is used up, so the order of the two does not matter.
    fn cancelled(&mut self, run: &RunId, memo: Option<Memo>) {
        match memo {
            None => self.use_up(run.clone(), self.now),
            Some(Memo::Used(Some(place))) => self.cancel_at(Lane::Queue, place, run),
            Some(_) => {}
        }
    }
}
