//! The groups that a transaction has read, in the order of their turns.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::time::Duration;

use wasmcron_model::{Change, Item, Name, Record, RunId, Time, Version};

use crate::stored::{Group, Turn, Waiting, earliest, encode, place};

/// The turns that one write gives out are a microsecond apart, and begin this far back so that all of them are due.
const TURNS_FROM: Duration = Duration::from_millis(2);

/// What has been read of a job's groups, after its messages.
#[derive(Default)]
pub(super) struct GroupsPage {
    /// The turns that were due, each with the first runs of its queue. `None` if the round robin was not read.
    pub queues: Option<Vec<(Turn, GroupQueue)>>,
    /// The first turn after those.
    pub next: Option<Time>,
    /// The groups of those turns, and those that the messages name.
    pub records: BTreeMap<Name, Group>,
    /// From the round robin's marker.
    pub serial: u64,
}

#[derive(Default)]
pub(super) struct GroupQueue {
    pub waiting: VecDeque<Waiting>,
    pub more_follow: bool,
}

pub(super) struct RoundRobin {
    groups: BTreeMap<Name, Member>,
    turns: BTreeSet<Turn>,
    /// No group outside `groups` has an earlier turn.
    horizon: Option<Time>,
    /// Turns that their groups know nothing of, as when a group's record was deleted by hand.
    strays: Vec<Turn>,
    limit: u32,
    now: Time,
    turns_given: u32,
}

struct Member {
    stored: Group,
    group: Group,
    queue: Option<GroupQueue>,
}

impl RoundRobin {
    pub fn unread(head: Option<Time>, limit: Option<u32>, now: Time) -> RoundRobin {
        let (groups, turns, strays, turns_given) = Default::default();
        RoundRobin { groups, turns, horizon: head, strays, limit: limit.unwrap_or(u32::MAX), now, turns_given }
    }

    pub fn read(&mut self, GroupsPage { queues, next, records, .. }: GroupsPage) {
        for (name, group) in records {
            self.turns.extend(group.turn.map(|at| Turn { at, group: name.clone() }));
            self.groups.insert(name, Member { stored: group, group, queue: None });
        }
        self.horizon = if queues.is_some() { next } else { self.horizon };
        for (turn, queue) in queues.into_iter().flatten() {
            self.strays.extend((!self.turns.contains(&turn)).then(|| turn.clone()));
            self.update(&turn.group, |member| member.queue = Some(queue));
        }
    }

    pub fn head(&self) -> Option<Time> {
        earliest([self.turns.first().map(|turn| turn.at), self.horizon])
    }

    /// The run whose turn is next, unless only the store can tell which that is.
    pub fn first(&self) -> Option<&Waiting> {
        let turn = self.turns.first().filter(|turn| Some(turn.at) == self.head())?;
        self.groups.get(&turn.group)?.queue.as_ref()?.waiting.front()
    }

    /// Takes the run that [`RoundRobin::first`] shows, and sends its group to the end of the round robin.
    pub fn take_first(&mut self) -> Option<Waiting> {
        let turn = self.turns.pop_first()?;
        self.update(&turn.group, |member| {
            member.group.turn = None;
            member.queue.as_mut()?.waiting.pop_front()
        })?
    }

    pub fn remove(&mut self, group: &Name, run: &RunId) {
        self.update(group, |member| member.queue.iter_mut().for_each(|it| it.waiting.retain(|it| it.row().id != *run)));
    }

    pub fn hear_of(&mut self, group: &Name, due: Time) {
        self.update(group, |member| member.group.head = earliest([member.group.head, Some(due)]));
    }

    pub fn count_open(&mut self, group: &Name, change: i32) {
        self.update(group, |member| member.group.open = member.group.open.saturating_add_signed(change));
    }

    /// A place at the end of the round robin.
    pub fn last_place(&mut self) -> Time {
        self.turns_given += 1;
        self.now - TURNS_FROM.saturating_sub(Duration::from_micros(self.turns_given.into()))
    }

    /// Changes a group, and then gives it the turn that follows from its queue and its limit.
    fn update<T>(&mut self, name: &Name, change: impl FnOnce(&mut Member) -> T) -> Option<T> {
        let (now, last) = (self.now, self.last_place());
        let member = self.groups.get_mut(name)?;
        member.group.turn.map(|at| self.turns.remove(&Turn { at, group: name.clone() }));
        let changed = change(member);
        let Member { group, queue, .. } = member;
        // A queue is read after the messages, so it shows all that they announce.
        if let Some(queue) = queue.as_ref().filter(|queue| !queue.waiting.is_empty() || !queue.more_follow) {
            group.head = queue.waiting.front().map(|first| place(first.row()));
        }
        let kept = group.turn.filter(|turn| *turn <= now && group.head <= Some(now));
        group.turn = group.head.filter(|_| group.open < self.limit).map(|head| kept.unwrap_or(head.max(last)));
        self.turns.extend(group.turn.map(|at| Turn { at, group: name.clone() }));
        Some(changed)
    }

    pub fn is_changed(&self) -> bool {
        !self.strays.is_empty() || self.groups.values().any(|member| member.group != member.stored)
    }

    pub fn write_to(self, job: &str, serial: u64, items: &mut Vec<Item>) {
        if !self.is_changed() {
            return;
        }
        items.push(Item::Record(Change::Put(Record::plain(Turn::marker_id(job), Version(0), encode(&serial)))));
        items.extend(self.strays.iter().map(|turn| Item::Record(Change::Delete(turn.id(job)))));
        for (name, member) in self.groups.iter().filter(|(_, member)| member.group != member.stored) {
            items.extend(member.group.items(member.stored, job, name));
        }
    }
}
