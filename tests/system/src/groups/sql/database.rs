//! One test's database, and a way into it that shares no code with the host's.

use std::thread;

use sqlx::{AssertSqlSafe, Connection, Row, SqliteConnection};
use tempfile::TempDir;

use crate::harness::wait_until;
use crate::stores::mysql::server::SHARED;
use crate::stores::postgres::server::Cluster;

/// As it stands in a URL. Each server checks it.
pub const PASSWORD: &str = "hunter2%2F%40";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Dialect {
    Postgres,
    MySql,
    Sqlite,
}

/// It starts with the table `notes (id, note)`.
pub struct Database {
    pub dialect: Dialect,
    /// For a user that owns its tables, and has no other privilege.
    pub url: String,
    pub cluster: Option<Cluster>,
    name: String,
    _dir: TempDir,
}

impl Database {
    pub fn new(dialect: Dialect) -> Database {
        let (dir, name) = (tempfile::tempdir().unwrap(), format!("test{:08x}", fastrand::u32(..)));
        let cluster = (dialect == Dialect::Postgres).then(|| Cluster::start(dir.path()));
        let url = if let Some(cluster) = &cluster {
            cluster.ask(
                "ALTER USER guarded NOSUPERUSER; CREATE SCHEMA AUTHORIZATION guarded; \
                 ALTER USER guarded SET timezone = 'Asia/Kolkata'; ALTER USER guarded SET datestyle = German",
            );
            format!("postgres://guarded:{PASSWORD}@{}/postgres", cluster.address())
        } else if dialect == Dialect::MySql {
            let user = format!("{name}@'127.0.0.1' IDENTIFIED BY 'hunter2/@'");
            SHARED.ask("mysql", &format!("CREATE DATABASE {name} CHARSET utf8mb4; GRANT ALL ON {name}.* TO {user}"));
            format!("mysql://{name}:{PASSWORD}@127.0.0.1:{}/{name}", SHARED.port)
        } else {
            format!("sqlite://{}/user.db", dir.path().display())
        };
        let database = Database { dialect, url, cluster, name, _dir: dir };
        database.ask("CREATE TABLE notes (id int PRIMARY KEY, note text)");
        database
    }

    pub fn pick<T>(&self, postgres: T, mysql: T, sqlite: T) -> T {
        match self.dialect {
            Dialect::Postgres => postgres,
            Dialect::MySql => mysql,
            Dialect::Sqlite => sqlite,
        }
    }

    /// Rows are lines, with `|` between values.
    #[track_caller]
    pub fn ask(&self, sql: &str) -> String {
        match &self.cluster {
            Some(cluster) => cluster.ask(&format!("SET ROLE guarded; SET search_path = guarded; {sql}")),
            None if self.dialect == Dialect::MySql => SHARED.ask(&self.name, sql),
            // On a thread of its own, in case the caller is on a runtime.
            None => thread::scope(|scope| scope.spawn(|| ask_sqlite(&self.url, sql)).join().unwrap()),
        }
    }

    /// The ids of the notes that have committed, as in `1 2`.
    #[track_caller]
    pub fn notes(&self) -> String {
        self.ask("SELECT id FROM notes ORDER BY id").replace('\n', " ")
    }

    /// A query for so many rows, each with its number from 1 and then `cell`.
    pub fn numbered(&self, count: u64, cell: &str) -> String {
        self.pick(
            format!("SELECT generate_series(1, {count}::int8) AS i, {cell} AS cell"),
            format!("SELECT seq AS i, {cell} AS cell FROM seq_1_to_{count}"),
            format!(
                "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT {count}) \
                 SELECT i, {cell} AS cell FROM n"
            ),
        )
    }

    /// An expression for a value of this size.
    pub fn filler(&self, bytes: usize) -> String {
        self.pick(format!("repeat('x', {bytes})"), format!("repeat('x', {bytes})"), format!("zeroblob({bytes})"))
    }

    /// A statement that goes on for longer than any test.
    pub fn endless(&self) -> &'static str {
        let counting = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT max(i) FROM n";
        self.pick("SELECT pg_sleep(600)", "SELECT sleep(600)", counting)
    }

    /// Until a server is running [`Database::endless`] so many times.
    #[track_caller]
    pub fn wait_for_endless(&self, count: usize) {
        let postgres = "SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'PgSleep'";
        let mysql =
            "SELECT count(*) FROM information_schema.processlist WHERE db = database() AND state = 'User sleep'";
        if let Some(sql) = self.pick(Some(postgres), Some(mysql), None) {
            wait_until(&format!("{count} endless statements"), || self.ask(sql) == count.to_string());
        }
    }

    /// Until no transaction holds this note's id, and fails if one has committed it.
    #[track_caller]
    pub fn assert_rolled_back(&self, id: u32) {
        let patience =
            self.pick("SET lock_timeout = '40s'", "SET innodb_lock_wait_timeout = 40", "PRAGMA busy_timeout = 40000");
        self.ask(&format!("{patience}; INSERT INTO notes (id) VALUES ({id}); DELETE FROM notes WHERE id = {id}"));
    }
}

fn ask_sqlite(url: &str, sql: &str) -> String {
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(async {
        let mut connection = SqliteConnection::connect(&format!("{url}?mode=rwc")).await.unwrap();
        let rows = sqlx::raw_sql(AssertSqlSafe(sql)).fetch_all(&mut connection).await.unwrap();
        let cell = |row: &sqlx::sqlite::SqliteRow, at| row.get_unchecked::<Option<String>, _>(at).unwrap_or_default();
        let lines = rows.iter().map(|row| (0..row.len()).map(|at| cell(row, at)).collect::<Vec<_>>().join("|"));
        let text = lines.collect::<Vec<_>>().join("\n");
        connection.close().await.unwrap();
        text
    })
}
