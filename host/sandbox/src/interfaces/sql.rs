//! Turns the names of granted databases into their URLs, which a handler never sees.

use std::time::Duration;

use wasmcron_attempt::{Database, Grants};
use wasmcron_sql::{Error, On, Reply, Rows, Session, Value};

use super::{Guest, wit};

const NO_TRANSACTION: u32 = 0;
const NO_CURSOR: u32 = 0;

/// One attempt's databases. Dropping it rolls back what is open.
pub struct Sql {
    session: Session,
    /// Each with its URL.
    databases: Vec<(Database, String)>,
    /// The timeout of the next call that can wait.
    timeout: Option<Duration>,
}

impl Sql {
    /// `urls` are in the order of the grants.
    pub fn new(session: Session, grants: &Grants, urls: Vec<String>) -> Sql {
        let databases = grants.databases.iter().cloned().zip(urls).collect();
        Sql { session, databases, timeout: None }
    }

    fn url(&self, name: &str) -> Result<String, String> {
        if let Some((_, url)) = self.databases.iter().find(|(database, _)| database.name == name) {
            return Ok(url.clone());
        }
        Database::check_name(name)?;
        let granted = self.databases.iter().map(|(Database { name, secret }, _)| format!("{name} = {secret:?}, "));
        Err(format!(
            "the database {name} is not granted; put its URL in a secret, and this under [allow] in the job file: \
             sql = {{ {}{name} = \"{name}_url\" }}",
            granted.collect::<String>()
        ))
    }

    async fn run(
        &mut self,
        (database, transaction): (String, u32),
        statement: String,
        values: Vec<wit::sql::Value>,
        rows: Rows,
    ) -> Result<Reply, String> {
        let (timeout, url) = (self.timeout.take(), self.url(&database)?);
        let parameters: Vec<Value> = values.into_iter().map(Value::from).collect();
        let reply = self.session.run(on(&url, transaction), &statement, &parameters, rows);
        within(timeout, reply).await.map_err(naming(&database))
    }
}

fn on(url: &str, transaction: u32) -> On<'_> {
    if transaction == NO_TRANSACTION { On::Url(url) } else { On::Transaction(transaction) }
}

/// A session's call that is dropped stops its statement, and rolls back its transaction.
async fn within<T>(timeout: Option<Duration>, call: impl Future<Output = Result<T, Error>>) -> Result<T, String> {
    let result = match timeout {
        Some(timeout) => {
            tokio::time::timeout(timeout, call).await.map_err(|_| format!("timed out after {timeout:?}"))?
        }
        None => call.await,
    };
    result.map_err(|error| error.to_string())
}

fn naming(database: &str) -> impl Fn(String) -> String {
    move |error| format!("database {database}: {error}")
}

impl wit::sql::Host for Guest {
    async fn query(
        &mut self,
        database: String,
        transaction: u32,
        statement: String,
        values: Vec<wit::sql::Value>,
    ) -> Result<(Vec<String>, Vec<wit::sql::Value>), String> {
        let reply = self.sql.run((database, transaction), statement, values, Rows::Keep).await?;
        Ok((reply.columns, reply.values.into_iter().map(Into::into).collect()))
    }

    async fn execute(
        &mut self,
        database: String,
        transaction: u32,
        statement: String,
        values: Vec<wit::sql::Value>,
    ) -> Result<u64, String> {
        Ok(self.sql.run((database, transaction), statement, values, Rows::Discard).await?.changed)
    }

    async fn open_cursor(
        &mut self,
        database: String,
        transaction: u32,
        statement: String,
        values: Vec<wit::sql::Value>,
    ) -> Result<(Vec<String>, Vec<wit::sql::Cell>, u32), String> {
        let (timeout, url) = (self.sql.timeout.take(), self.sql.url(&database)?);
        let parameters = values.into_iter().map(Value::from).collect();
        let opened = self.sql.session.open_cursor(on(&url, transaction), statement, parameters);
        let (first, cursor) = within(timeout, opened).await.map_err(naming(&database))?;
        Ok((first.columns, cells(first.values), cursor.unwrap_or(NO_CURSOR)))
    }

    async fn fetch(&mut self, cursor: u32) -> Result<Vec<wit::sql::Cell>, String> {
        let values = within(self.sql.timeout.take(), self.sql.session.fetch(cursor)).await;
        values.map(cells).map_err(|error| format!("cannot read the next rows: {error}"))
    }

    async fn close_cursor(&mut self, cursor: u32) {
        self.sql.session.close_cursor(cursor);
    }

    async fn set_timeout(&mut self, milliseconds: u64) {
        self.sql.timeout = Some(Duration::from_millis(milliseconds));
    }

    async fn begin(&mut self, database: String) -> Result<u32, String> {
        let (timeout, url) = (self.sql.timeout.take(), self.sql.url(&database)?);
        within(timeout, self.sql.session.begin(&url)).await.map_err(naming(&database))
    }

    async fn once(&mut self, database: String, step: String) -> Result<u32, String> {
        let (timeout, url) = (self.sql.timeout.take(), self.sql.url(&database)?);
        let transaction = within(timeout, self.sql.session.once(&url, &step)).await.map_err(naming(&database))?;
        Ok(transaction.unwrap_or(NO_TRANSACTION))
    }

    async fn commit(&mut self, transaction: u32) -> Result<(), String> {
        self.sql.session.commit(transaction).await.map_err(|error| format!("cannot commit: {error}"))
    }

    async fn rollback(&mut self, transaction: u32) -> Result<(), String> {
        self.sql.session.rollback(transaction).await;
        Ok(())
    }
}

/// Converts between two types that share these variants. The arms at the end are for any others.
macro_rules! convert {
    ($value:expr, $from:ty => $to:ty $(, $pattern:pat => $result:expr)*) => {{
        type Source = $from;
        type Target = $to;
        match $value {
            Source::Null => Target::Null,
            Source::Boolean(value) => Target::Boolean(value),
            Source::Integer(value) => Target::Integer(value),
            Source::Real(value) => Target::Real(value),
            Source::Text(text) => Target::Text(text),
            Source::Bytes(bytes) => Target::Bytes(bytes),
            Source::Decimal(digits) => Target::Decimal(digits),
            Source::Timestamp(micros) => Target::Timestamp(micros),
            Source::Uuid(text) => Target::Uuid(text),
            Source::Json(text) => Target::Json(text),
            $($pattern => $result,)*
        }
    }};
}

impl From<wit::sql::Value> for Value {
    fn from(value: wit::sql::Value) -> Value {
        convert!(value, wit::sql::Value => Value)
    }
}

impl From<Value> for wit::sql::Value {
    fn from(value: Value) -> Self {
        convert!(
            value, Value => wit::sql::Value,
            Value::Date(text) => Self::Text(text),
            Value::Array(array) => Self::Text(array.text)
        )
    }
}

/// WIT has no recursive types, so an array's elements follow it in the list.
fn cells(values: Vec<Value>) -> Vec<wit::sql::Cell> {
    let mut list = Vec::with_capacity(values.len());
    for value in values {
        let cell = convert!(
            value, Value => wit::sql::Cell,
            Value::Date(text) => wit::sql::Cell::Date(text),
            Value::Array(array) => {
                list.push(wit::sql::Cell::Array((array.elements.len() as u32, array.text)));
                list.extend(cells(array.elements));
                continue;
            }
        );
        list.push(cell);
    }
    list
}
