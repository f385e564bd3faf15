//! Job files, calendars, handlers and what is imported.

use std::fs::{self, File};
use std::time::Duration;

use wasmcron_model::Time;
use wasmcron_test_kit::{cap, limit};

use crate::handlers;
use crate::site::{Site, assert_has};

/// A row, the text that has a given quantity of it, and what the refusal says.
type Case<'a> = (&'a str, &'a dyn Fn(usize) -> String, &'a str);

fn x(bytes: usize) -> String {
    "x".repeat(bytes)
}

/// `item` so many times, with a count in the place of `#`.
fn many(item: &str, count: usize) -> String {
    (0..count).map(|index| item.replace('#', &index.to_string())).collect()
}

fn padded(text: &str, bytes: usize) -> String {
    text.to_owned() + &" ".repeat(bytes - text.len())
}

/// Each case loads at its limit, and is refused one step past it. `write` makes the job of that name from the text.
fn check(cases: &[Case], write: impl Fn(&Site, &str, String)) {
    let (within, past) = (Site::new(), Site::new());
    for (index, (row, text, _)) in cases.iter().enumerate() {
        let step = if row.ends_with("at least") { -1 } else { 1 };
        write(&within, &format!("case-{index}"), text(limit(row)));
        write(&past, &format!("case-{index}"), text(limit(row).strict_add_signed(step)));
    }
    assert_eq!(within.json(&["check"]).as_array().unwrap().len(), cases.len());
    let output = past.run(&["check", "--json"]);
    assert_eq!((output.status, output.stdout.as_str()), (2, "[]\n"), "{}", output.stderr);
    for (index, (row, _, cause)) in cases.iter().enumerate() {
        let mut errors = output.stderr.lines().filter(|line| !line.starts_with("note: "));
        let error = errors.find(|line| line.contains(&format!("/case-{index}."))).unwrap_or_default();
        assert!(error.contains(cause), "{row}: {error}");
    }
}

#[test]
fn each_value_of_a_job_file() {
    cap!();
    let long = "`command`, `stdin`, `webhook.body`; all of `args`, `env`, `shards` or `sql.statement`";
    let items = "items in `args`, `env` or `sql.statement`";
    let fewer = "items in `after`, `labels`, `secrets`, `secret_headers` or `webhook.headers`";
    let grants = "items in `allow.http`, `allow.tcp` or `allow.jobs`";
    let few = "items in `allow.sql`, `allow.dirs`, `allow.read_dirs` or `alert.to`";
    let (runs, shards) =
        ("`concurrency`, `per_host`, `per_group`, starts in a `rate`", "`shards`, or hosts of a broadcast");
    let (hook, sql) = ("webhook.url = 'http://localhost'\n", "allow.sql.a = 'a'\n");
    let cases: &[Case] = &[
        ("the text of one job", &|n| "#".repeat(n), "without a [[job]] header"),
        ("a job's name", &|n| format!("[[job]]\nname = '{}'", x(n)), "name must have"),
        (long, &|n| format!("command = '{}'", x(n)), "more than the limit"),
        (long, &|n| format!("command = 'x'\nstdin = '{}'", x(n)), "more than the limit"),
        (long, &|n| format!("{hook}webhook.body = '{}'", x(n)), "more than the limit"),
        (long, &|n| format!("args = ['x', '{}']", x(n - 1)), "more than the limit"),
        (long, &|n| format!("env.X = '{}'", x(n - 1)), "more than the limit"),
        (long, &|n| format!("shards = ['x', '{}']", x(n - 1)), "more than the limit"),
        (long, &|n| format!("{sql}sql.statement = ['x', '{}']", x(n - 1)), "more than the limit"),
        ("any other value", &|n| format!("allow.dirs = '{}'", x(n)), "longer than"),
        ("a duration", &|n| format!("keep_for = '{n}d'"), "too long"),
        ("`schedule`", &|n| format!("schedule = '{}*'", padded("* * * *", n - 1)), "longer than"),
        ("the period of `@every`, at least", &|n| format!("schedule = '@every {n}ms'"), "too often"),
        (items, &|n| format!("args = [{}]", many("#,", n)), "too many"),
        (items, &|n| many("env.V# = 1\n", n), "too many"),
        (items, &|n| format!("{sql}sql.statement = [{}]", many("'x',", n)), "too many"),
        (shards, &|n| format!("shards = {n}"), "not a whole number from"),
        (shards, &|n| format!("shards = [{}]", many("#,", n)), "too many"),
        (fewer, &|n| format!("after = [{}]", many("'case-12',", n)), "too many"),
        (fewer, &|n| many("labels.a# = 'b'\n", n), "too many"),
        (fewer, &|n| format!("secrets = [{}]", many("'a#',", n)), "too many"),
        (fewer, &|n| hook.to_owned() + &many("webhook.headers.a# = 'b'\n", n), "too many"),
        (
            fewer,
            &|n| "allow.http = 'https://a'\n".to_owned() + &many("secret_headers.'https://a'.a# = 'secret:b'\n", n),
            "too many",
        ),
        (grants, &|n| format!("allow.http = [{}]", many("'http://a#.localhost',", n)), "too many"),
        (grants, &|n| format!("allow.tcp = [{}]", many("'a#.localhost:1',", n)), "too many"),
        (grants, &|n| format!("allow.jobs = [{}]", many("'case-0',", n)), "too many"),
        (few, &|n| many("allow.sql.a# = 'b'\n", n), "too many"),
        (few, &|n| format!("allow.dirs = [{}]", many("'a#',", n)), "too many"),
        (few, &|n| format!("allow.read_dirs = [{}]", many("'a#',", n)), "too many"),
        (few, &|n| format!("alert.to = '{}a@example.com'", many("a#@example.com,", n - 1)), "too many"),
        ("a label's key or value", &|n| format!("labels.a = '{}'", x(n)), "no host can have"),
        ("a secret's name", &|n| format!("secrets = '{}'", x(n)), "a secret's name is"),
        ("a database's name", &|n| format!("allow.sql.{} = 'a'", x(n)), "a database's name is"),
        ("`retries`, `takeovers`", &|n| format!("retries = {n}"), "not a whole number from"),
        ("`retries`, `takeovers`", &|n| format!("takeovers = {n}"), "not a whole number from"),
        ("`history`", &|n| format!("history = {n}"), "not a whole number from"),
        ("`priority`", &|n| format!("priority = {n}"), "not a whole number from"),
        ("`priority`", &|n| format!("priority = -{n}"), "not a whole number from"),
        (runs, &|n| format!("concurrency = {n}"), "not a whole number from"),
        (runs, &|n| format!("per_host = {n}"), "not a whole number from"),
        (runs, &|n| format!("per_group = {n}"), "not a whole number from"),
        (runs, &|n| format!("rate = '{n}/s'"), "not a rate"),
        ("`limits.fuel`", &|n| format!("limits.fuel = {n}"), "not a whole number from"),
        ("`limits.memory`", &|n| format!("limits.memory = {n}"), "not a size from"),
        ("`limits.memory`, at least", &|n| format!("limits.memory = {n}"), "not a size from"),
        ("items in `except`", &|n| format!("except = [{}]", many("2027-01-01,", n)), "too many"),
        ("files in `except`", &|n| format!("except = [{}]", many("'#.ics',", n)), "too many"),
    ];
    check(cases, |site, name, text| {
        for index in 0..text.matches(".ics").count() {
            site.write(&format!("jobs/{index}.ics"), calendar(""));
        }
        site.write(&format!("jobs/{name}.toml"), &text);
        if !["command", "webhook", "sql.statement"].iter().any(|kind| text.contains(kind)) {
            site.write(&format!("jobs/{name}.wasm"), handlers::hello());
        }
    });
}

fn calendar(events: &str) -> String {
    format!("BEGIN:VCALENDAR\n{events}END:VCALENDAR\n")
}

#[test]
fn each_part_of_a_calendar() {
    cap!();
    let event = |more: &str| format!("BEGIN:VEVENT\nDTSTART:20270101\n{more}END:VEVENT\n");
    let every_other_day = |count: usize| {
        let first: Time = "2027-01-01T00:00:00Z".parse().unwrap();
        let day = |n| (first + Duration::from_secs(n as u64 * 2 * 86_400)).to_string()[..10].replace('-', "");
        (1..=count).map(day).collect::<Vec<_>>().join(",")
    };
    let rule = |n| format!("RRULE:FREQ=DAILY;INTERVAL={:0>1$}\n", 1, n - "FREQ=DAILY;INTERVAL=".len());
    let zone = |parts: &str| {
        let event = "BEGIN:VEVENT\nDTSTART;TZID=z#:20270101T090000\nEND:VEVENT\n";
        format!("BEGIN:VTIMEZONE\nTZID:z#\n{parts}END:VTIMEZONE\n{event}")
    };
    let part = |more: &str| format!("BEGIN:STANDARD\nDTSTART:19700101T000000\nTZOFFSETTO:+0100\n{more}END:STANDARD\n");
    let cases: &[Case] = &[
        ("make-up working days in a file", &|n| event(&format!("SUMMARY:补班\nDURATION:P{n}D\n")), "working days"),
        ("zones that a file defines and uses", &|n| many(&zone(&part("")), n), "zones of its own"),
        ("the rules of such a zone", &|n| zone(&part("RRULE:FREQ=YEARLY\n").repeat(n)), "rules"),
        (
            "its listed changes of the clocks since 2000",
            &|n| zone(&part(&format!("RDATE:{}\n", every_other_day(n)))),
            "changes of the clocks",
        ),
        ("events in a file", &|n| event("").repeat(n), "events; export fewer"),
        ("recurring events in a file", &|n| event("RRULE:FREQ=DAILY;COUNT=2\n").repeat(n), "recurring events; export"),
        ("the nesting of its components", &|n| event(&(many("BEGIN:X\n", n - 2) + &many("END:X\n", n - 2))), "nest"),
        ("an `RRULE`", &|n| event(&rule(n)), "longer than"),
        (
            "a job's separate stretches of excepted time",
            &|n| event(&format!("RDATE:{}\n", every_other_day(n - 1))),
            "separate stretches",
        ),
        ("a job's events that recur 20 times or more", &|n| event("RRULE:FREQ=WEEKLY\n").repeat(n), "recurring events"),
        (
            "exceptions to those events",
            &|n| event(&format!("RRULE:FREQ=DAILY\nEXDATE:{}\n", every_other_day(n))),
            "exceptions to",
        ),
    ];
    check(cases, |site, name, events| {
        site.write(&format!("jobs/{name}.ics"), calendar(&events));
        site.write(&format!("jobs/{name}.toml"), format!("command = 'x'\nexcept = '{name}.ics'"));
    });
}

#[test]
fn an_oversized_file_is_refused_unread() {
    cap!();
    for (row, name) in [("a job file", "b.toml"), ("a `.wasm` file", "b.wasm"), ("an `.ics` file", "a.ics")] {
        let (site, most) = (Site::new(), limit(row));
        site.write("jobs/a.toml", "command = 'x'\nexcept = 'a.ics'").write("jobs/a.ics", calendar(""));
        File::create(site.path("jobs").join(name)).unwrap().set_len(most as u64 + 1).unwrap();
        site.fails(&["check"], 2, &format!("{name}: this file has {} bytes; the limit is {}MiB", most + 1, most >> 20));
    }
}

#[test]
fn jobs_and_problems_in_a_file() {
    cap!();
    let (site, jobs, problems) = (Site::new(), limit("jobs in a file"), limit("problems listed for a file"));
    site.write("jobs/a.toml", "[[job]]\n".repeat(jobs + 1));
    site.fails(&["check"], 2, &format!("a.toml:{}: a file may hold {jobs} jobs; move the rest", jobs + 1));

    let errors = site.write("jobs/a.toml", many("key# = 1\n", problems + 2)).run(&["check"]).stderr;
    assert_eq!(errors.lines().count(), problems + 1);
    assert_has(&errors, "a.toml: and 2 more problems; fix the ones above first");
}

#[test]
fn files_in_a_directory() {
    cap!();
    let (site, most) = (Site::new(), limit("job files and handlers in a directory"));
    // A link is far cheaper to make than a file, but one file takes only so many.
    for index in 0..=most {
        let (path, first) = (|index| site.path(&format!("jobs/{index}.toml")), index - index % 10_000);
        if index == first {
            site.write(&format!("jobs/{index}.toml"), "");
        } else {
            fs::hard_link(path(first), path(index)).unwrap();
        }
    }
    site.fails(&["check"], 2, &format!("over {most} job files and handlers"));
}

#[test]
fn what_is_imported() {
    cap!();
    let size = "a crontab, or a file of manifests";
    let template = |n: usize| {
        let parameters = format!("[{{name: A, value: {}}}, {{name: B, value: '{}'}}]", x(1_024), x(n % 1_024));
        format!(
            "kind: Template\nparameters: {parameters}\nobjects: [{{kind: Pod, a: '${{B}}{}'}}]",
            "${A}".repeat(n / 1_024)
        )
    };
    let cases: &[(&str, Case)] = &[
        ("k8s", ("what the parameters of templates add", &template, "the parameters add over")),
        ("crontab", (size, &|n| "#".repeat(n), "MiB; split it")),
        ("crontab", ("variables in a crontab", &|n| many("A#=1\n", n) + "@daily x", "variables")),
        ("k8s", ("YAML documents", &|n| "---\nkind: Pod\n".repeat(n), "too much YAML")),
        (
            "k8s",
            (
                "the nesting of YAML",
                &|n| format!("kind: Pod\nspec: {}{}", "[".repeat(n - 1), "]".repeat(n - 1)),
                "too much YAML",
            ),
        ),
    ];
    for (format, (row, text, cause)) in cases {
        let site = Site::new();
        site.write("past", text(limit(row) + 1)).fails(&["import", format, "past"], 2, cause);
        assert!(!site.path("jobs").exists());
        site.write("within", text(limit(row))).text(&["import", format, "within"]);
    }

    // The list itself is one of them, so the line tells that all before it were taken.
    let values = limit("YAML keys and values");
    let cause = format!("past:{values}: this is too much YAML");
    Site::new().write("past", "- a\n".repeat(values)).fails(&["import", "k8s", "past"], 2, &cause);

    // Each job repeats the variable, and so takes a little more than this.
    let (site, each) = (Site::new(), 250_000);
    let jobs = limit("the job file from a crontab") / each + 1;
    site.write("past", format!("A={}\n{}", x(each), "@daily x\n".repeat(jobs)));
    site.fails(&["import", "crontab", "past"], 2, &format!("past:{}: by here the job file has over", jobs + 1));
}

#[test]
fn secrets_and_authorities() {
    cap!();
    let (site, each, all) = (Site::new(), limit("a secret's value"), limit("a job's secrets together"));
    let args = ["try", "jobs/a.wasm", "--secrets-dir", "."];
    let error = |secrets: &str| {
        let output = site.job("a", handlers::hello(), &format!("secrets = [{secrets}]")).run(&args);
        (output.status != 0).then_some(output.stdout)
    };
    for index in 0..all / each {
        site.write(&index.to_string(), x(each));
    }
    site.write("large", x(each + 1)).write("byte", "y");
    assert_eq!(error(&many("#,", all / each)), None);
    assert_has(&error(&(many("#,", all / each) + "'byte'")).unwrap(), "add up to more than");
    assert_has(&error("'large'").unwrap(), "is larger than");

    for (size, cause) in [(limit("`--ca-file`"), "it must be PEM"), (limit("`--ca-file`") + 1, "larger than")] {
        site.write("ca.pem", x(size)).fails(&["try", "jobs/a.wasm", "--ca-file", "ca.pem"], 2, cause);
    }
}
