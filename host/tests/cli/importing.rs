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
fn each_kind_of_crontab_gives_jobs_that_load() {
    let site = Site::new();
    let system = "*/10 * * * * www-data flock /run/a /usr/bin/php tick.php";
    fs::create_dir(site.path("cron.d")).unwrap();
    site.write("cron.d/site", system).write("site", system).write("periods", "3 10 tidy /opt/bin/tidy");
    site.write("image", "0 4 * * 1 2031 archive $(date +%F)");
    site.fails(&["import", "crontab", "site"], 2, "add --system");
    site.fails(&["import", "crontab", "image", "--dialect", "vixie"], 2, "--dialect supercronic");
    for file in ["cron.d/site", "periods", "image"] {
        site.text(&["import", "crontab", file, "--tz", "UTC"]);
    }
    let jobs = site.json(&["check"]);
    let row = |index: usize| json!(["name", "schedule", "user", "overlap"].map(|key| &jobs[index][key]));
    assert_eq!(row(0), json!(["archive", "0 0 4 * * mon 2031", null, "skip"]));
    assert_eq!(row(1), json!(["tick", "*/10 * * * *", "www-data", "queue"]));
    assert_eq!(row(2), json!(["tidy", "@every 3d", null, "skip"]));
}

#[test]
fn check_says_what_a_calendar_does_not_except() {
    let site = Site::new();
    let event = |day, title| format!("BEGIN:VEVENT\nDTSTART:{day}\nSUMMARY:{title}\nEND:VEVENT\n");
    let events = event("20200101", "New Year") + &event("21000103", "补班");
    site.write("jobs/old.ics", format!("BEGIN:VCALENDAR\n{events}END:VCALENDAR\n"));
    let schedule = "DTSTART:20270108T090000 RRULE:FREQ=WEEKLY;INTERVAL=2";
    site.write("jobs/pay.toml", format!("command = 'true'\nschedule = '{schedule}'\nexcept = ['old.ics']"));
    let output = site.run(&["check"]);
    assert!(output.status == 0 && output.stderr.contains("old.ics: it excepts nothing from now on"), "{output:?}");
    assert!(output.stderr.contains("old.ics:6: \"补班\" is a make-up working day"), "{output:?}");
    assert_eq!(site.json(&["check"])[0]["schedule"], schedule);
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
