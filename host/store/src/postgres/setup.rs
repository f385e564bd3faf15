//! Checks that the server will do, creates what is missing, and upgrades what is old.

use std::time::Duration;

use super::Postgres;
use super::failure::{PRIMARY, explain, explain_upgrade};
use super::literal::Text;
use super::pool::Row;
use super::sql::WEB_ROLES;
use crate::relational::only;
use crate::supervised::UPGRADE_TIMEOUT;
use crate::{FORMAT, Result, StoreError};

/// Before it, `extract` rounds instants.
const OLDEST_SERVER: u32 = 14;

/// An advisory lock: "wasmcron" in ASCII.
const INSTALLING: i64 = i64::from_be_bytes(*b"wasmcron");

/// Makes the current layout from nothing, from a part of it, or from that of format 1.
const LAYOUT: &str = concat!(include_str!("upgrade.sql"), include_str!("schema.sql"), include_str!("functions.sql"));

pub const READ_FORMAT: &str = "SELECT max(version) FROM wasmcron_format";

const SERVER: &str = "
    SELECT current_setting('server_version_num')::integer / 10000, current_setting('server_encoding'),
           pg_is_in_recovery(), to_regclass('wasmcron_format') IS NOT NULL";

/// Reads the catalog's tables, because its caches do not show what happened during a wait for the lock.
const IS_COMPLETE: &str = "
    (SELECT count(*) = 7 FROM pg_class WHERE pg_table_is_visible(oid) AND relname IN (
        'wasmcron_format', 'wasmcron_namespaces', 'wasmcron_records', 'wasmcron_history', 'wasmcron_running',
        'wasmcron_runs', 'wasmcron_attachments'))
    AND (SELECT count(*) = 3 FROM pg_proc WHERE pg_function_is_visible(oid) AND proname IN (
        'wasmcron_time', 'wasmcron_commit', 'wasmcron_poll'))";

/// The tables that hosts write to, and their primary keys.
const KEYS: [(&str, &str); 4] = [
    ("wasmcron_records", "namespace, kind, key"),
    ("wasmcron_history", "id, namespace"),
    ("wasmcron_running", "id, namespace"),
    ("wasmcron_attachments", "run, namespace, name"),
];

impl Postgres {
    /// Returns the store's format. A store of an older one gets the namespace, and is otherwise left as it is.
    pub(super) async fn set_up(&self) -> Result<i64> {
        let has_tables = check_server(only(self.step(SERVER).await?)?)?;
        let mut format = if has_tables { self.read_format().await? } else { None };

        let namespace = Text(&self.namespace);
        let find = format!("SELECT 1 FROM wasmcron_namespaces WHERE name = {namespace}");
        let add = format!("INSERT INTO wasmcron_namespaces VALUES ({namespace}) ON CONFLICT DO NOTHING");
        match format {
            Some(..FORMAT) if self.create => drop(self.step(&add).await?),
            _ if self.create => {
                self.step(&install(self.pool.address.schema.as_deref())).await?;
                // A host of another release may have come first.
                format = self.read_format().await?;
                self.step(&format!("{add}; {}", rehearsal())).await?;
            }
            Some(_) if self.step(&find).await?.is_empty() => format = None,
            _ => {}
        }
        format.ok_or_else(|| StoreError::absent(&self.namespace))
    }

    pub(super) async fn upgrade_layout(&self) -> Result<()> {
        self.send(&upgrade(self.timeout)).await.map_err(explain_upgrade)?;
        self.set_up().await.map(drop)
    }

    async fn read_format(&self) -> Result<Option<i64>> {
        let format = only(self.step(READ_FORMAT).await?)?.optional("format")?;
        format.map(|format| self.format.note(format)).transpose()
    }

    async fn step(&self, sql: &str) -> Result<Vec<Row>> {
        self.send(sql).await.map_err(explain)
    }
}

/// Tells whether the store was ever set up.
fn check_server(mut server: Row) -> Result<bool> {
    let (version, encoding): (u32, String) = (server.parse("server version")?, server.parse("encoding")?);
    let refusal = if version < OLDEST_SERVER {
        format!("the server is PostgreSQL {version}; use {OLDEST_SERVER} or later")
    } else if !["UTF8", "SQL_ASCII"].contains(&&*encoding) {
        format!("the database's encoding is {encoding}; use one that was created with ENCODING 'UTF8'")
    } else if server.take("recovery state")? {
        format!("the server is a replica; {PRIMARY}")
    } else {
        return server.take("list of tables");
    };
    Err(StoreError::Refused(refusal))
}

/// One host at a time, and only the first: `IF NOT EXISTS` alone races, locks tables that are in use, and
/// needs the right to create them. Whoever could write the tables could deploy jobs, so no web role keeps a right that
/// the database grants by default.
fn install(schema: Option<&str>) -> String {
    let create_schema =
        schema.map(|name| format!("IF to_regnamespace('{name}') IS NULL THEN CREATE SCHEMA {name}; END IF;"));
    let create_schema = create_schema.unwrap_or_default();
    format!(
        "DO $install$ DECLARE web_role name; BEGIN
             PERFORM pg_advisory_xact_lock({INSTALLING});
             IF {IS_COMPLETE} THEN
                 IF EXISTS (SELECT FROM wasmcron_format) THEN RETURN; END IF;
             END IF;
             {create_schema}
             {LAYOUT}
             FOR web_role IN SELECT rolname FROM {WEB_ROLES} AND rolname <> current_user LOOP
                 EXECUTE format('REVOKE ALL ON wasmcron_format, wasmcron_namespaces, wasmcron_records, wasmcron_history,
                     wasmcron_running, wasmcron_runs, wasmcron_attachments FROM %I', web_role);
             END LOOP;
         END $install$"
    )
}

/// One transaction, and only the first host's. It may take long, but it waits for a table's lock only as long as any
/// request would, since all other users of that table wait behind it. What it adds goes into the schema that has the
/// tables, which need not be the first on this user's path.
fn upgrade(lock_timeout: Duration) -> String {
    let (timeout, lock_timeout) = (UPGRADE_TIMEOUT.as_millis(), lock_timeout.min(UPGRADE_TIMEOUT).as_millis().max(1));
    format!(
        "SET LOCAL statement_timeout = {timeout};
         DO $upgrade$ BEGIN
             PERFORM pg_advisory_xact_lock({INSTALLING});
             IF ({READ_FORMAT}) >= {FORMAT} THEN RETURN; END IF;
             SET LOCAL lock_timeout = {lock_timeout};
             PERFORM set_config('search_path', relnamespace::regnamespace::text, true)
             FROM pg_class WHERE oid = 'wasmcron_format'::regclass;
             {LAYOUT}
             UPDATE wasmcron_format SET version = {FORMAT};
         END $upgrade$"
    )
}

/// Writes that change nothing. A host learns from them, and not at its first slot, that it lacks a
/// privilege or that a table lacks its key.
fn rehearsal() -> String {
    let rehearse = |(table, key)| {
        format!(
            "INSERT INTO {table} SELECT * FROM {table} WHERE false ON CONFLICT ({key}) DO UPDATE SET namespace = '';
             DELETE FROM {table} WHERE false;"
        )
    };
    KEYS.map(rehearse).concat()
}
