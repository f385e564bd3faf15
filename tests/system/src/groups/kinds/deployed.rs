use std::fs;

use super::{case, out, start, wait_for_error};
use crate::harness::Guest;

#[test]
fn a_deployed_job_gets_only_what_the_host_allows() {
    case(|fleet| {
        fleet.jobs.probe("local", "", "");
        let (source, out) = (fleet.other_jobs("source"), out(fleet));
        fs::create_dir(out.join("sub")).unwrap();
        std::os::unix::fs::symlink("..", out.join("escape")).unwrap();
        let dir = out.display();
        let refused = [
            (
                "http",
                "handler = 'h.wasm'\nallow.http = 'https://*.example.org'".to_owned(),
                "--allow-http https://*.example.org",
            ),
            ("tcp", "handler = 'h.wasm'\nallow.tcp = 'db.example.com:25'".to_owned(), "--allow-tcp db.example.com:25"),
            (
                "bound",
                "handler = 'h.wasm'\nallow.http = 'https://a.example.com'\n\
                 secret_headers.'https://a.example.com'.x-key = 'secret:root_key'"
                    .to_owned(),
                "--allow-secret root_key",
            ),
            ("hook", "webhook.url = 'https://example.com/x'".to_owned(), "--allow-http https://example.com"),
            ("alert", "[monitor]\n[alert]\nto = 'https://example.net'".to_owned(), "--allow-http https://example.net"),
            ("secret", "handler = 'h.wasm'\nsecrets = 'root_key'".to_owned(), "--allow-secret root_key"),
            ("sql", "sql.statement = 'SELECT 1'\nallow.sql.db = 'db_url'".to_owned(), "--allow-secret db_url"),
            ("dots", format!("handler = 'h.wasm'\nallow.dirs = '{dir}/../store::/s'"), "--allow-dir"),
            ("link", format!("handler = 'h.wasm'\nallow.read_dirs = '{dir}/escape::/s'"), "--allow-dir"),
            ("command", "command = 'id'".to_owned(), "--allow-exec"),
        ];
        refused.iter().for_each(|(job, settings, _)| source.put(&format!("{job}.toml"), settings));
        source.put("h.wasm", Guest::Probe.bytes());
        let grants = format!(
            "allow.http = 'https://api.example.com'\nallow.tcp = 'db.example.com:5432'\nallow.dirs = '{dir}/sub::/out'"
        );
        source.put(
            "many.toml",
            format!("[[job]]\nname = 'fine'\nhandler = 'h.wasm'\n{grants}\n[[job]]\nname = 'idle'\nmonitor = {{}}"),
        );
        let network = ["--allow-http", "https://*.example.com", "--allow-tcp", "*.example.com:5432"];
        start(fleet, "a", &[&["--deployed", "--allow-dir", &dir.to_string()], &network[..]].concat());

        fleet.cli.text(&["deploy", source.path().to_str().unwrap()]);

        refused.iter().for_each(|(job, _, flag)| wait_for_error(fleet, job, flag));
        fleet.cli.wait_for_job("idle", |row| row["monitor"] == true);
        fleet.cli.wait_for_hosts("fine", &["a"]);
        fleet.cli.trigger("fine", &[]);
        assert_eq!(fleet.cli.wait_for_end("fine").status, "succeeded");

        fs::remove_dir(out.join("sub")).unwrap();
        std::os::unix::fs::symlink("../store", out.join("sub")).unwrap();
        fleet.cli.trigger("fine", &[]);
        assert!(fleet.cli.wait_for_ends("fine", 2)[1].last_error().contains("leads out of"));
    });
}

#[test]
fn what_is_invalid_or_in_a_directory_is_not_deployed() {
    case(|fleet| {
        fleet.jobs.probe("local", "", "");
        start(fleet, "a", &["--deployed"]);
        fleet.cli.wait_for_hosts("local", &["a"]);
        let source = fleet.other_jobs("source");
        let deploy = |file: &str, settings: &str| {
            source.put(file, settings);
            let output = fleet.cli.output(&["deploy", source.path().join(file).to_str().unwrap()]);
            (output.status.code().unwrap(), String::from_utf8(output.stderr).unwrap())
        };
        for (file, settings, cause) in [
            ("local.toml", "[monitor]", "has a job \"local\" in its directory"),
            ("typo.toml", "schedule = '61 * * * *'\n[monitor]", "typo.toml:1"),
            ("near.toml", "command = 'id'\nworkdir = 'data'", "write the whole path"),
            ("cut.wasm", "\0asm", "cut.wasm"),
        ] {
            let (status, said) = deploy(file, settings);
            assert!(status == 2 && said.contains(cause), "{file}: {said}");
        }
        assert_eq!(fleet.cli.text(&["actions", "--json"]).trim(), "[]");

        assert_eq!(deploy("twin.toml", "[monitor]").0, 0);
        fleet.cli.wait_for_job("twin", |row| row["deployed"] == true);
        fleet.jobs.probe("twin", "", "");
        wait_for_error(fleet, "twin", "is also deployed");
        fleet.cli.text(&["undeploy", "twin"]);
        fleet.cli.wait_for_job("twin", |row| row["deployed"] == false && row["errors"] == serde_json::json!([]));
    });
}
