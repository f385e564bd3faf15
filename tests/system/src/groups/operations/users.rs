//! What a host keeps from the other users of its machine.

use std::fs;
use std::net::TcpListener;
use std::os::unix::process::CommandExt;
use std::process::Command;

use rustix::process::geteuid;

use super::case;
use crate::harness::clients::{curl, curl_with};
use crate::harness::{Fleet, Process, wait_for, wasmcron};

const NOBODY: u32 = 65_534;
const UUID: &str = "0f6e1c2a-7b1d-4c55-9a3e-5d2b8c7a9e10";

/// Starts a host that the fleet does not manage, and returns its URL too.
fn start(fleet: &Fleet, mut host: Command, listen: &str, flags: &[&str]) -> (Process, String) {
    let log = fleet.jobs.path().with_file_name(format!("logs/{}.log", fastrand::u64(..)));
    host.arg("run").arg(fleet.jobs.path()).args(["--listen", listen]).args(flags);
    let process = Process::start(host.args(["--store", &fleet.store.url(), "--namespace", &fleet.cli.namespace]), &log);
    let address = || Some(fs::read_to_string(&log).ok()?.split_once("address=")?.1.split_once('\n')?.0.to_owned());
    (process, wait_for("the host's address", address))
}

/// Only root can be another user. For anyone else the host gets a user namespace, in which all users are strangers.
fn host_for_strangers() -> Option<Command> {
    if geteuid().is_root() {
        return Some(wasmcron());
    }
    let unshare = || {
        let mut unshare = Command::new("unshare");
        unshare.env_clear().env("PATH", "/usr/bin:/bin").arg("--user").arg(wasmcron().get_program());
        unshare
    };
    unshare().arg("--version").output().is_ok_and(|output| output.status.success()).then(unshare)
}

#[test]
fn without_a_token_other_users_can_only_probe_and_ping_with_a_key() {
    case(|fleet| {
        fleet.jobs.put("backup.toml", format!("schedule = '@yearly'\n[monitor]\nuuid = '{UUID}'"));
        let has_ipv6 = TcpListener::bind("[::1]:0").is_ok();
        for listen in ["127.0.0.1:0", "[::1]:0", "[::ffff:127.0.0.1]:0"].into_iter().take(if has_ipv6 { 3 } else { 1 })
        {
            let Some(host) = host_for_strangers() else {
                return eprintln!("not tested: it takes root, or the right to make a user namespace");
            };
            let (_host, base) = start(fleet, host, listen, &["--ping-key", "key"]);
            fleet.cli.wait_for_job("backup", |_| true);
            let stranger = |path: &str, options: &[&str]| {
                let mut program = Command::new("curl");
                if geteuid().is_root() {
                    program.uid(NOBODY).gid(NOBODY);
                }
                curl_with(&mut program, &format!("{base}{path}"), options)
            };

            for (path, method, kind) in [
                ("/", "-XGET", "text/html"),
                ("/jobs/backup", "-XPOST", "text/html"),
                ("/metrics", "-XGET", "text/html"),
                ("/api/v1/jobs/backup/logs", "-XGET", "application/json"),
                ("/api/v1/jobs/backup/pause", "-XPOST", "application/json"),
                ("/api/v1/jobs/new/deploy", "-XPOST", "application/json"),
                ("/ping/backup", "-XGET", "text/plain"),
            ] {
                let answer = stranger(path, &[method, "-u", ":guess"]);
                assert!(answer.status == 403 && answer.body.contains("WASMCRON_TOKEN"), "{path}: {}", answer.body);
                assert!(answer.header("content-type").unwrap().starts_with(kind), "{path}: {}", answer.head);
            }
            assert_eq!(fleet.cli.list("actions").len(), 0);
            wait_for("the host to be ready", || (stranger("/readyz", &[]).status == 200).then_some(()));
            for path in ["/healthz", "/assets/style.css", "/ping/key/backup", &format!("/ping/{UUID}")] {
                assert_eq!(stranger(path, &[]).status, 200, "{path}");
            }
            let (_own, base) = start(fleet, wasmcron(), listen, &[]);
            assert_eq!(curl(&format!("{base}/api/v1/jobs"), &[]).status, 200, "{listen}");
        }
    });
}

#[test]
fn the_list_of_processes_shows_no_secret() {
    case(|fleet| {
        let flags = ["--token", "hunter1", "--read-token=hunter2", "--smtp", "smtp://ann:hunter3@127.0.0.1:1"];
        let (host, base) = start(fleet, wasmcron(), "127.0.0.1:0", &flags);
        let shown = fs::read_to_string(format!("/proc/{}/cmdline", host.id())).unwrap();
        assert!(!shown.contains("hunter") && shown.contains(&fleet.store.url()), "{shown}");
        assert_eq!(curl(&format!("{base}/api/v1/jobs"), &["-u", ":hunter1"]).status, 200);
    });
}
