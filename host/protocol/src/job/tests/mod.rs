//! Each policy on its own: transactions against the in-memory store, with the clock set by hand.

mod fleet;
mod policies;
mod record;
mod watching;

use std::sync::Arc;
use std::time::Duration;

use wasmcron_model::{Change, HistoryQuery, Kind, Memory, Outcome, Run, Scan, Time, Write};
use wasmcron_schedule::{Options, Schedule};

use super::{Backfill, Candidate, Claimant, Transaction, Inbox, Refusal};
use crate::stored::{Ending, JobRecord, Queue, Envelope, RunRecord, decode};
use crate::{Definition, HostId, Policy, Tokens};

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
        let job = JobRecord::new(name, definition("v1", policy), at(0.0));
        assert!(self.store.commit(&Transaction::new(NAMESPACE, &job, at(0.0)).propose(None, &mut self.tokens).write));
        self.name = name;
    }

    fn on(&mut self, name: &'static str) -> &mut Bench {
        self.name = name;
        self
    }

    fn job(&self) -> JobRecord {
        decode(self.store.get(&JobRecord::id(self.name)).unwrap()).unwrap()
    }

    fn write<T>(&mut self, seconds: f64, decide: impl FnOnce(&mut Transaction) -> T) -> T {
        self.write_after_reading(Queue::Admitted, seconds, |_| ());
        self.write_after_reading(Queue::Pending, seconds, decide)
    }

    fn write_after_reading<T>(&mut self, queue: Queue, seconds: f64, decide: impl FnOnce(&mut Transaction) -> T) -> T {
        let (job, version) = (self.job(), self.store.get(&JobRecord::id(self.name)).unwrap().version);
        let mut inbox =
            Inbox::new(queue, Queue::PAGE, &self.store.scan(&queue.first_page(self.name, Queue::PAGE))).unwrap();
        while let wanted = inbox.wanted(NAMESPACE)
            && !wanted.is_empty()
        {
            let found: Vec<_> = wanted.iter().filter_map(|id| self.store.get(id).cloned()).collect();
            inbox.learn(&wanted, &found).unwrap();
        }
        let mut transaction = Transaction::new(NAMESPACE, &job, at(seconds));
        transaction.read_inbox(inbox);
        let decided = decide(&mut transaction);
        let proposal = transaction.propose(Some(version), &mut self.tokens);
        assert!(self.store.commit(&proposal.write));
        assert_eq!(self.job(), *proposal.job, "the record reads back as it was written");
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
                transaction.prune();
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
        let items = vec![Envelope::returned(record.run, ending, at(seconds))];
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
        let rows = self.rows();
        self.write(seconds, |transaction| transaction.backfill(at(from), at(to), rows))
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

    /// How long the run in the job's record waits after `seconds`.
    fn wait_after(&self, seconds: f64) -> Duration {
        self.job().run.unwrap().row.due.unwrap().since(at(seconds))
    }
}
