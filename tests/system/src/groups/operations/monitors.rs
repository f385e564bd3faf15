use super::alerts::kinds;
use super::{case, serve};
use crate::harness::clients::curl;
use crate::harness::web::{Reply, Web};
use crate::harness::{SECOND, now, wait_until};

const UUID: &str = "0f6e1c2a-7b1d-4c55-9a3e-5d2b8c7a9e10";

#[test]
fn a_slot_without_a_ping_fails_and_alerts_until_one_comes() {
    case(|fleet| {
        let web = Web::start(|_| Reply::new(200, ""));
        fleet.jobs.probe("other", "", "");
        let base = serve(fleet, "a", &[]);
        let schedule = format!("schedule = '@at {}'", now() + SECOND * 6);
        fleet.jobs.put("backup.toml", format!("{schedule}\nalert.to = '{}'\n[monitor]\ngrace = '1s'", web.origin()));

        wait_until("the alert", || kinds(&web) == ["job.failing"]);
        assert_eq!(fleet.cli.wait_for_end("backup").last_error(), "no ping came within 1s");
        assert_eq!(curl(&format!("{base}/ping/backup"), &[]).body, "OK");
        wait_until("the recovery", || kinds(&web) == ["job.failing", "job.recovered"]);
        assert_eq!(curl(&format!("{base}/ping/other"), &[]).status, 404);
    });
}

#[test]
fn the_urls_are_those_of_healthchecks() {
    case(|fleet| {
        fleet.jobs.put("backup.toml", format!("[monitor]\nuuid = '{}'", UUID.to_uppercase()));
        let base = serve(fleet, "a", &["--token", "t", "--ping-key", "key"]);
        let ping = |path: &str, options: &[&str]| curl(&format!("{base}/ping/{path}"), options);
        wait_until("the monitor to be known", || ping(&format!("{UUID}/log"), &[]).status == 200);

        let rid = "?rid=11111111-2222-3333-4444-555555555555";
        for (path, options) in [
            (format!("{UUID}/start{rid}"), &[][..]),
            (format!("{UUID}/log{rid}"), &["-d", "half way \u{1b}[2J"]),
            (format!("{UUID}/3{rid}"), &["-d", "disk full"]),
            (UUID.to_owned(), &["-I"]),
            ("key/backup/fail".to_owned(), &[]),
            ("backup/0".to_owned(), &["-u", ":t"]),
        ] {
            assert_eq!(ping(&path, options).status, 200, "{path}");
        }
        for (path, status, text) in [
            ("backup", 404, "not found"),
            ("wrong/backup", 404, "not found"),
            (&UUID.replace('0', "1"), 404, "not found"),
            ("key/backup/256", 400, "invalid url format"),
            ("key/backup?rid=1", 400, "invalid uuid format"),
        ] {
            let answer = ping(path, &[]);
            assert_eq!((answer.status, answer.body.as_str()), (status, text), "{path}");
        }

        let runs = fleet.cli.runs("backup");
        assert_eq!(Vec::from_iter(runs.iter().map(|run| &run.status)), ["failed", "succeeded", "failed", "succeeded"]);
        let log = fleet.cli.text(&["logs", &runs[0].id]);
        assert!(["half way \\u{1b}", "disk full", "status 3"].iter().all(|text| log.contains(text)), "{log}");
    });
}
