//! A test's side of SQL. The test answers each statement; this keeps track of what commits, and of steps.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use super::TestHost;
use crate::Result;
use crate::sql::{Parameters, Value};

type Server = dyn Fn(&SentStatement) -> Result<Rows>;

/// A statement that the handler ran.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct SentStatement {
    pub database: String,
    pub text: String,
    /// As the host gets them: a date is text, and an array is JSON.
    pub parameters: Vec<Value>,
}

/// What a test answers to a statement.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Rows {
    columns: Vec<String>,
    values: Vec<Value>,
    changed: u64,
}

impl Rows {
    /// A result with these columns, and no row yet.
    pub fn new(columns: &[&str]) -> Rows {
        Rows { columns: columns.iter().map(|&name| name.to_owned()).collect(), ..Rows::default() }
    }

    /// What `execute` returns.
    pub fn changed(count: u64) -> Rows {
        Rows { changed: count, ..Rows::default() }
    }

    /// # Panics
    ///
    /// Unless there is a value for each column.
    #[track_caller]
    pub fn row(mut self, values: impl Parameters) -> Rows {
        let values = values.into_values();
        assert_eq!(values.len(), self.columns.len(), "a row needs a value for each of {:?}", self.columns);
        self.values.extend(values);
        self
    }
}

impl TestHost {
    /// Grants a database, and answers its statements. No SQL is parsed or run. An `Err` stands for the database's.
    pub fn with_database(self, name: &str, server: impl Fn(&SentStatement) -> Result<Rows> + 'static) -> TestHost {
        self.set(|world| _ = world.sql.servers.insert(name.to_owned(), Rc::new(server)))
    }

    /// The statements of every attempt that have committed, queries included, in the order in which they did.
    pub fn committed(&self) -> Vec<SentStatement> {
        self.0.borrow().sql.committed.clone()
    }
}

#[derive(Default)]
pub(crate) struct Databases {
    servers: BTreeMap<String, Rc<Server>>,
    committed: Vec<SentStatement>,
    steps: BTreeSet<Step>,
    open: BTreeMap<u32, Transaction>,
    last_number: u32,
}

/// A database, a run and a name.
type Step = (String, u32, String);

#[derive(Default)]
struct Transaction {
    step: Option<Step>,
    statements: Vec<SentStatement>,
    has_failed: bool,
}

impl Databases {
    fn server(&self, name: &str) -> Result<Rc<Server>, String> {
        let server = self.servers.get(name).cloned();
        server.ok_or_else(|| format!("the test's host has no database {name:?}; add it with `with_database`"))
    }

    fn begin(&mut self, database: &str, step: Option<Step>) -> Result<u32, String> {
        self.server(database)?;
        if step.as_ref().is_some_and(|step| self.steps.contains(step)) {
            return Ok(0);
        }
        self.last_number += 1;
        self.open.insert(self.last_number, Transaction { step, ..Transaction::default() });
        Ok(self.last_number)
    }

    fn note(&mut self, transaction: u32, statement: SentStatement, has_succeeded: bool) {
        let is_recovery = statement.text.trim_start().to_ascii_uppercase().starts_with("ROLLBACK");
        match self.open.get_mut(&transaction) {
            Some(open) if has_succeeded => {
                open.has_failed &= !is_recovery;
                open.statements.push(statement);
            }
            Some(open) => open.has_failed = true,
            None => self.committed.extend(has_succeeded.then_some(statement)),
        }
    }

    fn commit(&mut self, transaction: u32) -> Result<(), String> {
        let open = self.open.remove(&transaction).filter(|open| !open.has_failed);
        let open = open.ok_or("cannot commit: the transaction was rolled back, after an earlier error")?;
        self.committed.extend(open.statements);
        self.steps.extend(open.step);
        Ok(())
    }
}

/// Stands in for the bindings of the `sql` interface.
pub mod calls {
    use super::{Rows, SentStatement};
    pub use crate::__bindings::wasmcron::handler::sql::{Cell, Value};
    use crate::sql;
    use crate::sql::wire::convert;
    use crate::testing::with;

    fn run(database: &str, transaction: u32, text: &str, values: &[Value]) -> Result<Rows, String> {
        let parameters = values.iter().map(|value| convert!(value.clone(), Value => sql::Value)).collect();
        let statement = SentStatement { database: database.to_owned(), text: text.to_owned(), parameters };
        let answer = with(|world| world.sql.server(database))?(&statement);
        with(|world| world.sql.note(transaction, statement, answer.is_ok()));
        answer.map_err(|error| format!("database {database}: {error}"))
    }

    /// All rows come at once, so there is never a cursor.
    pub fn open_cursor(
        database: &str,
        transaction: u32,
        text: &str,
        values: &[Value],
    ) -> Result<(Vec<String>, Vec<Cell>, u32), String> {
        let rows = run(database, transaction, text, values)?;
        Ok((rows.columns, rows.values.into_iter().flat_map(cells).collect(), 0))
    }

    fn cells(value: sql::Value) -> Vec<Cell> {
        vec![convert!(
            value, sql::Value => Cell,
            sql::Value::Date(date) => Cell::Date(date.to_string()),
            sql::Value::Array(elements) => {
                let head = Cell::Array((elements.len() as u32, String::new()));
                return [head].into_iter().chain(elements.into_iter().flat_map(cells)).collect();
            }
        )]
    }

    pub fn fetch(_cursor: u32) -> Result<Vec<Cell>, String> {
        Err("the cursor is closed".to_owned())
    }

    pub fn close_cursor(_cursor: u32) {}

    pub fn execute(database: &str, transaction: u32, text: &str, values: &[Value]) -> Result<u64, String> {
        Ok(run(database, transaction, text, values)?.changed)
    }

    pub fn begin(database: &str) -> Result<u32, String> {
        with(|world| world.sql.begin(database, None))
    }

    pub fn once(database: &str, step: &str) -> Result<u32, String> {
        if !(1..=256).contains(&step.len()) || step.contains(char::is_control) {
            return Err("a step's name must have 1 to 256 bytes and no control character".to_owned());
        }
        with(|world| world.sql.begin(database, Some((database.to_owned(), world.run, step.to_owned()))))
    }

    pub fn commit(transaction: u32) -> Result<(), String> {
        with(|world| world.sql.commit(transaction))
    }

    pub fn rollback(transaction: u32) -> Result<(), String> {
        with(|world| _ = world.sql.open.remove(&transaction));
        Ok(())
    }
}
