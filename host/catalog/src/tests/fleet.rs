//! The keys that spread a job over the fleet, and the links between jobs.

use serde_json::json;
use wasmcron_protocol::Shards;

use super::*;

fn job(embedded: &str, text: &str) -> Arc<Job> {
    Site::new().write("a.wasm", handler(embedded)).write("a.toml", text).only_job()
}

/// Each job takes four lines, and its keys start on the last.
fn site(jobs: &[(&str, &str)]) -> Site {
    let table = |(name, keys): &(&str, &str)| format!("[[job]]\nname = '{name}'\nhandler = 'h.wasm'\n{keys}\n");
    let site = Site::new();
    site.write("h.wasm", handler("")).write("all.toml", jobs.iter().map(table).collect::<String>());
    site
}

fn problems(jobs: &[(&str, &str)]) -> Vec<String> {
    let site = site(jobs);
    site.messages(&site.load().problems)
}

#[test]
fn spellings_have_one_canonical_form_and_one_revision() {
    for (key, spellings, canonical) in [
        ("shards", &["4", "'4'"][..], json!(4)),
        ("shards", &["['eu', 7, 1.10]", "['eu', '7', '1.10']"], json!(["eu", "7", "1.10"])),
        ("broadcast", &["true", "'True'"], json!(true)),
        ("labels", &["{ gpu = true, env = 'a' }", "['env = a', 'gpu=true']"], json!({"env": "a", "gpu": "true"})),
        ("route", &["'round-robin'", "'Round-Robin'"], json!("round-robin")),
        ("priority", &["-5", "'-5'"], json!(-5)),
        ("concurrency", &["3"], json!(3)),
        ("per_host", &["'none'"], json!(null)),
        ("rate", &["'100/1m'", "'100/minute'", "'100 / 60s'", "'100 per Min'"], json!("100/1m")),
        ("rate", &["'5/s'", "'5/second'"], json!("5/1s")),
        ("starts", &["2027-03-01", "'2027-03-01'"], json!("2027-03-01")),
        ("ends", &["2027-03-01T09:00:00", "'2027-03-01 09:00'"], json!("2027-03-01T09:00:00")),
        ("ends", &["2027-03-01T11:00:00+02:00", "'2027-03-01T09:00Z'"], json!("2027-03-01T09:00:00Z")),
    ] {
        let found = spellings.iter().map(|value| json(&job("", &format!("schedule = '@daily'\n{key} = {value}"))));
        let found: Vec<_> = found.collect();
        assert_eq!(found[0][key], canonical);
        assert!(found.iter().all(|other| *other == found[0]), "{found:?}");
    }
    assert_eq!(json(&job("", "[labels]\nenv = 'prod'"))["labels"], json!({"env": "prod"}));
}

#[test]
fn bounds_are_inclusive_and_in_the_zone_of_the_schedule() {
    let job = job("", "schedule = 'TZ=Europe/Berlin @hourly'\nstarts = 2027-03-28\nends = 2027-03-28");
    let schedule = job.definition.policy.schedule.as_ref().unwrap();
    let slots = schedule.slots(wasmcron_model::Time::EPOCH, wasmcron_model::Time::MAX).unwrap();
    let found = (slots.first.to_string(), slots.last.to_string(), slots.count);
    assert_eq!(found, ("2027-03-27T23:00:00Z".into(), "2027-03-28T21:00:00Z".into(), 23));
}

#[test]
fn a_job_file_overrules_the_defaults_that_contradict_it() {
    assert_eq!(job("shards = 4", "broadcast = true").definition.policy.shards, Shards::Broadcast);
    assert_eq!(job("broadcast = true", "shards = 4").definition.policy.shards, Shards::Count(4));
    assert_eq!(job("shards = 4", "broadcast = false").definition.policy.shards, Shards::Count(4));

    let site = Site::new();
    site.write("a.wasm", handler("")).write("b.wasm", handler("schedule = '@daily'\nends = 2030-01-01"));
    let catalog = site.write("b.toml", "after = 'a'").load();
    let policy = &catalog.jobs[1].definition.policy;
    assert_eq!((&catalog.problems, &policy.schedule, &policy.after), (&vec![], &None, &vec!["a".to_owned()]));
}

#[test]
fn a_handler_may_enqueue_its_own_job_and_the_granted_ones() {
    let catalog = site(&[("a", "allow.jobs = 'b'"), ("b", ""), ("c", "")]).load();
    let allowed = |job: &Job| ["a", "b", "c"].map(|other| job.may_enqueue(other));
    assert_eq!([allowed(&catalog.jobs[0]), allowed(&catalog.jobs[1])], [[true, true, false], [false, true, false]]);
}

#[test]
fn unknown_names_are_reported_but_stop_nothing() {
    let site = site(&[("import", ""), ("b", "after = 'imprt'"), ("c", "allow.jobs = ['b', 'mail']")]);
    let catalog = site.load();
    let expected = [
        "jobs/all.toml:8: after: there is no job \"imprt\" in this directory; did you mean \"import\"?",
        "jobs/all.toml:12: allow.jobs: there is no job \"mail\" in this directory; add it, or correct the name",
    ];
    assert_eq!((site.messages(&catalog.problems), catalog.jobs.len()), (expected.map(String::from).into(), 3));
    assert_eq!(crate::load_file(&site.path("all.toml"), &DefaultsFile::default(), &HANDLERS).problems, []);
    assert_eq!(problems(&[("a", "retries = -1"), ("b", "after = 'a'")]).len(), 1, "a broken job is not unknown");
}

#[test]
fn each_cycle_is_reported_once() {
    let jobs = [("a", "after = 'b'"), ("b", "after = 'c'"), ("c", "after = 'b'"), ("d", "after = 'd'")];
    let expected = [
        "jobs/all.toml:8: after: b after c after b is a cycle, so none of these can run; remove one link",
        "jobs/all.toml:16: after: d after d is a cycle, so none of these can run; remove one link",
    ];
    assert_eq!(problems(&jobs), expected);
}

#[test]
fn parents_must_have_the_same_slots_however_they_are_spelled() {
    let diamond = |keys| {
        problems(&[("a", "schedule = '@hourly'"), ("b", "after = 'a'"), ("c", keys), ("d", "after = ['b', 'c']")])
    };
    for same in ["after = 'a'", "schedule = '@every 1h'", "schedule = '0 * * * *'\nends = 2030-01-01"] {
        assert_eq!(diamond(same), [""; 0], "{same}");
    }
    for (other, when) in [("schedule = '0 * * 1-11 *'", "on \"0 * * 1-11 *\""), ("", "only when triggered")] {
        let message = format!("\"b\" runs on \"@hourly\" and \"c\" runs {when}; put them on one schedule");
        assert_eq!(diamond(other), [format!("jobs/all.toml:16: after: {message}")]);
    }
}

#[test]
fn a_job_with_shards_has_no_limit_for_groups() {
    let catalog = site(&[("a", "per_group = 2\nshards = 2"), ("b", "per_group = 2")]).load();
    assert!(matches!(&catalog.problems[..], [problem] if problem.to_string().contains("use concurrency")));
    assert_eq!(Vec::from_iter(catalog.jobs.iter().map(|job| job.definition.policy.per_group)), [Some(2)]);
}
