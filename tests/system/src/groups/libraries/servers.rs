//! The servers that the cases talk to. They start once, for the whole group.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::Command;
use std::sync::{LazyLock, mpsc};
use std::{fs, thread};

use crate::harness::{Certificates, Process, repository, wait_for};
use crate::stores::mysql::server::Mariadb;
use crate::stores::postgres::server::Cluster;

const PASSWORD: &str = "hunter2%2F%40";
/// Nothing listens on it, and unlike a port that was free a moment ago, the system never hands it out.
const CLOSED_PORT: u16 = 47;

/// No cloud SDK may look for credentials anywhere else.
const CLOUD: [(&str, &str); 5] = [
    ("AWS_ACCESS_KEY_ID", "dummy"),
    ("AWS_SECRET_ACCESS_KEY", "dummy-secret"),
    ("AWS_REGION", "eu-central-1"),
    ("AWS_DEFAULT_REGION", "eu-central-1"),
    ("AWS_EC2_METADATA_DISABLED", "true"),
];

pub struct Servers {
    /// What tells a case where the servers are.
    pub env: BTreeMap<String, String>,
    /// The authority that signed their certificate, which is for 127.0.0.1 alone.
    pub ca_file: String,
    /// For `allow.http`.
    pub origins: Vec<String>,
    /// For `allow.tcp`.
    pub addresses: Vec<String>,
}

pub static SERVERS: LazyLock<Servers> = LazyLock::new(|| {
    let (started, servers) = mpsc::channel();
    // The servers end with the thread that started them, which ends with the tests.
    thread::spawn(move || {
        let (dir, certificates) = (tempfile::tempdir().unwrap(), Certificates::make());
        let (_mocks, mut env) = mocks(dir.path(), &certificates);
        let postgres = postgres(dir.path(), &certificates);
        let mariadb = mariadb(dir.path(), &certificates);

        let ca_file = certificates.file("ca.pem");
        env.extend(CLOUD.map(|(name, value)| (name.to_owned(), value.to_owned())));
        env.insert("CA_PEM".into(), fs::read_to_string(&ca_file).unwrap());
        env.insert("OTHER_CA_PEM".into(), fs::read_to_string(certificates.file("other.pem")).unwrap());
        env.insert("CLOSED_PORT".into(), CLOSED_PORT.to_string());
        env.insert("POSTGRES_URL".into(), format!("postgres://guarded:{PASSWORD}@{}/postgres", postgres.address()));
        env.insert("MYSQL_URL".into(), format!("mysql://app:{PASSWORD}@{}/app", mariadb.client.address()));

        let named =
            |end: &str| Vec::from_iter(env.iter().filter(|(name, _)| name.ends_with(end)).map(|(_, v)| v.clone()));
        let origins = [named("_ORIGIN"), vec![format!("http://127.0.0.1:{CLOSED_PORT}")]].concat();
        let origins = origins.iter().flat_map(|origin| [origin.clone(), origin.replace("127.0.0.1", "localhost")]);
        let ports = [named("_PORT"), vec![postgres.port.to_string(), mariadb.client.port.to_string()]].concat();
        let web = named("_ORIGIN").into_iter().map(|origin| origin.rsplit(':').next().unwrap().to_owned());
        let addresses =
            ports.into_iter().chain(web).flat_map(|port| [format!("127.0.0.1:{port}"), format!("localhost:{port}")]);
        started.send(Servers { origins: origins.collect(), addresses: addresses.collect(), env, ca_file }).unwrap();
        loop {
            thread::park();
        }
    });
    servers.recv().expect("the servers have started")
});

/// Mail, S3 and HTTP: see `tests/libraries/servers`.
fn mocks(dir: &Path, certificates: &Certificates) -> (Process, BTreeMap<String, String>) {
    let (mut node, log) = (Command::new("node"), dir.join("mocks.log"));
    node.arg(repository().join("tests/libraries/servers/main.js"));
    let mut process = Process::start(node.args(["node.key", "node.pem"].map(|name| certificates.file(name))), &log);
    let addresses = wait_for("the mail, S3 and HTTP servers", || {
        let said = fs::read_to_string(&log).unwrap();
        assert_eq!(process.status(), None, "./tests/run installs what the servers need: {said}");
        said.lines().find_map(|line| serde_json::from_str(line).ok())
    });
    (process, addresses)
}

fn postgres(dir: &Path, certificates: &Certificates) -> Cluster {
    let mut cluster = Cluster::start(dir);
    cluster.put("server.crt", fs::read(certificates.file("node.pem")).unwrap());
    cluster.put("server.key", fs::read(certificates.file("node.key")).unwrap());
    cluster.put("postgresql.auto.conf", "ssl = on\ntimezone = 'UTC'\n");
    cluster.restart();
    cluster
}

fn mariadb(dir: &Path, certificates: &Certificates) -> Mariadb {
    let mut server = Mariadb::start(dir);
    let files = [("cert", "node.pem"), ("key", "node.key")];
    server.options = files.map(|(option, name)| format!("--ssl-{option}={}", certificates.file(name))).into();
    server.options.push("--autocommit=1".into());
    server.restart();
    let user = "app@'127.0.0.1' IDENTIFIED BY 'hunter2/@'";
    server.client.ask("mysql", &format!("CREATE DATABASE app CHARSET utf8mb4; GRANT ALL ON app.* TO {user}"));
    server
}
