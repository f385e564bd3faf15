//! An application's outbox, which every host with a lease drains.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::Duration;

use wasmcron_protocol::client::{Client, Connection};
use wasmcron_protocol::outbox::{Front, ReadRow, Row, Table, Window};
use wasmcron_protocol::stored::RowId;

use super::procedures::{Ending, Failure, Wire};
use super::{NAMESPACE, World, trace};
use crate::ms;

const LOOK_EVERY: Duration = ms(100);
const STATEMENT: Duration = ms(1);

/// The rows that are committed, each with its error.
#[derive(Default)]
pub(crate) struct Outbox {
    rows: Rc<RefCell<Rows>>,
    last_id: i64,
    is_watched: bool,
}

type Rows = BTreeMap<i64, (Row, Option<String>)>;

/// One host's connection to the table.
struct Session {
    rows: Rc<RefCell<Rows>>,
    wire: Wire,
}

impl Outbox {
    pub fn has_pending(&self) -> bool {
        self.rows.borrow().values().any(|(_, error)| error.is_none())
    }

    pub fn has_failed(&self, id: i64) -> bool {
        self.rows.borrow().get(&id).is_some_and(|(_, error)| error.is_some())
    }
}

impl World {
    /// The row has its id at once, and is seen only from its commit on. A row without a key gets an input that names it.
    pub fn insert(&mut self, mut row: Row, commit_in: Duration) {
        self.outbox.last_id += 1;
        let id = self.outbox.last_id;
        if row.job_key.is_none() {
            row.input = Some(self.judge.outbox.inserted(id));
        }
        self.later(commit_in, move |world| {
            trace!(world, "the application commits row {id}: {row:?}");
            world.outbox.rows.borrow_mut().insert(id, (row, None));
            if !world.outbox.is_watched {
                world.watch_outbox();
            }
        });
    }

    /// Real hosts look at an empty table too, which costs the store nothing.
    fn watch_outbox(&mut self) {
        self.outbox.is_watched = self.outbox.has_pending();
        if self.outbox.is_watched {
            (0..self.hosts.len()).for_each(|host| self.begin_round(host));
            self.later(LOOK_EVERY, World::watch_outbox);
        }
    }

    fn begin_round(&mut self, host: usize) {
        let Some(process) = self.hosts[host].process.as_mut().filter(|it| it.lease.is_some()) else { return };
        let Some(mut drainer) = process.drainer.take() else { return };
        let (pid, now, rows) = (process.pid, process.uptime(self.now), self.outbox.rows.clone());
        let files = Vec::from_iter(self.hosts[host].files.keys().cloned());
        self.spawn_on_wire(pid, move |wire| async move {
            let client = Client::new(wire.clone(), NAMESPACE, "");
            let is_loading = async |job: &str| files.iter().any(|file| file == job);
            let _ = drainer.round(&client, &mut Session { rows, wire }, is_loading, now).await;
            Box::new(move |world: &mut World| {
                world.hosts[host].process.as_mut().expect("a procedure dies with its process").drainer = Some(drainer);
                Ok(())
            }) as Ending
        });
    }
}

impl Session {
    /// The host may freeze or die before and after each statement.
    async fn statement<T>(&self, work: impl FnOnce(&mut Rows) -> T) -> Result<T, Failure> {
        self.wire.sleep(STATEMENT).await;
        let answer = work(&mut self.rows.borrow_mut());
        self.wire.sleep(STATEMENT).await;
        Ok(answer)
    }

    async fn pending(&self, window: &Window, limit: usize) -> Result<Vec<ReadRow>, Failure> {
        self.statement(|rows| {
            let pending = rows.iter().filter(|(id, (row, error))| {
                error.is_none() && Some(**id) > window.after && !window.except.contains(&row.job)
            });
            pending.take(limit).map(|(id, (row, _))| (RowId(*id, 0), Ok(row.clone()))).collect()
        })
        .await
    }
}

impl Table for Session {
    type Error = Failure;

    async fn look(&mut self, window: &Window) -> Result<Front, Failure> {
        let rows = self.pending(window, window.limit).await?;
        Ok(Front { outbox: "shop".to_owned(), rows: rows.len(), first: rows.first().map(|(id, _)| id.0) })
    }

    async fn read(&mut self, window: &Window, front: &Front) -> Result<Vec<ReadRow>, Failure> {
        self.pending(window, front.rows).await
    }

    async fn find(&mut self, ids: &[i64]) -> Result<Vec<RowId>, Failure> {
        self.statement(|rows| ids.iter().filter(|id| rows.contains_key(id)).map(|id| RowId(*id, 0)).collect()).await
    }

    async fn delete(&mut self, ids: &[i64]) -> Result<(), Failure> {
        self.statement(|rows| rows.retain(|id, _| !ids.contains(id))).await
    }

    async fn set_errors(&mut self, errors: &[(i64, String)]) -> Result<(), Failure> {
        self.statement(|rows| {
            for (id, why) in errors {
                rows.entry(*id).and_modify(|(_, error)| *error = Some(why.clone()));
            }
        })
        .await
    }
}
