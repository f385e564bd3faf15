//! The operator's defaults.

use serde_json::json;

use super::*;
use crate::{Permits, pack, unpack};

/// A value for every key that may be a default, but for those that exclude `route`.
const ALL: &str = r#"
schedule = "@every 5m"
timezone = "Europe/Athens"
dialect = "quartz"
offset = "1m"
jitter = "2s"
starts = 2027-01-01
ends = "2037-01-01T09:00"
except = ["2027-12-24..2027-12-26", "2028-01-01"]
shell = "/bin/bash"
stdin = "in\n"
user = "nobody"
workdir = "/srv"
args = ["-v", 1.10]
overlap = "queue"
missed = "all"
catch_up = "2h"
timeout = "none"
retries = 3
backoff = "1s"
max_backoff = "1m"
takeovers = 1
history = 10
keep_for = "7d"
keep_logs = "1MiB"
labels = ["stage=test"]
route = "sticky"
priority = -3
concurrency = "none"
per_host = 2
per_group = 1
rate = "5/s"
limits = { fuel = 1e18, memory = "64MiB" }
env = { STAGE = "test", timeout = "soon" }
secrets = ["key"]
secret_headers."https://api.test".Authorization = "Bearer secret:api"
[allow]
http = ["https://api.test"]
tcp = ["db.test:5432"]
sql = { main = "main_url" }
jobs = ["monitor"]
dirs = ["/out"]
read_dirs = ["/in::/data"]
[alert]
to = ["ops@example.com", "https://ops.test/hook"]
secret = "signing"
slow = "1m"
max_failed = "none"
min_done = 1
[webhook]
method = "PUT"
headers = { Authorization = "secret:hook" }
body = "{}"
secret = "signing"
[sql]
database = "main"
[monitor]
grace = "5m"
"#;

fn job_with(defaults: &str, embedded: &str, file: &str) -> Arc<Job> {
    Site::new().write("defaults.toml", defaults).write("a.wasm", handler(embedded)).write("a.toml", file).only_job()
}

#[test]
fn a_job_has_a_default_unless_it_or_its_handler_sets_the_key_or_one_that_excludes_it() {
    let (daily, athens) = ("schedule = '0 9 * * *'", "timezone = 'Europe/Athens'");
    for (defaults, embedded, file, key, expected) in [
        (athens, "", daily, "/timezone", json!("Europe/Athens")),
        (athens, daily, "", "/timezone", json!("Europe/Athens")),
        (athens, "timezone = 'Asia/Tokyo'", daily, "/timezone", json!("Asia/Tokyo")),
        (athens, "", "schedule = 'CRON_TZ=Asia/Tokyo 0 9 * * *'", "/timezone", json!("Asia/Tokyo")),
        ("retries = 3", "", "retries = 0", "/retries", json!(0)),
        ("alert.to = 'a@x.test'", "", "alert.slow = '1m'", "/alert/to", json!(["mailto:a@x.test"])),
        ("alert.to = 'a@x.test'", "", "alert.to = []", "/alert/to", json!([])),
        ("timeout = '30s'", "timeout = '5m'", "", "/timeout", json!("30s")),
        ("timeout = '30m'", "timeout = '5m'", "", "/timeout", json!("5m")),
        ("timeout = '30s'", "", "timeout = '5m'", "/timeout", json!("5m")),
        ("env = { A = 1, B = 1 }", "", "env = { B = 2, C = 2 }", "/env", json!({"A": "1", "B": "2", "C": "2"})),
        ("env.A = 1", "", "env = {}", "/env", json!({})),
        ("labels = ['a=1', 'b=1']", "labels.b = 2", "", "/labels", json!({"a": "1", "b": "2"})),
        ("dialect = 'quartz'", daily, "", "/dialect", json!("unix")),
        ("dialect = 'quartz'", daily, "schedule = '0 0 9 * * ?'", "/dialect", json!("quartz")),
        ("offset = '1m'", "", daily, "/offset", json!("0s")),
        ("ends = 2037-01-01", "", "", "/ends", json!(null)),
        ("route = 'sticky'", "shards = 2", "", "/route", json!("spread")),
        ("shards = 2", "", "per_group = 1", "/shards", json!(1)),
        ("secret_headers.'https://a.test'.Key = 'secret:k'", "", "", "/secret_headers", json!({})),
    ] {
        let job = json(&job_with(defaults, embedded, file));
        assert_eq!(job.pointer(key), Some(&expected), "{defaults} | {embedded} | {file}");
    }
}

#[test]
fn a_revision_is_that_of_a_file_with_the_defaults_that_apply() {
    let revision = |defaults, file| job_with(defaults, "", file).definition.revision.clone();
    assert_eq!(revision("retries = 3", "history = 5"), revision("", "history = 5\nretries = 3"));
    assert_eq!(revision("retries = 3\nuser = 'x'\nmonitor.grace = '1m'", "retries = 1"), revision("", "retries = 1"));
    assert_ne!(revision("retries = 3", ""), revision("retries = 4", ""));
}

#[test]
fn every_kind_of_job_takes_its_share_and_travels_with_it() {
    let site = Site::new();
    site.write("defaults.toml", ALL).write("bare.wasm", handler(""));
    site.write("command.toml", "command = 'true' # kept\n[env]\nOWN = 1\n[alert]\nslow = '2m'");
    site.write("inline.toml", "job = [{ name = 'monitor', monitor = {} }, { name = 'sql', sql.statement = 'x' }]");
    site.write("listed.toml", "[[job]]\nname = 'webhook'\nafter = 'bare'\n[job.webhook]\nurl = 'https://a.test'");
    let Catalog { jobs, problems, .. } = site.load();
    assert_eq!((site.messages(&problems), jobs.len()), (vec![], 5));
    let having = |key: &str, value| {
        Vec::from_iter(jobs.iter().filter(|job| json(job).pointer(key) == Some(&value)).map(|job| job.name.as_str()))
    };
    assert_eq!(having("/history", json!(10)), ["bare", "command", "monitor", "sql", "webhook"]);
    assert_eq!(having("/retries", json!(3)), ["bare", "command", "sql", "webhook"]);
    assert_eq!(having("/secrets", json!(["key"])), ["bare", "command"]);
    assert_eq!(having("/allow/sql/main", json!("main_url")), ["bare", "sql"]);
    assert_eq!(having("/allow/dirs/0", json!("/out::/out")), ["bare"]);

    let compiled = HANDLERS.compile("bare.wasm".as_ref(), &handler("")).unwrap();
    for (job, bundle) in jobs.iter().zip(pack(&jobs).unwrap()) {
        let unpacked = unpack(&bundle.name, &bundle.text, &Arc::default(), Some(&compiled)).unwrap();
        assert_eq!(unpacked.definition.revision[2..], job.definition.revision[2..], "{}", bundle.text);
        assert_eq!(bundle.text.contains("# kept"), job.name == "command");
    }
}

#[test]
fn a_deployed_job_needs_no_permit_for_the_hosts_own_alert_address_but_does_for_its_grants() {
    let alerts = "alert = { to = 'https://ops.test', secret = 'signing' }";
    for (defaults, file, lacks) in [
        (alerts, "", None),
        (alerts, "alert.to = 'https://other.test'", Some("--allow-http https://other.test")),
        (alerts, "alert.to = 'a@x.test'", Some("--allow-secret signing")),
        ("secrets = 'key'", "", Some("--allow-secret key")),
    ] {
        let compiled = HANDLERS.compile("a.wasm".as_ref(), &handler("")).unwrap();
        let defaults = Site::new().write("defaults.toml", defaults).defaults().current();
        let refusal = Permits::default().check(&unpack("a", file, &defaults, Some(&compiled)).unwrap()).err();
        assert_eq!(refusal.as_ref().and_then(|it| it.message.split("start it with ").nth(1)), lacks, "{file}");
    }
}

#[test]
fn a_mistake_is_reported_at_its_line_of_the_defaults() {
    let site = Site::new();
    site.write("defaults.toml", "retrys = 1\ncommand = 'x'\nshards = 2\nroute = 'sticky'\n[[job]]");
    assert_eq!(
        site.messages(&DefaultsFile::open(&site.path("defaults.toml")).err().unwrap()),
        [
            "jobs/defaults.toml:1: unknown key \"retrys\"; did you mean retries?",
            "jobs/defaults.toml:2: command cannot be a default for all jobs; move it to a job file",
            "jobs/defaults.toml:4: route: shards are always spread over the eligible hosts; remove route or shards",
            "jobs/defaults.toml:5: job cannot be a default for all jobs; move it to a job file",
        ]
    );

    site.write("defaults.toml", "\nexcept = 'off.ics'").write("a.toml", "command = 'x'\nschedule = '@daily'");
    let missing =
        "jobs/defaults.toml:2: for the job \"a\", except: jobs/off.ics does not exist; add it, or correct the path";
    assert_eq!(site.messages(&site.load().problems), [missing]);
    site.write("off.ics", "BEGIN:VCALENDAR\nBEGIN:VEVENT\nDTSTART;VALUE=DATE:20370101\nEND:VEVENT\nEND:VCALENDAR");
    let job = site.only_job();
    assert!(job.definition.policy.except.contains("2037-01-01T00:00:00Z".parse().unwrap()));
    assert_eq!(pack(&[job]).err().map(|problem| problem.line), Some(Some(2)));
}
