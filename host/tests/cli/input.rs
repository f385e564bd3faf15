//! Files as people save them, from the command line to the job that they give.

use serde_json::Value;
use wasmcron_test_kit::manual;

use crate::handlers;
use crate::site::Site;

const JOBS: &str = "my jobs ü";

/// The clean text, and then as other editors would save it.
fn savings(clean: &str) -> Vec<Vec<u8>> {
    let windows = format!("\u{feff}{}", clean.replace('\n', "\r\n"));
    let utf16 = |unit: fn(u16) -> [u8; 2]| windows.encode_utf16().flat_map(unit).collect();
    let miscased = clean.replace("Europe/Athens", "europe/ATHENS");
    vec![clean.into(), utf16(u16::to_le_bytes), utf16(u16::to_be_bytes), windows.into(), miscased.trim_end().into()]
}

/// `jobs` puts a file's bytes to use. Returns the job that they all give.
#[track_caller]
fn only_job(clean: &str, untidy: &str, jobs: impl Fn(&Site, Vec<u8>)) -> Value {
    let mut results = savings(clean).into_iter().chain([untidy.into()]).map(|bytes| {
        let site = Site::new();
        jobs(&site, bytes);
        site.json(&["check", JOBS])[0].take()
    });
    let first = results.next().unwrap();
    results.for_each(|result| assert_eq!(result, first));
    first
}

#[test]
fn a_job_file_is_read_however_it_was_saved() {
    let clean = "handler = '../my bin/χαίρε.wasm'\nschedule = '@every 90s'\ntimezone = 'Europe/Athens'\n\
        timeout = '1h30m'\nstarts = '2027-03-01'\nlimits.memory = '256MiB'\n";
    let spellings = [("90s", "90 seconds"), ("1h30m", "1.5h"), ("256MiB", "256mb"), ("'2027-03-01'", "2027-03-01")];
    let untidy = spellings.iter().fold(clean.replace(" = ", "\t=\t"), |text, (from, to)| text.replace(from, to));
    let job = only_job(clean, &untidy, |site, bytes| {
        site.write("my bin/χαίρε.wasm", handlers::hello()).write(&format!("{JOBS}/日次 report.toml"), bytes);
    });
    assert_eq!([&job["name"], &job["schedule"]], ["日次 report", "@every 1m30s"]);
}

#[test]
fn a_crontab_is_read_however_it_was_saved() {
    let clean = "# café\nCRON_TZ=Europe/Athens\n5 4 * * mon '/opt/my tools/résumé.sh'\n";
    let job = only_job(clean, &clean.replace("5 4 * * mon ", "\t5\t4\t*\t*\tMON\t"), |site, bytes| {
        site.write("my cron ü", bytes).text(&["import", "crontab", "my cron ü", "--tz", "UTC", "--out", JOBS]);
    });
    assert_eq!([&job["name"], &job["timezone"]], ["résumé", "Europe/Athens"]);
}

#[test]
fn a_manifest_is_read_however_it_was_saved() {
    let clean = "kind: CronJob\nmetadata: {name: отчёт}\nspec:\n  schedule: '0 9 * * *'\n  timeZone: Europe/Athens\n  \
        jobTemplate: {spec: {template: {spec: {containers: [{command: [/my tools/é, '1.10']}]}}}}\n";
    let job = only_job(clean, &clean.replace('\'', "").replace("Zone: ", "Zone:\t"), |site, bytes| {
        site.write("my jobs.yaml", bytes).text(&["import", "k8s", "my jobs.yaml", "--out", JOBS]);
    });
    assert_eq!([&job["name"], &job["command"][1]], ["отчёт", "1.10"]);
}

#[test]
fn a_calendar_is_read_however_it_was_saved() {
    let clean = "BEGIN:VCALENDAR\nBEGIN:VEVENT\nSUMMARY:Noël\nDTSTART;TZID=Europe/Athens:21991225T000000\n\
        DURATION:PT12H\nEND:VEVENT\nEND:VCALENDAR\n";
    let job = "command = 'x'\nschedule = '@hourly'\nstarts = 2199-12-25\nexcept = 'jours fériés.ics'";
    for bytes in savings(clean).into_iter().chain([clean.replace('\n', "\n\t").into()]) {
        let site = Site::new();
        site.write(&format!("{JOBS}/a.toml"), job).write(&format!("{JOBS}/jours fériés.ics"), bytes);
        crate::site::assert_has(&site.text(&["check", JOBS]), "2199-12-25T10:00:00Z");
    }
}

#[test]
fn the_schema_in_the_manual_is_current() {
    let committed: Value = serde_json::from_str(&manual::page("docs/job.schema.json").text).unwrap();
    assert!(Site::new().json(&["schema"]) == committed, "run: cargo run -- schema > docs/job.schema.json");
}
