//! `crontabs/` has invented crontabs, each with its model-labelled entries in file order.

use std::fs;

use serde_json::{Value, json};
use wasmcron_import::crontab::{Source, import};
use wasmcron_import::{Import, Names, Remark};

const MACHINE_ZONE: &str = "Pacific/Auckland";

fn read(text: &str, has_users: bool) -> Result<Import, Vec<Remark>> {
    import(
        &Source { name: "my.crontab", text, has_users, owner: None, timezone: MACHINE_ZONE },
        &mut Names::besides(["taken".into()]),
    )
}

fn jobs(import: &Import) -> Vec<Value> {
    toml::from_str::<Value>(&import.files[0].text).unwrap()["job"].as_array().unwrap().clone()
}

#[test]
fn each_sample_gives_its_entries() {
    for sample in ["personal", "three-offices"] {
        let file = |kind| {
            fs::read_to_string(format!("{}/tests/crontabs/{sample}.{kind}", env!("CARGO_MANIFEST_DIR"))).unwrap()
        };
        let (text, expected) = (file("crontab"), serde_json::from_str::<Vec<Value>>(&file("expected.json")).unwrap());
        let import = read(&text, false).unwrap();
        let entry = |job: &Value| {
            assert_eq!(json!([job["overlap"], job["timeout"], job["missed"]]), json!(["allow", "none", "skip"]));
            json!({
                "schedule": job.get("schedule").unwrap_or(&json!("@reboot")),
                "timezone": job.get("timezone").filter(|zone| *zone != MACHINE_ZONE),
                "user": job["user"], "command": job["command"], "stdin": job["stdin"], "env": job["env"],
            })
        };
        assert_eq!(Vec::from_iter(jobs(&import).iter().map(entry)), expected);

        let mut written = import.files[0].text.lines();
        for comment in text.lines().map(str::trim).filter(|line| line.starts_with('#')) {
            assert!(written.any(|line| line == comment), "{comment:?} is missing, or out of order");
        }
        assert_eq!(read(&text.replace('\n', "\r\n"), false).unwrap().files[0].text, import.files[0].text);
    }
}

#[test]
fn a_system_crontab_names_users_and_jobs_get_readable_names() {
    let text = "17 * * * * root cd / && run-parts --report /etc/cron.hourly\n\
        @daily www-data flock -n /run/a.lock php /srv/app/artisan schedule:run >/dev/null\n\
        @daily backup nice -n 19 /usr/local/bin/Backup.sh --all\n\
        @weekly backup LANG=C backup.sh\n\
        @weekly root taken\n\
        @reboot root > /tmp/x";
    let import = read(text, true).unwrap();
    assert_eq!(import.jobs, ["cron-hourly", "artisan-schedule-run", "backup", "backup-2", "taken-2", "job"]);
    assert_eq!((jobs(&import)[1]["user"].as_str(), import.files[0].name.as_str()), (Some("www-data"), "my.toml"));
    assert!(matches!(&import.notes[..], [Remark { place, message }] if place == "6" && message.contains("@reboot")));
}

#[test]
fn a_name_keeps_its_script_and_a_path_its_blanks() {
    let text = r#"@daily /opt/Резерв.sh
        @daily python3 "/opt/my tools/résumé.py"
        @daily /opt/my\ tools/sync
        @daily sh -c '/opt/dump --to /mnt/x'"#;
    assert_eq!(read(text, false).unwrap().jobs, ["резерв", "résumé", "sync", "dump"]);
}

#[test]
fn a_line_as_people_paste_it_gives_the_same_job() {
    let job = |text| jobs(&read(text, false).unwrap()).remove(0);
    for text in ["5\u{a0}4 * * *\u{a0}backup", "\u{a0}\n\u{feff}5\t4\t* * *\t\tbackup\t"] {
        assert_eq!(job(text), job("5 4 * * * backup"), "{text:?}");
    }
    for (text, schedule) in [("@every 90 seconds backup", "@every 90 seconds"), ("@every 1.5h backup", "@every 1.5h")] {
        assert_eq!([&job(text)["schedule"], &job(text)["command"]], [schedule, "backup"]);
    }
}

#[test]
fn every_bad_line_is_named() {
    let text = "61 * * * * a\n* * * * * fine\n* * * * *\nsome words\nCRON_TZ=Mars\n@daily root a\n\
        0 5 4 * * 1-5 a\nexport A=b";
    let errors = read(text, false).unwrap_err();
    let expected = [
        ("1", "61"),
        ("3", "no command"),
        ("4", "NAME=value"),
        ("5", "Mars"),
        ("6", "--system"),
        ("7", "more than five"),
        ("8", "remove the word export"),
    ];
    assert_eq!(errors.len(), expected.len(), "{errors:?}");
    for (error, (line, cause)) in errors.iter().zip(expected) {
        assert!(error.place == line && error.message.contains(cause), "{error:?}");
    }
}

#[test]
fn whatever_is_accepted_gives_valid_toml_with_as_many_jobs() {
    wasmcron_test_kit::cap!();
    let pieces = [
        "@daily ",
        "* * * * * ",
        "\n",
        "\n",
        "#",
        "%",
        "\\",
        "=",
        "'",
        "\"",
        "a",
        " ",
        "é",
        "\u{1b}",
        "\u{7f}",
        "\r",
        "[[job]]",
        "MAILTO=",
    ];
    let (mut random, mut accepted) = (fastrand::Rng::with_seed(1), 0);
    for _ in 0..5_000 {
        let text: String = (0..random.usize(..10)).map(|_| random.choice(pieces).unwrap()).collect();
        if let Ok(import) = read(&format!("{text}\n@daily x{text}"), false) {
            assert_eq!(jobs(&import).len(), import.jobs.len(), "{text:?}");
            accepted += 1;
        }
    }
    assert!(accepted > 500, "{accepted}");
}
