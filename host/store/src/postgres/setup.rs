//! Checks that the server will do, and creates what is missing.

use super::Postgres;
use super::failure::{PRIMARY, explain};
use super::literal::Text;
use super::pool::Row;
use crate::relational::only;
use crate::{Result, StoreError};

/// Before it, `extract` rounds instants.
const OLDEST_SERVER: u32 = 14;

/// An advisory lock: "wasmcron" in ASCII.
const INSTALLING: i64 = i64::from_be_bytes(*b"wasmcron");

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
    pub(super) async fn set_up(&self) -> Result<()> {
        let has_tables = check_server(only(self.step(SERVER).await?)?)?;
        let format = match has_tables {
            true => only(self.step("SELECT max(version) FROM wasmcron_format").await?)?.optional("format")?,
            false => None,
        };
        format.map(StoreError::check_format).transpose()?;

        let namespace = Text(&self.namespace);
        let find = format!("SELECT 1 FROM wasmcron_namespaces WHERE name = {namespace}");
        if self.create {
            self.step(&install()).await?;
            let add = format!("INSERT INTO wasmcron_namespaces VALUES ({namespace}) ON CONFLICT DO NOTHING");
            self.step(&format!("{add}; {}", rehearsal())).await?;
        } else if format.is_none() || self.step(&find).await?.is_empty() {
            return Err(StoreError::absent(&self.namespace));
        }
        Ok(())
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
/// needs the right to create them.
fn install() -> String {
    let (schema, functions) = (include_str!("schema.sql"), include_str!("functions.sql"));
    format!(
        "DO $install$ BEGIN
             PERFORM pg_advisory_xact_lock({INSTALLING});
             IF {IS_COMPLETE} THEN
                 IF EXISTS (SELECT FROM wasmcron_format) THEN RETURN; END IF;
             END IF;
             {schema}
             {functions}
         END $install$"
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
