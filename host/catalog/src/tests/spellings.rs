//! A file as people save or type it gives the clean file's result, revision included.

use serde_json::json;

use super::*;

const CLEAN: &str = r#"schedule = "0 9 * * mon-fri"
timezone = "Europe/Athens"
overlap = "queue"
timeout = "1m30s"
backoff = "1h30m"
retries = 3
args = ["--days", "7", "1.10"]

[limits]
fuel = 5_000_000_000
memory = "256MiB"

[env]
FROM = "2027-03-01"
DEBUG = "true"
NOTE = """
καλή
μέρα"""

[allow]
dirs = ["./out::/out"]
"#;

fn result(text: impl AsRef<[u8]>) -> serde_json::Value {
    json(&Site::new().write("a.wasm", handler("")).write("a.toml", text).only_job())
}

#[test]
fn the_json_has_every_key_with_its_default() {
    let mut found = result(CLEAN);
    let revision = found.as_object_mut().unwrap().remove("revision").unwrap();
    assert!(revision.as_str().is_some_and(|text| text.len() == 16 && u64::from_str_radix(text, 16).is_ok()));
    let env = json!({"DEBUG": "true", "FROM": "2027-03-01", "NOTE": "καλή\nμέρα"});
    let allow = json!({"dirs": ["./out::/out"], "read_dirs": [], "jobs": [], "http": [], "tcp": [], "sql": {}});
    let alert = json!({"to": [], "secret": null, "slow": "none", "max_failed": 0, "min_done": 0});
    let expected = json!({
        "name": "a", "handler": "a.wasm", "args": ["--days", "7", "1.10"], "secrets": [], "secret_headers": {},
        "schedule": "0 9 * * mon-fri", "timezone": "Europe/Athens", "dialect": "unix", "offset": "0s", "jitter": "0s",
        "overlap": "queue", "missed": "latest", "catch_up": "1d", "timeout": "1m30s",
        "retries": 3, "backoff": "1h30m", "max_backoff": "1h", "takeovers": 2,
        "history": 1000, "keep_for": "90d", "keep_logs": "32MiB",
        "starts": null, "ends": null, "except": [],
        "after": [], "shards": 1, "broadcast": false, "labels": {}, "route": "spread",
        "priority": 0, "concurrency": null, "per_host": null, "per_group": null, "rate": null,
        "limits": {"fuel": 5_000_000_000u64, "memory": "256MiB"},
        "env": env, "allow": allow, "alert": alert,
    });
    assert_eq!(found, expected);
}

#[test]
fn encodings_and_line_ends_do_not_matter() {
    let windows = format!("\u{feff}{}", CLEAN.replace('\n', "\r\n"));
    let clean = result(CLEAN);
    assert_eq!(result(&windows), clean);
    assert_eq!(result(CLEAN.replace('\n', "\r")), clean);
    for bytes in [u16::to_le_bytes, u16::to_be_bytes] {
        assert_eq!(result(windows.encode_utf16().flat_map(bytes).collect::<Vec<_>>()), clean);
    }
}

#[test]
fn spellings_of_a_value_do_not_matter() {
    let clean = result(CLEAN);
    for (from, to) in [
        (" = ", "\t=\t"),
        ("[limits]", "\n# A comment.\n  [ limits ]  # Another."),
        ("0 9 * * mon-fri", " 0  9 * *\tMON-Fri "),
        ("Europe/Athens", "europe/ATHENS "),
        ("queue", "Queue"),
        ("1m30s", "90 Seconds"),
        ("1h30m", "1.5h"),
        ("retries = 3", "retries = '3'"),
        ("retries = 3", "retries = 3.0"),
        (r#""7", "1.10""#, "7, 1.10"),
        ("5_000_000_000", "5e9"),
        ("256MiB", "256mb"),
        ("256MiB", "0.25 G"),
        ("\"256MiB\"", "268435456"),
        ("\"2027-03-01\"", "2027-03-01"),
        ("\"true\"", "true"),
        ("[\"./out::/out\"]", "'./out :: /out'"),
    ] {
        assert!(CLEAN.contains(from), "{from}");
        assert_eq!(result(CLEAN.replace(from, to)), clean, "{to}");
    }
    assert_eq!(result("schedule = 2027-03-01T11:00:00+02:00"), result("schedule = '@at 2027-03-01T09:00:00Z'"));
    assert_eq!(result("retries = 1\njitter = '1s'"), result("jitter = '1s'\nretries = 1"));
}

#[test]
fn the_case_of_an_extension_does_not_matter() {
    assert_eq!(json(&Site::new().write("a.WASM", handler("")).write("a.Toml", CLEAN).only_job()), result(CLEAN));
}

#[test]
fn every_setting_and_the_handler_change_the_revision() {
    let texts = [
        "",
        "schedule = '@daily'",
        "schedule = 'TZ=Asia/Tokyo @daily'",
        "retries = 1",
        "takeovers = 1",
        "args = ['a', 'b']",
        "args = ['ab']",
        "env.A = 'b'",
        "secrets = ['a']",
        "allow.http = ['https://a']",
        "allow.sql.a = 'a'",
        "allow.sql.a = 'b'",
        "allow.dirs = ['a']",
        "allow.read_dirs = ['a']",
    ];
    let mut revisions: Vec<_> = texts.iter().map(|text| result(text)["revision"].to_string()).collect();
    revisions.push(json(&Site::new().write("a.wasm", handler("# other")).only_job())["revision"].to_string());
    revisions.sort();
    revisions.dedup();
    assert_eq!(revisions.len(), texts.len() + 1);
}

/// Hosts of different releases must agree on revisions, so this recipe is part of the store's format.
#[test]
fn a_revision_hashes_only_what_is_set() {
    use sha2::Digest;
    let job = Site::new().write("a.wasm", handler("")).write("a.toml", "retries = 3\nbackoff = '90s'").only_job();
    let crate::Work::Handler(handler) = &job.work else { panic!("{job:?}") };
    let hash = sha2::Sha256::digest(format!("{}\nbackoff=\"1m30s\"\nretries=3", handler.digest()));
    assert_eq!(job.definition.revision, format!("{hash:x}")[..16]);
}

#[test]
fn a_command_is_not_taken_over_unless_its_job_says_so() {
    let job = |text: &str| json(&Site::new().write("a.toml", text).only_job());
    assert_eq!(job("command = 'x'")["takeovers"], 0);
    assert_eq!(job("command = 'x'"), job("command = 'x'\ntakeovers = 0"), "the revision has the default too");
    assert_eq!(job("command = 'x'\ntakeovers = 2")["takeovers"], 2);
    assert_eq!(job("webhook.url = 'http://localhost'")["takeovers"], 2);
}

#[test]
fn a_value_that_could_be_misread_is_refused() {
    for text in [
        "keep_for = '6M'",
        "schedule = '@every 1M'",
        "schedule = '0 9 * * ? *'",
        "rate = '100/M'",
        "rate = '100 PER 1M'",
        "limits.memory = '256ms'",
        "limits.fuel = 9007199254740993.0",
        "retries = 1.0000000000000000001",
    ] {
        let site = Site::new();
        site.write("a.toml", format!("command = 'x'\n{text}"));
        assert_eq!(site.load().problems.len(), 1, "{text}");
    }
}
