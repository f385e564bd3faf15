//! `crontabs/` has invented crontabs, each with its model-labelled entries in file order.

use std::fs;

use serde_json::{Value, json};
use wasmcron_import::crontab::{Dialect, Source, Users, import};
use wasmcron_import::{Import, Names, Remark};

const MACHINE_ZONE: &str = "Pacific/Auckland";

fn read(text: &str, has_users: bool) -> Result<Import, Vec<Remark>> {
    read_as(text, None, if has_users { Users::InLines } else { Users::Unknown })
}

fn read_as(text: &str, dialect: Option<Dialect>, users: Users) -> Result<Import, Vec<Remark>> {
    let source = Source { name: "my.crontab", text, dialect, users, timezone: MACHINE_ZONE };
    import(&source, &mut Names::besides(["taken".into()]))
}

fn sample(name: &str) -> String {
    fs::read_to_string(format!("{}/tests/crontabs/{name}.crontab", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

/// These keys of each job.
fn keys(import: &Import, keys: &[&str]) -> Value {
    jobs(import).iter().map(|job| Value::from_iter(keys.iter().map(|key| job[key].clone()))).collect()
}

fn says(remarks: &[Remark], words: &str) -> bool {
    remarks.iter().any(|remark| remark.message.contains(words))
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
fn a_user_never_becomes_the_program_nor_a_program_the_user() {
    let text = sample("user-column");
    for text in [&text, "@daily shop cd /srv && make", "@daily ann /usr/local/bin/x", "@daily postgres /opt/vacuum"] {
        assert!(says(&read(text, false).unwrap_err(), "--system"), "{text}");
    }
    assert!(says(&read("@daily ann /opt/x", false).unwrap().notes, "--system"));
    for text in ["@daily php8.2 /srv/bin/x", "@daily mysql -e x", "@daily guard /usr/bin/x\n@daily /bin/y"] {
        assert!(!says(&read(text, false).unwrap().notes, "--system"), "{text}");
    }
    let in_cron_d = |text| keys(&read_as(text, None, Users::LikelyInLines).unwrap(), &["user", "command"]);
    assert_eq!(in_cron_d(&text), json!([["www-data", "/usr/bin/php /srv/site/tick.php"]]));
    assert_eq!(in_cron_d("@daily php tick.php"), json!([[null, "php tick.php"]]));
    assert!(says(&read("@daily /usr/bin/php tick.php", true).unwrap_err(), "has the user"));
}

#[test]
fn a_lock_in_any_spelling_holds_for_the_fleet() {
    let overlap = |text: &str| jobs(&read(text, false).unwrap())[0]["overlap"].take();
    assert_eq!(overlap(&sample("flock")), "skip");
    for (command, expected) in [
        ("/usr/bin/flock -xn /tmp/a -c 'x y'", "skip"),
        ("cd /srv && nice -n 5 flock --nonblock a x", "skip"),
        ("flock -E 0 --nb /tmp/a x", "skip"),
        ("flock -w0 /tmp/a x", "skip"),
        ("flock --timeout=30 /tmp/a x", "skip"),
        ("sudo -u app bash -lc \"flock -n /tmp/a x\"", "skip"),
        ("( flock -n 9 || exit 1; x ) 9>/tmp/a", "skip"),
        ("A=1 run-one x", "skip"),
        ("flock /tmp/a x -n", "queue"),
        ("flock --no-fork /tmp/a x", "queue"),
        ("flock -sn /tmp/a x", "allow"),
        ("echo flock -n # flock -n", "allow"),
    ] {
        assert_eq!(overlap(&format!("@daily {command}")), expected, "{command}");
    }
    assert!(says(&read("@daily flock /a x\n@daily flock -n /a y", false).unwrap().notes, "y and x share the lock /a"));
}

#[test]
fn only_vixie_cron_cuts_at_a_percent_sign_and_never_in_silence() {
    let text = sample("percent");
    for text in [&text, "@daily echo \"50%\"", "@daily x `date +%F`", "@daily x ${A%b}"] {
        assert!(says(&read(text, false).unwrap_err(), "first %"), "{text}");
    }
    assert!(says(&read("@daily date +%F", false).unwrap().notes, "first %"));
    for dialect in [Dialect::BusyBox, Dialect::Supercronic] {
        let import = read_as(&text, Some(dialect), Users::Unknown).unwrap();
        let whole = json!([["tar czf /backup/site-$(date +%F).tgz /srv/site", null, "skip"]]);
        assert_eq!(keys(&import, &["command", "stdin", "overlap"]), whole);
    }
    assert_eq!(jobs(&read(&sample("background"), false).unwrap())[0]["command"], "/opt/shop/rotate-exports &");
}

#[test]
fn supercronic_has_seconds_years_and_variables_for_the_whole_file() {
    let text = sample("supercronic") + "0 9 * * 1-5 2031 a\n0 9 */2 * 1/2 * b\n5 0 9 ? * MON * c\nA=1";
    let expected = json!([
        ["*/20 * * * * *", null, "/app/poll", {"A": "1"}],
        ["0 0 9 * * mon-fri 2031", "quartz", "a", {"A": "1"}],
        ["0 9 1-31/2 * 1-6/2", null, "b", {"A": "1"}],
        ["5 0 9 * * MON", null, "c", {"A": "1"}],
    ]);
    assert_eq!(keys(&read(&text, false).unwrap(), &["schedule", "dialect", "command", "env"]), expected);
    assert!(says(&read("0 0 9 * * MON-FRI a", false).unwrap_err(), "--dialect supercronic"));
}

#[test]
fn busybox_counts_days_from_zero_and_ignores_most_variables() {
    let text = "A=1\n*/15 * * * * run-parts /etc/periodic/15min\n5/10 0 */2 * * a \\\n b\n0 0 1 * 0-6 c\n0 0 1 * */2 d";
    let import = read(text, false).unwrap();
    let expected = json!([
        ["*/15 * * * *", "run-parts /etc/periodic/15min", null],
        ["5 0 2-31/2 * *", "a  b", null],
        ["0 0 1 * *", "c", null],
        ["0 0 1 * 0-6/2", "d", null],
    ]);
    assert_eq!(keys(&import, &["schedule", "command", "env"]), expected);
    assert!(says(&import.notes, "A is left out"));
}

#[test]
fn an_anacrontab_keeps_its_names_and_makes_up_what_it_missed() {
    let text = sample("anacrontab") + "START_HOURS_RANGE=3-22\n@monthly 75 cron.monthly date +%F\n3 5 x y\n7 0 w z";
    let expected = json!([
        ["tidy", "10 0 * * *", null, "/opt/bin/tidy", "latest"],
        ["cron-monthly", "15 4 1 * *", null, "date +%F", "latest"],
        ["x", "@every 3d", "185m", "y", "latest"],
        ["w", "0 3 * * sun", null, "z", "latest"],
    ]);
    assert_eq!(keys(&read(&text, false).unwrap(), &["name", "schedule", "offset", "command", "missed"]), expected);
    assert!(says(&read("@monthly 15 name command\n* * * * * x", false).unwrap_err(), "anacrontab"));
}

#[test]
fn a_job_is_named_after_the_program_that_does_the_work() {
    assert_eq!(read(&sample("job-name"), true).unwrap().jobs, ["tally"]);
    for (command, name) in [
        ("test -x /usr/sbin/anacron || { cd / && run-parts --report /etc/cron.daily; }", "cron-daily"),
        ("[ -x /usr/lib/php/sessionclean ] && if [ ! -d /run/x ]; then /usr/lib/php/sessionclean; fi", "sessionclean"),
        ("[[ $(date +\\%d) -le 7 && -e a ]] && scrub", "scrub"),
        ("if ! grep -q a /etc/b; then mend; fi", "mend"),
        ("command -v debian-sa1 > /dev/null && debian-sa1 1 1", "debian-sa1"),
        ("test -x /a -a \\! -d /b && perl -e 'sleep int(rand(43200))' && certbot -q renew", "certbot"),
        ("sleep $((RANDOM \\% 60)); sudo -u postgres flock -w 5 /run/x vacuumdb 2>&1", "vacuumdb"),
        ("for d in /a/*; do su app -c 'cd $d && sweep'; done", "sweep"),
    ] {
        assert_eq!(read(&format!("@daily root {command}"), true).unwrap().jobs, [name]);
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
