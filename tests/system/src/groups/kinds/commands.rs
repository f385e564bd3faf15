use std::collections::BTreeMap;

use super::{case, read, start, wait_for_error};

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
        fleet.jobs.put(
            "job.toml",
            "command = 'echo $LOGNAME $(id -un) $(id -G) > /dev/stdout'\nuser = 'nobody'\nworkdir = '~'",
        );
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
fn a_long_log_keeps_its_head_and_its_tail() {
    case(|fleet| {
        fleet.jobs.put("job.toml", "command = 'seq 50000 >&2; echo disk full >&2; exit 1'");
        start(fleet, "a", &["--allow-exec"]);
        fleet.cli.trigger("job", &[]);
        assert_eq!(fleet.cli.wait_for_end("job").last_error(), "exited with status 1: disk full");

        let events: Vec<serde_json::Value> = fleet.cli.json(&["logs", "job"]);
        let lines = Vec::from_iter(events.iter().filter_map(|event| event["text"].as_str()));
        assert_eq!([lines[0], lines[9_999]], ["1", "10000"]);
        assert_eq!(lines[10_001..10_003], ["log truncated: 39001 lines (195005 bytes) left out here", "49002"]);
        assert_eq!(lines[11_000..], ["50000", "disk full"]);
    });
}

#[test]
fn a_command_that_is_cut_off_within_a_secret_shows_none_of_it() {
    case(|fleet| {
        fleet.set_env("WASMCRON_SECRET_KEY", "correct-horse-battery");
        fleet.jobs.put("job.toml", "command = 'echo key $KEY | head -c 20 >&2; exit 1'\nsecrets = 'key'");
        start(fleet, "a", &["--allow-exec"]);
        fleet.cli.trigger("job", &[]);
        assert_eq!(fleet.cli.wait_for_end("job").last_error(), "exited with status 1: key ***");
    });
}
