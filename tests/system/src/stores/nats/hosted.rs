//! Servers as a hosted service sets them up: logins by key, accounts that demand a limit, and leaf nodes.

use std::fs;

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use nkeys::KeyPair;
use serde_json::{Value, json};

use super::{JETSTREAM, nats};
use crate::harness::free_port;
use crate::stores::redis::Host;

fn jwt(issuer: &KeyPair, subject: &KeyPair, mut claims: Value) -> String {
    claims["version"] = 2.into();
    let claims = json!({"jti": "1", "iat": 1, "iss": issuer.public_key(), "sub": subject.public_key(), "nats": claims});
    let parts = [json!({"typ": "JWT", "alg": "ed25519-nkey"}), claims];
    let signed = parts.map(|part| BASE64_URL_SAFE_NO_PAD.encode(part.to_string())).join(".");
    format!("{signed}.{}", BASE64_URL_SAFE_NO_PAD.encode(issuer.sign(signed.as_bytes()).unwrap()))
}

fn credentials(account: &KeyPair) -> String {
    let user = KeyPair::new_user();
    let token = jwt(account, &user, json!({"type": "user", "subs": -1, "data": -1, "payload": -1}));
    let block = |label: &str, text: &str| format!("-----BEGIN {label}-----\n{text}\n------END {label}------\n\n");
    block("NATS USER JWT", &token) + &block("USER NKEY SEED", &user.seed().unwrap())
}

#[test]
fn a_login_may_be_a_credentials_file() {
    let (operator, system, account) = (KeyPair::new_operator(), KeyPair::new_account(), KeyPair::new_account());
    let limits = json!({"subs": -1, "data": -1, "payload": -1, "conn": -1, "imports": -1, "exports": -1,
        "wildcards": true, "disk_storage": 64 << 20, "streams": -1, "consumer": -1, "max_bytes_required": true});
    let preloaded =
        |account: &KeyPair, claims| format!("{}: {}", account.public_key(), jwt(&operator, account, claims));
    let (dir, node) = nats(&format!(
        "{JETSTREAM}\noperator: {}\nsystem_account: {}\nresolver: MEMORY\nresolver_preload {{\n{}\n{}\n}}",
        jwt(&operator, &operator, json!({"type": "operator"})),
        system.public_key(),
        preloaded(&system, json!({"type": "account"})),
        preloaded(&account, json!({"type": "account", "limits": limits})),
    ));
    let start = |text: &str| {
        fs::write(dir.path().join("user.creds"), text).unwrap();
        Host::start(&format!("{}?creds={}/user.creds", node.url(), dir.path().display()))
    };
    start(&credentials(&account)).assert_joins();
    start(&format!("\u{feff}{}", credentials(&account).replace('\n', "\r\n"))).assert_joins();
    start(&credentials(&KeyPair::new_account())).assert_refused("refuses the login");
    start("hunter2").assert_invalid("holds no JWT and seed");
}

#[test]
fn a_login_may_be_an_nkey() {
    let user = KeyPair::new_user();
    let (dir, node) = nats(&format!("{JETSTREAM}\nauthorization {{ users: [{{ nkey: {} }}] }}", user.public_key()));
    let url = format!("{}?nkey={}/user.nk", node.url(), dir.path().display());
    Host::start(&url).assert_invalid("cannot read the file in the option nkey");
    let start = |text: String| {
        fs::write(dir.path().join("user.nk"), text + "\r\n").unwrap();
        Host::start(&url)
    };
    start(user.seed().unwrap()).assert_joins();
    start(KeyPair::new_user().seed().unwrap()).assert_refused("refuses the login");
    start(user.public_key()).assert_invalid("holds no user's seed");
    Host::start(&url.replace("//", "//hunter2@")).assert_invalid("two logins");
}

#[tokio::test]
async fn an_account_that_demands_a_limit_gets_half_of_its_room() {
    let account = "jetstream { max_file: 67108864, max_bytes_required: true }, users: [{ user: cron }]";
    let (_dir, node) = nats(&format!("{JETSTREAM}\naccounts {{ A {{ {account} }} }}\nno_auth_user: cron"));
    Host::start(&node.url()).assert_joins();
    assert_eq!(node.ask("$JS.API.STREAM.INFO.wasmcron-default", "").await["config"]["max_bytes"], 32 << 20);
}

#[tokio::test]
async fn a_lone_leaf_node_is_no_cluster() {
    let hub = format!("127.0.0.1:{}", free_port());
    let _hub = nats(&format!("leafnodes {{ listen: '{hub}' }}"));
    let leaf = format!("server_name: edge\nleafnodes {{ remotes: [{{ url: 'nats://{hub}' }}] }}");
    let (_dir, node) = nats(&format!("jetstream {{ store_dir: data, domain: edge }}\n{leaf}"));
    assert_eq!(async_nats::connect(node.url()).await.unwrap().server_info().cluster.as_deref(), Some("edge"));
    let log = Host::start(&node.url()).assert_joins();
    assert!(!log.contains("replica"), "{log}");
}
