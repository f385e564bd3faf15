use std::process::Command;

use super::{case, serve};
use crate::cases::EVERY_SECOND;
use crate::harness::clients::{curl, succeed};
use crate::harness::{now, repository, wait_for, wait_until};

#[test]
fn promtool_accepts_the_metrics_and_they_count_what_happened() {
    case(|fleet| {
        fleet.jobs.probe("say \"hi\" \\", "fail", "");
        fleet.jobs.probe("tick", "", EVERY_SECOND);
        fleet.jobs.probe("long", "append:start 1@sleep:60000", "");
        fleet.start(&["doomed"]);
        fleet.cli.trigger("long", &[]);
        fleet.journal("long").wait_for_attempt(1);
        let base = serve(fleet, "a", &[]);
        fleet.kill("doomed");
        fleet.cli.trigger("say \"hi\" \\", &[]);

        let expected = [
            r#"wasmcron_attempts_total{job_name="say \"hi\" \\",outcome="failed"} 1"#,
            r#"wasmcron_attempts_total{job_name="long",outcome="succeeded"} 1"#,
            r#"wasmcron_job_failing{job_name="say \"hi\" \\"} 1"#,
            r#"wasmcron_job_failing{job_name="tick"} 0"#,
            r#"wasmcron_hosts{state="revoked"} 1"#,
            "wasmcron_takeovers_total 1",
            "wasmcron_ready 1",
        ];
        let is_complete = |text: &String| expected.iter().all(|line| text.lines().any(|found| found == *line));
        let text = wait_for("the metrics to tell it all", || {
            Some(curl(&format!("{base}/metrics"), &[]).body).filter(is_complete)
        });

        succeed(Command::new("promtool").args(["check", "metrics"]), &text);
        let value =
            |series: &str| text.lines().find_map(|line| line.strip_prefix(series)?.trim().parse::<f64>().ok()).unwrap();
        let age =
            now().micros() as f64 / 1e6 - value(r#"wasmcron_job_last_success_timestamp_seconds{job_name="tick"}"#);
        assert!((0.0..30.0).contains(&age), "{age}");
        for series in [
            "wasmcron_start_lag_seconds_count",
            "wasmcron_attempt_duration_seconds_sum",
            r#"wasmcron_fuel_total{job_name="tick"}"#,
            r#"wasmcron_store_request_duration_seconds_count{request="write"}"#,
        ] {
            assert!(value(series) > 0.0, "{series}");
        }

        let rules = repository().join("examples/prometheus/rules.yml");
        succeed(Command::new("promtool").args(["check", "rules"]).arg(&rules), "");
        succeed(Command::new("promtool").args(["test", "rules"]).arg(rules.with_extension("test.yml")), "");
        let rules = std::fs::read_to_string(rules).unwrap();
        for name in
            rules.split(|c: char| !c.is_ascii_lowercase() && c != '_').filter(|word| word.starts_with("wasmcron_"))
        {
            assert!(text.contains(name) || name == "wasmcron_skipped_slots_total", "the rules use {name}");
        }
    });
}

#[test]
fn a_deleted_job_has_no_metrics() {
    case(|fleet| {
        ["gone", "kept"].iter().for_each(|job| fleet.jobs.probe(job, "", ""));
        let url = format!("{}/metrics", serve(fleet, "a", &[]));
        ["gone", "kept"].iter().for_each(|job| _ = fleet.cli.trigger(job, &["--wait"]));
        let has = |series: &str| curl(&url, &[]).body.contains(series);
        wait_until("the job's metrics", || {
            has(r#"failing{job_name="gone""#) && has(r#"attempts_total{job_name="gone""#)
        });

        fleet.jobs.remove("gone.toml");
        fleet.cli.wait_for_no_host("gone");
        fleet.cli.text(&["delete", "gone", "--yes"]);

        wait_until("the job's metrics to go", || !has(r#""gone""#));
        assert!(has(r#"failing{job_name="kept""#) && has(r#"attempts_total{job_name="kept""#));
    });
}
