//! Checks that the server will do, creates what is missing, and upgrades what is old.
//!
//! The server commits each step by itself, so any host may repeat any step, beside any other host.

use std::sync::atomic::Ordering;

use super::Mysql;
use super::batch::Call;
use super::failure::{self, explain, explain_upgrade};
use super::literal::Binary;
use super::pool::{Request, Row};
use super::sql::IS_READ_ONLY;
use crate::relational::only;
use crate::supervised::UPGRADE_TIMEOUT;
use crate::{FORMAT, Result, StoreError};

/// The first releases with `JSON_TABLE` that take its `null` for `NULL`.
const OLDEST_MYSQL: [u32; 3] = [8, 0, 21];
const OLDEST_MARIADB: [u32; 3] = [10, 6, 0];

/// Any other engine would land half of a write.
const STRAY_TABLES: &str = "
    SELECT table_name FROM information_schema.tables
    WHERE table_schema = DATABASE() AND engine <> 'InnoDB'
      AND table_name IN (
          'wasmcron_records', 'wasmcron_runs', 'wasmcron_attachments', 'wasmcron_run_keys', 'wasmcron_log_sizes')";

pub const READ_FORMAT: &str = "SELECT MAX(version) FROM wasmcron_format";

impl Mysql {
    /// Returns the store's format. A store of an older one gets the namespace, and is otherwise left as it is.
    pub(super) async fn set_up(&self) -> Result<i64> {
        self.check_server().await?;
        let mut format = self.read_format().await?;
        let find = format!("SELECT 1 FROM wasmcron_namespaces WHERE name = {}", Binary(&self.namespace));
        match format {
            Some(..FORMAT) if self.create => self.add_namespace().await.map_err(explain)?,
            _ if self.create => {
                if let Err(error) = self.rehearse().await {
                    if !failure::is_missing(&error) {
                        return Err(explain(error));
                    }
                    self.install().await.map_err(explain)?;
                }
                self.add_namespace().await.map_err(explain)?;
                // A host of another release may have come first.
                format = self.read_format().await?;
            }
            Some(_) if self.step(&find).await.map_err(explain)?.is_empty() => format = None,
            _ => {}
        }
        format.ok_or_else(|| StoreError::absent(&self.namespace))
    }

    /// Format 1 stays whole and in use until the transaction in `upgrade.sql` commits. The steps before it only add.
    pub(super) async fn upgrade_layout(&self) -> Result<()> {
        self.install().await.map_err(explain_upgrade)?;
        let patient = self.pool.with_timeout(UPGRADE_TIMEOUT);
        patient.run(Request::Statement(include_str!("upgrade.sql"))).await.map(drop).map_err(explain_upgrade)
    }

    /// Keeps a host of format 1 that is still connected from committing. As a rule only the user who created the
    /// procedure may drop it. If it stays, such a host stops at its next poll.
    pub(super) async fn drop_old_procedure(&self) -> Result<()> {
        match self.step("DROP PROCEDURE IF EXISTS wasmcron_commit").await {
            Err(error) if !failure::is_denied(&error) => Err(explain(error)),
            _ => Ok(()),
        }
    }

    async fn read_format(&self) -> Result<Option<i64>> {
        let format = match self.step(READ_FORMAT).await {
            Err(error) if failure::is_missing(&error) => None,
            reply => only(reply.map_err(explain)?)?.optional("format")?,
        };
        format.map(|format| self.format.note(format)).transpose()
    }

    async fn check_server(&self) -> Result<()> {
        let sql = format!("SELECT VERSION(), {IS_READ_ONLY}, @@max_allowed_packet, ({STRAY_TABLES} LIMIT 1)");
        let mut server = only(self.step(&sql).await.map_err(explain)?)?;
        check_version(server.take("server version")?)?;
        if server.parse::<u8>("read_only")? == 1 {
            return Err(failure::read_only());
        }
        self.max_packet.store(server.parse("max_allowed_packet")?, Ordering::Relaxed);
        match server.optional::<String>("list of tables")? {
            Some(table) => Err(StoreError::Refused(format!("{table} is no InnoDB table; alter it to ENGINE = InnoDB"))),
            None => Ok(()),
        }
    }

    /// From the empty commit a host learns now, and not at its first slot, that it lacks a privilege or that a
    /// table lacks its key.
    async fn rehearse(&self) -> sqlx::Result<()> {
        self.pool.run(Request::Commit(&Call::empty(&self.namespace))).await.map(drop)
    }

    /// Also gives a store that has no format this release's.
    async fn add_namespace(&self) -> sqlx::Result<()> {
        let sql = format!(
            "INSERT IGNORE INTO wasmcron_format
             SELECT {FORMAT} FROM DUAL WHERE NOT EXISTS (SELECT 1 FROM wasmcron_format);
             INSERT IGNORE INTO wasmcron_namespaces VALUES ({})",
            Binary(&self.namespace)
        );
        self.step(&sql).await.map(drop)
    }

    async fn install(&self) -> sqlx::Result<()> {
        self.step(include_str!("schema.sql")).await?;
        match self.step(include_str!("commit.sql")).await {
            Err(error) if !failure::is_procedure_there_already(&error) => Err(error),
            _ => self.rehearse().await,
        }
    }

    async fn step(&self, sql: &str) -> sqlx::Result<Vec<Row>> {
        self.pool.run(Request::Statement(sql)).await
    }
}

fn check_version(version: &str) -> Result<()> {
    let numbers: Vec<u32> = version.split(['.', '-']).map_while(|number| number.parse().ok()).collect();
    let (name, oldest) =
        if version.contains("MariaDB") { ("MariaDB", OLDEST_MARIADB) } else { ("MySQL", OLDEST_MYSQL) };
    if numbers[..] >= oldest[..] {
        return Ok(());
    }
    let oldest = oldest.map(|number| number.to_string()).join(".");
    Err(StoreError::Refused(format!("the server's version is {version}; use {name} {oldest} or later")))
}

#[cfg(test)]
mod tests {
    use super::check_version;

    #[test]
    fn old_servers_are_refused() {
        for version in ["8.0.21", "8.0.36-28", "9.6.0", "10.11.6-MariaDB-0+deb12u1", "11.4.2-MariaDB"] {
            assert_eq!(check_version(version), Ok(()));
        }
        for (version, fix) in [("5.7.44-log", "MySQL 8.0.21"), ("10.5.9-MariaDB", "MariaDB 10.6"), ("", "MySQL")] {
            assert!(check_version(version).unwrap_err().to_string().contains(fix));
        }
    }
}
