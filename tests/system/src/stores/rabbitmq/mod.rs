//! RabbitMQ, as a user with the documented least privileges. It is slow to start, so all but one test share a node.

mod refusals;
mod server;
mod streams;

use std::net::SocketAddr;
use std::path::Path;
use std::sync::OnceLock;

use self::server::Node;
use crate::cases::tests;
use crate::harness::{Networked, Server, start_lasting};

fn url(address: SocketAddr) -> String {
    format!("amqp://cron:hunter2%2F%40@{address}/jobs")
}

fn shared() -> &'static Node {
    static NODE: OnceLock<Node> = OnceLock::new();
    NODE.get_or_init(|| start_lasting(Node::start))
}

pub struct Shared;

impl Server for Shared {
    const HAS_CLOCK: bool = false;

    fn start(_: &Path) -> Shared {
        shared();
        Shared
    }

    fn address(&self) -> SocketAddr {
        shared().address
    }

    fn url(&self, address: SocketAddr) -> String {
        url(address)
    }

    fn restart(&mut self) {
        panic!("a case that restarts its store needs a node of its own");
    }
}

impl Server for Node {
    fn start(dir: &Path) -> Node {
        Node::start(dir)
    }

    fn address(&self) -> SocketAddr {
        self.address
    }

    fn url(&self, address: SocketAddr) -> String {
        url(address)
    }

    fn restart(&mut self) {
        Node::restart(self);
    }
}

// The core suite, and the cases that bear on a clock, a connection or a stream's creation.
tests! { Networked<Shared>, core, Shared:
    outbox::a_host_that_dies_before_it_deletes_rows_doubles_none,
    slots::three_hosts_run_each_slot_once,
    slots::ten_hosts_start_at_once_on_an_empty_store,
    slots::clocks_minutes_apart_double_no_slot_and_steal_no_lease,
    crashes::a_killed_hosts_run_resumes_elsewhere_within_the_lease_and_a_second,
    crashes::a_host_frozen_past_its_lease_writes_nothing_more,
    outages::a_host_whose_calls_hang_stops_before_another_takes_over,
    outages::nothing_starts_while_the_store_is_away,
    shards::a_dead_hosts_shards_move_and_all_that_follows_runs_once,
    deleting::a_deleted_job_leaves_nothing_to_the_next_of_its_name,
    renaming::a_job_that_is_renamed_before_its_file_keeps_everything,
    keyed::each_key_runs_each_slot_once_and_goes_with_its_job,
}
crate::cases::distant_suite!(Shared);
tests! { Networked<Shared>, deployed, Alone:
    shipping::a_large_handler_is_deployed_rolled_back_and_collected,
}
tests! { Networked<Node>, restarted, Alone:
    outages::hosts_ride_out_a_restart_of_the_store,
}

mod conformance {
    // `TEST_RABBITMQ_URL` names a server of another release.
    wasmcron_store::conformance_suite!({
        (std::env::var("TEST_RABBITMQ_URL").unwrap_or_else(|_| super::url(super::shared().address)), ())
    });
}
