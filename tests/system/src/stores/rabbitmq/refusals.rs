//! Logins, permissions and TLS.

use super::{shared, url};
use crate::harness::wasmcron;
use crate::stores::redis::Host;

#[test]
fn a_wrong_password_or_virtual_host_is_refused() {
    let url = url(shared().address);
    Host::start(&url.replace("%2F", "")).assert_refused("refuses the user name or password");
    Host::start(&url.replace("/jobs", "/missing")).assert_refused("no such virtual host");
    Host::start(&url.replace("/jobs", "/closed")).assert_refused("a permission is missing");
}

#[test]
fn the_options_that_consoles_print_are_taken() {
    let url = format!("{}?heartbeat=30&connection_timeout=5000", url(shared().address));
    Host::start_with(wasmcron().env("WASMCRON_NAMESPACE", "console"), &url).assert_joins();
}

#[test]
fn each_missing_permission_is_refused() {
    for user in ["no-configure", "no-write", "no-read"] {
        let url = url(shared().address).replace("cron:", &format!("{user}:"));
        Host::start_with(wasmcron().env("WASMCRON_NAMESPACE", user), &url).assert_refused("a permission is missing");
    }
}

#[test]
fn tls_verifies_the_server_and_a_host_warns_of_the_missing_clock() {
    let node = shared();
    let [ca, other, cert, key] =
        ["ca.pem", "other.pem", "node.pem", "node.key"].map(|name| node.certificates.file(name));
    let url = format!("{}?cert={cert}&key={key}", url(node.tls_address).replace("amqp:", "amqps:"));
    let log = Host::start(&format!("{url}&ca={ca}")).assert_joins();
    assert!(log.contains("slots follow each host's own clock"), "{log}");
    Host::start(&url).assert_refused("certificate is not trusted");
    Host::trusting(&ca, &url).assert_joins();
    Host::trusting(&ca, &format!("{url}&ca={other}")).assert_refused("certificate is not trusted");
    Host::start(&format!("{}&ca={ca}", url.replace("127.0.0.1", "localhost"))).assert_refused("not valid for");
}
