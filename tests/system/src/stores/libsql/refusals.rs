//! Tokens, TLS, warnings and bad replies.

use std::fs;
use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener};
use std::path::Path;
use std::process::Command;

use wasmcron_model::Kind;
use wasmcron_store::conformance::Site;
use wasmcron_store::conformance::samples::{put, record};
use wasmcron_store::{Options, StoreError};

use super::{READER, TOKEN, open, start, url};
use crate::harness::{Process, wait_until, wasmcron};
use crate::stores::sql_full;

fn host(url: &str, dir: &Path) -> Command {
    fs::create_dir_all(dir.join("jobs")).unwrap();
    let mut command = wasmcron();
    command.arg("run").arg(dir.join("jobs")).args(["--store", url]);
    command
}

#[track_caller]
fn assert_refused(host: &mut Command, fix: &str) {
    let log = tempfile::NamedTempFile::new().unwrap();
    let status = Process::start(host, log.path()).wait();
    let said = fs::read_to_string(log).unwrap();
    assert!(said.lines().count() == 1 && said.contains(fix) && !said.contains("hunter2"), "{said}");
    assert_eq!(status.code(), Some(1), "{said}");
}

/// Returns its log.
#[track_caller]
fn assert_joins(host: &mut Command) -> String {
    let log = tempfile::NamedTempFile::new().unwrap();
    let (mut process, said) = (Process::start(host, log.path()), || fs::read_to_string(&log).unwrap());
    wait_until("the host to join or end", || said().contains("joined") || process.status().is_some());
    assert!(said().contains("joined") && !said().contains("hunter2"), "{}", said());
    said()
}

#[test]
fn a_host_that_cannot_work_says_why_in_one_line() {
    let (mut server, dir) = start(|_| {});
    let (address, good) = (server.address(), url(server.address()));
    let refused = |url: &str, fix| assert_refused(&mut host(url, dir.path()), fix);

    refused(&format!("libsql+http://{address}"), "authToken=");
    refused(&good.replace(TOKEN, "hunter2.wrong"), "the token was rejected");
    refused(&good.replace('?', "/elsewhere?"), "no such database");
    refused(&good.replace(TOKEN, READER), "a token that may write");
    assert_joins(&mut host(&good, dir.path()));
    refused(&good.replace(TOKEN, READER), "a token that may write");

    server.restart(|settings| settings.block_writes = true);
    refused(&good, "a database that takes writes");
    server.execute("UPDATE wasmcron_format SET version = 3");
    refused(&good, "upgrade wasmcron");
}

#[tokio::test]
async fn a_token_that_may_only_read_serves_to_look() {
    let (server, _dir) = start(|_| {});
    let site = Site::new(&url(server.address()));
    site.open().await.commit(&[put(None, record("a", 1))]).await.unwrap();

    let url = url(server.address()).replace(TOKEN, READER).parse().unwrap();
    let reader = wasmcron_store::open(&Options { url, create: false, ..site.options }).await.unwrap();
    assert!(matches!(reader.commit(&[put(None, record("b", 1))]).await, Err(StoreError::Refused(_))));
    assert_eq!(reader.count(Kind::Job, "").await.unwrap(), 1);
}

#[tokio::test]
async fn a_server_that_does_not_wait_for_its_disk_gets_a_warning() {
    let (mut server, dir) = start(|_| {});
    assert!(assert_joins(&mut host(&url(server.address()), dir.path())).contains("durability_mode"));
    server.restart(|settings| settings.synchronous = "FULL");
    assert_eq!(open(&server).await.warnings().await, Ok(vec![]));
}

#[test]
fn tls_is_verified_against_a_private_ca() {
    let (mut server, dir) = start(|_| {});
    let certify = |name: &str, options: &str| {
        let common = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2";
        let line = format!("{common} -subj /CN={name} -keyout {name}.key -out {name}.pem {options}");
        let output = Command::new("openssl").args(line.split_whitespace()).current_dir(&dir).output();
        let output = output.expect("openssl is missing; ./tests/run installs it");
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    };
    certify("ca", "");
    certify("other", "");
    certify("server", "-CA ca.pem -CAkey ca.key -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE");
    let plain = url(server.address());
    let secure = plain.replace("libsql+http", "libsql");
    let trusting = |url: &str, ca: &str| {
        let mut command = host(url, dir.path());
        command.env("SSL_CERT_FILE", dir.path().join(ca));
        command
    };

    assert_joins(&mut trusting(&plain, "missing.pem"));
    assert_refused(&mut trusting(&secure, "ca.pem"), "use libsql+http://");
    server.restart(|settings| settings.tls = Some((dir.path().join("server.pem"), dir.path().join("server.key"))));
    assert_joins(&mut trusting(&secure, "ca.pem"));
    assert_refused(&mut trusting(&secure, "other.pem"), "UnknownIssuer");
    assert_refused(&mut trusting(&secure, "missing.pem"), "cannot load the root certificates");
    assert_refused(&mut trusting(&secure.replace("127.0.0.1", "localhost"), "ca.pem"), "not valid for name");
    assert_refused(&mut trusting(&plain, "ca.pem"), "use libsql:// for TLS");
}

/// How opening fails against something that answers with these bytes.
async fn error_from(reply: Vec<u8>) -> StoreError {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let options = Site::new(&url(listener.local_addr().unwrap())).options;
    std::thread::spawn(move || {
        let (mut socket, _) = listener.accept()?;
        socket.read_exact(&mut [0])?;
        socket.write_all(&reply)?;
        socket.shutdown(Shutdown::Write)?;
        socket.read_to_end(&mut vec![])
    });
    wasmcron_store::open(&options).await.err().unwrap()
}

#[tokio::test]
async fn any_reply_gives_a_short_line_that_says_whether_to_wait() {
    let http = |status: u16, body: &[u8]| {
        [format!("HTTP/1.1 {status} X\r\ncontent-length: {}\r\n\r\n", body.len()).as_bytes(), body].concat()
    };
    for (reply, may_pass) in [
        (vec![], true),
        (http(200, b"{\"baton\": null}")[..50].to_vec(), true),
        (http(429, b"{\"error\": \"Too many concurrent requests\"}"), true),
        (http(503, &b"<p>down</p>\n".repeat(1000)), true),
        (http(502, b"passerelle erron\xe9e"), true),
        (http(200, b"<html>Welcome</html>"), false),
        (http(200, b"{\"results\": []}"), false),
        (http(301, b""), false),
        (http(401, format!("Bearer {TOKEN} is unknown").as_bytes()), false),
        (b"-ERR unknown command\r\n".to_vec(), false),
    ] {
        let error = error_from(reply).await;
        let line = error.to_string();
        assert_eq!(matches!(error, StoreError::Unavailable(_)), may_pass, "{line}");
        assert!(line.len() < 400 && !line.contains('\n') && !line.contains("hunter2"), "{line}");
    }
}

#[tokio::test]
async fn a_full_store_says_so_and_can_still_be_pruned() {
    let (server, _dir) = start(|settings| settings.max_pages = 600);
    let site = Site::new(&url(server.address()));
    sql_full::clear_out(&site, sql_full::fill(&site).await).await;
}
