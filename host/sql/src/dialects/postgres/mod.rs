//! Postgres. Parameters and results travel as text, so the server converts them for any type.
//!
//! Nothing is prepared by name or set for the session, so this also works through PgBouncer.

mod arrays;
mod login;
mod settings;
mod tls;
mod types;
mod values;
mod wire;

use std::borrow::Cow;
use std::time::Duration;

use async_trait::async_trait;
use fallible_iterator::FallibleIterator;
use postgres_protocol::Oid;
use postgres_protocol::message::backend::{DataRowBody, Message};
use postgres_protocol::message::frontend;
use tokio::io::AsyncReadExt;
use wasmcron_connect::{failover, postgres};

use super::Connection;
use crate::{Error, Reply, Rows, Value};
use login::Server;
use settings::Settings;
use types::Types;
use wire::Wire;

/// It returns no row, and holds until its transaction ends. `SET LOCAL` would log a warning outside of `BEGIN`.
const PREFER_INDEXES: &str =
    "SELECT WHERE set_config('enable_seqscan', 'off', true) || set_config('enable_sort', 'off', true) = ''";

pub struct Postgres {
    wire: Wire,
    settings: Settings,
    server: Server,
    lease: Duration,
    types: Types,
}

impl Postgres {
    pub async fn connect(url: &postgres::Settings, lease: Duration) -> Result<Postgres, Error> {
        let servers: Vec<_> = url.servers.iter().map(|server| Settings::new(url, server)).collect::<Result<_, _>>()?;
        failover::first(servers, move |settings| Postgres::connect_to(settings, lease)).await.map_err(|mut errors| {
            if errors.len() == 1 {
                return errors.remove(0);
            }
            let causes = Vec::from_iter(errors.into_iter().map(|error| error.message)).join("; ");
            Error::refused(format_args!("none of the servers will do: {causes}"))
        })
    }

    async fn connect_to(settings: Settings, lease: Duration) -> Result<Postgres, Error> {
        let mut wire = Wire::open(&settings).await?;
        let server = login::log_in(&mut wire, &settings).await?;
        let mut connection = Postgres { wire, settings, server, lease, types: Types::default() };
        connection.check_role().await.map(|()| connection)
    }

    async fn check_role(&mut self) -> Result<(), Error> {
        match self.settings.role.check() {
            Some(check) => self.script(&check).await,
            None => Ok(()),
        }
    }

    async fn script(&mut self, statements: &str) -> Result<(), Error> {
        frontend::query(statements, &mut self.wire.outbox)?;
        self.exchange(Rows::Discard).await.map(drop)
    }

    /// Turns each JSON array into an array of Postgres, where the statement expects one. Asking takes a round trip.
    async fn with_arrays<'a>(&mut self, statement: &str, parameters: &'a [Value]) -> Result<Cow<'a, [Value]>, Error> {
        let mut sent = Cow::Borrowed(parameters);
        if parameters.iter().all(|value| json_array(value).is_none()) {
            return Ok(sent);
        }
        self.wire.outbox = values::description(statement, parameters)?;
        let (_, types) = self.exchange(Rows::Discard).await?;
        for (at, (value, oid)) in parameters.iter().zip(types).enumerate() {
            if let Some(json) = json_array(value)
                && let Some(element) = self.types.element(oid, &self.settings).await?
            {
                let text = arrays::from_json(json, element).map_err(|e| e.after(format_args!("parameter {}", at + 1)));
                sent.to_mut()[at] = Value::Text(text?);
            }
        }
        Ok(sent)
    }

    async fn decode(&mut self, row: &DataRowBody, types: &[Oid], rows: &Rows) -> Result<Vec<Value>, Error> {
        let ranges: Vec<_> = row.ranges().collect()?;
        let mut values = Vec::with_capacity(types.len());
        for (range, &oid) in ranges.into_iter().zip(types) {
            values.push(match values::decode(oid, range.and_then(|range| row.buffer().get(range))) {
                Value::Text(text) if matches!(rows, Rows::Pieces { .. }) && arrays::may_be_array(&text) => {
                    match self.types.element(oid, &self.settings).await? {
                        Some(element) => arrays::decode(text, element)?,
                        None => Value::Text(text),
                    }
                }
                value => value,
            });
        }
        Ok(values)
    }

    /// Sends the request, and reads until the server is ready for the next. Also returns the types of the parameters,
    /// if the request asked for them.
    async fn exchange(&mut self, rows: Rows) -> Result<(Reply, Vec<Oid>), Error> {
        self.wire.send().await?;
        let (mut reply, mut types, mut failure) = (Reply::default(), Vec::new(), None::<Error>);
        let mut parameter_types = Vec::new();
        loop {
            // A server that ends the session says why first.
            let message = self.wire.receive().await.map_err(|error| failure.as_ref().map_or(error, Error::lost))?;
            match message {
                Message::ParameterDescription(body) => parameter_types = body.parameters().collect()?,
                Message::RowDescription(body) => {
                    let fields: Vec<_> = body.fields().map(|f| Ok((f.name().to_owned(), f.type_oid()))).collect()?;
                    (reply.columns, types) = fields.into_iter().unzip();
                }
                Message::DataRow(body) if rows.are_wanted() => {
                    let values = self.decode(&body, &types, &rows).await?;
                    if let Some(piece) = rows.push(&mut reply, values.into_iter().map(Ok))? {
                        rows.send(piece).await?;
                    }
                }
                Message::CommandComplete(body) => reply.changed = changed(body.tag()?).unwrap_or(0),
                Message::ErrorResponse(body) => failure = Some(wire::error(&body)),
                Message::CopyInResponse(_) | Message::CopyOutResponse(_) => {
                    return Err(Error::abandoned("COPY cannot read from or write to a handler; use INSERT or SELECT"));
                }
                Message::ReadyForQuery(_) => return failure.map_or(Ok((reply, parameter_types)), Err),
                _ => {}
            }
        }
    }
}

fn json_array(value: &Value) -> Option<&str> {
    if let Value::Json(json) = value { json.trim_start().starts_with('[').then_some(json) } else { None }
}

/// The number of changed rows in a tag such as `INSERT 0 3`.
fn changed(tag: &str) -> Option<u64> {
    let mut words = tag.split(' ');
    words.next().filter(|verb| ["INSERT", "UPDATE", "DELETE", "MERGE"].contains(verb))?;
    words.next_back()?.parse().ok()
}

#[async_trait]
impl Connection for Postgres {
    async fn run(&mut self, statement: &str, parameters: &[Value], rows: Rows) -> Result<Reply, Error> {
        let parameters = self.with_arrays(statement, parameters).await?;
        self.wire.outbox = values::request(statement, &parameters)?;
        Ok(self.exchange(rows).await?.0)
    }

    async fn run_by_index(&mut self, statement: &str, parameters: &[Value]) -> Result<Reply, Error> {
        self.wire.outbox = values::execution(PREFER_INDEXES, &[])?;
        self.wire.outbox.extend_from_slice(&values::request(statement, parameters)?);
        Ok(self.exchange(Rows::Keep).await?.0)
    }

    async fn begin(&mut self) -> Result<(), Error> {
        let lease = self.lease.as_millis();
        let mut script = format!("BEGIN; SET LOCAL idle_in_transaction_session_timeout = {lease}");
        if self.server.version >= 12 {
            // A server that cannot get its rows to a frozen host is not idle.
            script += &format!("; SET LOCAL tcp_user_timeout = {lease}");
        }
        self.script(&script).await
    }

    async fn commit(&mut self) -> Result<(), Error> {
        self.script("COMMIT").await
    }

    async fn rollback(&mut self) -> Result<(), Error> {
        self.script("ROLLBACK").await
    }

    async fn ping(&mut self) -> Result<(), Error> {
        // Unlike a SELECT, this takes no snapshot, and works after an error.
        self.script("").await
    }

    async fn reset(&mut self) -> Result<bool, Error> {
        self.script("DISCARD ALL").await?;
        Ok(self.check_role().await.is_ok())
    }

    async fn close(mut self: Box<Self>) {
        frontend::terminate(&mut self.wire.outbox);
        let _ = self.wire.send().await;
    }

    async fn interrupt(self: Box<Self>) {
        let Postgres { wire, settings, server, .. } = *self;
        // A pooler forgets the key of a client that has left, so the old connection closes last.
        if let Ok(mut other) = Wire::open(&settings).await {
            frontend::cancel_request(server.process, server.key, &mut other.outbox);
            if other.send().await.is_ok() {
                let _ = other.stream.read_u8().await;
            }
        }
        drop(wire);
    }
}
