//! What Redis, NATS and RabbitMQ must do with a namespace that was loaded from a dump of format 1.

use std::sync::Arc;

use futures_util::future::join_all;
use wasmcron_model::{Attachment, HistoryQuery, Item, Kind, LOG_DROPPED, LOG_PREFIX, Record, Run, Status, Time};
use wasmcron_store::conformance::Site;
use wasmcron_store::conformance::samples::*;
use wasmcron_store::{Store, StoreError};

type Contents = (Vec<Record>, Vec<Run>, Vec<Attachment>);

pub async fn contents(store: &Arc<dyn Store>) -> Contents {
    let (mut records, mut attachments) = (vec![], vec![]);
    for &kind in Kind::ALL {
        records.extend(store.scan(&prefix(kind, "", None, u32::MAX)).await.unwrap());
    }
    let runs = store.history(&HistoryQuery { limit: u32::MAX, ..HistoryQuery::default() }).await.unwrap();
    for run in &runs {
        attachments.extend(store.attachments(&run.id, "", None).await.unwrap());
    }
    (records, runs, attachments)
}

pub async fn assert_outdated(store: &Arc<dyn Store>) {
    assert_eq!(store.format().await, Ok(1));
    let commit = store.commit(&[put(None, record("a", 1)).using_reserve()]).await.err();
    for error in [commit, store.prune(&[retention("count", 0, 0)]).await.err()] {
        assert!(matches!(&error, Some(StoreError::Refused(line)) if line.contains("older release")), "{error:?}");
    }
}

/// Returns what the dump holds.
pub async fn assert_readable(site: &Site) -> Contents {
    let store = site.open().await;
    assert_outdated(&store).await;
    let (records, runs, attachments) = contents(&store).await;
    let jobs: Vec<Record> = records.iter().filter(|record| record.id.kind == Kind::Job).cloned().collect();
    assert_eq!(keys(&jobs), ["count", "paused", "resume", "tick"]);
    for job in &jobs {
        let lines = serde_json::Deserializer::from_slice(&job.body).into_iter::<serde_json::Value>();
        assert_eq!(lines.map(Result::unwrap).count(), 2, "{job:?}");
    }
    assert!(runs.iter().any(|run| run.job == "count" && run.result.as_deref() == Some("done")));
    assert!(runs.iter().all(|run| run.key.is_none() && run.group.is_none()));
    let leases = store.leases_before_upgrade().await.unwrap();
    assert!(matches!(&leases[..], [lease] if lease.id.key.starts_with("old")), "{leases:?}");
    (records, runs, attachments)
}

/// Several hosts upgrade at once. Nothing changes, and the old log counts with its exact size.
pub async fn assert_upgrades(site: &Site, before: &Contents) {
    let hosts = join_all((0..3).map(|_| site.open())).await;
    for _ in 0..2 {
        assert_eq!(join_all(hosts.iter().map(|host| host.upgrade())).await, [Ok(()), Ok(()), Ok(())]);
    }
    let store = site.open().await;
    assert_eq!(store.format().await, Ok(2));
    assert_eq!(&contents(&store).await, before);

    let logged = &before.1.iter().find(|run| run.job == "count" && run.status == Status::Succeeded).unwrap().id;
    let log = store.attachments(logged, LOG_PREFIX, None).await.unwrap();
    assert!(String::from_utf8_lossy(&log[0].body).contains("counted"));
    let bytes: u64 = log.iter().map(|piece| piece.body.len() as u64).sum();
    let later = Item::History(run(1, "count", Time::MAX.micros(), Status::Succeeded));
    assert_eq!(hosts[0].commit(&[with(put(None, record("a", 1)), [later])]).await, Ok(vec![true]));
    store.prune(&[log_limit("count", bytes)]).await.unwrap();
    assert_eq!(store.attachments(logged, "log", None).await, Ok(log));
    store.prune(&[log_limit("count", bytes - 1)]).await.unwrap();
    let dropped = Attachment { run: logged.clone(), name: LOG_DROPPED.into(), body: vec![] };
    assert_eq!(store.attachments(logged, "log", None).await, Ok(vec![dropped]));
}
