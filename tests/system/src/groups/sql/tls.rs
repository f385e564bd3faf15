//! How far a handler's database is verified before it gets the password.

use std::fs;

use wasmcron_sql::Value::Integer;

use super::refusals::ask_at;
use super::{Database, assert_says};
use crate::harness::{Certificates, ELSEWHERE};
use crate::stores::mysql::server::Mariadb;

super::on!([postgres, mysql]: another_machine_needs_tls_unless_the_url_chooses_a_mode);
super::on!([postgres]: postgres_checks_what_the_url_asks_for);
super::on!([mysql]: mysql_checks_what_the_url_asks_for);

async fn another_machine_needs_tls_unless_the_url_chooses_a_mode(db: &mut Database) {
    let (remote, certificates) = (db.url.replace("127.0.0.1", ELSEWHERE), Certificates::make());
    let ca = format!("{}={}", db.pick("sslrootcert", "ssl-ca", ""), certificates.file("ca.pem"));
    for url in [remote.clone(), format!("{}?{ca}", db.url)] {
        let refusal = ask_at(&url, "SELECT 1").await.unwrap_err();
        assert_says(&refusal, "does not support TLS");
        assert_says(&refusal, db.pick("require, prefer or disable", "required, preferred or disabled", ""));
    }
    let chosen = remote + db.pick("?sslmode=disable", "?ssl-mode=disabled", "");
    assert_eq!(ask_at(&chosen, "SELECT 1").await, Ok(vec![Integer(1)]));
}

/// Each case is a host, the URL's parameters, and whether the connection is encrypted or why it is refused.
async fn check(url: &str, is_encrypted: &str, cases: &[(&str, &str, Result<i64, &str>)]) {
    for (host, parameters, expected) in cases {
        let url = format!("{}?{parameters}", url.replace("127.0.0.1", host));
        let found = ask_at(&url, is_encrypted).await;
        match expected {
            Ok(is_encrypted) => assert_eq!(found, Ok(vec![Integer(*is_encrypted)]), "{url}"),
            Err(why) => assert_says(&found.unwrap_err(), why),
        }
    }
}

async fn postgres_checks_what_the_url_asks_for(db: &mut Database) {
    let (cluster, certificates) = (db.cluster.as_mut().unwrap(), Certificates::make());
    for (name, file) in [("server.crt", "node.pem"), ("server.key", "node.key")] {
        cluster.put(name, fs::read(certificates.file(file)).unwrap());
    }
    cluster.put("postgresql.auto.conf", "ssl = on");
    cluster.restart();

    let [ca, other] = ["ca.pem", "other.pem"].map(|name| format!("sslrootcert={}", certificates.file(name)));
    let cases = [
        ("127.0.0.1", "", Ok(1)),
        ("127.0.0.1", "sslmode=disable", Ok(0)),
        ("127.0.0.1", "sslmode=verify-full", Err("UnknownIssuer")),
        ("127.0.0.1", &other, Err("UnknownIssuer")),
        (ELSEWHERE, "", Err("UnknownIssuer")),
        (ELSEWHERE, "sslmode=require", Ok(1)),
        (ELSEWHERE, &ca, Ok(1)),
        ("localhost", &format!("sslmode=verify-ca&{ca}"), Ok(1)),
        ("localhost", &ca, Err("not valid for name")),
    ];
    check(&db.url, "SELECT ssl::int FROM pg_stat_ssl WHERE pid = pg_backend_pid()", &cases).await;
}

async fn mysql_checks_what_the_url_asks_for(_: &mut Database) {
    let (dir, certificates) = (tempfile::tempdir().unwrap(), Certificates::make());
    let mut server = Mariadb::start(dir.path());
    let files = [("cert", "node.pem"), ("key", "node.key")];
    server.options = files.map(|(option, name)| format!("--ssl-{option}={}", certificates.file(name))).into();
    server.restart();

    let [ca, other] = ["ca.pem", "other.pem"].map(|name| format!("ssl-ca={}", certificates.file(name)));
    let cases = [
        ("127.0.0.1", "", Ok(1)),
        ("127.0.0.1", "ssl-mode=disabled", Ok(0)),
        ("127.0.0.1", &other, Err("UnknownIssuer")),
        ("127.0.0.1", &format!("ssl-mode=required&{}", other.replace("ssl-ca=", "sslca=")), Err("UnknownIssuer")),
        (ELSEWHERE, "", Err("UnknownIssuer")),
        (ELSEWHERE, "ssl-mode=required", Ok(1)),
        (ELSEWHERE, &ca, Ok(1)),
        ("localhost", &format!("ssl-mode=verify_ca&{ca}"), Ok(1)),
        ("localhost", &ca, Err("not valid for name")),
    ];
    let is_encrypted = "SELECT count(*) FROM information_schema.session_status WHERE variable_name = 'ssl_cipher' AND variable_value <> ''";
    check(&server.client.url(), is_encrypted, &cases).await;
}
