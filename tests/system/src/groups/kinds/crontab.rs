//! `tests/cron/lines.crontab` makes each command record what it was given. `tests/cron/recorded.txt` is what they
//! recorded under Debian's cron.

use std::fs;

use super::{case, out, read, start};
use crate::harness::clients::succeed;
use crate::harness::{Fleet, SECOND, now, repository, wait_till, wait_until, wasmcron};

const JOBS: usize = 30;

fn import(fleet: &Fleet) {
    let cron = repository().join("tests/cron");
    fs::copy(cron.join("record"), out(fleet).join("record")).unwrap();
    let crontab = format!("HOME={}\n{}", out(fleet).display(), fs::read_to_string(cron.join("lines.crontab")).unwrap());
    let said = succeed(wasmcron().args(["import", "crontab", "-", "--out"]).arg(fleet.jobs.path()), &crontab);
    assert!(said.contains(&format!("imported {JOBS} jobs")), "{said}");
}

#[test]
fn thirty_lines_run_once_on_two_hosts_and_get_what_cron_gives_them() {
    case(|fleet| {
        // So that one slot comes, and only one, once both hosts have all the jobs.
        let next_minute = || now() + SECOND * (60 - (now().micros() / 1_000_000 % 60) as u32);
        if next_minute().since(now()) < SECOND * 15 {
            wait_till(next_minute());
        }
        import(fleet);
        start(fleet, "a", &["--allow-exec"]);
        start(fleet, "b", &["--allow-exec"]);
        wait_till(next_minute());
        let runs = || fleet.cli.json::<Vec<crate::harness::Run>>(&["runs", "--limit", "100", "--status", "succeeded"]);
        wait_until("every job to run", || runs().len() >= JOBS);

        let mut hosts = Vec::from_iter(runs().into_iter().flat_map(|run| run.attempts).map(|attempt| attempt.host));
        assert_eq!(hosts.len(), JOBS);
        hosts.sort();
        hosts.dedup();
        assert_eq!(hosts, ["a", "b"]);
        let recorded: String = (1..=JOBS).map(|number| read(fleet, &format!("{number:02}.txt"))).collect();
        assert_eq!(recorded, fs::read_to_string(repository().join("tests/cron/recorded.txt")).unwrap());
    });
}
