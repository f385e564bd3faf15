use std::fs;
use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use crate::site::Site;

#[test]
fn an_import_loads_and_overwrites_nothing() {
    let site = Site::new();
    let utf16: Vec<u8> = "\u{feff}MAILTO=Ops <ops@example.com>\r\n@reboot warm\r\n5 4 * * * backup.sh"
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    site.write("first", &utf16).write("second", &utf16).write("bad", "@daily fine\n* * * backup.sh");

    fs::set_permissions(site.path("first"), fs::Permissions::from_mode(0o600)).unwrap();
    let output = site.run(&["import", "crontab", "first", "--tz", "europe/athens", "--user", "ann"]);
    assert!(output.status == 0 && output.stderr.contains("first:2: @reboot"), "{output:?}");
    assert_eq!(fs::metadata(site.path("jobs/first.toml")).unwrap().permissions().mode() & 0o777, 0o600);
    let written = fs::read(site.path("jobs/first.toml")).unwrap();
    site.fails(&["import", "crontab", "first"], 2, "first.toml exists already");
    site.fails(&["import", "crontab", "bad"], 2, "bad:2: ");
    assert_eq!(site.json(&["import", "crontab", "second", "--out", "jobs"])["jobs"], json!(["warm-2", "backup-2"]));

    assert_eq!(
        (fs::read(site.path("jobs/first.toml")).unwrap(), site.path("jobs/bad.toml").exists()),
        (written, false)
    );
    let job = &site.json(&["check"])[0];
    let settings = json!([job["name"], job["user"], job["timezone"], job["command"], job["alert"]["to"]]);
    assert_eq!(settings, json!(["backup", "ann", "Europe/Athens", "backup.sh", ["mailto:ops@example.com"]]));
}

#[test]
fn try_runs_a_command_only_when_allowed() {
    let site = Site::new();
    let container = json!({"containers": [{"command": ["sh", "-c", "echo $GREETING"], "env": [{"name": "GREETING", "value": "hi"}]}]});
    let spec = json!({"schedule": "@daily", "jobTemplate": {"spec": {"template": {"spec": container}}}});
    site.write("all.json", json!({"kind": "CronJob", "metadata": {"name": "greet"}, "spec": spec}).to_string());
    site.text(&["import", "k8s", "all.json"]);

    assert!(site.run(&["try", "jobs/greet.toml"]).stdout.contains("--allow-exec"));
    assert_eq!(site.json(&["try", "jobs/greet.toml", "--allow-exec"])["logs"][0]["text"], "hi");
}
