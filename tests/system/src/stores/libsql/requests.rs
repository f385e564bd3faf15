//! What the client costs the server, and how it treats its connections and streams.

use std::fs;
use std::time::Duration;

use tokio::task::JoinSet;
use wasmcron_model::{HistoryQuery, Item, Kind, Poll, Record, Status};
use wasmcron_store::conformance::Site;
use wasmcron_store::conformance::samples::{attach, id, prefix, put, record, run, run_id, with};
use wasmcron_store::{Options, Store, StoreError};

use super::{open, start, url};
use crate::harness::{Cut, Guest, Process, Proxy, SECOND, wait_until, wasmcron};
use crate::stores::wake_ups::assert_comes_to_rest;

async fn make_eight_calls(store: &dyn Store, round: u64) {
    let write =
        |n| with(put(None, record(&format!("{round}/{n}"), 1)), [Item::History(run(n, "j", 1, Status::Running))]);
    assert_eq!(store.commit(&(0..256).map(write).collect::<Vec<_>>()).await.unwrap(), [true; 256]);
    store.poll(Poll { offset: 0, limit: 9 }).await.unwrap();
    store.get(&[id("a"), id("b")]).await.unwrap();
    store.scan(&prefix(Kind::Job, "", None, 9)).await.unwrap();
    store.count(Kind::Job, "").await.unwrap();
    store.run(&run_id(1)).await.unwrap();
    store.history(&HistoryQuery { limit: 9, ..Default::default() }).await.unwrap();
    store.attachments(&run_id(1), "", None).await.unwrap();
}

#[tokio::test]
async fn a_call_is_one_request() {
    let (server, _dir) = start(|_| {});
    let store = open(&server).await;
    for round in 0..3 {
        let before = server.counts().requests;
        make_eight_calls(&*store, round).await;
        assert_eq!(server.counts().requests - before, 8);
    }
    // One that is still being put back when the next call comes is passed over, and stays open.
    assert!(server.counts().connections <= 3, "{:?}", server.counts());
}

#[test]
fn an_idle_host_makes_under_a_request_a_second() {
    let (server, dir) = start(|_| {});
    let (jobs, log) = (dir.path().join("jobs"), dir.path().join("host.log"));
    fs::create_dir(&jobs).unwrap();
    fs::write(jobs.join("probe.wasm"), Guest::Probe.bytes()).unwrap();
    for n in 0..100 {
        fs::write(jobs.join(format!("job{n}.toml")), "handler = 'probe.wasm'\nschedule = '@yearly'").unwrap();
    }
    let _host =
        Process::start(wasmcron().arg("run").arg(&jobs).args(["--deployed", "--store", &url(server.address())]), &log);
    wait_until("the host to be ready", || {
        fs::read_to_string(&log).is_ok_and(|log| log.contains("joined") && log.contains("loaded"))
    });
    let before = server.counts();
    assert_comes_to_rest(|| server.counts().requests);
    let after = server.counts();
    assert!(after.connections - before.connections <= 3, "its connections are not kept");
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_handle_holds_few_streams_and_closes_them() {
    let (server, _dir) = start(|settings| settings.stream_expiry = Duration::from_secs(3600));
    let store = open(&server).await;
    let calls = (0..100).map(|_| store.clone()).map(|store| async move { store.count(Kind::Job, "").await });
    assert_eq!(calls.collect::<JoinSet<_>>().join_all().await, vec![Ok(0); 100]);
    assert!((1..=8).contains(&server.counts().open_streams));
    drop(store);
    wait_until("the streams to close", || server.counts().open_streams == 0);
}

#[tokio::test]
async fn a_stream_that_the_server_forgot_is_replaced_within_the_call() {
    let (mut server, _dir) = start(|_| {});
    let store = open(&server).await;
    assert_eq!(store.commit(&[put(None, record("a", 1))]).await.unwrap(), [true]);
    server.restart(|settings| settings.stream_expiry = Duration::ZERO);
    // Lets the client see that its connection was closed.
    tokio::time::sleep(Duration::from_millis(50)).await;
    // First the baton is unknown, then it has expired.
    for version in [1, 2] {
        assert_eq!(store.commit(&[put(Some(version), record("a", version + 1))]).await.unwrap(), [true]);
    }
}

#[tokio::test]
async fn after_a_connection_hung_the_next_call_connects_afresh() {
    let (server, _dir) = start(|_| {});
    let proxy = Proxy::to(server.address());
    let options = Options { timeout: SECOND * 3, ..Site::new(&url(proxy.address())).options };
    let store = wasmcron_store::open(&options).await.unwrap();
    let count = || store.count(Kind::Job, "");
    assert_eq!(tokio::try_join!(count(), count(), count()), Ok((0, 0, 0)));

    proxy.cut(Cut::Hang);
    let lost = store.commit(&[put(None, record("lost", 1))]).await;
    assert!(matches!(&lost, Err(StoreError::Unavailable(line)) if line.contains("no answer")), "{lost:?}");
    proxy.restore();

    assert_eq!(store.commit(&[put(None, record("a", 1))]).await.unwrap(), [true]);
    assert_eq!(tokio::try_join!(count(), count(), count()), Ok((1, 1, 1)));
}

#[tokio::test]
async fn a_write_whose_commit_fails_after_its_row_was_sent_has_not_won() {
    let (server, _dir) = start(|_| {});
    let store = open(&server).await;
    server.execute("CREATE TABLE trap (id PRIMARY KEY, parent REFERENCES trap DEFERRABLE INITIALLY DEFERRED)");
    server.execute("CREATE TRIGGER spring AFTER INSERT ON wasmcron_records BEGIN INSERT INTO trap VALUES (1, 2); END");
    let error = store.commit(&[put(None, record("a", 1))]).await.unwrap_err();
    assert!(error.to_string().contains("FOREIGN KEY"), "{error}");
    assert_eq!(store.count(Kind::Job, "").await.unwrap(), 0);
}

#[tokio::test]
async fn the_default_limits_fit_a_full_batch_and_a_long_reply() {
    let (server, _dir) = start(|_| {});
    let store = open(&server).await;
    let write = |n: u64| {
        let record = Record { body: vec![7; 14 << 10], ..record(&n.to_string(), 1) };
        with(put(None, record), [Item::History(run(n, "j", 1, Status::Running))])
    };
    assert_eq!(store.commit(&(0..256).map(write).collect::<Vec<_>>()).await.unwrap(), [true; 256]);

    let attach =
        |n: u32, size| [with(put(None, record(&format!("a{n}"), 1)), [attach(1, &n.to_string(), vec![7; size])])];
    for n in 0..3 {
        assert_eq!(store.commit(&attach(n, 4 << 20)).await.unwrap(), [true]);
    }
    assert_eq!(store.attachments(&run_id(1), "", None).await.unwrap().len(), 3);
    let refused = store.commit(&attach(3, 5 << 20)).await;
    assert!(matches!(&refused, Err(StoreError::Rejected(line)) if line.contains("max_row_size")), "{refused:?}");
}
