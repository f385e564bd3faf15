//! Turns the names of granted databases into their URLs, which a handler never sees.

use std::sync::Arc;

use wasmcron_sql::{Caller, Error, On, Pools, Reply, Rows, Session, Value};

use super::{Guest, wit};
use crate::run::Deadlines;
use crate::{Context, Database, Grants};

const NO_TRANSACTION: u32 = 0;

/// One attempt's databases. Dropping it rolls back what is open.
pub struct Sql {
    session: Session,
    /// Each with its URL.
    databases: Vec<(Database, String)>,
}

impl Sql {
    /// `urls` are in the order of the grants.
    pub fn new(pools: &Pools, context: &Context, grants: &Grants, urls: Vec<String>, deadlines: Deadlines) -> Sql {
        let databases = grants.databases.iter().cloned().zip(urls).collect();
        Sql { session: session(pools, context, grants, deadlines), databases }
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
        let url = self.url(&database)?;
        let on = if transaction == NO_TRANSACTION { On::Url(&url) } else { On::Transaction(transaction) };
        let parameters: Vec<Value> = values.into_iter().map(Value::from).collect();
        self.session.run(on, &statement, &parameters, rows).await.map_err(naming(&database))
    }
}

pub fn session(pools: &Pools, context: &Context, grants: &Grants, deadlines: Deadlines) -> Session {
    let caller = Caller {
        job: context.job.to_string(),
        run: context.run.to_string(),
        attempt: context.attempt,
        keep_steps: grants.keep_steps,
        fence: Arc::new(move || deadlines.hold()),
    };
    Session::new(pools.clone(), caller)
}

fn naming(database: &str) -> impl Fn(Error) -> String {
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

    async fn begin(&mut self, database: String) -> Result<u32, String> {
        let url = self.sql.url(&database)?;
        self.sql.session.begin(&url).await.map_err(naming(&database))
    }

    async fn once(&mut self, database: String, step: String) -> Result<u32, String> {
        let url = self.sql.url(&database)?;
        Ok(self.sql.session.once(&url, &step).await.map_err(naming(&database))?.unwrap_or(NO_TRANSACTION))
    }

    async fn commit(&mut self, transaction: u32) -> Result<(), String> {
        self.sql.session.commit(transaction).await.map_err(|error| format!("cannot commit: {error}"))
    }

    async fn rollback(&mut self, transaction: u32) -> Result<(), String> {
        self.sql.session.rollback(transaction).await;
        Ok(())
    }
}

/// The two types have the same variants.
macro_rules! convert {
    ($from:ty => $to:ty) => {
        impl From<$from> for $to {
            fn from(value: $from) -> Self {
                type Source = $from;
                match value {
                    Source::Null => Self::Null,
                    Source::Boolean(value) => Self::Boolean(value),
                    Source::Integer(value) => Self::Integer(value),
                    Source::Real(value) => Self::Real(value),
                    Source::Text(text) => Self::Text(text),
                    Source::Bytes(bytes) => Self::Bytes(bytes),
                    Source::Decimal(digits) => Self::Decimal(digits),
                    Source::Timestamp(micros) => Self::Timestamp(micros),
                    Source::Uuid(text) => Self::Uuid(text),
                    Source::Json(text) => Self::Json(text),
                }
            }
        }
    };
}

convert!(wit::sql::Value => Value);
convert!(Value => wit::sql::Value);
