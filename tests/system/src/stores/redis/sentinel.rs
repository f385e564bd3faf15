//! A primary and a replica, which a Sentinel watches.

use super::server::{Node, REDIS};
use super::{Host, LOGIN, durable_with_user};
use crate::cases::EVERY_SLOT;
use crate::harness::{Company, Cut, Fleet, Proxy, SECOND, now, wait_until};

#[test]
fn hosts_leave_a_demoted_primary_that_still_takes_writes() {
    let (_turn, dir) = (Company::Shared.wait_for_turn(), tempfile::tempdir().unwrap());
    let node = |name: &str, settings: &str| Node::start(REDIS, &dir.path().join(name), settings);
    let primary = node("primary", &format!("{}\nrepl-diskless-sync-delay 0", durable_with_user()));
    let replica = node("replica", &format!("{}\nreplicaof 127.0.0.1 {}", durable_with_user(), primary.port));
    wait_until("the replica to catch up", || replica.ask::<String>("INFO").contains("master_link_status:up"));
    let watch = format!("sentinel monitor main 127.0.0.1 {} 1", primary.port);
    let sentinel = node("sentinel", &format!("{watch}\nuser asker on >hunter2+@ +sentinel"));
    let away = Proxy::to(sentinel.address());
    away.cut(Cut::Refuse);
    let sentinels = format!("redis+sentinel://{LOGIN}@{},{}", away.address(), sentinel.address());
    let url = format!("{sentinels}/main/3?sentinel_user=asker&sentinel_password=hunter2+%40");
    Host::start(&url.replace("/main", "/other")).assert_refused("know no primary of that name");
    Host::start(&url.replace("+%40", "")).assert_refused("whose login goes in ?sentinel_user");

    let mut fleet = Fleet::at(url);
    fleet.jobs.probe("tick", "append:start", EVERY_SLOT);
    fleet.start(&["a", "b"]);
    let journal = fleet.journal("tick");
    journal.wait_for_count(2, "start");

    // The Sentinel cannot tell the old primary to step down, as when it is cut off from it.
    primary.ask::<()>("ACL SETUSER default -replicaof -slaveof -client");
    wait_until("the Sentinel to begin a failover", || {
        let mut admin = super::server::administer(&sentinel.url());
        redis::cmd("SENTINEL").arg("FAILOVER").arg("main").exec(&mut admin).is_ok()
    });
    // The Sentinel closes all connections of the server that it promotes, so a question to that one may fail.
    let is_primary = |node: &Node| {
        let connection = redis::Client::open(format!("redis://{}", node.address())).unwrap().get_connection();
        let info = connection.and_then(|mut connection| redis::cmd("INFO").query::<String>(&mut connection));
        info.is_ok_and(|info| info.contains("role:master"))
    };
    wait_until("the promotion", || is_primary(&replica));
    let promoted = now();
    fleet.cli.wait_for_run("tick", |run| run.slot > promoted + SECOND * 2 && run.status == "succeeded");
    fleet.cli.wait_for_hosts("tick", &["a", "b"]);

    let scripts =
        || primary.ask::<String>("INFO commandstats").lines().find(|it| it.contains("evalsha")).map(str::to_owned);
    let (before, left) = (scripts(), now());
    journal.wait_for(|start| start.slot > left + SECOND);
    assert!(is_primary(&primary) && before.is_some());
    assert_eq!(scripts(), before);
}
