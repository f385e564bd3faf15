//! Seeded random requests, over so few names that they keep colliding.

use fastrand::Rng;
use wasmcron_model::{
    Change, HistoryQuery, Item, Kind, Record, RecordId, Retention, Run, Scan, Status, Time, Version, Write,
};

use super::samples::*;
use super::{Site, Twin};
use crate::{Options, open};

const KINDS: &[Kind] = &[Kind::Job, Kind::Cursor, Kind::Inbox, Kind::Lease];
const NAMES: &[&str] = &["", "a", "a%", "a/", "a/b", "A", "é", "{a}"];
const JOBS: &[&str] = &["a", "A", "a:b"];
const RUN_KEYS: &[&str] = &["", "k", "K", "b:k"];
const ATTACHMENTS: &[&str] = &["a", "A", "log/1", "log/2", "log/3"];
const RUNS: u64 = 24;

pub async fn random_requests_get_the_answers_of_the_reference(site: &Site) {
    for seed in 0..3 {
        println!("seed {seed}");
        let options = Options { namespace: format!("{}.{seed}", site.options.namespace), ..site.options.clone() };
        let mut twin = Twin::new(open(&options).await.unwrap());
        let mut dice = Dice(Rng::with_seed(seed));
        for step in 1..=100 {
            let batch = dice.batch(&twin).await;
            twin.commit(&batch).await;
            if step % 7 == 0 {
                twin.prune(&[dice.retention()]).await;
            }
            if step % 5 == 0 {
                twin.prune(&[log_limit(dice.pick(JOBS), dice.0.u64(..8))]).await;
            }
            dice.read(&twin).await;
            if step % 25 == 0 {
                twin.audit().await;
            }
        }
    }
}

struct Dice(Rng);

impl Dice {
    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.0.usize(..choices.len())]
    }

    fn maybe<T: Copy>(&mut self, choices: &[T]) -> Option<T> {
        self.0.bool().then(|| self.pick(choices))
    }

    fn id(&mut self) -> RecordId {
        RecordId::new(self.pick(KINDS), self.pick(NAMES))
    }

    fn body(&mut self) -> Vec<u8> {
        (0..self.0.usize(..6)).map(|_| self.0.u8(..)).collect()
    }

    fn change(&mut self, id: RecordId) -> Change {
        if self.0.u8(..4) == 0 {
            return Change::Delete(id);
        }
        let due = self.maybe(&[at(0), at(1), at(2), at(3), Time::MAX]);
        let holder = self.maybe(JOBS).map(str::to_owned);
        Change::Put(Record { id, version: Version(self.0.i64(..)), due, holder, body: self.body() })
    }

    fn retention(&mut self) -> Retention {
        let log_bytes = self.maybe(&[0, 3, 6]);
        Retention {
            log_bytes,
            keep_failed: self.0.u32(..4),
            ..retention(self.pick(JOBS), self.0.u32(..5), self.0.i64(0..6))
        }
    }

    /// Names none of the `reserved` records.
    fn items(&mut self, reserved: &[RecordId]) -> Vec<Item> {
        let (number, id) = (self.0.u64(..RUNS), self.id());
        // Now and then a row moves to another job.
        let job = if self.0.u8(..8) == 0 { self.pick(JOBS) } else { JOBS[number as usize % JOBS.len()] };
        let row = run(number, job, self.0.i64(0..8), self.pick(Status::ALL));
        let (key, group) = (self.maybe(RUN_KEYS).map(str::to_owned), self.maybe(RUN_KEYS).map(str::to_owned));
        let row = Item::History(Run { ended: row.ended.map(|_| at(self.0.i64(0..8))), key, group, ..row });
        match self.0.u8(..8) {
            0 | 1 if !reserved.contains(&id) => vec![Item::Record(self.change(id))],
            2 => vec![forget(number, job)],
            3..=5 => vec![row, attach(number, self.pick(ATTACHMENTS), self.body())],
            _ => vec![row],
        }
    }

    async fn batch(&mut self, twin: &Twin) -> Vec<Write> {
        let mut ids: Vec<RecordId> = (0..self.0.usize(1..8)).map(|_| self.id()).collect();
        ids.sort();
        ids.dedup();
        self.0.shuffle(&mut ids);
        // No other write may name a record that one is conditional on, or that one consumes.
        let mut reserved = ids.clone();
        let mut consumed = vec![];
        for _ in &ids {
            let id = Some(self.id()).filter(|id| self.0.u8(..3) == 0 && !reserved.contains(id));
            reserved.extend(id.clone());
            consumed.push(id);
        }
        let mut writes = vec![];
        for ((id, current), consumed) in ids.iter().zip(twin.get(&ids).await).zip(consumed) {
            let current = current.map(|record| record.version);
            let expect = self.pick(&[current, current, current, None, Some(Version(0))]);
            let mut items: Vec<Item> = (0..self.0.u8(..4)).flat_map(|_| self.items(&reserved)).collect();
            items.extend(consumed.map(Item::Consume));
            let write = Write::new(expect, self.change(id.clone()), items);
            writes.push(Write { uses_reserve: self.0.bool(), ..write });
        }
        writes
    }

    async fn read(&mut self, twin: &Twin) {
        let (limit, run) = (self.0.u32(..8), run_id(self.0.u64(..RUNS)));
        twin.poll(self.0.u32(..4), limit).await;
        twin.scan(&prefix(self.pick(KINDS), self.pick(NAMES), self.maybe(NAMES), limit)).await;
        twin.scan(&Scan::Holder { holder: self.pick(JOBS).to_owned(), limit }).await;
        twin.count(self.pick(KINDS), self.pick(NAMES)).await;
        twin.attachments(&run, self.pick(&["", "a", "log"]), self.maybe(ATTACHMENTS)).await;
        twin.runs(&[run.clone(), run_id(self.0.u64(..RUNS))]).await;
        let before = self.0.bool().then(|| (at(self.0.i64(0..8)), run));
        let (job, status) = (self.maybe(JOBS).map(str::to_owned), self.maybe(Status::ALL));
        let key = self.maybe(RUN_KEYS).map(str::to_owned);
        twin.history(&HistoryQuery { job, status, key, before, limit }).await;
    }
}
