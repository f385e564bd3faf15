use std::collections::BTreeMap;
use std::fs;

use super::{case, read, start, wait_for_error};
use crate::harness::{Fleet, LEASE, SECOND, now, wait_for, wait_till, wait_until};

/// Its first attempt ignores SIGTERM, and leaves a grandchild that does too.
const STUBBORN: &str = r#"
command = '''
[ $WASMCRON_ATTEMPT = 1 ] || exit 0
trap '' TERM
(sleep 600 & echo $$ $! > ../out/pids; wait) &
wait'''
"#;

/// Returns the run's id, and whether any of its processes is still there.
fn start_stubborn(fleet: &mut Fleet, settings: &str) -> (String, impl Fn() -> bool + use<>) {
    fleet.jobs.put("job.toml", format!("{STUBBORN}{settings}"));
    start(fleet, "a", &["--allow-exec"]);
    let run = fleet.cli.trigger("job", &[]);
    let pids = wait_for("the command to start", || Some(read(fleet, "pids")).filter(|pids| pids.ends_with('\n')));
    let is_alive = |pid: &str| fs::read_to_string(format!("/proc/{pid}/stat")).is_ok_and(|stat| !stat.contains(") Z"));
    (run, move || pids.split_whitespace().any(is_alive))
}

#[test]
fn a_command_gets_what_its_job_gives_and_nothing_of_the_host() {
    case(|fleet| {
        fleet.set_env("WASMCRON_SECRET_GIVEN", "open-sesame");
        fleet.set_env("WASMCRON_SECRET_KEPT", "hidden");
        fleet.set_env("CLOUD_KEY", "hidden");
        let command =
            r#"command = 'env > ../out/env; printf "%s|" "$0" "$@" "$(cat)" $GIVEN; echo warning >&2; exit 3'"#;
        fleet.jobs.put(
            "job.toml",
            format!("{command}\nargs = ['a b', '$c']\nstdin = 'usual'\nsecrets = 'given'\nenv.MODE = 'x'"),
        );
        fleet.jobs.put("words.toml", "command = ['printf', '%s|', '$HOME; id']\nargs = ['*']");
        start(fleet, "a", &["--allow-exec"]);

        for (job, options, printed) in [
            ("job", &[][..], "job|a b|$c|usual|***|"),
            ("job", &["--input", "own"], "|own|"),
            ("words", &[], "$HOME; id|*|"),
        ] {
            let id = fleet.cli.trigger(job, options);
            fleet.cli.wait_for_run(job, |run| run.id == id && run.is_over());
            let log = fleet.cli.text(&["logs", &id]);
            assert!(log.contains(printed), "{log}");
        }
        assert_eq!(fleet.cli.wait_for_end("job").last_error(), "exited with status 3: warning");
        let env = read(fleet, "env");
        let env = BTreeMap::from_iter(env.lines().filter_map(|line| line.split_once('=')));
        let names = Vec::from_iter(env.keys().copied().filter(|name| !["PWD", "SHLVL", "_"].contains(name))).join(" ");
        let own = "ATTEMPT FENCE HOST JOB RUN SHARD SHARDS SLOT".replace(' ', " WASMCRON_");
        assert_eq!(names, format!("GIVEN HOME LOGNAME MODE PATH SHELL WASMCRON_{own}"));
        assert_eq!(env["GIVEN"], "open-sesame");
    });
}

#[test]
fn a_host_runs_only_what_its_flags_allow() {
    case(|fleet| {
        fleet.jobs.probe("other", "", "");
        for (job, settings) in
            [("fine", "command = 'id -u'"), ("piped", "command = 'id | cat'"), ("foreign", "command = 'cat'")]
        {
            fleet.jobs.put(&format!("{job}.toml"), settings);
        }
        fleet.jobs.put("nobody.toml", "command = 'id'\nuser = 'nobody'");
        start(fleet, "plain", &[]);
        wait_for_error(fleet, "fine", "needs --allow-exec");

        let me = crate::harness::clients::succeed(std::process::Command::new("id").arg("-un"), "");
        start(fleet, "strict", &["--allow-exec", "--exec-path", "/usr/bin/id", "--exec-user", me.trim()]);
        wait_for_error(fleet, "piped", "needs /bin/sh");
        wait_for_error(fleet, "foreign", "add --exec-path");
        wait_for_error(fleet, "nobody", "add --exec-user nobody");
        fleet.cli.wait_for_hosts("fine", &["strict"]);
        fleet.cli.trigger("fine", &[]);
        assert_eq!(fleet.cli.wait_for_end("fine").status, "succeeded");
    });
}

#[test]
fn only_root_can_run_a_command_as_another_user() {
    case(|fleet| {
        fleet.jobs.put("job.toml", "command = 'echo $LOGNAME $(id -un) $(id -G)'\nuser = 'nobody'\nworkdir = '~'");
        start(fleet, "a", &["--allow-exec"]);
        fleet.cli.trigger("job", &[]);
        fleet.cli.wait_for_end("job");

        let log = fleet.cli.text(&["logs", "job"]);
        let expected =
            if rustix::process::geteuid().is_root() { "nobody nobody 65534\n" } else { "start the host as root" };
        assert!(log.contains(expected), "{log}");
    });
}

#[test]
fn the_group_ends_on_a_timeout() {
    case(|fleet| {
        let (_, is_alive) = start_stubborn(fleet, "timeout = '2s'");
        assert_eq!(fleet.cli.wait_for_end("job").outcomes(), ["timeout"]);
        assert!(!is_alive());
    });
}

#[test]
fn the_group_outlasts_many_leases_and_ends_on_a_cancel() {
    case(|fleet| {
        let (run, is_alive) = start_stubborn(fleet, "");
        wait_till(now() + LEASE * 2 + SECOND);
        assert!(is_alive());
        fleet.cli.text(&["cancel", &run]);
        assert_eq!(fleet.cli.wait_for_end("job").outcomes(), ["cancelled"]);
        assert!(!is_alive());
    });
}

#[test]
fn the_group_ends_when_its_host_is_killed() {
    case(|fleet| {
        let (_, is_alive) = start_stubborn(fleet, "");
        fleet.kill("a");
        wait_until("the group to end", || !is_alive());
    });
}

#[test]
fn the_group_of_a_frozen_host_ends_before_the_takeover() {
    case(|fleet| {
        let (_, is_alive) = start_stubborn(fleet, "");
        start(fleet, "b", &["--allow-exec"]);
        fleet.freeze("a");
        let run = fleet.cli.wait_for_run("job", |run| run.attempts.len() == 2);
        assert!(!is_alive(), "{run:#?}");
        fleet.thaw("a");
        assert_eq!(fleet.cli.wait_for_end("job").outcomes(), ["lease-lost", "succeeded"]);
    });
}

#[test]
fn the_group_ends_when_the_store_is_lost() {
    case(|fleet| {
        let (_, is_alive) = start_stubborn(fleet, "");
        fleet.store.cut_off_all(crate::harness::Cut::Refuse);
        wait_until("the group to end", || !is_alive());
    });
}
