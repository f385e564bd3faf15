//! What each column means, in each database's own types.

use serde_json::{Value, json};
use wasmcron_test_kit::limit;

use crate::cases::outbox::{start, wait_until_drained};
use crate::groups::sql::Database;
use crate::harness::Fleet;

super::on!(each_operation_takes_effect_and_a_bad_row_stays: postgres = Postgres, mysql = MySql, sqlite = Sqlite);

fn each_operation_takes_effect_and_a_bad_row_stays(fleet: &mut Fleet, db: &Database) {
    fleet.jobs.probe("job", "append:start", "");
    start(fleet, db, &["a"]);
    // The same instant, as a session in another zone writes it.
    let later = db.pick("'2037-01-04 11:00:00.25+02'", "'2037-01-04 11:00:00.25'", "'2037-01-04T11:00:00.25+02:00'");
    let text_of = |bytes: usize| {
        db.pick(
            format!("repeat('x', {bytes})"),
            format!("repeat('x', {bytes})"),
            format!("printf('%.*c', {bytes}, 'x')"),
        )
    };
    let (long, huge) = (text_of(limit("a run's input") + 1), text_of(limit("the text in a row of the outbox") + 1));
    let rows = [
        ("job, input", "'absent', '1'", "there is no job \"absent\""),
        ("job, input", "'a/b', '1'", "must not contain '/'"),
        ("job, input", &format!("'job', {long}"), "the input is longer"),
        ("job, input", &format!("'job', {huge}"), "the row holds"),
        ("job, operation", "'job', 'launch'", "no operation \"launch\""),
        ("job, operation", "'job', 'cancel'", "needs the column job_key"),
        ("job, timezone", "'job', 'UTC'", "takes no timezone"),
        ("job, job_key, schedule", "'job', 'k', '61 * * * *'", "61"),
        ("job, operation, job_key", "'job', 'pause', 'nobody'", "no schedule with the key"),
        ("job, job_key, input, run_at", "'job', 'moved', 'first', '2036-01-01 00:00:00'", ""),
        ("job, job_key, input", "'job', 'moved', 'other'", "use `replace`"),
        (
            "job, operation, job_key, input, run_at, run_group",
            &format!("'job', 'replace', 'moved', 'it''s 2 €', {later}, 'acme'"),
            "",
        ),
        ("job, job_key, run_at", &format!("'job', 'off', {later}"), ""),
        ("job, operation, job_key", "'job', 'cancel', 'off'", ""),
        ("job, job_key, schedule, timezone, input", "'job', 'Ada', '0 9 1 1 *', 'Asia/Tokyo', '7'", ""),
        ("job, operation, job_key", "'job', 'pause', 'Ada'", ""),
        ("job, job_key, schedule", "'job', 'ada', '@yearly'", ""),
        ("job, operation, job_key", "'job', 'unschedule', 'ada'", ""),
        ("job, input", "'job', 'plain'", ""),
    ];
    let inserts =
        rows.map(|(columns, values, _)| format!("INSERT INTO wasmcron_outbox ({columns}) VALUES ({values});"));
    db.ask(&format!("{}BEGIN; {} COMMIT", db.pick("", "SET time_zone = '+02:00';", ""), inserts.concat()));
    wait_until_drained(db);

    let errors = db.ask("SELECT error FROM wasmcron_outbox ORDER BY id");
    let expected = Vec::from_iter(rows.iter().map(|(.., error)| *error).filter(|error| !error.is_empty()));
    assert_eq!(errors.lines().count(), expected.len(), "{errors}");
    assert!(errors.lines().zip(expected).all(|(error, part)| error.contains(part)), "{errors}");
    fleet.cli.wait_for_run("job", |run| run.status == "cancelled");
    fleet.cli.wait_for_run("job", |run| run.status == "succeeded");
    let runs: Vec<Value> = fleet.cli.json(&["runs", "job"]);
    let moved = runs.iter().find(|run| run["key"] == "moved").unwrap();
    let facts = json!([runs.len(), moved["status"], moved["input"], moved["group"], moved["slot"]]);
    assert_eq!(facts, json!([3, "waiting", "it's 2 €", "acme", "2037-01-04T09:00:00.25Z"]));
    let schedule: Value = fleet.cli.json(&["schedule", "get", "job", "Ada"]);
    assert_eq!(json!([schedule["timezone"], schedule["input"], schedule["paused"]]), json!(["Asia/Tokyo", "7", true]));
    fleet.cli.refusal(&["schedule", "get", "job", "ada"]);

    db.ask("UPDATE wasmcron_outbox SET job = 'job', error = NULL WHERE job = 'absent'");
    fleet.journal("job").wait_for_count(2, "start");
    assert_eq!(fleet.journal("job").inputs(), ["plain", "1"]);
}
