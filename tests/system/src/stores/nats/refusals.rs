//! Servers that a host refuses or warns of, and the ways to log in.

use serde_json::json;

use super::server::Node;
use super::{JETSTREAM, LOGIN, PUBLISH, nats, with_user};
use crate::harness::{Certificates, free_port, wait_until};
use crate::stores::redis::Host;
use crate::stores::replicated_log::NEWER_FORMAT;

#[test]
fn a_login_is_a_user_or_a_token() {
    let (_dir, node) = nats(&with_user(PUBLISH));
    for login in ["", "cron:hunter2@", "hunter2@"] {
        Host::start(&format!("nats://{login}{}", node.address())).assert_refused("refuses the login");
    }
    let (_dir, node) = nats(&format!("{JETSTREAM}\nauthorization {{ token: hunter2 }}"));
    let log = Host::start(&format!("nats://hunter2@{}", node.address())).assert_joins();
    assert!(!log.contains("NATS stream"), "{log}");
}

#[test]
fn any_server_in_the_url_will_do() {
    let ((_dir, node), (_other_dir, mut dead)) = (nats(JETSTREAM), nats(JETSTREAM));
    dead.kill();
    Host::start(&format!("nats://{0},{0},{1}", dead.address(), node.address())).assert_joins();
}

#[test]
fn a_missing_permission_is_named() {
    for subject in ["wasmcron.", "$JS.API.STREAM.CREATE.", "$JS.API.CONSUMER.CREATE."] {
        let (_dir, node) = nats(&with_user(&PUBLISH.replace(subject, "other.")));
        let url = format!("nats://{LOGIN}@{}", node.address());
        Host::start(&url).assert_refused(&format!("Permissions Violation for Publish to \"{subject}"));
    }
}

#[test]
fn jetstream_must_be_on_for_the_server_and_the_account() {
    let (_dir, node) = nats("");
    Host::start(&node.url()).assert_refused("JetStream is off");
    let (_dir, node) =
        nats(&format!("{JETSTREAM}\naccounts {{ A {{ users: [{{ user: cron, password: hunter2 }}] }} }}"));
    Host::start(&format!("nats://cron:hunter2@{}", node.address())).assert_refused("JetStream is off");
}

#[test]
fn a_single_server_has_one_replica() {
    let (_dir, node) = nats(JETSTREAM);
    Host::start(&format!("{}?replicas=3", node.url())).assert_refused("?replicas=");
}

#[tokio::test]
async fn a_stream_that_forgets_is_refused_unless_the_url_accepts_that_and_a_newer_format_always() {
    let (_dir, node) = nats(JETSTREAM);
    let day = 86_400_000_000_000u64;
    let config =
        json!({"name": "wasmcron-default", "subjects": ["wasmcron.default"], "storage": "memory", "max_age": day});
    node.ask("$JS.API.STREAM.CREATE.wasmcron-default", config.to_string()).await;
    node.ask("wasmcron.default", "a stranger's message").await;
    Host::start(&node.url()).assert_refused("is kept in memory");
    let url = format!("{}?allow_data_loss=true", node.url());
    let log = Host::start(&url).assert_joins();
    assert!(log.contains("is kept in memory") && log.contains("drops old messages"), "{log}");

    node.ask("wasmcron.default", NEWER_FORMAT).await;
    Host::start(&url).assert_refused("it has format 3");
}

#[test]
fn a_cluster_needs_2_11() {
    let (dir, ports) = (tempfile::tempdir().unwrap(), [(); 3].map(|()| free_port()));
    let routes = ports.map(|port| format!("nats://127.0.0.1:{port}")).join(", ");
    let nodes = ports.map(|port| {
        let cluster = format!("cluster {{ name: three, listen: 127.0.0.1:{port}, routes: [{routes}] }}");
        Node::start(&dir.path().join(port.to_string()), &format!("server_name: n{port}\n{JETSTREAM}\n{cluster}"))
    });
    wait_until("the cluster to elect", || nodes.iter().any(|node| node.log().contains("metadata leader")));
    let host = Host::start(&nodes[0].url());
    // Debian 12 has 2.9.10. A newer server on the PATH takes its place.
    if ["Version:  2.9.", "Version:  2.10."].iter().any(|old| nodes[0].log().contains(old)) {
        host.assert_refused("a cluster older than 2.11 can let two racing writes both win");
    } else {
        host.assert_joins();
    }
}

#[test]
fn tls_verifies_the_server_and_may_show_a_client_certificate() {
    let certificates = Certificates::make();
    let [ca, other, cert, key] = ["ca.pem", "other.pem", "node.pem", "node.key"].map(|name| certificates.file(name));
    let files = format!("cert_file: '{cert}', key_file: '{key}', ca_file: '{ca}'");
    let (_dir, node) = nats(&format!("{JETSTREAM}\ntls {{ {files} }}"));
    let url = format!("nats+tls://{}", node.address());
    Host::start(&format!("{url}?ca={ca}")).assert_joins();
    Host::start(&url).assert_refused("certificate is not trusted");
    Host::trusting(&ca, &format!("{url}?ca={other}")).assert_refused("certificate is not trusted");
    Host::start(&format!("{}?ca={ca}", url.replace("127.0.0.1", "localhost"))).assert_refused("not valid for");

    let (_dir, node) = nats(&format!("{JETSTREAM}\ntls {{ {files}, verify: true }}"));
    Host::start(&format!("nats+tls://{}?ca={ca}&cert={cert}&key={key}", node.address())).assert_joins();
}
