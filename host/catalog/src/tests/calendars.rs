//! `except`, from the job file to the policy.

use serde_json::json;

use super::*;

pub(super) fn holiday(date: &str) -> String {
    format!("BEGIN:VCALENDAR\nBEGIN:VEVENT\nDTSTART;VALUE=DATE:{date}\nEND:VEVENT\nEND:VCALENDAR\n")
}

fn site(text: &str) -> Site {
    let site = Site::new();
    site.write("a.wasm", handler("")).write("a.toml", text);
    site
}

#[test]
fn dates_and_files_are_read_in_the_zone_of_the_schedule() {
    let site = site("schedule = 'TZ=Asia/Tokyo @daily'\nexcept = ['../Days.ICS', 2027-01-01]");
    let job = site.write("../Days.ICS", holiday("20270505")).only_job();
    let excepts = |at: &str| job.definition.policy.except.contains(at.parse().unwrap());
    let times = ["2026-12-31T15:00Z", "2027-01-01T15:00Z", "2027-05-04T15:00Z", "2027-05-05T15:00Z"];
    assert_eq!(times.map(excepts), [true, false, true, false]);
    assert_eq!(json(&job)["except"], json!(["2027-01-01", "../Days.ICS"]));
}

#[test]
fn spellings_of_a_range_have_one_revision() {
    let clean = json(&site("except = '2027-12-24..2027-12-26'").only_job());
    assert_eq!(clean["except"], json!(["2027-12-24..2027-12-26"]));
    for range in ["'2027-12-24 to 2027-12-26'", "['2027-12-24/2027-12-26']", "[{ from = 2027-12-24, to = 2027-12-26 }]"]
    {
        assert_eq!(json(&site(&format!("except = {range}")).only_job()), clean, "{range}");
    }
}

#[test]
fn the_text_of_a_file_decides_the_revision_and_its_encoding_does_not() {
    let revision = |text: String| site("except = 'a.ics'").write("a.ics", text).only_job().definition.revision.clone();
    let clean = revision(holiday("20270505"));
    assert_eq!(revision(format!("\u{feff}{}", holiday("20270505").replace('\n', "\r\n"))), clean);
    assert_ne!(revision(holiday("20270506")), clean);
}

#[test]
fn a_mistake_is_reported_where_it_is_and_stops_the_job() {
    for (except, message) in [
        ("'a.ics'", "jobs/a.ics:3: DTSTART: \"20270230\" is not a date"),
        ("'b.ics'", "jobs/a.toml:1: except: jobs/b.ics does not exist"),
        ("'2027-02-02..2027-02-01'", "jobs/a.toml:1: except: 2027-02-02..2027-02-01 ends before it starts"),
        ("'25/12/2027'", "jobs/a.toml:1: except: \"25/12/2027\" is not a date"),
        ("[[2027-02-01, 2027-02-02]]", "jobs/a.toml:1: except: write a range as"),
    ] {
        let site = site(&format!("except = {except}"));
        let Catalog { jobs, problems, .. } = site.write("a.ics", holiday("20270230")).load();
        let found = site.messages(&problems);
        assert!(found.len() == 1 && found[0].starts_with(message), "{found:?}");
        assert_eq!((jobs.len(), &problems[0].jobs), (0, &vec!["a".to_owned()]));
    }
}
