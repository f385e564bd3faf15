//! Timeouts, large bodies, and servers that misbehave.

use std::net::TcpListener;

use wasmcron_test_kit::limit;

use super::{Server, case, check, put_job, run};
use crate::harness::{Certificates, Host};

#[test]
fn each_wait_has_a_timeout() {
    case(|fleet| {
        let (server, deaf) = (Server::start(), TcpListener::bind("127.0.0.1:0").unwrap());
        let (origin, deaf) = (server.origin(), format!("https://{}", deaf.local_addr().unwrap()));
        put_job(fleet, &[&origin, &deaf], "");
        fleet.start(&["a"]);

        let steps = [
            (format!("GET {deaf} connect=200"), "the connection timed out"),
            (format!("GET {origin}/silent idle=200"), "no response came in time"),
            (format!("GET {origin}/stall idle=2000"), "read timeout"),
            (format!("GET {origin}/silent timeout=200"), "it took longer than its timeout"),
            (format!("GET {origin}/drip timeout=500"), "it took longer than its timeout"),
            (format!("PUT {origin}/silent upload={} timeout=200", u64::MAX), "it took longer than its timeout"),
            (format!("GET {origin}/echo timeout=60000"), " - -"),
        ];
        let log = check(fleet, &steps);
        assert!(log.contains("no response within 200ms") && log.contains("stalled for 2s"), "{log}");
    });
}

#[test]
fn the_jobs_timeout_ends_a_request() {
    case(|fleet| {
        let server = Server::start();
        put_job(fleet, &[&server.origin()], "timeout = '2s'");
        fleet.start(&["a"]);

        assert_eq!(run(fleet, &format!("GET {}/silent", server.origin())).outcomes(), ["timeout"]);
        assert_eq!(server.count("GET /silent"), 1);
    });
}

#[test]
fn large_bodies_stream_in_bounded_memory() {
    case(|fleet| {
        let server = Server::start();
        let (origin, size) = (server.origin(), 64_u64 << 20);
        put_job(fleet, &[&origin], "limits.memory = '4MiB'");
        fleet.start(&["a"]);
        check(fleet, &[(format!("GET {origin}/echo"), " - -")]);
        let before = fleet.peak_memory("a");

        // Each receiver pauses first, so that a host that buffers would fill up.
        let whole = format!("200 {size}");
        let steps = [
            (format!("GET {origin}/bytes/{size} count=500"), &*whole),
            (format!("PUT {origin}/sink upload={size}"), &whole),
            (format!("PUT {origin}/sink upload=200000 header=content-length:200000"), "200 200000"),
        ];
        check(fleet, &steps);

        let growth = fleet.peak_memory("a").saturating_sub(before);
        println!("the host grew by {} KiB", growth >> 10);
        assert!(growth < size / 4, "the host grew by {growth} bytes");
    });
}

#[test]
fn a_body_that_ends_early_is_never_taken_for_whole() {
    case(|fleet| {
        let server = Server::start();
        let origin = server.origin();
        put_job(fleet, &[&origin], "");
        fleet.start(&["a"]);

        let wrong_length = "the body is not of the length that Content-Length declares";
        let steps = [
            (format!("GET {origin}/short"), "connection terminated"),
            (format!("PUT {origin}/refuse upload={}", u64::MAX), "413 too large"),
            (format!("PUT {origin}/echo upload=5 header=content-length:9"), wrong_length),
            (format!("PUT {origin}/echo upload=9 header=content-length:5"), wrong_length),
        ];
        check(fleet, &steps);
    });
}

#[test]
fn an_attempt_holds_only_so_many_requests_open() {
    case(|fleet| {
        let server = Server::start();
        let origin = server.origin();
        put_job(fleet, &[&origin], "");
        fleet.start(&["a"]);

        let most = limit("an attempt's open requests");
        let full = format!("{most} GET {origin} failed: too many requests are open; read or drop some responses first");
        check(fleet, &[(format!("hoard {origin}/stall {most}"), &full)]);
    });
}

#[test]
fn unread_responses_count_toward_the_memory_limit() {
    case(|fleet| {
        let server = Server::start();
        let origin = server.origin();
        put_job(fleet, &[&origin], "limits.memory = '4MiB'");
        fleet.start(&["a"]);

        let run = run(fleet, &format!("hoard {origin}/bytes/1048576 100"));

        assert_eq!(run.outcomes(), ["out-of-memory"]);
        let log = fleet.cli.text(&["logs", &run.id]);
        assert!(log.contains("unread responses hold"), "{log}");
    });
}

#[test]
fn an_attempt_reuses_its_own_connections_and_no_others() {
    case(|fleet| {
        let certificates = Certificates::make();
        let server = Server::start_tls(&certificates);
        put_job(fleet, &[&server.origin()], "");
        fleet.start_host(Host { flags: &["--ca-file", &certificates.file("ca.pem")], ..Host::named("a") });

        let steps = [
            ("/echo", " - -"),
            ("/to/302//echo", " - -"),
            ("/bytes/1048576 count=0", "200 1048576"),
            ("/echo", " - -"),
        ];
        for attempts in 1..=2 {
            check(fleet, &steps.map(|(path, answer)| (format!("GET {}{path}", server.origin()), answer)));
            assert_eq!(server.count("connected"), attempts);
        }
    });
}
