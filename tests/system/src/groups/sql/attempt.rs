//! An attempt's session, with no host and no handler around it.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use wasmcron_sql::{Caller, On, Pools, Reply, Rows, Session, Value};

use super::Database;

pub struct Attempt {
    pub session: Session,
    pub url: String,
    /// Where statements run, from `begin` or `once` until `commit` or `rollback`.
    transaction: Option<u32>,
    has_lease: Arc<AtomicBool>,
}

impl Attempt {
    pub fn new(db: &Database) -> Attempt {
        Attempt::of_run(&Pools::default(), &db.url, "run-1")
    }

    pub fn of_run(pools: &Pools, url: &str, run: &str) -> Attempt {
        Attempt::of_job(pools, url, "job", run)
    }

    pub fn of_job(pools: &Pools, url: &str, job: &str, run: &str) -> Attempt {
        let has_lease = Arc::new(AtomicBool::new(true));
        let flag = has_lease.clone();
        let gate = Arc::new(move || flag.load(Ordering::SeqCst));
        let caller =
            Caller { job: job.into(), run: run.into(), attempt: 1, keep_steps: Duration::ZERO, gate, trace: None };
        Attempt { session: Session::new(pools.clone(), caller), url: url.into(), transaction: None, has_lease }
    }

    pub fn lose_lease(&self) {
        self.has_lease.store(false, Ordering::SeqCst);
    }

    pub async fn run(&mut self, statement: &str, parameters: &[Value]) -> Result<Reply, String> {
        let on = self.transaction.map_or(On::Url(&self.url), On::Transaction);
        self.session.run(on, statement, parameters, Rows::Keep).await.map_err(|error| error.to_string())
    }

    /// The first values, and the cursor for the others.
    pub async fn open(&mut self, statement: &str, parameters: &[Value]) -> Result<(Vec<Value>, Option<u32>), String> {
        let on = self.transaction.map_or(On::Url(&self.url), On::Transaction);
        let opened = self.session.open_cursor(on, statement.to_owned(), parameters.to_vec()).await;
        opened.map(|(first, cursor)| (first.values, cursor)).map_err(|error| error.to_string())
    }

    pub async fn values(&mut self, statement: &str) -> Vec<Value> {
        self.run(statement, &[]).await.unwrap_or_else(|error| panic!("{statement}: {error}")).values
    }

    pub async fn refusal(&mut self, statement: &str) -> String {
        self.run(statement, &[]).await.map(|reply| reply.columns).expect_err(statement)
    }

    pub async fn note(&mut self, id: u32) {
        self.values(&format!("INSERT INTO notes (id) VALUES ({id})")).await;
    }

    pub async fn begin(&mut self) {
        self.transaction = Some(self.session.begin(&self.url).await.unwrap());
    }

    /// Whether the step is still to be done.
    pub async fn once(&mut self, step: &str) -> bool {
        self.transaction = self.session.once(&self.url, step).await.unwrap();
        self.transaction.is_some()
    }

    pub async fn commit(&mut self) -> Result<(), String> {
        self.session.commit(self.transaction.take().unwrap()).await.map_err(|error| error.to_string())
    }

    pub async fn rollback(&mut self) {
        self.session.rollback(self.transaction.take().unwrap()).await;
    }
}
