//! A host that has lost its lease sends nothing more.

use super::{Server, case, put_job};
use crate::harness::{Cut, wait_until};

#[test]
fn a_host_frozen_past_its_lease_starts_no_request_when_it_thaws() {
    case(|fleet| {
        let server = Server::start();
        let sent_by = |attempt: u32| server.count(&format!("GET /echo?attempt={attempt}"));
        put_job(fleet, &[&server.origin()], "");
        fleet.start(&["a"]);
        fleet.cli.trigger("fetch", &["--input", &format!("forever {}/echo", server.origin())]);
        wait_until("requests", || sent_by(1) >= 3);

        fleet.freeze("a");
        fleet.start(&["b"]);
        wait_until("the takeover", || sent_by(2) >= 3);
        let before = sent_by(1);
        fleet.thaw("a");

        wait_until("a to rejoin", || fleet.log("a").matches("joined the fleet").count() >= 2);
        let later = sent_by(2) + 20;
        wait_until("more requests", || sent_by(2) >= later);
        // One write may have passed its check just before the freeze.
        assert!(sent_by(1) <= before + 1, "{before} requests became {}", sent_by(1));
    });
}

#[test]
fn a_host_cut_off_from_the_store_breaks_off_its_upload() {
    case(|fleet| {
        let server = Server::start();
        put_job(fleet, &[&server.origin()], "takeovers = 0");
        fleet.start(&["a"]);
        fleet.cli.trigger("fetch", &["--input", &format!("PUT {}/sink upload={}", server.origin(), u64::MAX)]);
        wait_until("the upload", || server.count("PUT /sink") == 1);

        fleet.store.cut_off("a", Cut::Hang);

        wait_until("the server to see a broken body", || server.count("cut off") == 1);
        fleet.store.restore();
        assert_eq!(fleet.cli.wait_for_end("fetch").outcomes(), ["lease-lost"]);
        assert_eq!(server.count("connected"), 1);
    });
}
