//! The server is worth testing against only while it refuses what the real one refuses.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpStream};
use std::time::Duration;

use serde_json::{Value, json};
use tempfile::TempDir;
use wasmcron_hrana_server::{Server, Settings};

fn start() -> (Server, TempDir) {
    let dir = tempfile::tempdir().unwrap();
    (Server::start(Settings::new(dir.path().join("data"))), dir)
}

/// The reply to one statement, on a stream that stays open.
fn ask(server: &Server, baton: &Value, statement: Value) -> String {
    let body = json!({ "baton": baton, "requests": [{ "type": "execute", "stmt": statement }] });
    let (body, mut socket) = (body.to_string(), TcpStream::connect(server.address()).unwrap());
    write!(socket, "POST /v3/pipeline HTTP/1.1\r\nContent-Length: {}\r\n\r\n{body}", body.len()).unwrap();
    socket.shutdown(Shutdown::Write).unwrap();
    let mut reply = String::new();
    socket.read_to_string(&mut reply).unwrap();
    reply.split_once("\r\n\r\n").unwrap().1.to_owned()
}

fn baton(reply: &str) -> Value {
    serde_json::from_str::<Value>(reply).unwrap()["baton"].take()
}

#[test]
fn statements_are_filtered_and_bounded() {
    let (server, _dir) = start();
    for (statement, answer) in [
        (json!({ "sql": "SELECT 1; SELECT 2" }), "SQL_MANY_STATEMENTS"),
        (json!({ "sql": "PRAGMA synchronous = FULL" }), "unsupported statement"),
        (json!({ "sql": "CREATE TEMP TABLE t (x)" }), "unsupported statement"),
        (json!({ "sql": "SELECT ?1" }), "ARGS_INVALID"),
        (json!({ "sql": "SELECT 1", "args": [{ "type": "null" }] }), "ARGS_INVALID"),
        (json!({ "sql": "SELECT 1", "want_rows": false }), r#""rows":[]"#),
        (json!({ "sql": "SELECT zeroblob(5000001)" }), "too big"),
        (json!({ "sql": "SELECT zeroblob(4000000) FROM json_each('[1, 2, 3]')" }), "RESPONSE_TOO_LARGE"),
    ] {
        let reply = ask(&server, &Value::Null, statement);
        assert!(reply.contains(answer), "no {answer} in {reply:.300}");
    }
}

#[test]
fn a_baton_serves_once_and_expires() {
    let (mut server, _dir) = start();
    let select = || json!({ "sql": "SELECT 1" });
    let first = baton(&ask(&server, &Value::Null, select()));
    let second = baton(&ask(&server, &first, select()));
    assert!(ask(&server, &first, select()).contains("invalid baton"));

    server.restart(|settings| settings.stream_expiry = Duration::ZERO);
    assert!(ask(&server, &second, select()).contains("invalid baton"));
    let brief = baton(&ask(&server, &Value::Null, select()));
    assert!(ask(&server, &brief, select()).contains("STREAM_EXPIRED"));
}
