//! A host's HTTP server.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;
use std::time::Duration;

use serde_json::{Value, json};
use wasmcron_test_kit::{cap, limit};

use crate::site::{Process, Site, assert_has, list, string};

fn serve() -> (Site, Process, String) {
    let site = Site::new();
    let (host, address) = site.write("jobs/backup.toml", "[monitor]").server(&[]);
    (site, host, address)
}

fn send(address: &str, request: &str, body: &str) -> TcpStream {
    let mut stream = TcpStream::connect(address).unwrap();
    let text = format!("{request} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {}\r\n\r\n{body}", body.len());
    stream.write_all(text.as_bytes()).unwrap();
    stream
}

/// `None` if the read times out.
fn status(stream: &TcpStream) -> Option<u16> {
    let line = BufReader::new(stream).lines().next()?.ok()?;
    line.split(' ').nth(1)?.parse().ok()
}

#[test]
fn pages_and_streams() {
    cap!();
    let (_site, _host, address) = serve();
    let page = |items| status(&send(&address, &format!("GET /api/v1/runs?limit={items}"), ""));
    let items = limit("items on a page of the API");
    assert_eq!([page(items), page(items + 1)], [Some(200), Some(400)]);

    let mut streams = Vec::new();
    for _ in 0..limit("event streams") {
        streams.push(send(&address, "GET /api/v1/events", ""));
        assert_eq!(status(streams.last().unwrap()), Some(200));
    }
    assert_eq!(status(&send(&address, "GET /api/v1/events", "")), Some(429));
}

#[test]
fn connections() {
    cap!();
    let (_site, _host, address) = serve();
    let mut open = Vec::new();
    for _ in 0..limit("connections") {
        open.push(send(&address, "GET /healthz", ""));
        assert_eq!(status(open.last().unwrap()), Some(200));
    }
    let next = send(&address, "GET /healthz", "");
    next.set_read_timeout(Some(Duration::from_millis(300))).unwrap();
    assert_eq!(status(&next), None);
    open.pop();
    next.set_read_timeout(None).unwrap();
    assert_eq!(status(&next), Some(200));
}

#[test]
fn a_batch_names_its_bad_item_and_says_what_was_stored() {
    let site = Site::new();
    let (_host, address) = site.job("echo", crate::handlers::echo(), "").server(&[]);
    site.until(&["jobs"], |jobs| jobs[0]["name"] == "echo");
    let post = |items: Value| {
        let stream = send(&address, "POST /api/v1/jobs/echo/trigger", &items.to_string());
        let mut reader = BufReader::new(stream);
        let head = Vec::from_iter((&mut reader).lines().map(Result::unwrap).take_while(|line| !line.is_empty()));
        let body = serde_json::Deserializer::from_reader(reader).into_iter::<Value>().next().unwrap().unwrap();
        (head[0].split(' ').nth(1).unwrap().parse::<u16>().unwrap(), body)
    };
    let (later, runs) = (json!({"in": "1d"}), limit("runs in a batch"));
    for (items, message) in [
        (json!([later, {"inptu": 1}]), "in item 1, counted from 0: unknown field `inptu`"),
        (json!([later, later, {"replace": true}]), "in item 2, counted from 0: `replace` needs a key"),
        (json!([[]]), "a run is an object"),
        (json!(vec![&later; runs + 1]), "split it"),
    ] {
        let (status, answer) = post(items);
        assert_eq!(status, 400);
        assert_has(string(&answer["error"]), message);
    }
    assert_eq!(site.json(&["runs"]), json!([]));

    let (status, answer) = post(json!([{"in": "1d", "key": "k"}, {"in": "2d", "key": "k"}, later]));
    let is_stored = Vec::from_iter(list(&answer["items"]).iter().map(|item| item["id"].is_string()));
    assert_eq!((status, is_stored), (409, vec![true, false, true]));
    assert_has(string(&answer["error"]), "2 of the 3 items are stored");
    let (status, answer) = post(json!(vec![&later; runs]));
    assert_eq!((status, list(&answer).len()), (200, runs));
    assert_eq!(site.json(&["jobs"])[0]["waiting"], runs + 2);
    assert_eq!(site.json(&["actions"])[0]["detail"], format!("{runs} runs"));
}

#[test]
fn an_input_arrives_as_it_was_sent() {
    let site = Site::new();
    let (_host, address) = site.job("echo", crate::handlers::echo(), "").server(&[]);
    site.until(&["jobs"], |jobs| jobs[0]["name"] == "echo");
    let object = r#"{"z": 100000000000000000001, "a": [1.10, 1e400, -0], "a": "\u00e9"}"#;
    for (sent, seen) in
        [(object, object), ("0.1000000000000000000001", "0.1000000000000000000001"), (r#""\u00e9""#, "é")]
    {
        let body = format!(r#"{{"input": {sent} }}"#);
        assert_eq!(status(&send(&address, "POST /api/v1/jobs/echo/trigger", &body)), Some(200));
        site.until(&["logs", "echo"], |events| list(events).iter().any(|event| event["text"] == seen));
    }
}

#[test]
fn pings() {
    cap!();
    let (site, _host, address) = serve();
    let ping =
        |path: &str, body: &str| assert_eq!(status(&send(&address, &format!("POST /ping/{path}"), body)), Some(200));
    let log = |body: String| {
        ping("backup", &body);
        let events = site.json(&["logs", "backup"]);
        list(&events).iter().filter_map(|event| event["text"].as_str().map(str::to_owned)).collect::<Vec<_>>()
    };
    let (bytes, lines) = (limit("a ping's body"), limit("lines in a ping's body"));
    let (half, gap) = ("x".repeat(bytes / 2 - 1), "log truncated: 2 bytes left out here");
    assert_eq!(log("x".repeat(bytes)), ["x".repeat(bytes)]);
    assert_eq!(log(format!("<{}>", "x".repeat(bytes))), [format!("<{half}"), gap.to_owned(), format!("{half}>")]);
    assert_eq!(log("x\n".repeat(lines)).len(), lines);
    let kept = log("x\n".repeat(lines) + "error");
    assert_eq!((kept.len(), &*kept[lines / 2], &*kept[lines]), (lines + 1, gap, "error"));

    let pings = limit("pings with a body in one run");
    ping("backup/start", "");
    (0..pings + 2).for_each(|_| ping("backup/log", "working"));
    let kept = log("error".to_owned());
    assert!(kept.len() == pings + 2 && kept[pings].starts_with("log truncated") && kept[pings + 1] == "error");

    let started = limit("a monitor's started runs");
    for index in 0..=started {
        ping(&format!("backup/start?rid=00000000-0000-0000-0000-{index:012}"), "");
    }
    let runs = site.json(&["runs", "--limit", "100"]);
    let with = |outcome: &str| list(&runs).iter().filter(|run| run["attempts"][0]["outcome"] == outcome).count();
    assert_eq!([with("running"), with("replaced")], [started, 1]);
}
