//! Go. The steps that the contract lacks are in `tests/handlers/conformance-go/extras.go`.

use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;
use std::process::Command;
use std::sync::{Arc, Barrier};
use std::thread::{self, JoinHandle};

use serde_json::{Value, json};

use super::contract::Subject;
use super::projects::{self, assert_greets, author, fail, succeed};
use super::with_fleet;
use crate::harness::web::{Reply, Web};
use crate::harness::{Company, repository, wait_until};

super::conformance!("go");

fn start_greeter(home: &Path) -> String {
    succeed(author(home).args(["new", "greeter", "--lang", "go"]));
    fs::read_to_string(home.join("greeter/main.go")).unwrap()
}

/// Reads the head of one request, and leaves the rest to `serve`. Returns its origin.
fn serve_once(serve: impl FnOnce(&mut TcpStream) + Send + 'static) -> (String, JoinHandle<()>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let origin = format!("http://{}", listener.local_addr().unwrap());
    let server = thread::spawn(move || {
        let mut stream = listener.accept().unwrap().0;
        BufReader::new(&stream).lines().find(|line| line.as_ref().unwrap().is_empty());
        serve(&mut stream);
    });
    (origin, server)
}

#[test]
fn three_commands_make_a_job_that_go_tools_understand() {
    let _turn = Company::Shared.wait_for_turn();
    let homes = [(); 2].map(|()| tempfile::tempdir().unwrap());
    let [home, elsewhere] = homes.each_ref().map(|home| home.path());

    let handlers = [home, elsewhere].map(|home| {
        start_greeter(home);
        succeed(Command::new("go").current_dir(home.join("greeter")).args(["vet", "-trimpath"]));
        succeed(author(home).env("GOPROXY", "off").args(["build", "greeter", "--out", "jobs"]));
        fs::read(home.join("jobs/greeter.wasm")).unwrap()
    });

    // A release that Go fetched by itself lies in the module cache.
    let (cache, root) = (home.join("modules"), succeed(Command::new("go").args(["env", "GOROOT"])));
    fs::create_dir(&cache).unwrap();
    symlink(root.trim(), cache.join("toolchain")).unwrap();
    let fetched = [("GOMODCACHE", cache.clone()), ("GOROOT", cache.join("toolchain"))];
    let rebuilt = succeed(author(home).envs(fetched).args(["build", "greeter", "--out", "jobs"]));

    assert!(rebuilt.starts_with("up to date"), "{rebuilt}");
    assert_greets(&mut author(home));
    assert!(handlers[0] == handlers[1], "the same source made two revisions");
    assert!(!handlers[0].windows(9).any(|bytes| bytes == b"wasi:http"), "it carries net/http without using it");
}

#[test]
fn a_build_names_the_mistake_and_the_fix() {
    let _turn = Company::Shared.wait_for_turn();
    let home = tempfile::tempdir().unwrap();
    let home = home.path();
    let code = start_greeter(home);
    let build = |status| fail(author(home).args(["build", "greeter"]), status);

    for (source, status, expected) in [
        (code.replace("ctx.Job", "ctx.Jbo"), 1, "ctx.Jbo undefined"),
        (code.replace("import (", "import (("), 1, "main.go:3"),
        (code.replace("\"@every 1m\"", "@every 1m"), 1, "main.go:13: "),
        (code.replace("package main", "package greeter"), 2, "no main package"),
        ("package main\nfunc main() {}".to_owned(), 2, "wasmcron.Run"),
    ] {
        fs::write(home.join("greeter/main.go"), source).unwrap();
        let error = build(status);
        assert!(error.contains(expected), "{error}");
    }
    fs::write(home.join("greeter/main.go"), code).unwrap();
    fs::write(home.join("greeter/go.mod"), "module greeter\ngo 1.26\n").unwrap();
    assert!(build(2).contains("go mod edit -require=wasmcron"));
    assert!(!home.join("jobs/greeter.wasm").exists());

    let error = fail(author(home).env("PATH", home).args(["build", "greeter"]), 2);
    assert!(error.contains("go is not on the PATH") && error.contains("go.dev"), "{error}");

    // Another process writes it: a file that this one has open for writing cannot be run.
    let script = "#!/bin/sh\necho go version go1.19.8 linux/amd64\n";
    succeed(Command::new("sh").current_dir(home).args(["-c", "printf %s \"$0\" > go", script]));
    fs::set_permissions(home.join("go"), fs::Permissions::from_mode(0o755)).unwrap();
    let error = fail(author(home).env("PATH", home).args(["build", "greeter"]), 2);
    assert!(error.contains("go1.19.8 linux/amd64 is too old") && error.contains("go.dev"), "{error}");
}

/// 250 MiB of replies: none may be kept, and a collection in the middle of one would trap.
#[test]
fn thousands_of_large_reads_fit_in_little_memory() {
    with_fleet(|fleet| {
        fleet.jobs.put("subject.wasm", projects::handler("tests/handlers/conformance-go"));
        fleet.jobs.put("subject.toml", "limits.memory = '24MiB'");

        let tried = succeed(author(fleet.jobs.path()).args(["try", "subject.toml", "--json", "--input", "churn 4000"]));

        assert_eq!(serde_json::from_str::<Value>(&tried).unwrap()["result"], "true", "{tried}");
    });
}

#[test]
fn requests_run_side_by_side_stream_and_free_what_they_held() {
    with_fleet(|fleet| {
        let both = Arc::new(Barrier::new(2));
        let [left, right] = [both.clone(), both].map(|both| {
            let web = Web::start(move |_| {
                both.wait();
                Reply::new(200, "")
            });
            web.origin()
        });
        let sizes = Web::start(|request| match request.path.as_str() {
            "/moved" => Reply::new(307, "").header("location", "/"),
            _ => Reply::new(200, request.body.len()),
        });
        let sizes = sizes.origin();
        let (large, _) = serve_once(|stream| {
            stream.write_all(b"HTTP/1.1 200 OK\r\n\r\n").unwrap();
            (0..48).for_each(|_| stream.write_all(&vec![b'x'; 1 << 20]).unwrap());
        });
        let mut subject = Subject::new(fleet, "go");
        subject.start(&format!("limits.memory = '32MiB'\nallow.http = {:?}", [&left, &right, &sizes, &large]));

        subject.expect(&[
            (&format!("together {left} {right}"), "ok"),
            (&format!("upload 1000000 {sizes}"), "200 - 1000000"),
            (&format!("http POST {sizes}/moved again"), "200 - 5"),
            (&format!("download {large}"), "50331648"),
            // More than an attempt may have open.
            (&format!("repeat 1100 http POST {sizes} x"), "ok"),
        ]);
    });
}

#[test]
fn a_request_that_goes_wrong_is_an_error() {
    with_fleet(|fleet| {
        let (silent, hung_up) = serve_once(|stream| _ = stream.read_to_end(&mut Vec::new()));
        let (short, _) = serve_once(|stream| _ = stream.write_all(b"HTTP/1.1 200 OK\r\ncontent-length: 9\r\n\r\nhalf"));
        let web = Web::start(|_| Reply::new(200, "")).origin();
        let mut subject = Subject::new(fleet, "go");
        subject.start(&format!("allow.http = {:?}", [&silent, &short, &web]));

        subject.expect(&[
            (&format!("impatient 1000 {silent}"), "true"),
            (&format!("download {short}"), "error: the connection broke: see the attempt's log"),
            (&format!("broken-upload {web}"), "error: the source dried up"),
        ]);

        wait_until("the silent server's connection to close", || hung_up.is_finished());
    });
}

#[test]
fn values_of_go_reach_the_host_intact_or_not_at_all() {
    with_fleet(|fleet| {
        let mut subject = Subject::new(fleet, "go");
        subject.start_with_database();
        let many = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 20000)";

        subject.expect(&[
            (
                "typed-query SELECT ? at, ? cost, ? ->> 'a' a, ? none",
                "at=2027-01-04 09:00:00.25,cost=-12.50,a=1,none=-",
            ),
            // A reply of several MiB, for which memory has to grow in the middle of the call.
            (&format!("repeat 2 sql-query {many} SELECT i, printf('%200d', i) FROM n"), "ok"),
            ("sql-execute CREATE TABLE days (day date)", "0"),
            ("sql-execute INSERT INTO days VALUES ('2027-01-04')", "1"),
            ("json-array SELECT ?, day FROM days", "[1 2] 2027-01-04 00:00:00 +0000 UTC"),
            ("bad-key", "error: the key is not valid UTF-8"),
        ]);

        let log = subject.log(&subject.run(&["attributes"]));
        assert!(log.contains("two words a=1 g.b=\"x y\"\n") && log.contains("not UTF-8: \u{fffd}"), "{log}");
    });
}

#[test]
fn a_deadline_stops_a_statement() {
    with_fleet(|fleet| {
        let mut subject = Subject::new(fleet, "go");
        subject.start_with_database();
        let counting = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n)";

        subject.expect(&[
            ("sql-execute CREATE TABLE t (a)", "0"),
            (&format!("deadline 200 execute {counting} INSERT INTO t SELECT max(i) FROM n"), "true"),
            (&format!("deadline 200 query {counting} SELECT max(i), 0 FROM n"), "true"),
            (&format!("deadline 500 query {counting} SELECT i, zeroblob(50000) FROM n"), "true"),
            (&format!("deadline 200 transaction {counting} SELECT max(i) FROM n"), "true"),
            ("deadline 200 second-transaction INSERT INTO t VALUES (1)", "true"),
            // This needs the locks that those held.
            ("deadline 60000 transaction INSERT INTO t VALUES (2)", "false"),
            ("sql-query SELECT a FROM t", "a=2"),
        ]);
    });
}

#[test]
fn the_poller_example_goes_on_from_its_cursor() {
    with_fleet(|fleet| {
        let mut throttle = true;
        let api = Web::start(move |request| match request.path.strip_prefix("/v1/events?after=") {
            _ if request.header("authorization") != Some("Bearer open-sesame") => Reply::new(401, ""),
            Some("") => Reply::new(200, json!([{"id": "e1"}, {"id": "e 2"}])),
            Some("e+2") if std::mem::take(&mut throttle) => Reply::new(429, "").header("retry-after", "1"),
            Some("e+2") => Reply::new(200, json!([{"id": "e3", "kind": "paid"}])),
            _ => Reply::new(200, "[]"),
        });
        let job = fs::read_to_string(repository().join("examples/poller/poller.toml")).unwrap();
        let job = job.replace("https://api.example.com", &api.origin());
        fleet.jobs.put("poller.toml", format!("schedule = '@at 2001-01-01T00:00:00Z'\n{job}"));
        fleet.jobs.put("poller.wasm", projects::handler("examples/poller"));
        fleet.jobs.probe("on-event", "append:start", "");
        fleet.set_env("WASMCRON_SECRET_API_TOKEN", "open-sesame");
        fleet.start(&["a"]);
        fleet.cli.wait_for_job("on-event", |_| true);

        let [first, second] = [(); 2].map(|()| {
            let id = fleet.cli.trigger("poller", &[]);
            fleet.cli.wait_for_run("poller", |run| run.id == id && run.is_over())
        });

        assert_eq!((first.outcomes(), first.result.as_deref()), (vec!["failed", "succeeded"], Some("1 new events")));
        assert_eq!(second.result.as_deref(), Some("0 new events"));
        let cursors = api.requests().into_iter().map(|request| request.path.replace("/v1/events?after=", ""));
        assert_eq!(Vec::from_iter(cursors), ["", "e+2", "e+2", "e3", "e3"]);
        let events = fleet.journal("on-event");
        events.wait_for_count(3, "start");
        let mut inputs = Vec::from_iter(events.all().into_iter().filter_map(|start| start.input));
        inputs.sort();
        assert_eq!(inputs, [r#"{"id":"e 2"}"#, r#"{"id":"e1"}"#, r#"{"id":"e3","kind":"paid"}"#]);
    });
}
