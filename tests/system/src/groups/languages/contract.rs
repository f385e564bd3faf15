//! What every language's conformance handler must do. `tests/handlers/README.md` lists the steps.

use serde_json::{Value, json};

use super::projects;
use crate::groups::sql::{Database, Dialect};
use crate::harness::web::{Reply, Web};
use crate::harness::{Fleet, Run, SECOND, now, wasmcron};

const JOB: &str = "subject";

/// A fleet whose job `subject` is a conformance handler, and the handler's language.
pub struct Subject<'a>(&'a mut Fleet, &'static str);

impl Subject<'_> {
    pub fn new<'a>(fleet: &'a mut Fleet, language: &'static str) -> Subject<'a> {
        fleet.jobs.put("subject.wasm", projects::handler(&format!("tests/handlers/conformance-{language}")));
        Subject(fleet, language)
    }

    /// `settings` are lines of the job file.
    pub fn start(&mut self, settings: &str) {
        self.0.jobs.put("subject.toml", format!("backoff = '10ms'\n{settings}"));
        self.0.start(&["a"]);
    }

    pub fn start_with_database(&mut self) {
        let file = self.0.jobs.path().with_file_name("data.db");
        self.0.set_env("WASMCRON_SECRET_DB_URL", format!("sqlite://{}", file.display()));
        self.start("allow.sql = { db = 'db_url' }\nlimits.memory = '96MiB'");
    }

    #[track_caller]
    pub fn run(&self, steps: &[&str]) -> Run {
        let id = self.0.cli.trigger(JOB, &["--input", &steps.join("\n")]);
        self.wait_for(JOB, &id)
    }

    #[track_caller]
    fn wait_for(&self, job: &str, id: &str) -> Run {
        self.0.cli.wait_for_run(job, |run| run.id == id && run.is_over())
    }

    /// The answers of a run that must succeed.
    #[track_caller]
    fn answers(&self, steps: &[&str]) -> Vec<String> {
        let run = self.run(steps);
        assert_eq!(run.status, "succeeded", "{run:#?}\n{}", self.log(&run));
        run.result.unwrap_or_default().lines().map(str::to_owned).collect()
    }

    /// Each step with its answer. Where that is `error: TEXT`, the message need only contain the text.
    #[track_caller]
    pub fn expect(&self, script: &[(&str, &str)]) {
        let answers = self.answers(&Vec::from_iter(script.iter().map(|(step, _)| *step)));
        assert_eq!(answers.len(), script.len(), "{answers:#?}");
        for ((step, expected), answer) in script.iter().zip(&answers) {
            let errors = answer.strip_prefix("error: ").zip(expected.strip_prefix("error: "));
            let fits = errors.map_or(answer == expected, |(message, part)| message.contains(part));
            assert!(fits, "`{step}` answered {answer:?}, not {expected:?}");
        }
    }

    pub fn log(&self, run: &Run) -> String {
        self.0.cli.text(&["logs", &run.id])
    }
}

pub fn the_context_matches_the_history(mut subject: Subject) {
    subject.start("args = ['--full', 'α']\nenv.MODE = 'two words'");

    let run = subject.run(&["context", "env MODE", "env ABSENT", "sleep 20", "random"]);

    let answers = Vec::from_iter(run.result.iter().flat_map(|result| result.lines()));
    assert!(answers.len() == 5 && answers[1..4] == ["two words", "-", "ok"], "{run:#?}");
    let mut context = Vec::from_iter(answers[0].split(' '));
    assert_eq!(serde_json::from_value(json!(context.remove(2))).ok(), Some(run.slot));
    let job = subject.0.cli.wait_for_job(JOB, |_| true);
    let (id, millis, fence) = (&run.id, run.slot.micros() / 1000, run.attempts[0].fence);
    let revision = job["revision"].as_str().unwrap();
    assert_eq!(context.join(" "), format!("subject {id} {millis} 1 {fence} 0 1 a {revision} - false --full,α"));
    assert_ne!(subject.answers(&["random"]), [answers[4]], "the build froze the random numbers");
}

pub fn declared_defaults_make_a_job(subject: Subject) {
    let checked = projects::succeed(wasmcron().args(["check", "--json"]).arg(subject.0.jobs.path()));

    let job = &serde_json::from_str::<Value>(&checked).unwrap()[0];
    let declared = json!([job["schedule"], job["retries"], job["limits"]["memory"]]);
    assert_eq!(declared, json!(["0 0 1 1 *", 1, "200MiB"]));
}

pub fn log_lines_keep_their_levels(mut subject: Subject) {
    subject.start("");

    let run = subject.run(&["log 100% naïve"]);

    let events: Vec<Value> = subject.0.cli.json(&["logs", &run.id]);
    let lines = Vec::from_iter(events.iter().filter_map(|line| line["level"].as_str().zip(line["text"].as_str())));
    let texts = ["debug", "info", "warn", "error", "printed"].map(|word| format!("{word} 100% naïve"));
    assert_eq!(Vec::from_iter(lines.iter().map(|line| line.1)), texts);
    assert_eq!(Vec::from_iter(lines[..4].iter().map(|line| line.0)), ["debug", "info", "warn", "error"]);
}

pub fn a_checkpoint_reaches_the_next_attempt(mut subject: Subject) {
    subject.start("");
    let job = subject.0.cli.wait_for_job(JOB, |_| true);

    subject.expect(&[
        ("fresh checkpoint-set página 7", "resumed"),
        ("fresh fail the first attempt", "resumed"),
        ("checkpoint-get", "página 7"),
        ("checkpoint-revision", job["revision"].as_str().unwrap()),
    ]);

    subject.expect(&[("checkpoint-get", "-"), ("checkpoint-revision", "-")]);
}

pub fn state_reaches_the_next_run(mut subject: Subject) {
    subject.start("");

    subject.expect(&[
        ("state-get cursor", "-"),
        ("state-set cursor über 42", "ok"),
        ("state-set gone soon", "ok"),
        ("state-delete gone", "ok"),
        ("state-bytes raw", "00ff80"),
        (&format!("state-set {} long", "k".repeat(257)), "error: 256"),
    ]);

    subject.expect(&[("state-get cursor", "über 42"), ("state-get gone", "-")]);
}

pub fn a_secret_is_read_and_masked(mut subject: Subject) {
    subject.0.set_env("WASMCRON_SECRET_TOKEN", "open-sesame");
    subject.0.set_env("WASMCRON_SECRET_OTHER", "not-granted");
    subject.start("secrets = ['token']");

    let answers = subject.answers(&["secret token", "secret other"]);

    assert!(answers[0].ends_with(" emases-nepo") && !answers[0].contains("open-sesame"), "{answers:?}");
    assert!(answers[1].starts_with("error: ") && answers[1].contains("secrets = ["), "{answers:?}");
}

pub fn http_reaches_only_what_is_allowed(mut subject: Subject) {
    let allowed = Web::start(|request| match request.path.as_str() {
        "/large" => Reply::new(200, "x".repeat(3 << 20)),
        "/absent" => Reply::new(404, "no such page"),
        path => {
            let echo = format!("{} {path} [{}]", request.method, request.body);
            Reply::new(201, echo).header("x-reply", request.header("x-step").unwrap_or("none"))
        }
    });
    let other = Web::start(|_| Reply::new(200, ""));
    let origin = allowed.origin();
    subject.start(&format!("allow.http = ['{origin}']"));
    let long = "0123456789".repeat(2000);

    subject.expect(&[
        (&format!("http GET {origin}/a?b=c%20d -"), "201 http GET /a?b=c%20d []"),
        (&format!("http POST {origin}/ grüß dich"), "201 http POST / [grüß dich]"),
        (&format!("http PUT {origin}/ {long}"), &format!("201 http PUT / [{long}]")),
        (&format!("http DELETE {origin}/absent -"), "404 - no such page"),
        (&format!("download {origin}/large"), "3145728"),
        (&format!("http GET {}/ -", other.origin()), "error: "),
    ]);

    assert!(other.requests().is_empty());
    let log = subject.0.cli.text(&["logs", JOB]);
    let names_the_fix = |line: &str| line.contains("allow") && line.contains(&other.origin());
    assert!(log.lines().any(names_the_fix), "{log}");
}

pub fn sql_keeps_types_and_transactions(mut subject: Subject) {
    subject.start_with_database();

    subject.expect(&[
        ("sql-execute CREATE TABLE t (a, b, c, d, e, f)", "0"),
        ("sql-parameters INSERT INTO t VALUES (?, ?, ?, ?, ?, ?)", "1"),
        ("sql-query SELECT * FROM t", "a=-,b=1,c=9007199254740993,d=1.5,e=héllo,f=00ff"),
        ("sql-commit INSERT INTO t (b) VALUES (-2)", "ok"),
        ("sql-rollback INSERT INTO t (b) VALUES (3)", "error: changed my mind"),
        ("sql-query SELECT b FROM t ORDER BY b", "b=-2;b=1"),
        ("sql-query SELECT * FROM absent", "error: no such table"),
        ("sql-execute DELETE FROM t", "2"),
    ]);
}

pub fn sql_reads_rows_by_position_and_in_pieces(mut subject: Subject) {
    subject.start_with_database();
    let counting = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n)";
    let endless = format!("sql-first {counting} SELECT i, zeroblob(50000) AS pad FROM n");

    subject.expect(&[
        ("sql-positions SELECT 1 id, 2 id UNION ALL SELECT 3, NULL", "id=1,id=2;id=3,id=-"),
        // More than the handler's memory.
        (&format!("sql-sum {counting} SELECT i, zeroblob(50000) FROM n LIMIT 2400"), "2400 2881200"),
        (
            &format!("sql-sum {counting} SELECT i, iif(i < 300, zeroblob(50000), json('{{')) FROM n"),
            "error: malformed JSON",
        ),
        // The write would fail if the reader were still open.
        (&endless, "1"),
        ("sql-execute CREATE TABLE t (a)", "0"),
    ]);
    if ["js", "python"].contains(&subject.1) {
        subject.expect(&[("sql-query SELECT 1 id, 2 id", "error: two columns are named")]);
    }
}

pub fn sql_has_arrays_and_dates(mut subject: Subject) {
    let database = Database::new(Dialect::Postgres);
    subject.0.set_env("WASMCRON_SECRET_DB_URL", &database.url);
    subject.start("allow.sql = { db = 'db_url' }");

    subject.expect(&[
        ("sql-arrays SELECT $1::int8[], $2::text[], $3::int[], $4::bytea[], $5::timestamptz[], $6::date", "ok"),
        ("sql-query SELECT date '2027-01-04' AS day", "day=2027-01-04"),
    ]);
    if subject.1 == "js" {
        subject.expect(&[("sql-json SELECT $1::jsonb", "ok")]);
    }
    if subject.1 == "go" {
        // Scanners such as pq.Array read this text.
        subject.expect(&[("sql-query SELECT ARRAY['a b', 'c'] AS texts", r#"texts={"a b",c}"#)]);
    }
}

pub fn a_retry_skips_a_committed_once_step(mut subject: Subject) {
    subject.start_with_database();
    let (charge, count) =
        ("sql-once charge INSERT INTO charges VALUES (1)", "sql-query SELECT count(*) n FROM charges");
    subject.answers(&["sql-execute CREATE TABLE charges (cents)"]);

    subject.expect(&[
        (charge, "skipped"),
        ("fresh checkpoint-set charged", "resumed"),
        ("fresh fail after the charge", "resumed"),
        (count, "n=1"),
    ]);

    let broken = "sql-once charge INSERT INTO absent VALUES (1)";
    subject.expect(&[(broken, "error: no such table"), (charge, "ran"), (charge, "skipped"), (count, "n=2")]);
}

pub fn errors_advise_on_their_retry(mut subject: Subject) {
    subject.start("");

    let plain = subject.run(&["fail out of paper"]);
    let hopeless = subject.run(&["no-retry no such printer"]);
    let throttled = subject.run(&["retry-after 1500 too many pages"]);

    assert_eq!((plain.outcomes(), plain.last_error()), (vec!["failed"; 2], "out of paper"));
    assert_eq!((hopeless.outcomes(), hopeless.last_error()), (vec!["failed"], "no such printer"));
    assert_eq!((throttled.outcomes(), throttled.last_error()), (vec!["failed"; 2], "too many pages"));
    assert!(throttled.attempts[1].ended >= Some(throttled.slot + SECOND * 3 / 2), "{throttled:#?}");
}

pub fn a_crash_shows_its_message_and_stack(mut subject: Subject) {
    subject.start("retries = 0");

    let run = subject.run(&["crash the gasket blew"]);

    assert!(run.status == "failed" && run.last_error().contains("the gasket blew"), "{run:#?}");
    let log = subject.log(&run);
    assert!(log.contains("the gasket blew") && log.contains("explode"), "{log}");
}

pub fn runs_are_enqueued_and_cancelled(mut subject: Subject) {
    subject.0.jobs.probe("next", "append:start", "");
    subject.0.jobs.probe("foreign", "append:start", "");
    subject.start("allow.jobs = ['next']");
    subject.0.cli.wait_for_job("next", |_| true);
    let tomorrow = (now() + SECOND * 86_400).micros() / 1000;
    let later = format!("enqueue next reminder {tomorrow} later");

    let ids = subject.answers(&["enqueue next - - right now", &later, &later, "enqueue foreign - - never"]);

    assert!(ids[1] == ids[2] && ids[3].starts_with("error: ") && ids[3].contains("jobs"), "{ids:?}");
    assert_eq!(subject.wait_for("next", &ids[0]).status, "succeeded");
    let waiting = subject.0.cli.wait_for_run("next", |run| run.id == ids[1]);
    assert_eq!((waiting.status.as_str(), waiting.slot.micros()), ("waiting", tomorrow * 1000));

    subject.expect(&[("cancel next reminder", "ok")]);

    assert_eq!(subject.wait_for("next", &ids[1]).status, "cancelled");
    let inputs = Vec::from_iter(subject.0.journal("next").all().into_iter().filter_map(|start| start.input));
    assert_eq!(inputs, ["right now"]);
}

pub fn keys_move_runs_and_name_schedules(mut subject: Subject) {
    subject.0.jobs.probe("next", "append:start", "");
    subject.start("allow.jobs = ['next']");
    subject.0.cli.wait_for_job("next", |_| true);
    let waiting = subject.0.cli.trigger(JOB, &["--key", "moved", "--in", "1h", "--input", "fail too late"]);
    let millis = |instant: &str| instant.parse::<wasmcron_model::Time>().unwrap().micros() / 1000;
    let athens = format!(
        "eu/ä,0 9 1 1 *,Europe/Athens,für,false,{}",
        millis(&subject.0.cli.json::<Vec<String>>(&["next", "0 9 1 1 *", "--tz", "Europe/Athens"])[0])
    );
    let utc =
        format!("eu/b,0 0 1 1 *,UTC,-,false,{}", millis(&subject.0.cli.json::<Vec<String>>(&["next", "0 0 1 1 *"])[0]));

    subject.expect(&[
        ("key", "- -"),
        ("replace subject moved acme key", &waiting),
        ("replace subject - - key", "error: needs a key"),
        ("schedule-set next eu/ä Europe/Athens für 0 9 1 1 *", "ok"),
        ("schedule-set next eu/b - - 0 0 1 1 *", "ok"),
        ("schedule-set next us/c - - 0 0 1 1 *", "ok"),
        ("schedule-set next bad - - 61 * * * *", "error: 61"),
        ("schedule-set foreign a - - @daily", "error: allow.jobs"),
        ("schedule-get foreign a", "error: allow.jobs"),
        ("schedule-get next eu/ä", &athens),
        ("schedule-list next eu/ - 10", &format!("{utc};{athens}")),
        ("schedule-list next e eu/b 1", &athens),
        ("schedule-pause next eu/b", "true"),
        ("schedule-get next eu/b", &utc.replace("false", "true")),
        ("schedule-resume next eu/b", "true"),
        ("schedule-get next eu/b", &utc),
        ("schedule-delete next eu/b", "true"),
        ("schedule-delete next eu/b", "false"),
        ("schedule-get next eu/b", "-"),
    ]);

    assert_eq!(subject.wait_for(JOB, &waiting).result.as_deref(), Some("moved acme"));
}

pub fn progress_is_shown_and_more_continues(mut subject: Subject) {
    subject.start("retries = 0");

    subject.expect(&[
        ("fresh checkpoint-set half", "resumed"),
        ("fresh progress 5 0 -", "resumed"),
        ("fresh more", "resumed"),
        ("progress 9 1 10", "ok"),
    ]);

    let runs: Value = subject.0.cli.json(&["runs", JOB]);
    assert_eq!(runs[0]["attempts"][1]["progress"], json!({"done": 9, "failed": 1, "total": 10}));
}
