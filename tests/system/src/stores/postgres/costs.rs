//! What the back end costs a server, counted and not timed.

use std::io::{self, Read, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::thread;

use wasmcron_model::Status::{Failed, Running, Succeeded};
use wasmcron_model::{HistoryQuery, Item, Kind, Poll, Record, Scan, Time};
use wasmcron_store::Store;
use wasmcron_store::conformance::Site;
use wasmcron_store::conformance::samples::*;

use super::cluster;
use super::server::{self, Cluster};
use crate::harness::{Company, wait_until};
use crate::stores::redis::Host;
use crate::stores::wake_ups::assert_comes_to_rest;

/// A relay that counts the messages that clients send, apart from logins and wake-ups.
struct Meter {
    url: String,
    messages: Arc<AtomicU32>,
}

impl Meter {
    fn before(server: SocketAddr) -> Meter {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("{}?sslmode=disable", server::url(listener.local_addr().unwrap()));
        let meter = Meter { url, messages: Arc::default() };
        let messages = meter.messages.clone();
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let (server, messages) = (TcpStream::connect(server).unwrap(), messages.clone());
                let (mut replies, mut back) = (server.try_clone().unwrap(), client.try_clone().unwrap());
                thread::spawn(move || io::copy(&mut replies, &mut back));
                thread::spawn(move || relay(&client, &server, &messages).or_else(|_| server.shutdown(Shutdown::Both)));
            }
        });
        meter
    }

    fn take(&self) -> u32 {
        self.messages.swap(0, SeqCst)
    }
}

/// A message is its type, which the first one lacks, its length and its body.
fn relay(mut client: &TcpStream, mut server: &TcpStream, messages: &AtomicU32) -> io::Result<()> {
    let mut head = 4;
    loop {
        let mut message = vec![0; head];
        client.read_exact(&mut message)?;
        message.resize(head - 4 + u32::from_be_bytes(*message.last_chunk().unwrap()) as usize, 0);
        client.read_exact(&mut message[head..])?;
        // The wake-up beside a commit may need a connection of its own.
        let is_aside = head == 4 || message[0] == b'p' || message.windows(6).any(|word| word == b"NOTIFY");
        messages.fetch_add((!is_aside).into(), SeqCst);
        server.write_all(&message)?;
        head = 5;
    }
}

#[test]
fn an_idle_host_sends_under_a_message_a_second() {
    let _turn = Company::Shared.wait_for_turn();
    let (_dir, server) = cluster();
    let meter = Meter::before(server.address());
    let _host = Host::start(&meter.url);
    assert_comes_to_rest(|| meter.messages.load(SeqCst) as usize);
}

/// Moves 256 jobs, from `first` on, to the next version, each with a history row.
async fn advance(store: &dyn Store, first: u64, version: i64) {
    let write = |n: u64| {
        let (job, runs) = (format!("job{n}"), version % 2 == 0);
        let holder = runs.then(|| format!("host{}", n % 3));
        let next = Record { due: Some(Time::MAX), holder, ..record(&job, version) };
        let row = run(n << 20 | (version / 2) as u64, &job, version / 2, if runs { Running } else { Succeeded });
        with(put((version > 0).then_some(version - 1), next), [Item::History(row)])
    };
    assert_eq!(store.commit(&(first..first + 256).map(write).collect::<Vec<_>>()).await, Ok(vec![true; 256]));
}

#[tokio::test]
async fn a_commit_is_one_message() {
    let (_dir, server) = cluster();
    let meter = Meter::before(server.address());
    let store = Site::new(&meter.url).open().await;
    meter.take();
    advance(&*store, 0, 0).await;
    assert_eq!(meter.take(), 1);
    assert_eq!(store.commit(&[with(put(None, record("a", 1)), [consume("job1")])]).await, Ok(vec![true]));
    assert_eq!(meter.take(), 1);
}

/// A session reports its counts when it ends, so this waits until none is left.
fn rows_read(server: &Cluster) -> u64 {
    wait_until("the sessions to end", || {
        server.ask("SELECT count(*) FROM pg_stat_activity WHERE usename = 'cron'") == "0"
    });
    let sum =
        "SELECT (SELECT sum(seq_tup_read) FROM pg_stat_user_tables) + sum(idx_tup_read) FROM pg_stat_user_indexes";
    server.ask(sum).parse().unwrap()
}

#[tokio::test]
async fn plans_that_were_made_for_empty_tables_suit_full_ones() {
    let (_dir, server) = cluster();
    let site = Site::new(&server.url());
    let (store, namespace) = (site.open().await, &site.options.namespace);
    let work = async |first: u64| {
        advance(&*store, first, 0).await;
        advance(&*store, first, 1).await;
        let items = [set(record("x", 1)), unset("y"), forget(1, "j"), attach(1, "log", "")];
        store.commit(&[with(delete(None, "z"), items)]).await.unwrap();
        let consumers =
            [with(put(Some(1), record("job1", 1)), [consume("x")]), with(delete(None, "z"), [consume("y")])];
        assert_eq!(store.commit(&consumers).await, Ok(vec![true, false]));
        let logged = |n| [Item::History(run(n, "talker", 1, Failed)), attach(n, "log/1", "x")];
        store.commit(&[with(delete(None, "z"), [2, 3].into_iter().flat_map(logged))]).await.unwrap();
        store.prune(&[log_limit("talker", 0)]).await.unwrap();
        store.leases_before_upgrade().await.unwrap();
        store.poll(Poll { offset: 0, limit: 10 }).await.unwrap();
        store.get(&[id("job1"), id("job2")]).await.unwrap();
        store.scan(&Scan::Holder { holder: "nobody".into(), limit: 10 }).await.unwrap();
        store.scan(&prefix(Kind::Job, "old", Some("old5"), 10)).await.unwrap();
        store.run(&run_id(1)).await.unwrap();
        store.attachments(&run_id(1), "", None).await.unwrap();
        for job in [None, Some("job1".to_owned())] {
            for status in [None, Some(Succeeded), Some(Failed)] {
                let before = Some((at(9), run_id(1)));
                let query = HistoryQuery { job: job.clone(), status, key: None, before, limit: 10 };
                store.history(&query).await.unwrap();
                let (job, key) = (job.as_ref().map(|_| "queue".to_owned()), Some("old7".to_owned()));
                store.history(&HistoryQuery { job, key, ..query }).await.unwrap();
            }
        }
        store.prune(&[retention("job1", 0, 0)]).await.unwrap();
    };
    server.ask("VACUUM ANALYZE");
    work(0).await;
    server.ask(&format!(
        "CREATE TEMP TABLE n AS SELECT n, 'old' || n AS name FROM generate_series(1, 30000) AS n;
         INSERT INTO wasmcron_records SELECT 1, n, '{namespace}', 'job', name, 'host' || n % 3, '' FROM n;
         INSERT INTO wasmcron_attachments SELECT '{namespace}', name, 'log', '' FROM n;
         INSERT INTO wasmcron_history SELECT '{namespace}', name, name, 'epoch', 'epoch', 1, 0, 'schedule',
             'succeeded', NULL, NULL, 'epoch', NULL, '[]' FROM n;
         INSERT INTO wasmcron_history SELECT '{namespace}', 'keyed' || n, 'queue', 'epoch', 'epoch', 1, 0, 'trigger',
             'succeeded', NULL, NULL, 'epoch', NULL, '[]', name FROM n"
    ));
    work(256).await;
    drop(store);
    let rows = rows_read(&server);
    assert!((512..15_000).contains(&rows), "{rows} rows were read, so some request walks a table");
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn a_busy_host_keeps_its_tables_small_without_autovacuum() {
    let (_dir, mut server) = cluster();
    server.ask("ALTER SYSTEM SET autovacuum = off");
    server.restart();
    let store = Site::new(&server.url()).open().await;
    let mut sizes = vec![];
    for round in 1..=2 {
        for version in (round - 1) * 196..round * 196 {
            advance(&*store, 0, version).await;
        }
        let vacuums = "SELECT vacuum_count FROM pg_stat_user_tables WHERE relname = 'wasmcron_running'";
        wait_until("a vacuum", || server.ask(vacuums) == round.to_string());
        let size = "SELECT pg_table_size('wasmcron_records') + pg_table_size('wasmcron_running')";
        sizes.push(server.ask(size).parse::<u64>().unwrap());
    }
    assert!(sizes[1] < sizes[0] * 5 / 4, "{sizes:?}");
}

#[tokio::test]
async fn people_can_query_the_history() {
    let (_dir, server) = cluster();
    let rows = [run(1, "report", 1_799_053_200_000_123, Failed), run(2, "report", 0, Running)];
    Site::new(&server.url()).twin().await.land(rows.map(Item::History)).await;
    let query =
        "SET timezone = UTC; SELECT job, slot, status, jsonb_array_length(attempts) FROM wasmcron_runs ORDER BY id";
    assert_eq!(
        server.ask(query),
        "report|2027-01-04 09:00:00.000123+00|failed|0\nreport|1970-01-01 00:00:00+00|running|0"
    );
}
