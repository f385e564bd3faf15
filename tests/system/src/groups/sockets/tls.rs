//! TLS on a socket, done by the host.

use std::fs;
use std::net::TcpListener;

use super::{Server, case, check, put_job};
use crate::harness::{Certificates, Host, wait_until};

const STARTTLS: (&str, &str) = ("say starttls", "starttls");
const SECURE: &str = "TLSv1.3 - 1";
const UNKNOWN: &str = "error: unknown authority";

/// A job's `[env]`, in which `$ca.pem` and the like are those files.
fn env(certificates: &Certificates) -> String {
    let variable = |name: &str| format!("{name:?} = {:?}\n", fs::read_to_string(certificates.file(name)).unwrap());
    format!("[env]\n{}", ["ca.pem", "other.pem", "node.pem", "node.key"].map(variable).concat())
}

#[test]
fn a_socket_turns_to_tls_in_place() {
    case(|fleet| {
        let certificates = Certificates::make();
        let server = Server::start_tls(&certificates, "node");
        put_job(fleet, &[&server.address], &env(&certificates));
        fleet.start_host(Host { flags: &["--ca-file", &certificates.file("ca.pem")], ..Host::named("a") });

        let connect = (&*server.connect(), "ok");
        let steps: [&[_]; 4] = [
            &[connect, STARTTLS, ("tls 127.0.0.1", SECURE), ("say secret", "secret")],
            &[("tls 127.0.0.1", "error: already has TLS"), ("say pour=3000000", "pour=3000000"), ("drain", "3000000")],
            &[connect, STARTTLS, ("tls 127.0.0.1 alpn=h2 alpn=echo max-version=1.2", "TLSv1.2 echo 1")],
            &[connect, STARTTLS, ("tls 127.0.0.1 cert=$node.pem key=$node.key", SECURE), ("say sink", "sink")],
        ];
        check(fleet, &[&steps.concat()[..], &[("send 3000000", "ok")]].concat());

        assert_eq!((server.sunk(0), server.count("known client")), (3_000_000, 1));
        // The server takes a connection that ends without TLS's own notice for broken.
        wait_until("three orderly ends", || server.count("ended") == 3);
    });
}

#[test]
fn a_stream_that_is_cut_is_not_taken_for_whole() {
    case(|fleet| {
        let server = Server::start_tls(&Certificates::make(), "node");
        put_job(fleet, &[&server.address], "");
        fleet.start(&["a"]);

        let (connect, bye) = ((&*server.connect(), "ok"), ("say bye", "bye"));
        let steps: [&[_]; 3] = [
            &[connect, STARTTLS, ("tls 127.0.0.1 verify=none", SECURE), ("drain", "0")],
            &[connect, STARTTLS, ("tls 127.0.0.1 verify=none close-notify=optional", SECURE), bye, ("read", "0")],
            &[connect, STARTTLS, ("tls 127.0.0.1 verify=none", SECURE), bye, ("read", "error: ")],
        ];
        let log = check(fleet, &steps.concat());
        assert_eq!(log.matches("ended without TLS's close_notify").count(), 1, "{log}");
    });
}

#[test]
fn a_server_is_verified_as_the_handler_asks() {
    case(|fleet| {
        let certificates = Certificates::make();
        let [signed, self_signed] = ["node", "other"].map(|name| Server::start_tls(&certificates, name));
        put_job(fleet, &[&signed.address, &self_signed.address], &env(&certificates));
        fleet.start_host(Host { flags: &["--ca-file", &certificates.file("ca.pem")], ..Host::named("a") });

        let handshakes = [
            (signed.connect(), "tls db.localhost", "error: not valid for name"),
            (signed.connect(), "tls db.localhost verify=chain", SECURE),
            (signed.connect(), "tls 127.0.0.1 ca=$other.pem", UNKNOWN),
            (signed.connect(), "tls 127.0.0.1 ca=$other.pem verify=chain", UNKNOWN),
            (signed.connect(), "tls 127.0.0.1 ca=$other.pem ca=$ca.pem", SECURE),
            (signed.connect(), "tls 127.0.0.1 extra-ca=$other.pem", SECURE),
            (self_signed.connect(), "tls 127.0.0.1", UNKNOWN),
            (self_signed.connect(), "tls 127.0.0.1 ca=$other.pem", "error: not valid for name"),
            (self_signed.connect(), "tls 127.0.0.1 ca=$other.pem verify=chain", SECURE),
            (self_signed.connect(), "tls 127.0.0.1 verify=none", SECURE),
        ];
        let steps = handshakes.iter().flat_map(|(connect, tls, answer)| {
            let said = if *answer == SECURE { ("say hello", "hello") } else { ("say leak", "error: ") };
            [(connect.as_str(), "ok"), STARTTLS, (*tls, *answer), said]
        });
        check(fleet, &Vec::from_iter(steps));
        assert_eq!(signed.count("leak") + self_signed.count("leak"), 0);
    });
}

#[test]
fn a_server_that_does_not_shake_hands_is_an_error() {
    case(|fleet| {
        let (server, deaf) =
            (Server::start_tls(&Certificates::make(), "node"), TcpListener::bind("127.0.0.1:0").unwrap());
        let deaf = deaf.local_addr().unwrap().to_string();
        put_job(fleet, &[&server.address, &deaf], "");
        fleet.start(&["a"]);

        let connect = (&*server.connect(), "ok");
        let steps = [
            connect,
            ("say smuggle", "smuggle"),
            ("tls 127.0.0.1 verify=none", "error: sent plain text where TLS was to begin"),
            ("say hello", "error: "),
            connect,
            ("say bye", "bye"),
            ("tls 127.0.0.1 verify=none", "error: "),
            (&format!("connect {deaf}"), "ok"),
            ("tls 127.0.0.1 verify=none timeout=200", "error: timed out"),
        ];
        let log = check(fleet, &steps);
        assert!(log.contains(&format!("the connection to {} failed: the server sent plain", server.address)), "{log}");
    });
}
