//! What the back end costs a server, and what it does at the server's limits.

use wasmcron_model::Status::{Failed, Running, Skipped, Succeeded};
use wasmcron_model::{Item, Record};
use wasmcron_store::StoreError;
use wasmcron_store::conformance::samples::*;
use wasmcron_store::conformance::{Site, Twin};

use super::server::{Node, ask, figure};
use super::{LOGIN, Redis, durable_with_user, open, redis};
use crate::harness::{self, Company, Host, Networked, SECOND, now, wait_till};

fn scripts_run(node: &Node) -> u32 {
    let stats: String = node.ask("INFO commandstats");
    stats.split_once("cmdstat_evalsha:calls=").and_then(|(_, rest)| rest.split(',').next()?.parse().ok()).unwrap()
}

#[test]
fn an_idle_host_asks_about_ten_times_a_second() {
    harness::run::<Networked<Redis>>(Company::Shared, |fleet| {
        for n in 0..200 {
            fleet.jobs.probe(&format!("job{n}"), "append:start", "schedule = '@at 2200-01-01T00:00:00Z'");
        }
        fleet.launch(Host::named("a"));
        fleet.cli.wait_for_job("job99", |_| true);
        // Each request is at least one read from a socket.
        let reads = || figure(&ask::<String>(&fleet.store.url(), "INFO"), "total_reads_processed");
        let (began, before) = (now(), reads());
        wait_till(began + SECOND * 5);
        let rate = (reads() - before) as f64 / now().since(began).as_secs_f64();
        assert!((2.0..11.5).contains(&rate), "{rate} requests a second");
    });
}

#[tokio::test]
async fn a_commit_is_one_request_and_shares_its_commands_among_its_writes() {
    let (node, _dir) = redis("");
    let (store, _) = open(&node.url()).await;
    let claim = |n: u64| {
        let held = Record { due: Some(at(1)), holder: Some("h".into()), ..record(&n.to_string(), 1) };
        with(put(None, held), [Item::History(run(n, &n.to_string(), 1, Running))])
    };
    store.commit(&[claim(256)]).await.unwrap();
    node.ask::<()>("CONFIG RESETSTAT");
    assert_eq!(store.commit(&(0..256).map(claim).collect::<Vec<_>>()).await, Ok(vec![true; 256]));
    assert!(node.figure("total_commands_processed") < 20);
    assert_eq!(scripts_run(&node), 1);
}

#[tokio::test]
async fn at_maxmemory_a_write_lands_whole_or_not_at_all_and_pruning_makes_room() {
    let (node, _dir) = redis("");
    let site = Site::new(&node.url());
    let store = site.open().await;
    node.ask::<()>(&format!("CONFIG SET maxmemory {}", node.figure("used_memory") + (4 << 20)));
    let write = |n: u64| {
        let logs = (0..8).map(|piece| attach(n, &format!("log/{piece}"), vec![0; 30_000]));
        with(put(None, record(&n.to_string(), 1)), logs.chain([Item::History(run(n, "j", 1, Skipped))]))
    };
    let mut landed = 0;
    let error = loop {
        match store.commit(&[write(landed)]).await {
            Ok(_) => landed += 1,
            Err(error) => break error,
        }
    };
    assert!(matches!(&error, StoreError::Refused(line) if line.contains("maxmemory")), "{error}");
    assert!(landed > 0);

    // Now the server is full even without the request that it refused.
    node.ask::<()>(&format!("CONFIG SET maxmemory {}", node.figure("used_memory") - (1 << 20)));
    let store = site.open().await;
    for n in 0..=landed {
        let (record, row) = (store.get(&[id(&n.to_string())]).await.unwrap(), store.run(&run_id(n)).await.unwrap());
        let logs = store.attachments(&run_id(n), "", None).await.unwrap().len();
        assert_eq!(
            (record[0].is_some(), row.is_some(), logs),
            if n < landed { (true, true, 8) } else { (false, false, 0) }
        );
    }
    store.prune(&[retention("j", 0, 0)]).await.unwrap();
    assert_eq!(store.commit(&[write(landed)]).await, Ok(vec![true]));
}

#[tokio::test]
async fn a_permission_that_is_withdrawn_leaves_no_half_write() {
    let (node, _dir) = redis(&durable_with_user());
    let (store, _) = open(&format!("redis://{LOGIN}@{}", node.address())).await;
    node.ask::<()>("ACL SETUSER cron -zadd");
    let refused = store.commit(&[put(None, record("a", 1))]).await;
    assert!(matches!(&refused, Err(StoreError::Refused(line)) if line.contains("ZADD")), "{refused:?}");
    assert_eq!(node.ask::<u32>("DBSIZE"), 1);
}

/// Past what Lua can unpack, what one script prunes, and what one script lists.
#[tokio::test]
async fn large_requests_go_in_pieces_and_leave_no_key_behind() {
    let (node, _dir) = redis("");
    let (store, prefix) = open(&node.url()).await;
    let mut twin = Twin::new(store);
    let count = 9_000;
    let held = |n: u64| Record { due: Some(at(1)), holder: Some("h".into()), ..record(&n.to_string(), 1) };
    twin.land((0..count).map(|n| set(held(n)))).await;
    assert_eq!(twin.poll(0, u32::MAX).await.due.len() as u64, count);
    twin.land((0..count).map(|n| unset(&n.to_string()))).await;

    let status = |n| if n < 1_500 { [Succeeded, Failed][n as usize % 2] } else { Skipped };
    twin.land((0..count).flat_map(|n| [Item::History(run(n, "j", n as i64, status(n))), attach(n, "log", "x")])).await;
    assert_eq!(twin.all_runs().await.len() as u64, count);
    node.ask::<()>("CONFIG RESETSTAT");
    twin.prune(&[retention("j", 6_000, 0), retention("j", 6_000, 8_999)]).await;
    assert!(scripts_run(&node) >= 9, "a script deleted more than 1,000 rows");
    assert_eq!(numbers(&twin.all_runs().await), [8_999, 1_499, 1_498]);

    twin.land([8_999, 1_499, 1_498].map(|n| forget(n, "j"))).await;
    assert_eq!(node.ask::<Vec<String>>("KEYS *"), [format!("{prefix}format")]);
}
