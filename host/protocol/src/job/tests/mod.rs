//! Each policy on its own: transactions against the in-memory store, with the clock set by hand.

mod fixed_delay;
mod fleet;
mod keys;
mod policies;
mod watching;

use std::cell::RefCell;
use std::pin::pin;
use std::sync::Arc;
use std::task::{Context, Poll as Polled, Waker};
use std::time::Duration;

use wasmcron_model::{Change, HistoryQuery, Kind, Memory, Outcome, Poll, Run, Scan, Snapshot, Time, Version, Write};
use wasmcron_schedule::{Options, Schedule};

use super::{Backfill, Candidate, Claimant, Inbox, PageSizes, Refusal, Transaction, Wanted};
use crate::client::{Brake, Caller, Client, Connection, Enqueued, NewRun, When};
use crate::revisions::Cause;
use crate::stored::{
    Cursor, Ending, Envelope, JobRecord, Pauses, Queue, RunRecord, StoredJob, Tombstone, Unreadable, decode,
};
use crate::{Definition, Found, HostId, Policy, Read, Tokens};

const NAMESPACE: &str = "test";

/// Seconds after the job was first seen, which is on a whole minute.
fn at(seconds: f64) -> Time {
    "2027-01-01T00:00:00Z".parse::<Time>().unwrap() + Duration::from_secs_f64(seconds)
}

fn secs(seconds: u64) -> Duration {
    Duration::from_secs(seconds)
}

fn every(interval: &str) -> Policy {
    Policy {
        schedule: Some(Schedule::parse(&format!("@every {interval}"), Options::default()).unwrap()),
        ..Policy::default()
    }
}

fn definition(revision: &str, policy: Policy) -> Arc<Definition> {
    Arc::new(Definition { revision: revision.into(), policy })
}

fn candidates(names: impl IntoIterator<Item = impl ToString>) -> Vec<Candidate> {
    names.into_iter().map(|name| Candidate { host: HostId::new(&name.to_string(), 1, secs(15)), load: 0 }).collect()
}

/// A store that answers at once, and whose clock stands still.
struct Direct<'a> {
    store: RefCell<&'a mut Memory>,
    tokens: RefCell<&'a mut Tokens>,
    now: Time,
}

impl From<Unreadable> for Refusal {
    fn from(unreadable: Unreadable) -> Refusal {
        panic!("{unreadable}")
    }
}

impl Connection for Direct<'_> {
    type Error = Refusal;

    async fn snapshot(&self) -> Result<Snapshot, Refusal> {
        Ok(self.store.borrow().poll(Poll { offset: 0, limit: 0 }, self.now))
    }

    async fn read(&self, read: Read) -> Result<Found, Refusal> {
        Ok(read.from(&self.store.borrow()))
    }

    async fn commit(&self, writes: Vec<Write>) -> Result<Vec<bool>, Refusal> {
        Ok(writes.iter().map(|write| self.store.borrow_mut().commit(write)).collect())
    }

    async fn sleep(&self, _: Duration) {}

    fn token(&self) -> u64 {
        self.tokens.borrow_mut().token()
    }
}

/// The first host of `fleet` does all the writing.
struct Bench {
    store: Memory,
    tokens: Tokens,
    fleet: Vec<Candidate>,
    /// The job that the methods are about.
    name: &'static str,
}

impl Bench {
    fn new(policy: Policy) -> Bench {
        let mut bench = Bench { store: Memory::default(), tokens: Tokens::new(1), fleet: candidates(["a"]), name: "" };
        bench.add("job", policy);
        bench
    }

    fn add(&mut self, name: &'static str, policy: Policy) {
        let job = JobRecord::after(&Tombstone::default(), NAMESPACE, name, definition("v1", policy));
        assert!(self.store.commit(&job.create(None, &[], at(0.0), &mut self.tokens)));
        self.name = name;
    }

    fn on(&mut self, name: &'static str) -> &mut Bench {
        self.name = name;
        self
    }

    fn job(&self) -> (Version, Arc<JobRecord>) {
        let record = self.store.get(&JobRecord::id(self.name)).unwrap();
        (record.version, decode::<StoredJob>(record).unwrap().job().unwrap().clone())
    }

    fn cursor(&self) -> Cursor {
        decode(self.store.get(&Cursor::id(self.name)).unwrap()).unwrap()
    }

    fn ask<T>(&mut self, seconds: f64, procedure: impl AsyncFnOnce(Client<Direct<'_>>) -> T) -> T {
        let direct =
            Direct { store: RefCell::new(&mut self.store), tokens: RefCell::new(&mut self.tokens), now: at(seconds) };
        let future = pin!(procedure(Client::new(direct, NAMESPACE, "test")));
        let Polled::Ready(answer) = future.poll(&mut Context::from_waker(Waker::noop())) else {
            panic!("nothing waits")
        };
        answer
    }

    fn revise(&mut self, seconds: f64, policy: Policy) {
        let (version, job) = self.job();
        let write = job.revise(version, definition("v2", policy), ("a", Cause::New), at(seconds), &mut self.tokens);
        assert!(self.store.commit(&write));
        self.write(seconds, |_| ());
    }

    fn brake(&mut self, seconds: f64, brake: Brake) {
        let name = self.name;
        assert_eq!(self.ask(seconds, async |client| client.set_brake(name, brake).await), Ok(true));
    }

    /// As a handler does it.
    fn enqueue(&mut self, seconds: f64, key: &str, due: f64) -> Result<Enqueued, Refusal> {
        let (when, input, key) = (When::At(at(due)), Some("input".into()), Some(key.into()));
        self.request(seconds, NewRun { when, input, key, ..NewRun::new(Caller::Handler) })
    }

    fn request(&mut self, seconds: f64, run: NewRun) -> Result<Enqueued, Refusal> {
        let job = self.job().1;
        self.ask(seconds, async |client| client.enqueue(&job, run, at(seconds)).await)
    }

    fn cancel(&mut self, seconds: f64, row: &Run) {
        self.ask(seconds, async |client| client.cancel(row).await).unwrap();
    }

    fn retry(&mut self, seconds: f64, row: &Run) -> Result<Run, Refusal> {
        self.ask(seconds, async |client| client.retry(row).await)
    }

    fn write<T>(&mut self, seconds: f64, decide: impl FnOnce(&mut Transaction) -> T) -> T {
        self.write_after_reading(Queue::Admitted, seconds, |_| ());
        self.write_after_reading(Queue::Pending, seconds, decide)
    }

    fn write_after_reading<T>(&mut self, queue: Queue, seconds: f64, decide: impl FnOnce(&mut Transaction) -> T) -> T {
        let (job, cursor, pauses) = (self.job().1, self.cursor(), Pauses::default());
        let version = self.store.get(&Cursor::id(self.name)).unwrap().version;
        let wanted =
            Wanted { messages: true, queue: Some(queue), due_by: None, turns_by: Some(at(seconds)), starts: 10 };
        let mut inbox = Inbox::new(job.clone(), wanted, PageSizes::default());
        while let Some(read) = inbox.next_read() {
            inbox.learn(read.from(&self.store)).unwrap();
        }
        let mut transaction = Transaction::new(&job, &cursor, &pauses, at(seconds));
        transaction.read_inbox(inbox);
        let decided = decide(&mut transaction);
        let proposal = transaction.propose(version, &mut self.tokens);
        assert!(self.store.commit(&proposal.write));
        assert_eq!(self.cursor(), *proposal.cursor, "the record reads back as it was written");
        proposal.prune.iter().for_each(|retention| self.store.prune(retention));
        decided
    }

    /// What a host does when it looks at the job.
    fn tick(&mut self, seconds: f64) {
        let fleet = self.fleet.clone();
        for queue in Queue::ALL {
            self.write_after_reading(queue, seconds, |transaction| {
                transaction.account();
                transaction.claim(Claimant { host: &fleet[0].host, room: 10, fleet: &|| Some(fleet.clone()) });
                transaction.prune(true);
            });
        }
    }

    /// The job's run records, by slot and shard.
    fn detached(&self) -> Vec<RunRecord> {
        let scan = Scan::Prefix { kind: Kind::Run, prefix: format!("{}/", self.name), after: None, limit: u32::MAX };
        let mut records: Vec<RunRecord> = self.store.scan(&scan).iter().map(|record| decode(record).unwrap()).collect();
        records.sort_by_key(|record| (record.run.row.slot, record.run.row.shard));
        records
    }

    /// What the holder or the invitee of a run record does.
    fn end_detached(&mut self, seconds: f64, mut record: RunRecord, ending: Ending) {
        let (id, expect) = (record.id(), self.store.get(&record.id()).map(|stored| stored.version));
        if let Some(invited) = record.invitation.filter(|_| ending.outcome.is_some()) {
            record.run.begin(&invited.host, &invited.revision, invited.last_fence, at(seconds));
        }
        let items = vec![Envelope::returned(record.run, ending, at(seconds)).item()];
        assert!(self.store.commit(&Write::new(expect, Change::Delete(id), items)));
        self.tick(seconds);
    }

    fn end(&mut self, seconds: f64, outcome: Outcome) {
        self.end_with(seconds, Ending::new(outcome, None));
    }

    fn end_with(&mut self, seconds: f64, ending: Ending) {
        self.write(seconds, |transaction| transaction.end_inline(ending, at(seconds)));
    }

    fn backfill(&mut self, seconds: f64, from: f64, to: f64) -> Result<Backfill, Refusal> {
        let name = self.name;
        self.ask(seconds, async |client| client.backfill(name, at(from), at(to)).await)
    }

    fn rows(&self) -> Vec<Run> {
        let mut rows = self.store.history(&HistoryQuery {
            job: Some(self.name.to_owned()),
            limit: u32::MAX,
            ..HistoryQuery::default()
        });
        rows.sort_by_key(|row| (row.slot, row.shard));
        rows
    }

    /// Oldest first, as in `1-3 missed, 4 running`.
    fn history(&self) -> String {
        let second = |time: Time| time.since(at(0.0)).as_secs();
        let describe = |row: &Run| {
            let state = row.reason.map_or(row.status.as_str(), |reason| reason.as_str());
            match row.count {
                1 => format!("{} {state}", second(row.slot)),
                _ => format!("{}-{} {state}", second(row.slot), second(row.last_slot)),
            }
        };
        self.rows().iter().map(describe).collect::<Vec<_>>().join(", ")
    }

    /// How long the inline run waits after `seconds`.
    fn wait_after(&self, seconds: f64) -> Duration {
        self.cursor().run.unwrap().row.due.unwrap().since(at(seconds))
    }
}
