//! What the back end costs a server, and what it does at the server's limits.

use wasmcron_model::Status::{Failed, Running, Skipped, Succeeded};
use wasmcron_model::{HistoryQuery, Item, Record, Run};
use wasmcron_store::StoreError;
use wasmcron_store::conformance::samples::*;
use wasmcron_store::conformance::{Site, Twin};

use super::server::{Node, ask, figure};
use super::{LOGIN, Redis, durable_with_user, open, redis};
use crate::cases::full;
use crate::harness::{self, Company, Fleet, Host, Networked, SECOND, now, wait_till, wait_until};
use crate::stores::filling::{assert_full_but_working, assert_room_comes_back, fill};
use crate::stores::wake_ups::assert_comes_to_rest;

fn scripts_run(node: &Node) -> u32 {
    let stats: String = node.ask("INFO commandstats");
    stats.split_once("cmdstat_evalsha:calls=").and_then(|(_, rest)| rest.split(',').next()?.parse().ok()).unwrap()
}

#[test]
fn an_idle_host_that_hears_wake_ups_asks_less_than_once_a_second() {
    let _turn = Company::Shared.wait_for_turn();
    let (node, _dir) = redis("appendonly yes");
    let _host = super::Host::start(&node.url());
    wait_until("the first poll", || node.ask::<String>("INFO commandstats").contains("cmdstat_evalsha"));
    assert_comes_to_rest(|| scripts_run(&node) as usize);
}

#[test]
fn an_idle_host_that_may_not_subscribe_asks_about_ten_times_a_second() {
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
async fn at_maxmemory_a_write_lands_whole_or_not_at_all_and_deleting_makes_room() {
    let (node, _dir) = redis("");
    let site = Site::new(&node.url());
    let store = site.open().await;
    node.ask::<()>(&format!("CONFIG SET maxmemory {}", node.figure("used_memory") + (6 << 20)));
    let held = fill(&store, 0).await;
    assert!(held > 20, "{held}");

    // Now the server is full even without the request that it refused.
    node.ask::<()>(&format!("CONFIG SET maxmemory {}", node.figure("used_memory") - (1 << 20)));
    assert_full_but_working(&site, held).await;
    assert_room_comes_back(&store, held).await;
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
    let row = |n: u64| Run { key: Some(format!("key {}", n % 3)), ..run(n, "j", n as i64, status(n)) };
    twin.land((0..count).flat_map(|n| [Item::History(row(n)), attach(n, "log/0", "x")])).await;
    twin.history(&HistoryQuery { key: Some("key 1".into()), limit: 2_500, ..HistoryQuery::default() }).await;
    twin.prune(&[log_limit("j", 6_500)]).await;
    for n in [0, 2_499, 2_500] {
        twin.attachments(&run_id(n), "", None).await;
    }
    assert_eq!(twin.all_runs().await.len() as u64, count);
    node.ask::<()>("CONFIG RESETSTAT");
    twin.prune(&[retention("j", 6_000, 0), retention("j", 6_000, 8_999)]).await;
    assert!(scripts_run(&node) >= 9, "a script deleted more than 1,000 rows");
    assert_eq!(numbers(&twin.all_runs().await), [8_999, 1_499, 1_498]);

    twin.land([8_999, 1_499, 1_498].map(|n| forget(n, "j"))).await;
    assert_eq!(node.ask::<Vec<String>>("KEYS *"), [format!("{prefix}format")]);
}

fn leave_little_room(fleet: &Fleet) {
    let used = figure(&ask::<String>(&fleet.store.url(), "INFO"), "used_memory");
    ask::<()>(&fleet.store.url(), &format!("CONFIG SET maxmemory {}", used + (4 << 20)));
}

#[test]
fn a_fleet_at_maxmemory_recovers_when_history_is_lowered() {
    harness::run::<Networked<Redis>>(Company::Shared, |fleet| {
        leave_little_room(fleet);
        full::a_full_store_recovers_when_history_is_lowered(fleet);
    });
}

#[test]
fn a_fleet_at_maxmemory_recovers_when_a_job_is_deleted() {
    harness::run::<Networked<Redis>>(Company::Shared, |fleet| {
        leave_little_room(fleet);
        full::a_full_store_recovers_when_a_job_is_deleted(fleet);
    });
}
