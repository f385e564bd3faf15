//! The reference store behind a connection that can die, and that lets others work between any two requests.

use std::cell::{Cell, RefCell};
use std::pin::pin;
use std::rc::Rc;
use std::task::{Context, Poll as Progress, Waker};
use std::time::Duration;

use serde::de::DeserializeOwned;
use wasmcron_model::{
    Attachment, Change, HistoryQuery, Item, Kind, Memory, Poll, Record, RecordId, Run, RunId, Scan, Snapshot, Time,
    Version, Write,
};
use wasmcron_protocol::backup::{Entry, Obstacle, Source};
use wasmcron_protocol::client::Connection;
use wasmcron_protocol::migration::{Report, Upgradable};
use wasmcron_protocol::stored::{Setup, Unreadable, decode};
use wasmcron_protocol::{Found, Read, Refusal};

/// The store's clock, which stands still.
pub const NOW: Time = Time::from_micros(1_800_000_000_000_000);

#[derive(Clone, Debug, PartialEq)]
pub enum Failure {
    Died,
    Refused(Refusal),
    Unreadable(Unreadable),
    Obstacle(Obstacle),
}

#[derive(Default)]
pub struct Shared {
    pub memory: RefCell<Memory>,
    pub has_old_layout: Cell<bool>,
    /// The leases of other namespaces.
    pub neighbours: RefCell<Vec<Record>>,
    /// Only a sleep moves it.
    pub uptime: Cell<Duration>,
    pub reads: Cell<u32>,
    pub largest_write: Cell<(usize, usize)>,
    /// The caller dies just after this many more writes have landed.
    pub dies_after: Cell<Option<u32>>,
    pub reports: RefCell<Vec<Report>>,
    pub exported: RefCell<Vec<Entry>>,
    tokens: Cell<u64>,
}

#[derive(Clone, Default)]
pub struct Store(Rc<Shared>);

impl std::ops::Deref for Store {
    type Target = Shared;

    fn deref(&self) -> &Shared {
        &self.0
    }
}

impl Store {
    pub fn apply(&self, items: impl IntoIterator<Item = Item>) {
        let nothing = Change::Delete(RecordId::new(Kind::Receipt, "none"));
        assert!(self.memory.borrow_mut().commit(&Write::new(None, nothing, Vec::from_iter(items))));
    }

    pub fn put(&self, record: Record) {
        self.apply([Item::Record(Change::Put(record))]);
    }

    pub fn record(&self, kind: Kind, key: &str) -> Option<Record> {
        self.memory.borrow().get(&RecordId::new(kind, key)).cloned()
    }

    #[track_caller]
    pub fn body<T: DeserializeOwned>(&self, kind: Kind, key: &str) -> T {
        decode(&self.record(kind, key).unwrap_or_else(|| panic!("there is no {kind} {key}"))).unwrap()
    }

    pub fn records(&self, kind: Kind, prefix: &str) -> Vec<Record> {
        self.memory.borrow().scan(&Scan::Prefix { kind, prefix: prefix.into(), after: None, limit: u32::MAX })
    }

    pub fn row(&self, id: &RunId) -> Option<Run> {
        self.memory.borrow().run(id).cloned()
    }

    pub fn rows(&self) -> Vec<Run> {
        self.memory.borrow().history(&HistoryQuery { limit: u32::MAX, ..HistoryQuery::default() })
    }

    /// All that it holds, but for versions.
    pub fn contents(&self) -> (Vec<Record>, Vec<Run>, Vec<Attachment>) {
        let records = Kind::ALL.iter().flat_map(|kind| self.records(*kind, ""));
        let records = records.map(|record| Record { version: Version(0), ..record }).collect();
        let rows = self.rows();
        let attachments = rows.iter().flat_map(|row| self.memory.borrow().attachments(&row.id, "", None)).collect();
        (records, rows, attachments)
    }

    pub fn is_ready(&self) -> bool {
        self.memory.borrow().get(&Setup::id()).is_some_and(|record| decode(record) == Ok(Setup::Ready))
    }
}

/// Returns to the caller of `poll` once.
pub async fn give_way() {
    let mut has_given_way = false;
    let poll = |_: &mut Context| {
        if std::mem::replace(&mut has_given_way, true) { Progress::Ready(()) } else { Progress::Pending }
    };
    std::future::poll_fn(poll).await;
}

/// Runs a procedure, and calls `between` before each of its requests.
pub fn drive<T>(procedure: impl Future<Output = T>, mut between: impl FnMut()) -> T {
    let mut procedure = pin!(procedure);
    for _ in 0..1_000_000 {
        if let Some(result) = step(&mut procedure) {
            return result;
        }
        between();
    }
    panic!("the procedure does not end");
}

pub fn step<T>(procedure: &mut std::pin::Pin<&mut impl Future<Output = T>>) -> Option<T> {
    match procedure.as_mut().poll(&mut Context::from_waker(Waker::noop())) {
        Progress::Ready(result) => Some(result),
        Progress::Pending => None,
    }
}

pub fn finish<T>(procedure: impl Future<Output = T>) -> T {
    drive(procedure, || ())
}

impl Connection for Store {
    type Error = Failure;

    async fn snapshot(&self) -> Result<Snapshot, Failure> {
        give_way().await;
        Ok(self.memory.borrow().poll(Poll { offset: 0, limit: 0 }, NOW))
    }

    async fn read(&self, read: Read) -> Result<Found, Failure> {
        give_way().await;
        self.reads.update(|reads| reads + 1);
        Ok(read.from(&self.memory.borrow()))
    }

    async fn commit(&self, writes: Vec<Write>) -> Result<Vec<bool>, Failure> {
        give_way().await;
        assert!(!self.has_old_layout.get(), "a store of the old layout takes no write");
        for write in &writes {
            self.largest_write.update(|(bytes, items)| (bytes.max(write.size()), items.max(write.items.len())));
        }
        let won = writes.iter().map(|write| self.memory.borrow_mut().commit(write)).collect();
        let left = self.dies_after.get();
        self.dies_after.set(left.and_then(|left| left.checked_sub(1)));
        if left == Some(0) { Err(Failure::Died) } else { Ok(won) }
    }

    async fn sleep(&self, duration: Duration) {
        self.uptime.update(|uptime| uptime + duration);
        give_way().await;
    }

    fn token(&self) -> u64 {
        self.tokens.update(|token| token + 1);
        self.tokens.get()
    }
}

impl Upgradable for Store {
    async fn has_old_layout(&self) -> Result<bool, Failure> {
        give_way().await;
        Ok(self.has_old_layout.get())
    }

    async fn leases_before_upgrade(&self) -> Result<Vec<Record>, Failure> {
        give_way().await;
        Ok([self.records(Kind::Lease, ""), self.neighbours.borrow().clone()].concat())
    }

    async fn upgrade_layout(&self) -> Result<(), Failure> {
        give_way().await;
        self.has_old_layout.set(false);
        Ok(())
    }

    fn uptime(&self) -> Duration {
        self.uptime.get()
    }

    fn report(&self, report: Report) {
        let mut reports = self.reports.borrow_mut();
        reports.push(report);
        reports.dedup();
    }
}

impl Source for Store {
    async fn attachments(&self, run: &RunId, prefix: &str) -> Result<Vec<Attachment>, Failure> {
        give_way().await;
        Ok(self.memory.borrow().attachments(run, prefix, None))
    }

    fn emit(&self, entry: Entry) -> Result<(), Failure> {
        self.exported.borrow_mut().push(entry);
        Ok(())
    }
}

impl From<Refusal> for Failure {
    fn from(refusal: Refusal) -> Failure {
        Failure::Refused(refusal)
    }
}

impl From<Unreadable> for Failure {
    fn from(unreadable: Unreadable) -> Failure {
        Failure::Unreadable(unreadable)
    }
}

impl From<Obstacle> for Failure {
    fn from(obstacle: Obstacle) -> Failure {
        Failure::Obstacle(obstacle)
    }
}
