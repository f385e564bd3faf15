//! `--defaults`, in each command that takes it.

use serde_json::Value;

use crate::handlers;
use crate::site::{Site, assert_has, finish, list, string};

#[test]
fn commands_without_a_store_take_defaults_and_refuse_bad_ones() {
    let site = Site::new();
    site.write("all.toml", "timezone = 'Asia/Tokyo'\nenv.STAGE = 'test'").write("bad.toml", "\nretries = -1");
    site.write("jobs/say.toml", "schedule = '@daily'\ncommand = 'echo on $STAGE'");
    assert_eq!(site.json(&["check", "--defaults", "all.toml"])[0]["timezone"], "Asia/Tokyo");
    let trial = finish(site.command(&["try", "jobs/say.toml", "--allow-exec"]).env("WASMCRON_DEFAULTS", "all.toml"));
    assert_has(&trial.stderr, "on test");
    for command in ["check", "try", "deploy", "run"] {
        site.fails(&[command, "jobs", "--defaults", "bad.toml"], 2, "bad.toml:2: retries");
    }
    site.fails(&["run", "--defaults", "none.toml"], 2, "none.toml: the file of defaults does not exist");
}

#[test]
fn deployed_jobs_keep_the_defaults_of_their_deploy_and_follow_those_of_their_host() {
    let site = Site::new();
    site.write("host.toml", "timezone = 'Asia/Tokyo'\nalert.to = 'http://localhost:9/alerts'");
    site.write("deploy.toml", "timezone = 'Europe/Athens'");
    for job in ["fixed", "open"] {
        site.write(&format!("{job}.wasm"), handlers::hello()).write(&format!("{job}.toml"), "schedule = '@yearly'");
    }
    let host = site.spawn(&["run", "--deployed", "--defaults", "host.toml"]);
    host.line_with("joined the fleet");
    site.text(&["deploy", "fixed.wasm", "--defaults", "deploy.toml"]);
    site.text(&["deploy", "open.wasm"]);
    let have = |jobs: &Value, zones: [&str; 2]| list(jobs).iter().map(|job| &job["timezone"]).eq(&zones);
    site.until(&["jobs"], |jobs| have(jobs, ["Europe/Athens", "Asia/Tokyo"]));

    site.write("host.toml", "timezone = 'America/Lima'");
    site.until(&["jobs"], |jobs| have(jobs, ["Europe/Athens", "America/Lima"]));
    site.write("host.toml", "timezone = 'Lima'");
    let jobs = site.until(&["jobs"], |jobs| jobs[0]["errors"][0].is_object());
    assert_has(string(&jobs[0]["errors"][0]["message"]), "host.toml:1: timezone");
    assert_eq!(jobs[2]["timezone"], "America/Lima");
}
