//! Where a socket may go, and what it carries. Every name below `localhost` is this machine.

use std::fs;
use std::process::Stdio;

use rustix::process::{Pid, Resource, Rlimit, getrlimit, prlimit};
use wasmcron_test_kit::limit;

use super::{Server, case, check, put_job};
use crate::harness::{Company, Guest, SECOND, free_port, now, wait_till, wait_until, wasmcron};

const DENIED: &str = "error: Permission denied";

#[test]
fn a_socket_reaches_only_a_granted_host_and_port() {
    case(|fleet| {
        let [named, direct, other] = [(); 3].map(|()| Server::start());
        let (port, closed) = (named.port, format!("127.0.0.1:{}", free_port()));
        let http = format!("allow.http = 'http://{}'", other.address);
        put_job(fleet, &[&format!("*.db.localhost:{port}"), &direct.address, &closed], &http);
        fleet.start(&["a"]);

        let steps = [
            // No lookup has led to this address yet.
            (&*named.connect(), DENIED),
            (&format!("connect EU.db.localhost:{port}"), "ok"),
            ("say hello", "hello"),
            (&direct.connect(), "ok"),
            ("say again", "again"),
            (&format!("connect eu.db.localhost:{}", other.port), DENIED),
            (&other.connect(), DENIED),
            (&format!("connect db.localhost:{port}"), "error: "),
            (&format!("connect {closed}"), "error: Connection refused"),
            ("listen", DENIED),
            ("udp", DENIED),
        ];
        let log = check(fleet, &steps);
        let missing = [format!("eu.db.localhost:{}", other.port), "db.localhost:PORT".to_owned()];
        assert!(missing.iter().all(|entry| log.contains(&format!(", \"{entry}\"]"))), "{log}");
        assert_eq!([named, direct, other].map(|server| server.count("connected")), [1, 1, 0]);
    });
}

#[test]
fn the_line_that_a_refusal_names_allows_the_connection() {
    case(|fleet| {
        let server = Server::start();
        put_job(fleet, &[], "");
        fleet.start(&["a"]);

        let log = check(fleet, &[(&server.connect(), DENIED)]);

        let (_, line) = log.split_once("put this under [allow] in the job file: ").expect(&log);
        let before = fleet.cli.wait_for_job("tcp", |_| true)["revision"].clone();
        fleet.jobs.put("tcp.toml", format!("[allow]\n{}", line.lines().next().unwrap()));
        wait_until("the new revision", || fleet.cli.wait_for_job("tcp", |_| true)["revision"] != before);
        check(fleet, &[(&server.connect(), "ok")]);
    });
}

#[test]
fn an_attempt_holds_only_so_many_sockets() {
    case(|fleet| {
        let (server, most) = (Server::start(), limit("an attempt's open sockets"));
        put_job(fleet, &[&server.address], "");
        fleet.start(&["a"]);

        let log = check(fleet, &[(&format!("hoard {}", server.address), &most.to_string())]);
        assert!(log.contains(&format!("{most} sockets are open")), "{log}");
    });
}

#[test]
fn all_that_was_written_arrives_whether_or_not_the_handler_closes() {
    case(|fleet| {
        let server = Server::start();
        put_job(fleet, &[&server.address], "limits.memory = '4MiB'");
        fleet.start(&["a"]);

        let (connect, upload) = ((&*server.connect(), "ok"), [("say sink", "sink"), ("send 16000000", "ok")]);
        let download = [connect, ("say pour=16000000", "pour=16000000"), ("drain", "16000000")];
        check(fleet, &[&download[..], &[connect], &upload, &[("close", "ok"), connect], &upload].concat());

        assert_eq!([server.sunk(0), server.sunk(1)], [16_000_000; 2]);
        wait_until("three orderly ends", || server.count("ended") == 3);
    });
}

#[test]
fn a_connect_waits_for_a_file_descriptor() {
    let (_turn, server, dir) = (Company::Shared.wait_for_turn(), Server::start(), tempfile::tempdir().unwrap());
    fs::write(dir.path().join("tcp.wasm"), Guest::Tcp.bytes()).unwrap();
    fs::write(dir.path().join("tcp.toml"), format!("allow.tcp = '{}'", server.address)).unwrap();
    let steps = format!("{0}\nsay wait\n{0}\nsay again", server.connect());
    let mut command = wasmcron();
    let host = command.current_dir(&dir).args(["try", "tcp.toml", "--json", "--input", &steps]);
    let host = host.stdout(Stdio::piped()).spawn().unwrap();
    wait_until("the first connection", || server.count("wait") == 1);

    let (pid, none) = (Some(Pid::from_child(&host)), Rlimit { current: Some(0), ..getrlimit(Resource::Nofile) });
    let usual = prlimit(pid, Resource::Nofile, none).unwrap();
    server.note("go");
    wait_till(now() + SECOND);
    assert_eq!(server.count("connected"), 1);
    prlimit(pid, Resource::Nofile, usual).unwrap();

    let report: serde_json::Value = serde_json::from_slice(&host.wait_with_output().unwrap().stdout).unwrap();
    assert_eq!(report["result"], "ok\nwait\nok\nagain", "{report:#}");
}
