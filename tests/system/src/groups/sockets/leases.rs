//! A host that has lost its lease writes nothing more to a socket.

use super::{Server, case, put_job};
use crate::harness::{Cut, Fleet, LEASE, now, wait_till, wait_until};

/// Thaws the host `a`, and waits until it has let go of all that it did before.
fn thaw(fleet: &mut Fleet) {
    fleet.thaw("a");
    wait_until("a to rejoin", || fleet.log("a").matches("joined the fleet").count() >= 2);
}

#[test]
fn a_host_frozen_past_its_lease_writes_nothing_when_it_thaws() {
    case(|fleet| {
        let server = Server::start();
        let sent_by = |attempt: u32| server.count(&format!("attempt {attempt}"));
        put_job(fleet, &[&server.address], "");
        fleet.start(&["a"]);
        fleet.cli.trigger("tcp", &["--input", &format!("{}\ntick", server.connect())]);
        wait_until("lines", || sent_by(1) >= 3);

        fleet.freeze("a");
        fleet.start(&["b"]);
        wait_until("the takeover", || sent_by(2) >= 3);
        let before = sent_by(1);
        thaw(fleet);

        wait_until("the first connection to be reset", || server.count("broken") == 1);
        // One write may have passed its check just before the freeze.
        assert!(sent_by(1) <= before + 1, "{before} lines became {}", sent_by(1));
    });
}

#[test]
fn a_host_cut_off_from_the_store_resets_a_connection_that_is_full() {
    case(|fleet| {
        let server = Server::start();
        put_job(fleet, &[&server.address], "takeovers = 0");
        fleet.start(&["a"]);
        fleet.cli.trigger("tcp", &["--input", &format!("{}\nsay hold\nsend {}", server.connect(), u64::MAX)]);
        wait_until("the upload", || server.count("hold") == 1);

        fleet.store.cut_off("a", Cut::Hang);
        wait_till(now() + LEASE);
        fleet.store.restore();
        assert_eq!(fleet.cli.wait_for_end("tcp").outcomes(), ["lease-lost"]);

        server.note("go");
        wait_until("the server to see a reset", || server.count("broken") == 1);
    });
}
