//! Seeded random requests, over so few names that they keep colliding.

use fastrand::Rng;
use wasmcron_model::{Change, HistoryQuery, Item, Kind, Record, RecordId, Run, Scan, Status, Time, Version, Write};

use super::samples::*;
use super::{Site, Twin};
use crate::{Options, open};

const KINDS: &[Kind] = &[Kind::Job, Kind::Lease, Kind::State];
const NAMES: &[&str] = &["", "a", "a%", "a/", "a/b", "A", "é", "{a}"];
const JOBS: &[&str] = &["a", "A", "a:b"];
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
                twin.prune(&[retention(dice.pick(JOBS), dice.0.u32(..5), dice.0.i64(0..6))]).await;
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

    /// Names none of the records that the batch is conditional on.
    fn items(&mut self, conditional: &[RecordId]) -> Vec<Item> {
        let (number, id) = (self.0.u64(..RUNS), self.id());
        let job = JOBS[number as usize % JOBS.len()];
        let row = run(number, job, self.0.i64(0..8), self.pick(Status::ALL));
        let row = Item::History(Run { ended: row.ended.map(|_| at(self.0.i64(0..8))), ..row });
        match self.0.u8(..6) {
            0 | 1 if !conditional.contains(&id) => vec![Item::Record(self.change(id))],
            2 => vec![forget(number, job)],
            3 => vec![row, attach(number, self.pick(JOBS), self.body())],
            _ => vec![row],
        }
    }

    async fn batch(&mut self, twin: &Twin) -> Vec<Write> {
        let mut ids: Vec<RecordId> = (0..self.0.usize(1..8)).map(|_| self.id()).collect();
        ids.sort();
        ids.dedup();
        self.0.shuffle(&mut ids);
        let mut writes = vec![];
        for (id, current) in ids.iter().zip(twin.get(&ids).await) {
            let current = current.map(|record| record.version);
            let expect = self.pick(&[current, current, current, None, Some(Version(0))]);
            let items = (0..self.0.u8(..4)).flat_map(|_| self.items(&ids)).collect();
            writes.push(Write::new(expect, self.change(id.clone()), items));
        }
        writes
    }

    async fn read(&mut self, twin: &Twin) {
        let (limit, run) = (self.0.u32(..8), run_id(self.0.u64(..RUNS)));
        twin.poll(self.0.u32(..4), limit).await;
        twin.scan(&prefix(self.pick(KINDS), self.pick(NAMES), self.maybe(NAMES), limit)).await;
        twin.scan(&Scan::Holder { holder: self.pick(JOBS).to_owned(), limit }).await;
        twin.count(self.pick(KINDS), self.pick(NAMES)).await;
        twin.attachments(&run, self.pick(&["", "a"]), self.maybe(JOBS)).await;
        let before = self.0.bool().then(|| (at(self.0.i64(0..8)), run));
        let (job, status) = (self.maybe(JOBS).map(str::to_owned), self.maybe(Status::ALL));
        twin.history(&HistoryQuery { job, status, before, limit }).await;
    }
}
