//! What a command starts is waited for, and never outlives its attempt.

use std::fs;
use std::process::Command;

use rustix::process::{Pid, Signal, kill_process};

use super::{case, out, read, start};
use crate::harness::{Fleet, LEASE, Process, SECOND, now, wait_till, wait_until, wasmcron};

/// Its first attempt starts processes that ignore SIGTERM: a grandchild, one in a process group of its own, one in a
/// session of its own, and a daemon that has forked twice. A later attempt fails if any of them is alive.
const STUBBORN: &str = r#"
command = """
if [ $WASMCRON_ATTEMPT != 1 ]; then
    for pid in $(cat ../out/pids); do [ ! -e /proc/$pid ] || exit 1; done
    exit 0
fi
echo $PPID > ../out/supervisor
trap '' TERM
stay='trap "" TERM; echo $$ >> ../out/pids; exec sleep 600'
(sh -c "$stay" & wait) &
setsid sh -c "$stay" &
(setsid sh -c '(sh -c "$0" &)' "$stay" &)
echo $$ >> ../out/pids
timeout 600 sh -c "$stay"
exit 1"""
"#;
const PROCESSES: usize = 5;

/// Returns the run's id.
fn start_stubborn(fleet: &mut Fleet, settings: &str) -> String {
    fleet.jobs.put("job.toml", format!("{STUBBORN}{settings}"));
    start(fleet, "a", &["--allow-exec"]);
    let run = fleet.cli.trigger("job", &[]);
    wait_until("the command to start", || read(fleet, "pids").lines().count() == PROCESSES);
    run
}

/// How many of the processes in `out/pids` still run.
fn alive(fleet: &Fleet) -> usize {
    let is_alive = |pid: &&str| fs::read_to_string(format!("/proc/{pid}/stat")).is_ok_and(|stat| !stat.contains(") Z"));
    read(fleet, "pids").lines().filter(is_alive).count()
}

fn signal_supervisor(fleet: &Fleet, signal: Signal) {
    kill_process(Pid::from_raw(read(fleet, "supervisor").trim().parse().unwrap()).unwrap(), signal).unwrap();
}

#[test]
fn all_end_on_a_timeout() {
    case(|fleet| {
        start_stubborn(fleet, "timeout = '3s'");
        assert_eq!(fleet.cli.wait_for_end("job").outcomes(), ["timeout"]);
        assert_eq!(alive(fleet), 0);
    });
}

#[test]
fn all_outlast_many_leases_and_end_on_a_cancel() {
    case(|fleet| {
        let run = start_stubborn(fleet, "");
        wait_till(now() + LEASE * 2 + SECOND);
        assert_eq!(alive(fleet), PROCESSES);
        signal_supervisor(fleet, Signal::STOP);
        fleet.cli.text(&["cancel", &run]);
        assert_eq!(fleet.cli.wait_for_end("job").outcomes(), ["cancelled"]);
        assert_eq!(alive(fleet), 0);
    });
}

#[test]
fn all_end_when_their_host_is_killed_and_the_run_is_not_repeated() {
    case(|fleet| {
        start_stubborn(fleet, "");
        start(fleet, "b", &["--allow-exec"]);
        fleet.kill("a");
        wait_until("the processes to end", || alive(fleet) == 0);
        let run = fleet.cli.wait_for_end("job");
        assert_eq!((run.status.as_str(), run.outcomes()), ("failed", vec!["lease-lost"]));
    });
}

#[test]
fn all_end_when_their_supervisor_is_killed_and_other_commands_go_on() {
    case(|fleet| {
        let wait = "touch ../out/waiting; until [ -e ../out/go ]; do sleep 0.1; done";
        fleet.jobs.put("other.toml", format!("command = '{wait}'"));
        start_stubborn(fleet, "");
        fleet.cli.trigger("other", &[]);
        wait_until("the other command to start", || out(fleet).join("waiting").exists());

        signal_supervisor(fleet, Signal::KILL);
        assert!(fleet.cli.wait_for_end("job").last_error().contains("supervisor was killed"));
        assert_eq!(alive(fleet), 0);
        fleet.set_file("go", true);
        assert_eq!(fleet.cli.wait_for_end("other").status, "succeeded");
    });
}

#[test]
fn those_of_a_frozen_host_end_before_the_takeover() {
    case(|fleet| {
        start_stubborn(fleet, "takeovers = 1");
        start(fleet, "b", &["--allow-exec"]);
        fleet.freeze("a");
        assert_eq!(fleet.cli.wait_for_end("job").outcomes(), ["lease-lost", "succeeded"]);
        fleet.thaw("a");
    });
}

#[test]
fn all_end_when_the_store_is_lost() {
    case(|fleet| {
        start_stubborn(fleet, "");
        fleet.store.cut_off_all(crate::harness::Cut::Refuse);
        wait_until("the processes to end", || alive(fleet) == 0);
    });
}

#[test]
fn a_restart_ends_a_long_command_and_does_not_start_it_again() {
    case(|fleet| {
        let id = start_stubborn(fleet, "retries = 3\nbackoff = '10ms'");
        start(fleet, "b", &["--allow-exec"]);
        fleet.stop("a");
        assert_eq!(alive(fleet), 0);
        assert!(fleet.log("a").contains("no other starts the run again"));

        let run = fleet.cli.wait_for_end("job");
        assert_eq!((run.status.as_str(), run.outcomes()), ("failed", vec!["handed-over"]));
        assert!(run.last_error().contains(&format!("`wasmcron retry {id}`")), "{run:#?}");
        fleet.cli.text(&["retry", &id]);
        fleet.cli.wait_for_run("job", |run| run.status == "succeeded");
    });
}

#[test]
fn each_gets_sigterm_once_and_time_to_clean_up() {
    case(|fleet| {
        let tidy =
            r#"trap "sleep 0.3; echo $0 tidied; exit" TERM; echo $$ >> ../out/pids; while :; do sleep 0.1; done"#;
        let command = r#"sh -c "$TIDY" child & setsid sh -c "$TIDY" daemon & wait"#;
        fleet.jobs.put("job.toml", format!("command = '{command}'\nenv.TIDY = '{tidy}'"));
        start(fleet, "a", &["--allow-exec"]);
        let run = fleet.cli.trigger("job", &[]);
        wait_until("the command to start", || alive(fleet) == 2);
        fleet.cli.text(&["cancel", &run]);
        fleet.cli.wait_for_end("job");

        let log = fleet.cli.text(&["logs", &run]);
        assert_eq!(["child tidied", "daemon tidied"].map(|line| log.matches(line).count()), [1, 1], "{log}");
    });
}

#[test]
fn the_attempt_waits_for_the_background_and_ends_only_daemons() {
    case(|fleet| {
        let daemon = "setsid sh -c 'echo $$ >> ../out/pids; exec sleep 600'";
        let cases = [
            ("background", "(sleep 0.5; (sleep 0.5; echo done late) &) &".to_owned(), "done late"),
            ("group", "timeout 60 sh -c 'sleep 1; echo done late' &".to_owned(), "done late"),
            ("filter", "exec > >(sleep 1; tr a-z A-Z); echo filtered".to_owned(), "FILTERED"),
            ("leader", "exec setsid sh -c 'sleep 1; echo done late'".to_owned(), "done late"),
            ("daemon", format!("(sleep 0.5; exec {daemon}) & sleep 1.5 &"), "daemons that it started are ended: sleep"),
        ];
        for (job, command, _) in &cases {
            fleet.jobs.put(&format!("{job}.toml"), format!("command = {command:?}\nshell = '/bin/bash'"));
        }
        fleet.jobs.put("endless.toml", "command = 'sleep 600 & echo $! >> ../out/pids'\ntimeout = '2s'");
        start(fleet, "a", &["--allow-exec"]);
        for job in cases.iter().map(|(job, ..)| *job).chain(["endless"]) {
            fleet.cli.wait_for_hosts(job, &["a"]);
            fleet.cli.trigger(job, &[]);
        }

        for (job, _, line) in cases {
            assert_eq!(fleet.cli.wait_for_end(job).status, "succeeded", "{job}");
            let log = fleet.cli.text(&["logs", job]);
            assert!(log.contains(line), "{log}");
        }
        assert_eq!(fleet.cli.wait_for_end("endless").outcomes(), ["timeout"]);
        assert!(fleet.cli.text(&["logs", "endless"]).contains("still ran in the background: sleep"));
        assert_eq!((read(fleet, "pids").lines().count(), alive(fleet)), (2, 0));
    });
}

/// The host is PID 1 of a namespace where the machine allows one. Elsewhere it still inherits its entry script's child.
#[test]
fn a_host_reaps_children_that_it_did_not_start_and_still_learns_exit_statuses() {
    /// The namespace has no `/proc` of its own, so this is the id that the test sees.
    const NOTE_PID: &str = "read pid rest < /proc/self/stat; echo $pid >> ../out/pids";
    const UNSHARE: [&str; 5] = ["unshare", "--map-root-user", "--pid", "--fork", "--kill-child"];
    case(|fleet| {
        let daemon = format!("setsid sh -c '{NOTE_PID}; touch ../out/daemon; exec sleep 600'");
        let command = format!("({daemon} &); until [ -e ../out/daemon ]; do sleep 0.1; done; exit 7");
        fleet.jobs.put("job.toml", format!("command = {command:?}"));

        let may_unshare = Command::new("env").args(UNSHARE).arg("true").status().unwrap().success();
        let mut host = Command::new("env");
        host.current_dir(out(fleet)).env("WASMCRON_LISTEN", "off").args(UNSHARE.iter().filter(|_| may_unshare));
        host.args(["sh", "-c", &format!(r#"({NOTE_PID}; until [ -e go ]; do sleep 0.1; done) & exec "$@""#), "sh"]);
        host.arg(wasmcron().get_program()).arg("run").arg(fleet.jobs.path());
        host.args(["--allow-exec", "--store", &fleet.store.url(), "--namespace", &fleet.cli.namespace]);
        let _host = Process::start(&mut host, &out(fleet).join("host.log"));
        wait_until("the host to start", || read(fleet, "host.log").contains("joined the fleet") && alive(fleet) == 1);

        let child = format!("/proc/{}", read(fleet, "pids").trim());
        fleet.set_file("go", true);
        wait_until("the child to be reaped", || !fs::exists(&child).unwrap());
        fleet.cli.wait_for_job("job", |_| true);
        fleet.cli.trigger("job", &[]);
        assert_eq!(fleet.cli.wait_for_end("job").last_error(), "exited with status 7");
        assert_eq!((read(fleet, "pids").lines().count(), alive(fleet)), (2, 0));
    });
}
