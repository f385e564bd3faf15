//! TLS, with a private CA.

use super::{Host, redis};
use crate::harness::{Certificates, wasmcron};

impl Certificates {
    /// For a Redis server that speaks only TLS.
    pub fn settings(&self) -> String {
        let [cert, key, ca] = ["node.pem", "node.key", "ca.pem"].map(|name| self.file(name));
        let files = format!("tls-cert-file '{cert}'\ntls-key-file '{key}'\ntls-ca-cert-file '{ca}'");
        format!("port 0\ntls-port PORT\ntls-auth-clients no\n{files}")
    }
}

#[test]
fn the_servers_certificate_is_verified() {
    let certificates = Certificates::make();
    let (node, _dir) = redis(&format!("{}\nuser cron on >hunter2 ~* +@all", certificates.settings()));
    let url = |host: &str, options: &str| format!("rediss://cron:hunter2@{host}:{}{options}", node.port);
    let [ca, other] = ["ca.pem", "other.pem"].map(|name| certificates.file(name));

    Host::start(&url("127.0.0.1", &format!("?ca={ca}"))).assert_joins();
    Host::trusting(&ca, &url("127.0.0.1", "")).assert_joins();
    Host::start(&url("127.0.0.1", "")).assert_refused("certificate is not trusted");
    Host::trusting(&ca, &url("127.0.0.1", &format!("?ca={other}"))).assert_refused("certificate is not trusted");
    Host::start(&url("localhost", &format!("?ca={ca}"))).assert_refused("not valid for name");
    Host::start_with(wasmcron().env("SSL_CERT_FILE", certificates.file("missing.pem")), &url("127.0.0.1", ""))
        .assert_refused("SSL_CERT_FILE");
}

#[test]
fn a_server_may_ask_for_a_client_certificate() {
    let certificates = Certificates::make();
    let (node, _dir) = redis(&format!("{}\ntls-auth-clients yes", certificates.settings()));
    let [ca, cert, key] = ["ca.pem", "node.pem", "node.key"].map(|name| certificates.file(name));
    let url = format!("rediss://{}?ca={ca}", node.address());

    Host::start(&format!("{url}&cert={cert}&key={key}")).assert_joins();
    // The server's alert races with its closing the connection, and a host waits out a closed connection.
    let output = wasmcron().args(["jobs", "--store", &url]).output().unwrap();
    let line = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.code() == Some(1) && line.contains("client certificate"), "{line}");
}
