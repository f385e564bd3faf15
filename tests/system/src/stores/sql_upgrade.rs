//! The upgrade of a SQL store's layout, from the fixtures of format 1.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use sqlx::sqlite::SqliteConnectOptions;
use sqlx::{ConnectOptions, Connection};
use wasmcron_model::{Attachment, HistoryQuery, Item, Kind, LOG_DROPPED, LOG_PREFIX, Poll, Record, Run, Status, Time};
use wasmcron_store::conformance::samples::*;
use wasmcron_store::conformance::{Site, random};
use wasmcron_store::{FORMAT, Options, Store, StoreError};

use crate::harness::repository;

pub fn fixture(name: &str) -> PathBuf {
    repository().join("tests/fixtures/format-1").join(name)
}

#[derive(Debug, PartialEq)]
struct Contents {
    records: Vec<Record>,
    runs: Vec<Run>,
    attachments: Vec<Attachment>,
}

impl Contents {
    async fn of(store: &dyn Store) -> Contents {
        let runs = store.history(&HistoryQuery { limit: 99, ..HistoryQuery::default() }).await.unwrap();
        let ids: Vec<_> = runs.iter().map(|run| run.id.clone()).collect();
        assert_eq!(Vec::from_iter(store.runs(&ids).await.unwrap().into_iter().flatten()), runs);
        let (mut records, mut attachments) = (vec![], vec![]);
        for &kind in Kind::ALL {
            records.extend(store.scan(&prefix(kind, "", None, 99)).await.unwrap());
        }
        for id in &ids {
            attachments.extend(store.attachments(id, "", None).await.unwrap());
        }
        Contents { records, runs, attachments }
    }
}

/// A store that has just been loaded from a fixture.
pub struct OldStore {
    site: Site,
    /// Stays open throughout, and never calls `upgrade` itself.
    onlooker: Arc<dyn Store>,
    contents: Contents,
}

impl OldStore {
    pub async fn open(url: &str) -> OldStore {
        let site = Site { options: Options { namespace: "default".to_owned(), ..Site::new(url).options } };
        let onlooker = wasmcron_store::open(&Options { create: false, ..site.options.clone() }).await.unwrap();
        let contents = Contents::of(&*onlooker).await;
        let runs = if url.starts_with("postgres") { 5 } else { 7 };
        assert_eq!((contents.records.len(), contents.runs.len(), contents.attachments.len()), (17, runs, 3));

        // A host of any namespace must wait for the old hosts of all.
        let leases = onlooker.poll(Poll { offset: 0, limit: 9 }).await.unwrap().leases;
        assert_eq!(leases.len(), 1);
        assert_eq!(Site::new(url).open().await.leases_before_upgrade().await, Ok(leases));

        let old = OldStore { site, onlooker, contents };
        old.assert_unchanged().await;
        old
    }

    /// It has format 1, can be read whole, and takes no writes.
    pub async fn assert_unchanged(&self) {
        let host = self.site.open().await;
        assert_eq!(host.format().await, Ok(1));
        let commit = host.commit(&[put(None, record("new", 1))]).await.err();
        for error in [commit, host.prune(&[retention("tick", 0, 0)]).await.err()] {
            assert!(matches!(&error, Some(StoreError::Refused(line)) if line.contains("wasmcron run")), "{error:?}");
        }
        assert_eq!(host.history(&with_key()).await, Ok(vec![]));
        assert_eq!(Contents::of(&*host).await, self.contents);
    }

    /// Returns the error of an upgrade that fails, after which the store is as it was.
    pub async fn try_upgrade(&self) -> Option<StoreError> {
        let error = self.site.open().await.upgrade().await.err()?;
        self.assert_unchanged().await;
        Some(error)
    }

    /// Drops the call ever later, until one has got through.
    pub async fn drop_upgrades(&self) {
        let host = self.site.open().await;
        let mut patience = Duration::ZERO;
        while host.format().await.unwrap() < FORMAT {
            let _ = tokio::time::timeout(patience, host.upgrade()).await;
            assert_eq!(Contents::of(&*host).await, self.contents);
            patience = patience * 3 / 2 + Duration::from_millis(1);
        }
    }

    /// Several hosts upgrade at once. The store has then lost nothing, and does all that a new one does.
    pub async fn upgrade(self) {
        let hosts = join_all((0..4).map(|_| self.site.open())).await;
        assert_eq!(join_all(hosts.iter().map(|host| host.upgrade())).await, vec![Ok(()); 4]);
        assert_eq!(Contents::of(&*hosts[0]).await, self.contents);

        let keyed = Run { key: Some("k".to_owned()), ..run(1, "count", Time::MAX.micros(), Status::Succeeded) };
        let write = with(put(None, record("new", 1)), [Item::History(keyed.clone())]);
        assert_eq!(hosts[1].commit(&[write]).await, Ok(vec![true]));
        assert_eq!(self.onlooker.history(&with_key()).await, Ok(vec![keyed]));
        assert_eq!(self.onlooker.format().await, Ok(FORMAT));

        // The old release's logs count toward the bound, to the byte.
        let log = self.contents.attachments.iter().find(|piece| piece.name.starts_with(LOG_PREFIX)).unwrap();
        for (bytes, name) in [(log.body.len(), &*log.name), (log.body.len() - 1, LOG_DROPPED)] {
            hosts[2].prune(&[log_limit("count", bytes as u64)]).await.unwrap();
            let left = self.onlooker.attachments(&log.run, "", None).await.unwrap();
            assert_eq!(Vec::from_iter(left.iter().map(|attachment| &*attachment.name)), [name]);
        }
        random::random_requests_get_the_answers_of_the_reference(&self.site).await;
    }
}

fn with_key() -> HistoryQuery {
    HistoryQuery { job: Some("count".to_owned()), key: Some("k".to_owned()), limit: 9, ..HistoryQuery::default() }
}

/// For SQLite and libSQL, whose store at `url` is this copy of the fixture.
pub async fn survives_a_failure_at_each_step(url: &str, file: &Path) {
    let execute = async |sql: &'static str| {
        let mut connection = SqliteConnectOptions::new().filename(file).connect().await?;
        sqlx::raw_sql(sql).execute(&mut connection).await?;
        connection.close().await
    };
    let old_commit = "INSERT INTO wasmcron_do_commit VALUES ('default', '[]', '[]', x'00')";
    let old = OldStore::open(url).await;
    execute("CREATE VIEW failures AS SELECT job, slot FROM wasmcron_runs WHERE status = 'failed'").await.unwrap();
    // These stop the script at a column, at the format's number, and at the new index.
    for (obstacle, removal) in [
        ("ALTER TABLE wasmcron_runs ADD COLUMN run_group", "ALTER TABLE wasmcron_runs DROP COLUMN run_group"),
        ("CREATE TRIGGER x BEFORE UPDATE ON wasmcron_format BEGIN SELECT RAISE(ABORT, 'x'); END", "DROP TRIGGER x"),
        ("CREATE TABLE wasmcron_runs_key (x)", "DROP TABLE wasmcron_runs_key"),
    ] {
        execute(obstacle).await.unwrap();
        assert!(old.try_upgrade().await.is_some(), "{obstacle}");
        execute(removal).await.unwrap();
        execute(old_commit).await.unwrap();
    }
    old.upgrade().await;
    execute("SELECT * FROM failures; SELECT run_key, run_group FROM wasmcron_runs").await.unwrap();
    assert!(execute(old_commit).await.unwrap_err().to_string().contains("no such table"));
}
